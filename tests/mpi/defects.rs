//! The right result for each entry of the defect table. `LargeStarted` is in `true_size`,
//! `TruncationOverrun` is in `overrun`, and the three on neighbours are in `neighbors`. `PersistentOrder` is in
//! `tests/collectives`, and `StartedAlltoallv` in `tests/systems`.

use std::time::Duration;
use std::{array, fs};

use cobre_mpi::library::{self, Defect, Vendor};
use cobre_mpi::ops::{Allgather, Gather, RecvFrom, Scatter, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Mpi, MpiErrorClass, PendingSet, ReduceOp, SharedWindow, ThreadLevel, api};

fn unsigned_extremes(mpi: &Mpi) -> TestResult {
    let world = mpi.world();
    macro_rules! check {
        ($($unsigned:ty),*) => {$({
            let large = <$unsigned>::MAX / 4 * 3;
            let send = [if world.rank() == 0 { large } else { 1 }; 70];
            let mut recv = [0; 70];
            world.allreduce(&send, &mut recv, ReduceOp::Max)?;
            assert_eq!(recv, [large; 70]);
            world.allreduce(&send, &mut recv, ReduceOp::Min)?;
            assert_eq!(recv, [1; 70]);
        })*};
    }
    check!(u8, u16, u32, u64, usize);
    Ok(())
}

/// The maximum of 200 and 1, as the library's own `MPI_MAX` gives it.
fn unsigned_maximum_in_c(mpi: &Mpi) -> Result<u8, api::Error> {
    let mine: u8 = if mpi.world().rank() == 0 { 200 } else { 1 };
    let mut maximum = 0_u8;
    let send = (&raw const mine).cast();
    let recv = (&raw mut maximum).cast();
    unsafe { api::MPI_Allreduce(send, recv, 1, api::MPI_UINT8_T, api::MPI_MAX, api::MPI_COMM_WORLD) }?;
    Ok(maximum)
}

#[test]
fn unsigned_extremes_are_right() {
    testing::run(&[2], |mpi| {
        let in_c = unsigned_maximum_in_c(mpi)?;
        assert_eq!(Defect::UnsignedMinMax.is_present(), in_c != 200, "in C, the maximum of 200 and 1 is {in_c}");
        unsigned_extremes(mpi)
    });
    Job::on(&[3]).env("COBRE_MPI_DEFECTS", "UnsignedMinMax").large_count_threshold(32).run(unsigned_extremes);
}

fn reduce_few_elements<const COUNT: usize>(comm: &Communicator) -> TestResult {
    let of_rank = |rank: i32, index: usize| (i64::from(rank) + index as i64) % 3 - 1 + i64::from(rank == 5) * 8;
    let check = |op, combine: fn(i64, i64) -> i64| -> TestResult {
        let send: [i64; COUNT] = array::from_fn(|index| of_rank(comm.rank(), index));
        let mut recv = [0; COUNT];
        comm.allreduce(&send, &mut recv, op)?;
        let expected = |index| (0..comm.size()).map(|rank| of_rank(rank, index)).reduce(combine).unwrap();
        assert_eq!(recv, array::from_fn(expected), "{op:?}");
        Ok(())
    };
    check(ReduceOp::Sum, |a, b| a + b)?;
    check(ReduceOp::Prod, |a, b| a * b)?;
    check(ReduceOp::Max, i64::max)?;
    check(ReduceOp::Min, i64::min)?;
    check(ReduceOp::BitwiseOr, |a, b| a | b)?;
    check(ReduceOp::BitwiseAnd, |a, b| a & b)?;
    check(ReduceOp::BitwiseXor, |a, b| a ^ b)?;
    check(ReduceOp::LogicalOr, |a, b| (a != 0 || b != 0).into())?;
    check(ReduceOp::LogicalAnd, |a, b| (a != 0 && b != 0).into())?;
    check(ReduceOp::LogicalXor, |a, b| ((a != 0) != (b != 0)).into())?;

    let mut floats = [f64::from(comm.rank()); COUNT];
    floats[0] = if comm.rank() == 7 { f64::NAN } else { 0.0 };
    comm.allreduce_inplace(&mut floats, ReduceOp::Max)?;
    assert!(floats[0].is_nan() && floats[1..].iter().all(|&most| most == f64::from(comm.size() - 1)), "{floats:?}");
    assert_eq!(comm.allreduce_scalar([1.0; COUNT], ReduceOp::Sum)?, [comm.size() as f32; COUNT]);
    #[cfg(feature = "num-complex")]
    {
        let i = num_complex::Complex64::I;
        assert_eq!(comm.allreduce_scalar([i; 8], ReduceOp::Prod)?, [i.powi(comm.size()); 8]);
    }
    Ok(())
}

#[test]
#[ignore = "slow, so scripts/matrix runs it"]
fn few_elements_are_reduced_on_many_ranks() {
    let job = Job::on(&[65]).time_limit(Duration::from_secs(600));
    job.env("COBRE_MPI_DEFECTS", "FewElementAllreduce").run_uninitialized(|| {
        // The operation calls MPI, which a lock must not prevent. MPICH 3.4's does, but only MVAPICH has the defect.
        let is_mvapich = library::loaded().vendor() == Vendor::Mvapich;
        let mpi = Mpi::init_thread(if is_mvapich { ThreadLevel::Multiple } else { ThreadLevel::Funneled })?;
        let world = mpi.world();
        let first = |ranks| world.split(if world.rank() < ranks { 0 } else { Communicator::UNDEFINED }, 0);
        if let Some(comm) = first(33)? {
            reduce_few_elements::<16>(&comm)?;
        }
        if let Some(comm) = first(64)? {
            reduce_few_elements::<63>(&comm)?;
        }
        // On 65 ranks MVAPICH does not abort, and ranks in C can take part.
        let mut sums = [1.0_f64; 20];
        if world.rank() % 2 == 0 && is_mvapich {
            let recv = sums.as_mut_ptr().cast();
            unsafe {
                api::MPI_Allreduce(api::MPI_IN_PLACE, recv, 20, api::MPI_DOUBLE, api::MPI_SUM, api::MPI_COMM_WORLD)
            }?;
        } else {
            world.allreduce_inplace(&mut sums, ReduceOp::Sum)?;
        }
        assert_eq!(sums, [65.0; 20]);
        Ok(())
    });
}

#[test]
fn a_variable_adds_defects_and_a_mistyped_one_is_named() {
    Job::on(&[2]).env("COBRE_MPI_DEFECTS", " startedalltoallv, UnsignedMinMax ,").run(|mpi| {
        assert!(Defect::StartedAlltoallv.is_present() && Defect::UnsignedMinMax.is_present());
        unsigned_extremes(mpi)
    });
    let job = Job::without_launcher().env("COBRE_MPI_DEFECTS", "Gremlins");
    job.run_uninitialized(|| {
        assert!(Mpi::init().unwrap_err().to_string().contains("\"Gremlins\" is none of [UnsignedMinMax,"));
        unsafe { std::env::remove_var("COBRE_MPI_DEFECTS") };
        Ok(Mpi::init().map(drop)?)
    });
}

#[test]
fn empty_buffers_are_not_taken_for_in_place_or_for_each_other() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut empty = Vec::<u8>::new();
        assert_eq!(empty.as_ptr().addr(), 1);
        world.broadcast(&mut empty, 0)?;
        world.allreduce(&Vec::new(), &mut empty, ReduceOp::Sum)?;
        Ok(world.allgatherv(&Vec::new(), &mut empty, &[0, 0], &[0, 0])?)
    });
}

#[test]
fn allgatherv_on_one_rank_heeds_the_displacement() {
    testing::run(&[1], |mpi| {
        let mut recv = [0; 4];
        mpi.world().allgatherv(&[5], &mut recv, &[1], &[2])?;
        assert_eq!(recv, [0, 0, 5, 0]);
        Ok(())
    });
}

#[test]
fn an_in_place_reduce_reaches_a_root_other_than_0() {
    testing::run(&[2, 4], |mpi| {
        let world = mpi.world();
        let mut data = vec![1.0; 4000];
        world.reduce_inplace(&mut data, ReduceOp::Sum, 1)?;
        assert_eq!(data, vec![if world.rank() == 1 { world.size().into() } else { 1.0 }; 4000]);
        Ok(())
    });
}

#[test]
fn persistent_gathers_and_scatters_move_each_rounds_data() {
    testing::run(&[2, 4], |mpi| {
        let world = mpi.world();
        let size = world.size() as usize;
        let mut gather = world.persistent(Gather::new(vec![0], vec![0; size], 0))?;
        let mut allgather = world.persistent(Allgather::new(vec![0], vec![0; size]))?;
        let mut scatter = world.persistent(Scatter::new(vec![0; size], vec![0], 0))?;
        for round in 1..4 {
            let mine = 10 * round + world.rank();
            let all = Vec::from_iter((10 * round..).take(size));
            gather.buffers()?.0[0] = mine;
            allgather.buffers()?.0[0] = mine;
            scatter.buffers()?.0.copy_from_slice(&all);
            let gathered = gather.run()?.1;
            if world.rank() == 0 {
                assert_eq!(*gathered, all);
            }
            assert_eq!((&*allgather.run()?.1, scatter.run()?.1[0]), (&all[..], mine));
        }
        Ok(())
    });
}

#[test]
fn an_impossible_window_is_an_error_on_every_rank() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        for count in [(64 << 40) / 8, usize::MAX / 2, usize::MAX] {
            let window =
                SharedWindow::<f64>::allocate(&world, if world.rank() == world.size() - 1 { count } else { 0 });
            crate::assert_refused(window, MpiErrorClass::NoMem, &format!("{} bytes", count as u128 * 8));
        }
        Ok(SharedWindow::<f64>::allocate(&world, 1)?.fence()?)
    });
}

#[test]
fn a_process_with_no_launcher_starts_none() {
    // MPICH would, if `MPI_UNIVERSE_SIZE` were read.
    Job::without_launcher().run(|mpi| {
        assert_eq!(mpi.world().topology(mpi)?.hosts().len(), 1);
        let mine = format!("PPid:\t{}\n", std::process::id());
        let statuses =
            fs::read_dir("/proc")?.flatten().flat_map(|entry| fs::read_to_string(entry.path().join("status")));
        let children = statuses.filter(|status| status.contains(&mine)).count();
        // Open MPI 4 always starts a daemon.
        let library = library::loaded();
        let has_daemon = library.vendor() == library::Vendor::OpenMpi && library.version().major < 5;
        assert_eq!(children, usize::from(has_daemon));
        Ok(())
    });
}

#[test]
fn an_error_that_belongs_to_no_communicator_is_returned() {
    testing::run(&[1], |_| {
        let refused = unsafe { api::MPI_Type_contiguous(-1, api::MPI_INT, &mut { api::MPI_DATATYPE_NULL }) };
        crate::assert_refused(refused.map_err(Into::into), MpiErrorClass::Count, "MPI_Type_contiguous");
        Ok(())
    });
}

#[test]
fn requests_to_the_null_peer_can_be_cancelled_and_remade() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        for _ in 0..3 {
            assert_eq!(world.start(RecvFrom::new(vec![7], -2, 0))?.wait()?.1.source, -2);
            assert_eq!(world.start(RecvFrom::new(vec![7], -2, 0))?.cancel()?, (vec![7], None));
            let mut plan = world.persistent(RecvFrom::new(vec![7], -2, 0))?;
            assert_eq!([plan.run()?.1.source, plan.run()?.1.source], [-2; 2]);
            plan.start()?;
            assert_eq!(plan.cancel()?, None);
            drop(plan);
            world.persistent(SendTo::new(vec![7], -2, 0))?.run()?;
        }
        Ok(())
    });
}

#[test]
fn narrow_sums_wrap() {
    testing::run(&[2], |mpi| {
        macro_rules! check {
            ($($term:expr => $sum:expr),*) => {$({
                let mut data = [$term; 300];
                mpi.world().allreduce_inplace(&mut data, ReduceOp::Sum)?;
                assert_eq!(data, [$sum; 300]);
            })*};
        }
        check!(200_u8 => 144, 100_i8 => -56, -100_i8 => 56, 40_000_u16 => 14_464, 20_000_i16 => -25_536);
        Ok(())
    });
}

#[test]
fn making_a_group_neither_takes_nor_gives_a_message_with_its_tag() {
    testing::run(&[2, 3], |mpi| {
        let world = mpi.world();
        let group = world.group()?;
        let next = (world.rank() + 1) % world.size();
        let sending = world.start(SendTo::new(vec![9], next, 5))?;
        assert_eq!(world.create_group(&group, 5)?.unwrap().size(), world.size());
        assert_eq!(world.recv_vec::<i32>(Communicator::ANY_SOURCE, 5)?.0, sending.wait()?);

        let arriving = world.start(RecvFrom::new(vec![0; 99], Communicator::ANY_SOURCE, Communicator::ANY_TAG))?;
        assert_eq!(world.create_group(&group, 0)?.unwrap().rank(), world.rank());
        assert_eq!(arriving.cancel()?.1, None);
        Ok(())
    });
}

#[test]
fn a_persistent_synchronous_send_waits_for_its_receive() {
    for defects in ["", "PersistentSsend"] {
        Job::on(&[2]).env("COBRE_MPI_DEFECTS", defects).run(|mpi| {
            let world = mpi.world();
            let peer = 1 - world.rank();
            let mut plan = world.persistent(SendTo::new(vec![0], peer, 0).synchronous())?;
            for round in 0..3 {
                plan.buffers()?[0] = round;
                plan.start()?;
                world.barrier()?;
                assert!(!plan.test()?);
                world.barrier()?;
                assert_eq!(world.recv_vec::<i32>(peer, 0)?.0, [round]);
                plan.wait()?;
            }
            Ok(())
        });
    }
}

#[test]
fn too_many_live_requests_are_refused_where_the_library_would_abort() {
    const WANTED: usize = 270_000;
    Job::on(&[1]).thread_level(cobre_mpi::ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        let receive = || RecvFrom::new(vec![0_u8], 0, 0);
        // Requests that one thread starts and another ends must not upset the count.
        let start_many = || (0..5000).map(|_| world.start(receive())).collect::<Result<Vec<_>, _>>();
        for pending in std::thread::scope(|s| s.spawn(start_many).join().unwrap())? {
            pending.cancel()?;
        }
        let mut set = PendingSet::new();
        let owned = (0..WANTED).try_for_each(|_| world.start(receive()).map(|pending| set.insert((), pending)));
        let started = set.cancel_all()?.len();
        let scoped = cobre_mpi::try_scope(|s| -> Result<(), Box<dyn std::error::Error>> {
            for _ in 0..WANTED {
                s.start(&world, receive())?;
            }
            Err("all have started".into())
        });
        let scoped = scoped.unwrap_err().to_string();
        let library = library::loaded();
        if library.vendor() == library::Vendor::Mpich && *library.version() < library::Version::new(4, 3, 0) {
            crate::assert_refused(owned, MpiErrorClass::Request, "260000 requests are live");
            assert!(started >= 260_000 && scoped.contains("260000 requests are live"), "{started}, {scoped}");
        } else {
            assert_eq!((started, &*scoped), (WANTED, "all have started"));
        }
        assert_eq!(world.start(receive())?.cancel()?.1, None);
        Ok(())
    });
}

#[test]
fn a_library_under_another_name_is_taken_to_have_the_defects_of_its_family() {
    let folder = tempfile::tempdir().unwrap();
    let renaming = folder.path().join("renamed.so");
    // The ranks run this test again, and only the first process needs to compile.
    if std::env::var_os("LD_PRELOAD").is_none() {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/renamed.c");
        let compiled =
            std::process::Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&renaming).status();
        assert!(compiled.unwrap().success());
    }
    let is_open_mpi = library::loaded().vendor() == Vendor::OpenMpi;
    Job::on(&[2]).env("LD_PRELOAD", &renaming).env("IS_OPEN_MPI", is_open_mpi.to_string()).run(|mpi| {
        assert_eq!(library::loaded().to_string(), "Acme MPI Library 1.0");
        assert_eq!(is_open_mpi.to_string(), std::env::var("IS_OPEN_MPI")?);
        assert!(Defect::NarrowSumSaturates.is_present() && Defect::UnalignedWindow.is_present());
        assert_eq!(Defect::PersistentScatter.is_present(), !is_open_mpi);
        assert!(!Defect::TruncationOverrun.is_present());
        let mut sums = [0_u8; 64];
        mpi.world().allreduce(&[200; 64], &mut sums, ReduceOp::Sum)?;
        assert_eq!(sums, [144; 64]);
        Ok(())
    });
}
