//! MPI's predefined reductions as loops of our own, vectorised for the processor that runs them.

use std::mem::MaybeUninit;
use std::slice;

use super::extremes::Extremes;
use super::predefined::ReduceOp;
use crate::base::copy::Byte;
use crate::base::element::DatatypeTag;

/// Two ranks' values, and room for their combination. All three are equally long.
pub(crate) struct Operands<'a> {
    /// The values of the lower rank.
    pub(crate) earlier: &'a [Byte],
    pub(crate) later: &'a [Byte],
    pub(crate) result: &'a mut [Byte],
}

/// # Safety
/// The operands are aligned for the type that `tag` names, and the two inputs are initialised.
pub(super) unsafe fn combine(op: ReduceOp, tag: DatatypeTag, operands: Operands<'_>) {
    vectorised(
        #[inline(always)]
        // SAFETY: the caller vouches for the operands.
        || unsafe { choose_loop(op, tag, operands) },
    );
}

/// Runs `work` as code for AVX2, if the processor has that. It must be `#[inline(always)]`.
#[inline(always)]
pub(super) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// # Safety
/// As for [`combine`].
#[inline(always)]
unsafe fn choose_loop(op: ReduceOp, tag: DatatypeTag, operands: Operands<'_>) {
    macro_rules! floats {
        ($float:ty) => {
            match op {
                ReduceOp::Sum => each::<$float>(operands, |a, b| a + b),
                ReduceOp::Prod => each::<$float>(operands, |a, b| a * b),
                ReduceOp::Max => each(operands, <$float>::greater),
                ReduceOp::Min => each(operands, <$float>::lesser),
                _ => unreachable!("{op:?} is not for floats"),
            }
        };
    }
    // The sign matters only to a comparison.
    macro_rules! integers {
        ($signed:ty, $unsigned:ty, $is_signed:expr) => {
            match op {
                ReduceOp::Max if $is_signed => each(operands, <$signed>::max),
                ReduceOp::Min if $is_signed => each(operands, <$signed>::min),
                ReduceOp::Max => each(operands, <$unsigned>::max),
                ReduceOp::Min => each(operands, <$unsigned>::min),
                ReduceOp::Sum => each(operands, <$unsigned>::wrapping_add),
                ReduceOp::Prod => each(operands, <$unsigned>::wrapping_mul),
                ReduceOp::LogicalOr => each::<$unsigned>(operands, |a, b| ((a != 0) | (b != 0)).into()),
                ReduceOp::LogicalAnd => each::<$unsigned>(operands, |a, b| ((a != 0) & (b != 0)).into()),
                ReduceOp::LogicalXor => each::<$unsigned>(operands, |a, b| ((a != 0) ^ (b != 0)).into()),
                ReduceOp::BitwiseOr | ReduceOp::BitwiseAnd | ReduceOp::BitwiseXor => unreachable!("done bytewise"),
            }
        };
    }
    // SAFETY: each loop is for a type of the tag's size or of one byte, and the caller vouches for the operands.
    unsafe {
        match (op, tag) {
            (ReduceOp::BitwiseOr, _) => each::<u8>(operands, |a, b| a | b),
            (ReduceOp::BitwiseAnd, _) => each::<u8>(operands, |a, b| a & b),
            (ReduceOp::BitwiseXor, _) => each::<u8>(operands, |a, b| a ^ b),
            (_, DatatypeTag::F32) => floats!(f32),
            (_, DatatypeTag::F64) => floats!(f64),
            (_, DatatypeTag::I8 | DatatypeTag::U8) => integers!(i8, u8, tag == DatatypeTag::I8),
            (_, DatatypeTag::I16 | DatatypeTag::U16) => integers!(i16, u16, tag == DatatypeTag::I16),
            (_, DatatypeTag::I32 | DatatypeTag::U32) => integers!(i32, u32, tag == DatatypeTag::I32),
            (_, DatatypeTag::I64 | DatatypeTag::U64) => integers!(i64, u64, tag == DatatypeTag::I64),
        }
    }
}

/// # Safety
/// The operands are aligned for the number `N`, and the two inputs are initialised.
#[inline(always)]
unsafe fn each<N: Copy>(operands: Operands<'_>, combine: impl Fn(N, N) -> N) {
    let Operands { earlier, later, result } = operands;
    // SAFETY: the caller vouches for the alignment and for the inputs, and any bits are a number.
    let (earlier, later, result): (&[N], &[N], &mut [MaybeUninit<N>]) = unsafe {
        (
            slice::from_raw_parts(earlier.as_ptr().cast(), earlier.len() / size_of::<N>()),
            slice::from_raw_parts(later.as_ptr().cast(), later.len() / size_of::<N>()),
            slice::from_raw_parts_mut(result.as_mut_ptr().cast(), result.len() / size_of::<N>()),
        )
    };
    for (result, (a, b)) in result.iter_mut().zip(earlier.iter().zip(later)) {
        result.write(combine(*a, *b));
    }
}
