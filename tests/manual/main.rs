//! Keeps the manual true: `README.md`, the pages in `docs`, and the reference's index of methods.

mod advice;
mod installing;
mod links;
mod methods;
mod mistakes;
mod pages;
mod procedures;
mod programs;
mod reports;
mod rustc;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
