//! Who waits for whom, and which ranks can never go on.
//!
//! A rank is stuck if everything that could end its wait has to come from ranks that are stuck. The search begins with
//! all the waiting ranks, and takes out those that could still go on until none is left to take out. Whatever is not
//! known counts as a way to go on, so a rank that this calls stuck surely is.

use std::rc::Rc;

use super::snapshot::{Need, Snapshots};
use crate::base::map::{Map, Set};

/// The ranks that hold an operation up.
#[derive(Clone)]
pub(super) struct Blockers {
    pub(super) ranks: Rc<[i32]>,
    /// The operation can never end if all of these are stuck. `None` if it is enough that one of `ranks` is.
    helpers: Option<Rc<[i32]>>,
}

impl Blockers {
    fn are_stuck(&self, stuck: &Set<i32>) -> bool {
        match &self.helpers {
            Some(helpers) => helpers.iter().all(|rank| stuck.contains(*rank)),
            None => self.ranks.iter().any(|rank| stuck.contains(*rank)),
        }
    }
}

/// For each rank, each of its waits and each operation of that wait, the blockers if they are known.
pub(super) struct Graph(Map<i32, Vec<Vec<Option<Blockers>>>>);

fn expand(runs: &[(i32, i32)]) -> Vec<i32> {
    let mut ranks = Vec::new();
    for &(first, last) in runs {
        ranks.extend(first..=last);
    }
    ranks
}

impl Graph {
    pub(super) fn new(snapshots: &Snapshots) -> Self {
        let mut graph = Map::new();
        let mut collectives = Map::new();
        for (rank, snapshot) in snapshots.iter() {
            let mut waits = Vec::new();
            for wait in &snapshot.waits {
                let operations = wait.operations.iter();
                waits.push(operations.map(|each| blockers_of(snapshots, rank, &each.need, &mut collectives)).collect());
            }
            graph.insert(rank, waits);
        }
        Self(graph)
    }

    /// The blockers of the first operation of one of a rank's waits.
    pub(super) fn blockers(&self, rank: i32, wait: usize) -> Option<&Blockers> {
        self.0.get(rank)?.get(wait)?.first()?.as_ref()
    }

    /// Which of the `candidates` can never go on, if nothing but the end of a wait lets a candidate make a call.
    pub(super) fn stuck(&self, mut candidates: Set<i32>) -> Set<i32> {
        loop {
            let before = candidates.len();
            for (rank, _) in self.0.iter() {
                if candidates.contains(rank) && !self.is_stuck_on(rank, &candidates) {
                    candidates.remove(rank);
                }
            }
            if candidates.len() == before {
                return candidates;
            }
        }
    }

    fn is_stuck_on(&self, rank: i32, stuck: &Set<i32>) -> bool {
        let never_ends = |blockers: &Option<Blockers>| blockers.as_ref().is_some_and(|known| known.are_stuck(stuck));
        let waits = &self.0[rank];
        !waits.is_empty() && waits.iter().all(|operations| !operations.is_empty() && operations.iter().all(never_ends))
    }

    /// Ranks among the `stuck` of which each waits for the next, and the last for the first.
    pub(super) fn cycle(&self, stuck: &Set<i32>) -> Vec<i32> {
        let mut path = Vec::new();
        let mut next = stuck.iter().next();
        while let Some(rank) = next {
            if let Some(start) = path.iter().position(|earlier| *earlier == rank) {
                return path.split_off(start);
            }
            path.push(rank);
            next = self.stuck_blocker_of(rank, stuck);
        }
        Vec::new()
    }

    /// A receive from any rank waits for its own rank too, but that says least, so it comes last.
    fn stuck_blocker_of(&self, rank: i32, stuck: &Set<i32>) -> Option<i32> {
        let mut itself = None;
        for blockers in self.0[rank].iter().flatten().flatten() {
            for &other in blockers.ranks.iter() {
                if other == rank {
                    itself = Some(rank);
                } else if stuck.contains(other) {
                    return Some(other);
                }
            }
        }
        itself
    }
}

/// All the ranks in one collective have the same blockers, so `collectives` keeps those, by communicator and number.
fn blockers_of(
    snapshots: &Snapshots,
    rank: i32,
    need: &Need,
    collectives: &mut Map<(u64, u64), Option<Blockers>>,
) -> Option<Blockers> {
    match *need {
        Need::Unknown => None,
        Need::MessageFrom(ref senders) => blockers_of_receive(snapshots, rank, senders),
        Need::Receive { rank: receiver, comm, tag, serial } => {
            let is_unmatched = snapshots.get(receiver)?.unmatched.iter().any(|messages| {
                (messages.comm, messages.source, messages.first.tag) == (comm, rank, tag)
                    && messages.first.serial <= serial
            });
            is_unmatched.then(|| Blockers { ranks: [receiver].into(), helpers: None })
        }
        Need::Collective { comm, number, ref members, needs_all } => {
            if collectives.get((comm, number)).is_none() {
                collectives.insert((comm, number), blockers_of_collective(snapshots, comm, number, members, needs_all));
            }
            collectives[(comm, number)].clone()
        }
    }
}

/// `None` while a note is on its way from one of the senders, since its message may be the one.
fn blockers_of_receive(snapshots: &Snapshots, rank: i32, senders: &[(i32, i32)]) -> Option<Blockers> {
    let ranks: Rc<[i32]> = expand(senders).into();
    for &sender in ranks.iter() {
        if snapshots.get(sender)?.notes_sent.get(rank) != snapshots[rank].notes_taken.get(sender) {
            return None;
        }
    }
    Some(Blockers { helpers: Some(ranks.clone()), ranks })
}

fn blockers_of_collective(
    snapshots: &Snapshots,
    comm: u64,
    number: u64,
    members: &[(i32, i32)],
    needs_all: bool,
) -> Option<Blockers> {
    let begun_by = |rank| snapshots.get(rank)?.collectives_begun.get(comm).copied();
    let mut missing = expand(members);
    missing.retain(|rank| begun_by(*rank).is_some_and(|begun| begun < number));
    if missing.is_empty() {
        return None;
    }
    Some(Blockers { ranks: missing.into(), helpers: (!needs_all).then(|| expand(members).into()) })
}
