//! Calls that are each valid, but that do not go together.

use cobre_mpi::ops::SendTo;
use cobre_mpi::rma::Window;
use cobre_mpi::{Communicator, ReduceOp, Result};

use super::other;

pub fn long_message(world: &Communicator, wrong: bool) -> Result<()> {
    let room = if wrong { 1 } else { 2 };
    world.sendrecv(&[1, 2], other(world), 0, &mut vec![0; room], other(world), 0).map(drop)
}

pub fn other_type(world: &Communicator, wrong: bool) -> Result<()> {
    if world.rank() == 1 {
        world.recv(&mut [0_f32], 0, 0).map(drop)
    } else if wrong {
        world.send(&[1_i32], 1, 0)
    } else {
        world.send(&[1_f32], 1, 0)
    }
}

pub fn other_tag(world: &Communicator, wrong: bool) -> Result<()> {
    let expected = if wrong { world.rank() } else { other(world) };
    world.sendrecv(&[1], other(world), world.rank(), &mut [0], other(world), expected).map(drop)
}

pub fn other_communicator(world: &Communicator, wrong: bool) -> Result<()> {
    let copy = world.duplicate()?;
    if wrong && world.rank() == 0 { world.barrier() } else { copy.barrier() }
}

pub fn other_root(world: &Communicator, wrong: bool) -> Result<()> {
    let root = if wrong { world.rank() } else { 0 };
    world.broadcast(&mut [1], root)
}

pub fn other_operator(world: &Communicator, wrong: bool) -> Result<()> {
    let op = if wrong && world.rank() == 0 { ReduceOp::Max } else { ReduceOp::Sum };
    world.allreduce_scalar(1, op).map(drop)
}

pub fn receives_first(world: &Communicator, wrong: bool) -> Result<()> {
    if wrong || world.rank() == 0 {
        world.recv(&mut [0], other(world), 0)?;
        world.send(&[1], other(world), 0)
    } else {
        world.send(&[1], other(world), 0)?;
        world.recv(&mut [0], other(world), 0).map(drop)
    }
}

pub fn other_order(world: &Communicator, wrong: bool) -> Result<()> {
    if wrong && world.rank() == 0 {
        world.broadcast(&mut [1], 0)?;
        world.barrier()
    } else {
        world.barrier()?;
        world.broadcast(&mut [1], 0)
    }
}

pub fn missing_collective(world: &Communicator, wrong: bool) -> Result<()> {
    if wrong && world.rank() == 1 {
        return Ok(());
    }
    world.reduce_scalar(1, ReduceOp::Sum, 0).map(drop)
}

pub fn missing_fence(world: &Communicator, wrong: bool) -> Result<()> {
    let mut window = Window::allocate(world, 1)?;
    if !wrong || world.rank() == 0 {
        window.fence(|epoch| epoch.put(&[1], other(world), 0))?;
    }
    world.barrier()
}

pub fn sends_first(world: &Communicator, wrong: bool) -> Result<()> {
    if !wrong {
        return world.sendrecv(&[1], other(world), 0, &mut [0], other(world), 0).map(drop);
    }
    world.send(&[1], other(world), 0)?;
    world.recv(&mut [0], other(world), 0).map(drop)
}

/// The wrong program takes the first message to arrive for that of rank 0.
pub fn message_race(world: &Communicator, wrong: bool) -> Result<()> {
    let sending = world.start(SendTo::new(vec![world.rank()], 0, 0))?;
    if world.rank() == 0 {
        let mut by_rank = [[0]; 2];
        for (rank, place) in (0..).zip(&mut by_rank) {
            world.recv(place, if wrong { Communicator::ANY_SOURCE } else { rank }, 0)?;
        }
    }
    sending.wait().map(drop)
}

pub fn conflicting_puts(world: &Communicator, wrong: bool) -> Result<()> {
    let own = [world.rank()];
    let offset = if wrong { 0 } else { world.rank() as usize };
    Window::allocate(world, 2)?.fence(|epoch| epoch.put(&own, 0, offset))
}

pub fn store_during_put(world: &Communicator, _: bool) -> Result<()> {
    let mut window = Window::allocate(world, 1)?;
    window.local_mut().fill(2);
    window.fence(|epoch| {
        #[cfg(mistake = "store_during_put")]
        window.local_mut().fill(2);
        epoch.put(&[1], other(world), 0)
    })
}

/// The wrong program would hang if it were given an empty list.
pub fn other_input(world: &Communicator, wrong: bool) -> Result<()> {
    let given = Vec::from_iter(0..=world.rank());
    if wrong && given.is_empty() {
        return Ok(());
    }
    world.allreduce_scalar(given.iter().sum::<i32>(), ReduceOp::Sum).map(drop)
}
