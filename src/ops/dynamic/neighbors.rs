//! A neighbourhood exchange that finds its counts out. Only neighbours communicate, so only they learn of a mistake.

use super::collectives::check_element_sizes;
use super::fill::filled;
use super::parts::Parts;
use crate::base::blocks::prefix_displs;
use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::{Buffer, RawBuffer, Sendable, Span};
use crate::error::{Error, MpiErrorClass, Result};
use crate::ops::neighbor::alltoallv::NeighborAlltoallv;
use crate::ops::support::checks;

const NAME: &str = "neighbor_alltoall_vecs";

/// What a rank tells a neighbour first: the bytes that it will send, and those of one element.
type Announcement = [usize; 2];
/// From a rank whose own arguments are wrong.
const FAILED: Announcement = [0, 0];

impl Communicator {
    /// Sends each of this rank's [destinations](crate::Neighbors::destinations) its vector of `send`. The result has a
    /// part from each of its [sources](crate::Neighbors::sources). Beyond a grid's edge, nothing is sent and the part
    /// is empty.
    ///
    /// Calls `MPI_Neighbor_alltoall` for the lengths, and then `MPI_Neighbor_alltoallv`. Collective.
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
    /// Class `Topology` unless the communicator is a grid or a distributed graph. Class `Count`, on a rank and on its
    /// destinations, unless it has a vector for each destination. Class `Type` if a source's elements have another size,
    /// or one is [not valid](Sendable). Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn neighbor_alltoall_vecs<T: Sendable>(&self, send: &[Vec<T>]) -> Result<Parts<T>> {
        let _turn = self.take_turn("neighbor_alltoall_vecs")?;
        let neighbors = checks::neighbors(NAME, self)?;
        let destinations = neighbors.destinations().len();
        // A rank that knows of a mistake still takes part, so that no neighbour is left waiting.
        let fits = send.len() == destinations;
        let told: Vec<Announcement> = if fits {
            send.iter().map(|part| [size_of_val(part.as_slice()), size_of::<T>()]).collect()
        } else {
            vec![FAILED; destinations]
        };
        let mut heard: Vec<Announcement> = vec![[0, size_of::<T>()]; neighbors.sources().len()];
        self.neighbor_alltoall(&told, &mut heard)?;

        let packed = send.concat();
        let packed = Opaque::slice(&packed).span().in_bytes();
        let bytes: usize = heard.iter().map(|[bytes, _]| bytes).sum();
        let checked = if fits {
            check_sources::<T>(neighbors.sources(), &heard)
        } else {
            let problem = format_args!("send has {} vectors, but there are {destinations} destinations", send.len());
            Err(Error::invalid(MpiErrorClass::Count, NAME, problem))
        };
        if let Err(error) = checked {
            // SAFETY: both vectors are ours.
            unsafe { self.exchange_bytes(packed, &told, vec![0; bytes].span(), &heard) }?;
            return Err(error);
        }
        // SAFETY: both vectors are ours, and the sources send that many elements, of this size.
        let all = unsafe {
            filled(NAME, bytes / size_of::<T>(), |mut room| {
                self.exchange_bytes(packed, &told, room.span().in_bytes(), &heard)
            })
        }?;
        Ok(Parts::new(all, &Vec::from_iter(heard.iter().map(|[bytes, _]| bytes / size_of::<T>()))))
    }

    /// The elements go as bytes, so that the counts match even if the ranks' types do not.
    ///
    /// # Safety
    /// Both spans are live, and nothing else uses `recv`.
    unsafe fn exchange_bytes(
        &self,
        send: Span<u8>,
        told: &[Announcement],
        recv: Span<u8>,
        heard: &[Announcement],
    ) -> Result<()> {
        let sent = Vec::from_iter(told.iter().map(|[bytes, _]| *bytes));
        let received = Vec::from_iter(heard.iter().map(|[bytes, _]| *bytes));
        // SAFETY: the caller vouches for both, and the first is only read.
        let (send, recv) = unsafe { (RawBuffer::from_span(send), RawBuffer::from_span(recv)) };
        let sdispls = prefix_displs(&sent);
        let rdispls = prefix_displs(&received);
        self.execute(&mut NeighborAlltoallv::new(send, &sent, &sdispls, recv, &received, &rdispls))
    }
}

fn check_sources<T>(sources: &[i32], heard: &[Announcement]) -> Result<()> {
    if let Some(slot) = heard.iter().position(|announcement| *announcement == FAILED) {
        let problem = format_args!("rank {} has not one vector for each of its destinations", sources[slot]);
        return Err(Error::invalid(MpiErrorClass::Count, NAME, problem));
    }
    check_element_sizes::<T>(NAME, heard.iter().map(|[_, size]| *size))
}
