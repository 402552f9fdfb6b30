//! The crate's own environment variables.

use std::env;

const PREFIX: &str = "COBRE_MPI_";

/// With 0, the processes that a launcher has started may each be a job of one rank.
pub(crate) const REQUIRE_MATCHING_LAUNCHER: &str = "COBRE_MPI_REQUIRE_MATCHING_LAUNCHER";

/// The mark that a rank leaves in the environment of the programs that it starts.
pub(crate) const INITIALIZED_BY: &str = "COBRE_MPI_INITIALIZED_BY";

/// The variables that a running program reads, without [`PREFIX`].
const AT_RUN_TIME: &[&str] = &[
    "ACCELERATE",
    "CHECK",
    "CHECK_TIMEOUT",
    "DEBUG_RANK",
    "DEFECTS",
    "LIBRARY",
    "PROFILE",
    "REQUIRE_MATCHING_LAUNCHER",
    "STOP_MARGIN",
    "TIME_LIMIT",
    "TRACE",
];

/// The variables of the build, the test harness, the doctor and the scripts, and those that the crate itself sets.
const OTHERS: &[&str] = &[
    "BUILT_FOR",
    "C_FLAGS",
    "DOCTOR_FOLDER",
    "INITIALIZED_BY",
    "ISOLATED",
    "LAUNCHER",
    "LIB_DIR",
    "MAX_VERSION",
    "MPIEXEC",
    "SPAWN_FILE",
    "TEST_CROWDED",
    "TEST_FOLDER",
    "TEST_INDEX",
    "TEST_OVERLAP",
];

/// The value of a variable that switches something on or off. `None` if it is neither.
pub(crate) fn parse_switch(text: &str) -> Option<bool> {
    match &*text.trim().to_lowercase() {
        "" | "0" | "false" | "no" | "off" => Some(false),
        "1" | "true" | "yes" | "on" => Some(true),
        _ => None,
    }
}

/// A warning for each variable that looks like one of ours, but is not.
pub(crate) fn warnings_about_unknown_variables() -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        let is_known =
            name.strip_prefix(PREFIX).is_some_and(|rest| AT_RUN_TIME.contains(&rest) || OTHERS.contains(&rest));
        if name.to_uppercase().starts_with(PREFIX) && !is_known {
            let known = AT_RUN_TIME.join(", ");
            warnings.push(format!("{name:.60} is set, but means nothing. After {PREFIX} comes one of {known}."));
        }
    }
    warnings
}
