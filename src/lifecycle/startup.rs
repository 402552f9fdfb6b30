//! The life cycle's part in starting: one thread sets the safe layer up, and then opens it for calls.

use std::ffi::c_int;

use super::guard::CallGuard;
use super::reasons::Reason;
use super::state::{self, PROCESS, Process, Stage};
use super::thread_level::ThreadLevel;
use super::{finalize, panics};

/// The right to start the safe layer, which only one thread gets, once. All calls are refused until [`Self::open`].
pub(crate) struct Startup(());

impl Startup {
    /// `None` if any thread has been here before.
    pub(crate) fn begin() -> Option<Self> {
        if state::advance_to(Stage::Starting) { Some(Self(())) } else { None }
    }

    /// The guard for the calls that set the safe layer up.
    ///
    /// # Safety
    /// MPI is initialised, and this thread may call it.
    pub(crate) unsafe fn guard(&self) -> &CallGuard {
        CallGuard::WITHOUT_LOCK
    }

    /// Gives the key of the attribute that our own `MPI_Finalize` is to delete first. Its callback ignores the value.
    pub(crate) fn set_first_key(&self, key: c_int) {
        finalize::FIRST_KEY.get_or_init(|| key);
    }

    /// Lets calls begin. `is_main_thread` says whether this thread initialised MPI.
    pub(crate) fn open(self, process: Process, is_main_thread: bool) {
        PROCESS.get_or_init(|| process);
        if is_main_thread {
            state::become_main_thread();
        }
        match process.level {
            ThreadLevel::Single | ThreadLevel::Funneled => {}
            ThreadLevel::Serialized => Reason::OneCallAtATime.add(),
            ThreadLevel::Multiple => Reason::Turns.add(),
        }
        state::advance_to(Stage::Open);
        if process.size > 1 {
            panics::abort_on_panic();
        }
    }
}
