//! The value that keeps MPI running.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use rustix::time::{ClockId, clock_gettime};

use super::ending::InitGuard;
use super::{accelerated_world, separate_jobs, startup};
use crate::comm::Communicator;
use crate::error::{Error, Result, with_place};
use crate::lifecycle::{self, Process, ThreadLevel};
use crate::ops::inter::InterCommunicator;
use crate::{diagnostics, library};

/// MPI runs for as long as this lives. Start with [`Mpi::run`].
///
/// Dropping it calls `MPI_Finalize`, and so is collective. It can be dropped before or after anything that was made
/// from it, and later operations give [`Error::Finalized`]. Requests, plans, started rounds and windows that outlive it
/// can still be completed, fenced and freed: the real `MPI_Finalize` waits for the last of them.
///
/// In a job of several ranks, or one that has spawned others, a panic on any thread prints its message and ends the
/// whole job, unless it is inside [`catch_panic`](crate::catch_panic).
#[doc(alias = "MPI_Finalize")]
#[derive(Debug)]
pub struct Mpi {
    /// `None` if it is attached.
    init_guard: Option<InitGuard>,
    level: ThreadLevel,
    world: Communicator,
    comm_self: Communicator,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Mpi {
    /// Initialises MPI at the thread level `required`, runs `program`, and finalises MPI.
    ///
    /// This is the way to start that cannot leave other ranks waiting. If `program` gives an `Err` on any rank, that
    /// rank prints the error and ends the whole job with status 1.
    ///
    /// Calls `MPI_Init_thread`, and `MPI_Finalize` or `MPI_Abort`. Collective over all the processes of the job.
    ///
    /// ```
    /// use cobre_mpi::{Mpi, Result, ThreadLevel};
    ///
    /// fn main() -> Result<()> {
    ///     Mpi::run(ThreadLevel::Funneled, |mpi| {
    ///         let world = mpi.world();
    ///         println!("Hello from rank {} of {}", world.rank(), world.size());
    ///         Ok(())
    ///     })
    /// }
    /// ```
    ///
    /// # Errors
    /// Those of [`Mpi::init_thread`]. In a job of one rank, the error of `program` is returned too.
    #[doc(alias = "MPI_Init_thread")]
    #[track_caller]
    pub fn run<T, E>(required: ThreadLevel, program: impl FnOnce(&Mpi) -> Result<T, E>) -> Result<T, E>
    where
        E: From<Error> + Display,
    {
        let mpi = Self::init_thread(required)?;
        let result = program(&mpi);
        if let Err(error) = &result
            && lifecycle::has_peers()
        {
            lifecycle::abort(1, Some(&with_place(format!("{error:#}"))));
        }
        result
    }

    /// Initialises MPI for a program of one thread, as `MPI_Init` does.
    ///
    /// Calls `MPI_Init_thread` with [`ThreadLevel::Single`]. Collective over all the processes of the job.
    ///
    /// # Errors
    /// Those of [`Mpi::init_thread`].
    #[doc(alias = "MPI_Init")]
    #[track_caller]
    pub fn init() -> Result<Self> {
        Self::init_thread(ThreadLevel::Single)
    }

    /// Initialises MPI at the thread level `required`. The library may grant another level: see [`Mpi::thread_level`].
    ///
    /// Prefer [`Mpi::run`]. With this function, a rank that returns early with an error waits in `MPI_Finalize` while
    /// the other ranks wait for it elsewhere. It says so after five seconds, but cannot print the error.
    ///
    /// Calls `MPI_Init_thread`, and sets `MPI_ERRORS_RETURN` on the world and on self. Collective over all the
    /// processes of the job.
    ///
    /// # Errors
    /// - [`Error::AlreadyInitialized`] the second time.
    /// - [`Error::NotSupported`] if the loaded library has another ABI than the one that the program was built for, if
    ///   a rank has started this program as its child, or if the launcher
    ///   [belongs to another library](Mpi::require_matching_launcher).
    /// - Class `Arg` if a `COBRE_MPI_` variable has a value that is not understood. If the rank then exits with a
    ///   failure, the whole job ends.
    #[doc(alias = "MPI_Init_thread")]
    #[track_caller]
    pub fn init_thread(required: ThreadLevel) -> Result<Self> {
        let (init_guard, process) = startup::initialize(required, diagnostics::caller())?;
        let mut mpi = Self::new(Some(init_guard), process);
        mpi.world = accelerated_world::accelerate_if_asked(mpi.world())?;
        Ok(mpi)
    }

    /// Has initialising fail under another MPI library's launcher, whatever the user has set. Call it before
    /// [`Mpi::run`] or a backend.
    ///
    /// Such a launcher starts each process as a job of one rank, so all do the same work and write over each other's
    /// output. That is an error without this call too, but then a user who starts separate jobs on purpose can allow it
    /// with `COBRE_MPI_REQUIRE_MATCHING_LAUNCHER=0`.
    ///
    /// It makes no MPI call, and is not collective.
    pub fn require_matching_launcher() {
        separate_jobs::ARE_FORBIDDEN.store(true, Relaxed);
    }

    /// Joins an MPI that other code has initialised: a C, Fortran or Python host, or rsmpi. It can be called again.
    ///
    /// Dropping the result does nothing. Once the host finalises, operations give [`Error::Finalized`]. The host's
    /// error handlers stay, so on its communicators an error of the library's may end the job. So does a panic.
    ///
    /// Calls `MPI_Query_thread` and other queries, and sets an attribute on `MPI_COMM_SELF` to learn when the host
    /// finalises. Not collective.
    ///
    /// # Errors
    /// [`Error::Finalized`] unless MPI is running, and [`Error::ThreadLevelViolation`] if this thread may not call it.
    /// The library and the variables are checked as in [`Mpi::init_thread`].
    ///
    /// # Safety
    /// The host's calls and ours together keep to the thread level. When the host finalises, no request, plan, window
    /// or region of ours is alive, and this code has not been unloaded.
    ///
    /// On Open MPI, either no message is longer than its receive's buffer, or every rank has called `MPI_Init` with
    /// `OMPI_MCA_pml_ob1_max_rdma_per_request=0`. See [`Defect::TruncationOverrun`](library::Defect::TruncationOverrun).
    #[track_caller]
    pub unsafe fn attach() -> Result<Self> {
        // SAFETY: the caller makes the promises that it needs.
        Ok(Self::new(None, unsafe { startup::attach(diagnostics::caller()) }?))
    }

    fn new(init_guard: Option<InitGuard>, process: Process) -> Self {
        let world = Communicator::world(process.rank, process.size);
        Self {
            init_guard,
            level: process.level,
            world,
            comm_self: Communicator::of_self(),
            stays_on_its_thread: PhantomData,
        }
    }

    /// The thread level that the library granted, as `MPI_Query_thread` gives it. It makes no MPI call.
    #[doc(alias = "MPI_Query_thread")]
    pub fn thread_level(&self) -> ThreadLevel {
        self.level
    }

    /// The communicator of all ranks, `MPI_COMM_WORLD`. It makes no MPI call.
    #[doc(alias = "MPI_COMM_WORLD")]
    pub fn world(&self) -> Communicator {
        self.world.clone()
    }

    /// The communicator of this rank alone, `MPI_COMM_SELF`. It makes no MPI call.
    #[doc(alias = "MPI_COMM_SELF")]
    pub fn comm_self(&self) -> Communicator {
        self.comm_self.clone()
    }

    /// If this program was [spawned](Communicator::spawn), the intercommunicator to the ranks that spawned it. It is
    /// `None` otherwise, and after [`InterCommunicator::disconnect`].
    ///
    /// Calls `MPI_Comm_get_parent`. An attached program [borrows](Communicator::borrow_raw) the result. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_get_parent")]
    pub fn parent(&self) -> Result<Option<InterCommunicator>> {
        InterCommunicator::parent()
    }

    /// Seconds since some moment in the past, like `MPI_Wtime`.
    ///
    /// It reads this host's monotonic clock and makes no MPI call, so it works at any time, on any thread.
    #[doc(alias = "MPI_Wtime")]
    pub fn wtime() -> f64 {
        let now = clock_gettime(ClockId::Monotonic);
        now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
    }

    /// The version of the standard that the library claims, like "MPI 4.0".
    ///
    /// Calls `MPI_Get_version` the first time. Not collective: it works at any time, on any thread.
    ///
    /// # Errors
    /// None. It gives a `Result` as ferrompi's does.
    #[doc(alias = "MPI_Get_version")]
    pub fn version() -> Result<String> {
        let version = library::loaded().standard_version();
        Ok(format!("MPI {}.{}", version.major, version.minor))
    }

    /// Whether this crate or other code has initialised MPI. It stays true after finalising.
    ///
    /// Calls `MPI_Initialized` unless this crate has started. Not collective: it works at any time, on any thread.
    #[doc(alias = "MPI_Initialized")]
    pub fn is_initialized() -> bool {
        lifecycle::is_initialized()
    }

    /// Whether MPI has ended, so that no new operation can begin.
    ///
    /// Calls `MPI_Finalized` unless this crate has started. Not collective: it works at any time, on any thread.
    #[doc(alias = "MPI_Finalized")]
    pub fn is_finalized() -> bool {
        lifecycle::is_finalized()
    }

    /// What keeps MPI running, for an owner that must be `Send`.
    pub(crate) fn into_init_guard(self) -> Option<InitGuard> {
        self.init_guard
    }
}
