//! Checks that several operations share.

use crate::blocks::{Blocks, Fault, Index};
use crate::{Communicator, Error, MpiErrorClass, Result};

#[inline(always)]
pub(super) fn root(operation: &'static str, comm: &Communicator, root: i32) -> Result<()> {
    if (root as u32) < comm.size() as u32 { Ok(()) } else { Err(bad_root(operation, root, comm.size())) }
}

#[cold]
fn bad_root(operation: &str, root: i32, size: i32) -> Error {
    Error::invalid(MpiErrorClass::Root, operation, format_args!("root is {root}, but there are {size} ranks"))
}

/// A buffer whose length the other arguments fix.
#[inline(always)]
pub(super) fn length(operation: &'static str, buffer: &'static str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(bad_length(operation, buffer, actual, expected)) }
}

#[cold]
fn bad_length(operation: &str, buffer: &str, actual: usize, expected: usize) -> Error {
    let problem = format_args!("{buffer} has {actual} elements, but must have {expected}");
    Error::invalid(MpiErrorClass::Count, operation, problem)
}

/// The blocks of a buffer that MPI writes.
pub(super) fn written_blocks(
    operation: &'static str,
    buffer: &'static str,
    comm: &Communicator,
    blocks: Blocks<'_, impl Index>,
    len: usize,
) -> Result<()> {
    blocks.check_disjoint(comm.size() as usize, len).map_err(|fault| bad_blocks(operation, buffer, fault))
}

#[cold]
fn bad_blocks(operation: &str, buffer: &str, fault: Fault) -> Error {
    let class = match fault {
        Fault::Counts { .. } | Fault::Displacements { .. } | Fault::Negative { .. } => MpiErrorClass::Count,
        Fault::Outside { .. } | Fault::Overlap { .. } => MpiErrorClass::Buffer,
    };
    Error::invalid(class, operation, format_args!("for {buffer}, {fault}"))
}
