//! The parallel map.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::Duration;
use std::{env, fs, process, thread};

use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Error, ReduceOp};
use rayon::prelude::*;

use crate::failures::use_stack;

#[test]
fn results_come_in_order_and_a_failed_task_costs_only_itself() {
    testing::run(&[1, 2, 4], |mpi| {
        let world = mpi.world();
        for count in [0, 1, 2, 40] {
            // Only rank 0's tasks count.
            let tasks = 0..if world.rank() == 0 { count } else { 99 };
            let results = world.map(tasks, |task: usize| match task % 10 {
                3 => Err(format!("no answer for {task}").into()),
                7 => panic!("task {task} gives up"),
                _ => Ok(vec![task; 1000 * task]),
            })?;
            assert_eq!(results.len(), if world.rank() == 0 { count } else { 0 });
            for (index, result) in results.into_iter().enumerate() {
                match (index % 10, result) {
                    (3 | 7, Err(Error::TaskFailed { task, message })) => {
                        let said = [format!("no answer for {index}"), format!("panicked: task {index} gives up")];
                        let (message, rank) = message.split_once(", on rank ").unwrap();
                        assert_eq!((task, message), (index, said[index % 10 / 7].as_str()));
                        assert!((0..world.size()).contains(&rank.parse()?));
                    }
                    (3 | 7, other) => panic!("task {index} gave {other:?}"),
                    (_, result) => assert!(result == Ok(vec![index; 1000 * index])),
                }
            }
        }
        Ok(())
    });
}

#[test]
fn the_root_works_and_its_long_task_keeps_no_other_rank_waiting() {
    const TASKS: usize = 20;
    let folder = tempfile::tempdir().unwrap();
    Job::on(&[2]).env("FOLDER", folder.path()).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        let folder = std::path::PathBuf::from(env::var("FOLDER")?);
        let wait_for = |begun: usize| {
            while fs::read_dir(&folder).unwrap().count() < begun {
                thread::sleep(Duration::from_millis(1));
            }
        };
        // Rank 1's first task lasts until the root has one, and that lasts until rank 1 has begun all the others.
        let ranks = world.map(0..TASKS, |task| {
            fs::write(folder.join(task.to_string()), "")?;
            wait_for(if world.rank() == 0 { TASKS } else { 2 });
            Ok(world.rank())
        })?;
        if world.rank() == 0 {
            assert!(ranks.into_iter().eq((0..TASKS).map(|task| Ok(i32::from(task != 1)))));
        }
        Ok(())
    });
}

#[test]
fn a_task_or_a_result_that_does_not_encode_fails_alone_on_any_rank() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        world.bsend(&[1], 0, 0)?;
        let tasks = [Some(None), Some(Some(1)), Some(Some(2))];
        let results = world.map(tasks, |task| Ok(Some(task.flatten().filter(|number| *number == 2))))?;
        if world.rank() == 0 {
            assert!(results[..2].iter().all(|result| result.as_ref().unwrap_err().to_string().contains("not encode")));
            assert_eq!(results[2], Ok(Some(Some(2))));
            // The program's own messages have been left alone.
            for source in 0..world.size() {
                assert_eq!(world.recv_vec::<i32>(source, 0)?.0, [1]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_task_that_exits_with_success_ends_the_job() {
    let job = Job::on(&[2]).time_limit(Duration::from_secs(15));
    job.expect_failure("rank 1 of 2 ends the job: it exits in a task of map").run(|mpi| {
        // Rank 1 gets the first task.
        mpi.world().map::<_, ()>([()], |()| process::exit(0))?;
        Ok(())
    });
}

#[test]
fn a_panic_on_a_tasks_own_threads_costs_only_that_task() {
    testing::run(&[1, 2], |mpi| {
        let world = mpi.world();
        let results = world.map(0..9, |task: i32| {
            match task % 3 {
                0 => (0..100).into_par_iter().for_each(|step| assert_ne!(step, 70)),
                1 => thread::scope(|threads| drop(threads.spawn(|| panic!("in a scope")))),
                _ => {}
            }
            Ok(task)
        })?;
        if world.rank() == 0 {
            assert_eq!(Vec::from_iter(results.into_iter().flatten()), [2, 5, 8]);
        }
        Ok(())
    });
}

#[test]
fn the_roots_tasks_have_the_stack_that_ulimit_allows() {
    let folder = tempfile::tempdir().unwrap();
    Job::on(&[2]).env("MARK", folder.path().join("mark")).run(|mpi| {
        let world = mpi.world();
        let mark = env::var("MARK")?;
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) }, 0);
        // The hard limit is usually none at all.
        for rlim_cur in [64 << 20, limit.rlim_max] {
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_STACK, &libc::rlimit { rlim_cur, ..limit }) }, 0);
            let mark = format!("{mark}{rlim_cur}");
            // Rank 1's task lasts until the root has done the other.
            let ranks = world.map([(), ()], |()| {
                if world.rank() == 0 {
                    use_stack(20 << 10);
                    fs::write(&mark, "")?;
                }
                while !fs::exists(&mark)? {
                    thread::sleep(Duration::from_millis(1));
                }
                Ok(world.rank())
            })?;
            assert!(world.rank() == 1 || ranks == [Ok(1), Ok(0)]);
        }
        Ok(())
    });
}

/// Runs that many tasks, and checks each result, and how far the tasks that are taken get ahead of the results.
fn stream(world: &Communicator, count: usize) -> TestResult {
    let taken = Cell::new(0);
    let mut results = 0;
    let mut sum_of_indices = 0;
    let tasks = (0..count).inspect(|_| taken.set(taken.get() + 1));
    let has_run_all = world.map_each(
        tasks,
        |task| if task % 1000 == 3 { Err("unlucky".into()) } else { Ok(2 * task) },
        |index, result| {
            assert_eq!(result.ok(), (index % 1000 != 3).then_some(2 * index));
            assert!(taken.get() <= results + 70 + world.size_usize());
            results += 1;
            sum_of_indices += index;
            Ok(ControlFlow::Continue(()))
        },
    )?;
    let expected = if world.rank() == 0 { count } else { 0 };
    assert_eq!((has_run_all, results, sum_of_indices), (true, expected, (0..expected).sum()));
    Ok(())
}

#[test]
fn map_each_takes_tasks_as_it_needs_them() {
    testing::run(&[1, 3], |mpi| [0, 1, 2, 3000].into_iter().try_for_each(|count| stream(&mpi.world(), count)));
}

#[test]
#[ignore = "takes a while, so scripts/matrix runs it"]
fn a_million_tasks_need_no_more_memory_than_a_few() {
    Job::on(&[2]).time_limit(Duration::from_secs(180)).run(|mpi| {
        let peak_in_kb = || crate::memory::kilobytes("VmHWM:");
        stream(&mpi.world(), 50_000)?;
        let before = peak_in_kb();
        stream(&mpi.world(), 1_000_000)?;
        // An index for each task would be more. On Intel MPI the process grows by 3.5 MB once, at any time.
        assert!(peak_in_kb() < before + 7000, "from {before} to {}", peak_in_kb());
        Ok(())
    });
}

#[test]
fn after_a_break_every_task_that_has_begun_gives_its_result() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        for fails in [false, true] {
            let mut begun = 0;
            let mut results = 0;
            let work = |task: u64| {
                begun += 1;
                Ok(task)
            };
            let outcome = world.map_each(0.., work, |_, _| {
                results += 1;
                match results {
                    ..20 => Ok(ControlFlow::Continue(())),
                    _ if fails => Err("the disk is full".into()),
                    _ => Ok(ControlFlow::Break(())),
                }
            });
            let [begun, results] = world.allreduce_scalar([begun, results], ReduceOp::Sum)?;
            if fails && world.rank() == 0 {
                assert!(outcome.unwrap_err().to_string().ends_with("its result was refused: the disk is full"));
            } else {
                assert_eq!(outcome, Ok(false));
            }
            assert_eq!(results, if fails { 20 } else { begun });
        }
        Ok(())
    });
}
