//! Mistakes that one rank makes by itself: leaks, the life of requests and epochs, and buffers that are still in use.

use std::mem;

use cobre_mpi::ops::{Barrier, RecvFrom, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::{Communicator, LockType, Result, SharedWindow, scope};

use super::other;

pub fn leaked_communicator(world: &Communicator, wrong: bool) -> Result<()> {
    let copy = world.duplicate()?;
    if wrong {
        mem::forget(copy);
    }
    Ok(())
}

pub fn leaked_request(world: &Communicator, wrong: bool) -> Result<()> {
    let sending = world.start(SendTo::new(vec![1], other(world), 0))?;
    world.recv(&mut [0], other(world), 0)?;
    if wrong {
        mem::forget(sending);
        return Ok(());
    }
    sending.wait().map(drop)
}

pub fn missing_wait(world: &Communicator, wrong: bool) -> Result<()> {
    let arriving = world.start(RecvFrom::new(vec![0], other(world), 0))?;
    world.send(&[1], other(world), 0)?;
    if !wrong {
        arriving.wait()?;
    }
    Ok(())
}

pub fn missing_start(world: &Communicator, wrong: bool) -> Result<()> {
    let comm = world.duplicate()?;
    if comm.rank() == 0 {
        return comm.send(&[1], 1, 0);
    }
    let mut plan = comm.persistent(RecvFrom::new(vec![0], 0, 0))?;
    if !wrong {
        plan.start()?;
    }
    plan.wait().map(drop)
}

pub fn second_start(world: &Communicator, wrong: bool) -> Result<()> {
    let mut plan = world.persistent(Barrier)?;
    plan.start()?;
    if !wrong {
        plan.wait()?;
    }
    plan.start()?;
    plan.wait()
}

pub fn second_wait(world: &Communicator, _: bool) -> Result<()> {
    let barrier = world.start(Barrier)?;
    #[cfg(mistake = "second_wait")]
    barrier.wait()?;
    barrier.wait()
}

pub fn missing_epoch(world: &Communicator, _: bool) -> Result<()> {
    let mut window = Window::allocate(world, 1)?;
    #[cfg(mistake = "missing_epoch")]
    window.put(&[1], other(world), 0)?;
    window.passive(|epoch| epoch.put(&[1], other(world), 0))
}

pub fn second_epoch(world: &Communicator, _: bool) -> Result<()> {
    let mut window = Window::allocate(world, 1)?;
    window.fence(|epoch| {
        #[cfg(mistake = "second_epoch")]
        window.passive(|_| Ok(()))?;
        epoch.put(&[1], other(world), 0)
    })
}

pub fn second_lock(world: &Communicator, wrong: bool) -> Result<()> {
    let window = SharedWindow::<u8>::allocate(world, 1)?;
    let first = window.lock(LockType::Shared, 0)?;
    if !wrong {
        drop(first);
    }
    window.lock(LockType::Shared, 0).map(drop)
}

pub fn write_while_sending(world: &Communicator, _: bool) -> Result<()> {
    let mut data = [1];
    scope(|s| {
        s.start(world, SendTo::new(&data, other(world), 0))?;
        #[cfg(mistake = "write_while_sending")]
        data.fill(2);
        world.recv(&mut [0], other(world), 0)
    })?;
    data.fill(2);
    Ok(())
}

pub fn read_while_receiving(world: &Communicator, _: bool) -> Result<()> {
    let mut data = [0];
    scope(|s| {
        let arriving = s.start(world, RecvFrom::new(&mut data, other(world), 0))?;
        world.send(&[1], other(world), 0)?;
        #[cfg(mistake = "read_while_receiving")]
        assert_eq!(data, [1]);
        arriving.wait().map(drop)
    })?;
    assert_eq!(data, [1]);
    Ok(())
}

pub fn read_while_getting(world: &Communicator, _: bool) -> Result<()> {
    let mut data = [1];
    Window::allocate(world, 1)?.fence(|epoch| {
        epoch.get(&mut data, other(world), 0)?;
        #[cfg(mistake = "read_while_getting")]
        assert_eq!(data, [0]);
        Ok(())
    })?;
    assert_eq!(data, [0]);
    Ok(())
}
