//! Collectives that exchange their counts first. All ranks then know enough to take one route, and to fail alike.

use super::fill::{Room, joined};
use super::lengths::{Kind, Terms, sizes_differ, total};
use super::parts::Parts;
use crate::base::blocks::{Index, prefix_displs};
use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, RawBuffer, Sendable};
use crate::diagnostics::as_one_call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::ops::collective::allgatherv::Allgatherv;
use crate::ops::collective::alltoallv::Alltoallv;
use crate::ops::collective::broadcast::Broadcast;
use crate::ops::collective::gatherv::Gatherv;
use crate::ops::collective::scatterv::Scatterv;

/// The counts and displacements of blocks that lie one after another.
struct Packed<I> {
    counts: Vec<I>,
    displs: Vec<I>,
}

impl Packed<usize> {
    #[inline]
    fn new(counts: &[usize]) -> Self {
        Self { counts: counts.to_vec(), displs: prefix_displs(counts) }
    }

    /// With `int`s, an operation makes the call of its name on every library. They must [fit](fits_ints).
    #[inline]
    fn to_ints(&self) -> Packed<i32> {
        let narrow = |wide: &[usize]| wide.iter().map(|each| *each as i32).collect();
        Packed { counts: narrow(&self.counts), displs: narrow(&self.displs) }
    }
}

/// `longest` is the length of the longest buffer on any rank, so all ranks get the same answer.
#[inline]
fn fits_ints(longest: usize) -> bool {
    longest <= library::int_limit()
}

pub(super) fn check_element_sizes<T>(operation: &str, sizes: impl IntoIterator<Item = usize>) -> Result<()> {
    let Some(other) = sizes.into_iter().find(|size| *size != size_of::<T>()) else { return Ok(()) };
    Err(sizes_differ(operation, size_of::<T>(), other))
}

impl Communicator {
    #[inline]
    fn check_counts(&self, operation: &str, counts: &[usize], len: usize) -> Result<()> {
        let total: u128 = counts.iter().map(|count| *count as u128).sum();
        let ranks = self.size() as usize;
        if counts.len() == ranks && total == len as u128 {
            return Ok(());
        }
        let problem =
            format!("{} counts add up to {total}, but there are {ranks} ranks and {len} elements", counts.len());
        Err(Error::invalid(MpiErrorClass::Count, operation, problem))
    }

    /// Replaces every other rank's `data` with a copy of the root's, whatever their lengths.
    ///
    /// Calls `MPI_Allreduce` for the length, and then `MPI_Bcast`. Collective.
    ///
    /// # Errors
    /// These errors come on every rank, and leave `data` as it was: class `Root` if `root` is no rank or differs between
    /// the ranks, class `Type` if their elements differ in size, and class `NoMem` if one has no memory for the vector.
    /// Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn broadcast_vec<T: Sendable>(&self, data: &mut Vec<T>, root: i32) -> Result<()> {
        const NAME: &str = "broadcast_vec";
        let _turn = self.take_turn(NAME)?;
        let terms = Terms::new::<T>(NAME, Kind::Broadcast(root));
        let at_root = self.rank() == root;
        let (len, ()) = self.longest(terms, if at_root { data.len() } else { 0 }, Ok(()))?;
        let mut room = self.room(terms, if at_root { 0 } else { len }, len)?;
        if at_root {
            let data = data.as_mut_slice();
            // SAFETY: the elements are the vector's, and a broadcast's root only reads them.
            let data = unsafe { RawBuffer::new(data.as_mut_ptr().cast::<Opaque<T>>(), data.len(), ()) };
            return self.execute(&mut Broadcast::new(data, root));
        }
        self.broadcast(room.buffer(), root)?;
        *data = room.into_vec(NAME)?;
        Ok(())
    }

    /// Gives every rank a new vector that holds each rank's `send`, in rank order. The lengths may differ.
    ///
    /// Calls `MPI_Allgather` for the lengths, and then `MPI_Allgatherv`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Rank 0 gives one value, rank 1 gives two, and so on.
    /// let mine = vec![1.5; 1 + world.rank() as usize];
    /// let all = world.allgatherv_vec(&mine)?;
    /// assert_eq!(all.len() as i32, (1..=world.size()).sum::<i32>());
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Type`, on every rank, if the ranks' elements differ in size, and on a rank that gets an element that is
    /// [not valid](Sendable). Class `NoMem`, on every rank, if one has no memory for the vector. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn allgatherv_vec<T: Sendable>(&self, send: &[T]) -> Result<Vec<T>> {
        as_one_call("allgatherv_vec", || self.allgatherv_parts(send)).map(Parts::into_vec)
    }

    /// Does what [`Self::allgatherv_vec`] does, by the same calls, and also tells which rank sent each part.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn allgatherv_parts<T: Sendable>(&self, send: &[T]) -> Result<Parts<T>> {
        let _turn = self.take_turn("allgatherv_parts")?;
        let terms = Terms::new::<T>("allgatherv_vec", Kind::Allgather);
        let counts = self.lengths(terms, send.len())?;
        let total = total(&counts);
        let mut room = self.room(terms, total, total)?;
        let blocks = Packed::new(&counts);
        let send = Opaque::slice(send);
        if fits_ints(total) {
            let blocks = blocks.to_ints();
            self.run(Allgatherv::new(send, room.buffer(), &blocks.counts, &blocks.displs))?;
        } else {
            self.run(Allgatherv::new(send, room.buffer(), &blocks.counts, &blocks.displs))?;
        }
        Ok(Parts::new(room.into_vec("allgatherv_vec")?, &counts))
    }

    /// Gives the root a new vector that holds each rank's `send`, in rank order. The lengths may differ. The other
    /// ranks get an empty vector.
    ///
    /// Calls `MPI_Allgather` for the lengths, and then `MPI_Gatherv`. Collective.
    ///
    /// # Errors
    /// Class `Root`, on every rank, if `root` is no rank or differs between the ranks. Also those of
    /// [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn gatherv_vec<T: Sendable>(&self, send: &[T], root: i32) -> Result<Vec<T>> {
        as_one_call("gatherv_vec", || self.gatherv_parts(send, root)).map(Parts::into_vec)
    }

    /// Does what [`Self::gatherv_vec`] does, by the same calls, and also tells the root which rank sent each part. The
    /// other ranks get no parts. Collective.
    ///
    /// # Errors
    /// Those of [`Self::gatherv_vec`].
    #[track_caller]
    pub fn gatherv_parts<T: Sendable>(&self, send: &[T], root: i32) -> Result<Parts<T>> {
        let _turn = self.take_turn("gatherv_parts")?;
        let terms = Terms::new::<T>("gatherv_vec", Kind::Gather(root));
        let mut counts = self.lengths(terms, send.len())?;
        let longest = total(&counts);
        if self.rank() != root {
            counts.clear();
        }
        let mut room = self.room(terms, total(&counts), longest)?;
        let blocks = Packed::new(&counts);
        let send = Opaque::slice(send);
        if fits_ints(longest) {
            let blocks = blocks.to_ints();
            self.run(Gatherv::new(send, room.buffer(), &blocks.counts, &blocks.displs, root))?;
        } else {
            self.run(Gatherv::new(send, room.buffer(), &blocks.counts, &blocks.displs, root))?;
        }
        Ok(Parts::new(room.into_vec("gatherv_vec")?, &counts))
    }

    /// Gives each rank `r` a new vector of the next `counts[r]` elements of the root's `send`. Both arguments matter
    /// only at the root.
    ///
    /// Calls `MPI_Allreduce` and `MPI_Scatter` for the lengths, and then `MPI_Scatterv`. Collective.
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless the root has a count for each rank and they add up to the length of `send`.
    /// Also those of [`Self::gatherv_vec`].
    #[track_caller]
    pub fn scatterv_vec<T: Sendable>(&self, mut send: &[T], mut counts: &[usize], root: i32) -> Result<Vec<T>> {
        const NAME: &str = "scatterv_vec";
        let _turn = self.take_turn(NAME)?;
        let mut counts_fit = Ok(());
        if self.rank() == root {
            counts_fit = self.check_counts(NAME, counts, send.len());
        } else {
            send = &[];
            counts = &[];
        }
        let terms = Terms::new::<T>(NAME, Kind::Scatter(root));
        let (total, ()) = self.longest(terms, send.len(), counts_fit)?;
        let mut own_count = [0];
        self.scatter(counts, &mut own_count, root)?;
        let mut room = self.room(terms, own_count[0], total)?;
        let blocks = Packed::new(counts);
        let send = Opaque::slice(send);
        if fits_ints(total) {
            let blocks = blocks.to_ints();
            self.run(Scatterv::new(send, &blocks.counts, &blocks.displs, room.buffer(), root))?;
        } else {
            self.run(Scatterv::new(send, &blocks.counts, &blocks.displs, room.buffer(), root))?;
        }
        room.into_vec(NAME)
    }

    /// Sends each rank `r` the next `counts[r]` elements of `send`. It gives a new vector of what all ranks have sent
    /// to this one, in rank order.
    ///
    /// Calls `MPI_Alltoall` and `MPI_Allreduce` for the lengths, and then `MPI_Alltoallv`. Collective.
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless each has a count for each rank and they add up to the length of its `send`.
    /// Also those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn alltoallv_vec<T: Sendable>(&self, send: &[T], counts: &[usize]) -> Result<Vec<T>> {
        self.alltoallv_parts(send, counts).map(Parts::into_vec)
    }

    /// Does what [`Self::alltoallv_vec`] does, by the same calls, and also tells which rank sent each part. Collective.
    ///
    /// # Errors
    /// Those of [`Self::alltoallv_vec`].
    #[track_caller]
    pub fn alltoallv_parts<T: Sendable>(&self, send: &[T], counts: &[usize]) -> Result<Parts<T>> {
        self.alltoall_packed("alltoallv_vec", Ok(send), counts)
    }

    /// Sends each rank `r` the vector `send[r]`. In the result, `parts[r]` is what rank `r` has sent to this one.
    ///
    /// If most of the vectors are empty and the ranks are many, [`Self::sparse_exchange`] costs less.
    ///
    /// Makes the calls of [`Self::alltoallv_vec`]. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Each number goes to the rank that owns it.
    /// let mut outgoing = vec![Vec::new(); world.size_usize()];
    /// for number in world.share_of(100) {
    ///     outgoing[number % world.size_usize()].push(number);
    /// }
    /// let mine = world.alltoall_vecs(&outgoing)?.into_vec();
    /// assert!(mine.iter().all(|number| number % world.size_usize() == world.rank_usize()));
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless each has a vector for each rank. Also those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn alltoall_vecs<T: Sendable>(&self, send: &[Vec<T>]) -> Result<Parts<T>> {
        let counts = Vec::from_iter(send.iter().map(Vec::len));
        let packed = joined("alltoall_vecs", send);
        self.alltoall_packed("alltoall_vecs", packed.as_deref().map_err(Error::clone), &counts)
    }

    /// A rank whose `send` is an error, or whose counts are wrong, still takes part, so that all get as far as the error.
    #[track_caller]
    fn alltoall_packed<T: Sendable>(
        &self,
        operation: &'static str,
        send: Result<&[T]>,
        counts: &[usize],
    ) -> Result<Parts<T>> {
        let _turn = self.take_turn(operation)?;
        let send = send.and_then(|send| self.check_counts(operation, counts, send.len()).map(|()| send));
        let zeros = vec![0; self.size() as usize];
        let mut recv_counts = zeros.clone();
        self.alltoall(if send.is_ok() { counts } else { &zeros }, &mut recv_counts)?;
        let arriving = total(&recv_counts);
        let buffers = send.and_then(|send| Ok((Opaque::slice(send), Room::new(operation, arriving)?)));
        let terms = Terms::new::<T>(operation, Kind::Alltoall);
        let (longest, (send, mut room)) = self.longest(terms, arriving.max(total(counts)), buffers)?;
        let sent = Packed::new(counts);
        let received = Packed::new(&recv_counts);
        if fits_ints(longest) {
            self.run(alltoallv(send, &sent.to_ints(), room.buffer(), &received.to_ints()))?;
        } else {
            self.run(alltoallv(send, &sent, room.buffer(), &received))?;
        }
        Ok(Parts::new(room.into_vec(operation)?, &recv_counts))
    }
}

fn alltoallv<'a, S: Buffer, R: BufferMut, I: Index>(
    send: S,
    sent: &'a Packed<I>,
    recv: R,
    received: &'a Packed<I>,
) -> Alltoallv<'a, (S, R), I> {
    Alltoallv::new(send, &sent.counts, &sent.displs, recv, &received.counts, &received.displs)
}
