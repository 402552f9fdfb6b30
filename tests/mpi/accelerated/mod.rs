//! Accelerated communicators. `tests/collectives` holds their results to the serial model.

mod bits;
mod blocks;
mod no_memory;
mod programs;
mod settings;
mod waiting;
