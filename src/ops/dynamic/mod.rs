//! Operations that find the lengths out for themselves. They take two steps, so they have only a blocking mode.

#[cfg(feature = "serde")]
pub mod bulk;
mod collectives;
#[cfg(feature = "serde")]
mod faithful;
mod fill;
mod lengths;
#[cfg(feature = "serde")]
mod map;
mod neighbors;
pub(crate) mod parts;
mod recv;
mod sparse;
#[cfg(feature = "serde")]
mod values;
