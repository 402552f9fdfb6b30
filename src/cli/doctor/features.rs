//! What the library has, and what the safe layer makes up for.

use serde::{Deserialize, Serialize};

use crate::api::{HAS_LARGE_COUNT, PROCEDURES, Provision};
use crate::{ThreadLevel, library};

#[derive(Deserialize, Serialize)]
pub(super) struct Feature {
    pub(super) name: String,
    pub(super) provision: String,
}

fn has(name: &str) -> bool {
    PROCEDURES.iter().any(|procedure| procedure.name == name && procedure.provision != Provision::Missing)
}

/// MPI is initialised, having been asked for the highest level.
pub(super) fn all(level: ThreadLevel) -> Vec<Feature> {
    let persistent = ["MPI_Allreduce_init", "MPI_Gather_init", "MPI_Scatter_init"];
    let trusted = persistent.map(|name| has(name) && library::trusts_persistent(name));
    let emulated = if trusted.contains(&true) { "partly_emulated" } else { "emulated" };
    let features = [
        ("large_counts", HAS_LARGE_COUNT, "emulated"),
        ("persistent_collectives", !trusted.contains(&false), emulated),
        ("calls_from_any_thread", level == ThreadLevel::Multiple, "missing"),
        ("sessions", has("MPI_Session_init"), "missing"),
        ("partitioned_messages", has("MPI_Psend_init"), "missing"),
    ];
    let feature = |(name, is_native, otherwise): (&str, bool, &str)| Feature {
        name: name.into(),
        provision: if is_native { "native" } else { otherwise }.into(),
    };
    features.map(feature).into()
}
