//! A struct with padding in each kind of call, and reductions of `bool`.

use cobre_mpi::ops::{Allgather, Allreduce, RecvFrom, RecvVec, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, MpiErrorClass, ReduceOp, UserOp, scope};

#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::AnyBitPattern)]
#[repr(C)]
struct Cell {
    kind: u8,
    mass: f64,
    level: i16,
}

fn cells(rank: i32, len: usize) -> Vec<Cell> {
    Vec::from_iter((0..len).map(|index| Cell { kind: rank as u8, mass: index as f64, level: 1 }))
}

/// With and without acceleration, which combines and copies the elements itself.
fn jobs() -> [Job; 2] {
    [Job::on(&[1, 3]), Job::on(&[2]).env("COBRE_MPI_ACCELERATE", "1")]
}

#[test]
fn a_padded_struct_travels_in_every_mode() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let next = (world.rank() + 1) % world.size();
        let previous = (world.rank() + world.size() - 1) % world.size();
        for len in [1, 5000] {
            let own = cells(world.rank(), len);
            let mut arrived = vec![Cell::default(); len];
            scope(|s| {
                s.start(&world, RecvFrom::new(&mut arrived, previous, 0))?;
                s.start(&world, SendTo::new(&own, next, 0)).map(drop)
            })?;
            assert_eq!(arrived, cells(previous, len));

            let arriving = world.start(RecvVec::<Cell>::new(previous, 0))?;
            world.send(&own, next, 0)?;
            assert_eq!(arriving.wait()?.0, cells(previous, len));

            let room = vec![Cell::default(); len * world.size_usize()];
            let mut plan = world.persistent(Allgather::new(own, room))?;
            plan.run()?;
            assert_eq!(plan.buffers()?.1, Vec::from_iter((0..world.size()).flat_map(|rank| cells(rank, len))));
        }
        Ok(())
    });
}

#[test]
fn a_padded_struct_is_reduced() {
    for job in jobs() {
        job.run(|mpi| {
            let world = mpi.world();
            let merge = UserOp::commutative(|a: &Cell, b: &mut Cell| {
                *b = Cell { kind: a.kind.max(b.kind), mass: a.mass + b.mass, level: a.level + b.level };
            })?;
            let of_first = |ranks: i32, len| {
                let merged = |cell: Cell| Cell { mass: cell.mass * f64::from(ranks), level: ranks as i16, ..cell };
                Vec::from_iter(cells(ranks - 1, len).into_iter().map(merged))
            };
            for len in [1, 5000] {
                let own = cells(world.rank(), len);
                let mut result = vec![Cell::default(); len];
                world.allreduce(&own, &mut result, &merge)?;
                assert_eq!(result, of_first(world.size(), len));
                world.scan(&own, &mut result, &merge)?;
                assert_eq!(result, of_first(world.rank() + 1, len));
                result = own;
                scope(|s| s.start(&world, Allreduce::in_place(&mut result, &merge)).map(drop))?;
                assert_eq!(result, of_first(world.size(), len));
            }
            Ok(())
        });
    }
}

#[test]
fn a_padded_struct_lies_in_a_window_whose_phases_take_the_users_error() {
    #[derive(Debug)]
    enum Own {
        Mpi(Error),
        Refused,
    }
    impl From<Error> for Own {
        fn from(error: Error) -> Self {
            Self::Mpi(error)
        }
    }
    testing::run(&[1, 2], |mpi| {
        let world = mpi.world();
        let next = (world.rank() + 1) % world.size();
        let mut window = Window::<Cell>::allocate(&world, 3)?;
        let own = cells(world.rank(), 3);
        let refused = window.try_fence(|epoch| {
            epoch.put(&own, next, 0)?;
            Err::<(), _>(Own::Refused)
        });
        assert!(matches!(refused, Err(Own::Refused)));
        let mut read = [Cell::default(); 3];
        let too_far = window.try_passive(|epoch| {
            epoch.get(&mut read, next, 0)?;
            Ok(epoch.get(&mut [Cell::default()], next, 3)?)
        });
        assert!(matches!(too_far, Err(Own::Mpi(Error::Mpi { class: MpiErrorClass::Buffer, .. }))));
        assert_eq!(read, own[..]);
        Ok(())
    });
}

#[test]
fn flags_are_reduced_element_by_element() {
    for job in jobs() {
        job.run(|mpi| {
            let world = mpi.world();
            // The bits of an element's index say on which ranks it is true.
            let flags = |is_true: &dyn Fn(i32) -> bool| Vec::from_iter((0..1000).map(is_true));
            let own = flags(&|index| index >> world.rank() & 1 == 1);
            let mask = (1 << world.size()) - 1;
            for (op, expected) in [
                (ReduceOp::LogicalOr, flags(&|index| index & mask != 0)),
                (ReduceOp::LogicalAnd, flags(&|index| index & mask == mask)),
                (ReduceOp::LogicalXor, flags(&|index| (index & mask).count_ones() % 2 == 1)),
            ] {
                let mut result = vec![false; own.len()];
                world.allreduce(&own, &mut result, op)?;
                assert_eq!(result, expected);
                result.clone_from(&own);
                world.reduce_inplace(&mut result, op, 0)?;
                assert_eq!(result, if world.rank() == 0 { expected } else { own.clone() });
            }
            let sum = world.allreduce_scalar(true, ReduceOp::Sum);
            assert!(matches!(sum, Err(Error::Mpi { class: MpiErrorClass::Op, .. })));
            Ok(())
        });
    }
}

#[test]
fn another_ranks_bytes_make_no_invalid_flag() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            let flag = world.allreduce_scalar(false, ReduceOp::LogicalOr)?;
            assert_eq!(unsafe { (&raw const flag).cast::<u8>().read() }, 1);
        } else {
            world.allreduce_scalar(6_u8, ReduceOp::BitwiseOr)?;
        }
        Ok(())
    });
}
