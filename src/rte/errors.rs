//! Reporting errors, and ending the job.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::Display;
use std::panic::Location;

use super::name::{NameMask, ProcessName};
use super::runtime::Runtime;
use crate::base::stderr::print_line;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle;

impl Runtime {
    /// Ends the whole job with `MPI_Abort`, and with `code` as its exit status. Not collective.
    ///
    /// It first prints this process's name and `message`, and removes this node's session directories.
    pub fn abort(&self, code: i32, message: impl Display) -> ! {
        lifecycle::abort(code, Some(&format_args!("{} {message}", self.name())))
    }

    /// Ends the **whole job**, not only the named processes, since MPI has no way to end only some. Not collective.
    ///
    /// This is [`Self::abort`], with a message that lists the names. Names may have wildcards.
    ///
    /// # Errors
    ///
    /// It returns only if it fails: with [`Error::Mpi`] of class `Arg` if `names` is empty, or a name matches none of
    /// [`Self::peers`].
    #[inline]
    pub fn abort_peers(&self, names: &[ProcessName], code: i32) -> Result<Infallible> {
        let refused = |problem: &str| Error::invalid(MpiErrorClass::Arg, "abort_peers", problem);
        if names.is_empty() {
            return Err(refused("no process is named"));
        }
        for name in names {
            let is_peer = self.peers.iter().any(|peer| peer.compare(*name, NameMask::ALL | NameMask::WILD).is_eq());
            if !is_peer {
                return Err(refused(&format!("{name} is not one of the run time's {} processes", self.peers.len())));
            }
        }
        let names = Vec::from_iter(names.iter().map(ProcessName::to_string)).join(" ");
        self.abort(code, format_args!("aborts {names}"))
    }

    /// Prints a line to standard error with this process's name, the error, and the caller's file and line. Not
    /// collective, and it makes no MPI call.
    #[track_caller]
    pub fn log_error(&self, error: impl Display) {
        let name = self.name();
        let place = Location::caller();
        print_line(format_args!("{name} error: {error}, in {} at line {}", place.file(), place.line()));
    }

    /// Adds an error handler, after any that were added before. Not collective, and it makes no MPI call.
    ///
    /// Handlers get the errors given to [`Self::report_error`], and those that end a modex or a barrier. A handler
    /// returns `true` if it has dealt with the error, and later handlers are then not called.
    pub fn register_error_handler(
        &mut self,
        handler: impl Fn(&(dyn StdError + 'static)) -> bool + Send + Sync + 'static,
    ) {
        self.handlers.push(Box::new(handler));
    }

    /// Calls each [handler](Self::register_error_handler) until one deals with the error, and says whether one did. If
    /// none did, the error is [logged](Self::log_error). Not collective, and it makes no MPI call.
    #[track_caller]
    #[inline]
    pub fn report_error(&self, error: &(dyn StdError + 'static)) -> bool {
        let handled = self.call_handlers(error);
        if !handled {
            self.log_error(error);
        }
        handled
    }

    /// Whether a handler has dealt with the error.
    #[inline]
    pub(super) fn call_handlers(&self, error: &(dyn StdError + 'static)) -> bool {
        self.handlers.iter().any(|handler| handler(error))
    }
}
