//! A parallel map, in which rank 0 hands out the tasks.
//!
//! Tasks and results are encoded wherever they run, so that a task does the same on every rank.

mod pool;
mod queue;
mod root;

use std::ops::ControlFlow;
use std::{error, iter};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::pool::{Answer, NAME, Pool, ROOT};
use self::queue::Finished;
use self::root::Job;
use super::values::{Encoded, decode, encode};
use crate::comm::Communicator;
use crate::diagnostics::caller;
use crate::error::{Error, Result, catch_panic};
use crate::lifecycle;

/// What sets the three methods apart.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    AllAtOnce,
    Each,
    InTime,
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
        work: impl FnMut(T) -> Result<R, Box<dyn error::Error>> + Send,
    ) -> Result<Vec<Result<R>>>
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let mut all = Vec::new();
        self.run_tasks(Form::AllAtOnce, tasks, work, &mut |finished| {
            all.push(finished);
            Ok(ControlFlow::Continue(()))
        })?;
        all.sort_by_key(|finished| finished.index);
        Ok(all.into_iter().map(Finished::into_result).collect())
    }

    /// Does what [`Self::map`] does, but takes the tasks as they are needed, and calls `each` on rank 0 with every result
    /// as it comes, and with its task's index. So its memory does not grow with the number of tasks.
    ///
    /// Once `each` gives `Break`, no more tasks begin. Those that are under way finish, and `each` gets their results
    /// too. Up to 32 more may have been taken from `tasks`, and are dropped. All ranks get `true` if `tasks` has come to
    /// its end and every task has been run, and otherwise `false`.
    ///
    /// `tasks` and `each` run on the calling thread, which hands out no task meanwhile. Collective.
    ///
    /// ```
    /// # use std::ops::ControlFlow;
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let has_run_all = world.map_each(1_u64.., |number| Ok(number.pow(2)), |index, square| {
    ///     let square = square?;
    ///     println!("task {index} gives {square}");
    ///     Ok(if square > 50 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    /// })?;
    /// assert!(!has_run_all);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::map`]. If `each` gives an error, it is not called again. Rank 0 then gets an
    /// [`Error::TaskFailed`] with its text, once the tasks that are under way have finished.
    #[track_caller]
    pub fn map_each<T, R>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl FnMut(T) -> Result<R, Box<dyn error::Error>> + Send,
        mut each: impl FnMut(usize, Result<R>) -> Result<ControlFlow<()>, Box<dyn error::Error>>,
    ) -> Result<bool>
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        self.run_tasks(Form::Each, tasks, work, &mut |finished| finished.give_to(&mut each))
    }

    /// Does what [`Self::map_each`] does, and also stops where [`Self::should_stop`] would: on a signal to any rank, or
    /// when the deadline is nearer than the longest task so far plus the margin. Collective.
    ///
    /// # Errors
    /// Those of [`Self::map_each`].
    #[track_caller]
    pub fn map_in_time<T, R>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl FnMut(T) -> Result<R, Box<dyn error::Error>> + Send,
        mut each: impl FnMut(usize, Result<R>) -> Result<ControlFlow<()>, Box<dyn error::Error>>,
    ) -> Result<bool>
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        self.run_tasks(Form::InTime, tasks, work, &mut |finished| finished.give_to(&mut each))
    }

    #[track_caller]
    fn run_tasks<T: Serialize + DeserializeOwned, R: Serialize>(
        &self,
        form: Form,
        tasks: impl IntoIterator<Item = T>,
        mut work: impl FnMut(T) -> Result<R, Box<dyn error::Error>> + Send,
        each: &mut dyn FnMut(Finished) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let pool = Pool { comm: self.duplicate_for(NAME)?, site: caller(), stops_in_time: form == Form::InTime };
        let answer = &mut move |bytes: &[u8]| carry_out(&mut work, bytes);
        if self.rank() != ROOT {
            return pool.serve(answer);
        }
        let tasks = &mut tasks.into_iter().map(|task| encoded(&task)).enumerate();
        root::lead(&pool, Job { tasks, takes_all: form == Form::AllAtOnce, each }, answer)
    }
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
    fn give_to<R: DeserializeOwned>(
        self,
        each: &mut impl FnMut(usize, Result<R>) -> Result<ControlFlow<()>, Box<dyn error::Error>>,
    ) -> Result<ControlFlow<()>> {
        let task = self.index;
        each(task, self.into_result()).map_err(|error| match error.downcast_ref() {
            Some(own @ Error::TaskFailed { .. }) => own.clone(),
            _ => Error::TaskFailed { task, message: format!("its result was refused: {}", with_causes(&*error)) },
        })
    }

    fn into_result<R: DeserializeOwned>(self) -> Result<R> {
        let Self { index, rank, answer, .. } = self;
        let decoded = answer.and_then(|bytes| decode(NAME, rank, &bytes).map_err(|error| error.to_string()));
        decoded.map_err(|message| Error::TaskFailed { task: index, message: format!("{message}, on rank {rank}") })
    }
}
