//! What the loaded library says it is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use semver::Version;

use crate::api;
use crate::api::origin::{BUILT_IN, FoundBy};

/// Who makes a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// Open MPI, under its own name or under another, such as Fujitsu's.
    OpenMpi,
    /// MPICH, under either of its ABIs.
    Mpich,
    /// MVAPICH.
    Mvapich,
    /// Intel MPI.
    Intel,
    /// This crate. It is the portable build's library for one process, for where there is no other.
    BuiltIn,
    /// Anyone else.
    Other,
}

/// An MPI library. It prints as its name and version, like "MPICH 4.0.2".
///
/// Its methods give what [`loaded`] found out, and make no MPI call.
#[derive(Clone, Debug)]
pub struct Library {
    vendor: Vendor,
    version: Version,
    standard: Version,
    description: String,
    file: Option<PathBuf>,
    found_by: Option<FoundBy>,
}

/// The library that this process runs on, which need not be the one that it was built with.
///
/// The first call asks `MPI_Get_library_version` and `MPI_Get_version`. Not collective: it works at any time, on any
/// thread.
///
/// In the portable build this loads the library. If none is installed, it is the [built-in](Vendor::BuiltIn) one. If
/// that cannot be used either, the result has no [`found_by`](Library::found_by), and [`Mpi::init`](crate::Mpi::init)
/// says why.
pub fn loaded() -> &'static Library {
    static LOADED: LazyLock<Library> = LazyLock::new(|| {
        let Ok(found_by) = api::load() else {
            return Library::described_as("no MPI library".into(), Version::new(0, 0, 0));
        };
        let mut text = vec![0; api::LONGEST_DESCRIPTION];
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: both calls are allowed at any time, take no handle, and have room for their answers.
        unsafe {
            let _ = api::MPI_Get_library_version(text.as_mut_ptr().cast(), &mut 0);
            let _ = api::MPI_Get_version(&mut major, &mut minor);
        }
        let library = Library::described_as(api::text_of(&text), Version::new(major as u64, minor as u64, 0));
        if library.description == BUILT_IN {
            return Library { vendor: Vendor::BuiltIn, found_by: Some(found_by), ..library };
        }
        // Every library that is made from Open MPI has this symbol, since `mpi.h` refers to it.
        let is_open_mpi = api::library_exports(c"ompi_mpi_comm_world");
        let vendor = if is_open_mpi { Vendor::OpenMpi } else { library.vendor };
        Library { vendor, file: api::loaded_file(), found_by: Some(found_by), ..library }
    });
    &LOADED
}

/// How to recognise a vendor, and what to call it.
struct KnownVendor {
    vendor: Vendor,
    /// What the library's description starts with.
    prefix: &'static str,
    name: &'static str,
}

const KNOWN_VENDORS: [KnownVendor; 4] = [
    KnownVendor { vendor: Vendor::OpenMpi, prefix: "Open MPI", name: "Open MPI" },
    KnownVendor { vendor: Vendor::Mpich, prefix: "MPICH", name: "MPICH" },
    KnownVendor { vendor: Vendor::Mvapich, prefix: "MVAPICH", name: "MVAPICH" },
    KnownVendor { vendor: Vendor::Intel, prefix: "Intel(R) MPI", name: "Intel MPI" },
];

/// Reads the first word that is like `4.0.2` or `v5.0.0rc12`. A number that is missing is 0.
fn version_in(description: &str) -> Version {
    let mut words = description.split_whitespace().map(|word| word.trim_start_matches('v'));
    let word = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit())).unwrap_or_default();
    let dotted = word.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let mut numbers = dotted.split('.').map(|number| number.parse().unwrap_or(0));
    let major = numbers.next().unwrap_or(0);
    let minor = numbers.next().unwrap_or(0);
    let patch = numbers.next().unwrap_or(0);
    Version::new(major, minor, patch)
}

fn vendor_named_in(description: &str) -> Option<&'static KnownVendor> {
    KNOWN_VENDORS.iter().find(|known| description.starts_with(known.prefix))
}

impl Library {
    pub(crate) fn described_as(description: String, standard: Version) -> Self {
        let vendor = vendor_named_in(&description).map_or(Vendor::Other, |known| known.vendor);
        Self { vendor, version: version_in(&description), standard, description, file: None, found_by: None }
    }

    /// Whether the library goes by its vendor's name, so that its version is one of that vendor's.
    pub(super) fn has_its_vendors_name(&self) -> bool {
        vendor_named_in(&self.description).is_some_and(|known| known.vendor == self.vendor)
    }

    /// Who makes the library.
    pub fn vendor(&self) -> Vendor {
        self.vendor
    }

    /// The library's own version, such as 4.1.4 for Open MPI 4.1.4.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The version of the standard that the library claims (`MPI_Get_version`). [`procedures`](super::procedures)
    /// tells what it really has.
    pub fn standard_version(&self) -> &Version {
        &self.standard
    }

    /// All that the library says about itself (`MPI_Get_library_version`), which is often several lines.
    #[doc(alias = "MPI_Get_library_version")]
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The file that the library was loaded from. The built-in one has none.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// How the library was chosen, or `None` if the portable build found none.
    pub fn found_by(&self) -> Option<FoundBy> {
        self.found_by
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Version { major, minor, patch, .. } = self.version;
        match vendor_named_in(&self.description) {
            Some(KnownVendor { name, .. }) if patch == 0 => write!(f, "{name} {major}.{minor}"),
            Some(KnownVendor { name, .. }) => write!(f, "{name} {major}.{minor}.{patch}"),
            None => f.write_str(self.description.lines().next().unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_give_vendor_and_version() {
        for (description, vendor, name) in [
            ("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4", Vendor::OpenMpi, "Open MPI 4.1.4"),
            ("Open MPI v5.0.0rc12, package: x", Vendor::OpenMpi, "Open MPI 5.0"),
            ("MPICH Version:\t4.0.2\nMPICH Release date: Thu Apr  7", Vendor::Mpich, "MPICH 4.0.2"),
            ("MPICH Version: 4.1b1", Vendor::Mpich, "MPICH 4.1"),
            ("MVAPICH2 Version      :\t2.3.7", Vendor::Mvapich, "MVAPICH 2.3.7"),
            ("Intel(R) MPI Library 2021.11 for Linux* OS", Vendor::Intel, "Intel MPI 2021.11"),
            ("MPI VERSION : CRAY MPICH version 8.1.28\nmore", Vendor::Other, "MPI VERSION : CRAY MPICH version 8.1.28"),
            ("", Vendor::Other, ""),
        ] {
            let library = Library::described_as(description.into(), Version::new(3, 1, 0));
            assert_eq!((library.vendor(), library.to_string()), (vendor, name.into()));
        }
    }
}
