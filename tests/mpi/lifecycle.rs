use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, mem, thread};

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Error, Mpi, MpiErrorClass, ReduceOp, ThreadLevel, api};

use crate::startup::launchers_rank;

/// Has MPI call `on_free` when the communicator is freed. For `MPI_COMM_SELF` that is in `MPI_Finalize`.
pub fn watch(comm: api::MPI_Comm, on_free: fn()) {
    unsafe extern "C" fn deleted(_: api::MPI_Comm, _: c_int, on_free: *mut c_void, _: *mut c_void) -> c_int {
        unsafe { mem::transmute::<*mut c_void, fn()>(on_free)() };
        api::MPI_SUCCESS
    }
    let mut key = 0;
    unsafe {
        api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(deleted), &mut key, null_mut()).unwrap();
        api::MPI_Comm_set_attr(comm, key, on_free as *mut c_void).unwrap();
    }
}

#[test]
fn mpi_starts_once_and_communicators_may_outlive_it() {
    Job::on(&[2]).run_uninitialized(|| {
        assert!(!Mpi::is_initialized() && !Mpi::is_finalized());
        assert!(Mpi::version()?.starts_with("MPI "));
        let mpi = Mpi::init()?;
        assert!(Mpi::is_initialized() && !Mpi::is_finalized());
        assert_eq!(Mpi::init().err(), Some(Error::AlreadyInitialized));
        let world = mpi.world();
        let duplicate = world.duplicate()?;
        drop(mpi);

        assert!(Mpi::is_initialized() && Mpi::is_finalized());
        assert_eq!(Mpi::init().err(), Some(Error::AlreadyInitialized));
        assert_eq!((world.barrier(), duplicate.barrier()), (Err(Error::Finalized), Err(Error::Finalized)));
        assert_eq!((world.duplicate().err(), duplicate.size()), (Some(Error::Finalized), 2));
        crate::assert_refused(Error::check(api::MPI_ERR_TAG), MpiErrorClass::Tag, "MPI error code");
        Ok(())
    });
}

#[test]
fn a_forgotten_mpi_is_finalised_at_exit() {
    Job::on(&[2]).expect_output("finalised").run_uninitialized(|| {
        mem::forget(Mpi::init()?);
        watch(api::MPI_COMM_SELF, || println!("finalised"));
        Ok(())
    });
}

#[test]
fn a_forbidden_thread_is_refused_and_its_drop_waits_for_the_next_call() {
    static FREED: AtomicBool = AtomicBool::new(false);
    testing::run(&[2], |mpi| {
        let duplicate = mpi.world().duplicate()?;
        watch(duplicate.as_raw(), || FREED.store(true, SeqCst));
        let refused = thread::spawn(move || duplicate.barrier()).join().unwrap();
        assert_eq!((refused, FREED.load(SeqCst)), (Err(Error::ThreadLevelViolation), false));
        // A dropped communicator is freed once this many more have been made.
        for _ in 0..16 {
            mpi.world().duplicate()?;
        }
        assert!(FREED.load(SeqCst));
        Ok(())
    });
}

fn threads_reduce(level: ThreadLevel, ranks: usize) {
    Job::on(&[ranks]).thread_level(level).run(|mpi| {
        assert_eq!(mpi.thread_level(), level);
        let sums = |comm: Communicator| {
            (0..100).all(|n| comm.duplicate().and_then(|own| own.allreduce_scalar(n, ReduceOp::Sum)) == Ok(n * ranks))
        };
        let first = mpi.world().duplicate()?;
        let second = mpi.world().duplicate()?;
        assert!(thread::scope(|threads| {
            let other = threads.spawn(|| sums(first));
            sums(second) && other.join().unwrap()
        }));
        Ok(())
    });
}

#[test]
fn any_thread_may_call_under_serialized_and_multiple() {
    threads_reduce(ThreadLevel::Serialized, 1);
    threads_reduce(ThreadLevel::Multiple, 2);
}

#[test]
fn a_call_on_another_thread_ends_before_mpi_does() {
    Job::on(&[2]).run_uninitialized(|| {
        let mpi = Mpi::init_thread(ThreadLevel::Multiple)?;
        let world = mpi.world();
        if world.rank() == 1 {
            // This message shows that rank 0's worker is inside its call.
            world.recv(&mut [0], 0, 0)?;
            world.ssend(&[0], 0, 1)?;
            // If rank 0 did not wait for its worker, it would finalise meanwhile.
            thread::sleep(Duration::from_millis(300));
            return Ok(world.send(&[3], 0, 2)?);
        }
        let worker = thread::spawn(move || {
            let mut answer = [0];
            world.sendrecv(&[0], 1, 0, &mut answer, 1, 2).map(|_| answer)
        });
        mpi.world().recv(&mut [0], 1, 1)?;
        drop(mpi);
        assert_eq!(worker.join().unwrap(), Ok([3]));
        Ok(())
    });
}

#[test]
fn messages_that_are_never_received_cost_no_rank_its_results() {
    // With the variable, MPICH sends as it does between nodes.
    for no_local in ["0", "1"] {
        Job::on(&[2]).time_limit(Duration::from_secs(15)).env("MPIR_CVAR_NOLOCAL", no_local).run_uninitialized(|| {
            let mpi = Mpi::init()?;
            let world = mpi.world();
            if world.rank() == 0 {
                for tag in 0..3 {
                    world.send(&[tag; 5], 1, tag)?;
                }
            } else {
                mpi.comm_self().bsend(&[1], 0, 0)?;
            }
            world.barrier()?;
            if world.rank() == 0 {
                // These come before, while and after rank 1 begins to finalise.
                for _ in 0..30 {
                    world.send(&[7], 1, 9)?;
                    thread::sleep(Duration::from_micros(100));
                }
            }
            drop(mpi);
            if world.rank() == 0 {
                // It writes its results, and the harness notices if it is killed meanwhile.
                thread::sleep(Duration::from_millis(200));
            }
            Ok(())
        });
    }
}

#[test]
fn a_job_whose_finalising_fails_is_no_success() {
    unsafe extern "C" fn refuse(_: api::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        api::MPI_ERR_OTHER
    }
    let library = library::loaded();
    let is_mpich_5 = library.vendor() == Vendor::Mpich && library.version().major >= 5;
    if !is_mpich_5 && library.vendor() != Vendor::Mvapich {
        return testing::skip("only MPICH 5 and MVAPICH are known to fail so");
    }
    Job::on(&[2]).time_limit(Duration::from_secs(15)).expect_failure("MPI_Finalize has failed").run(|_| {
        let mut key = 0;
        unsafe {
            api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(refuse), &mut key, null_mut())?;
            Ok(api::MPI_Comm_set_attr(api::MPI_COMM_WORLD, key, null_mut())?)
        }
    });
}

#[test]
fn a_job_over_tcp_ends_also_beside_a_rank_in_c() {
    const NAME: &str = "lifecycle::a_job_over_tcp_ends_also_beside_a_rank_in_c";
    if let Ok(rank_in_c) = env::var("RANK_IN_C") {
        let own = launchers_rank();
        let mpi = if own == rank_in_c { None } else { Some(Mpi::init().unwrap()) };
        let mut ranks = 1;
        unsafe {
            if mpi.is_none() {
                api::MPI_Init(null_mut(), null_mut()).unwrap();
            }
            let sum = (&raw mut ranks).cast();
            api::MPI_Allreduce(api::MPI_IN_PLACE, sum, 1, api::MPI_INT, api::MPI_SUM, api::MPI_COMM_WORLD).unwrap();
            // A late rank takes the others' farewells in an earlier call, and its own then get no answer.
            for _ in 0..if own == "1" { 100 } else { 0 } {
                thread::sleep(Duration::from_millis(2));
                api::MPI_Iprobe(0, 0, api::MPI_COMM_WORLD, &mut 0, api::MPI_STATUS_IGNORE).unwrap();
            }
            if mpi.is_none() {
                api::MPI_Finalize().unwrap();
            }
        }
        drop(mpi);
        println!("one of {ranks} has ended");
        return;
    }
    if library::loaded().vendor() != Vendor::Mpich {
        return testing::skip("only MPICH hangs there");
    }
    let program = env::current_exe().unwrap();
    let job = Job::on(&[3]).time_limit(Duration::from_secs(15));
    let job = job.env("UCX_TLS", "self,tcp").env("UCX_NET_DEVICES", "lo");
    for rank_in_c in ["none", "1"] {
        let command = [program.to_str().unwrap(), "--exact", "--nocapture", NAME];
        let outputs = job.clone().env("RANK_IN_C", rank_in_c).run_program(command);
        assert_eq!(outputs[0].matches("one of 3 has ended").count(), 3, "{outputs:?}");
    }
}

#[test]
fn a_callback_that_fails_while_one_rank_finalises_leaves_no_other_waiting() {
    unsafe extern "C" fn fail(_: api::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        api::MPI_ERR_OTHER
    }
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI goes on to finalise");
    }
    Job::on(&[2]).run(|mpi| {
        if mpi.world().rank() == 1 {
            let mut key = 0;
            // SAFETY: the callback ignores its arguments.
            unsafe {
                api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(fail), &mut key, null_mut())?;
                api::MPI_Comm_set_attr(api::MPI_COMM_SELF, key, null_mut())?;
            }
        }
        Ok(())
    });
}

#[test]
fn mpi_that_outlives_its_thread_is_finalised_at_exit() {
    Job::on(&[2]).expect_output("finalised").run_uninitialized(|| {
        let start = || {
            let backend = cobre_mpi::FerrompiBackend::new();
            if backend.is_ok() {
                watch(api::MPI_COMM_SELF, || println!("finalised"));
            }
            backend
        };
        drop(thread::spawn(start).join().unwrap()?);
        Ok(())
    });
}

#[test]
fn any_number_is_a_harmless_error_code() {
    testing::run(&[1], |_| {
        let mut random = fastrand::Rng::with_seed(1);
        for code in (0..3000).map(|_| random.i32(..) >> random.u32(..28)).chain([109_320_070]) {
            assert!(matches!(Error::from_code(code), Error::Mpi { code: kept, .. } if kept == code));
        }
        Ok(())
    });
}
