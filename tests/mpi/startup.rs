//! Starting and ending in the ways that could hang, or run a job twice.

use std::ffi::c_int;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, thread};

use cobre_mpi::backend::{self, CommBackend, Communicator as _};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, Mpi, MpiErrorClass, SharedWindow, ThreadLevel};

use crate::assert_refused;
use crate::memory::kilobytes;

fn two_ranks() -> Job {
    Job::on(&[2]).time_limit(Duration::from_secs(20))
}

/// The rank that the launcher has told this process.
pub fn launchers_rank() -> String {
    env::var("PMI_RANK").or(env::var("OMPI_COMM_WORLD_RANK")).unwrap()
}

#[test]
fn a_program_that_a_rank_starts_is_no_rank() {
    if env::var_os("IS_THE_CHILD").is_some() {
        // One of these takes the number of the launcher's socket, if the rank has closed that.
        let _sockets = Vec::from_iter((0..50).map(|_| std::os::unix::net::UnixStream::pair()));
        assert!(matches!(backend::create_communicator(), Ok(CommBackend::Local(_))));
        let error = Mpi::init().unwrap_err();
        assert!(matches!(error, Error::NotSupported(_)) && error.to_string().contains("a launcher of its own"));
        return;
    }
    let run_child = || -> testing::TestResult {
        let mut child = Command::new(env::current_exe()?);
        let output = child.args(env::args_os().skip(1)).env("IS_THE_CHILD", "1").output()?;
        assert!(String::from_utf8(output.stdout)?.contains("1 passed"), "{}", String::from_utf8(output.stderr)?);
        Ok(())
    };
    two_ranks().run_uninitialized(|| {
        let mpi = Mpi::init()?;
        run_child()?;
        mpi.world().barrier()?;
        drop(mpi);
        run_child()
    });
}

#[test]
fn a_program_behind_a_wrapper_script_is_a_rank() {
    if env::var_os("IS_WRAPPED").is_some() {
        println!("a job of {}", backend::create_communicator().unwrap().size());
        return;
    }
    let script = r#"IS_WRAPPED=1 "$0" --exact --nocapture startup::a_program_behind_a_wrapper_script_is_a_rank; true"#;
    let program = env::current_exe().unwrap();
    let outputs = two_ranks().run_program(["sh", "-c", script, program.to_str().unwrap()]);
    assert_eq!(outputs[0].matches("a job of 2").count(), 2, "{outputs:?}");
}

#[test]
fn mvapichs_own_launcher_counts_as_one() {
    for variable in ["PMI_ID", "MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE"] {
        Job::without_launcher().run_uninitialized(|| {
            // With MPI already running, choosing the MPI backend shows as an error, and no library reads the variable.
            let _mpi = Mpi::init()?;
            for (name, _) in env::vars().filter(|(name, _)| name.contains("PMI") || name.contains("MPI_")) {
                if !name.starts_with("COBRE_") {
                    unsafe { env::remove_var(name) };
                }
            }
            assert!(matches!(backend::create_communicator(), Ok(CommBackend::Local(_))));
            unsafe { env::set_var(variable, "0") };
            assert!(backend::create_communicator().unwrap_err().to_string().contains("already initialised"));
            Ok(())
        });
    }
}

#[test]
fn a_rank_that_exits_with_success_while_another_waits_says_so() {
    two_ranks().expect_failure("rank 1 of 2 has waited 5s since it left the program").run(|mpi| {
        if mpi.world().rank() == 1 {
            process::exit(0);
        }
        // A user who has read the message would now end the job.
        thread::sleep(Duration::from_secs(7));
        Err("rank 1 never came".into())
    });
}

#[test]
fn all_ranks_may_exit_with_success() {
    if env::var_os("IS_A_RANK").is_some() {
        let mpi = Mpi::init().unwrap();
        println!("a job of {}", mpi.world().size());
        process::exit(0);
    }
    let program = env::current_exe().unwrap();
    let command = [program.to_str().unwrap(), "--exact", "--nocapture", "startup::all_ranks_may_exit_with_success"];
    let outputs = two_ranks().env("IS_A_RANK", "1").run_program(command);
    assert_eq!(outputs[0].matches("a job of 2").count(), 2, "{outputs:?}");
}

#[test]
fn a_mistyped_setting_on_one_rank_ends_the_job() {
    let variables = [
        "COBRE_MPI_ACCELERATE",
        "COBRE_MPI_CHECK",
        "COBRE_MPI_DEFECTS",
        "COBRE_MPI_REQUIRE_MATCHING_LAUNCHER",
        "COBRE_COMM_BACKEND",
    ];
    for variable in variables {
        two_ranks().expect_failure("\"ture\"").run_uninitialized(|| {
            if launchers_rank() == "1" {
                unsafe { env::set_var(variable, "ture") };
            }
            Ok(backend::create_communicator()?.barrier()?)
        });
    }
}

#[test]
fn a_mistyped_variable_draws_a_warning() {
    let job = two_ranks().env("COBRE_MPI_CHEK", "1").expect_output("warning: COBRE_MPI_CHEK is set, but means nothing");
    job.run(|mpi| Ok(mpi.world().barrier()?));
}

/// One process that has a launcher's variables, as if that launcher were another library's.
fn alone_with(variables: &[(&str, &str)]) -> Job {
    variables.iter().fold(Job::without_launcher(), |job, (name, value)| job.env(name, value))
}

const ONE_OF_FOUR: [(&str, &str); 2] = [("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "0")];

#[test]
fn another_librarys_launcher_is_an_error_also_for_the_backend() {
    for variables in [
        &ONE_OF_FOUR[..],
        &[("PALS_LOCAL_SIZE", "2"), ("PALS_RANKID", "0")],
        &[("PALS_RANKID", "3"), ("PALS_LOCAL_SIZE", "1")],
        &[("ALPS_APP_PE", "1")],
        &[("FLUX_JOB_SIZE", "2"), ("FLUX_TASK_RANK", "0")],
    ] {
        alone_with(variables).run_uninitialized(|| {
            let error = backend::create_communicator().unwrap_err().to_string();
            let (name, value) = variables[0];
            assert!(error.contains(&format!("{name} is {value}, but this process is alone")), "{error}");
            Ok(())
        });
    }
}

#[test]
fn separate_jobs_run_if_they_are_meant_and_the_program_does_not_forbid_them() {
    let meant = || alone_with(&ONE_OF_FOUR).env("COBRE_MPI_REQUIRE_MATCHING_LAUNCHER", " No");
    meant().run(|mpi| Ok(mpi.world().barrier()?));
    meant().run_uninitialized(|| {
        Mpi::require_matching_launcher();
        let result = Mpi::run::<(), Error>(ThreadLevel::Single, |_| panic!("it has started"));
        assert!(matches!(result, Err(Error::NotSupported(_))));
        Ok(())
    });
}

#[test]
fn one_process_inside_a_larger_allocation_is_no_mistake() {
    for (name, value) in [("SLURM_PTY_PORT", "4000"), ("FLUX_JOB_SIZE", "1")] {
        alone_with(&ONE_OF_FOUR).env(name, value).run(|mpi| Ok(mpi.world().barrier()?));
    }
}

#[test]
fn the_program_keeps_its_handler_for_hangups() {
    static HAS_HUNG_UP: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: c_int) {
        HAS_HUNG_UP.store(true, SeqCst);
    }
    two_ranks().run_uninitialized(|| {
        let inherited = unsafe { libc::signal(libc::SIGHUP, note as *const () as libc::sighandler_t) };
        assert!([libc::SIG_DFL, libc::SIG_IGN].contains(&inherited));
        let _mpi = Mpi::init()?;
        unsafe { libc::raise(libc::SIGHUP) };
        assert!(HAS_HUNG_UP.load(SeqCst));
        Ok(())
    });
}

#[test]
fn a_window_beyond_one_ranks_ulimit_is_an_error_on_every_rank() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mapped = kilobytes("VmSize:") << 10;
        for (resource, bytes, text) in
            [(libc::RLIMIT_AS, mapped + (40 << 20), "`ulimit -v`"), (libc::RLIMIT_FSIZE, 4 << 20, "`ulimit -f`")]
        {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            unsafe { libc::getrlimit(resource, &mut limit) };
            if world.rank() == 1 {
                unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: bytes, ..limit }) };
            }
            let window = SharedWindow::<u8>::allocate(&world, if world.rank() == 0 { 3 << 30 } else { 0 });
            unsafe { libc::setrlimit(resource, &limit) };
            assert_refused(window, MpiErrorClass::NoMem, text);
        }
        Ok(SharedWindow::<u8>::allocate(&world, 1)?.fence()?)
    });
}

#[test]
fn slurms_count_for_this_node_goes_before_the_one_that_was_asked_for() {
    let job = Job::without_launcher().env("SLURM_NTASKS_PER_NODE", "4").env("SLURM_NODEID", "1");
    for (placed, expected) in [("4,2", 2), ("", 4)] {
        job.clone().env("SLURM_TASKS_PER_NODE", placed).run(|_| {
            assert_eq!(cobre_mpi::slurm::local_size(), Some(expected));
            Ok(())
        });
    }
}
