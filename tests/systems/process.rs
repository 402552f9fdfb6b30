//! What the run time knows about a process, and does for it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, mem, process, thread};

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::rte::{Launcher, Runtime};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Mpi, ReduceOp};

use crate::{assert_says, myself, output_of, role};

/// Launches the calling test as a job of two programs, and gives the job id that all three ranks report.
fn jobid_of_a_launch() -> u32 {
    let output = output_of(&[(1, myself("0")), (2, myself("1"))]);
    let reports = output.split("described job ").skip(1);
    let jobids: Vec<u32> = reports.map(|rest| rest.split_once(';').expect(&output).0.parse().expect(&output)).collect();
    assert_eq!(jobids.len(), 3, "{output}");
    assert_eq!(jobids, [jobids[0]; 3], "{output}");
    jobids[0]
}

#[test]
fn a_job_of_two_programs_is_described_as_its_launcher_tells() {
    let Some(role) = role() else {
        // Most launchers' ids are hashes, whose value is not promised. Every launcher's id tells two jobs apart.
        assert_ne!(jobid_of_a_launch(), jobid_of_a_launch());
        return;
    };
    let mpi = Mpi::init().unwrap();
    let runtime = Runtime::new(&mpi.world()).unwrap();
    let info = runtime.info();
    let rank = mpi.world().rank() as usize;
    let library = library::loaded();
    assert_eq!((info.app_num, info.pid, info.num_procs), (role.parse().ok(), process::id(), 3));
    assert_eq!((info.my_local_rank, info.my_node_rank, info.num_local_peers), (rank, rank, 2));
    let launcher = match library.vendor() {
        Vendor::OpenMpi if library.version().major > 4 => Launcher::Prrte,
        Vendor::OpenMpi => Launcher::Orte,
        Vendor::Intel => Launcher::IntelHydra,
        _ => Launcher::Hydra,
    };
    assert_eq!((info.launcher, info.launcher_uri.is_some()), (Some(launcher), launcher == Launcher::Orte));
    if launcher == Launcher::Orte {
        assert_eq!(env::var("OMPI_MCA_ess_base_jobid"), Ok(runtime.name().jobid.to_string()));
    }
    assert_eq!(mpi.world().allreduce_scalar(runtime.name().jobid, ReduceOp::Min), Ok(runtime.name().jobid));
    println!("described job {};", runtime.name().jobid);
}

#[test]
fn with_no_launcher_nothing_is_invented() {
    Job::without_launcher().run(|mpi| {
        let runtime = Runtime::new(&mpi.world())?;
        let info = runtime.info();
        assert_eq!((info.launcher, &info.launcher_uri, info.app_num.unwrap_or(0)), (None, &None, 0));
        assert_eq!((info.num_procs, info.my_node_rank, info.num_local_peers, runtime.name().vpid), (1, 0, 0, 0));
        assert_eq!(Runtime::new(&mpi.world())?.name(), runtime.name());
        Ok(runtime.wait_for_debugger()?)
    });
}

#[test]
fn slurms_variables_give_the_job_and_the_uri_but_never_a_reserved_id() {
    for (job, step, jobid) in [("17435", "1", 1142620161), ("65535", "65534", 0xFFFF_FFFD)] {
        Job::without_launcher().run(|mpi| {
            // Set only now, or the library would look for Slurm's services.
            let variables =
                [("JOB_ID", job), ("STEP_ID", step), ("SRUN_COMM_HOST", "127.0.0.1"), ("SRUN_COMM_PORT", "4000")];
            for (name, value) in variables {
                unsafe { env::set_var(format!("SLURM_{name}"), value) };
            }
            let runtime = Runtime::new(&mpi.world())?;
            let found = (runtime.info().launcher, runtime.info().launcher_uri.as_deref(), runtime.name().jobid);
            assert_eq!(found, (Some(Launcher::Slurm), Some("127.0.0.1:4000"), jobid));
            Ok(())
        });
    }
}

fn has_session_dirs(mpi: &Mpi) -> TestResult {
    let world = mpi.world();
    let runtime = Runtime::new(&world)?;
    let other = Runtime::new(&world)?;
    let job = runtime.info().job_session_dir.path()?.to_owned();
    let own = runtime.info().proc_session_dir.path()?;
    assert!(
        own.parent() == Some(&job)
            && [&job, own].iter().all(|dir| dir.metadata().unwrap().permissions().mode() & 0o777 == 0o700)
    );
    fs::write(job.join(format!("from {}", world.rank())), "")?;
    runtime.barrier()?;
    assert_eq!(fs::read_dir(&job)?.count(), 2 * world.size() as usize);
    // A rank that ends its run time adds to the directory.
    runtime.barrier()?;

    let others = other.info().proc_session_dir.path()?.to_owned();
    if world.rank() == 1 {
        thread::sleep(Duration::from_millis(50));
        assert!(job.join("from 0").exists());
    }
    runtime.finalize()?;
    assert!(!job.exists() && others.exists());
    drop(other);
    world.barrier()?;
    assert!(!others.parent().unwrap().exists());
    Ok(())
}

#[test]
fn session_directories_are_private_and_end_with_their_run_time() {
    Job::without_launcher().run(has_session_dirs);
    testing::run(&[2], has_session_dirs);
}

#[test]
fn however_a_job_ends_its_session_directories_go() {
    type End = fn(Runtime) -> TestResult;
    let endings: [(_, _, End); 4] = [
        (42, "] the dam broke", |runtime| runtime.abort(42, "the dam broke")),
        (1, "an error", |_| Err("an error".into())),
        (101, "a panic", |_| panic!("a panic")),
        (0, "", |runtime| {
            mem::forget(runtime);
            Ok(())
        }),
    ];
    let jobs = endings.into_iter().map(|ending| (Job::on(&[2]), ending)).chain([(Job::without_launcher(), endings[0])]);
    for (job, (status, text, end)) in jobs {
        let note = match env::var_os("NOTE") {
            Some(path) => PathBuf::from(path),
            None => env::temp_dir().join(format!("cobre-mpi-note-{}", process::id())),
        };
        job.env("NOTE", &note).expect_status(status).expect_output(text).run(|mpi| {
            let runtime = Runtime::new(&mpi.world())?;
            runtime.info().proc_session_dir.path()?;
            runtime.barrier()?;
            if runtime.name().vpid == 0 {
                fs::write(&note, runtime.info().job_session_dir.path()?.to_str().unwrap())?;
            } else if status != 0 {
                runtime.barrier()?;
            }
            end(runtime)
        });
        if env::var_os("NOTE").is_none() {
            assert!(!fs::exists(fs::read_to_string(&note).unwrap()).unwrap(), "after {text:?}");
            fs::remove_file(note).unwrap();
        }
    }
}

/// Returns the processors that it got.
fn bind(wanted: impl Iterator<Item = usize>) -> Vec<usize> {
    unsafe {
        let mut set = mem::zeroed();
        for cpu in wanted {
            libc::CPU_SET(cpu, &mut set);
        }
        assert_eq!(libc::sched_setaffinity(process::id() as i32, size_of_val(&set), &set), 0);
        libc::sched_getaffinity(process::id() as i32, size_of_val(&set), &mut set);
        (0..1024).filter(|cpu| libc::CPU_ISSET(*cpu, &set)).collect()
    }
}

#[test]
fn locality_is_finer_than_the_node_only_between_bound_ranks() {
    Job::on(&[5]).assume_nodes(&[0, 0, 0, 0, 1]).run(|mpi| {
        let me = mpi.world().rank() as usize;
        let all = bind(0..1024);
        if all.len() < 2 || all.len() != unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize {
            testing::skip("it needs two processors, and the use of all that there are");
            return Ok(());
        }
        let cpus = [Some(all[0]), Some(all[0]), Some(all[1]), None, Some(all[0])];
        if let Some(cpu) = cpus[me] {
            bind([cpu].into_iter());
        }
        let runtime = Runtime::new(&mpi.world())?;
        let info = runtime.info();
        assert_eq!(
            (info.is_bound, info.my_local_rank, info.num_local_peers),
            (me != 3, me % 4, if me < 4 { 3 } else { 0 })
        );
        if let Some(cpu) = cpus[me] {
            assert_eq!(info.cpuset, Some(cpu.to_string()));
        }

        let id =
            |cpu: usize, file| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).unwrap();
        assert_eq!(runtime.peers().len(), 5);
        for (rank, peer) in runtime.peers().iter().enumerate() {
            let found = runtime.locality(*peer)?;
            let near = (rank < 4) == (me < 4);
            let same = |files: &[_]| {
                if !near {
                    return Some(false);
                }
                let own = cpus[me]?;
                let theirs = cpus[rank]?;
                Some(files.iter().all(|file| id(own, *file) == id(theirs, *file)))
            };
            assert_eq!((found.same_node, found.same_socket), (near, same(&["physical_package_id"])));
            assert_eq!(
                (found.same_core, found.same_cache.is_some()),
                (same(&["physical_package_id", "core_id"]), found.same_core.is_some())
            );
        }
        Ok(())
    });
}

#[test]
fn a_real_tracer_releases_the_debugger_wait() {
    Job::on(&[3]).expect_output("],1] waits for a debugger on").run(|mpi| {
        let world = mpi.world();
        // Only one rank has the variable.
        let with = |value: &str| {
            unsafe { env::set_var("COBRE_MPI_DEBUG_RANK", if world.rank() == 2 { value } else { "" }) };
            Runtime::new(&world)
        };
        with(" ")?.wait_for_debugger()?;
        for mistyped in ["3", "1-0", "one", "0,"] {
            assert_says(with(mistyped)?.wait_for_debugger(), "must be `all` or ranks below 3");
        }
        let runtime = with(" 1 - 1 ")?;
        let mut pid = [process::id()];
        world.broadcast(&mut pid, 1)?;
        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut tracer = None;
        if world.rank() == 0 {
            tracer = Some(thread::spawn(move || {
                // A rank that did not wait would find no tracer meanwhile.
                thread::sleep(Duration::from_millis(300));
                assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid[0], 0_usize, 0_usize) }, 0);
                released.recv().unwrap_err();
            }));
        }
        runtime.wait_for_debugger()?;
        let status = fs::read_to_string(format!("/proc/{}/status", pid[0]))?;
        assert!(status.contains("TracerPid:") && !status.contains("TracerPid:\t0\n"), "{status}");
        world.barrier()?;
        drop(release);
        if let Some(tracer) = tracer {
            tracer.join().unwrap();
        }
        Ok(())
    });
}
