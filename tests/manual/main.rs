//! Keeps the manual true: `README.md` and the pages in `docs`.

mod links;
mod mistakes;
mod pages;
mod procedures;
mod programs;
mod reports;
mod rustc;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
