//! Invalid parameters.

use cobre_mpi::rma::Window;
use cobre_mpi::{Communicator, ReduceOp, Result};

use super::other;

pub fn short_buffer(world: &Communicator, wrong: bool) -> Result<()> {
    let room = if wrong { 1 } else { 2 };
    world.allgather(&[1], &mut vec![0; room])
}

pub fn invalid_rank(world: &Communicator, wrong: bool) -> Result<()> {
    let next = if wrong { world.rank() + 1 } else { (world.rank() + 1) % world.size() };
    world.sendrecv(&[1], next, 0, &mut [0], other(world), 0).map(drop)
}

pub fn invalid_tag(world: &Communicator, wrong: bool) -> Result<()> {
    let tag = if wrong { -5 } else { 5 };
    world.sendrecv(&[1], other(world), tag, &mut [0], other(world), tag).map(drop)
}

pub fn invalid_root(world: &Communicator, wrong: bool) -> Result<()> {
    let last = if wrong { world.size() } else { world.size() - 1 };
    world.broadcast(&mut [1], last)
}

pub fn invalid_operator(world: &Communicator, wrong: bool) -> Result<()> {
    let op = if wrong { ReduceOp::BitwiseOr } else { ReduceOp::Max };
    world.allreduce_scalar(1.5, op).map(drop)
}

pub fn invalid_offset(world: &Communicator, wrong: bool) -> Result<()> {
    let offset = if wrong { 4 } else { 3 };
    Window::allocate(world, 4)?.fence(|epoch| epoch.put(&[1], other(world), offset))
}

pub fn invalid_grid(world: &Communicator, wrong: bool) -> Result<()> {
    let dims = if wrong { [2, 2] } else { [2, 1] };
    world.cart_create(&dims, &[false; 2], false).map(drop)
}

pub fn invalid_type(world: &Communicator, _: bool) -> Result<()> {
    #[cfg(mistake = "invalid_type")]
    let mut text = [String::from("text")];
    #[cfg(not(mistake = "invalid_type"))]
    let mut text = *b"text";
    world.broadcast(&mut text, 0)
}

pub fn freed_communicator(world: &Communicator, _: bool) -> Result<()> {
    let copy = world.duplicate()?;
    #[cfg(mistake = "freed_communicator")]
    drop(copy);
    copy.barrier()
}

pub fn null_communicator(world: &Communicator, _: bool) -> Result<()> {
    let color = if world.rank() == 0 { 0 } else { Communicator::UNDEFINED };
    let first = world.split(color, 0)?;
    #[cfg(mistake = "null_communicator")]
    first.barrier()?;
    first.map_or(Ok(()), |first| first.barrier())
}

pub fn freed_window(world: &Communicator, _: bool) -> Result<()> {
    let mut window = Window::allocate(world, 1)?;
    #[cfg(mistake = "freed_window")]
    window.close()?;
    window.fence(|epoch| epoch.put(&[1], other(world), 0))
}
