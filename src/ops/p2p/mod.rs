//! Messages from one rank to another.

pub(crate) mod array_exchange;
pub(crate) mod cells;
pub(super) mod layout;
mod peers;
pub(crate) mod planned;
pub(super) mod probe;
pub(super) mod recv;
pub(super) mod recv_matched;
pub(super) mod recv_vec;
mod round;
pub(super) mod send;
pub(super) mod sendrecv;
pub(crate) mod transfers;
#[cfg(feature = "ndarray")]
mod views;
