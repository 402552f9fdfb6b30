//! A call's summary as the ranks of a node compare it, each time that they take a step together.

use crate::base::element::DatatypeTag;
use crate::comm::acceleration::Collective;
use crate::comm::checked::{Mode, Signature};
use crate::data::ReduceOp;
use crate::engine::description::Description;
use crate::engine::signature::Summary;
use crate::error::{Error, MpiErrorClass};
use crate::request::Kind;
use crate::shared_memory::Label;

macro_rules! kinds {
    ($($name:ident),*) => {
        /// The kinds that can be accelerated.
        const KINDS: &[Kind] = &[$(Kind::$name),*];

        /// What the variable calls a kind, if that can be accelerated.
        #[inline]
        pub(super) fn collective_of(kind: Kind) -> Option<Collective> {
            match kind {
                $(Kind::$name => Some(Collective::$name),)*
                _ => None,
            }
        }
    };
}

kinds! {
    Allreduce, Reduce, Broadcast, Allgather, Allgatherv, Alltoall, Barrier, Gather, Gatherv, Scatter, Scatterv, Alltoallv,
    Scan, Exscan, ReduceScatter, ReduceScatterBlock, NeighborAllgather, NeighborAllgatherv, NeighborAlltoall,
    NeighborAlltoallv
}

/// The code where there is no predefined operation, or no primitive type.
const NO_CODE: u8 = u8::MAX;

/// What each step adds to the label. It keeps a rank that has gone on after an error from matching a later step.
pub(super) const STEP: u64 = 1 << 56;

/// The label of a call's first step. Data that only moves counts as bytes, so the ranks may differ in its type.
#[inline]
pub(super) fn of(description: &Description<'_>) -> Label {
    // An odd number with many bits, so that a change in any count reaches the upper half of the checksum.
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    let Summary { kind, mut count, mut tag, element_size, root, op } = Summary::of(description);
    let mut detail = element_size as u64;
    if !kind.is_reduction() {
        count = if kind.has_local_counts() { 0 } else { count * element_size };
        tag = None;
        detail = 0;
    }
    if matches!(kind, Kind::Allgatherv | Kind::ReduceScatter) {
        let bytes = description.received.lengths().map(|len| (len * element_size) as u64);
        detail ^= bytes.fold(0, |checksum, bytes| (checksum ^ bytes).wrapping_mul(MIXER)) & !u64::from(u32::MAX);
    }
    let codes = [kind as u8, op.map_or(NO_CODE, |op| op as u8), tag.map_or(NO_CODE, |tag| tag as u8), 0];
    [u64::from(u32::from_le_bytes(codes)) << u32::BITS | u64::from(root as u32), count as u64, detail]
}

/// The call that a label stands for, as checked mode would put it.
fn text_of([first, count, detail]: Label) -> String {
    let [kind, op, tag, _] = ((first >> u32::BITS) as u32).to_le_bytes();
    let kind = KINDS.iter().copied().find(|each| *each as u8 == kind);
    let Some((kind, collective)) = kind.zip(kind.and_then(collective_of)) else {
        return "called a collective of another version".into();
    };
    // The upper half is a checksum.
    let detail = detail as u32;
    let op = ReduceOp::ALL.into_iter().find(|each| *each as u8 == op);
    let tag = DatatypeTag::ALL.into_iter().find(|each| *each as u8 == tag);
    let summary = Summary { kind, count: count as usize, tag, element_size: detail as usize, root: first as i32, op };
    let element = tag.map_or_else(|| format!("a type of {detail} bytes"), DatatypeTag::name);
    let mut signature = Signature::new(Mode::Blocking, collective.name());
    summary.add_to(&mut signature, kind.is_reduction().then_some(&element), "a closure");
    signature.to_string()
}

/// The error for the rank that has the label `own`, when another rank has `other`.
#[cold]
pub(super) fn disagreement(rank: usize, own: Label, other_rank: usize, other: Label) -> Error {
    let own_text = text_of(own);
    let other_text = text_of(other);
    let difference = if own_text != other_text {
        ""
    } else if own[0] != other[0] {
        ", but is at another step of it"
    } else {
        " with other counts"
    };
    let problem = format_args!("rank {rank} {own_text}, rank {other_rank} {other_text}{difference}");
    Error::invalid(MpiErrorClass::Arg, "the ranks disagree", problem)
}
