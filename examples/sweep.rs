//! A parameter sweep in which some cases fail. Run it with `scripts/example sweep 4`.
//!
//! This shows `map`, which hands tasks to the ranks as they come free. Each case looks for the period of the logistic
//! map at one growth rate, and they take very different times.

use std::error::Error;

use cobre_mpi::{Mpi, Result, ThreadLevel};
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
        for period in 1..=LONGEST_PERIOD {
            population *= rate * (1.0 - population);
            // A panic costs only its own case.
            assert!(population >= 0.0, "the population is negative");
            if (population - before).abs() < 1e-15 {
                return Ok(Cycle { period, steps });
            }
        }
    }
    Err(format!("there is no cycle after {MOST_STEPS} steps").into())
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let rates = [2.0, 3.2, 3.5, 3.7, 3.835, 4.5];
        let cases = rates.map(|rate| Case { rate, start: 0.4 });
        // Only rank 0 gets results, so only it prints.
        for (rate, result) in rates.iter().zip(mpi.world().map(cases, find_cycle)?) {
            match result {
                Ok(Cycle { period, steps }) => println!("rate {rate}: period {period}, after {steps} steps"),
                Err(error) => println!("rate {rate}: {error}"),
            }
        }
        Ok(())
    })
}
