//! The library that was loaded, and the addresses of its procedures.

use std::ffi::{CString, c_void};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::family::{self, Family};
use super::generated::list::{NARROW_TWINS, PROCEDURES};
use super::generated::values;
use super::search::{self, Found};
use super::tables::TABLES;
use super::{addresses, built_in, handles, macros, statuses};
use crate::api::abi::address_of;
use crate::api::error::{Error, FeatureLevelError};
use crate::api::origin::FoundBy;
use crate::api::procedure::Procedure;
use crate::api::provision::{self, Provision};

pub(super) struct Loaded {
    pub(super) found_by: FoundBy,
    pub(super) family: Family,
    pub(super) launcher: Option<String>,
    pub(super) has_large_counts: bool,
    pub(super) procedures: Vec<Procedure>,
    pub(super) stand_in_constants: Vec<&'static str>,
}

static IS_BUILT_IN: AtomicBool = AtomicBool::new(false);

/// Whether the built-in library has been chosen. Asking loads none.
pub(super) fn is_built_in() -> bool {
    IS_BUILT_IN.load(Relaxed)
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

#[inline(always)]
pub(super) fn is_narrowed(index: usize) -> bool {
    if TABLES.is_narrowed[index].load(Relaxed) {
        return true;
    }
    TABLES.procedures[index].load(Relaxed).is_null() && is_narrowed_once_loaded(index)
}

#[cold]
#[inline(never)]
fn is_narrowed_once_loaded(index: usize) -> bool {
    get().is_ok() && TABLES.is_narrowed[index].load(Relaxed)
}

/// Fills the tables, and decides how each procedure is provided.
fn bind(Found { family, version, found_by, launcher, is_built_in }: Found) -> Loaded {
    IS_BUILT_IN.store(is_built_in, Relaxed);
    family::choose(family, version);
    handles::fill_table();
    addresses::fill_table();
    statuses::fill_table();

    let mut exports = Vec::new();
    let mut has_large_counts = true;
    for procedure in PROCEDURES {
        let export = look_up(procedure, family);
        if export.is_none()
            && procedure.since.is_some_and(|since| provision::is_in_large_count_set(procedure.name, since))
        {
            has_large_counts = false;
        }
        exports.push(export);
    }

    let own = |index: usize| exports[index].map_or(Provision::Missing, |export| export.provision);
    let mut procedures = PROCEDURES.to_vec();
    for (index, procedure) in procedures.iter_mut().enumerate() {
        procedure.provision = provision::choose(own(index), NARROW_TWINS[index].map(own), has_large_counts);
        TABLES.is_narrowed[index].store(procedure.provision == Provision::Narrowed, Relaxed);
        if let Some(export) = exports[index]
            && export.provision == procedure.provision
        {
            TABLES.procedures[index].store(export.address, Release);
        }
    }
    // The predefined callbacks are our own.
    let lacked = values::ALL.iter().filter(|constant| !constant.name.ends_with("_FN") && constant.own().is_none());
    let stand_in_constants = lacked.map(|constant| constant.name).collect();
    Loaded { found_by, family, launcher, has_large_counts, procedures, stand_in_constants }
}

#[derive(Clone, Copy)]
struct Export {
    address: *mut c_void,
    provision: Provision,
}

/// It looks in the whole process, so that a profiler's function comes before the library's.
fn look_up(procedure: &Procedure, family: Family) -> Option<Export> {
    let name = procedure.name;
    // The standard ABI has none of these, but its library may rest on one that has them for other handles.
    let is_for_fortran = name.ends_with("_c2f") || name.ends_with("_f2c");
    if procedure.provision != Provision::Native || (family == Family::Standard && is_for_fortran) {
        return None;
    }
    let exported =
        |name: &str| if is_built_in() { built_in::address_of(name) } else { address_of(&CString::new(name).ok()?) };
    if let Some(address) = macros::address_of_macro(name).or_else(|| exported(name)) {
        return Some(Export { address, provision: Provision::Native });
    }
    if family != Family::OpenMpi {
        return None;
    }
    let address = exported(&provision::extension_name(name)?)?;
    Some(Export { address, provision: Provision::Extension })
}
