//! Packing rows for a pattern, in both directions.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use bytemuck::Pod;

use super::pattern::{Pattern, agree};
use super::{CollectiveCommunicator, IndexMap};
use crate::ops::Sealed;
use crate::request::Scoped;
use crate::{Error, MpiErrorClass, Pending, Result, Scope, scope};

/// Fetches the rows that a rank wants from their owners, and takes contributions back to them.
///
/// A row is `columns` elements in a row. Arrays hold their rows in [local or non-local](super::IndexSpace) order.
/// Every method that moves rows is collective, and all ranks give it the same type and number of columns. Only the
/// first call with those allocates.
#[derive(Debug)]
pub struct RowGatherer {
    /// Forwards and in reverse, for each number of columns that has been used.
    patterns: BTreeMap<usize, [Pattern; 2]>,
    rows_sent: Vec<usize>,
    local_rows: usize,
    non_local_rows: usize,
    packed: Vec<u8>,
}

/// A gather that has been started. Dropping it leaves it to its scope.
#[derive(Debug)]
pub struct Gathering<'s, T>(Pending<(&'s [T], &'s mut [T]), Scoped<'s>>);

impl<'s, T: Pod> Gathering<'s, T> {
    /// Waits for the rows, and gives them back.
    pub fn wait(self) -> Result<&'s mut [T]> {
        Ok(self.0.wait()?.1)
    }

    /// Whether they have come. See [`Pending::test`].
    pub fn test(&mut self) -> Result<bool> {
        self.0.test()
    }
}

/// What one call works with.
struct Call<'a, T> {
    patterns: &'a [Pattern; 2],
    rows: &'a [usize],
    packed: &'a mut [T],
}

impl RowGatherer {
    /// Learns which rows the other ranks want. Collective.
    /// It fails on every rank unless each pattern was made from its `index_map`.
    pub fn new(pattern: impl CollectiveCommunicator, index_map: &IndexMap) -> Result<Self> {
        let wanted = pattern.recv_peers().iter().map(|peer| index_map.remote_global_idxs(*peer).len());
        let comm = pattern.pattern(Sealed).blocks.communicator();
        let fits = (index_map.rank, index_map.non_local_size()) == (comm.rank() as usize, pattern.recv_size())
            && wanted.eq(pattern.recv_sizes().iter().copied());
        agree(
            comm,
            "row gatherer",
            index_map,
            (!fits).then(|| "the pattern was made from another index map".into()),
            0,
        )?;

        let patterns = [pattern.pattern(Sealed).clone(), pattern.pattern(Sealed).inverse()?];
        let mut rows_sent = vec![0; pattern.send_size()];
        patterns[1].exchange(&index_map.on_owners, &mut rows_sent)?;
        let local_rows = index_map.local_size();
        let non_local_rows = index_map.non_local_size();
        Ok(Self { patterns: [(1, patterns)].into(), rows_sent, local_rows, non_local_rows, packed: Vec::new() })
    }

    /// The local rows that this rank sends, in the order of its pattern's send buffer.
    pub fn send_idxs(&self) -> &[usize] {
        &self.rows_sent
    }

    /// Fills `out` with the non-local rows. `local` has this rank's own.
    pub fn gather<T: Pod>(&mut self, local: &[T], columns: usize, out: &mut [T]) -> Result<()> {
        scope(|s| self.start_gather(s, local, columns, out)?.wait().map(drop))
    }

    /// Starts a [gather](Self::gather), which is complete when the scope ends. It has finished with `local` when it
    /// returns.
    pub fn start_gather<'s, T: Pod>(
        &'s mut self,
        scope: &'s Scope<'s, '_>,
        local: &[T],
        columns: usize,
        out: &'s mut [T],
    ) -> Result<Gathering<'s, T>> {
        let Call { patterns, rows, packed } = self.prepare("gather", local.len(), columns, ("out", out.len()))?;
        if columns == 1 {
            packed.iter_mut().zip(rows).for_each(|(place, row)| *place = local[*row]);
        } else {
            let pairs = packed.chunks_exact_mut(columns).zip(rows);
            pairs.for_each(|(place, row)| place.copy_from_slice(&local[row * columns..][..columns]));
        }
        patterns[0].blocks.start_in(scope, (&*packed, out)).map(Gathering)
    }

    /// The reverse of a gather: adds each of the non-local rows in `ghosts` to the row on its owner.
    /// An owner adds them in rank order, so the result has the same bits on every library.
    pub fn scatter_add<T: Pod + AddAssign>(&mut self, ghosts: &[T], columns: usize, local: &mut [T]) -> Result<()> {
        self.scatter_with(ghosts, columns, local, T::add_assign)
    }

    /// [`Self::scatter_add`] with another way to combine an owner's element with a ghost's.
    pub fn scatter_with<T: Pod>(
        &mut self,
        ghosts: &[T],
        columns: usize,
        local: &mut [T],
        mut combine: impl FnMut(&mut T, T),
    ) -> Result<()> {
        let Call { patterns, rows, packed } =
            self.prepare("scatter", local.len(), columns, ("ghosts", ghosts.len()))?;
        patterns[1].exchange(ghosts, packed)?;
        for (arrived, row) in packed.chunks_exact(columns).zip(rows) {
            local[row * columns..].iter_mut().zip(arrived).for_each(|(own, ghost)| combine(own, *ghost));
        }
        Ok(())
    }

    fn prepare<T: Pod>(
        &mut self,
        operation: &str,
        local: usize,
        columns: usize,
        non_local: (&str, usize),
    ) -> Result<Call<'_, T>> {
        for ((name, len), rows) in [(("local", local), self.local_rows), (non_local, self.non_local_rows)] {
            if rows.checked_mul(columns) != Some(len) {
                let problem = format_args!("{name} has {len} elements, but must have {rows} rows of {columns}");
                return Err(Error::invalid(MpiErrorClass::Count, operation, problem));
            }
        }
        if !self.patterns.contains_key(&columns) {
            let [forwards, reverse] = &self.patterns[&1];
            self.patterns.insert(columns, [forwards.with_columns(columns)?, reverse.with_columns(columns)?]);
        }
        let len = self.rows_sent.len() * columns;
        self.packed.resize(self.packed.len().max(len * size_of::<T>() + align_of::<T>()), 0);
        let packed = &mut bytemuck::pod_align_to_mut(&mut self.packed).1[..len];
        Ok(Call { patterns: &self.patterns[&columns], rows: &self.rows_sent, packed })
    }
}
