//! Elements with padding, or with bytes that are not all valid.

use bytemuck::CheckedBitPattern;
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, MpiErrorClass};

use crate::assert_refused;

#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
#[repr(u8)]
enum Phase {
    Solid = 1,
    Liquid = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
#[repr(C)]
struct Cell {
    phase: Phase,
    mass: f64,
    is_wall: bool,
}

fn cell(number: i32) -> Cell {
    Cell { phase: [Phase::Solid, Phase::Liquid][number as usize % 2], mass: number.into(), is_wall: number % 3 == 0 }
}

fn arrive_as_they_were_sent(comm: &Communicator) -> TestResult {
    let own = cell(comm.rank());
    let all = Vec::from_iter((0..comm.size()).map(cell));
    assert_eq!(comm.broadcast_scalar(own, 1)?, cell(1));
    assert_eq!(comm.allgather_scalar(own)?, all);
    assert_eq!(comm.allgatherv_vec(&[own])?, all);
    assert_eq!(comm.alltoall_vecs(&vec![vec![own]; all.len()])?.into_vec(), all);
    assert_eq!(comm.scatterv_vec(&all, &vec![1; all.len()], 0)?, [own]);
    let mut flags = vec![true; comm.rank_usize()];
    comm.broadcast_vec(&mut flags, 1)?;
    assert_eq!(flags, [true]);
    match comm.rank() {
        0 => comm.send(&all, 1, 0)?,
        1 => assert_eq!(comm.recv_vec::<Cell>(0, 0)?.0, all),
        _ => {}
    }
    Ok(())
}

#[test]
fn structs_with_padding_bools_and_enums_arrive_as_they_were_sent() {
    testing::run(&[2, 3], |mpi| {
        arrive_as_they_were_sent(&mpi.world())?;
        arrive_as_they_were_sent(&mpi.world().accelerated()?)
    });
}

#[test]
fn an_invalid_value_is_an_error_and_the_next_message_is_unharmed() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            let mut cells = [[0_u8; size_of::<Cell>()]; 3];
            cells[0][0] = 1;
            cells[1][0] = 5;
            cells[2][0] = 2;
            world.send(&cells, 1, 0)?;
            world.send(&cells[..2], 1, 0)?;
            world.send(&[0xD800_u32], 1, 0)?;
            world.broadcast_scalar(2_u8, 0)?;
            world.allgatherv_vec(&[7_u8])?;
        } else {
            assert_refused(
                world.recv_vec::<Cell>(0, 0),
                MpiErrorClass::Type,
                "element 2 of what has arrived is no valid",
            );
            assert_eq!(world.recv_vec::<Cell>(0, 0)?.0[1], Cell { phase: Phase::Liquid, mass: 0.0, is_wall: false });
            assert_refused(world.recv_vec::<char>(0, 0), MpiErrorClass::Type, "no valid char");
            assert_refused(world.broadcast_scalar(false, 0), MpiErrorClass::Type, "no valid bool");
            assert_refused(world.allgatherv_vec(&[true]), MpiErrorClass::Type, "element 0");
        }
        Ok(())
    });
}

#[test]
fn checked_mode_knows_a_type_by_its_own_name_in_any_call() {
    Job::on(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            world.broadcast_scalar(1.5, 0)?;
            world.broadcast_scalar([1_u8; 3], 0)?;
            assert_refused(world.broadcast_scalar(cell(0), 0), MpiErrorClass::Arg, " Cell of 24 bytes");
        } else {
            world.broadcast(&mut [0.0], 0)?;
            world.broadcast(&mut [[0_u8; 3]], 0)?;
            assert_refused(world.broadcast_scalar([0.0; 3], 0), MpiErrorClass::Arg, " Cell of 24 bytes");
        }
        Ok(())
    });
}
