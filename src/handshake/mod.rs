//! The handshake by which the programs of a coupled job get their communicators.

mod export;
mod protocol;

use crate::lifecycle::Pass;
use crate::{Communicator, Result, api};

/// Gives a communicator for each name, in the same order, of all the ranks that gave that name. Collective.
///
/// Ranks may give any names, or none, and may run another implementation of the protocol, such as YAC's
/// `yac_cmpi_handshake`. Names of up to 63 ASCII bytes work with every one that is known.
///
/// A name that is given twice, holds a NUL or is longer than 65,536 bytes is an error on that rank alone. The rank
/// still takes part, with no names, so that the others are not left waiting.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// let groups = cobre_mpi::handshake(&mpi.world(), &["ocean", "io"])?;
/// let (ocean, io) = (&groups[0], &groups[1]);
/// assert!(ocean.size() >= 1 && io.size() >= 1);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
pub fn handshake(comm: &Communicator, names: &[&str]) -> Result<Vec<Communicator>> {
    let _pass = Pass::to_begin()?;
    let raw = comm.as_raw();
    let names = Vec::from_iter(names.iter().map(|name| name.as_bytes()));
    // SAFETY: a live communicator, inside the gate.
    unsafe {
        protocol::run(raw, &names, |color, key| {
            Communicator::construct(protocol::NAME, |new| api::MPI_Comm_split(raw, color, key, new))
        })
    }
}
