//! What a cluster brings: ranks that die, little shared memory, long runs, several hosts and Slurm.
//! The ignored tests each need the surroundings that their script makes.
#![allow(clippy::undocumented_unsafe_blocks)]

mod faults;
mod hosts;
mod slurm;
mod soak;
mod stopping;
