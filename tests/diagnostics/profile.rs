//! `COBRE_MPI_PROFILE`.

use std::thread;
use std::time::{Duration, Instant};

use cobre_mpi::ops::Allreduce;
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, ReduceOp};

use crate::{Printed, place, stderr_of};

const ROUND: &str = "another round";

pub(crate) fn profiled(ranks: usize) -> Job {
    Job::on(&[ranks]).env("COBRE_MPI_PROFILE", " Yes ")
}

/// One line of the table. The times are in seconds.
#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) operation: String,
    ranks: usize,
    calls: usize,
    pub(crate) bytes: String,
    /// Least, mean and most.
    times: [f64; 3],
    /// Waiting, and the rest.
    split: Option<[f64; 2]>,
    last: Option<String>,
    pub(crate) site: String,
}

fn seconds(text: &str) -> f64 {
    let (number, unit) = text.split_once(' ').unwrap();
    let thousands = ["s", "ms", "us", "ns"].iter().position(|each| *each == unit).unwrap();
    number.parse::<f64>().unwrap() / 1000_f64.powi(thousands as i32)
}

pub(crate) fn rows(printed: &Printed) -> Vec<Row> {
    let lines = printed.0.lines().skip_while(|line| !line.starts_with("Operation")).skip(1);
    let row_of = |line: &str| {
        let cells = Vec::from_iter(line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()));
        let is_collective = cells.len() > 8;
        Row {
            operation: cells[0].into(),
            ranks: cells[1].parse().unwrap(),
            calls: cells[2].parse().unwrap(),
            bytes: cells[3].into(),
            times: [4, 5, 6].map(|column| seconds(cells[column])),
            split: is_collective.then(|| [7, 8].map(|column| seconds(cells[column]))),
            last: is_collective.then(|| cells[9].into()),
            site: cells[cells.len() - 1].into(),
        }
    };
    lines.filter(|line| line.contains(".rs:")).map(row_of).collect()
}

/// Repeats `step`, with one rank asleep before each. The sleep doubles until it dwarfs all else, however busy the
/// machine is. That rank prints a line for each round.
fn with_a_slow_rank(world: &Communicator, slow: i32, step: impl Fn() -> cobre_mpi::Result<()>) -> TestResult {
    let start = Instant::now();
    let mut asleep = Duration::ZERO;
    for round in 1.. {
        if world.rank() == slow {
            let pause = Duration::from_millis(25 << round);
            eprintln!("{ROUND}");
            thread::sleep(pause);
            asleep += pause;
        }
        step()?;
        let is_clear = round >= 4 && asleep > start.elapsed() * 3 / 4;
        if world.allreduce_scalar(u8::from(is_clear), ReduceOp::Max)? == 1 {
            break;
        }
    }
    Ok(())
}

/// Rank 2 of three is slow before one of two reductions.
fn finds_the_slow_rank_and_its_line(job: Job) {
    let printed = stderr_of(job, |mpi| {
        let world = mpi.world();
        with_a_slow_rank(&world, 2, || {
            world.allreduce(&[1.0; 4], &mut [0.0; 4], ReduceOp::Sum) // after the slow part
        })
    });
    printed.reports(1).has("profile of ranks 0-2");
    let first = &rows(&printed)[0];
    assert_eq!(first.site, place("after the slow part"));
    let calls = 3 * printed.0.matches(ROUND).count();
    assert_eq!((&first.operation[..], first.ranks, first.calls), ("allreduce", 3, calls));
    assert_eq!(first.bytes, format!("{} B", 32 * calls));
    assert!(first.last.as_ref().unwrap().starts_with("rank 2 "));
    let [least, mean, most] = first.times;
    let [waiting, rest] = first.split.unwrap();
    assert!(least < mean && mean < most && waiting > rest);

    let shares = printed.0.lines().find(|line| line.starts_with("  ranks 0-2")).unwrap().split_whitespace().skip(2);
    let shares = Vec::from_iter(shares.map(|share| share.trim_end_matches('%').parse::<u32>().unwrap()));
    assert!(shares[2] < shares[0] && shares[2] < shares[1]);
}

#[test]
fn the_slow_rank_and_its_line_are_found() {
    finds_the_slow_rank_and_its_line(profiled(3).env("COBRE_MPI_ACCELERATE", "0"));
}

#[test]
fn they_are_found_with_accelerated_collectives_and_in_checked_mode() {
    finds_the_slow_rank_and_its_line(profiled(3).env("COBRE_MPI_ACCELERATE", "1").env("COBRE_MPI_CHECK", "1"));
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_they_are_found_too() {
    finds_the_slow_rank_and_its_line(profiled(3));
}

#[test]
fn a_nonblocking_collective_waits_in_the_call_that_completes_it() {
    let printed = stderr_of(profiled(2), |mpi| {
        let world = mpi.world();
        with_a_slow_rank(&world, 0, || {
            let sum = world.start(Allreduce::in_place(vec![1_u8], ReduceOp::Sum))?;
            sum.wait().map(drop) // wait
        })
    });
    let first = &rows(&printed)[0];
    assert_eq!((&first.operation[..], &first.site), ("wait allreduce", &place("wait")));
    assert!(first.last.as_ref().unwrap().starts_with("rank 0 "));
}

#[test]
fn many_more_collectives_than_are_kept_still_give_exact_totals() {
    let printed = stderr_of(profiled(2), |mpi| {
        for _ in 0..20_000 {
            mpi.world().broadcast(&mut [0_u8; 25], 0)?;
        }
        Ok(())
    });
    let [only] = &rows(&printed)[..] else { panic!("there is one site") };
    assert_eq!((only.calls, &only.bytes[..], only.last.is_some()), (40_000, "1.00 MB", true));
}

#[test]
fn a_wrong_value_is_refused() {
    Job::on(&[1]).run_uninitialized(|| {
        // SAFETY: the process has no other thread that reads the environment.
        unsafe { std::env::set_var("COBRE_MPI_PROFILE", "fast") };
        let error = Mpi::init().unwrap_err().to_string();
        assert!(error.contains("COBRE_MPI_PROFILE: it is \"fast\", but must be 1 or 0"), "{error}");
        // SAFETY: likewise.
        unsafe { std::env::remove_var("COBRE_MPI_PROFILE") };
        Ok(Mpi::init().map(drop)?)
    });
}
