//! The files by which the test harness learns how far a rank has come. Outside the harness nothing is written.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The extension of the file that has a rank's number and its world's size, written once MPI is initialised.
pub(crate) const WORLD: &str = "world";
/// The extension of the empty file that a rank writes when it begins to finalise MPI.
pub(crate) const CLOSED: &str = "closed";

/// The path of this rank's files, with any extension.
pub(crate) static PATH: OnceLock<PathBuf> = OnceLock::new();

pub(crate) fn note_world(rank: i32, size: i32) {
    write(WORLD, &format!("{rank} {size}"));
}

pub(crate) fn note_closed() {
    write(CLOSED, "");
}

fn write(extension: &str, text: &str) {
    if let Some(path) = PATH.get() {
        fs::write(path.with_extension(extension), text).expect("a written report");
    }
}
