//! Gathering a string from every rank.

use crate::comm::Communicator;
use crate::error::Result;

/// Every rank's `own`, in rank order. Collective.
pub(super) fn gather_texts(comm: &Communicator, own: &str) -> Result<Vec<String>> {
    let texts = comm.allgatherv_parts(own.as_bytes())?;
    Ok(texts.iter().map(|text| String::from_utf8_lossy(text).into()).collect())
}
