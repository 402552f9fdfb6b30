//! Accelerated communicators. `tests/collectives` holds their results to the serial model.

mod bits;
mod settings;
mod waiting;
