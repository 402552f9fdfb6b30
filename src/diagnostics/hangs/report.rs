//! The report of a job that hangs. Ranks that are alike share a line, and each part has a limit, so it fits a screen.

use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use super::analysis::Graph;
use super::matching::{Difference, NearMiss, Unmatched};
use super::snapshot::{Awaited, AwaitedMessage, FINALIZE, Snapshots, Wait};
use crate::base::map::Set;
use crate::base::sort;
use crate::diagnostics::settings::is_strict;
use crate::diagnostics::team::team;
use crate::diagnostics::wording::{count_of, list, ranks, time};
use crate::lifecycle::watchdog;

/// How many groups of ranks or of messages one part shows.
const MOST_GROUPS: usize = 4;
/// How many ranks of a cycle are named.
const LONGEST_CYCLE: usize = 8;

pub(super) fn of_deadlock(snapshots: &Snapshots, graph: &Graph, surely_stuck: &Set<i32>) -> String {
    // Ranks that have only just come to wait for the stuck ones are stuck too.
    let mut stuck = graph.stuck(blocked_ranks(snapshots).filter(|rank| !snapshots[*rank].has_free_threads).collect());
    stuck.extend(surely_stuck.iter());
    let mut text =
        format!("deadlock: {} of {} can never go on, so the job ends.", ranks(stuck.iter()), team().world_size);
    add_job(&mut text, snapshots, graph);
    add_cycle(&mut text, snapshots, &graph.cycle(&stuck));
    text
}

/// `wait` is the one of `rank` that has lasted longer than `timeout`.
pub(super) fn of_long_wait(snapshots: &Snapshots, graph: &Graph, rank: i32, wait: &Wait, timeout: Duration) -> String {
    let mut text = watchdog::headline(rank, team().world_size, timeout, &what_it_did(wait)) + ".";
    add_job(&mut text, snapshots, graph);
    let suspects = graph.stuck(blocked_ranks(snapshots).collect());
    add_cycle(&mut text, snapshots, &graph.cycle(&suspects));
    let threaded = Set::from_iter(suspects.iter().filter(|rank| snapshots[*rank].has_free_threads));
    if threaded.is_empty() {
        text += "\nNo deadlock is certain, so the job goes on.";
    } else {
        let _ = write!(text, "\nOther threads of {} may still make calls, so the job goes on.", ranks(threaded.iter()));
    }
    text
}

/// The ranks that are not merely testing.
fn blocked_ranks(snapshots: &Snapshots) -> impl Iterator<Item = i32> {
    snapshots.iter().filter(|(_, snapshot)| snapshot.waits.iter().all(|wait| !wait.is_testing)).map(|(rank, _)| rank)
}

#[inline(never)]
fn any_if_negative(number: i32) -> String {
    if number < 0 { "any".into() } else { number.to_string() }
}

fn what_it_did(wait: &Wait) -> String {
    let Some(Awaited { name, site, message, .. }) = wait.operations.first() else {
        return format!("called {}", wait.call);
    };
    let envelope = message.map(|AwaitedMessage { peer, tag, .. }| {
        format!(" (peer {}, tag {})", any_if_negative(peer), any_if_negative(tag))
    });
    let envelope = envelope.unwrap_or_default();
    if site.is_none() {
        format!("called {}{envelope}", wait.call)
    } else {
        format!("began to wait for its {name}{envelope}")
    }
}

fn add_job(text: &mut String, snapshots: &Snapshots, graph: &Graph) {
    add_part(text, "Waiting:", waiting(snapshots, graph));
    add_part(text, "Outside MPI:", outside(snapshots));
    let mut unmatched = Vec::new();
    for (rank, snapshot) in snapshots.iter() {
        unmatched.extend(snapshot.unmatched.iter().map(|each| (rank, each)));
    }
    add_part(text, "Messages that have arrived and match no receive:", describe_messages(unmatched));
    let members = || team().members.iter().copied();
    if members().len() < team().world_size as usize {
        let _ = write!(text, "\nThis report sees only {}.", ranks(members()));
    }
    let silent = Set::from_iter(members().filter(|rank| snapshots.get(*rank).is_none()));
    if !silent.is_empty() {
        let _ = write!(text, "\nNo answer from {}, which may have ended or been stopped.", ranks(silent.iter()));
    }
}

/// Ranks that are alike, and the text about them. Its further lines say more.
pub(super) struct AlikeRanks {
    pub(super) ranks: Set<i32>,
    pub(super) text: String,
}

/// The smallest groups are shown first, since the odd rank out is usually the cause.
pub(super) fn add_part(text: &mut String, heading: &str, mut groups: Vec<AlikeRanks>) {
    if groups.is_empty() {
        return;
    }
    sort::by_key(&mut groups, |group| (group.ranks.len(), group.ranks.iter().next()));
    let (shown, hidden) = groups.split_at(if groups.len() > MOST_GROUPS + 1 { MOST_GROUPS } else { groups.len() });
    let _ = write!(text, "\n{heading}");
    for group in shown {
        let _ = write!(text, "\n  {}: {}", ranks(group.ranks.iter()), group.text.replace('\n', "\n    "));
    }
    if !hidden.is_empty() {
        let others = ranks(hidden.iter().flat_map(|group| group.ranks.iter()));
        let _ = write!(text, "\n  {others}: {} more of other kinds", hidden.len());
    }
}

/// Such as "recv at src/main.rs:9".
#[inline(never)]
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

/// One of a rank's waits.
struct RanksWait<'a> {
    rank: i32,
    /// Its position among them.
    index: usize,
    lasted: u64,
    kind: String,
    // These are of its first operation.
    comm: &'a str,
    message: Option<AwaitedMessage>,
}

fn waiting(snapshots: &Snapshots, graph: &Graph) -> Vec<AlikeRanks> {
    let mut waits = Vec::new();
    for (rank, snapshot) in snapshots.iter() {
        for (index, wait) in snapshot.waits.iter().enumerate() {
            let first = wait.operations.first();
            let comm = first.map_or("", |first| first.comm_name.as_str());
            let message = first.and_then(|first| first.message);
            waits.push(RanksWait { rank, index, lasted: wait.lasted, kind: kind_of(wait), comm, message });
        }
    }
    let mut waits = Vec::from_iter(&waits);
    let mut groups = Vec::new();
    for alike in sort::into_groups(&mut waits, |&wait| (&wait.kind, wait.comm, wait.message.map(|each| each.is_send))) {
        groups.push(AlikeRanks {
            ranks: alike.iter().map(|wait| wait.rank).collect(),
            text: describe_waits(alike, graph),
        });
    }
    groups
}

/// Takes waits that are alike.
fn describe_waits(waits: &[&RanksWait<'_>], graph: &Graph) -> String {
    let RanksWait { kind, comm, message, .. } = waits[0];
    let mut text = format!("{kind}\n");
    if message.is_some() {
        let messages = Vec::from_iter(waits.iter().filter_map(|wait| Some((wait.rank, wait.message?))));
        let _ = write!(text, "{}, ", describe_envelopes(&messages));
    } else {
        let missing = all_blockers(waits, graph);
        if !missing.is_empty() {
            let _ = write!(text, "not yet called by {}, ", ranks(missing.iter()));
        }
    }
    if !comm.is_empty() {
        let _ = write!(text, "on {comm}, ");
    }
    format!("{text}for {}", time(waits.iter().map(|wait| wait.lasted).max().unwrap_or(0)))
}

fn all_blockers(waits: &[&RanksWait<'_>], graph: &Graph) -> Set<i32> {
    let mut all = Set::default();
    // The ranks in one collective share their list of blockers, which may be as long as the job is large.
    let mut lists = Set::default();
    for blockers in waits.iter().filter_map(|wait| graph.blockers(wait.rank, wait.index)) {
        let list = Rc::as_ptr(&blockers.ranks).addr();
        if !lists.contains(list) {
            lists.insert(list);
            all.extend(blockers.ranks.iter().copied());
        }
    }
    all
}

/// The peers and tags of some ranks' sends, or of their receives.
fn describe_envelopes(messages: &[(i32, AwaitedMessage)]) -> String {
    let (_, first) = messages[0];
    let direction = if first.is_send { "to" } else { "from" };
    let as_given = ranks(messages.iter().map(|(_, each)| each.peer));
    let wildcards = messages.iter().filter(|(_, each)| each.peer < 0).count();
    let in_world = Vec::from_iter(messages.iter().filter_map(|(rank, each)| Some((*rank, each.peer_in_world?))));
    let peers = if messages.iter().all(|(_, each)| each.peer_in_world == Some(each.peer)) {
        describe_peers(&in_world)
    } else if in_world.len() == messages.len() {
        format!("{} (given as {as_given})", describe_peers(&in_world))
    } else if wildcards == messages.len() {
        "any rank".into()
    } else if wildcards > 0 {
        "various ranks".into()
    } else {
        format!("{as_given} of the communicator")
    };
    format!("{direction} {peers}, {}", describe_tags(&messages.iter().map(|(_, each)| each.tag).collect()))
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
    format!("ranks {} in turn", list(pairs.len(), &|position| pairs[position].1.to_string()))
}

fn describe_tags(tags: &Set<i32>) -> String {
    match Vec::from_iter(tags.iter())[..] {
        [only] if only < 0 => "any tag".into(),
        [only] => format!("tag {only}"),
        ref several => format!("tags {}", list(several.len(), &|position| any_if_negative(several[position]))),
    }
}

fn outside(snapshots: &Snapshots) -> Vec<AlikeRanks> {
    let mut last_calls =
        Vec::from_iter(snapshots.iter().filter_map(|(rank, each)| Some((rank, each.last_call.as_ref()?))));
    let mut groups = Vec::new();
    for alike in sort::into_groups(&mut last_calls, |&(_, last)| (&last.call, &last.site)) {
        let (_, first) = alike[0];
        let longest = alike.iter().map(|(_, last)| last.lasted).max().unwrap_or(0);
        let text = format!("for {}, since {}", time(longest), call_at(&first.call, &first.site));
        groups.push(AlikeRanks { ranks: alike.iter().map(|(rank, _)| *rank).collect(), text });
    }
    groups
}

/// Takes messages, each with the rank that they were sent to.
pub(super) fn describe_messages<'a>(mut unmatched: Vec<(i32, &'a Unmatched)>) -> Vec<AlikeRanks> {
    let kind = |&(_, Unmatched { first, near_miss, .. }): &(i32, &'a Unmatched)| {
        (&first.site, &first.element, &first.comm_name, near_miss.as_ref().map(|miss| &miss.site))
    };
    let mut groups = Vec::new();
    for all in sort::into_groups(&mut unmatched, kind) {
        let (_, Unmatched { first, near_miss, .. }) = all[0];
        let what = match all.iter().map(|(_, each)| each.count).sum() {
            1 => format!("{} × {}", first.len, first.element),
            count => format!("{} of {}", count_of(count, "message"), first.element),
        };
        let receivers = Set::from_iter(all.iter().map(|(rank, _)| *rank));
        let senders = if receivers.len() == all.len() {
            describe_peers(&Vec::from_iter(all.iter().map(|(rank, each)| (*rank, each.source))))
        } else {
            ranks(all.iter().map(|(_, each)| each.source))
        };
        let tags = describe_tags(&all.iter().map(|(_, each)| each.first.tag).collect());
        let mut text = format!("{what}, sent at {}\nfrom {senders}, {tags}, on {}", first.site, first.comm_name);
        if let Some(near_miss) = near_miss {
            let _ = write!(text, "\n{}", describe_near_miss(near_miss));
        }
        groups.push(AlikeRanks { ranks: receivers, text });
    }
    groups
}

fn describe_near_miss(NearMiss { site, difference }: &NearMiss) -> String {
    match difference {
        Difference::Tag(tag) => format!("Only the tag differs: the receive at {site} takes tag {tag}."),
        Difference::Comm(comm) => format!("Only the communicator differs: the receive at {site} is on {comm}."),
    }
}

fn add_cycle(text: &mut String, snapshots: &Snapshots, cycle: &[i32]) {
    let _ = match cycle {
        [] => return,
        [only] => write!(text, "\nCycle: rank {only} waits for itself."),
        [first, .., last] => {
            *text += "\nCycle, in which each rank waits for the next: ";
            let is_whole = cycle.len() <= LONGEST_CYCLE;
            for rank in if is_whole { cycle } else { &cycle[..LONGEST_CYCLE - 2] } {
                let _ = write!(text, "{rank} -> ");
            }
            if is_whole { write!(text, "{first}") } else { write!(text, "... -> {last} -> {first}") }
        }
    };
    let is_send = |each: &Awaited| each.message.is_some_and(|message| message.is_send) && each.name != "ssend";
    if cycle.iter().any(|rank| snapshots[*rank].waits.iter().any(|wait| wait.operations.iter().any(is_send))) {
        *text += if is_strict() {
            "\nIn strict mode a send waits for its receive, as a long one does in any mode."
        } else {
            "\nA send may wait for its receive, and a long one does. To send and receive at once, use sendrecv."
        };
    }
}
