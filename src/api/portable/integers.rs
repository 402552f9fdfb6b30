//! The roles of integers whose values have names.

use std::ffi::c_int;

use super::family::{Constant, is_open_mpi};
use super::generated::types::{MPI_DISPLACEMENT_CURRENT, MPI_ERR_LASTCODE, MPI_Offset, MPI_SUCCESS};
use super::generated::values;
use super::role::Role;

/// No library takes this number in any role, so it reports the error.
const INVALID: c_int = c_int::MIN + 1;
/// Open MPI numbers the keys and error codes that a program makes among the standard ABI's own. They are moved up.
const SHIFT: c_int = MPI_ERR_LASTCODE + 1;

/// It is a reference to the list, so that the list is read only if it is needed.
type Constants = &'static &'static [&'static Constant];

fn named_to_native(constants: Constants, value: c_int) -> Option<c_int> {
    let constant = constants.iter().find(|constant| constant.ours == value as isize)?;
    Some(constant.own().map_or(INVALID, |own| own as c_int))
}

fn named_from_native(constants: Constants, native: c_int) -> Option<c_int> {
    Some(constants.iter().find(|constant| constant.own() == Some(native as isize))?.ours as c_int)
}

/// One of the constants, or a number that is the same in all libraries.
mod choice {
    use super::*;

    #[cold]
    pub(super) fn to_native(constants: Constants, value: c_int) -> c_int {
        match named_to_native(constants, value) {
            Some(native) => native,
            // It must not come to mean one of the constants.
            None if named_from_native(constants, value).is_some() => INVALID,
            None => value,
        }
    }

    #[cold]
    pub(super) fn from_native(constants: Constants, native: c_int) -> c_int {
        named_from_native(constants, native).unwrap_or(native)
    }
}

/// A rank or a tag, of which only the negative ones have names.
mod number {
    use super::*;

    #[inline(always)]
    pub(super) fn to_native(constants: Constants, value: c_int) -> c_int {
        if value >= 0 { value } else { choice::to_native(constants, value) }
    }

    #[inline(always)]
    pub(super) fn from_native(constants: Constants, native: c_int) -> c_int {
        if native >= 0 { native } else { choice::from_native(constants, native) }
    }
}

/// One of the constants, or a number that the library has given out.
mod issued {
    use super::*;

    pub(super) fn to_native(constants: Constants, value: c_int) -> c_int {
        if value >= SHIFT && is_open_mpi() { value - SHIFT } else { choice::to_native(constants, value) }
    }

    #[cold]
    pub(super) fn from_native(constants: Constants, native: c_int) -> c_int {
        match named_from_native(constants, native) {
            Some(value) => value,
            None if native > 0 && is_open_mpi() => native.saturating_add(SHIFT),
            None => native,
        }
    }
}

/// As [`issued`]. Every status has one, so success, which is 0 in all libraries, is not searched for.
mod error_code {
    use super::*;

    #[inline]
    pub(super) fn to_native(constants: Constants, value: c_int) -> c_int {
        if value == MPI_SUCCESS { value } else { issued::to_native(constants, value) }
    }

    #[inline]
    pub(super) fn from_native(constants: Constants, native: c_int) -> c_int {
        if native == MPI_SUCCESS { native } else { issued::from_native(constants, native) }
    }
}

/// A set of the constants, each of which is a bit.
mod bits {
    use super::*;

    pub(super) fn to_native(constants: Constants, value: c_int) -> c_int {
        let mut native = 0;
        let mut rest = value;
        for constant in constants.iter().filter(|constant| value & constant.ours as c_int != 0) {
            native |= constant.own().unwrap_or(0) as c_int;
            rest &= !(constant.ours as c_int);
        }
        if rest == 0 { native } else { INVALID }
    }

    pub(super) fn from_native(constants: Constants, native: c_int) -> c_int {
        let set = constants.iter().filter(|constant| native & constant.own().unwrap_or(0) as c_int != 0);
        set.map(|constant| constant.ours as c_int).sum()
    }
}

macro_rules! roles {
    ($($kind:ident: $($role:ident),*;)*) => {$($(
        pub(super) struct $role;

        impl Role for $role {
            type Value = c_int;
            type Native = c_int;

            #[inline(always)]
            fn to_native(value: c_int) -> c_int {
                $kind::to_native(&values::$role, value)
            }

            #[inline(always)]
            fn from_native(native: c_int) -> c_int {
                $kind::from_native(&values::$role, native)
            }

            #[inline(always)]
            fn unset() -> c_int {
                0
            }
        }
    )*)*};
}

roles! {
    number: Rank, Tag;
    issued: Key;
    error_code: ErrorCode;
    bits: AccessMode, Assertion;
    choice: Combiner, Comparison, Distribution, DistributionArgument, LockType, Order, SplitType, ThreadLevel;
    choice: Topology, TypeClass, Whence, WindowFlavor, WindowModel;
    choice: Binding, CallbackSafety, SourceOrder, VariableClass, VariableScope, Verbosity;
}

/// Where a file's view starts.
pub(super) struct Displacement;

impl Displacement {
    pub(super) fn to_native(displacement: MPI_Offset) -> MPI_Offset {
        match values::MPI_DISPLACEMENT_CURRENT.own() {
            Some(own) if displacement == MPI_DISPLACEMENT_CURRENT => own as MPI_Offset,
            _ => displacement,
        }
    }
}
