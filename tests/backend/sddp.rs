use cobre_mpi::backend::LocalBackend;

#[allow(dead_code)]
#[path = "../../examples/sddp.rs"]
mod example;

use example::{CAPACITY, DEMAND, FIRST_LEVEL, INFLOWS, PLANTS, TURBINE_LIMIT};

/// Plain dynamic programming over every whole level and release. All data are whole, so this is exact.
fn exact_expected_cost() -> f64 {
    let thermal_cost = |release: usize| {
        let mut unmet = DEMAND - release as f64;
        let mut cost = 0.0;
        for &(capacity, price) in PLANTS.iter() {
            let output = unmet.min(capacity);
            unmet -= output;
            cost += output * price;
        }
        cost
    };
    let full = CAPACITY as usize;
    let mut to_come = vec![0.0; full + 1];
    for inflows in INFLOWS.iter().rev() {
        let best = |water: usize| {
            let releases = 0..=water.min(TURBINE_LIMIT as usize);
            releases.map(|release| thermal_cost(release) + to_come[full.min(water - release)]).fold(f64::MAX, f64::min)
        };
        let expected = |level: usize| inflows.iter().map(|inflow| best(level + *inflow as usize)).sum::<f64>() / 4.0;
        to_come = (0..=full).map(expected).collect();
    }
    to_come[FIRST_LEVEL as usize]
}

#[test]
fn the_lower_bound_rises_to_the_exact_expected_cost() {
    let bounds = example::train(&LocalBackend).unwrap();
    let exact = exact_expected_cost();
    assert!(bounds[0] < 0.99 * exact, "the first bound, {}, leaves nothing to learn", bounds[0]);
    assert!(bounds.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9 * exact));
    let last = bounds.last().unwrap();
    // Sampling may miss the rarest seasons, so the bound can stop a little short, but never above.
    assert!((-1e-12..1e-5).contains(&(1.0 - last / exact)), "{last} is not {exact}");
}

#[cfg(feature = "any-mpi")]
mod with_mpi {
    use cobre_mpi::testing::{self, Job};
    use cobre_mpi::{FerrompiBackend, library};

    use super::*;

    #[test]
    fn every_bound_has_the_local_backends_bits_on_one_to_four_ranks() {
        testing::run(&[1, 2, 3, 4], |mpi| {
            let bits = |bounds: Vec<f64>| bounds.into_iter().map(f64::to_bits).collect::<Vec<_>>();
            let backend = FerrompiBackend::from_communicator(mpi.world())?;
            assert_eq!(bits(example::train(&backend)?), bits(example::train(&LocalBackend)?));
            Ok(())
        });
    }

    #[test]
    fn the_program_stops_at_its_time_limit() {
        let job = Job::on(&[2]).env("COBRE_MPI_TIME_LIMIT", "1h").env("COBRE_MPI_STOP_MARGIN", "1:00:00");
        job.expect_output("Stopped early").run_uninitialized(|| {
            assert_eq!(example::main(), std::process::ExitCode::SUCCESS);
            Ok(())
        });
    }

    #[test]
    fn the_program_names_its_library_and_converges() {
        let job = Job::on(&[2]).expect_output(&format!("SDDP on 2 rank(s), with {}", library::loaded()));
        job.expect_output("Converged").run_uninitialized(|| {
            assert_eq!(example::main(), std::process::ExitCode::SUCCESS);
            Ok(())
        });
    }
}
