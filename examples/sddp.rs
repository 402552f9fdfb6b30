//! Plans a dry season for one reservoir and three thermal plants by stochastic dual dynamic programming.
//!
//! Each month's inflow is one of four equally likely values. SDDP bounds each month's cost to come from below
//! by straight lines in the stored water, called cuts. Forward passes simulate seasons to find the levels that
//! matter, and a backward pass adds a cut at each. Ranks share out both, and the lower bound has the same bits
//! on any number of them. The seasons are drawn once, into memory that the ranks of a node share.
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
pub(crate) const INFLOWS: [[f64; 4]; MONTHS] = [
    [40.0, 65.0, 85.0, 120.0],
    [28.0, 45.0, 62.0, 90.0],
    [16.0, 30.0, 43.0, 61.0],
    [9.0, 20.0, 31.0, 44.0],
    [5.0, 13.0, 22.0, 33.0],
    [11.0, 24.0, 38.0, 57.0],
];

const SCENARIOS: usize = 30_000;
const PASSES: usize = 30;
/// Training stops when the lower bound has stood still for this many iterations.
const PATIENCE: usize = 8;

/// A line under the cost to come: its value at an empty reservoir, and its slope.
type Cut = [f64; 2];

/// A use for some water, and what each unit saves there.
struct Use {
    amount: f64,
    worth: f64,
    stored: bool,
}

/// One month's problem. It is convex in one dimension, so giving water to its best uses first solves it.
struct Month {
    cuts: Vec<Cut>,
    /// The best first.
    uses: Vec<Use>,
    /// The costs with no water at all: this month's, and the cost to come.
    dry: (f64, f64),
}

struct Decision {
    level: f64,
    cost_now: f64,
    cost_to_come: f64,
    /// What one more unit of water would save.
    water_value: f64,
}

impl Month {
    fn new(cuts: Vec<Cut>) -> Self {
        let (mut uses, mut served, mut thermal_cost) = (Vec::new(), 0.0, 0.0);
        for (capacity, worth) in PLANTS {
            let output = capacity.min(DEMAND - served);
            served += output;
            thermal_cost += output * worth;
            // The turbines can replace only the dearest part of the demand.
            uses.push(Use { amount: (served - (DEMAND - TURBINE_LIMIT)).clamp(0.0, output), worth, stored: false });
        }
        // Follow the highest cut from an empty reservoir to a full one.
        let mut highest = cuts.iter().max_by(|a, b| a[0].total_cmp(&b[0])).expect("there is always the zero cut");
        let (dry, mut level) = ((thermal_cost, highest[0]), 0.0);
        while level < CAPACITY {
            let flatter = cuts.iter().filter(|cut| cut[1] > highest[1]);
            let crossings = flatter.map(|cut| ((highest[0] - cut[0]) / (cut[1] - highest[1]), cut));
            let (crossing, next) = crossings.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((CAPACITY, highest));
            let end = crossing.clamp(level, CAPACITY);
            uses.push(Use { amount: end - level, worth: -highest[1], stored: true });
            (level, highest) = (end, next);
        }
        uses.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        Self { cuts, uses, dry }
    }

    /// What is left when every use is served is spilled.
    fn solve(&self, mut water: f64) -> Decision {
        let mut decision = Decision { level: 0.0, cost_now: self.dry.0, cost_to_come: self.dry.1, water_value: 0.0 };
        for &Use { amount, worth, stored } in &self.uses {
            let given = amount.min(water);
            if stored {
                decision.level += given;
                decision.cost_to_come -= given * worth;
            } else {
                decision.cost_now -= given * worth;
            }
            if given < amount {
                return Decision { water_value: worth, ..decision };
            }
            water -= given;
        }
        decision
    }

    /// The expected cost from this month on, and its slope, if the month starts at `level`.
    fn expect(&self, level: f64, inflows: &[f64]) -> (f64, f64) {
        let decisions = inflows.iter().map(|inflow| self.solve(level + inflow));
        let (cost, slope) = decisions.fold((0.0, 0.0), |(cost, slope), decision| {
            (cost + decision.cost_now + decision.cost_to_come, slope - decision.water_value)
        });
        (cost / inflows.len() as f64, slope / inflows.len() as f64)
    }
}

/// This rank's share of `total` items.
fn my_share(comm: &impl Communicator, total: usize) -> Range<usize> {
    let counts = per_rank_counts(total, comm.size());
    let start = prefix_displs(&counts)[comm.rank()];
    start..start + counts[comm.rank()]
}

/// Puts every rank's share of `total` rows together, in order.
fn gather<const N: usize>(
    comm: &impl Communicator,
    mine: &[[f64; N]],
    total: usize,
) -> Result<Vec<[f64; N]>, CommError> {
    let counts: Vec<usize> = per_rank_counts(total, comm.size()).iter().map(|rows| rows * N).collect();
    let mut all = vec![[0.0; N]; total];
    comm.allgatherv(mine.as_flattened(), all.as_flattened_mut(), &counts, &prefix_displs(&counts))?;
    Ok(all)
}

/// A row of inflows for each scenario. Its number alone decides them, so it does not matter which rank draws it.
fn draw_scenarios<C: SharedMemoryProvider>(comm: &C) -> Result<C::Region<f64>, CommError> {
    let mut scenarios = comm.create_shared_region(SCENARIOS * MONTHS)?;
    scenarios.update_parts(MONTHS, |start, rows| {
        for (scenario, row) in (start / MONTHS..).zip(rows.as_chunks_mut().0) {
            let mut random = fastrand::Rng::with_seed(scenario as u64);
            *row = INFLOWS.map(|choices| choices[usize::from(random.u8(..4))]);
        }
    })?;
    Ok(scenarios)
}

/// Simulates a season, and gives each month's first level and the total cost.
fn forward_pass(months: &[Month], inflows: &[f64; MONTHS]) -> ([f64; MONTHS], f64) {
    let (mut level, mut cost) = (FIRST_LEVEL, 0.0);
    let levels = std::array::from_fn(|month| {
        let decision = months[month].solve(level + inflows[month]);
        cost += decision.cost_now;
        std::mem::replace(&mut level, decision.level)
    });
    (levels, cost)
}

fn backward_pass(comm: &impl Communicator, months: &mut [Month], seasons: &[[f64; MONTHS]]) -> Result<(), CommError> {
    for month in (1..MONTHS).rev() {
        let mut levels: Vec<f64> = seasons.iter().map(|season| season[month]).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        let cut_at = |&level: &f64| {
            let (cost, slope) = months[month].expect(level, &INFLOWS[month]);
            [cost - slope * level, slope]
        };
        let mine: Vec<Cut> = levels[my_share(comm, levels.len())].iter().map(cut_at).collect();
        months[month - 1] = Month::new([&months[month - 1].cuts[..], &gather(comm, &mine, levels.len())?].concat());
    }
    Ok(())
}

/// Returns the lower bound after each iteration.
pub(crate) fn train(comm: &(impl Communicator + SharedMemoryProvider)) -> Result<Vec<f64>, CommError> {
    let region = draw_scenarios(comm)?;
    let (scenarios, _) = region.as_slice().as_chunks();
    let mut months: Vec<Month> = (0..MONTHS).map(|_| Month::new(vec![[0.0, 0.0]])).collect();
    let mut bounds: Vec<f64> = Vec::new();
    while !matches!(bounds.last_chunk::<PATIENCE>(), Some([old, .., new]) if new - old <= 1e-12 * new) {
        let inflows = |pass| &scenarios[(bounds.len() * PASSES + pass) % SCENARIOS];
        let passes = my_share(comm, PASSES).map(|pass| forward_pass(&months, inflows(pass)));
        let (levels, costs): (Vec<_>, Vec<f64>) = passes.unzip();
        backward_pass(comm, &mut months, &gather(comm, &levels, PASSES)?)?;
        let bound = months[0].expect(FIRST_LEVEL, &INFLOWS[0]).0;
        bounds.push(bound);

        // A sum's last bits depend on the number of ranks, so these are shown but decide nothing.
        let mut sums = [0.0; 2];
        comm.allreduce(&[costs.iter().sum(), costs.iter().map(|cost| cost * cost).sum()], &mut sums, ReduceOp::Sum)?;
        let [mean, mean_square] = sums.map(|sum: f64| sum / PASSES as f64);
        let margin = 1.96 * ((mean_square - mean * mean).max(0.0) / (PASSES - 1) as f64).sqrt();
        if comm.rank() == 0 {
            println!("{:>4}  lower bound {bound:>12.5}  simulated cost {mean:>6.0} ± {margin:.0}", bounds.len());
        }
    }
    Ok(bounds)
}

pub(crate) fn main() -> ExitCode {
    let comm = match create_communicator() {
        Ok(comm) => comm,
        Err(error) => {
            eprintln!("sddp: {error}");
            return ExitCode::FAILURE;
        }
    };
    if comm.rank() == 0 {
        let library = comm.topology().mpi.as_ref().map_or("no MPI", |mpi| &mpi.library_version);
        println!("SDDP on {} rank(s), with {library}", comm.size());
    }
    match train(&comm) {
        Ok(bounds) if comm.rank() == 0 => println!("Converged: the lower bound is {}", bounds[bounds.len() - 1]),
        Ok(_) => {}
        Err(error) => {
            eprintln!("sddp: {error}");
            comm.abort(1);
        }
    }
    ExitCode::SUCCESS
}
