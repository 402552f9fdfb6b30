//! The list, at the end of a job, of the messages that were never received and the requests that were never finished.

use std::collections::BTreeMap;

use nanoserde::{DeBin, SerBin};

use super::ledger::ledger;
use super::matching::{Matching, Unmatched};
use super::report::{Group, describe_messages, part};
use crate::api;
use crate::base::stderr::say;
use crate::diagnostics::identity::WORLD;
use crate::diagnostics::team;
use crate::diagnostics::wording::{count_of, place};
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How many streams of messages one rank lists.
const MOST_STREAMS: usize = 1000;

#[derive(SerBin, DeBin)]
struct Leftovers {
    messages: Vec<Unmatched>,
    /// How many there are of each kind.
    requests: BTreeMap<String, u64>,
}

impl Leftovers {
    fn of_this_rank(guard: &CallGuard) -> Self {
        let ledger = ledger();
        let mut requests = BTreeMap::new();
        for ((name, site), count) in &ledger.dropped_receives {
            requests.insert(format!("{name} from {site}, dropped without a wait or a cancel"), *count);
        }
        for entry in ledger.receives.values().chain(ledger.others.values()) {
            let kind = format!("{} from {}, never waited for", entry.operation.name, place(entry.operation.site));
            *requests.entry(kind).or_default() += 1;
        }
        let mut messages = Vec::from_iter(Matching::new(&ledger).unmatched().take(MOST_STREAMS));
        drop(ledger);
        messages.retain(|each| each.comm != WORLD || is_still_on_the_world(guard, each.source, each.first.tag));
        Self { messages, requests }
    }
}

/// Other code may have received the message. The other communicators may be gone, so only the world can be asked.
fn is_still_on_the_world(_: &CallGuard, source: i32, tag: i32) -> bool {
    // Many libraries take a message in during one probe, and report it only to the next.
    (0..2).any(|_| {
        let mut is_there = 0;
        // SAFETY: the world is live, and a message was sent with this envelope.
        let asked = unsafe { api::MPI_Iprobe(source, tag, api::MPI_COMM_WORLD, &mut is_there, api::MPI_STATUS_IGNORE) };
        asked.is_err() || is_there != 0
    })
}

/// Has the leader print the list, if there is anything in it. Collective over the team.
pub(super) fn list(guard: &CallGuard) -> Result<()> {
    let Some(all) = team().gather(guard, Leftovers::of_this_rank(guard))? else { return Ok(()) };
    let by_rank = || team().members.iter().copied().zip(&all);

    let messages = by_rank().flat_map(|(rank, leftovers)| leftovers.messages.iter().map(move |each| (rank, each)));
    let mut lines = part("Messages that were never received:", describe_messages(messages));

    let mut kinds = BTreeMap::<&str, (Vec<i32>, u64)>::new();
    for (rank, leftovers) in by_rank() {
        for (kind, count) in &leftovers.requests {
            let (ranks, total) = kinds.entry(kind).or_default();
            ranks.push(rank);
            *total += count;
        }
    }
    let group_of = |(kind, (ranks, total))| Group { ranks, text: format!("{kind} ({})", count_of(total, "request")) };
    lines.extend(part("Requests that were never finished:", kinds.into_iter().map(group_of).collect()));

    if !lines.is_empty() {
        say(format_args!("warning: the job ends with communication unfinished.\n{}", lines.join("\n")));
    }
    Ok(())
}
