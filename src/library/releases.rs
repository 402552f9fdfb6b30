//! Which releases a library must be taken for, when we have not tried that library itself.

use semver::{Version, VersionReq};

use super::identity::{Library, Vendor, loaded};

/// The newest series of each vendor that `docs/releases.md` or `docs/libraries.md` has evidence for.
const NEWEST_TRIED: [(Vendor, Version); 4] = [
    (Vendor::OpenMpi, Version::new(5, 0, u64::MAX)),
    (Vendor::Mpich, Version::new(5, 0, u64::MAX)),
    (Vendor::Mvapich, Version::new(4, 1, u64::MAX)),
    (Vendor::Intel, Version::new(2021, 19, u64::MAX)),
];

/// Whether the loaded library is one of these releases, or could have inherited something from one.
///
/// A later release, or one under another name, may be any release of its family. A library of no known family may be
/// any release at all.
pub(super) fn may_be(releases: &[(Vendor, &str)]) -> bool {
    releases.iter().any(|&(vendor, range)| is_or_may_be(loaded(), vendor, range))
}

fn is_or_may_be(library: &Library, vendor: Vendor, range: &str) -> bool {
    if is_tried(library) {
        let range = VersionReq::parse(range).expect("a range of versions");
        return vendor == library.vendor() && range.matches(library.version());
    }
    match library.vendor() {
        Vendor::OpenMpi => vendor == Vendor::OpenMpi,
        Vendor::Mpich | Vendor::Mvapich | Vendor::Intel => vendor != Vendor::OpenMpi,
        Vendor::BuiltIn => false,
        Vendor::Other => true,
    }
}

fn is_tried(library: &Library) -> bool {
    // MVAPICH2 is made from a much older MPICH than the MVAPICH that was tried.
    let is_old_mvapich = library.vendor() == Vendor::Mvapich && library.version().major < 4;
    let is_later =
        NEWEST_TRIED.iter().any(|(vendor, newest)| *vendor == library.vendor() && library.version() > newest);
    library.has_its_vendors_name() && !is_later && !is_old_mvapich
}

#[test]
fn only_a_release_that_was_tried_is_cleared_of_a_defect() {
    let may_have = |description: &str, vendor, range| {
        is_or_may_be(&Library::described_as(description.into(), Version::new(3, 1, 0)), vendor, range)
    };
    assert!(may_have("Open MPI v4.1.4", Vendor::OpenMpi, "<5.0"));
    assert!(!may_have("Open MPI v5.0.12", Vendor::OpenMpi, "<5.0"));
    assert!(may_have("Open MPI v6.0.0", Vendor::OpenMpi, "<5.0"));
    assert!(may_have("Open MPI v10.4.0.03rtm4, package: IBM Spectrum MPI", Vendor::OpenMpi, "<5.0"));
    assert!(!may_have("Open MPI v6.0.0", Vendor::Mpich, "*"));
    assert!(!may_have("MPICH Version: 5.0.2", Vendor::Mpich, "~4.0"));
    assert!(may_have("MPICH Version: 5.1.0", Vendor::Mpich, "~4.0"));
    assert!(may_have("MVAPICH2 Version : 2.3.7", Vendor::Mpich, "<4.1.3"));
    assert!(may_have("MPI VERSION : CRAY MPICH version 8.1.28", Vendor::Intel, "=2021.4"));
}
