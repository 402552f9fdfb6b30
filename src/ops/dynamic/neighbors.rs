//! A neighbourhood exchange that finds its counts out.

use super::fill::{Room, joined};
use super::lengths::{Kind, Terms, total};
use super::parts::Parts;
use crate::base::blocks::prefix_displs;
use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::Sendable;
use crate::error::{Error, MpiErrorClass, Result};
use crate::ops::neighbor::alltoallv::NeighborAlltoallv;
use crate::ops::support::checks;

const NAME: &str = "neighbor_alltoall_vecs";

impl Communicator {
    /// Sends each of this rank's [destinations](crate::Neighbors::destinations) its vector of `send`. The result has a
    /// part from each of its [sources](crate::Neighbors::sources). Beyond a grid's edge, nothing is sent and the part
    /// is empty.
    ///
    /// Calls `MPI_Neighbor_alltoall` for the lengths, `MPI_Allreduce` so that all ranks fail alike, and then
    /// `MPI_Neighbor_alltoallv`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let ring = world.cart_create(&[world.size()], &[true], false)?.expect("the grid has room for all");
    /// // Two values go to the rank below, and one to the rank above.
    /// let arrived = ring.neighbor_alltoall_vecs(&[vec![1.0, 2.0], vec![3.0]])?;
    /// assert_eq!(arrived[0], [3.0]);
    /// assert_eq!(arrived[1], [1.0, 2.0]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Topology` unless the communicator is a grid or a distributed graph. Class `Count`, on every rank, unless
    /// each has a vector for each of its destinations. Also those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn neighbor_alltoall_vecs<T: Sendable>(&self, send: &[Vec<T>]) -> Result<Parts<T>> {
        let _turn = self.take_turn(NAME)?;
        let neighbors = checks::neighbors(NAME, self)?;
        let destinations = neighbors.destinations().len();
        let packed = if send.len() == destinations {
            joined(NAME, send)
        } else {
            let problem = format_args!("send has {} vectors, but there are {destinations} destinations", send.len());
            Err(Error::invalid(MpiErrorClass::Count, NAME, problem))
        };
        // A rank that has failed still takes part, so that no neighbour is left waiting.
        let sent = if packed.is_ok() { send.iter().map(Vec::len).collect() } else { vec![0; destinations] };
        let mut received = vec![0; neighbors.sources().len()];
        self.neighbor_alltoall(&sent, &mut received)?;

        // A graph has no way back from a destination that lacks the memory, so all ranks must hear of that.
        let mut all = Vec::new();
        let buffers = packed.and_then(|packed| Ok((packed, Room::new(NAME, &mut all, total(&received))?)));
        let (_, (packed, room)) = self.longest(Terms::new::<T>(NAME, Kind::Neighbors), 0, buffers)?;
        let sdispls = prefix_displs(&sent);
        let rdispls = prefix_displs(&received);
        let send = Opaque::slice(&packed);
        // SAFETY: the neighbours have told each other their lengths, and all ranks have compared their calls.
        unsafe {
            room.fill(|room| self.run(NeighborAlltoallv::new(send, &sent, &sdispls, room, &received, &rdispls)))
        }?;
        Ok(Parts::new(all, &received))
    }
}
