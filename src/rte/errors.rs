//! Reporting errors, and ending the job.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::Display;
use std::io::{self, Write};
use std::panic::Location;

use super::{NameMask, ProcessName, Runtime};
use crate::{Error, MpiErrorClass, Result, lifecycle};

pub(super) type Handler = Box<dyn Fn(&(dyn StdError + 'static)) -> bool + Send + Sync>;

impl Runtime {
    /// Prints this process's name and `message`, removes this node's session directories, and ends the whole job with
    /// `code` as its status.
    pub fn abort(&self, code: i32, message: impl Display) -> ! {
        lifecycle::abort(code, Some(&format_args!("{} {message}", self.name())))
    }

    /// Ends the **whole job**, not only these processes: MPI has no way to end some. Wildcards are allowed.
    /// It returns only if a name is none of [`Self::peers`], or there is no name.
    pub fn abort_peers(&self, names: &[ProcessName], code: i32) -> Result<Infallible> {
        let is_peer = |name: &&ProcessName| {
            self.peers.iter().any(|peer| peer.compare(**name, NameMask::ALL | NameMask::WILD).is_eq())
        };
        let problem = match (names, names.iter().find(|name| !is_peer(name))) {
            ([], _) => "no process is named".into(),
            (_, Some(stranger)) => format!("{stranger} is not one of the run time's {} processes", self.peers.len()),
            _ => self.abort(
                code,
                format_args!("aborts {}", Vec::from_iter(names.iter().map(ProcessName::to_string)).join(" ")),
            ),
        };
        Err(Error::invalid(MpiErrorClass::Arg, "abort_peers", problem))
    }

    /// Prints a line with this process's name, the error, and the caller's file and line.
    #[track_caller]
    pub fn log_error(&self, error: impl Display) {
        let name = self.name();
        let place = Location::caller();
        let line = format!("{name} error: {error}, in {} at line {}\n", place.file(), place.line());
        let _ = io::stderr().write_all(line.as_bytes());
    }

    /// Adds a handler, after those that there are. It returns whether it has taken the error.
    pub fn register_error_handler(
        &mut self,
        handler: impl Fn(&(dyn StdError + 'static)) -> bool + Send + Sync + 'static,
    ) {
        self.handlers.push(Box::new(handler));
    }

    /// Offers an error to each handler until one takes it, and says whether one did. If not, it is [logged](Self::log_error).
    #[track_caller]
    pub fn report_error(&self, error: &(dyn StdError + 'static)) -> bool {
        let taken = self.offer(error);
        if !taken {
            self.log_error(error);
        }
        taken
    }

    pub(super) fn offer(&self, error: &(dyn StdError + 'static)) -> bool {
        self.handlers.iter().any(|handler| handler(error))
    }
}
