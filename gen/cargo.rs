//! What the build script reads from Cargo, and what it asks Cargo to watch.

use std::env;
use std::path::PathBuf;

/// A user's setting, trimmed; a blank one counts as unset. Changing it reruns the build script.
pub fn setting(name: &str) -> Option<String> {
    watch_variable(name);
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
}

pub fn watch_variable(name: &str) {
    println!("cargo::rerun-if-env-changed={name}");
}

#[cfg(not(feature = "portable"))]
pub fn watch_path(path: &std::path::Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

pub fn from_cargo(name: &str) -> String {
    env::var(name).expect("Cargo sets this for every build script")
}

pub fn out_dir() -> PathBuf {
    from_cargo("OUT_DIR").into()
}

pub fn targets_apple() -> bool {
    from_cargo("CARGO_CFG_TARGET_VENDOR") == "apple"
}
