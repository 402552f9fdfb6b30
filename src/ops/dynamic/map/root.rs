//! What the root of a `map` does: it hands the tasks out, and passes the results on.
//!
//! Its own tasks run on a second thread, so that a long one keeps no other rank waiting for its next.

use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};

use super::pool::{Answer, NAME, Pool, ROOT, Reply};
use super::queue::{Closer, Finished, Queue, Task};
use crate::base::backoff::Backoff;
use crate::base::stop::{self, Cause};
use crate::base::system;
use crate::error::{Error, Result};

/// As much as a main thread usually has.
const USUAL_STACK: u64 = 8 << 20;
/// The two threads may share a core. One that sleeps gets it back at once, where one that yields would not.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
/// The most tasks that are taken before they are needed, to keep the second thread busy with very short ones.
const MOST_AHEAD: usize = 32;

/// What the user has given.
pub(super) struct Job<'a> {
    /// Each is encoded, or has failed to be. It is not asked again once it has ended.
    pub(super) tasks: &'a mut dyn Iterator<Item = (usize, Answer)>,
    /// Whether to take all the tasks at the start.
    pub(super) takes_all: bool,
    pub(super) each: &'a mut dyn FnMut(Finished) -> Result<ControlFlow<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Supply {
    Open,
    /// The user has no more tasks, but some may be in the queue.
    Ended,
    /// Some tasks will not be begun.
    CutShort,
}

struct Root<'a> {
    pool: &'a Pool,
    job: Job<'a>,
    queue: &'a Queue,
    supply: Supply,
    longest_task: Duration,
    /// The first error of `each`, which is not called again.
    error: Option<Error>,
}

/// It says whether all the tasks have been begun.
#[inline]
pub(super) fn lead(pool: &Pool, job: Job<'_>, answer: &mut (dyn FnMut(&[u8]) -> Answer + Send)) -> Result<bool> {
    let queue = &Queue::default();
    let job = Job { tasks: &mut *job.tasks, each: &mut *job.each, ..job };
    let mut root = Root { pool, job, queue, supply: Supply::Open, longest_task: Duration::ZERO, error: None };
    if pool.comm.size() == 1 {
        while let Some(task) = root.next_task()? {
            root.pass_on(task.run(answer));
        }
    } else {
        let mut held = Vec::new();
        for rank in 1..pool.comm.size() {
            held.push(root.hand_out(rank)?);
        }
        thread::scope(|threads| {
            let _closer = Closer(queue);
            // Without a second thread, the other ranks take all the tasks.
            let _ = thread::Builder::new()
                .name(NAME.into())
                .stack_size(stack_size())
                .spawn_scoped(threads, || queue.work(answer));
            root.collect(held)
        })?;
    }
    root.error.map_or(Ok(root.supply == Supply::Ended), Err)
}

impl Root<'_> {
    /// Lets no more tasks begin.
    #[inline]
    fn stop(&mut self) {
        if self.queue.clear() || self.supply == Supply::Open {
            self.supply = Supply::CutShort;
        }
    }

    #[inline]
    fn stop_for(&mut self, cause: Cause) {
        if stop::conclude(cause, true) {
            self.stop();
        }
    }

    #[inline]
    fn stop_if_it_is_time(&mut self) -> Result<()> {
        self.stop_for(self.pool.own_cause(self.longest_task)?);
        Ok(())
    }

    #[inline]
    fn pass_on(&mut self, finished: Finished) {
        self.longest_task = self.longest_task.max(finished.lasted);
        if self.error.is_some() {
            return;
        }
        let flow = (self.job.each)(finished);
        if flow != Ok(ControlFlow::Continue(())) {
            self.error = flow.err();
            self.stop();
        }
    }

    /// Takes a task from the user.
    #[inline]
    fn take_task(&mut self) -> Option<Task> {
        while self.supply == Supply::Open {
            match self.job.tasks.next() {
                Some((index, Ok(bytes))) => return Some(Task { index, bytes }),
                Some((index, answer)) => self.pass_on(Finished { index, rank: ROOT, answer, lasted: Duration::ZERO }),
                None => self.supply = Supply::Ended,
            }
        }
        None
    }

    #[inline]
    fn next_task(&mut self) -> Result<Option<Task>> {
        self.stop_if_it_is_time()?;
        Ok(self.queue.next().or_else(|| self.take_task()))
    }

    /// Has that many tasks wait for the second thread.
    #[inline]
    fn fill_queue(&mut self, wanted: usize) {
        let lacking = wanted.saturating_sub(self.queue.len());
        let tasks = Vec::from_iter((0..lacking).map_while(|_| self.take_task()));
        if self.supply != Supply::CutShort {
            self.queue.add(tasks);
        }
    }

    /// Gives a rank the next task, or tells it that there is none. The result is the task's index, and the time.
    #[inline]
    fn hand_out(&mut self, rank: i32) -> Result<Option<(usize, Instant)>> {
        match self.next_task()? {
            Some(Task { index, bytes }) => self.pool.send_task(&bytes, rank).map(|()| Some((index, Instant::now()))),
            None => self.pool.dismiss(rank, self.supply == Supply::CutShort).map(|()| None),
        }
    }

    /// Keeps the ranks busy until every task that was begun has its result. `held` has the tasks of rank 1 and up.
    #[inline]
    fn collect(&mut self, mut held: Vec<Option<(usize, Instant)>>) -> Result<()> {
        let mut busy_ranks = held.iter().flatten().count();
        let mut backoff = Backoff::new();
        loop {
            let (own, expects_more) = self.queue.take_finished();
            let ahead = if self.job.takes_all { usize::MAX } else { (2 * own.len()).clamp(1, MOST_AHEAD) };
            if !own.is_empty() && self.supply == Supply::Open {
                backoff = Backoff::new();
            }
            own.into_iter().for_each(|finished| self.pass_on(finished));
            // A rank is dismissed only once no task is left to begin.
            if busy_ranks == 0 && !expects_more {
                return Ok(());
            }
            self.stop_if_it_is_time()?;
            self.fill_queue(ahead);

            let reply = if busy_ranks > 0 { self.pool.try_to_receive()? } else { None };
            let Some(Reply { rank, answer, cause }) = reply else {
                thread::sleep(backoff.pause(1).max(SHORTEST_PAUSE));
                continue;
            };
            let held = &mut held[rank as usize - 1];
            let (index, began) = held.expect("a rank answers only its task");
            let lasted = began.elapsed();
            self.stop_for(cause);
            // The result comes first, since it may be the reason to stop.
            self.pass_on(Finished { index, rank, answer, lasted });
            *held = self.hand_out(rank)?;
            if held.is_none() {
                busy_ranks -= 1;
            }
            backoff = Backoff::new();
        }
    }
}

/// The stack for the root's tasks. The other ranks' run on a main thread, whose stack can grow to `ulimit -s`.
#[inline]
fn stack_size() -> usize {
    // A thread's stack is mapped at once, though its pages are used only when they are reached.
    let room = [system::free_memory(), system::free_address_space()].into_iter().flatten().min();
    let limits = [getrlimit(Resource::Stack).current, room.map(|room| room / 2)];
    let size = limits.into_iter().flatten().min().unwrap_or(0).max(USUAL_STACK);
    size.min(isize::MAX as u64 / 2) as usize
}
