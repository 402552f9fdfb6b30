//! The families of libraries, and what a constant is in the one that is loaded.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::generated::values::CAP;
use super::tables::TABLES;
use crate::api::abi::address_of;

/// Libraries that agree on their constants. Each is a column of `versions/families.txt`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Standard,
    OpenMpi,
    Mpich,
    /// Intel MPI 2021.11 to 2021.13, which number `MPI_COMM_TYPE_HW_GUIDED` differently from MPICH.
    OldIntel,
}

/// The major and minor version of the standard.
pub(super) type Version = (u8, u8);

struct Chosen {
    family: Family,
    /// The newest version whose constants the library has.
    version: Version,
}

static CHOSEN: OnceLock<Chosen> = OnceLock::new();

/// The loader calls this before it lets any procedure be called.
pub(super) fn choose(family: Family, version: Version) {
    CHOSEN.get_or_init(|| Chosen { family, version });
    TABLES.is_mpich.store(matches!(family, Family::Mpich | Family::OldIntel), Relaxed);
}

/// Whether the library has MPICH's handles, which are `int`, and MPICH's status.
#[inline(always)]
pub(super) fn is_mpich() -> bool {
    TABLES.is_mpich.load(Relaxed)
}

pub(super) fn is_open_mpi() -> bool {
    CHOSEN.get().is_some_and(|chosen| chosen.family == Family::OpenMpi)
}

#[derive(Clone, Copy)]
pub(super) enum Value {
    Absent,
    Number(isize),
    /// A number that Open MPI has from version 6 on, which is its first with MPI 4.1.
    LaterNumber(isize),
    /// The address of this symbol.
    Address(&'static CStr),
    /// The pointer that this variable holds.
    Variable(&'static CStr),
}

/// A constant of the standard, in each family.
pub(super) struct Constant {
    pub(super) name: &'static str,
    pub(super) since: Version,
    /// Its value in `api`.
    pub(super) ours: isize,
    pub(super) standard: Value,
    pub(super) open_mpi: Value,
    pub(super) mpich: Value,
    pub(super) old_intel: Value,
}

impl Constant {
    /// Its value in the loaded library, if that has it.
    pub(super) fn own(&self) -> Option<isize> {
        let Chosen { family, version } = CHOSEN.get().filter(|_| self.since <= CAP)?;
        let value = match family {
            Family::Standard => self.standard,
            Family::OpenMpi => self.open_mpi,
            Family::Mpich => self.mpich,
            Family::OldIntel => self.old_intel,
        };
        match value {
            Value::Absent => None,
            // The table has a family's newest numbers, which an older library may use for something else.
            Value::Number(_) if self.since > *version => None,
            Value::LaterNumber(_) if self.since.max((4, 1)) > *version => None,
            Value::Number(number) | Value::LaterNumber(number) => Some(number),
            Value::Address(symbol) => Some(address_of(symbol)? as isize),
            // SAFETY: the table says that the symbol is a variable that holds a pointer.
            Value::Variable(symbol) => Some(unsafe { address_of(symbol)?.cast::<isize>().read() }),
        }
    }
}
