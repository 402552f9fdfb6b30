//! The choice between native, narrowed and missing.
//!
//! The linked build makes it in the build script, which includes this file, and the portable build when it has loaded
//! a library. So the file imports nothing.
#![allow(dead_code, reason = "the crate and its build script each use a part")]

/// How a procedure is provided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provision {
    /// The library exports the procedure, or its header has the procedure as a macro.
    Native,
    /// The library has the procedure under another name, such as Open MPI 4.1's `MPIX_Allreduce_init`.
    Extension,
    /// A `_c` procedure that calls its narrow twin, or fails with [`CountOverflow`](super::Error::CountOverflow).
    Narrowed,
    /// The library lacks the procedure, or the build rules it out. A call returns
    /// [`FeatureLevelError`](super::FeatureLevelError).
    Missing,
}

/// How to provide a procedure.
///
/// `own` is how the library has the procedure itself. `twin` is how it has the narrow twin, if this is a `_c` procedure
/// that can be narrowed. A library with only a part of MPI 4.0's large-count set has none of them used.
pub(crate) fn choose(own: Provision, twin: Option<Provision>, has_large_counts: bool) -> Provision {
    match twin {
        None => own,
        Some(_) if has_large_counts && own != Provision::Missing => own,
        Some(Provision::Missing) => Provision::Missing,
        Some(_) => Provision::Narrowed,
    }
}

/// Whether a library must have this procedure in order to have large counts. `since` is its version of the standard.
pub(crate) fn is_in_large_count_set(name: &str, since: (u8, u8)) -> bool {
    name.ends_with("_c") && since == (4, 0)
}

/// The name under which a library may have a procedure as an extension.
///
/// Of all `MPIX_` names, only the persistent collectives are known to mean what was later standardised.
pub(crate) fn extension_name(name: &str) -> Option<String> {
    if name.ends_with("_init") { Some(name.replacen("MPI_", "MPIX_", 1)) } else { None }
}

#[test]
fn a_large_count_procedure_is_native_only_in_a_library_with_the_whole_set() {
    use Provision::{Extension, Missing, Narrowed, Native};
    assert_eq!(choose(Native, Some(Native), true), Native);
    assert_eq!(choose(Native, Some(Native), false), Narrowed);
    assert_eq!(choose(Missing, Some(Extension), true), Narrowed);
    assert_eq!(choose(Native, Some(Missing), false), Missing);
    assert_eq!(choose(Native, None, false), Native);
}
