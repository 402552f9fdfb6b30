//! The thread on the team's leader that watches all its ranks. It reports long waits, and ends a job that is deadlocked.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use super::analysis::{Graph, Snapshots};
use super::links::{self, Links, Part};
use super::report;
use crate::base::stderr::say;
use crate::base::test_overrides::fixed_wait;
use crate::diagnostics::team;
use crate::error::{Error, Result};
use crate::lifecycle::{self, CallGuard, Stage};

/// The longest time between two looks at the ranks.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// The ranks give whole snapshots only once one of them has waited this long.
const TIME_BEFORE_DETAILS: Duration = Duration::from_millis(500);
/// A rank can be called stuck only after it has stayed in the same wait for this long, and polled this often meanwhile.
/// That gives the library time to complete what it can: a short send needs no receive, and a message that C code has
/// sent has no note.
const TIME_TO_BE_SURE: Duration = Duration::from_secs(2);
const POLLS_TO_BE_SURE: u64 = 100;

/// Collective over the team.
pub(super) fn start(guard: &CallGuard, timeout: Duration) -> Result<()> {
    let part = links::arrange(guard)?;
    let watch = move |links| Monitor { links, timeout, unchanged: BTreeMap::new(), reported: BTreeSet::new() }.run();
    let watch_alone = move |problem: String| {
        say(format_args!("warning: rank {} reports its waits by itself, since {problem}", team().rank()));
        watch(Links::default());
    };
    let work = move || match part {
        Part::Monitors(links) => watch(links),
        Part::Unlinked(problem) => watch_alone(format!("rank 0 cannot listen for TCP connections: {problem}")),
        Part::Answers(address) => match address.connect() {
            Ok(stream) => drop(links::answer(stream)),
            Err(_) if lifecycle::stage() > Stage::Open => {}
            Err(error) => watch_alone(format!("it cannot connect to {} by TCP: {error}", address.host)),
        },
    };
    match thread::Builder::new().name("mpi-check".into()).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Internal(format!("checked mode cannot start a thread: {error}"))),
    }
}

/// The first snapshot in which a rank was as it is now.
struct Unchanged {
    changes: u64,
    polls: u64,
    /// When the monitor had it.
    since: Instant,
}

struct Monitor {
    links: Links,
    timeout: Duration,
    unchanged: BTreeMap<i32, Unchanged>,
    /// The waits that the last report showed, each as its rank and when it began.
    reported: BTreeSet<(i32, u64)>,
}

impl Monitor {
    fn run(mut self) {
        let pause = (self.timeout / 4).clamp(Duration::from_millis(1), fixed_wait(LONGEST_PAUSE));
        let mut is_detailed = false;
        loop {
            thread::sleep(pause);
            if lifecycle::stage() >= Stage::Finalized {
                return;
            }
            let asked = Instant::now();
            let snapshots = self.links.ask(is_detailed);
            self.note_changes(&snapshots);
            if is_detailed {
                self.judge(&snapshots, asked);
            }
            let longest = snapshots.values().map(|snapshot| snapshot.longest).max().unwrap_or(0);
            is_detailed = Duration::from_nanos(longest) + pause > self.timeout.min(fixed_wait(TIME_BEFORE_DETAILS));
        }
    }

    fn note_changes(&mut self, snapshots: &Snapshots) {
        for (&rank, snapshot) in snapshots {
            if self.unchanged.get(&rank).is_none_or(|unchanged| unchanged.changes != snapshot.changes) {
                let unchanged = Unchanged { changes: snapshot.changes, polls: snapshot.polls, since: Instant::now() };
                self.unchanged.insert(rank, unchanged);
            }
        }
    }

    /// Ranks answer at different moments. But those that were the same before the monitor `asked` and after it were all
    /// like that at once.
    fn judge(&mut self, snapshots: &Snapshots, asked: Instant) {
        let graph = Graph::new(snapshots);
        let mut settled = BTreeSet::new();
        for (&rank, snapshot) in snapshots {
            let Unchanged { polls, since, .. } = self.unchanged[&rank];
            let has_settled =
                asked - since >= fixed_wait(TIME_TO_BE_SURE) && snapshot.polls >= polls + POLLS_TO_BE_SURE;
            if has_settled && !snapshot.has_free_threads {
                settled.insert(rank);
            }
        }
        let stuck = graph.stuck(settled);
        if !stuck.is_empty() {
            say(report::of_deadlock(snapshots, &graph, &stuck));
            lifecycle::abort(1, None);
        }

        let waits = snapshots.iter().flat_map(|(&rank, snapshot)| snapshot.waits.iter().map(move |wait| (rank, wait)));
        let late = waits.clone().filter(|(rank, wait)| {
            Duration::from_nanos(wait.lasted) > self.timeout && !self.reported.contains(&(*rank, wait.began))
        });
        if let Some((rank, wait)) = late.max_by_key(|(_, wait)| wait.lasted) {
            say(report::of_long_wait(snapshots, &graph, rank, wait, self.timeout));
            self.reported = waits.map(|(rank, wait)| (rank, wait.began)).collect();
        }
    }
}
