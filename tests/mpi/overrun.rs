//! A message that is longer than its buffer is a truncation error, and nothing is written outside the buffer.

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::ops::{Broadcast, RecvFrom, RecvLayout, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Error, InterCommunicator, Layout, MpiErrorClass, Result, Root, scope};

use crate::assert_refused;

const MESSAGE: usize = 1 << 20;
const SHORT_BUFFERS: [usize; 5] = [0, 1, 3000, 8 << 10, 64 << 10];
const LONG_BUFFER: usize = 256 << 10;
/// Choices of Open MPI's transports.
const SHARED_MEMORY: &str = "^tcp,openib,ofi,uct,usnic";
const LOOPBACK: &str = "self,tcp";

/// Lends `receive` a buffer of `len` bytes, with room behind it for a whole message.
#[track_caller]
fn assert_truncated(len: usize, receive: impl FnOnce(&mut [u8]) -> Result<()>) {
    let mut memory = vec![0; 64 + MESSAGE];
    let result = receive(&mut memory[64..][..len]);
    assert!(memory[..64].iter().chain(&memory[64 + len..]).all(|byte| *byte == 0), "a buffer of {len} was overrun");
    assert_refused(result, MpiErrorClass::Truncate, "");
}

/// Every kind of receive. `nonblocking` says whether to try those that are.
fn receive_in_every_way(world: &Communicator, peer: i32, len: usize, nonblocking: bool) -> Result<()> {
    let message = vec![1_u8; MESSAGE];
    let whole = Layout::strided(0, 1, len, len)?;
    let with_a_message = |receive: &dyn Fn(&mut [u8]) -> Result<()>| {
        scope(|s| {
            s.start(world, SendTo::new(&message, peer, 0))?;
            assert_truncated(len, receive);
            Ok(())
        })
    };
    with_a_message(&|buffer| world.recv(buffer, peer, 0).map(drop))?;
    with_a_message(&|buffer| world.recv_layout(buffer, &whole, peer, 0).map(drop))?;
    assert_truncated(len, |buffer| world.sendrecv(&message, peer, 0, buffer, peer, 0).map(drop));
    if !nonblocking {
        return Ok(());
    }
    with_a_message(&|buffer| scope(|s| s.start(world, RecvFrom::new(buffer, peer, 0))?.wait().map(drop)))?;
    with_a_message(&|buffer| scope(|s| s.start(world, RecvLayout::new(buffer, &whole, peer, 0)).map(drop)))?;
    // A plan owns its buffer, so here only the heap would show an overrun.
    let mut plan = world.persistent(RecvFrom::new(vec![0_u8; len], peer, 0))?;
    for _ in 0..2 {
        let sending = world.start(SendTo::new(message.clone(), peer, 0))?;
        assert_refused(plan.run(), MpiErrorClass::Truncate, "");
        sending.wait()?;
    }
    Ok(())
}

#[test]
fn no_receive_writes_past_its_buffer() {
    for is_checked in [false, true] {
        Job::on(&[1, 2]).env("COBRE_MPI_CHECK", is_checked.to_string()).run(|mpi| {
            let world = mpi.world();
            let peer = world.size() - 1 - world.rank();
            for len in SHORT_BUFFERS {
                receive_in_every_way(&world, peer, len, true)?;
            }
            let is_protected = is_checked || library::loaded().vendor() != Vendor::OpenMpi;
            Ok(receive_in_every_way(&world, peer, LONG_BUFFER, is_protected)?)
        });
    }
}

#[test]
fn messages_that_fit_arrive_whole_at_more_lengths_than_are_cached() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        for len in 0..3000_u16 {
            let message = Vec::from_iter(0..len / 2);
            let arriving = world.start(RecvFrom::new(vec![u16::MAX; len.into()], 0, 0))?;
            world.send(&message, 0, 0)?;
            let (buffer, status) = arriving.wait()?;
            let (filled, rest) = buffer.split_at(status.count as usize);
            assert!(filled == message && rest.iter().all(|element| *element == u16::MAX));
        }
        Ok(())
    });
}

#[test]
fn no_broadcast_writes_past_a_short_buffer() {
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI overruns, and only checked mode finds such a mismatch elsewhere");
    }
    for (len, root_len) in [(8 << 10, 64 << 10), (100, 5000), (60_000, MESSAGE)] {
        for (is_blocking, transports) in
            [(true, SHARED_MEMORY), (false, SHARED_MEMORY), (true, LOOPBACK), (false, LOOPBACK)]
        {
            let job = Job::on(&[2]).env("OMPI_MCA_btl", transports).env("OMPI_MCA_btl_tcp_if_include", "lo");
            // The ranks cannot go on after this, since the library may have left messages behind.
            job.expect_failure("the buffer is whole").run(|mpi| {
                let world = mpi.world();
                let broadcast = |data: &mut [u8]| {
                    if is_blocking {
                        return world.broadcast(data, 0);
                    }
                    scope(|s| s.start(&world, Broadcast::new(data, 0))?.wait().map(drop))
                };
                if world.rank() == 0 {
                    let _ = broadcast(&mut vec![1; root_len]);
                    return Ok(world.recv(&mut [0], 1, 0).map(drop)?);
                }
                let mut memory = vec![0; MESSAGE];
                let result = broadcast(&mut memory[..len]);
                assert!(memory[len..].iter().all(|byte| *byte == 0), "a buffer of {len} was overrun");
                assert!(matches!(result, Err(Error::Mpi { .. })), "{result:?}");
                Err("the buffer is whole".into())
            });
        }
    }
}

#[test]
fn no_broadcast_between_two_groups_writes_past_a_short_buffer() {
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI overruns, and only checked mode finds such a mismatch elsewhere");
    }
    Job::on(&[2]).expect_failure("the buffer is whole").run(|mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let inter = InterCommunicator::new(&world, &all.include(&[0])?, &all.include(&[1])?)?.unwrap();
        if world.rank() == 0 {
            let _ = inter.broadcast(&mut vec![1_u8; 60 << 10], Root::Local(0));
            return Ok(world.recv(&mut [0], 1, 0).map(drop)?);
        }
        let mut memory = vec![0_u8; 60 << 10];
        let result = inter.broadcast(&mut memory[..8 << 10], Root::Remote(0));
        assert!(result.is_err() && memory[8 << 10..].iter().all(|byte| *byte == 0));
        Err("the buffer is whole".into())
    });
}
