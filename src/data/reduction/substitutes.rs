//! Operations of our own: for `Max` and `Min` of floats, which every library gets wrong with a NaN, and for
//! [`Defect::UnsignedMinMax`] and [`Defect::NarrowSumSaturates`].

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::arithmetic::vectorised;
use super::disguises::{self, DISGUISES};
use super::extremes::Extremes;
use super::predefined::ReduceOp;
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::element::DatatypeTag;
use crate::error::Result;
use crate::library::Defect;
use crate::lifecycle::{CallGuard, Handle};

/// Each is set only if the library needs it.
struct Substitutes {
    max: OnceLock<MPI_Op>,
    min: OnceLock<MPI_Op>,
    sum: OnceLock<MPI_Op>,
}

static F32: Substitutes = Substitutes::none();
static F64: Substitutes = Substitutes::none();
static U8: Substitutes = Substitutes::none();
static U16: Substitutes = Substitutes::none();
static U32: Substitutes = Substitutes::none();
static U64: Substitutes = Substitutes::none();

impl Substitutes {
    const fn none() -> Self {
        Self { max: OnceLock::new(), min: OnceLock::new(), sum: OnceLock::new() }
    }
}

/// `None` if the library's own operation is right for this type.
#[inline(always)]
pub(super) fn find(op: ReduceOp, tag: DatatypeTag) -> Option<MPI_Op> {
    let substitute = match (op, tag) {
        (ReduceOp::Max, DatatypeTag::F32) => &F32.max,
        (ReduceOp::Min, DatatypeTag::F32) => &F32.min,
        (ReduceOp::Max, DatatypeTag::F64) => &F64.max,
        (ReduceOp::Min, DatatypeTag::F64) => &F64.min,
        (ReduceOp::Max, DatatypeTag::U8) => &U8.max,
        (ReduceOp::Min, DatatypeTag::U8) => &U8.min,
        (ReduceOp::Max, DatatypeTag::U16) => &U16.max,
        (ReduceOp::Min, DatatypeTag::U16) => &U16.min,
        (ReduceOp::Max, DatatypeTag::U32) => &U32.max,
        (ReduceOp::Min, DatatypeTag::U32) => &U32.min,
        (ReduceOp::Max, DatatypeTag::U64) => &U64.max,
        (ReduceOp::Min, DatatypeTag::U64) => &U64.min,
        // A sum that wraps has the same bits with a sign and without.
        (ReduceOp::Sum, DatatypeTag::U8 | DatatypeTag::I8) => &U8.sum,
        (ReduceOp::Sum, DatatypeTag::U16 | DatatypeTag::I16) => &U16.sum,
        _ => return None,
    };
    substitute.get().copied()
}

/// Makes the operations that the library needs. The defects must have been found.
pub(crate) fn create_substitutes(guard: &CallGuard) -> Result<()> {
    /// Makes one of them from a function of two elements.
    macro_rules! create {
        ($substitute:expr, $combine:expr) => {{
            unsafe extern "C" fn apply(input: *mut c_void, output: *mut c_void, len: *mut c_int, _: *mut MPI_Datatype) {
                vectorised(
                    #[inline(always)]
                    // SAFETY: `find` pairs the operation only with datatypes of its elements' size.
                    || unsafe { combine_all(input, output, *len as usize, $combine) },
                );
            }
            create(guard, &$substitute, Some(apply))?
        }};
    }
    create!(F32.max, f32::greater);
    create!(F32.min, f32::lesser);
    create!(F64.max, f64::greater);
    create!(F64.min, f64::lesser);
    if Defect::UnsignedMinMax.is_present() {
        create!(U8.max, u8::max);
        create!(U8.min, u8::min);
        create!(U16.max, u16::max);
        create!(U16.min, u16::min);
        create!(U32.max, u32::max);
        create!(U32.min, u32::min);
        create!(U64.max, u64::max);
        create!(U64.min, u64::min);
    }
    if Defect::NarrowSumSaturates.is_present() {
        create!(U8.sum, u8::wrapping_add);
        create!(U16.sum, u16::wrapping_add);
    }
    if Defect::FewElementAllreduce.is_present() {
        for (disguise, function) in DISGUISES.iter().zip(disguises::FUNCTIONS) {
            create(guard, disguise, Some(function))?;
        }
    }
    Ok(())
}

fn create(_: &CallGuard, substitute: &OnceLock<MPI_Op>, function: api::MPI_User_function) -> Result<()> {
    let mut op = api::MPI_OP_NULL;
    // SAFETY: the function has the prototype of a reduction, and is commutative.
    unsafe { api::MPI_Op_create(function, 1, &mut op) }?;
    substitute.get_or_init(|| op);
    Ok(())
}

/// # Safety
/// No reduction follows.
pub(super) unsafe fn free_all(guard: &CallGuard) {
    let of_each_type = [&F32, &F64, &U8, &U16, &U32, &U64].into_iter();
    let substitutes = of_each_type.flat_map(|of_type| [&of_type.max, &of_type.min, &of_type.sum]);
    for op in substitutes.chain(&DISGUISES).filter_map(OnceLock::get) {
        // SAFETY: a live operation, which is never used afterwards.
        let _ = unsafe { op.free(guard) };
    }
}

/// # Safety
/// There are `len` elements at each address. They need not be aligned, since MPI does not promise that of its buffers.
#[inline(always)]
unsafe fn combine_all<T>(input: *mut c_void, output: *mut c_void, len: usize, combine: impl Fn(T, T) -> T) {
    for index in 0..len {
        // SAFETY: the index is below `len`.
        unsafe {
            let output = output.cast::<T>().add(index);
            output.write_unaligned(combine(input.cast::<T>().add(index).read_unaligned(), output.read_unaligned()));
        }
    }
}
