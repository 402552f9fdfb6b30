//! The thread that every rank has, with no variable set. It reports long calls, and what SIGTERM finds the rank doing.
//!
//! It reads the [record of calls](current). It makes no MPI call, and sends nothing to any other rank.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::settings::{CHECK, checks};
use super::{hangs, timing};
use crate::base::sigterm::Sigterm;
use crate::base::stderr::say;
use crate::base::{crowd, stop, threads};
use crate::error::{Error, Result};
use crate::lifecycle::current::{self, Record, Sighting};
use crate::lifecycle::{self, Process, Stage, watchdog};

/// The timeout for a rank that should stop after SIGTERM, and may be killed before it gets there.
const TIMEOUT_AFTER_SIGTERM: Duration = Duration::from_secs(10);

const LONGEST_LAST_WORDS: Duration = Duration::from_secs(10);

static THREAD: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// `timeout` is how long a call may take before the rank says so.
pub(super) fn start(process: Process, timeout: Duration, sigterm: Option<Sigterm>) -> Result<()> {
    let watcher = Watcher { process, timeout, sigterm, threads: Vec::new() };
    let thread = threads::spawn(|| watcher.run());
    let thread = thread.map_err(|error| Error::Internal(format!("cannot start a thread: {error}")))?;
    *THREAD.lock().unwrap_or_else(PoisonError::into_inner) = Some(thread);
    Ok(())
}

/// For when MPI has been finalised in another program's process, which may unload this code next.
pub(crate) fn join() {
    if let Some(thread) = THREAD.lock().unwrap_or_else(PoisonError::into_inner).take() {
        thread.thread().unpark();
        let _ = thread.join();
    }
}

/// A call that the watcher has found a thread in.
struct Wait {
    sighting: Sighting,
    since: Instant,
    is_reported: bool,
}

struct Watcher {
    process: Process,
    timeout: Duration,
    sigterm: Option<Sigterm>,
    threads: Vec<(&'static Record, Option<Wait>)>,
}

impl Watcher {
    fn run(mut self) {
        let pause = (self.timeout / 4).clamp(Duration::from_millis(1), watchdog::PAUSE);
        while lifecycle::stage() < Stage::Finalized {
            let has_sigterm = match &self.sigterm {
                Some(sigterm) => sigterm.wait(pause),
                None => {
                    thread::park_timeout(pause);
                    false
                }
            };
            self.look_at_threads();
            if has_sigterm {
                // Dropping it lets the signal take its course, even if the output or the trace's file is stuck.
                let sigterm = self.sigterm.take();
                let timer = threads::spawn(move || {
                    thread::park_timeout(LONGEST_LAST_WORDS);
                    drop(sigterm);
                });
                self.say_last_words();
                let _ = timer.map(|timer| timer.thread().unpark());
            }
            // Checked mode reports long calls for all ranks together.
            if !checks() {
                self.report_long_calls();
            }
            watchdog::look();
        }
    }

    fn look_at_threads(&mut self) {
        let records = current::records();
        self.threads.extend(records[self.threads.len()..].iter().map(|record| (*record, None)));
        for (record, wait) in &mut self.threads {
            let sighting = record.look();
            let goes_on = match sighting {
                Sighting::Outside | Sighting::NewShortcut => false,
                Sighting::SameShortcut => true,
                Sighting::Call(_) => wait.as_ref().is_some_and(|wait| wait.sighting == sighting),
            };
            if sighting == Sighting::Outside {
                *wait = None;
            } else if !goes_on {
                *wait = Some(Wait { sighting, since: Instant::now(), is_reported: false });
            }
        }
    }

    fn report_long_calls(&mut self) {
        let Process { rank, size, .. } = self.process;
        let timeout = if stop::has_had_sigterm() { self.timeout.min(TIMEOUT_AFTER_SIGTERM) } else { self.timeout };
        for (record, wait) in &mut self.threads {
            let Some(wait) = wait.as_mut().filter(|wait| !wait.is_reported && wait.since.elapsed() > timeout) else {
                continue;
            };
            wait.is_reported = true;
            let Some(call) = record.describe().filter(|call| crowd::may_speak(rank, &call.common)) else { continue };
            let advice = if rank == 0 { format!(" The job goes on. {CHECK}=1 tells more.") } else { String::new() };
            say(format_args!("rank {rank} of {size} has waited {timeout:?} in {}.{advice}", call.text));
        }
    }

    fn say_last_words(&self) {
        // The rank has already said why it ends the job.
        if lifecycle::stage() >= Stage::Finalized {
            return;
        }
        let began = Instant::now();
        let Process { rank, size, .. } = self.process;
        let waits = self.threads.iter().filter_map(|(record, wait)| Some((record, wait.as_ref()?.since)));
        let (state, call) = match waits.min_by_key(|(_, since)| *since) {
            Some((record, since)) => (format!("after {}s in", since.elapsed().as_secs()), record.describe()),
            None => {
                let place = if lifecycle::stage() == Stage::Closed { "while it finalises MPI" } else { "outside MPI" };
                (format!("{place}. Its last call was"), self.threads.iter().find_map(|(record, _)| record.describe()))
            }
        };
        let is_outside = self.threads.iter().all(|(_, wait)| wait.is_none());
        if let Some(call) = call.filter(|_| !hangs::has_leader_ended())
            && crowd::may_speak(rank, &format!("{is_outside} {}", call.common))
        {
            say(format_args!("rank {rank} of {size} is ended by SIGTERM {state} {}.", call.text));
        }
        // Once a rank has died, launchers kill the others and drop their output.
        let time_for_others =
            if timing::save_alone() { began.elapsed() + timing::TIME_TO_SAVE } else { Duration::ZERO };
        thread::sleep(time_for_others + lifecycle::TIME_TO_FORWARD);
        lifecycle::remove_temporary_folders();
    }
}
