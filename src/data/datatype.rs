//! MPI datatypes for elements, and for runs of elements that an `int` cannot count.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{iter, mem};

use crate::api::{self, MPI_Aint, MPI_Datatype};
use crate::base::element::{DatatypeTag, tag_of};
use crate::base::map::Map;
use crate::base::plain::Plain;
use crate::error::Result;
use crate::library;
use crate::lifecycle::{CallGuard, Handle, OwnedHandle};

/// The datatype of one `T`: its own if it is a primitive or a complex number, and else a block of bytes.
#[inline(always)]
pub(crate) fn of<T: Plain>() -> Result<MPI_Datatype> {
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
        #[cfg(feature = "num-complex")]
        None if crate::base::opaque::is::<T, num_complex::Complex32>() => api::MPI_C_FLOAT_COMPLEX,
        #[cfg(feature = "num-complex")]
        None if crate::base::opaque::is::<T, num_complex::Complex64>() => api::MPI_C_DOUBLE_COMPLEX,
        None => block_of_bytes(size_of::<T>())?,
    })
}

/// An entry in the cache of blocks of bytes. The list only grows, so that it is read without a lock.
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
                let datatype = Derived::run(&CallGuard::to_begin()?, api::MPI_BYTE, 1, 0..size)?;
                // If another thread was first, the next turn looks at what it added.
                let _ = link.set(Box::new(Cached { size, datatype, next: OnceLock::new() }));
            }
        }
    }
}

/// The datatypes that [`bytes_twice_over`] has given lately, by their length.
fn twice_over() -> MutexGuard<'static, Map<usize, Arc<Derived>>> {
    static TWICE_OVER: Mutex<Map<usize, Arc<Derived>>> = Mutex::new(Map::new());
    TWICE_OVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A datatype that has that many bytes from the start of a buffer, and then the same bytes again.
pub(crate) fn bytes_twice_over(guard: &CallGuard, bytes: usize) -> Result<Arc<Derived>> {
    const MOST_CACHED: usize = 256;
    if let Some(cached) = twice_over().get(bytes) {
        return Ok(cached.clone());
    }
    let new = Arc::new(Derived::elements::<u8>(guard, 0..bytes)?.repeated(guard, 2, 0)?);
    if twice_over().len() >= MOST_CACHED {
        forget_twice_over();
    }
    twice_over().insert(bytes, new.clone());
    Ok(new)
}

fn forget_twice_over() {
    let all = mem::take(&mut *twice_over());
    drop(all);
}

/// Frees the caches, because MPICH complains about datatypes that are alive at the end.
///
/// # Safety
/// MPI ends next.
pub(crate) unsafe fn free_cached(guard: &CallGuard) {
    forget_twice_over();
    for cached in iter::successors(CACHE.get(), |cached| cached.next.get()) {
        // SAFETY: a live datatype, which is never used or dropped afterwards.
        let _ = unsafe { cached.datatype.raw().free(guard) };
    }
}

impl Handle for MPI_Datatype {
    fn needs_freeing(self) -> bool {
        self != api::MPI_DATATYPE_NULL
    }

    unsafe fn free(mut self, _: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live datatype.
        unsafe { api::MPI_Type_free(&mut self) }
    }
}

/// A derived datatype of our making.
#[derive(Debug)]
pub struct Derived(OwnedHandle<MPI_Datatype>);

/// One member of a struct datatype.
struct Member {
    count: c_int,
    start_in_bytes: usize,
    datatype: MPI_Datatype,
}

impl Derived {
    /// The elements in `range` of a buffer. If the range starts at 0, the datatype's extent is its size.
    pub(crate) fn elements<T: Plain>(guard: &CallGuard, range: Range<usize>) -> Result<Self> {
        Self::run(guard, of::<T>()?, size_of::<T>(), range)
    }

    /// [`Self::elements`], for elements of that datatype and size.
    pub(crate) fn run(
        guard: &CallGuard,
        element: MPI_Datatype,
        element_size: usize,
        range: Range<usize>,
    ) -> Result<Self> {
        let limit = library::int_limit();
        let contiguous = |count: usize| {
            // SAFETY: a live datatype, and a count that fits.
            Self::create(guard, |new| unsafe { api::MPI_Type_contiguous(count as c_int, element, new) })
        };
        if range.start == 0 && range.len() <= limit {
            return contiguous(range.len())?.commit(guard);
        }
        let chunk = contiguous(limit)?;
        let chunks = range.len() / limit;
        let rest = range.len() % limit;
        // An empty member could stretch the bounds, so it is left out.
        let mut members = Vec::new();
        if chunks > 0 {
            let start_in_bytes = range.start * element_size;
            members.push(Member { count: chunks as c_int, start_in_bytes, datatype: chunk.raw() });
        }
        if rest > 0 {
            let start_in_bytes = (range.end - rest) * element_size;
            members.push(Member { count: rest as c_int, start_in_bytes, datatype: element });
        }
        Self::of_members(guard, &members)
    }

    /// These parts of a buffer, one after another. `None` if all are empty.
    pub(crate) fn parts(
        guard: &CallGuard,
        element: MPI_Datatype,
        element_size: usize,
        parts: &[Range<usize>],
    ) -> Result<Option<Self>> {
        let mut runs = Vec::new();
        for part in parts.iter().filter(|part| !part.is_empty()) {
            runs.push(Self::run(guard, element, element_size, part.clone())?);
        }
        if runs.len() < 2 {
            return Ok(runs.pop());
        }
        let members =
            Vec::from_iter(runs.iter().map(|run| Member { count: 1, start_in_bytes: 0, datatype: run.raw() }));
        Self::of_members(guard, &members).map(Some)
    }

    /// `count` of these, each `stride` bytes after the one before.
    pub(crate) fn repeated(&self, guard: &CallGuard, count: c_int, stride: usize) -> Result<Self> {
        // SAFETY: a live datatype.
        let hvector = |new| unsafe { api::MPI_Type_create_hvector(count, 1, stride as MPI_Aint, self.raw(), new) };
        Self::create(guard, hvector)?.commit(guard)
    }

    fn of_members(guard: &CallGuard, members: &[Member]) -> Result<Self> {
        let counts = Vec::from_iter(members.iter().map(|member| member.count));
        let starts = Vec::from_iter(members.iter().map(|member| member.start_in_bytes as MPI_Aint));
        let types = Vec::from_iter(members.iter().map(|member| member.datatype));
        // SAFETY: each array has an entry for each member, and the members' datatypes are live.
        let made = Self::create(guard, |new| unsafe {
            api::MPI_Type_create_struct(members.len() as c_int, counts.as_ptr(), starts.as_ptr(), types.as_ptr(), new)
        });
        made?.commit(guard)
    }

    pub(super) fn commit(mut self, _: &CallGuard) -> Result<Self> {
        // SAFETY: a live datatype, which stays ours.
        unsafe { api::MPI_Type_commit(self.0.raw_mut()) }?;
        Ok(self)
    }

    fn create(_: &CallGuard, constructor: impl FnOnce(*mut MPI_Datatype) -> Result<(), api::Error>) -> Result<Self> {
        let mut raw = api::MPI_DATATYPE_NULL;
        constructor(&mut raw)?;
        // SAFETY: the datatype is new.
        Ok(Self(unsafe { OwnedHandle::new(raw) }))
    }

    pub(crate) fn raw(&self) -> MPI_Datatype {
        self.0.raw()
    }

    /// Frees the datatype at once, where a drop might be deferred.
    pub(super) fn free_now(self, guard: &CallGuard) {
        self.0.free_now(guard);
    }
}
