//! The greatest and the least of floats, among which a NaN wins.

use cobre_mpi::ReduceOp::{Max, Min};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, MpiDatatype};

use super::on_two_nodes;

const VALUES: [f32; 6] = [1.0, -2.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

/// An element for each way in which the target and two origins can have the values.
fn a_nan_wins<T: MpiDatatype + From<f32> + Into<f64>>(world: &Communicator) -> TestResult {
    let len = VALUES.len().pow(3);
    let value = |index: usize, holder: i32| VALUES[index / VALUES.len().pow(holder as u32) % VALUES.len()];
    let own = Vec::from_iter((0..len).map(|index| T::from(value(index, world.rank() % 3))));
    let is_origin = world.rank() > 0;
    let mut window = Window::<T>::allocate(world, len)?;
    for op in [Max, Min] {
        for way in ["fence", "passive", "fetch_and_op"] {
            window.local_mut().copy_from_slice(&own);
            let target = if is_origin { 0 } else { Communicator::PROC_NULL };
            match way {
                "fence" => window.fence(|epoch| epoch.accumulate(&own, target, 0, op))?,
                "passive" => window.passive(|epoch| epoch.accumulate(&own, target, 0, op))?,
                _ => window.passive(|epoch| {
                    for index in (0..len).step_by(7).filter(|_| is_origin) {
                        let old: f64 = epoch.fetch_and_op(own[index], 0, index, op)?.into();
                        assert!(old.is_nan() || !value(index, 0).is_nan());
                    }
                    Ok(())
                })?,
            }
            for index in (0..len).step_by(if way == "fetch_and_op" { 7 } else { 1 }).filter(|_| !is_origin) {
                let all = [0, 1, 2].map(|holder| f64::from(value(index, holder)));
                let got: f64 = window.local()[index].into();
                let is_right = if all.iter().any(|value| value.is_nan()) {
                    got.is_nan()
                } else {
                    Some(got) == all.into_iter().reduce(if op == Max { f64::max } else { f64::min })
                };
                assert!(is_right, "{way}: {op:?} of {all:?} is {got}");
            }
        }
    }
    Ok(())
}

/// A rank that raises the element gets the number that it has replaced, so no two ranks get the same one.
fn each_raise_is_atomic(world: &Communicator, rounds: i32) -> TestResult {
    let mut window = Window::<f64>::allocate(world, 1)?;
    let mut replaced = Vec::new();
    window.passive(|epoch| {
        for round in 1..=rounds {
            let new = f64::from(round * world.size() + world.rank());
            let old = epoch.fetch_and_op(new, 0, 0, Max)?;
            if old < new {
                replaced.push(old as i32);
            }
        }
        Ok(())
    })?;
    let mut all = world.allgatherv_vec(&replaced)?;
    all.sort();
    assert!(all.windows(2).all(|pair| pair[0] != pair[1]), "{all:?}");
    assert!(world.rank() > 0 || window.local() == [f64::from((rounds + 1) * world.size() - 1)]);
    Ok(())
}

#[test]
fn a_nan_wins_wherever_it_is() {
    for (job, rounds) in [(Job::on(&[3]), 10_000), (on_two_nodes(3), 30)] {
        job.run(|mpi| {
            a_nan_wins::<f32>(&mpi.world())?;
            a_nan_wins::<f64>(&mpi.world())?;
            each_raise_is_atomic(&mpi.world(), rounds)
        });
    }
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_a_nan_wins() {
    testing::run(&[3], |mpi| {
        a_nan_wins::<f64>(&mpi.world())?;
        each_raise_is_atomic(&mpi.world(), 30)
    });
}
