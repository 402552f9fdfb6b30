//! What the library has, and what the safe layer makes up for.

use crate::api::Provision;
use crate::base::{json, wire};
use crate::library;
use crate::lifecycle::ThreadLevel;

pub(super) struct Feature {
    pub(super) name: String,
    pub(super) provision: String,
}

wire::for_struct!(Feature { name, provision });
json::for_struct!(Feature { name, provision });

impl Feature {
    fn new(name: &str, provision: &str) -> Self {
        Self { name: name.into(), provision: provision.into() }
    }
}

fn has(name: &str) -> bool {
    library::procedures().iter().any(|procedure| procedure.name == name && procedure.provision != Provision::Missing)
}

/// The features that the report lists. MPI must be initialised, and `level` is the highest that it grants.
pub(super) fn all(level: ThreadLevel) -> Vec<Feature> {
    let native_or_missing = |is_native: bool| if is_native { "native" } else { "missing" };
    vec![
        Feature::new("large_counts", if library::has_large_counts() { "native" } else { "emulated" }),
        Feature::new("persistent_collectives", persistent_collectives()),
        Feature::new("calls_from_any_thread", native_or_missing(level == ThreadLevel::Multiple)),
        Feature::new("sessions", native_or_missing(has("MPI_Session_init"))),
        Feature::new("partitioned_messages", native_or_missing(has("MPI_Psend_init"))),
    ]
}

fn persistent_collectives() -> &'static str {
    let names = ["MPI_Allreduce_init", "MPI_Gather_init", "MPI_Scatter_init"];
    let native = names.into_iter().filter(|name| has(name) && library::trusts_persistent(name)).count();
    if native == names.len() {
        "native"
    } else if native > 0 {
        "partly_emulated"
    } else {
        "emulated"
    }
}
