//! Collectives that exchange their counts first. All ranks then know enough to take one route, and to fail alike.

use bytemuck::Pod;

use super::{Parts, filled};
use crate::blocks::prefix_displs;
use crate::ops::{Allgatherv, Alltoallv, Broadcast, Gatherv, Scatterv};
use crate::{Communicator, Error, MpiErrorClass, ReduceOp, Result, library};

/// Gives each list of counts and its displacements, as `int`s if `longest` allows, so that the named call is made.
macro_rules! packed {
    ($longest:expr, $(($counts:ident, $displs:ident)),+ => $call:expr) => {{
        $(let ($counts, $displs) = (&$counts[..], &prefix_displs(&$counts)[..]);)+
        if $longest <= library::int_limit() {
            $(let [$counts, $displs] = &[$counts, $displs].map(|wide| Vec::from_iter(wide.iter().map(|each| *each as i32)));)+
            $call
        } else {
            $call
        }
    }};
}

fn check_sizes<T>(operation: &str, mut sizes: impl Iterator<Item = usize>) -> Result<()> {
    let Some(other) = sizes.find(|size| *size != size_of::<T>()) else { return Ok(()) };
    let problem = format_args!("an element has {} bytes on this rank, but {other} on another", size_of::<T>());
    Err(Error::invalid(MpiErrorClass::Type, operation, problem))
}

impl Communicator {
    /// Every rank's `len`.
    fn lengths<T>(&self, operation: &str, len: usize) -> Result<Vec<usize>> {
        let mut all = vec![[0; 2]; self.size() as usize];
        self.allgather(&[[len, size_of::<T>()]], &mut all)?;
        check_sizes::<T>(operation, all.iter().map(|[_, size]| *size))?;
        Ok(all.into_iter().map(|[len, _]| len).collect())
    }

    /// Fails on every rank if any has a fault. Else it gives the greatest `len`.
    fn longest<T>(&self, operation: &str, len: usize, fault: Option<String>) -> Result<usize> {
        let mut most = [len, fault.as_ref().map_or(0, |_| self.rank() as usize + 1), size_of::<T>(), !size_of::<T>()];
        self.allreduce_inplace(&mut most, ReduceOp::Max)?;
        match fault.or_else(|| Some(format!("rank {}'s counts do not fit its data", most[1].checked_sub(1)?))) {
            Some(problem) => Err(Error::invalid(MpiErrorClass::Count, operation, problem)),
            None => check_sizes::<T>(operation, [most[2], !most[3]].into_iter()).map(|()| most[0]),
        }
    }

    fn fault_in(&self, counts: &[usize], len: usize) -> Option<String> {
        let total = counts.iter().map(|count| *count as u128).sum::<u128>();
        let ranks = self.size() as usize;
        let fault =
            || format!("{} counts add up to {total}, but there are {ranks} ranks and {len} elements", counts.len());
        (counts.len() != ranks || total != len as u128).then(fault)
    }

    /// Replaces `data` with the root's, whatever their lengths. Collective.
    pub fn broadcast_vec<T: Pod>(&self, data: &mut Vec<T>, root: i32) -> Result<()> {
        let len = self.longest::<T>("broadcast_vec", if self.rank() == root { data.len() } else { 0 }, None)?;
        if self.rank() == root {
            return self.broadcast(data, root);
        }
        // SAFETY: here and below, the ranks have agreed on the counts and on the size of an element.
        *data = unsafe { filled(len, |room| self.run(Broadcast::new(room, root))) }?;
        Ok(())
    }

    /// Every rank's `send`, one after another. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let all = world.allgatherv_vec(&vec![1.5; 1 + world.rank() as usize])?;
    /// assert_eq!(all.len() as i32, (1..=world.size()).sum::<i32>());
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    pub fn allgatherv_vec<T: Pod>(&self, send: &[T]) -> Result<Vec<T>> {
        self.allgatherv_parts(send).map(Parts::into_vec)
    }

    /// [`Self::allgatherv_vec`], which also tells whose each part is.
    pub fn allgatherv_parts<T: Pod>(&self, send: &[T]) -> Result<Parts<T>> {
        let counts = self.lengths::<T>("allgatherv_vec", send.len())?;
        let total = counts.iter().sum();
        let gather = |room| packed!(total, (counts, displs) => self.run(Allgatherv::new(send, room, counts, displs)));
        // SAFETY: as above.
        Ok(Parts::new(unsafe { filled(total, gather) }?, &counts))
    }

    /// [`Self::allgatherv_vec`] for the root alone. The others get an empty vector.
    pub fn gatherv_vec<T: Pod>(&self, send: &[T], root: i32) -> Result<Vec<T>> {
        self.gatherv_parts(send, root).map(Parts::into_vec)
    }

    /// [`Self::gatherv_vec`], which also tells whose each part is. Away from the root there are no parts.
    pub fn gatherv_parts<T: Pod>(&self, send: &[T], root: i32) -> Result<Parts<T>> {
        let mut counts = self.lengths::<T>("gatherv_vec", send.len())?;
        let total: usize = counts.iter().sum();
        counts.retain(|_| self.rank() == root);
        let gather =
            |room| packed!(total, (counts, displs) => self.run(Gatherv::new(send, room, counts, displs, root)));
        // SAFETY: as above.
        Ok(Parts::new(unsafe { filled(counts.iter().sum(), gather) }?, &counts))
    }

    /// Gives rank `r` the next `counts[r]` of the root's `send`. Both matter only at the root. Collective.
    /// If they do not fit each other, every rank gets an error.
    pub fn scatterv_vec<T: Pod>(&self, send: &[T], counts: &[usize], root: i32) -> Result<Vec<T>> {
        let at_root = self.rank() == root;
        let mut own = [0];
        let (send, counts) = if at_root { (send, counts) } else { (&[][..], &[][..]) };
        let total =
            self.longest::<T>("scatterv_vec", send.len(), self.fault_in(counts, send.len()).filter(|_| at_root))?;
        self.scatter(counts, &mut own, root)?;
        // SAFETY: as above.
        unsafe {
            filled(
                own[0],
                |room| packed!(total, (counts, displs) => self.run(Scatterv::new(send, counts, displs, room, root))),
            )
        }
    }

    /// Sends rank `r` the next `counts[r]` of `send`, and gives what all ranks sent to this one. Collective.
    /// If any rank's counts do not fit its `send`, every rank gets an error.
    pub fn alltoallv_vec<T: Pod>(&self, send: &[T], counts: &[usize]) -> Result<Vec<T>> {
        self.alltoallv_parts(send, counts).map(Parts::into_vec)
    }

    /// [`Self::alltoallv_vec`], which also tells whose each part is.
    pub fn alltoallv_parts<T: Pod>(&self, send: &[T], counts: &[usize]) -> Result<Parts<T>> {
        let fault = self.fault_in(counts, send.len());
        let mut ins = vec![0; self.size() as usize];
        self.alltoall(&if fault.is_some() { ins.clone() } else { counts.to_vec() }, &mut ins)?;
        let total: usize = ins.iter().sum();
        let longest = self.longest::<T>("alltoallv_vec", total.max(send.len()), fault)?;
        let exchange = |room| packed!(longest, (counts, out_at), (ins, in_at) => self.run(Alltoallv::new(send, counts, out_at, room, ins, in_at)));
        // SAFETY: as above.
        Ok(Parts::new(unsafe { filled(total, exchange) }?, &ins))
    }
}
