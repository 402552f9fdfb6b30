//! The value that keeps MPI running.

use std::ffi::c_int;
use std::fmt::Display;
use std::marker::PhantomData;

use rustix::time::{ClockId, clock_gettime};

use crate::lifecycle::{self, Lease, Process, Stage};
use crate::{Communicator, Error, Result, api, library};

/// Which threads may call MPI. Any other gets [`Error::ThreadLevelViolation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(i32)]
pub enum ThreadLevel {
    /// The process has one thread.
    Single,
    /// Only the thread that initialised MPI.
    Funneled,
    /// Any thread. A call waits for any other thread's call to end.
    Serialized,
    /// Any thread, at any time.
    Multiple,
}

impl ThreadLevel {
    pub(crate) fn to_raw(self) -> c_int {
        [api::MPI_THREAD_SINGLE, api::MPI_THREAD_FUNNELED, api::MPI_THREAD_SERIALIZED, api::MPI_THREAD_MULTIPLE]
            [self as usize]
    }

    pub(crate) fn from_raw(raw: c_int) -> Self {
        let levels = [Self::Multiple, Self::Serialized, Self::Funneled];
        levels.into_iter().find(|level| level.to_raw() <= raw).unwrap_or(Self::Single)
    }
}

/// MPI runs for as long as this lives. Dropping it is collective, and finalises MPI.
///
/// It can be dropped before or after anything made from it; later operations give [`Error::Finalized`].
/// Requests, plans and windows that outlive it can still be completed, fenced and freed: the real `MPI_Finalize`
/// waits for the last of them.
///
/// In a job of several ranks, a panic on any thread prints its message and ends the whole job.
///
/// ```
/// use cobre_mpi::{Mpi, ReduceOp, Result, ThreadLevel};
///
/// fn main() -> Result<()> {
///     Mpi::run(ThreadLevel::Funneled, |mpi| {
///         let world = mpi.world();
///         assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, world.size());
///         Ok(())
///     })
/// }
/// ```
#[derive(Debug)]
pub struct Mpi {
    /// `None` if it is attached.
    _lease: Option<Lease>,
    level: ThreadLevel,
    world: Communicator,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Mpi {
    /// Initialises MPI, runs `program` and finalises. This is the way to start that cannot strand other ranks:
    /// an `Err` is printed and ends the whole job with status 1. In a job of one rank it is returned instead.
    pub fn run<T, E>(required: ThreadLevel, program: impl FnOnce(&Mpi) -> Result<T, E>) -> Result<T, E>
    where
        E: From<Error> + Display,
    {
        let mpi = Self::init_thread(required)?;
        lifecycle::expect_errors(true);
        let result = program(&mpi);
        lifecycle::expect_errors(false);
        result.inspect_err(|error| {
            if lifecycle::has_peers() {
                lifecycle::abort(1, Some(&format_args!("{error:#}")));
            }
        })
    }

    /// [`Mpi::init_thread`] at [`ThreadLevel::Single`].
    #[doc(alias = "MPI_Init")]
    pub fn init() -> Result<Self> {
        Self::init_thread(ThreadLevel::Single)
    }

    /// Initialises MPI. Collective. The library may grant another level: see [`Mpi::thread_level`].
    ///
    /// Fails with [`Error::AlreadyInitialized`] the second time, and with [`Error::NotSupported`] if the
    /// library that is loaded has another ABI than the one that the program was built for.
    #[doc(alias = "MPI_Init_thread")]
    pub fn init_thread(required: ThreadLevel) -> Result<Self> {
        let (lease, process) = lifecycle::initialize(required)?;
        Ok(Self::new(Some(lease), process))
    }

    /// Joins an MPI that other code has initialised: a C, Fortran or Python host, or rsmpi. It does not communicate,
    /// and can be called again. It fails with [`Error::Finalized`] unless MPI is running.
    ///
    /// Dropping the result does nothing. Once the host finalises, operations give [`Error::Finalized`]. The host's error
    /// handlers stay, so on its communicators an error of the library's may end the job. So does a panic.
    ///
    /// # Safety
    /// The host's calls and ours together keep to the thread level. When the host finalises, no request, plan, window or
    /// region of ours is alive, and this code has not been unloaded.
    pub unsafe fn attach() -> Result<Self> {
        // SAFETY: as for this function.
        Ok(Self::new(None, unsafe { lifecycle::attach() }?))
    }

    fn new(lease: Option<Lease>, process: Process) -> Self {
        let world = Communicator::world(process.rank, process.size);
        Self { _lease: lease, level: process.level, world, stays_on_its_thread: PhantomData }
    }

    /// The level that the library granted.
    #[doc(alias = "MPI_Query_thread")]
    pub fn thread_level(&self) -> ThreadLevel {
        self.level
    }

    /// The communicator of all ranks.
    #[doc(alias = "MPI_COMM_WORLD")]
    pub fn world(&self) -> Communicator {
        self.world.clone()
    }

    /// Seconds since some moment in the past, on this host's monotonic clock. Works at any time, on any thread.
    #[doc(alias = "MPI_Wtime")]
    pub fn wtime() -> f64 {
        let now = clock_gettime(ClockId::Monotonic);
        now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
    }

    /// The version of the standard that the library claims, like "MPI 4.0".
    #[doc(alias = "MPI_Get_version")]
    pub fn version() -> Result<String> {
        let version = library::loaded().standard_version();
        Ok(format!("MPI {}.{}", version.major, version.minor))
    }

    /// Whether MPI has been initialised. It stays true after finalising.
    #[doc(alias = "MPI_Initialized")]
    pub fn is_initialized() -> bool {
        match lifecycle::stage() {
            // Some libraries answer the first question with no once they are finalised.
            Stage::Fresh => ask(api::MPI_Initialized) || ask(api::MPI_Finalized),
            stage => stage >= Stage::Open,
        }
    }

    /// Whether MPI has ended.
    #[doc(alias = "MPI_Finalized")]
    pub fn is_finalized() -> bool {
        match lifecycle::stage() {
            Stage::Fresh => ask(api::MPI_Finalized),
            stage => stage >= Stage::Closed,
        }
    }

    /// Gives up the thread's claim on MPI, for an owner that must be `Send`.
    pub(crate) fn into_lease(self) -> Option<Lease> {
        self._lease
    }
}

fn ask(question: unsafe fn(*mut c_int) -> Result<(), api::Error>) -> bool {
    let mut answer = 0;
    // SAFETY: both questions may be asked at any time, on any thread.
    unsafe { question(&mut answer) }.is_ok() && answer != 0
}
