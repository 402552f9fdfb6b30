//! What the ranks of a node compare as they enter an accelerated collective.

use std::fmt;

use crate::comm::acceleration::Collective;
use crate::data::{Combiner, ReduceOp};
use crate::error::{Error, MpiErrorClass};
use crate::shared_memory::Label;

/// The code of a reduction by a closure, and of a call that has no reduction.
const NOT_PREDEFINED: u8 = u8::MAX;

#[derive(Clone, Copy)]
pub(super) struct Call {
    collective: u8,
    op: u8,
    datatype: u8,
    /// It keeps a rank that has gone on after an error from matching a later step of the same call.
    step: u8,
    root: u32,
    /// Elements in a reduction, and otherwise bytes.
    count: u64,
    /// The size of a reduction's elements, or a digest of an allgatherv's counts.
    detail: u64,
}

impl Call {
    pub(super) fn moving(collective: Collective, bytes: usize) -> Self {
        Self {
            collective: collective as u8,
            op: NOT_PREDEFINED,
            datatype: 0,
            step: 0,
            root: 0,
            count: bytes as u64,
            detail: 0,
        }
    }

    pub(super) fn reducing<T>(collective: Collective, count: usize, combiner: &Combiner) -> Self {
        let (op, datatype) = combiner.as_predefined().map_or((NOT_PREDEFINED, 0), |(op, tag)| (op as u8, tag as u8));
        Self { op, datatype, detail: size_of::<T>() as u64, ..Self::moving(collective, count) }
    }

    /// For blocks of these lengths.
    pub(super) fn gathering(collective: Collective, lengths: impl Iterator<Item = usize>) -> Self {
        // The prime of the FNV hash.
        const MIXER: u64 = 0x100_0000_01b3;
        let mut call = Self::moving(collective, 0);
        for length in lengths {
            call.count += length as u64;
            call.detail = (call.detail ^ length as u64).wrapping_mul(MIXER);
        }
        call
    }

    pub(super) fn with_root(self, root: usize) -> Self {
        Self { root: root as u32, ..self }
    }

    pub(super) fn at_step(self, step: u8) -> Self {
        Self { step, ..self }
    }

    pub(super) fn label(self) -> Label {
        let codes = u32::from_le_bytes([self.collective, self.op, self.datatype, self.step]);
        [u64::from(self.root) << u32::BITS | u64::from(codes), self.count, self.detail]
    }

    pub(super) fn from_label([first, count, detail]: Label) -> Self {
        let [collective, op, datatype, step] = (first as u32).to_le_bytes();
        Self { collective, op, datatype, step, root: (first >> u32::BITS) as u32, count, detail }
    }

    /// The error for the rank that has made this call, when another rank has made `other`.
    #[cold]
    pub(super) fn disagreement(self, rank: usize, other: Self, other_rank: usize) -> Error {
        let difference = match self.collective() {
            _ if self.to_string() != other.to_string() => "",
            _ if self.step != other.step => ", but is at another step of it",
            Some(Collective::Allreduce | Collective::Reduce) => " on another type",
            _ => " with other counts",
        };
        let problem = format_args!("rank {rank} called {self}, rank {other_rank} called {other}{difference}");
        Error::invalid(MpiErrorClass::Arg, "the ranks disagree", problem)
    }

    fn collective(self) -> Option<Collective> {
        Collective::ALL.into_iter().find(|collective| *collective as u8 == self.collective)
    }

    fn reduction(self) -> String {
        let op = ReduceOp::ALL.into_iter().find(|op| *op as u8 == self.op);
        op.map_or("a closure".into(), |op| format!("{op:?}"))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, root, .. } = self;
        let Some(collective) = self.collective() else { return f.write_str("a collective of another version") };
        f.write_str(collective.name())?;
        match collective {
            Collective::Barrier => Ok(()),
            Collective::Allreduce => write!(f, " ({} of {count} elements)", self.reduction()),
            Collective::Reduce => write!(f, " ({} of {count} elements, root {root})", self.reduction()),
            Collective::Broadcast => write!(f, " ({count} bytes, root {root})"),
            Collective::Allgather | Collective::Allgatherv | Collective::Alltoall => {
                write!(f, " ({count} bytes in all)")
            }
        }
    }
}
