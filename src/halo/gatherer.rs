//! Packing rows for a pattern, in both directions.

use std::ops::AddAssign;

use bytemuck::Pod;

use super::communicator::CollectiveCommunicator;
use super::index_map::IndexMap;
use super::pattern::{Pattern, check_maps};
use crate::data::Sealed;
use crate::diagnostics::as_one_call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::request::{Pending, Scope, Scoped, scope};

/// Fetches the rows that a rank wants from their owners, and takes contributions back to the owners.
///
/// A row is `columns` consecutive elements. Arrays hold their rows in [local or non-local](super::IndexSpace) order.
/// Every method that moves rows is collective, and all ranks give it the same element type and number of columns. A rank
/// that gets other rows than its own has an error. Only the first call with a given type and number of columns allocates
/// room for the rows.
#[derive(Debug)]
pub struct RowGatherer {
    /// The patterns for each number of columns that has been used. Those for one column come first.
    patterns: Vec<Patterns>,
    rows_sent: Vec<usize>,
    local_rows: usize,
    non_local_rows: usize,
    /// Room for the rows in `rows_sent`. It is bytes because calls may differ in their element type.
    packed: Vec<u8>,
}

#[derive(Debug)]
struct Patterns {
    columns: usize,
    /// From the owners to the ranks that want their rows.
    forward: Pattern,
    /// Back to the owners.
    reverse: Pattern,
}

/// A nonblocking gather, from [`RowGatherer::start_gather`]. If it is dropped, its scope waits for it.
#[derive(Debug)]
pub struct Gathering<'s, T>(Pending<(&'s [T], &'s mut [T]), Scoped<'s>>);

impl<'s, T: Pod> Gathering<'s, T> {
    /// Waits for the rows with `MPI_Wait`, and gives back the buffer that holds them. Not collective.
    ///
    /// # Errors
    ///
    /// Class `Type` if rows have come from a rank with another element type or number of columns. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn wait(self) -> Result<&'s mut [T]> {
        let (_packed, rows) = self.0.wait()?;
        Ok(rows)
    }

    /// Whether the rows have arrived, by `MPI_Test`. Not collective. See [`Pending::test`].
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        self.0.test()
    }
}

/// What one call works with.
struct Prepared<'a, T> {
    patterns: &'a Patterns,
    rows: &'a [usize],
    packed: &'a mut [T],
}

impl RowGatherer {
    /// Makes a gatherer, which learns which of this rank's rows the other ranks want. Collective.
    ///
    /// It checks the arguments with `MPI_Allreduce`, makes the pattern's [inverse](CollectiveCommunicator::inverse),
    /// and runs one exchange of that.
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
            patterns: vec![Patterns { columns: 1, forward: forward.clone(), reverse }],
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
    /// The C calls are `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`, and then `MPI_Wait`.
    ///
    /// # Errors
    ///
    /// - [`Error::Mpi`] of class `Count` unless `local` holds exactly the local rows and `out` exactly the non-local
    ///   rows.
    /// - [`Error::Mpi`] of class `Arg` if those lengths are right, but `columns` is 0 or overflows another length.
    /// - [`Error::Mpi`] of class `Type` if rows have come from a rank with another element type or number of columns.
    /// - The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn gather<T: Pod>(&mut self, local: &[T], columns: usize, out: &mut [T]) -> Result<()> {
        as_one_call("RowGatherer::gather", move || {
            scope(move |s| self.start_gather(s, local, columns, out)?.wait().map(drop))
        })
    }

    /// Starts a nonblocking [gather](Self::gather), with `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`. Collective.
    ///
    /// The gather is complete at the latest when the scope ends. The rows to send are copied out of `local` before this
    /// returns, so `local` may change meanwhile.
    ///
    /// # Errors
    ///
    /// Those of [`gather`](Self::gather).
    #[track_caller]
    pub fn start_gather<'s, T: Pod>(
        &'s mut self,
        scope: &'s Scope<'s, '_>,
        local: &[T],
        columns: usize,
        out: &'s mut [T],
    ) -> Result<Gathering<'s, T>> {
        check_len("gather", "local", local.len(), self.local_rows, columns)?;
        check_len("gather", "out", out.len(), self.non_local_rows, columns)?;
        let Prepared { patterns, rows, packed } = self.prepare(columns)?;
        if columns == 1 {
            for (place, row) in packed.iter_mut().zip(rows) {
                *place = local[*row];
            }
        } else {
            for (place, row) in packed.chunks_exact_mut(columns).zip(rows) {
                place.copy_from_slice(&local[row * columns..][..columns]);
            }
        }
        patterns.forward.blocks.start_in(scope, &*packed, out).map(Gathering)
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
    pub fn scatter_add<T: Pod + AddAssign>(&mut self, ghosts: &[T], columns: usize, local: &mut [T]) -> Result<()> {
        self.scatter_with(ghosts, columns, local, T::add_assign)
    }

    /// Like [`scatter_add`](Self::scatter_add), but calls `combine` with the owner's element and the ghost's instead of
    /// adding them. Collective.
    ///
    /// # Errors
    ///
    /// Those of [`scatter_add`](Self::scatter_add).
    #[track_caller]
    pub fn scatter_with<T: Pod>(
        &mut self,
        ghosts: &[T],
        columns: usize,
        local: &mut [T],
        mut combine: impl FnMut(&mut T, T),
    ) -> Result<()> {
        check_len("scatter", "local", local.len(), self.local_rows, columns)?;
        check_len("scatter", "ghosts", ghosts.len(), self.non_local_rows, columns)?;
        let Prepared { patterns, rows, packed } = self.prepare(columns)?;
        patterns.reverse.exchange(ghosts, packed)?;
        for (arrived, row) in packed.chunks_exact(columns).zip(rows) {
            for (own, ghost) in local[row * columns..].iter_mut().zip(arrived) {
                combine(own, *ghost);
            }
        }
        Ok(())
    }

    /// Finds or makes the patterns and the packing buffer for rows of `columns` elements of `T`.
    fn prepare<T: Pod>(&mut self, columns: usize) -> Result<Prepared<'_, T>> {
        let index = self.patterns.iter().position(|used| used.columns == columns).unwrap_or(self.patterns.len());
        if index == self.patterns.len() {
            let one_column = &self.patterns[0];
            let forward = one_column.forward.with_columns(columns)?;
            let reverse = one_column.reverse.with_columns(columns)?;
            self.patterns.push(Patterns { columns, forward, reverse });
        }
        let len = self.rows_sent.len() * columns;
        // The extra bytes leave room to align the first element.
        self.packed.resize(self.packed.len().max(len * size_of::<T>() + align_of::<T>()), 0);
        let (_, aligned, _) = bytemuck::pod_align_to_mut(&mut self.packed);
        let packed = &mut aligned[..len];
        Ok(Prepared { patterns: &self.patterns[index], rows: &self.rows_sent, packed })
    }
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
