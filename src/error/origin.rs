//! Which of the user's lines an error has come from.
//!
//! Users make and compare an [`Error`], so it has no field for that. The latest errors are remembered here instead.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Error;
use crate::lifecycle::current::{self, Site};

/// Cleaning up after an error may make a few more.
const REMEMBERED: usize = 8;

/// The latest first.
fn latest() -> MutexGuard<'static, VecDeque<(Error, Option<Site>)>> {
    static LATEST: Mutex<VecDeque<(Error, Option<Site>)>> = Mutex::new(VecDeque::new());
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_the_users(site: Site) -> bool {
    !site.file().starts_with(file!().trim_end_matches("error/origin.rs"))
}

impl Error {
    /// Remembers that this error comes from the call that this thread is in, or else from the caller.
    #[track_caller]
    #[cold]
    pub(crate) fn noted(self) -> Self {
        let site = [current::site(), Some(Location::caller())].into_iter().flatten().find(|site| is_the_users(site));
        let mut latest = latest();
        latest.truncate(REMEMBERED - 1);
        latest.push_front((self.clone(), site));
        self
    }
}

/// Such as ", at src/main.rs:8", for the latest error that `is_wanted`. It is empty if the line is not known.
pub(super) fn place_of(is_wanted: &dyn Fn(&Error) -> bool) -> String {
    let site = latest().iter().find(|(error, _)| is_wanted(error)).and_then(|(_, site)| *site);
    site.map(|site| format!(", at {}:{}", site.file(), site.line())).unwrap_or_default()
}

/// The text of an error of any type, with the line of ours that it contains, or else with this thread's last call.
pub(crate) fn with_place(text: String) -> String {
    let place = place_of(&|error| text.contains(&error.to_string()));
    match current::describe_own() {
        Some(last) if place.is_empty() => format!("{text}\nIts last MPI call was {}.", last.text),
        _ => text + &place,
    }
}
