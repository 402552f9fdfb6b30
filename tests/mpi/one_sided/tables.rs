//! The table that the ranks of a node share.

use std::thread;
use std::time::Duration;

use cobre_mpi::rma::SharedTable;
use cobre_mpi::testing::Job;
use cobre_mpi::{Error, MpiErrorClass, ReduceOp, catch_panic};

use super::on_two_nodes;
use crate::assert_refused;

#[test]
fn each_node_fills_one_table_and_all_ranks_get_it_or_none() {
    for (job, nodes) in [(Job::on(&[1, 3]), 1), (on_two_nodes(3), 2)] {
        job.run(|mpi| {
            let world = mpi.world();
            for len in [0, 5, 200_000] {
                let mut fills = 0;
                let table = SharedTable::<usize>::new(&world, len, |all| {
                    fills += 1;
                    thread::sleep(Duration::from_millis(10));
                    (0..).zip(all).for_each(|(index, entry)| *entry += index * index);
                })?;
                assert!(table.iter().copied().eq((0..len).map(|index| index * index)));
                assert_eq!(world.allreduce_scalar(fills, ReduceOp::Sum)?, nodes);
            }

            let missing = Error::NotFound("no inflow data".into());
            let fill = |_: &mut [u8]| if world.rank() == 0 { Err(missing.clone()) } else { Ok(()) };
            let failed = SharedTable::try_new(&world, 1, fill);
            if world.rank() == 0 {
                assert_eq!(failed.unwrap_err(), missing);
            } else {
                assert_refused(failed, MpiErrorClass::Other, "filling failed: no inflow data");
            }

            assert_refused(SharedTable::<u8>::new(&world, 1 << 46, |_| ()), MpiErrorClass::NoMem, "can spare");
            if world.size() > 1 {
                let differ = |made: cobre_mpi::Result<()>| assert_refused(made, MpiErrorClass::Arg, "tables differ");
                differ(SharedTable::<u8>::new(&world, world.rank() as usize, |_| ()).map(drop));
                differ(match world.rank() {
                    1 => SharedTable::<u64>::new(&world, 4, |_| ()).map(drop),
                    _ => SharedTable::<u8>::new(&world, 4, |_| ()).map(drop),
                });
            }
            Ok(())
        });
    }
}

#[test]
fn a_panic_while_filling_ends_the_job_even_if_it_is_caught() {
    Job::on(&[2]).expect_failure("it panicked").run(|mpi| {
        let _ = catch_panic(|| SharedTable::<u8>::new(&mpi.world(), 1, |_| panic!("in the middle")));
        unreachable!()
    });
}
