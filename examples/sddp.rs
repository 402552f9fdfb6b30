//! Plans a dry season for one reservoir and three thermal plants by stochastic dual dynamic programming.
//!
//! Each month's inflow is one of four equally likely values. SDDP bounds each month's cost to come from below
//! by straight lines in the stored water, called cuts. Forward passes simulate seasons to find the levels that
//! matter, and a backward pass adds a cut at each. The ranks share out both kinds of pass, and the lower bound
//! has the same bits on any number of ranks. The seasons are drawn once, into memory that the ranks of a node share.
//!
//! This shows the traits of `cobre_mpi::backend`. To see the communication, start reading at `train`.
//!
//! Run it with `scripts/example`, or with no MPI by `cargo run --example sddp --no-default-features`.

use std::ops::Range;
use std::process::ExitCode;

use cobre_mpi::backend::{CommError, Communicator, ReduceOp, SharedMemoryProvider, SharedRegion, TopologyProvider};
use cobre_mpi::backend::{create_communicator, per_rank_counts, prefix_displs};

// Water is measured in the energy that it yields.
pub(crate) const MONTHS: usize = 6;
pub(crate) const CAPACITY: f64 = 150.0;
pub(crate) const FIRST_LEVEL: f64 = 90.0;
pub(crate) const TURBINE_LIMIT: f64 = 80.0;
pub(crate) const DEMAND: f64 = 100.0;
/// Each plant's capacity and unit cost, cheapest first. The last stands for demand that goes unmet.
pub(crate) const PLANTS: [(f64, f64); 4] = [(30.0, 12.0), (25.0, 35.0), (20.0, 90.0), (DEMAND, 400.0)];
/// The four possible inflows of each month.
pub(crate) const INFLOWS: [[f64; 4]; MONTHS] = [
    [40.0, 65.0, 85.0, 120.0],
    [28.0, 45.0, 62.0, 90.0],
    [16.0, 30.0, 43.0, 61.0],
    [9.0, 20.0, 31.0, 44.0],
    [5.0, 13.0, 22.0, 33.0],
    [11.0, 24.0, 38.0, 57.0],
];

/// The number of seasons that are drawn.
const SCENARIOS: usize = 30_000;
/// The number of seasons that each iteration simulates.
const PASSES: usize = 30;
/// Training stops when the lower bound has stood still for this many iterations.
const PATIENCE: usize = 8;

/// A straight line that lies under the cost to come, as a function of the stored water.
#[derive(Clone, Copy)]
struct Cut {
    /// Its value at an empty reservoir.
    intercept: f64,
    slope: f64,
}

/// A use for some water: to replace a plant's output now, or to be stored for later.
struct Use {
    amount: f64,
    /// What each unit of water saves there.
    worth: f64,
    stored: bool,
}

/// One month's problem. It is convex in one dimension, so giving water to its best uses first solves it.
struct Month {
    cuts: Vec<Cut>,
    /// Sorted, with the best use first.
    uses: Vec<Use>,
    /// This month's cost if there is no water at all.
    dry_cost_now: f64,
    /// The cost of the later months if no water is stored.
    dry_cost_to_come: f64,
}

/// The best way to use a month's water.
struct Decision {
    /// The water that is stored for the next month.
    level: f64,
    cost_now: f64,
    cost_to_come: f64,
    /// What one more unit of water would save.
    water_value: f64,
}

impl Month {
    fn new(cuts: Vec<Cut>) -> Self {
        let mut uses = Vec::new();

        // With no water, the plants serve the whole demand, cheapest first.
        let mut served = 0.0;
        let mut dry_cost_now = 0.0;
        for (capacity, unit_cost) in PLANTS {
            let output = capacity.min(DEMAND - served);
            served += output;
            dry_cost_now += output * unit_cost;
            // The turbines can replace only the dearest part of the demand.
            let replaceable = (served - (DEMAND - TURBINE_LIMIT)).clamp(0.0, output);
            uses.push(Use { amount: replaceable, worth: unit_cost, stored: false });
        }

        // Follow the highest cut from an empty reservoir to a full one. Its slope is what stored water is worth.
        let mut highest =
            *cuts.iter().max_by(|a, b| a.intercept.total_cmp(&b.intercept)).expect("there is always the zero cut");
        let dry_cost_to_come = highest.intercept;
        let mut level = 0.0;
        while level < CAPACITY {
            let (crossing, next) = next_crossing(&cuts, highest);
            let end = crossing.clamp(level, CAPACITY);
            uses.push(Use { amount: end - level, worth: -highest.slope, stored: true });
            level = end;
            highest = next;
        }

        uses.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        Self { cuts, uses, dry_cost_now, dry_cost_to_come }
    }

    /// Shares out `water` among the uses. What is left when every use is served is spilled.
    fn solve(&self, mut water: f64) -> Decision {
        let mut decision =
            Decision { level: 0.0, cost_now: self.dry_cost_now, cost_to_come: self.dry_cost_to_come, water_value: 0.0 };
        for &Use { amount, worth, stored } in &self.uses {
            let given = amount.min(water);
            if stored {
                decision.level += given;
                decision.cost_to_come -= given * worth;
            } else {
                decision.cost_now -= given * worth;
            }
            if given < amount {
                // The water has run out, so one more unit would go to this use.
                decision.water_value = worth;
                break;
            }
            water -= given;
        }
        decision
    }

    /// The expected cost from this month on, and its slope, if the month starts at `level`.
    fn expected_cost(&self, level: f64, inflows: &[f64]) -> (f64, f64) {
        let mut cost = 0.0;
        let mut slope = 0.0;
        for inflow in inflows {
            let decision = self.solve(level + inflow);
            cost += decision.cost_now;
            cost += decision.cost_to_come;
            slope -= decision.water_value;
        }
        (cost / inflows.len() as f64, slope / inflows.len() as f64)
    }
}

/// The lowest level at which a flatter cut rises above `current`, and that cut. If none does, the level is infinite.
fn next_crossing(cuts: &[Cut], current: Cut) -> (f64, Cut) {
    let mut lowest = f64::INFINITY;
    let mut next = current;
    for &cut in cuts {
        if cut.slope > current.slope {
            let crossing = (current.intercept - cut.intercept) / (cut.slope - current.slope);
            if crossing < lowest {
                lowest = crossing;
                next = cut;
            }
        }
    }
    (lowest, next)
}

/// This rank's share of `total` items.
fn my_share(comm: &impl Communicator, total: usize) -> Range<usize> {
    let counts = per_rank_counts(total, comm.size());
    let start = prefix_displs(&counts)[comm.rank()];
    start..start + counts[comm.rank()]
}

/// Gives every rank all `total` rows, in order, where `mine` is this rank's share. Collective.
fn gather<const N: usize>(
    comm: &impl Communicator,
    mine: &[[f64; N]],
    total: usize,
) -> Result<Vec<[f64; N]>, CommError> {
    // As in MPI_Allgatherv, the counts and displacements are in numbers, not in rows.
    let counts: Vec<usize> = per_rank_counts(total, comm.size()).iter().map(|rows| rows * N).collect();
    let displacements = prefix_displs(&counts);
    let mut all = vec![[0.0; N]; total];
    comm.allgatherv(mine.as_flattened(), all.as_flattened_mut(), &counts, &displacements)?;
    Ok(all)
}

/// Draws a row of inflows for each scenario, into memory that the ranks of a node share. Collective.
fn draw_scenarios<C: SharedMemoryProvider>(comm: &C) -> Result<C::Region<f64>, CommError> {
    let mut scenarios = comm.create_shared_region(SCENARIOS * MONTHS)?;
    // Each rank of the node fills some whole rows. `start` is the index of the first element of its part.
    scenarios.update_parts(MONTHS, |start, part| {
        for (offset, row) in part.chunks_mut(MONTHS).enumerate() {
            // The scenario's number alone decides its inflows, so it does not matter which rank draws them.
            let scenario = start / MONTHS + offset;
            let mut random = fastrand::Rng::with_seed(scenario as u64);
            for month in 0..MONTHS {
                row[month] = INFLOWS[month][usize::from(random.u8(..4))];
            }
        }
    })?;
    Ok(scenarios)
}

/// Simulates a season. Returns the level at the start of each month, and the total cost.
fn forward_pass(months: &[Month], inflows: &[f64]) -> ([f64; MONTHS], f64) {
    let mut levels = [0.0; MONTHS];
    let mut level = FIRST_LEVEL;
    let mut cost = 0.0;
    for month in 0..MONTHS {
        levels[month] = level;
        let decision = months[month].solve(level + inflows[month]);
        cost += decision.cost_now;
        level = decision.level;
    }
    (levels, cost)
}

/// Goes back through the months, and adds a cut at each level that some season reached. Collective.
fn backward_pass(comm: &impl Communicator, months: &mut [Month], seasons: &[[f64; MONTHS]]) -> Result<(), CommError> {
    for month in (1..MONTHS).rev() {
        let mut levels: Vec<f64> = seasons.iter().map(|season| season[month]).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();

        // Each rank makes the cuts for its share of the levels. A backend moves plain numbers, so a cut is a row of
        // two.
        let mut mine = Vec::new();
        for &level in &levels[my_share(comm, levels.len())] {
            let (cost, slope) = months[month].expected_cost(level, &INFLOWS[month]);
            mine.push([cost - slope * level, slope]);
        }

        // Every rank adds all the new cuts in the same order, so all ranks keep the same model.
        let mut cuts = months[month - 1].cuts.clone();
        for [intercept, slope] in gather(comm, &mine, levels.len())? {
            cuts.push(Cut { intercept, slope });
        }
        months[month - 1] = Month::new(cuts);
    }
    Ok(())
}

/// The mean of all ranks' simulated costs, and half the width of its 95% confidence interval. Collective.
fn estimate_cost(comm: &impl Communicator, costs: &[f64]) -> Result<(f64, f64), CommError> {
    let own_sum: f64 = costs.iter().sum();
    let own_squares: f64 = costs.iter().map(|cost| cost * cost).sum();
    let mut sums = [0.0; 2];
    comm.allreduce(&[own_sum, own_squares], &mut sums, ReduceOp::Sum)?;

    let mean = sums[0] / PASSES as f64;
    let mean_square = sums[1] / PASSES as f64;
    let variance = (mean_square - mean * mean).max(0.0);
    Ok((mean, 1.96 * (variance / (PASSES - 1) as f64).sqrt()))
}

fn has_converged(bounds: &[f64]) -> bool {
    if bounds.len() < PATIENCE {
        return false;
    }
    let old = bounds[bounds.len() - PATIENCE];
    let new = bounds[bounds.len() - 1];
    new - old <= 1e-12 * new
}

/// Returns the lower bound after each iteration. Collective.
///
/// It is generic over the backend's traits, so the same code runs with MPI and without.
pub(crate) fn train(comm: &(impl Communicator + SharedMemoryProvider)) -> Result<Vec<f64>, CommError> {
    let region = draw_scenarios(comm)?;
    let scenarios = region.as_slice();

    // At first, all that is known of the cost to come is that it is not negative.
    let mut months = Vec::new();
    for _ in 0..MONTHS {
        months.push(Month::new(vec![Cut { intercept: 0.0, slope: 0.0 }]));
    }

    let mut bounds = Vec::new();
    // A signal or the time limit ends the training between two iterations, when every bound so far holds.
    while !has_converged(&bounds) && !comm.should_stop()? {
        // Each rank simulates its share of this iteration's seasons.
        let mut own_seasons = Vec::new();
        let mut own_costs = Vec::new();
        for pass in my_share(comm, PASSES) {
            let scenario = (bounds.len() * PASSES + pass) % SCENARIOS;
            let inflows = &scenarios[scenario * MONTHS..(scenario + 1) * MONTHS];
            let (levels, cost) = forward_pass(&months, inflows);
            own_seasons.push(levels);
            own_costs.push(cost);
        }

        let seasons = gather(comm, &own_seasons, PASSES)?;
        backward_pass(comm, &mut months, &seasons)?;
        let (bound, _slope) = months[0].expected_cost(FIRST_LEVEL, &INFLOWS[0]);
        bounds.push(bound);

        // A sum's last bits depend on the number of ranks, so these figures are shown but decide nothing.
        let (mean, margin) = estimate_cost(comm, &own_costs)?;
        if comm.rank() == 0 {
            println!("{:>4}  lower bound {bound:>12.5}  simulated cost {mean:>6.0} ± {margin:.0}", bounds.len());
        }
    }
    Ok(bounds)
}

pub(crate) fn main() -> ExitCode {
    // This is the MPI backend if a launcher started the process, and otherwise the local one.
    let comm = match create_communicator() {
        Ok(comm) => comm,
        Err(error) => {
            eprintln!("sddp: {error}");
            return ExitCode::FAILURE;
        }
    };
    if comm.rank() == 0 {
        let library = match &comm.topology().mpi {
            Some(mpi) => mpi.library_version.as_str(),
            None => "no MPI",
        };
        println!("SDDP on {} rank(s), with {library}", comm.size());
    }

    let bounds = match train(&comm) {
        Ok(bounds) => bounds,
        Err(error) => {
            // Returning would drop the backend, and wait in MPI_Finalize for ranks that are waiting for this one.
            eprintln!("sddp: {error}");
            comm.abort(1);
        }
    };
    if comm.rank() == 0 {
        let outcome = if has_converged(&bounds) { "Converged" } else { "Stopped early" };
        println!("{outcome}: the lower bound is {}", bounds.last().unwrap_or(&0.0));
    }
    ExitCode::SUCCESS
}
