//! Gathering a value from every rank.

use crate::base::wire::{self, Wire};
use crate::comm::Communicator;
use crate::error::{Error, Result};

/// Every rank's `own`, in rank order. Collective.
pub(crate) fn from_all_ranks<T: Wire>(comm: &Communicator, own: &T) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for bytes in comm.allgatherv_parts(&wire::encode(own))?.iter() {
        values.push(wire::decode(bytes).ok_or_else(|| unreadable(values.len()))?);
    }
    Ok(values)
}

#[inline]
fn unreadable(rank: usize) -> Error {
    Error::Internal(format!("rank {rank} has another version of this crate"))
}
