//! MPI datatypes for elements, and for runs of them that an `int` cannot count.
//!
//! Everything here calls MPI, so it belongs inside the life cycle's gate.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::Pod;

use crate::api::{self, MPI_Datatype};
use crate::element::{DatatypeTag, tag_of};
use crate::{Result, library, lifecycle};

/// The datatype of one `T`: its own if it is a primitive, and else a block of bytes.
#[inline(always)]
pub(crate) fn of<T: Pod>() -> Result<MPI_Datatype> {
    const { assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type") };
    Ok(match tag_of::<T>() {
        Some(DatatypeTag::F32) => api::MPI_FLOAT,
        Some(DatatypeTag::F64) => api::MPI_DOUBLE,
        Some(DatatypeTag::I8) => api::MPI_INT8_T,
        Some(DatatypeTag::I16) => api::MPI_INT16_T,
        Some(DatatypeTag::I32) => api::MPI_INT32_T,
        Some(DatatypeTag::I64) => api::MPI_INT64_T,
        Some(DatatypeTag::U8) => api::MPI_UINT8_T,
        Some(DatatypeTag::U16) => api::MPI_UINT16_T,
        Some(DatatypeTag::U32) => api::MPI_UINT32_T,
        Some(DatatypeTag::U64) => api::MPI_UINT64_T,
        None => block_of_bytes(size_of::<T>())?,
    })
}

/// A list that only grows, so that it is read without a lock.
struct Cached {
    size: usize,
    datatype: Derived,
    next: OnceLock<Box<Cached>>,
}

static CACHE: OnceLock<Box<Cached>> = OnceLock::new();

fn block_of_bytes(size: usize) -> Result<MPI_Datatype> {
    let mut link = &CACHE;
    loop {
        match link.get() {
            Some(cached) if cached.size == size => return Ok(cached.datatype.raw()),
            Some(cached) => link = &cached.next,
            None => {
                let datatype = Derived::run(api::MPI_BYTE, 1, 0, size)?;
                // If another thread was first, look at what it added.
                let _ = link.set(Box::new(Cached { size, datatype, next: OnceLock::new() }));
            }
        }
    }
}

/// MPICH complains about datatypes that are alive at the end.
///
/// # Safety
/// The next MPI call is `MPI_Finalize`.
pub(crate) unsafe fn free_cached() {
    for cached in std::iter::successors(CACHE.get(), |cached| cached.next.get()) {
        // SAFETY: a live datatype, which is never used or dropped afterwards.
        let _ = unsafe { api::MPI_Type_free(&mut cached.datatype.raw()) };
    }
}

/// A datatype of our making.
#[derive(Debug)]
pub(crate) struct Derived(MPI_Datatype);

impl Derived {
    /// `len` elements in a row, starting `offset` elements into a buffer. With no offset, its extent is its size.
    #[cold]
    pub(crate) fn elements<T: Pod>(offset: usize, len: usize) -> Result<Self> {
        Self::run(of::<T>()?, size_of::<T>(), offset, len)
    }

    fn run(element: MPI_Datatype, element_size: usize, offset: usize, len: usize) -> Result<Self> {
        let limit = library::int_limit();
        let contiguous = |count: usize| {
            // SAFETY: a live datatype, and a count that fits.
            Self::create(|new| unsafe { api::MPI_Type_contiguous(count as c_int, element, new) })
        };
        let run = if offset == 0 && len <= limit {
            contiguous(len)?
        } else {
            let chunk = contiguous(limit)?;
            let rest = len % limit;
            let counts = [len / limit, rest].map(|count| count as c_int);
            let starts = [offset, offset + len - rest].map(|start| (start * element_size) as api::MPI_Aint);
            let types = [chunk.0, element];
            // Empty members can stretch the bounds, so leave them out.
            let members = usize::from(len < limit)..2 - usize::from(rest == 0);
            Self::members(&counts[members.clone()], &starts[members.clone()], &types[members])?
        };
        run.commit()
    }

    /// These parts of a buffer, one after another. `None` if all are empty.
    pub(crate) fn parts<T: Pod>(parts: impl IntoIterator<Item = Range<usize>>) -> Result<Option<Self>> {
        let runs =
            parts.into_iter().filter(|part| !part.is_empty()).map(|part| Self::elements::<T>(part.start, part.len()));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        if runs.len() < 2 {
            return Ok(runs.pop());
        }
        let types = Vec::from_iter(runs.iter().map(Self::raw));
        Self::members(&vec![1; runs.len()], &vec![0; runs.len()], &types)?.commit().map(Some)
    }

    /// `count` of these, each `stride` bytes after the one before.
    pub(crate) fn repeated(self, count: c_int, stride: usize) -> Result<Self> {
        // SAFETY: a live datatype.
        Self::create(|new| unsafe { api::MPI_Type_create_hvector(count, 1, stride as api::MPI_Aint, self.0, new) })?
            .commit()
    }

    fn members(counts: &[c_int], starts: &[api::MPI_Aint], types: &[MPI_Datatype]) -> Result<Self> {
        // SAFETY: our callers give equally long arrays, and live datatypes.
        Self::create(|new| unsafe {
            api::MPI_Type_create_struct(counts.len() as c_int, counts.as_ptr(), starts.as_ptr(), types.as_ptr(), new)
        })
    }

    fn commit(mut self) -> Result<Self> {
        // SAFETY: a live datatype.
        unsafe { api::MPI_Type_commit(&mut self.0) }?;
        Ok(self)
    }

    fn create(constructor: impl FnOnce(*mut MPI_Datatype) -> Result<(), api::Error>) -> Result<Self> {
        let mut raw = api::MPI_DATATYPE_NULL;
        constructor(&mut raw)?;
        Ok(Self(raw))
    }

    pub(crate) fn raw(&self) -> MPI_Datatype {
        self.0
    }
}

impl Drop for Derived {
    fn drop(&mut self) {
        let mut raw = self.0;
        // SAFETY: the datatype is ours, and this is its last use.
        lifecycle::free(move || unsafe { api::MPI_Type_free(&mut raw) });
    }
}
