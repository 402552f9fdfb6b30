//! The way round [`Defect::UnsignedMinMax`]: our own maximum and minimum for each unsigned type.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::element::DatatypeTag;
use crate::error::Result;
use crate::library::Defect;
use crate::lifecycle::{CallGuard, Handle};

/// The two operations for one type.
pub(super) struct Extremes {
    pub(super) max: MPI_Op,
    pub(super) min: MPI_Op,
}

struct Substitutes {
    u8: Extremes,
    u16: Extremes,
    u32: Extremes,
    u64: Extremes,
}

/// It is set only if the library has the defect.
static SUBSTITUTES: OnceLock<Substitutes> = OnceLock::new();

/// `None` if the library's own operations are right for this type.
#[inline(always)]
pub(super) fn for_type(tag: DatatypeTag) -> Option<&'static Extremes> {
    match tag {
        DatatypeTag::U8 => Some(&SUBSTITUTES.get()?.u8),
        DatatypeTag::U16 => Some(&SUBSTITUTES.get()?.u16),
        DatatypeTag::U32 => Some(&SUBSTITUTES.get()?.u32),
        DatatypeTag::U64 => Some(&SUBSTITUTES.get()?.u64),
        _ => None,
    }
}

/// Makes the operations if the library needs them. The defects must have been found.
pub(crate) fn create_substitutes(guard: &CallGuard) -> Result<()> {
    if Defect::UnsignedMinMax.is_present() {
        let substitutes = Substitutes {
            u8: Extremes::create::<u8>(guard)?,
            u16: Extremes::create::<u16>(guard)?,
            u32: Extremes::create::<u32>(guard)?,
            u64: Extremes::create::<u64>(guard)?,
        };
        SUBSTITUTES.get_or_init(|| substitutes);
    }
    Ok(())
}

impl Extremes {
    fn create<T: Ord>(_: &CallGuard) -> Result<Self> {
        let mut made = Self { max: api::MPI_OP_NULL, min: api::MPI_OP_NULL };
        // SAFETY: `for_type` pairs each function only with the datatype of `T`.
        unsafe {
            api::MPI_Op_create(Some(extreme::<T, true>), 1, &mut made.max)?;
            api::MPI_Op_create(Some(extreme::<T, false>), 1, &mut made.min)?;
        }
        Ok(made)
    }
}

/// # Safety
/// No reduction follows.
pub(super) unsafe fn free_all(guard: &CallGuard) {
    let Some(all) = SUBSTITUTES.get() else { return };
    for extremes in [&all.u8, &all.u16, &all.u32, &all.u64] {
        // SAFETY: live operations, which are never used afterwards.
        unsafe {
            let _ = extremes.max.free(guard);
            let _ = extremes.min.free(guard);
        }
    }
}

unsafe extern "C" fn extreme<T: Ord, const MAX: bool>(
    input: *mut c_void,
    output: *mut c_void,
    len: *mut c_int,
    _: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes `len` elements at each address, but does not promise to align its own buffers.
    unsafe {
        for index in 0..*len as usize {
            let output = output.cast::<T>().add(index);
            let a = input.cast::<T>().add(index).read_unaligned();
            let b = output.read_unaligned();
            output.write_unaligned(if MAX { a.max(b) } else { a.min(b) });
        }
    }
}
