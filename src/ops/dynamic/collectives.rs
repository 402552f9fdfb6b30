//! Collectives that exchange their counts first. All ranks then know enough to take one route, and to fail alike.

use bytemuck::Pod;

use super::fill::{Room, joined};
use super::lengths::{Kind, Lengths, Terms, sizes_differ, total};
use super::parts::Parts;
use crate::base::opaque::Opaque;
use crate::base::scratch::Scratch;
use crate::comm::Communicator;
use crate::data::{RawBuffer, Sendable};
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::ops::collective::allgatherv::Allgatherv;
use crate::ops::collective::alltoallv::Alltoallv;
use crate::ops::collective::broadcast::Broadcast;
use crate::ops::collective::gatherv::Gatherv;
use crate::ops::collective::scatterv::Scatterv;

/// The counts and then the displacements of blocks that lie one after another.
struct Packed<I>(Scratch<I>);

impl<I: Pod> Packed<I> {
    #[inline]
    fn new(counts: &[usize], convert: fn(usize) -> I) -> Self {
        let mut end = 0;
        let number = |index: usize| match index.checked_sub(counts.len()) {
            None => counts[index],
            Some(block) => {
                end += counts[block];
                end - counts[block]
            }
        };
        Self(Scratch::collect((0..2 * counts.len()).map(number).map(convert)))
    }

    #[inline]
    fn counts(&self) -> &[I] {
        &self.0[..self.0.len() / 2]
    }

    #[inline]
    fn displs(&self) -> &[I] {
        &self.0[self.0.len() / 2..]
    }
}

/// Evaluates a call with each list of counts as a [`Packed`]. With `int`s, an operation makes the call of its name on
/// every library. `longest` bounds the length of every buffer on any rank, so all ranks take the same type.
macro_rules! with_packed {
    ($longest:expr, $($name:ident = $counts:expr),+ => $call:expr) => {
        if $longest <= library::int_limit() {
            $(let $name = Packed::new($counts, |number| number as i32);)+
            $call
        } else {
            $(let $name = Packed::new($counts, |number| number);)+
            $call
        }
    };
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
    /// the ranks, class `Type` if their elements differ in size, and class `NoMem` if one has no memory for a vector of
    /// over 256 KiB. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn broadcast_vec<T: Sendable>(&self, data: &mut Vec<T>, root: i32) -> Result<()> {
        const NAME: &str = "broadcast_vec";
        let _turn = self.take_turn(NAME)?;
        let terms = Terms::new::<T>(NAME, Kind::Broadcast(root));
        let at_root = self.rank() == root;
        let (len, ()) = self.longest(terms, if at_root { data.len() } else { 0 }, Ok(()))?;
        let mut arrived = Vec::new();
        let room = self.room(terms, &mut arrived, if at_root { 0 } else { len }, len)?;
        if at_root {
            let data = data.as_mut_slice();
            // SAFETY: the elements are the vector's, and a broadcast's root only reads them.
            let data = unsafe { RawBuffer::new(data.as_mut_ptr().cast::<Opaque<T>>(), data.len(), ()) };
            return self.execute(&mut Broadcast::new(data, root));
        }
        // SAFETY: the ranks have compared their calls, and the root has told its length.
        unsafe { room.fill(|room| self.execute(&mut Broadcast::new(room, root))) }?;
        *data = arrived;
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
    /// [not valid](Sendable). Class `NoMem`, on every rank, if one has no memory for a vector of over 256 KiB. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn allgatherv_vec<T: Sendable>(&self, send: &[T]) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.gather_unknown("allgatherv_vec", send, &mut all, None)?;
        Ok(all)
    }

    /// Does what [`Self::allgatherv_vec`] does, by the same calls, into a vector that you keep from call to call. That
    /// saves allocating a long one. Collective.
    ///
    /// # Errors
    /// Those of [`Self::allgatherv_vec`]. `all` may then have been emptied.
    #[track_caller]
    pub fn allgatherv_into<T: Sendable>(&self, send: &[T], all: &mut Vec<T>) -> Result<()> {
        self.gather_unknown("allgatherv_into", send, all, None).map(drop)
    }

    /// Does what [`Self::allgatherv_vec`] does, by the same calls, and also tells which rank sent each part.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn allgatherv_parts<T: Sendable>(&self, send: &[T]) -> Result<Parts<T>> {
        let mut all = Vec::new();
        let counts = self.gather_unknown("allgatherv_parts", send, &mut all, None)?;
        Ok(Parts::new(all, &counts))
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
        let mut all = Vec::new();
        self.gather_unknown("gatherv_vec", send, &mut all, Some(root))?;
        Ok(all)
    }

    /// Does what [`Self::gatherv_vec`] does, by the same calls, into a vector that you keep from call to call.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::gatherv_vec`]. `all` may then have been emptied.
    #[track_caller]
    pub fn gatherv_into<T: Sendable>(&self, send: &[T], all: &mut Vec<T>, root: i32) -> Result<()> {
        self.gather_unknown("gatherv_into", send, all, Some(root)).map(drop)
    }

    /// Does what [`Self::gatherv_vec`] does, by the same calls, and also tells the root which rank sent each part. The
    /// other ranks get no parts. Collective.
    ///
    /// # Errors
    /// Those of [`Self::gatherv_vec`].
    #[track_caller]
    pub fn gatherv_parts<T: Sendable>(&self, send: &[T], root: i32) -> Result<Parts<T>> {
        let mut all = Vec::new();
        let counts = self.gather_unknown("gatherv_parts", send, &mut all, Some(root))?;
        Ok(Parts::new(all, if self.rank() == root { &counts } else { &[] }))
    }

    /// Gathers to the root, or to all ranks if there is none, and gives each rank's length.
    #[track_caller]
    fn gather_unknown<T: Sendable>(
        &self,
        operation: &'static str,
        send: &[T],
        all: &mut Vec<T>,
        root: Option<i32>,
    ) -> Result<Lengths> {
        let _turn = self.take_turn(operation)?;
        let terms = Terms::new::<T>(operation, root.map_or(Kind::Allgather, Kind::Gather));
        let counts = self.lengths(terms, send.len())?;
        let total = total(&counts);
        let receives = root.is_none_or(|root| root == self.rank());
        let room = self.room(terms, all, if receives { total } else { 0 }, total)?;
        let send = Opaque::slice(send);
        let gather = |room| {
            with_packed!(total, blocks = &counts => match root {
                None => self.execute(&mut Allgatherv::new(send, room, blocks.counts(), blocks.displs())),
                Some(root) => self.execute(&mut Gatherv::new(send, room, blocks.counts(), blocks.displs(), root)),
            })
        };
        // SAFETY: the ranks have compared their calls, and told each other their lengths.
        unsafe { room.fill(gather) }?;
        Ok(counts)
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
    pub fn scatterv_vec<T: Sendable>(&self, send: &[T], counts: &[usize], root: i32) -> Result<Vec<T>> {
        let mut own = Vec::new();
        self.scatter_unknown("scatterv_vec", send, counts, &mut own, root)?;
        Ok(own)
    }

    /// Does what [`Self::scatterv_vec`] does, by the same calls, into a vector that you keep from call to call.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::scatterv_vec`]. `own` may then have been emptied.
    #[track_caller]
    pub fn scatterv_into<T: Sendable>(&self, send: &[T], counts: &[usize], own: &mut Vec<T>, root: i32) -> Result<()> {
        self.scatter_unknown("scatterv_into", send, counts, own, root)
    }

    #[track_caller]
    fn scatter_unknown<T: Sendable>(
        &self,
        operation: &'static str,
        mut send: &[T],
        mut counts: &[usize],
        own: &mut Vec<T>,
        root: i32,
    ) -> Result<()> {
        let _turn = self.take_turn(operation)?;
        let mut counts_fit = Ok(());
        if self.rank() == root {
            counts_fit = self.check_counts(operation, counts, send.len());
        } else {
            send = &[];
            counts = &[];
        }
        let terms = Terms::new::<T>(operation, Kind::Scatter(root));
        let (total, ()) = self.longest(terms, send.len(), counts_fit)?;
        let mut own_count = [0];
        self.scatter(counts, &mut own_count, root)?;
        let room = self.room(terms, own, own_count[0], total)?;
        let send = Opaque::slice(send);
        let scatter = |room| {
            with_packed!(total, blocks = counts => {
                self.execute(&mut Scatterv::new(send, blocks.counts(), blocks.displs(), room, root))
            })
        };
        // SAFETY: the ranks have compared their calls, and the root has told each its length.
        unsafe { room.fill(scatter) }
    }

    /// Sends each rank `r` the next `counts[r]` elements of `send`. It gives a new vector of what all ranks have sent
    /// to this one, in rank order.
    ///
    /// Calls `MPI_Alltoall` for the lengths, `MPI_Allreduce` if they are long, and then `MPI_Alltoallv`. Collective.
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless each has a count for each rank and they add up to the length of its `send`.
    /// Also those of [`Self::allgatherv_vec`].
    #[track_caller]
    pub fn alltoallv_vec<T: Sendable>(&self, send: &[T], counts: &[usize]) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.alltoall_unknown("alltoallv_vec", Ok(send), counts, &mut all)?;
        Ok(all)
    }

    /// Does what [`Self::alltoallv_vec`] does, by the same calls, into a vector that you keep from call to call.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::alltoallv_vec`]. `all` may then have been emptied.
    #[track_caller]
    pub fn alltoallv_into<T: Sendable>(&self, send: &[T], counts: &[usize], all: &mut Vec<T>) -> Result<()> {
        self.alltoall_unknown("alltoallv_into", Ok(send), counts, all).map(drop)
    }

    /// Does what [`Self::alltoallv_vec`] does, by the same calls, and also tells which rank sent each part. Collective.
    ///
    /// # Errors
    /// Those of [`Self::alltoallv_vec`].
    #[track_caller]
    pub fn alltoallv_parts<T: Sendable>(&self, send: &[T], counts: &[usize]) -> Result<Parts<T>> {
        let mut all = Vec::new();
        let received = self.alltoall_unknown("alltoallv_parts", Ok(send), counts, &mut all)?;
        Ok(Parts::new(all, &received))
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
        let mut all = Vec::new();
        let send = packed.as_deref().map_err(Error::clone);
        let received = self.alltoall_unknown("alltoall_vecs", send, &counts, &mut all)?;
        Ok(Parts::new(all, &received))
    }

    /// Gives the length of each rank's part. A rank whose `send` is an error, or whose counts are wrong, still takes
    /// part, so that all get as far as the error.
    #[track_caller]
    fn alltoall_unknown<T: Sendable>(
        &self,
        operation: &'static str,
        send: Result<&[T]>,
        counts: &[usize],
        all: &mut Vec<T>,
    ) -> Result<Lengths> {
        let _turn = self.take_turn(operation)?;
        let send = send.and_then(|send| self.check_counts(operation, counts, send.len()).map(|()| send));
        let terms = Terms::new::<T>(operation, Kind::Alltoall);
        let (lengths, must_agree) = self.exchange_lengths(terms, send.is_ok().then_some(counts))?;
        let arriving = total(&lengths);
        let buffers = send.and_then(|send| Ok((Opaque::slice(send), Room::new(operation, all, arriving)?)));
        let (longest, (send, room)) =
            if must_agree { self.longest(terms, arriving.max(total(counts)), buffers)? } else { (0, buffers?) };
        let exchange = |room| {
            with_packed!(longest, sent = counts, received = &lengths => {
                let (sendcounts, sdispls) = (sent.counts(), sent.displs());
                self.execute(&mut Alltoallv::new(send, sendcounts, sdispls, room, received.counts(), received.displs()))
            })
        };
        // SAFETY: the ranks have compared their calls, and told each other their lengths.
        unsafe { room.fill(exchange) }?;
        Ok(lengths)
    }
}
