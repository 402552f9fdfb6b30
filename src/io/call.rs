//! How a file's collective methods begin: one allgather compares the ranks' calls, and tells each what it needs to
//! know.

use std::fmt::{Display, Write};
use std::io::{self, ErrorKind};
use std::ops::Range;

use super::file::File;
use super::handle::{Handle, end_of, refused};
use crate::base::digest;
use crate::diagnostics;
use crate::error::{Error, MpiErrorClass, Result};

/// Has `body` count as one of the user's calls, with the bytes of the file that `bytes_of` gives for its result. What
/// the ranks tell each other meanwhile does not count.
#[track_caller]
#[inline]
pub(super) fn recorded<R>(
    name: &'static str,
    bytes_of: impl FnOnce(&R) -> usize,
    body: impl FnOnce() -> Result<R>,
) -> Result<R> {
    diagnostics::as_one_call(name, || {
        let result = body();
        if diagnostics::is_on() {
            diagnostics::set_bytes(result.as_ref().map_or(0, bytes_of));
        }
        result
    })
}

/// The `bytes_of` of a call that neither reads nor writes.
pub(super) fn no_bytes<R>(_: &R) -> usize {
    0
}

/// One rank's call of a collective method.
pub(super) struct FileCall {
    operation: &'static str,
    /// What must be the same on all ranks.
    arguments: String,
    own_bytes: usize,
    needs_size: bool,
}

impl FileCall {
    #[inline]
    pub(super) fn named(operation: &'static str) -> Self {
        Self { operation, arguments: String::new(), own_bytes: 0, needs_size: false }
    }

    pub(super) fn new(operation: &'static str, arguments: impl Display) -> Self {
        Self { arguments: format!(" {arguments}"), ..Self::named(operation) }
    }

    pub(super) fn with_elements<T>(mut self) -> Self {
        const { assert!(size_of::<T>() > 0, "a file cannot hold a zero-sized type") };
        let _ = write!(self.arguments, " with elements of {} bytes", size_of::<T>());
        self
    }

    /// For a call that moves the ranks' slices in rank order.
    pub(super) fn with_slice<T>(self, own: &[T]) -> Self {
        Self { own_bytes: size_of_val(own), ..self.with_elements::<T>() }
    }

    /// For a call that must know how much is [left](Begun::left) of the file.
    #[inline]
    pub(super) fn reading(self) -> Self {
        Self { needs_size: true, ..self }
    }
}

/// What all ranks know once a call has begun.
pub(super) struct Begun<R> {
    /// What this rank's own checks have given.
    pub(super) checked: R,
    /// Where this rank's slice starts, if they follow each other from the position on.
    pub(super) own_offset: u64,
    /// Where the last rank's ends.
    pub(super) end: u64,
    /// The bytes from the position to the end of the file, as the first rank sees them.
    pub(super) left: Range<u64>,
}

/// The ranks' calls, as all have learnt them.
struct Gathered {
    /// For each rank: whether it has failed, the digest of its call, the bytes of its slice, and the file's size.
    records: Vec<[u64; 4]>,
    are_alike: bool,
    /// The error of this rank's own checks, or that of a rank that has failed.
    checked: Result<()>,
}

impl File {
    /// Collective.
    #[inline]
    fn gather(&self, call: &FileCall, checked: Result<()>) -> Result<Gathered> {
        let FileCall { operation, ref arguments, own_bytes, needs_size } = *call;
        self.comm.check(operation, |call| call.add(format_args!("{:?}{arguments}", self.handle.path)))?;
        let size = if needs_size && self.comm.rank() == 0 { self.alone(operation, Handle::size) } else { Ok(0) };
        let own = checked.and(size);

        let digest = digest::of_text(operation) ^ digest::of_text(arguments);
        let record = [own.is_err().into(), digest, own_bytes as u64, own.as_ref().map_or(0, |size| *size)];
        let mut records = vec![record; self.comm.size() as usize];
        self.comm.allgather(&[record], &mut records)?;
        let any_has_failed = records.iter().any(|[has_failed, ..]| *has_failed != 0);
        let own = if any_has_failed { self.comm.fail_together(own) } else { own };
        let are_alike = records.iter().all(|[_, theirs, ..]| *theirs == digest);
        Ok(Gathered { records, are_alike, checked: own.map(drop) })
    }

    /// Waits until every rank's closure has ended, and fails if any has failed. A rank whose closure has ended early
    /// answers each collective method that the others still call, which so fails. Collective.
    #[inline]
    pub(super) fn meet_after_closure(&self, own: Result<()>) -> Result<()> {
        loop {
            match self.gather(&FileCall::named("close_after"), own.clone()) {
                Ok(Gathered { are_alike: true, checked, .. }) => return checked,
                // The error is how checked mode says that the calls differ.
                Ok(_) | Err(Error::Mpi { class: MpiErrorClass::Arg, .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// It fails on all ranks unless they make the same call, and each has passed its own checks. Collective.
    pub(super) fn begin<R>(&self, call: FileCall, checked: io::Result<R>) -> Result<Begun<R>> {
        let FileCall { operation, ref arguments, .. } = call;
        let checked = checked.map_err(|cause| self.error(operation, cause));
        let own = checked.as_ref().map(drop).map_err(Error::clone);
        let Gathered { records, are_alike, checked: on_all_ranks } = self.gather(&call, own)?;
        on_all_ranks?;
        let checked = checked?;
        let rank = self.comm.rank() as usize;
        if !are_alike {
            let problem = format!("the ranks' calls differ, and rank {rank} calls {operation}{arguments}");
            return Err(self.error(operation, refused(problem)));
        }

        let bytes_of = |records: &[[u64; 4]]| records.iter().map(|[_, _, bytes, _]| *bytes).sum::<u64>();
        let end = end_of(self.position, bytes_of(&records) as usize).map_err(|cause| self.error(operation, cause))?;
        let [.., size] = records[0];
        Ok(Begun { checked, own_offset: self.position + bytes_of(&records[..rank]), end, left: self.position..size })
    }

    /// Checks that what is `left` of the file reaches to `end`.
    #[inline]
    pub(super) fn check_long_enough(&self, operation: &str, left: &Range<u64>, end: u64) -> Result<()> {
        let Range { start: position, end: size } = *left;
        if end <= size {
            return Ok(());
        }
        let needed = end - position;
        let problem = format!(
            "the file is too short: {needed} bytes are needed from offset {position} on, but it has {size} in all"
        );
        Err(self.error(operation, io::Error::new(ErrorKind::UnexpectedEof, problem)))
    }
}
