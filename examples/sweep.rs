//! A parameter sweep that can be interrupted. Run it with `scripts/example sweep 4 results.txt`.
//!
//! This shows `map_in_time`, which hands tasks to the ranks as they come free, and each result to rank 0 as it comes.
//! Each case looks for the period of the logistic map at one growth rate. They take very different times, and some fail.
//!
//! Every result is added to the file at once. A signal or the time limit stops the sweep, and a second run does only the
//! cases that the file lacks. With no file, the results are printed. A second argument gives the number of cases.

use std::collections::HashSet;
use std::env;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use cobre_mpi::{Mpi, ThreadLevel};
use serde::{Deserialize, Serialize};

const LONGEST_PERIOD: usize = 64;
const MOST_STEPS: usize = 20_000_000;

#[derive(Serialize, Deserialize)]
struct Case {
    rate: f64,
    start: f64,
}

#[derive(Serialize, Deserialize)]
struct Cycle {
    period: usize,
    /// About how many steps it took to settle.
    steps: usize,
}

fn find_cycle(Case { rate, start }: Case) -> Result<Cycle, Box<dyn Error>> {
    let mut population = start;
    for steps in (0..MOST_STEPS).step_by(LONGEST_PERIOD) {
        let before = population;
        // A population that swings towards its cycle comes back most exactly after two periods, so the first near
        // return counts.
        let mut first_return = None;
        for period in 1..=LONGEST_PERIOD {
            population *= rate * (1.0 - population);
            // A panic costs only its own case.
            assert!(population >= 0.0, "the population is negative");
            let distance = (population - before).abs();
            if distance < 1e-9 {
                let period = *first_return.get_or_insert(period);
                if distance < 1e-15 {
                    return Ok(Cycle { period, steps });
                }
            }
        }
    }
    Err(format!("there is no cycle after {MOST_STEPS} steps").into())
}

/// Opens the results, and gives the names of the cases that they have. Each line begins with one.
fn open_results(path: &str) -> io::Result<(File, HashSet<String>)> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    // A job that was killed may have left half a line.
    text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
    file.set_len(text.len() as u64)?;
    Ok((file, text.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect()))
}

fn main() -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let cases: usize = match env::args().nth(2) {
            Some(word) => word.trim().parse().map_err(|_| format!("the number of cases cannot be {word:?}"))?,
            None => 43,
        };
        let rate_of = |number: usize| 2.0 + 2.1 * number as f64 / (cases.max(2) - 1) as f64;
        // With another number of cases, a number stands for another rate, so a name has both.
        let name_of = |number: usize| format!("case {number}, rate {:.7}", rate_of(number));

        // Only rank 0's tasks count, and only it gets results.
        let mut results: Box<dyn Write> = Box::new(io::stdout());
        let mut saved = HashSet::new();
        if let Some(path) = env::args().nth(1).filter(|path| !path.is_empty() && world.rank() == 0) {
            let (file, names) = open_results(&path).map_err(|error| format!("{path}: {error}"))?;
            results = Box::new(file);
            saved = names;
        }
        let missing = Vec::from_iter((0..cases).filter(|number| !saved.contains(&name_of(*number))));
        let mut done = cases - missing.len();

        let tasks = missing.iter().map(|number| Case { rate: rate_of(*number), start: 0.4 });
        let is_whole = world.map_in_time(tasks, find_cycle, |index, result| {
            let outcome = match result {
                Ok(Cycle { period, steps }) => format!("period {period}, after {steps} steps"),
                Err(error) => error.to_string().replace('\n', " "),
            };
            results.write_all(format!("{}: {outcome}\n", name_of(missing[index])).as_bytes())?;
            // Under a launcher the output is a pipe, so progress shows as whole lines, and not as a bar.
            done += 1;
            if done * 10 / cases > (done - 1) * 10 / cases {
                // `eprintln!` writes in pieces, between which the launcher may put other output.
                io::stderr().write_all(format!("{done} of {cases} cases are done\n").as_bytes())?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !is_whole && world.rank() == 0 {
            println!("Stopped after {done} of {cases} cases");
        }
        // A rank that finalised MPI now would soon say that it waits for the one with the last task.
        Ok(world.barrier()?)
    })
}
