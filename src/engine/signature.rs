//! What the ranks of a collective must agree on. Checked mode compares all of it, and shared memory its summary.

use super::description::{Description, Special};
use crate::base::digest;
use crate::base::element::DatatypeTag;
use crate::comm::checked::{Mode, Signature};
use crate::comm::{Communicator, Role};
use crate::data::ReduceOp;
use crate::error::Result;
use crate::request::{Kind, Label};

/// The part of a call that is the same on all ranks, as a few numbers.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub(super) kind: Kind,
    /// The elements in a block or a reduction, or in all the blocks where every rank knows their counts.
    pub(super) count: usize,
    pub(super) tag: Option<DatatypeTag>,
    pub(super) element_size: usize,
    pub(super) root: i32,
    /// `None` for a closure. It means nothing unless the kind is a reduction.
    pub(super) op: Option<ReduceOp>,
}

impl Summary {
    #[inline]
    pub(super) fn of(description: &Description<'_>) -> Self {
        let Description { kind, element, count, total, peer, op, .. } = *description;
        let count = match kind {
            Kind::Allgatherv => description.received.lengths().sum(),
            Kind::ReduceScatter | Kind::ReduceScatterBlock => total,
            _ => count,
        };
        Self { kind, count, tag: element.tag(), element_size: element.size, root: peer, op: op.name }
    }

    fn name_of_op(self, closure: &str) -> String {
        self.op.map_or(closure.into(), |op| format!("{op:?}"))
    }

    /// Adds it to a signature, with these names for the element type, unless it counts bytes, and for a closure.
    pub(super) fn add_to(self, signature: &mut Signature, element: Option<&str>, closure: &str) {
        let Self { kind, count, root, .. } = self;
        if kind == Kind::Barrier {
            return;
        }
        match element {
            None if kind.has_local_counts() => {}
            None => _ = signature.add(format_args!("{count} bytes")),
            Some(element) if kind.has_local_counts() => _ = signature.add(element),
            Some(element) => _ = signature.add(format_args!("{count} × {element}")),
        }
        if kind.has_root() {
            signature.root(root);
        }
        if kind.is_reduction() {
            signature.add(self.name_of_op(closure));
        }
    }
}

/// For checked mode. On an intercommunicator it is collective the first time.
pub(super) fn of(
    comm: &Communicator,
    label: &Label,
    described: &Result<&Description<'_>>,
    mode: Mode,
) -> Result<Signature> {
    let mut signature = Signature::new(mode, label.name);
    match described {
        Ok(description) => add_description(&mut signature, comm, description)?,
        Err(error) => _ = signature.fails(error.clone()),
    }
    Ok(signature)
}

fn add_description(signature: &mut Signature, comm: &Communicator, description: &Description<'_>) -> Result<()> {
    let Description { kind, sent, received, .. } = description;
    let mut summary = Summary::of(description);
    let closure = if description.op.commutes() { "a commutative closure" } else { "a non-commutative closure" };
    if let Special::Between(role) = description.special {
        summary.root = add_role(signature, comm, description, role)?;
        // The ranks beside the root do not know the count, so it is compared as those of a gatherv are.
        summary.kind = Kind::Gatherv;
        if kind.is_reduction() {
            signature.add(summary.name_of_op(closure));
        }
    }
    summary.add_to(signature, Some(&description.element.common_name()), closure);
    // The type of the counts decides the route.
    if kind.has_displacements() && !(sent.are_ints() && received.are_ints()) {
        signature.add("usize counts");
    }
    let sent = |peer| description.block_for(peer).len();
    let expected = |peer| description.block_from(peer).len();
    if matches!(kind, Kind::Allgatherv | Kind::ReduceScatter) {
        add_counts(signature, &Vec::from_iter(received.lengths()));
    } else if let Some(neighbors) = comm.neighbors().filter(|_| kind.is_among_neighbors()) {
        signature.between(neighbors, &sent, &expected);
    } else if kind.has_displacements() {
        signature.sends((0..comm.size()).map(|rank| (rank, sent(rank as usize))));
        signature.expects((0..comm.size()).map(|rank| (rank, expected(rank as usize))));
    }
    Ok(())
}

/// Counts that every rank gives.
fn add_counts(signature: &mut Signature, counts: &[usize]) {
    const SHOWN: usize = 8;
    signature.add(format_args!("counts {:?}", &counts[..counts.len().min(SHOWN)]));
    if counts.len() > SHOWN {
        signature.add(format_args!("and more with checksum {:x}", digest::of_numbers(counts.iter().copied())));
    }
}

/// Adds the block that goes between the root and each rank opposite, and gives the root. The ranks of both groups are
/// numbered in one row.
fn add_role(signature: &mut Signature, comm: &Communicator, description: &Description<'_>, role: Role) -> Result<i32> {
    let local = comm.groups.as_ref().expect("a role is on an intercommunicator");
    let first_local = comm.with_all_ranks()?.rank() - local.rank;
    let first_remote = if first_local == 0 { local.size } else { 0 };
    let is_from_root = matches!(description.kind, Kind::Broadcast | Kind::Scatter);
    let (root, peers, sends) = match role {
        Role::Root => (first_local + local.rank, 0..comm.size(), is_from_root),
        Role::Beside(root) => (first_local + root, 0..0, false),
        Role::Opposite(root) => (first_remote + root, root..root + 1, !is_from_root),
    };
    let counts = peers.map(|peer| (first_remote + peer, description.count));
    if sends {
        signature.sends(counts)
    } else {
        signature.expects(counts)
    };
    Ok(root)
}
