//! The handshake by which the programs of a coupled job get their communicators.

mod export;
mod protocol;

use crate::api;
use crate::comm::Communicator;
use crate::error::Result;

/// Makes a communicator for each name, which holds all the ranks that gave that name. Collective.
///
/// The communicators come in the order of `names`. Ranks may give any names, or none, and may run another
/// implementation of the protocol, such as YAC's `yac_cmpi_handshake`. Names of up to 63 ASCII bytes work with every
/// implementation that is known.
///
/// The C calls are `MPI_Allreduce`, `MPI_Bcast` and `MPI_Comm_split`, in one round for each distinct name.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// // The ranks of an atmosphere model might give `["atmosphere", "io"]`, and so share "io" with these.
/// let groups = cobre_mpi::handshake(&mpi.world(), &["ocean", "io"])?;
/// let ocean = &groups[0];
/// let io = &groups[1];
/// assert!(ocean.size() >= 1 && io.size() >= 1);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// # Errors
///
/// - [`Error::Mpi`](crate::Error::Mpi) of class `Arg` if a name is given twice, holds a NUL or is longer than 65,536
///   bytes. Only that rank fails. It still takes part, with no names, so that the others are not left waiting.
/// - The same error if another rank speaks an older version of the protocol, or announces a name that is too long.
/// - The [usual errors](crate::Error#errors-of-every-call).
#[track_caller]
#[inline]
pub fn handshake(comm: &Communicator, names: &[&str]) -> Result<Vec<Communicator>> {
    let _turn = comm.take_turn(protocol::NAME)?;
    let raw = comm.as_raw();
    let names = Vec::from_iter(names.iter().map(|name| name.as_bytes()));
    // SAFETY: `comm` keeps `raw` live, and the turn shows that this thread may call MPI.
    unsafe {
        protocol::run(raw, &names, |color, key| {
            // The other members may be programs in other languages, which make only the library's calls.
            comm.plain().construct(protocol::NAME, |new| api::MPI_Comm_split(raw, color, key, new))
        })
    }
}
