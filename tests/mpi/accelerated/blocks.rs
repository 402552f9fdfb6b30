//! Blocks whose lengths only their two ends know.

use cobre_mpi::MpiErrorClass::Truncate;
use cobre_mpi::testing::{self, Job};

use super::no_memory::refuse;
use crate::assert_refused;

/// A long call is tried in each of its ways within this many calls.
const CALLS: usize = 10;

#[test]
fn a_block_may_be_shorter_than_its_place_and_one_that_is_longer_is_an_error() {
    testing::run(&[3], |mpi| {
        let fast = mpi.world().accelerated()?;
        let me = fast.rank();
        for len in [[3; CALLS], [20_000; CALLS]].concat() {
            let counts = [len as i32; 3];
            let displs = [0, len as i32, 2 * len as i32];
            // Rank 1 has room for an element too few, and rank 2 for one too many.
            let room = [len, len - 1, len + 1][me as usize];
            let mut recv = vec![-1; room];
            let scattered = fast.scatterv(&vec![7; 3 * len], &counts, &displs, &mut recv, 0);
            if me == 1 {
                assert_refused(scattered, Truncate, &format!("rank 0 has sent {} bytes", 4 * len));
            } else {
                scattered?;
            }
            assert_eq!(recv.iter().filter(|value| **value == 7).count(), if me == 1 { 0 } else { len });

            let mut all = vec![-1; 3 * len + 1];
            let gathered = fast.gatherv(&vec![me; room], &mut all, &counts, &displs, 0);
            if me == 0 {
                assert_refused(gathered, Truncate, "rank 2 has sent");
                assert_eq!(all, [vec![0; len], vec![1; len - 1], vec![-1; len + 2]].concat());
            } else {
                gathered?;
            }
        }
        Ok(())
    });
}

#[test]
fn if_one_rank_may_no_longer_read_the_others_memory_all_take_another_way() {
    // The library must not try such reads either.
    let job = Job::on(&[2]).env("UCX_TLS", "self,posix").env("I_MPI_SHM_CMA", "0").env("MPIR_CVAR_CH4_CMA_ENABLE", "0");
    job.run(|mpi| {
        let fast = mpi.world().accelerated()?;
        for (len, is_refused) in [(10_000, false), (40_000, true)] {
            if is_refused && fast.rank() == 1 {
                refuse(libc::SYS_process_vm_readv);
            }
            // The library's turn comes only after these.
            for call in 0..5 {
                let mut all = vec![0; 2 * len];
                fast.allgather(&vec![call + fast.rank(); len], &mut all)?;
                assert_eq!(all, [vec![call; len], vec![call + 1; len]].concat());
            }
        }
        Ok(())
    });
}
