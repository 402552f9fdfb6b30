//! The list, at the end of a job, of the messages that were never received and the requests that were never finished.

use super::ledger::{DroppedReceives, ledger};
use super::matching::{Matching, Unmatched};
use super::report::{AlikeRanks, add_part, describe_messages};
use crate::api;
use crate::base::map::Map;
use crate::base::stderr::say;
use crate::base::{digest, sort, wire};
use crate::diagnostics::identity::WORLD;
use crate::diagnostics::site::place;
use crate::diagnostics::team::team;
use crate::diagnostics::wording::count_of;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How many streams of messages one rank lists.
const MOST_STREAMS: usize = 1000;

struct Leftovers {
    messages: Vec<Unmatched>,
    /// Each kind and how many there are of it, by the digest of the kind.
    requests: Map<u64, (String, u64)>,
}

wire::for_struct!(Leftovers { messages, requests });

impl Leftovers {
    fn of_this_rank(guard: &CallGuard) -> Self {
        let ledger = ledger();
        let mut requests = Map::new();
        let mut add = |kind: String, count: u64| {
            let (text, total): &mut (String, u64) = requests.get_or_default(digest::of_text(&kind));
            *text = kind;
            *total += count;
        };
        for DroppedReceives { name, site, count } in ledger.dropped_receives.values() {
            add(format!("{name} from {}, dropped without a wait or a cancel", place(site)), *count);
        }
        for entry in ledger.receives.values().chain(ledger.others.values()) {
            add(format!("{} from {}, never waited for", entry.operation.name, place(entry.operation.site)), 1);
        }
        let mut messages = Matching::new(&ledger).unmatched(MOST_STREAMS);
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
    let mut messages = Vec::new();
    let mut requests = Vec::new();
    for (&rank, leftovers) in team().members.iter().zip(&all) {
        messages.extend(leftovers.messages.iter().map(|each| (rank, each)));
        for (kind, count) in leftovers.requests.values() {
            requests.push((rank, kind, *count));
        }
    }
    let mut groups = Vec::new();
    for alike in sort::into_groups(&mut requests, |&(_, kind, _)| kind) {
        let (_, kind, _) = alike[0];
        let total = count_of(alike.iter().map(|(.., count)| count).sum(), "request");
        groups.push(AlikeRanks {
            ranks: alike.iter().map(|(rank, ..)| *rank).collect(),
            text: format!("{kind} ({total})"),
        });
    }

    let mut text = String::new();
    add_part(&mut text, "Messages that were never received:", describe_messages(messages));
    add_part(&mut text, "Requests that were never finished:", groups);
    if !text.is_empty() {
        say(format_args!("warning: the job ends with communication unfinished.{text}"));
    }
    Ok(())
}
