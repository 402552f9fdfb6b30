//! `cobre-mpi bench`: this crate's calls, by default and accelerated, against what a C program does, on the user's ranks.

mod case;
mod collectives;
mod composite;
mod faces;
mod report;
mod requests;
mod rows;
mod timing;
mod values;

use std::hint::black_box;

pub(super) use case::Case;
use report::{Cell, Report, Row};
use timing::{Buffers, Contender, contender};

use super::error::Result;
use super::output::{Format, print};
use crate::base::stderr::say;
use crate::base::{copy, json};
use crate::comm::Communicator;
use crate::comm::acceleration::{Collective, Collectives};
use crate::data::ReduceOp;
use crate::init::Mpi;
use crate::library;
use crate::lifecycle::ThreadLevel;

/// A size is left out if its buffer would be longer than this, as a gather's is on many ranks.
const LONGEST_BUFFER: usize = 64 << 20;
/// The larger sizes are left out once a plain call takes this long, as it may with more ranks than cores.
const LONGEST_CALL_SECONDS: f64 = 0.25;
/// From this size on, a collective's time is compared with that of copying.
const LONG: usize = 1 << 20;

fn all_cases() -> Vec<Case> {
    [collectives::CASES, requests::CASES, &[rows::CASE], faces::CASES, composite::CASES, values::CASES].concat()
}

pub(super) fn parse_case(name: &str) -> std::result::Result<Case, String> {
    let name = Collective::from_name(name).map_or(name.trim(), |collective| collective.name());
    let cases = all_cases();
    let names = Vec::from_iter(cases.iter().map(|case| case.name));
    let found = cases.into_iter().find(|case| case.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("choose from {}", names.join(", ")))
}

/// Times the chosen rows, or all if there are none, and returns the exit code.
pub(super) fn run(chosen: &[Case], format: Format) -> Result<u8> {
    Mpi::run(ThreadLevel::Single, |mpi| {
        let world = mpi.world().plain();
        if world.size() == 1 {
            return Err("bench needs two ranks or more. Start it as you start your program, such as with \
                        `mpiexec -n 4 cobre-mpi bench`."
                .into());
        }
        let report = measure_all(&world, chosen)?;
        if world.rank() == 0 {
            match format {
                Format::Json => print(&json::indented(&report))?,
                Format::Text => print(&report.text())?,
            }
        }
        Ok(0)
    })
}

fn measure_all(world: &Communicator, chosen: &[Case]) -> Result<Report> {
    if cfg!(debug_assertions) && world.rank() == 0 {
        say("warning: this is a debug build, whose times mean nothing. Build it with --release.");
    }
    let fast = world.accelerate(Collectives::ALL)?;
    let mut rows = Vec::new();
    for case in all_cases() {
        if chosen.is_empty() || chosen.iter().any(|each| each.name == case.name) {
            rows.push(measure_sizes(world, &fast, &case)?);
        }
    }
    let is_leader = world.split_shared()?.rank() == 0;
    Ok(Report {
        library: library::loaded().to_string(),
        ranks: world.size(),
        nodes: world.allreduce_scalar(i32::from(is_leader), ReduceOp::Sum)?,
        is_accelerated: fast.is_accelerated(),
        recommended: if fast.is_accelerated() { report::recommend(&rows) } else { Collectives::NONE }.to_string(),
        collectives: rows,
    })
}

fn measure_sizes(world: &Communicator, fast: &Communicator, case: &Case) -> Result<Row> {
    let mut cells = Vec::new();
    for &bytes in case.sizes.iter().filter(|bytes| **bytes * (case.blocks)(world.size_usize()) <= LONGEST_BUFFER) {
        let cell = measure(world, fast, case, bytes)?;
        if world.rank() == 0 {
            let [plain, default, accelerated] =
                [cell.plain_seconds, cell.default_seconds, cell.accelerated_seconds].map(|seconds| seconds * 1e6);
            let size = report::size_name(bytes);
            let name = case.name;
            say(format_args!(
                "{name} of {size}: {plain:.2} µs in C, {default:.2} by default, {accelerated:.2} accelerated"
            ));
        }
        let is_slow = cell.plain_seconds > LONGEST_CALL_SECONDS;
        cells.push(cell);
        if is_slow {
            break;
        }
    }
    Ok(Row::new(case.name, case.collective, cells))
}

fn measure(world: &Communicator, fast: &Communicator, case: &Case, bytes: usize) -> Result<Cell> {
    let len = bytes / size_of::<f64>();
    let mut contenders = case.in_c.iter().map(|make| make(world, len)).collect::<Result<Vec<_>>>()?;
    contenders.push((case.in_rust)(world, len)?);
    contenders.push((case.in_rust)(fast, len)?);
    let result_len = check_results(world, case, &mut contenders)?;

    let times = timing::compare(&mut contenders)?;
    let [in_c @ .., default, accelerated] = &times[..] else { unreachable!("there are three at least") };
    let in_c = in_c.iter().min_by(|a, b| a.median().total_cmp(&b.median())).expect("each row has a way in C");
    drop(contenders);
    let mut share_of_copying = None;
    if case.collective.is_some() && bytes >= LONG {
        share_of_copying = Some(seconds_to_copy(result_len)? / accelerated.median());
    }
    Ok(Cell {
        bytes,
        plain_seconds: in_c.median(),
        default_seconds: default.median(),
        accelerated_seconds: accelerated.median(),
        default_ratio: in_c.over(default),
        ratio: in_c.over(accelerated),
        share_of_copying,
    })
}

/// Has each way make one call with the same input, and gives the length of their result.
fn check_results(world: &Communicator, case: &Case, contenders: &mut [Box<dyn Contender>]) -> Result<usize> {
    let mut first_result = None;
    for contender in contenders {
        for (index, value) in contender.state().input().iter_mut().enumerate() {
            *value = (index % 1000 + world.rank_usize()) as f64;
        }
        contender.time(1)?;
        let result = contender.state().output();
        // A library may write anything there.
        let is_undefined = case.collective == Some(Collective::Exscan) && world.rank() == 0;
        if first_result.get_or_insert_with(|| result.to_vec()) != result && !is_undefined {
            return Err(format!("the ways of {} give different results", case.name).into());
        }
    }
    Ok(first_result.map_or(0, |result| result.len()))
}

/// How long a rank takes to copy that many `f64`, in the faster of two ways, while all the others do so too.
fn seconds_to_copy(len: usize) -> Result<f64> {
    let by = |copy: fn(&[f64], &mut [f64])| {
        contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
            copy(send, black_box(recv));
            Ok(())
        })
    };
    let times = timing::compare(&mut [by(|from, to| to.copy_from_slice(from)), by(copy::block)])?;
    Ok(times[0].median().min(times[1].median()))
}
