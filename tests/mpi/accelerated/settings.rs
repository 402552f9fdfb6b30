//! Which communicators and collectives are accelerated, and what that takes.

use std::{env, fs, process};

use cobre_mpi::ops::Allreduce;
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, FerrompiBackend, Mpi, MpiErrorClass, ReduceOp, api};

use crate::assert_refused;

const VARIABLE: &str = "COBRE_MPI_ACCELERATE";

/// A communicator that is made from an accelerated one gets its memory in its first long call.
fn make_a_long_call(comm: &Communicator) {
    comm.allreduce_inplace(&mut vec![0_u8; 300_000], ReduceOp::Sum).unwrap();
}

/// Only an accelerated allreduce notices this.
fn assert_allreduce_is_accelerated(comm: &Communicator) {
    make_a_long_call(comm);
    let op = if comm.rank() == 0 { ReduceOp::Sum } else { ReduceOp::Max };
    assert_refused(comm.allreduce_scalar(1, op), MpiErrorClass::Arg, "the ranks disagree");
}

/// Only the library's barrier matches one that is made through `api`.
pub(super) fn assert_barrier_is_plain(comm: &Communicator) -> TestResult {
    if comm.rank() == 0 {
        unsafe { api::MPI_Barrier(comm.as_raw()) }?;
    } else {
        comm.barrier()?;
    }
    Ok(())
}

/// Gives the variable the value for this process, before MPI can tell its rank.
fn set_by_rank(values: [&str; 2]) {
    let rank = ["OMPI_COMM_WORLD_RANK", "PMI_RANK"].iter().find_map(|name| env::var(name).ok()).unwrap();
    unsafe { env::set_var(VARIABLE, values[rank.parse::<usize>().unwrap()]) };
}

#[test]
fn a_call_accelerates_a_duplicate_and_what_is_made_from_that() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let fast = world.accelerated()?;
        assert!(!world.is_accelerated() && !world.duplicate()?.is_accelerated());
        assert_barrier_is_plain(&world)?;
        let grid = fast.cart_create(&[3, 1], &[false; 2], false)?.unwrap();
        let made = [
            fast.clone(),
            fast.duplicate()?,
            fast.split(0, -fast.rank())?.unwrap(),
            fast.create_group(&fast.group()?, 0)?.unwrap(),
            grid.sub(&[true, false])?.duplicate()?,
        ];
        for comm in &made {
            assert_allreduce_is_accelerated(comm);
            assert!(comm.is_accelerated());
            assert_eq!(comm.allgatherv_vec(&vec![comm.rank(); comm.rank() as usize])?.as_slice(), [1, 2, 2]);
        }
        // The other programs of a coupled job may not be ours.
        assert_barrier_is_plain(&cobre_mpi::handshake(&fast, &["all"])?[0])
    });
}

#[test]
fn the_variable_accelerates_the_world() {
    Job::on(&[2]).env(VARIABLE, " On ").run(|mpi| {
        assert_allreduce_is_accelerated(&mpi.world());
        assert_allreduce_is_accelerated(&mpi.world().duplicate()?);
        Ok(())
    });
}

#[test]
fn ranks_with_different_lists_accelerate_what_all_of_them_name() {
    Job::on(&[2]).run_uninitialized(|| {
        set_by_rank(["Allreduce, barrier", "bcast,allreduce"]);
        let mpi = Mpi::init()?;
        assert_eq!(mpi.world().size(), 2);
        for comm in [mpi.world(), mpi.world().accelerated()?] {
            assert_allreduce_is_accelerated(&comm);
            assert_barrier_is_plain(&comm)?;
        }
        Ok(())
    });
}

#[test]
fn zero_on_one_rank_turns_everything_off_on_all() {
    Job::on(&[2]).run_uninitialized(|| {
        set_by_rank(["", "0"]);
        let mpi = Mpi::init()?;
        assert_eq!(mpi.world().size(), 2);
        let comm = mpi.world().accelerated()?;
        assert!(!comm.is_accelerated());
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        assert!(!backend.is_accelerated());
        if mpi.world().rank() == 0 {
            unsafe { api::MPI_Barrier(api::MPI_COMM_WORLD) }?;
        } else {
            cobre_mpi::backend::Communicator::barrier(&backend)?;
        }
        assert_barrier_is_plain(&comm)
    });
}

#[test]
#[ignore = "waits for 15 seconds, so scripts/matrix runs it"]
fn the_job_ends_if_some_ranks_lack_the_variable() {
    Job::on(&[2]).expect_failure("not all ranks have joined in").run_uninitialized(|| {
        set_by_rank(["", "1"]);
        let mpi = Mpi::init()?;
        assert_eq!(mpi.world().size(), 2);
        Ok(mpi.world().barrier()?)
    });
}

#[test]
fn with_no_shared_node_all_make_the_plain_call() {
    Job::on(&[2]).assume_nodes(&[0, 1]).env(VARIABLE, "1").run(|mpi| {
        let comm = mpi.world().accelerated()?;
        assert!(!mpi.world().is_accelerated() && !comm.is_accelerated());
        assert_eq!(comm.allreduce_scalar(1, ReduceOp::Sum)?, 2);
        assert_barrier_is_plain(&comm)
    });
}

/// The sizes of the System V segments that this process has made, each of which must already be marked for removal.
fn own_segments() -> Vec<usize> {
    const MARKED_FOR_REMOVAL: u32 = 0o1000;
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    let rows = table.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()));
    let own = rows.filter(|row| row[4] == process::id().to_string());
    own.inspect(|row| assert!(u32::from_str_radix(row[2], 8).unwrap() & MARKED_FOR_REMOVAL != 0))
        .map(|row| row[3].parse().unwrap())
        .collect()
}

#[test]
fn the_memory_is_as_stated_and_goes_when_the_last_rank_has_dropped_it() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let before = own_segments();
        let fast = world.accelerated()?;
        if world.rank() == 0 {
            let new = Vec::from_iter(own_segments().into_iter().filter(|bytes| !before.contains(bytes)));
            assert_eq!(new, [(4 + 2 * 1016) * 1024]);
            drop(fast);
            world.ssend(&[0], 1, 0)?;
            assert_eq!(own_segments().len(), before.len() + 1);
            world.barrier()?;
        } else {
            world.recv(&mut [0], 0, 0)?;
            world.barrier()?;
            drop(fast);
        }
        world.barrier()?;
        assert_eq!(own_segments(), before);
        Ok(())
    });
}

#[test]
fn a_new_communicator_takes_no_memory_until_it_is_used_much() {
    testing::run(&[2], |mpi| {
        let fast = mpi.world().accelerated()?;
        let before = own_segments().len();
        let part = fast.split(0, 0)?.unwrap();
        for call in 1..=65 {
            assert_eq!(part.allreduce_scalar(0.5, ReduceOp::Sum)?, 1.0);
            assert_eq!(own_segments().len() - before, usize::from(call == 65 && fast.rank() == 0));
        }
        Ok(())
    });
}

#[test]
fn a_plan_has_a_segment_of_its_own_for_as_long_as_it_lives() {
    testing::run(&[2], |mpi| {
        let fast = mpi.world().accelerated()?;
        let before = own_segments();
        let plan = fast.persistent(Allreduce::in_place(vec![0_u8; 8 << 10], ReduceOp::Sum))?;
        let new = Vec::from_iter(own_segments().into_iter().filter(|bytes| !before.contains(bytes)));
        assert_eq!(new, vec![(4 + 2 * (4 + 2 * 8)) << 10; usize::from(fast.rank() == 0)]);
        drop(plan);
        fast.barrier()?;
        assert_eq!(own_segments(), before);

        let len = 1 + fast.rank() as usize;
        let unequal = fast.persistent(Allreduce::in_place(vec![0_u8; len], ReduceOp::Sum));
        assert_refused(unequal, MpiErrorClass::Arg, "the ranks disagree");
        Ok(())
    });
}

#[test]
fn past_128_communicators_the_calls_are_plain_until_one_is_dropped() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut all = (0..128).map(|_| world.accelerated()).collect::<Result<Vec<_>, _>>()?;
        assert!(all.iter().all(Communicator::is_accelerated));
        let duplicate = all[0].duplicate()?;
        make_a_long_call(&duplicate);
        assert_eq!(duplicate.allreduce_scalar(1, ReduceOp::Sum)?, 2);
        assert!(!duplicate.is_accelerated());
        if world.rank() == 0 {
            all.pop();
        }
        assert!(!world.accelerated()?.is_accelerated());
        all.truncate(127);
        assert!(world.accelerated()?.is_accelerated());
        Ok(())
    });
}
