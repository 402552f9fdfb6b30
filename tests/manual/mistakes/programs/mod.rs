//! Small programs for two ranks, each with one mistake and a right twin.
//!
//! A program makes its mistake if `wrong` is set. One that must not compile makes it with `--cfg mistake="NAME"`.

pub mod one_call;
pub mod one_rank;
pub mod several_ranks;

/// The other of the two ranks.
fn other(world: &cobre_mpi::Communicator) -> i32 {
    1 - world.rank()
}
