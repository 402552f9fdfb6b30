//! Checked mode's own thread. On the team's leader it watches all the ranks: it reports long waits, and
//! ends a job that is deadlocked. On the other ranks it answers the leader's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::analysis::Graph;
use super::links::{self, Duty, Links};
use super::report;
use super::snapshot::{Snapshots, Wait};
use crate::base::map::{Map, Set};
use crate::base::stderr::say;
use crate::base::test_overrides::fixed_wait;
use crate::base::threads;
use crate::diagnostics::team::team;
use crate::error::{Error, Result};
use crate::lifecycle::{self, CallGuard, Stage, watchdog};

/// The ranks give whole snapshots only once one of them has waited this long.
const TIME_BEFORE_DETAILS: Duration = Duration::from_millis(500);
/// A rank can be called stuck only after it has stayed in the same wait for this long, and polled this often meanwhile.
/// That gives the library time to complete what it can: a short send needs no receive, and a message that C code has
/// sent has no note.
const TIME_TO_BE_SURE: Duration = Duration::from_secs(2);
const POLLS_TO_BE_SURE: u64 = 100;

static HAS_LEADER_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether the leader has ended, or is ending the job with a report that covers this rank.
pub(in crate::diagnostics) fn has_leader_ended() -> bool {
    HAS_LEADER_ENDED.load(Relaxed)
}

/// Collective over the team.
pub(super) fn start(guard: &CallGuard, timeout: Duration) -> Result<()> {
    let duty = links::arrange(guard)?;
    threads::spawn(move || carry_out(duty, timeout))
        .map_err(|error| Error::Internal(format!("checked mode cannot start a thread: {error}")))?;
    Ok(())
}

/// It returns once MPI or the leader has ended.
fn carry_out(duty: Duty, timeout: Duration) {
    let alone = |problem: String| {
        say(format_args!("warning: rank {} reports its waits by itself, since {problem}", team().rank()));
        Links::default()
    };
    let links = match duty {
        Duty::Monitors(links) => links,
        Duty::Unlinked(problem) => alone(format!("rank 0 cannot listen for TCP connections: {problem}")),
        Duty::Answers(address) => match address.connect() {
            Ok(stream) => {
                let _ = links::answer(stream);
                return HAS_LEADER_ENDED.store(true, Relaxed);
            }
            Err(_) if lifecycle::stage() > Stage::Open => return,
            Err(error) => alone(format!("it cannot connect to {} by TCP: {error}", address.host)),
        },
    };
    Monitor { links, timeout, unchanged: Map::new(), reported: Set::default() }.run();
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
    unchanged: Map<i32, Unchanged>,
    /// The waits that the last report showed, each as its rank and when it began.
    reported: Set<(i32, u64)>,
}

impl Monitor {
    fn run(mut self) {
        let pause = (self.timeout / 4).clamp(Duration::from_millis(1), fixed_wait(watchdog::PAUSE));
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
        for (rank, snapshot) in snapshots.iter() {
            if self.unchanged.get(rank).is_none_or(|unchanged| unchanged.changes != snapshot.changes) {
                let unchanged = Unchanged { changes: snapshot.changes, polls: snapshot.polls, since: Instant::now() };
                self.unchanged.insert(rank, unchanged);
            }
        }
    }

    /// Ranks answer at different moments. But those that were the same before the monitor `asked` and after it were all
    /// like that at once.
    fn judge(&mut self, snapshots: &Snapshots, asked: Instant) {
        let graph = Graph::new(snapshots);
        let mut settled = Set::default();
        for (rank, snapshot) in snapshots.iter() {
            let Unchanged { polls, since, .. } = self.unchanged[rank];
            let has_settled =
                asked - since >= fixed_wait(TIME_TO_BE_SURE) && snapshot.polls >= polls + POLLS_TO_BE_SURE;
            if has_settled && !snapshot.has_free_threads {
                settled.insert(rank);
            }
        }
        let stuck = graph.stuck(settled);
        if !stuck.is_empty() {
            say(report::of_deadlock(snapshots, &graph, &stuck));
            // This tells the other ranks that the job is being ended.
            self.links = Links::default();
            lifecycle::abort(1, None);
        }
        if let Some((rank, wait)) = self.longest_unreported(snapshots) {
            say(report::of_long_wait(snapshots, &graph, rank, wait, self.timeout));
            self.reported = Set::default();
            for (rank, snapshot) in snapshots.iter() {
                self.reported.extend(snapshot.waits.iter().map(|wait| (rank, wait.began)));
            }
        }
    }

    /// The longest wait that is late and has not been shown, with its rank.
    fn longest_unreported<'a>(&self, snapshots: &'a Snapshots) -> Option<(i32, &'a Wait)> {
        let mut longest: Option<(i32, &Wait)> = None;
        for (rank, snapshot) in snapshots.iter() {
            for wait in &snapshot.waits {
                let is_due =
                    Duration::from_nanos(wait.lasted) > self.timeout && !self.reported.contains((rank, wait.began));
                if is_due && longest.is_none_or(|(_, longest)| wait.lasted >= longest.lasted) {
                    longest = Some((rank, wait));
                }
            }
        }
        longest
    }
}
