//! All that a common call reads. It is one static, so that one register reaches it. The loader fills it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::generated::list::PROCEDURES;

pub(super) struct Tables {
    /// The address of each of [`PROCEDURES`]. It is null until the other fields are ready, and stays null if the
    /// procedure is missing or narrowed.
    pub(super) procedures: [AtomicPtr<c_void>; PROCEDURES.len()],
    /// Whether each of them calls its narrow twin.
    pub(super) is_narrowed: [AtomicBool; PROCEDURES.len()],
    /// The library's value of each predefined handle, at the index that is the standard ABI's.
    pub(super) handles: [AtomicUsize; 1024],
    pub(super) is_mpich: AtomicBool,
    pub(super) in_place: AtomicUsize,
    pub(super) status_ignore: AtomicUsize,
    /// Where the library's status starts inside one of ours, in bytes.
    pub(super) status_start: AtomicUsize,
    /// Where its source then is. The tag and the error follow that.
    pub(super) status_source: AtomicUsize,
}

pub(super) static TABLES: Tables = Tables {
    procedures: [const { AtomicPtr::new(ptr::null_mut()) }; _],
    is_narrowed: [const { AtomicBool::new(false) }; _],
    handles: [const { AtomicUsize::new(0) }; _],
    is_mpich: AtomicBool::new(false),
    in_place: AtomicUsize::new(0),
    status_ignore: AtomicUsize::new(0),
    status_start: AtomicUsize::new(0),
    status_source: AtomicUsize::new(0),
};
