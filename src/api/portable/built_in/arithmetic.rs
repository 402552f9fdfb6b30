//! The predefined datatypes and operations. A collective never combines two values here, but a window's operation does.

use std::ffi::{c_int, c_void};

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::errors::{Code, failure};
use super::state::{Object, free, give, is, state};

/// Each has its size in bytes.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Complex(usize),
}

const NUMBERS: &[(Number, &[MPI_Datatype])] = &[
    (Number::Float(8), &[MPI_DOUBLE]),
    (Number::Float(4), &[MPI_FLOAT]),
    (Number::Unsigned(1), &[MPI_BYTE, MPI_UINT8_T, MPI_UNSIGNED_CHAR, MPI_C_BOOL, MPI_PACKED]),
    (Number::Unsigned(2), &[MPI_UINT16_T, MPI_UNSIGNED_SHORT]),
    (Number::Unsigned(4), &[MPI_UINT32_T, MPI_UNSIGNED]),
    (Number::Unsigned(8), &[MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG]),
    (Number::Signed(1), &[MPI_INT8_T, MPI_SIGNED_CHAR, MPI_CHAR]),
    (Number::Signed(2), &[MPI_INT16_T, MPI_SHORT]),
    (Number::Signed(4), &[MPI_INT32_T, MPI_INT]),
    (Number::Signed(8), &[MPI_INT64_T, MPI_LONG, MPI_LONG_LONG, MPI_AINT, MPI_COUNT, MPI_OFFSET]),
    (Number::Complex(8), &[MPI_C_FLOAT_COMPLEX]),
    (Number::Complex(16), &[MPI_C_DOUBLE_COMPLEX]),
];

/// An `i128` holds any integer, and its low bytes are the result that wraps.
type OfIntegers = fn(i128, i128) -> i128;
/// A sum or a product of two `f32` is the same when it is rounded from an `f64`.
type OfFloats = fn(f64, f64) -> f64;

const OPERATIONS: &[(MPI_Op, OfIntegers, Option<OfFloats>)] = &[
    (MPI_SUM, |a, b| a + b, Some(|a, b| a + b)),
    (MPI_PROD, i128::wrapping_mul, Some(|a, b| a * b)),
    (MPI_MAX, i128::max, Some(f64::max)),
    (MPI_MIN, i128::min, Some(f64::min)),
    (MPI_BOR, |a, b| a | b, None),
    (MPI_BAND, |a, b| a & b, None),
    (MPI_BXOR, |a, b| a ^ b, None),
    (MPI_LOR, |a, b| (a != 0 || b != 0).into(), None),
    (MPI_LAND, |a, b| (a != 0 && b != 0).into(), None),
    (MPI_LXOR, |a, b| ((a != 0) != (b != 0)).into(), None),
];

impl Number {
    /// `None` if the datatype is derived, or is a predefined one that the library lacks.
    pub(super) fn of(datatype: MPI_Datatype) -> Option<Self> {
        let (number, _) = NUMBERS.iter().find(|(_, handles)| handles.iter().any(|handle| is(*handle, datatype)))?;
        Some(*number)
    }

    pub(super) fn size(self) -> usize {
        let (Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) | Self::Complex(size)) = self;
        size
    }

    pub(super) fn align(self) -> usize {
        if let Self::Complex(size) = self { size / 2 } else { self.size() }
    }

    /// The portable build is little-endian.
    unsafe fn read_integer(self, address: *const u8) -> i128 {
        let mut value = 0_i128;
        address.copy_to_nonoverlapping((&raw mut value).cast(), self.size());
        let unused = 128 - 8 * self.size();
        if let Self::Signed(_) = self { value << unused >> unused } else { value }
    }
}

/// Combines `count` elements of a predefined datatype into those at `target`, by a predefined operation.
pub(super) unsafe fn combine(
    source: *const u8,
    target: *mut u8,
    count: usize,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Code {
    let number = Number::of(datatype).ok_or(failure(MPI_ERR_TYPE))?;
    if is(op, MPI_NO_OP) {
        return Ok(());
    }
    if is(op, MPI_REPLACE) {
        target.copy_from(source, count * number.size());
        return Ok(());
    }
    let (_, of_integers, of_floats) = OPERATIONS.iter().find(|(own, ..)| is(*own, op)).ok_or(failure(MPI_ERR_OP))?;
    for index in 0..count {
        let source = source.add(index * number.size());
        let target = target.add(index * number.size());
        match (number, of_floats) {
            (Number::Signed(size) | Number::Unsigned(size), _) => {
                let result = of_integers(number.read_integer(source), number.read_integer(target));
                target.copy_from_nonoverlapping((&raw const result).cast(), size);
            }
            (Number::Float(4), Some(of_floats)) => {
                let read = |address: *const u8| address.cast::<f32>().read_unaligned().into();
                target.cast::<f32>().write_unaligned(of_floats(read(source), read(target)) as f32);
            }
            (Number::Float(_), Some(of_floats)) => {
                let read = |address: *const u8| address.cast::<f64>().read_unaligned();
                target.cast::<f64>().write_unaligned(of_floats(read(source), read(target)));
            }
            _ => return Err(failure(MPI_ERR_OP)),
        }
    }
    Ok(())
}

exports!(MPI_Op_create, MPI_Op_free, MPI_Reduce_local);

unsafe extern "C" fn MPI_Op_create(function: MPI_User_function, _: c_int, new: *mut MPI_Op) -> Code {
    give(Object::Op(function), new)
}

unsafe extern "C" fn MPI_Op_free(op: *mut MPI_Op) -> Code {
    free(op, MPI_ERR_OP)
}

unsafe extern "C" fn MPI_Reduce_local(
    source: *mut c_void,
    target: *mut c_void,
    mut count: c_int,
    mut datatype: MPI_Datatype,
    op: MPI_Op,
) -> Code {
    let users = if let Some(Object::Op(function)) = state().get(op.bits()) { *function } else { None };
    match users {
        Some(function) => function(source, target, &mut count, &mut datatype),
        None => combine(source.cast(), target.cast(), count.max(0) as usize, datatype, op)?,
    }
    Ok(())
}
