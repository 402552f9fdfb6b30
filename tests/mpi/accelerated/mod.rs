//! Accelerated communicators. `tests/collectives` holds their results to the serial model.

mod bits;
mod no_memory;
mod settings;
mod waiting;
