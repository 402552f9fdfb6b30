//! Spawning. The spawned program is this one, running only one of the ignored tests.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::time::Duration;
use std::{env, fs, process};

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::ops::SendTo;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, Info, InterCommunicator, Mpi, MpiErrorClass, ReduceOp, Result, Root, ThreadLevel};

const WORDS: [&str; 5] = ["a b", " x=y;z ", "'q\" $HOME", ":", "é"];
const ECHO: i32 = 0;
const FAIL: i32 = 1;
const PANIC: i32 = 2;
const WAIT: i32 = 3;
const REPORT: i32 = 4;
const LEAVE: i32 = 5;
const VARIABLE: &str = "GIVEN_TO_THE_LAUNCHER";
const LIMIT: Duration = Duration::from_secs(30);

/// Gives Open MPI and Intel MPI the loopback network, which they need to reach spawned ranks.
pub fn able_to_spawn(job: Job) -> Job {
    job.env("OMPI_MCA_btl", "^openib,ofi,uct,usnic")
        .env("OMPI_MCA_btl_tcp_if_include", "lo")
        .env("I_MPI_FABRICS", "shm:ofi")
        .env("FI_PROVIDER", "tcp")
}

pub fn library_can_spawn() -> bool {
    let library = library::loaded();
    library.vendor() != Vendor::Mpich || !library.description().contains("ch4:ucx") || library.version().major > 4
}

/// Whether the test goes on.
fn can_spawn_or_skip() -> bool {
    if !library_can_spawn() {
        testing::skip("the library cannot spawn");
    }
    library_can_spawn()
}

/// The command that runs one of the ignored tests.
fn command(test: &str) -> Vec<OsString> {
    let arguments = ["--exact", "--ignored", "--nocapture", "--quiet", test].into_iter().chain(WORDS);
    [env::current_exe().unwrap().into()].into_iter().chain(arguments.map(OsString::from)).collect()
}

fn spawn_workers(mpi: &Mpi, count: i32, order: i32) -> Result<InterCommunicator> {
    let workers = mpi.world().spawn(command("spawning::worker"), count, &Info::null())?;
    workers.broadcast(&mut [order], Root::Local(0))?;
    Ok(workers)
}

#[test]
#[ignore = "the other tests spawn it"]
fn worker() {
    let result = Mpi::run(ThreadLevel::Funneled, |mpi| {
        let Some(parent) = mpi.parent()? else { return Err(Error::NotFound("it was not spawned".into())) };
        assert_eq!((parent.rank(), parent.size()), (mpi.world().rank(), mpi.world().size()));
        let mut order = [0];
        parent.broadcast(&mut order, Root::Remote(0))?;
        match order[0] {
            FAIL => return Err(Error::NotFound("the worker has lost its input".into())),
            PANIC => panic!("the worker is out of its depth"),
            WAIT => return parent.recv(&mut [0], 0, 0).map(drop),
            REPORT => {
                let report = format!("{:?} {:?}", env::current_dir().unwrap(), env::var(VARIABLE));
                parent.send(report.as_bytes(), 0, 0)?;
                return parent.disconnect();
            }
            LEAVE => return parent.disconnect(),
            _ => {}
        }
        parent.send(Vec::from_iter(env::args().skip(6)).join("|").as_bytes(), 0, 0)?;
        let (numbers, _) = parent.recv_vec::<u64>(0, 1)?;
        let all = parent.merge(true)?;
        assert_eq!(all.rank(), parent.remote_size() + parent.rank());
        all.allreduce_scalar(numbers.iter().sum::<u64>(), ReduceOp::Sum)?;
        drop(all);
        parent.disconnect()?;
        assert!(mpi.parent()?.is_none());
        Ok(())
    });
    process::exit(result.is_err().into());
}

#[test]
#[ignore = "the other tests spawn it"]
fn worker_that_fails_at_once() {
    let _ = Mpi::run(ThreadLevel::Funneled, |_| Err::<(), _>(Error::NotFound("the worker cannot begin".into())));
}

#[test]
fn managers_spawn_workers_twice_talk_to_them_and_merge() {
    if !can_spawn_or_skip() {
        return;
    }
    for (ranks, check) in [(1, "0"), (2, "1")] {
        // Spawning may take more processes than cores, even where the launcher would not start so many.
        let job = Job::on(&[ranks]).env("COBRE_MPI_CHECK", check);
        let job =
            job.env("OMPI_MCA_rmaps_base_oversubscribe", "0").env("PRTE_MCA_rmaps_default_mapping_policy", "slot");
        able_to_spawn(job).run(|mpi| {
            assert!(mpi.parent()?.is_none());
            for count in [3, 1] {
                let workers = spawn_workers(mpi, count, ECHO)?;
                assert_eq!((workers.size(), workers.remote_size()), (ranks as i32, count));
                for worker in (0..count).filter(|_| workers.rank() == 0) {
                    assert_eq!(workers.recv_vec::<u8>(worker, 0)?.0, WORDS.join("|").as_bytes());
                    workers.start(SendTo::new(vec![2_u64; 50_000], worker, 1))?.wait()?;
                }
                let all = workers.merge(false)?;
                assert_eq!(all.allreduce_scalar(0_u64, ReduceOp::Sum)?, 100_000 * count as u64);
                drop(all);
                workers.disconnect()?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_failure_on_either_side_ends_both_even_in_worlds_of_one_rank() {
    if !can_spawn_or_skip() {
        return;
    }
    let job = |text| able_to_spawn(Job::on(&[1])).expect_failure(text);
    for (order, text) in [(FAIL, "has lost its input"), (PANIC, "out of its depth")] {
        job(text).run(|mpi| Ok(spawn_workers(mpi, 1, order)?.recv(&mut [0], 0, 0).map(drop)?));
    }
    job("the manager gives up").run(|mpi| {
        let _workers = spawn_workers(mpi, 1, WAIT)?;
        Err("the manager gives up".into())
    });
}

#[test]
fn a_failure_before_the_first_message_ends_both_sides() {
    if !can_spawn_or_skip() {
        return;
    }
    let job = |text| able_to_spawn(Job::on(&[1])).time_limit(LIMIT).expect_failure(text);
    job("the manager gives up").run(|mpi| {
        let _workers = mpi.world().spawn(command("spawning::worker"), 2, &Info::null())?;
        Err("the manager gives up".into())
    });
    job("the worker cannot begin").run(|mpi| {
        let workers = mpi.world().spawn(command("spawning::worker_that_fails_at_once"), 1, &Info::null())?;
        Ok(workers.recv(&mut [0], 0, 0).map(drop)?)
    });
}

#[test]
fn a_child_that_ends_before_it_initialises_mpi_ends_the_job() {
    if !can_spawn_or_skip() {
        return;
    }
    for (program, text) in [("true", "true ended with status 0 before"), ("false", "false ended with status 1 before")]
    {
        let job = able_to_spawn(Job::on(&[1])).time_limit(LIMIT).expect_failure(text);
        job.run(|mpi| Ok(mpi.world().spawn([program], 2, &Info::null()).map(drop)?));
    }
}

#[test]
fn children_start_in_their_parents_folder_with_the_launchers_variables() {
    if !can_spawn_or_skip() {
        return;
    }
    // A launcher's option would need a launcher of our own choice. Open MPI takes the same from a variable.
    let value = "it's a \"$value\"";
    let job = Job::on(&[1]).time_limit(LIMIT);
    let job = match library::loaded().vendor() {
        Vendor::OpenMpi => job.env("OMPI_MCA_mca_base_env_list", format!("{VARIABLE}={value}")),
        _ => job.env(VARIABLE, value),
    };
    able_to_spawn(job).run(|mpi| {
        let folder = tempfile::Builder::new().prefix("a folder").tempdir()?;
        env::set_current_dir(&folder)?;
        fs::create_dir("inner")?;
        let inner = Info::new()?;
        inner.set("wdir", "inner")?;
        for (hints, expected) in [(Info::null(), env::current_dir()?), (inner, env::current_dir()?.join("inner"))] {
            let workers = mpi.world().spawn(command("spawning::worker"), 1, &hints)?;
            workers.broadcast(&mut [REPORT], Root::Local(0))?;
            let report = String::from_utf8(workers.recv_vec::<u8>(0, 0)?.0)?;
            workers.disconnect()?;
            assert_eq!(report, format!("{expected:?} Ok({value:?})"));
        }
        assert_eq!(fs::read_dir(".")?.count(), 1);
        Ok(())
    });
}

#[test]
fn a_spawn_may_follow_a_disconnect_at_once() {
    if !can_spawn_or_skip() {
        return;
    }
    // Only a race shows the fault, and only the libraries that have it are quick to spawn.
    let is_old_open_mpi = library::loaded().vendor() == Vendor::OpenMpi && library::loaded().version().major < 5;
    able_to_spawn(Job::on(&[1])).run(|mpi| {
        for _ in 0..if is_old_open_mpi { 20 } else { 2 } {
            spawn_workers(mpi, 2, LEAVE)?.disconnect()?;
        }
        Ok(())
    });
}

#[test]
fn a_spawn_that_cannot_work_is_an_error_on_every_rank() {
    testing::run(&[2], |mpi| {
        let spawn = |command: &[&str], count| mpi.world().spawn(command, count, &Info::null()).unwrap_err();
        for (program, expected) in [
            ("./no such program", ErrorKind::NotFound),
            ("no-such-program", ErrorKind::NotFound),
            ("/etc/passwd", ErrorKind::PermissionDenied),
            ("/tmp", ErrorKind::IsADirectory),
        ] {
            let error = spawn(&[program], 1);
            assert!(
                matches!(&error, Error::Io { kind, message } if *kind == expected && message.contains(program)),
                "{error}"
            );
        }
        let long = "x".repeat(1001);
        for (command, count) in [
            (&["true"][..], 0),
            (&[], 1),
            (&["true"; 501], 1),
            (&["true", ""], 1),
            (&["true", "a\nb"], 1),
            (&["true", "a\\b"], 1),
            (&["true", "a\0b"], 1),
            (&["true", &long], 1),
        ] {
            assert!(matches!(spawn(command, count), Error::Mpi { class: MpiErrorClass::Arg, .. }), "{command:?}");
        }
        // The tests' usual settings allow no network.
        if !library_can_spawn() || matches!(library::loaded().vendor(), Vendor::OpenMpi | Vendor::Intel) {
            assert!(matches!(spawn(&["true"], 1), Error::NotSupported(_)));
        }
        Ok(())
    });
    Job::without_launcher().run(|mpi| {
        assert!(matches!(mpi.world().spawn(["true"], 1, &Info::null()), Err(Error::NotSupported(_))));
        Ok(())
    });
}
