//! The folders that must not outlive the process, even if the job is aborted and no destructor runs.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) fn temporary_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn remove_temporary_folders() {
    for path in temporary_folders().iter() {
        let _ = fs::remove_dir_all(path);
    }
}
