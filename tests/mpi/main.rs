//! The safe layer and the test harness, on the library that they were built with.
#![allow(clippy::undocumented_unsafe_blocks)]

mod accelerated;
mod arrays;
mod built_in;
mod checked;
mod collective_exchange;
mod collectives;
mod communicators;
#[cfg(feature = "ferrompi-requests")]
mod compat;
mod defects;
mod drop_order;
mod dropped_receives;
mod drops;
mod dynamic;
mod errors;
mod exact_sum;
mod failures;
mod files;
mod futures;
#[cfg(feature = "ndarray")]
mod grid;
mod grids;
mod groups;
mod harness;
mod hints;
mod hosted;
mod inter;
mod irregular;
mod layouts;
mod lifecycle;
#[cfg(feature = "serde")]
mod map;
mod memory;
mod messages;
mod mixing;
mod neighbors;
mod one_sided;
mod overrun;
mod padding;
mod panics;
mod recv_vec;
mod requests;
mod scalars;
mod sendable;
mod startup;
mod threads;
mod true_size;
mod user_ops;
#[cfg(feature = "ndarray")]
mod views;
mod windows;

use bytemuck::Pod;
use cobre_mpi::ops::Operation;
use cobre_mpi::{Communicator, Error, MpiErrorClass};

/// The ways to run an operation.
#[derive(Clone, Copy, Debug)]
enum Mode {
    Blocking,
    Nonblocking,
    Persistent,
}

const MODES: [Mode; 3] = [Mode::Blocking, Mode::Nonblocking, Mode::Persistent];

/// Runs an operation that has two buffers, and gives the one that it receives into. A plan runs two rounds.
fn run_in<T: Pod>(
    comm: &Communicator,
    mode: Mode,
    operation: impl Operation<Output = (Vec<T>, Vec<T>)>,
) -> cobre_mpi::Result<Vec<T>> {
    Ok(match mode {
        Mode::Blocking => comm.run(operation)?.1,
        Mode::Nonblocking => comm.start(operation)?.wait()?.1,
        Mode::Persistent => {
            let mut plan = comm.persistent(operation)?;
            plan.run()?;
            plan.run()?.1.to_vec()
        }
    })
}

#[track_caller]
fn assert_refused<T>(result: cobre_mpi::Result<T>, expected: MpiErrorClass, text: &str) {
    match result.err() {
        Some(Error::Mpi { class, message, .. }) if class == expected && message.contains(text) => {}
        other => panic!("expected {expected} with {text:?}, but got {other:?}"),
    }
}
