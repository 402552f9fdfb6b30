//! The library that was loaded, and the addresses of its procedures.

use std::ffi::{CStr, CString, c_void};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::family::{self, Family};
use super::generated::{PROCEDURES, SYMBOLS, values};
use super::search::{self, Found};
use super::tables::TABLES;
use super::{addresses, handles, intel, launchers, macros, statuses};
use crate::api::abi::address_of;
use crate::api::error::{Error, FeatureLevelError};
use crate::api::origin::FoundBy;
use crate::api::procedure::{Procedure, Provision};

/// What to look up for the entry of [`PROCEDURES`] with the same index.
pub(super) struct Symbol {
    pub(super) name: &'static CStr,
    /// The index of the narrow twin, if it is a `_c` procedure that can be narrowed.
    pub(super) twin: Option<usize>,
}

pub(super) struct Loaded {
    pub(super) found_by: FoundBy,
    pub(super) family: Family,
    pub(super) launcher: Option<String>,
    pub(super) has_large_counts: bool,
    pub(super) procedures: Vec<Procedure>,
    pub(super) stand_in_constants: Vec<&'static str>,
}

/// The first call loads a library, or fails for good.
#[inline]
pub(super) fn get() -> Result<&'static Loaded, Error> {
    static LOADED: LazyLock<Result<Loaded, String>> = LazyLock::new(|| search::load().map(bind));
    LOADED.as_ref().map_err(|reason| Error::NoLibrary { reason })
}

/// The address of the procedure with that index in [`PROCEDURES`].
#[inline(always)]
pub(super) fn procedure_at(index: usize) -> Result<*mut c_void, Error> {
    loop {
        let address = TABLES.procedures[index].load(Acquire);
        if !address.is_null() {
            return Ok(address);
        }
        load_for(index)?;
    }
}

/// It succeeds only if the procedure then has an address.
#[cold]
#[inline(never)]
fn load_for(index: usize) -> Result<(), Error> {
    let Procedure { name, since, .. } = get()?.procedures[index];
    if TABLES.procedures[index].load(Acquire).is_null() {
        return Err(FeatureLevelError { procedure: name, since }.into());
    }
    Ok(())
}

#[inline]
pub(super) fn is_narrowed(index: usize) -> bool {
    get().is_ok_and(|library| library.procedures[index].provision == Provision::Narrowed)
}

/// Decides how each procedure is provided, by the rules of the linked build.
fn bind(Found { file, identity, found_by }: Found) -> Loaded {
    if identity.is_intel {
        intel::load_its_libfabric(&file);
    }
    let family = identity.family;
    family::choose(family, identity.version);
    handles::fill_table();
    addresses::fill_table();
    statuses::fill_table();

    let found =
        Vec::from_iter(PROCEDURES.iter().zip(&SYMBOLS).map(|(procedure, symbol)| look_up(procedure, symbol, family)));
    let is_large_count = |procedure: &Procedure| procedure.name.ends_with("_c") && procedure.since == Some((4, 0));
    let has_large_counts =
        PROCEDURES.iter().zip(&found).all(|(procedure, found)| found.is_some() || !is_large_count(procedure));

    let mut procedures = PROCEDURES.to_vec();
    for (index, procedure) in procedures.iter_mut().enumerate() {
        let twin = SYMBOLS[index].twin;
        procedure.provision = match found[index] {
            Some(Export { address, provision }) if has_large_counts || twin.is_none() => {
                TABLES.procedures[index].store(address, Release);
                provision
            }
            _ if twin.is_some_and(|twin| found[twin].is_some()) => Provision::Narrowed,
            _ => Provision::Missing,
        };
    }
    // The predefined callbacks are our own.
    let lacked = values::ALL.iter().filter(|constant| !constant.name.ends_with("_FN") && constant.own().is_none());
    let stand_in_constants = lacked.map(|constant| constant.name).collect();
    let launcher = launchers::installed_with(&file, family);
    Loaded { found_by, family, launcher, has_large_counts, procedures, stand_in_constants }
}

#[derive(Clone, Copy)]
struct Export {
    address: *mut c_void,
    provision: Provision,
}

/// It looks in the whole process, so that a profiler's function comes before the library's.
fn look_up(procedure: &Procedure, symbol: &Symbol, family: Family) -> Option<Export> {
    let name = procedure.name;
    // The standard ABI has none of these, but its library may rest on one that has them for other handles.
    let is_for_fortran = name.ends_with("_c2f") || name.ends_with("_f2c");
    if procedure.provision != Provision::Native || (family == Family::Standard && is_for_fortran) {
        return None;
    }
    if let Some(address) = macros::address_of_macro(name).or_else(|| address_of(symbol.name)) {
        return Some(Export { address, provision: Provision::Native });
    }
    // Of all `MPIX_` names, only the persistent collectives are known to mean what was later standardised.
    if family != Family::OpenMpi || !name.ends_with("_init") {
        return None;
    }
    let address = address_of(&CString::new(name.replacen("MPI_", "MPIX_", 1)).ok()?)?;
    Some(Export { address, provision: Provision::Extension })
}
