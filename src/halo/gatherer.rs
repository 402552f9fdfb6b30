//! Packing rows for a pattern, in both directions.

use std::ops::AddAssign;

use super::communicator::CollectiveCommunicator;
use super::index_map::IndexMap;
use super::near::Direction;
use super::pattern::check_maps;
use super::rows::{Mover, Moving, Outgoing};
use crate::base::copy::Byte;
use crate::base::plain::Plain;
use crate::data::Sealed;
use crate::diagnostics::Call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::request::Scope;

/// Fetches the rows that a rank wants from their owners, and takes contributions back to the owners.
///
/// A row is `columns` consecutive elements. Arrays hold their rows in [local or non-local](super::IndexSpace) order.
/// Every method that moves rows is collective, and all ranks give it the same element type and number of columns. A rank
/// that gets other rows than its own has an error. Only the first call with a given type and number of columns allocates
/// room for the rows.
///
/// The ranks of a node pass their rows through memory that they share, with no MPI call. The library moves the rows
/// between nodes. It moves all rows if they are wider than 4 KiB, if they are wider than 16 bytes and make over 4 MiB on
/// some rank, in checked mode, and with `COBRE_MPI_ACCELERATE=0`.
#[derive(Debug)]
pub struct RowGatherer {
    mover: Mover,
    rows_sent: Vec<usize>,
    local_rows: usize,
    non_local_rows: usize,
    /// Room for the rows in `rows_sent`. It is bytes because calls may differ in their element type.
    packed: Vec<Byte>,
}

/// A nonblocking gather, from [`RowGatherer::start_gather`]. If it is dropped, its scope waits for it.
#[derive(Debug)]
pub struct Gathering<'s, T>(Moving<'s, T>);

impl<'s, T: Plain> Gathering<'s, T> {
    /// Waits for the rows, and gives back the buffer that holds them. Calls `MPI_Wait` for those that the library moves.
    /// Not collective.
    ///
    /// # Errors
    ///
    /// Class `Type` if rows have come from a rank with another element type or number of columns. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn wait(self) -> Result<&'s mut [T]> {
        self.0.wait()
    }

    /// Whether the rows have arrived. Not collective. See [`Pending::test`](crate::Pending::test).
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        self.0.test()
    }
}

impl RowGatherer {
    /// Makes a gatherer, which learns which of this rank's rows the other ranks want. Collective.
    ///
    /// It checks the arguments with `MPI_Allreduce`, makes the pattern's [inverse](CollectiveCommunicator::inverse),
    /// and runs one exchange of that. It finds the nodes with `MPI_Comm_split_type`.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`] of class `Arg` on every rank if any rank's `pattern` does not fit its `index_map`, or if the
    /// ranks' partitions differ. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn new(pattern: impl CollectiveCommunicator, index_map: &IndexMap) -> Result<Self> {
        let forward = pattern.pattern(Sealed);
        let comm = forward.blocks.communicator();
        let _turn = comm.take_turn("RowGatherer::new")?;
        let wanted = pattern.recv_peers().iter().map(|peer| index_map.remote_global_idxs(*peer).len());
        let fits = index_map.rank == comm.rank() as usize
            && index_map.non_local_size() == pattern.recv_size()
            && wanted.eq(pattern.recv_sizes().iter().copied());
        let problem = if fits { None } else { Some("the pattern was made from another index map".into()) };
        check_maps(comm, "row gatherer", index_map, problem, 0)?;

        let reverse = forward.inverse()?;
        let mut rows_sent = vec![0; pattern.send_size()];
        reverse.exchange(&index_map.on_owners, &mut rows_sent)?;
        Ok(Self {
            mover: Mover::new(forward.clone(), reverse)?,
            rows_sent,
            local_rows: index_map.local_size(),
            non_local_rows: index_map.non_local_size(),
            packed: Vec::new(),
        })
    }

    /// The local rows that this rank sends, in the order of its pattern's send buffer. Not collective, and it makes no
    /// MPI call.
    #[inline]
    pub fn send_idxs(&self) -> &[usize] {
        &self.rows_sent
    }

    /// Fills `out` with the non-local rows, given this rank's own rows in `local`. Collective.
    ///
    /// For the rows that the library moves, it calls `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`, and `MPI_Wait`.
    ///
    /// # Errors
    ///
    /// - [`Error::Mpi`] of class `Count` unless `local` holds exactly the local rows and `out` exactly the non-local
    ///   rows.
    /// - [`Error::Mpi`] of class `Arg` if those lengths are right, but `columns` is 0 or overflows another length.
    /// - [`Error::Mpi`] of class `Type` if rows have come from a rank with another element type or number of columns.
    /// - The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn gather<T: Plain>(&mut self, local: &[T], columns: usize, out: &mut [T]) -> Result<()> {
        let call = Call::to_begin("RowGatherer::gather")?;
        let (mover, outgoing) = self.prepare_gather(local, columns, out.len())?;
        // SAFETY: the length of `out` is checked.
        unsafe { mover.run(&call, Direction::Forward, columns, outgoing, out) }
    }

    /// Starts a nonblocking [gather](Self::gather). Collective.
    ///
    /// The gather is complete at the latest when the scope ends. The rows to send are copied out of `local` before this
    /// returns, so `local` may change meanwhile.
    ///
    /// # Errors
    ///
    /// Those of [`gather`](Self::gather).
    #[track_caller]
    pub fn start_gather<'s, T: Plain>(
        &'s mut self,
        scope: &'s Scope<'s, '_>,
        local: &[T],
        columns: usize,
        out: &'s mut [T],
    ) -> Result<Gathering<'s, T>> {
        let call = Call::to_begin("RowGatherer::start_gather")?;
        let (mover, outgoing) = self.prepare_gather(local, columns, out.len())?;
        // SAFETY: the length of `out` is checked.
        unsafe { mover.start_gather(&call, scope, columns, outgoing, out) }.map(Gathering)
    }

    fn prepare_gather<'s: 'a, 'a, T: Plain>(
        &'s mut self,
        local: &'a [T],
        columns: usize,
        out_len: usize,
    ) -> Result<(&'s mut Mover, Outgoing<'a, 's, T>)> {
        check_len("gather", "local", local.len(), self.local_rows, columns)?;
        check_len("gather", "out", out_len, self.non_local_rows, columns)?;
        self.mover.width(columns)?;
        let packed = room(&mut self.packed, self.rows_sent.len() * columns);
        Ok((&mut self.mover, Outgoing::Scattered { local, rows: &self.rows_sent, packed }))
    }

    /// The reverse of a gather: adds each non-local row in `ghosts` to the row in its owner's `local`. Collective.
    ///
    /// An owner adds the contributions in rank order, so the result has the same bits on every library. The C calls are
    /// those of [`gather`](Self::gather).
    ///
    /// # Errors
    ///
    /// - [`Error::Mpi`] of class `Count` unless `local` holds exactly the local rows and `ghosts` exactly the non-local
    ///   rows.
    /// - [`Error::Mpi`] of class `Arg` if those lengths are right, but `columns` is 0 or overflows another length.
    /// - [`Error::Mpi`] of class `Type` if rows have come from a rank with another element type or number of columns.
    /// - The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn scatter_add<T: Plain + AddAssign>(&mut self, ghosts: &[T], columns: usize, local: &mut [T]) -> Result<()> {
        self.scatter_with(ghosts, columns, local, T::add_assign)
    }

    /// Like [`scatter_add`](Self::scatter_add), but calls `combine` with the owner's element and the ghost's instead of
    /// adding them. Collective.
    ///
    /// # Errors
    ///
    /// Those of [`scatter_add`](Self::scatter_add).
    #[track_caller]
    pub fn scatter_with<T: Plain>(
        &mut self,
        ghosts: &[T],
        columns: usize,
        local: &mut [T],
        mut combine: impl FnMut(&mut T, T),
    ) -> Result<()> {
        check_len("scatter", "local", local.len(), self.local_rows, columns)?;
        check_len("scatter", "ghosts", ghosts.len(), self.non_local_rows, columns)?;
        self.mover.width(columns)?;
        let packed = room(&mut self.packed, self.rows_sent.len() * columns);
        let call = Call::to_begin("RowGatherer::scatter")?;
        // SAFETY: the room has the rows that this rank sends in a gather.
        unsafe { self.mover.run(&call, Direction::Reverse, columns, Outgoing::Packed(ghosts), packed) }?;
        drop(call);
        for (arrived, row) in packed.chunks_exact(columns).zip(&self.rows_sent) {
            for (own, ghost) in local[row * columns..].iter_mut().zip(arrived) {
                combine(own, *ghost);
            }
        }
        Ok(())
    }
}

/// Room for `len` elements, in bytes that grow as needed.
fn room<T: Plain>(bytes: &mut Vec<Byte>, len: usize) -> &mut [T] {
    // The extra bytes leave room to align the first element.
    bytes.resize(bytes.len().max(len * size_of::<T>() + align_of::<T>()), Byte::new(0));
    // SAFETY: any bytes make a `T`. Where an earlier type has left padding, the elements are written before they are read.
    let (_, aligned, _) = unsafe { bytes.align_to_mut() };
    &mut aligned[..len]
}

/// Checks that the argument `name`, of `len` elements, has `rows` rows of `columns` elements.
#[inline]
fn check_len(operation: &str, name: &str, len: usize, rows: usize, columns: usize) -> Result<()> {
    if rows.checked_mul(columns) == Some(len) { Ok(()) } else { Err(wrong_len(operation, name, len, rows, columns)) }
}

#[cold]
#[inline]
fn wrong_len(operation: &str, name: &str, len: usize, rows: usize, columns: usize) -> Error {
    let problem = format_args!("{name} has {len} elements, but must have {rows} rows of {columns}");
    Error::invalid(MpiErrorClass::Count, operation, problem)
}
