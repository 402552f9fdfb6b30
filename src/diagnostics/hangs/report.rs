//! The report of a job that hangs. Ranks that are alike share a line, and each part has a limit, so it fits a screen.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::analysis::{Graph, Snapshots};
use super::matching::{Difference, NearMiss, Unmatched};
use super::snapshot::{Awaited, FINALIZE, Message, Wait};
use crate::diagnostics::wording::{count_of, list, ranks, time};
use crate::diagnostics::{is_strict, team};

/// How many groups of ranks or of messages one part shows.
const MOST_GROUPS: usize = 4;
/// How many ranks of a cycle are named.
const LONGEST_CYCLE: usize = 8;

pub(super) fn of_deadlock(snapshots: &Snapshots, graph: &Graph, stuck: &BTreeSet<i32>) -> String {
    // Ranks that have only just come to wait for the stuck ones are stuck too.
    let stuck =
        stuck | &graph.stuck(blocked_ranks(snapshots).filter(|rank| !snapshots[rank].has_free_threads).collect());
    let size = team().world_size;
    let mut lines =
        vec![format!("deadlock: {} of {size} can never go on, so the job ends.", ranks(stuck.iter().copied()))];
    lines.extend(describe_job(snapshots, graph));
    lines.extend(describe_cycle(snapshots, &graph.cycle(&stuck)));
    lines.join("\n")
}

/// `wait` is the one of `rank` that has lasted longer than `timeout`.
pub(super) fn of_long_wait(snapshots: &Snapshots, graph: &Graph, rank: i32, wait: &Wait, timeout: Duration) -> String {
    let size = team().world_size;
    let mut lines = vec![format!("rank {rank} of {size} has waited {timeout:?} since it {}.", what_it_did(wait))];
    lines.extend(describe_job(snapshots, graph));
    let suspects = graph.stuck(blocked_ranks(snapshots).collect());
    lines.extend(describe_cycle(snapshots, &graph.cycle(&suspects)));
    let threaded = Vec::from_iter(suspects.iter().copied().filter(|rank| snapshots[rank].has_free_threads));
    lines.push(if threaded.is_empty() {
        "No deadlock is certain, so the job goes on.".into()
    } else {
        format!("Other threads of {} may still make calls, so the job goes on.", ranks(threaded))
    });
    lines.join("\n")
}

/// The ranks that are not merely testing.
fn blocked_ranks(snapshots: &Snapshots) -> impl Iterator<Item = i32> {
    snapshots.iter().filter(|(_, snapshot)| snapshot.waits.iter().all(|wait| !wait.is_testing)).map(|(rank, _)| *rank)
}

fn what_it_did(wait: &Wait) -> String {
    let Some(Awaited { name, site, message, .. }) = wait.operations.first() else {
        return format!("called {}", wait.call);
    };
    let any_if_negative = |number: i32| if number < 0 { "any".into() } else { number.to_string() };
    let envelope = message
        .map(|Message { peer, tag, .. }| format!(" (peer {}, tag {})", any_if_negative(peer), any_if_negative(tag)));
    let envelope = envelope.unwrap_or_default();
    if site.is_none() {
        format!("called {}{envelope}", wait.call)
    } else {
        format!("began to wait for its {name}{envelope}")
    }
}

fn describe_job(snapshots: &Snapshots, graph: &Graph) -> Vec<String> {
    let mut lines = part("Waiting:", waiting(snapshots, graph));
    lines.extend(part("Outside MPI:", outside(snapshots)));
    let unmatched = snapshots.iter().flat_map(|(rank, snapshot)| snapshot.unmatched.iter().map(|each| (*rank, each)));
    lines.extend(part("Messages that have arrived and match no receive:", describe_messages(unmatched)));
    let silent = Vec::from_iter(team().members.iter().copied().filter(|rank| !snapshots.contains_key(rank)));
    if team().members.len() < team().world_size as usize {
        lines.push(format!("This report sees only {}.", ranks(team().members.iter().copied())));
    }
    if !silent.is_empty() {
        lines.push(format!("No answer from {}, which may have ended or been stopped.", ranks(silent)));
    }
    lines
}

/// Ranks that are alike, and the text about them. Its further lines say more.
pub(super) struct Group {
    pub(super) ranks: Vec<i32>,
    pub(super) text: String,
}

/// The smallest groups are shown first, since the odd rank out is usually the cause.
pub(super) fn part(heading: &str, mut groups: Vec<Group>) -> Vec<String> {
    if groups.is_empty() {
        return Vec::new();
    }
    groups.sort_by_key(|group| (group.ranks.len(), group.ranks.first().copied()));
    let mut lines = vec![heading.to_owned()];
    let hidden = if groups.len() > MOST_GROUPS + 1 { groups.split_off(MOST_GROUPS) } else { Vec::new() };
    for Group { ranks: members, text } in groups {
        lines.push(format!("  {}: {}", ranks(members), text.replace('\n', "\n    ")));
    }
    if !hidden.is_empty() {
        let others = ranks(hidden.iter().flat_map(|group| group.ranks.iter().copied()));
        lines.push(format!("  {others}: {} more of other kinds", hidden.len()));
    }
    lines
}

/// Such as "recv at src/main.rs:9".
fn call_at(name: &str, site: &str) -> String {
    if site.is_empty() { name.into() } else { format!("{name} at {site}") }
}

/// What a wait has in common with others like it: all but its peer, its tag and its time.
fn kind_of(wait: &Wait) -> String {
    let mut text = call_at(&wait.call, &wait.site);
    if wait.is_testing {
        text += ", again and again";
    }
    let Some(first) = wait.operations.first() else { return text };
    let Some(site) = &first.site else { return text };
    text += if wait.operations.len() > 1 {
        "\nfor any of several, such as the"
    } else if wait.call == FINALIZE {
        "\nfor the dropped"
    } else {
        "\nfor the"
    };
    format!("{text} {} from {site}", first.name)
}

fn waiting(snapshots: &Snapshots, graph: &Graph) -> Vec<Group> {
    let mut kinds = BTreeMap::<_, Vec<(i32, usize, &Wait)>>::new();
    for (&rank, snapshot) in snapshots {
        for (index, wait) in snapshot.waits.iter().enumerate() {
            let first = wait.operations.first();
            let comm = first.map_or("", |first| first.comm_name.as_str());
            let is_send = first.and_then(|first| first.message).map(|message| message.is_send);
            kinds.entry((kind_of(wait), comm, is_send)).or_default().push((rank, index, wait));
        }
    }
    let mut groups = Vec::new();
    for ((kind, comm, _), waits) in kinds {
        let messages = waits.iter().filter_map(|(rank, _, wait)| Some((*rank, wait.operations.first()?.message?)));
        let messages = Vec::from_iter(messages);
        let blockers = waits.iter().filter_map(|(rank, index, _)| graph.blockers(*rank, *index));
        let missing = BTreeSet::from_iter(blockers.flat_map(|blockers| blockers.ranks.iter().copied()));
        let mut details = Vec::new();
        if !messages.is_empty() {
            details.push(describe_envelopes(&messages));
        } else if !missing.is_empty() {
            details.push(format!("not yet called by {}", ranks(missing)));
        }
        if !comm.is_empty() {
            details.push(format!("on {comm}"));
        }
        details.push(format!("for {}", time(waits.iter().map(|(_, _, wait)| wait.lasted).max().unwrap_or(0))));
        let text = format!("{kind}\n{}", details.join(", "));
        groups.push(Group { ranks: waits.iter().map(|(rank, ..)| *rank).collect(), text });
    }
    groups
}

/// The peers and tags of some ranks' sends, or of their receives.
fn describe_envelopes(messages: &[(i32, Message)]) -> String {
    let (_, first) = messages[0];
    let direction = if first.is_send { "to" } else { "from" };
    let in_world = Option::<Vec<_>>::from_iter(messages.iter().map(|(rank, each)| Some((*rank, each.peer_in_world?))));
    let peers = match in_world {
        Some(pairs) if messages.iter().all(|(_, each)| each.peer_in_world == Some(each.peer)) => describe_peers(&pairs),
        Some(pairs) => {
            let as_given = ranks(messages.iter().map(|(_, each)| each.peer));
            format!("{} (given as {as_given})", describe_peers(&pairs))
        }
        None if messages.iter().all(|(_, each)| each.peer < 0) => "any rank".into(),
        None if messages.iter().any(|(_, each)| each.peer < 0) => "various ranks".into(),
        None => format!("{} of the communicator", ranks(messages.iter().map(|(_, each)| each.peer))),
    };
    format!("{direction} {peers}, {}", describe_tags(messages.iter().map(|(_, each)| each.tag)))
}

/// Takes ranks, each with its peer.
fn describe_peers(pairs: &[(i32, i32)]) -> String {
    let (rank, peer) = pairs[0];
    if pairs.iter().all(|(_, other)| *other == peer) {
        return format!("rank {peer}");
    }
    let size = team().world_size;
    let offset = (peer - rank).rem_euclid(size);
    if pairs.len() > 2 && pairs.iter().all(|(rank, peer)| (peer - rank).rem_euclid(size) == offset) {
        return match if offset > size / 2 { offset - size } else { offset } {
            0 => "itself".into(),
            1 => "the next rank".into(),
            -1 => "the previous rank".into(),
            offset => format!("its own rank {offset:+}"),
        };
    }
    format!("ranks {} in turn", list(&Vec::from_iter(pairs.iter().map(|(_, peer)| *peer))))
}

fn describe_tags(tags: impl Iterator<Item = i32>) -> String {
    let names = BTreeSet::from_iter(tags).into_iter().map(|tag| if tag < 0 { "any".into() } else { tag.to_string() });
    match &Vec::<String>::from_iter(names)[..] {
        [only] if only == "any" => "any tag".into(),
        [only] => format!("tag {only}"),
        several => format!("tags {}", list(several)),
    }
}

fn outside(snapshots: &Snapshots) -> Vec<Group> {
    let mut kinds = BTreeMap::<String, Vec<(i32, u64)>>::new();
    for (&rank, snapshot) in snapshots {
        if let Some(last) = &snapshot.last_call {
            kinds.entry(call_at(&last.call, &last.site)).or_default().push((rank, last.lasted));
        }
    }
    let group_of = |(call, ranks): (String, Vec<(i32, u64)>)| {
        let longest = ranks.iter().map(|(_, lasted)| *lasted).max().unwrap_or(0);
        let text = format!("for {}, since {call}", time(longest));
        Group { ranks: ranks.iter().map(|(rank, _)| *rank).collect(), text }
    };
    kinds.into_iter().map(group_of).collect()
}

/// Takes messages, each with the rank that they were sent to.
pub(super) fn describe_messages<'a>(unmatched: impl Iterator<Item = (i32, &'a Unmatched)>) -> Vec<Group> {
    let mut kinds = BTreeMap::<_, Vec<(i32, &Unmatched)>>::new();
    for (rank, each) in unmatched {
        let Unmatched { first, near_miss, .. } = each;
        let key = (&first.site, &first.element, &first.comm_name, near_miss.as_ref().map(|miss| &miss.site));
        kinds.entry(key).or_default().push((rank, each));
    }
    let mut groups = Vec::new();
    for ((site, element, comm, _), all) in kinds {
        let (_, example) = all[0];
        let what = match all.iter().map(|(_, each)| each.count).sum() {
            1 => format!("{} × {element}", example.first.len),
            count => format!("{} of {element}", count_of(count, "message")),
        };
        let receivers = BTreeSet::from_iter(all.iter().map(|(rank, _)| *rank));
        let senders = if receivers.len() == all.len() {
            describe_peers(&Vec::from_iter(all.iter().map(|(rank, each)| (*rank, each.source))))
        } else {
            ranks(all.iter().map(|(_, each)| each.source))
        };
        let tags = describe_tags(all.iter().map(|(_, each)| each.first.tag));
        let mut text = format!("{what}, sent at {site}\nfrom {senders}, {tags}, on {comm}");
        if let Some(near_miss) = &example.near_miss {
            text = format!("{text}\n{}", describe_near_miss(near_miss));
        }
        groups.push(Group { ranks: receivers.into_iter().collect(), text });
    }
    groups
}

fn describe_near_miss(NearMiss { site, difference }: &NearMiss) -> String {
    match difference {
        Difference::Tag(tag) => format!("Only the tag differs: the receive at {site} takes tag {tag}."),
        Difference::Comm(comm) => format!("Only the communicator differs: the receive at {site} is on {comm}."),
    }
}

fn describe_cycle(snapshots: &Snapshots, cycle: &[i32]) -> Vec<String> {
    let mut lines = match cycle {
        [] => return Vec::new(),
        [only] => vec![format!("Cycle: rank {only} waits for itself.")],
        [first, .., last] => {
            let mut steps = Vec::from_iter(cycle.iter().take(LONGEST_CYCLE).map(ToString::to_string));
            if cycle.len() > LONGEST_CYCLE {
                steps.splice(LONGEST_CYCLE - 2.., ["...".into(), last.to_string()]);
            }
            vec![format!("Cycle, in which each rank waits for the next: {} -> {first}", steps.join(" -> "))]
        }
    };
    let mut awaited = cycle.iter().flat_map(|rank| &snapshots[rank].waits).flat_map(|wait| &wait.operations);
    if awaited.any(|each| each.message.is_some_and(|message| message.is_send) && each.name != "ssend") {
        lines.push(if is_strict() {
            "In strict mode a send waits for its receive, as a long one does in any mode.".into()
        } else {
            "A send may wait for its receive, and a long one does. To send and receive at once, use sendrecv.".into()
        });
    }
    lines
}
