//! Accelerated communicators. `tests/collectives` holds their results to the serial model.

mod bits;
mod blocks;
mod no_memory;
mod nonblocking;
mod programs;
mod settings;
mod waiting;
