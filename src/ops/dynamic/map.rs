//! A parallel map, in which rank 0 hands out the tasks.
//!
//! Rank 0's own tasks run on a second thread, so that a long one keeps no other rank waiting for its next. Tasks and
//! results are encoded wherever they run, so that a task does the same on every rank.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{error, iter, mem, thread};

use rustix::process::{Resource, getrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::values::{Encoded, decode, encode};
use crate::base::backoff::Backoff;
use crate::base::system;
use crate::comm::Communicator;
use crate::diagnostics::{Site, as_one_call_at, caller};
use crate::error::{Error, Result, catch_panic};
use crate::lifecycle;
use crate::request::status::Status;

const NAME: &str = "map";
const ROOT: i32 = 0;

/// The tags of rank 0's messages.
const TASK: i32 = 0;
const NO_MORE: i32 = 1;
/// The tags of the answers.
const SUCCEEDED: i32 = 2;
const FAILED: i32 = 3;

/// As much as a main thread usually has.
const USUAL_STACK: u64 = 8 << 20;
/// Rank 0's two threads may share a core. One that sleeps gets it back at once, where one that yields would not.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);

/// A task's encoded result, or what its error said.
type Answer = Result<Vec<u8>, String>;

struct Task {
    index: usize,
    bytes: Vec<u8>,
}

struct Finished {
    index: usize,
    rank: i32,
    answer: Answer,
}

/// The tasks that have not been handed out.
struct Queue(Mutex<VecDeque<Task>>);

impl Queue {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, VecDeque<Task>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn next(&self) -> Option<Task> {
        self.lock().pop_front()
    }
}

impl Communicator {
    /// Calls `work` for each of rank 0's `tasks`, on whichever rank comes free, and gives rank 0 the results in the order
    /// of the tasks. The other ranks' `tasks` are ignored, and they get an empty vector. It needs the `serde` feature.
    ///
    /// A task that gives an error or [panics](catch_panic) has an [`Error::TaskFailed`] as its result, and the rest go
    /// on. Rank 0 takes tasks too, on a second thread if there are other ranks, so `work` must not call MPI. That
    /// thread has the stack that `ulimit -s` allows. A task that exits the process ends the job as a failure.
    ///
    /// Calls `MPI_Comm_dup_with_info`, and sends one message each way for a task. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let words = ["2", "three", "4"].map(String::from);
    /// let squares = world.map(words, |word| Ok(word.parse::<i32>()?.pow(2)))?;
    /// if world.rank() == 0 {
    ///     assert_eq!(squares[0], Ok(4));
    ///     assert!(squares[1].is_err());
    ///     assert_eq!(squares[2], Ok(16));
    /// }
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call). A task or a result that does not
    /// [encode](Self::send_value) is an error of that task alone.
    #[doc(alias = "MPIPoolExecutor")]
    #[track_caller]
    pub fn map<T, R>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        mut work: impl FnMut(T) -> Result<R, Box<dyn error::Error>> + Send,
    ) -> Result<Vec<Result<R>>>
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let pool = Pool { comm: self.duplicate_for(NAME)?, site: caller() };
        let answer = move |bytes: &[u8]| carry_out(&mut work, bytes);
        if self.rank() != ROOT {
            return pool.serve(answer).map(|()| Vec::new());
        }
        let mut queue = VecDeque::new();
        let mut finished = Vec::new();
        for (index, task) in tasks.into_iter().enumerate() {
            match encoded(&task) {
                Ok(bytes) => queue.push_back(Task { index, bytes }),
                Err(message) => finished.push(Finished { index, rank: ROOT, answer: Err(message) }),
            }
        }
        finished.extend(pool.lead(&Queue(Mutex::new(queue)), answer)?);
        finished.sort_by_key(|finished| finished.index);
        Ok(finished.into_iter().map(Finished::into_result).collect())
    }
}

/// The ranks of one call of `map`.
struct Pool {
    /// A duplicate, so that the messages do not meet the program's.
    comm: Communicator,
    /// Reports give each message as a call of `map` from here. The tasks between them are the user's own time.
    site: Site,
}

impl Pool {
    #[inline]
    fn send(&self, bytes: &[u8], rank: i32, tag: i32) -> Result<()> {
        as_one_call_at(NAME, self.site, || self.comm.send(bytes, rank, tag))
    }

    #[inline]
    fn try_to_receive(&self) -> Result<Option<(Vec<u8>, Status)>> {
        as_one_call_at(NAME, self.site, || self.comm.try_recv_vec(Communicator::ANY_SOURCE, Communicator::ANY_TAG))
    }

    /// What every rank but the root does.
    fn serve(&self, mut answer: impl FnMut(&[u8]) -> Answer) -> Result<()> {
        loop {
            let (task, status) = as_one_call_at(NAME, self.site, || self.comm.recv_vec(ROOT, Communicator::ANY_TAG))?;
            if status.tag == NO_MORE {
                return Ok(());
            }
            match answer(&task) {
                Ok(result) => self.send(&result, ROOT, SUCCEEDED)?,
                Err(message) => self.send(message.as_bytes(), ROOT, FAILED)?,
            }
        }
    }

    /// What the root does.
    fn lead(&self, queue: &Queue, mut answer: impl FnMut(&[u8]) -> Answer + Send) -> Result<Vec<Finished>> {
        let mut take_tasks = || {
            let tasks = iter::from_fn(|| queue.next());
            Vec::from_iter(tasks.map(|Task { index, bytes }| Finished { index, rank: ROOT, answer: answer(&bytes) }))
        };
        if self.comm.size() == 1 {
            return Ok(take_tasks());
        }
        let mut held = Vec::new();
        for rank in 1..self.comm.size() {
            held.push(self.hand_out(queue, rank)?);
        }
        thread::scope(|threads| {
            // Without a second thread, the other ranks take all the tasks.
            let second =
                thread::Builder::new().name(NAME.into()).stack_size(stack_size()).spawn_scoped(threads, take_tasks);
            let collected = self.collect(queue, held);
            // After an error, no more tasks are to begin.
            queue.lock().clear();
            let own = second.map(|second| second.join().expect("a task's panic is caught")).unwrap_or_default();
            Ok(collected?.into_iter().chain(own).collect())
        })
    }

    /// Gives a rank the next task, or tells it that there is none. The result is the task's index.
    #[inline]
    fn hand_out(&self, queue: &Queue, rank: i32) -> Result<Option<usize>> {
        match queue.next() {
            Some(Task { index, bytes }) => self.send(&bytes, rank, TASK).map(|()| Some(index)),
            None => self.send(&[], rank, NO_MORE).map(|()| None),
        }
    }

    /// Keeps the other ranks busy until they have answered all their tasks. `held` has those of rank 1 and up.
    #[inline]
    fn collect(&self, queue: &Queue, mut held: Vec<Option<usize>>) -> Result<Vec<Finished>> {
        let mut finished = Vec::new();
        let mut busy = held.iter().flatten().count();
        let mut backoff = Backoff::new();
        while busy > 0 {
            // Many libraries take a message in during one probe, and report it only to the next.
            let mut arrived = self.try_to_receive()?;
            if arrived.is_none() {
                arrived = self.try_to_receive()?;
            }
            let Some((bytes, status)) = arrived else {
                thread::sleep(backoff.pause(1).max(SHORTEST_PAUSE));
                continue;
            };
            let rank = status.source;
            let next = self.hand_out(queue, rank)?;
            let index = mem::replace(&mut held[rank as usize - 1], next).expect("a rank answers only its task");
            if next.is_none() {
                busy -= 1;
            }
            let answer = if status.tag == SUCCEEDED { Ok(bytes) } else { Err(String::from_utf8_lossy(&bytes).into()) };
            finished.push(Finished { index, rank, answer });
            backoff = Backoff::new();
        }
        Ok(finished)
    }
}

/// The stack for rank 0's tasks. The other ranks' run on a main thread, whose stack can grow to `ulimit -s`.
#[inline]
fn stack_size() -> usize {
    // A thread's stack is mapped at once, though its pages are used only when they are reached.
    let room = [system::free_memory(), system::free_address_space()].into_iter().flatten().min();
    let limits = [getrlimit(Resource::Stack).current, room.map(|room| room / 2)];
    let size = limits.into_iter().flatten().min().unwrap_or(0).max(USUAL_STACK);
    size.min(isize::MAX as u64 / 2) as usize
}

fn encoded(value: &impl Serialize) -> Answer {
    let Encoded { bytes, result } = encode(NAME, value);
    result.map(|()| bytes).map_err(|error| error.to_string())
}

fn carry_out<T: DeserializeOwned, R: Serialize>(
    work: &mut impl FnMut(T) -> Result<R, Box<dyn error::Error>>,
    task: &[u8],
) -> Answer {
    let attempt = || {
        let task = decode(NAME, ROOT, task).map_err(|error| error.to_string())?;
        encoded(&work(task).map_err(|error| with_causes(&*error))?)
    };
    lifecycle::as_awaited_task(|| catch_panic(attempt)).unwrap_or_else(|panic| Err(panic.to_string()))
}

#[inline]
fn with_causes(error: &dyn error::Error) -> String {
    let chain = iter::successors(Some(error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

impl Finished {
    fn into_result<R: DeserializeOwned>(self) -> Result<R> {
        let Self { index, rank, answer } = self;
        let decoded = answer.and_then(|bytes| decode(NAME, rank, &bytes).map_err(|error| error.to_string()));
        decoded.map_err(|message| Error::TaskFailed { task: index, message: format!("{message}, on rank {rank}") })
    }
}
