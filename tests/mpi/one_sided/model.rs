//! Seeded random programs of one-sided calls, against a serial model.
//!
//! Every rank works out the whole program and its results, and makes only its own calls. In a phase, each stretch of
//! each rank's part has one use, so that the results do not depend on the order of the ranks.

use std::fmt::Debug;
use std::ops::Range;

use cobre_mpi::ReduceOp::{self, *};
use cobre_mpi::library::Defect;
use cobre_mpi::rma::Window;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, MpiDatatype, Result};
use fastrand::Rng;

use super::on_two_nodes;

trait Number: MpiDatatype + PartialEq + Debug {
    const OPS: &[ReduceOp];
    fn random(random: &mut Rng) -> Self;
    fn combine(self, other: Self, op: ReduceOp) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            const OPS: &[ReduceOp] =
                &[Sum, Sum, Max, Max, Min, Prod, BitwiseOr, BitwiseAnd, BitwiseXor, LogicalOr, LogicalAnd, LogicalXor];

            fn random(random: &mut Rng) -> Self {
                if random.u8(..8) == 0 { 0 } else { random.u64(..) as Self }
            }

            fn combine(self, other: Self, op: ReduceOp) -> Self {
                match op {
                    Sum => self.wrapping_add(other),
                    Prod => self.wrapping_mul(other),
                    Max => self.max(other),
                    Min => self.min(other),
                    BitwiseOr => self | other,
                    BitwiseAnd => self & other,
                    BitwiseXor => self ^ other,
                    LogicalOr => (self != 0 || other != 0).into(),
                    LogicalAnd => (self != 0 && other != 0).into(),
                    _ => ((self != 0) != (other != 0)).into(),
                }
            }
        }
    )*};
}

integers!(u8, i16, u32, i64, u64);

impl Number for f64 {
    const OPS: &[ReduceOp] = &[Sum, Max, Min];

    /// Sums of these are exact in any order.
    fn random(random: &mut Rng) -> Self {
        f64::from(random.i32(-1000..1000)) / 4.0
    }

    fn combine(self, other: Self, op: ReduceOp) -> Self {
        match op {
            Sum => self + other,
            Max => self.max(other),
            _ => self.min(other),
        }
    }
}

#[derive(Debug)]
enum Action<T> {
    Put(Vec<T>),
    /// With what it should find.
    Get(Vec<T>),
    Accumulate(Vec<T>, ReduceOp),
    /// With the old value that it should give.
    Atomic(Atomic<T>, T),
}

#[derive(Debug)]
enum Atomic<T> {
    Fetch,
    Swap(T),
    FetchAndOp(T, ReduceOp),
    CompareAndSwap(T, T),
}

#[derive(Debug)]
struct Call<T> {
    origin: i32,
    target: i32,
    offset: usize,
    action: Action<T>,
}

struct Model<T> {
    random: Rng,
    parts: Vec<Vec<T>>,
    calls: Vec<Call<T>>,
    may_compare: bool,
}

impl<T: Number> Model<T> {
    fn numbers(&mut self, len: usize) -> Vec<T> {
        (0..len).map(|_| T::random(&mut self.random)).collect()
    }

    fn op(&mut self) -> ReduceOp {
        T::OPS[self.random.usize(..T::OPS.len())]
    }

    fn call(&mut self, origin: usize, target: usize, offset: usize, action: Action<T>) {
        let elements = &mut self.parts[target][offset..];
        match &action {
            Action::Put(data) => elements[..data.len()].copy_from_slice(data),
            Action::Accumulate(data, op) => {
                elements.iter_mut().zip(data).for_each(|(element, value)| *element = element.combine(*value, *op));
            }
            Action::Atomic(Atomic::Swap(new), _) => elements[0] = *new,
            Action::Atomic(Atomic::FetchAndOp(value, op), old) => elements[0] = old.combine(*value, *op),
            Action::Atomic(Atomic::CompareAndSwap(expected, new), old) if expected == old => elements[0] = *new,
            Action::Get(_) | Action::Atomic(..) => {}
        }
        self.calls.push(Call { origin: origin as i32, target: target as i32, offset, action });
    }

    fn use_stretch(&mut self, target: usize, stretch: Range<usize>, is_passive: bool) {
        let ranks = self.parts.len();
        let only_origin = self.random.usize(..ranks);
        let Range { start, end } = stretch;
        match self.random.u8(..if is_passive { 4 } else { 3 }) {
            0 => {
                let data = self.numbers(end - start);
                self.call(only_origin, target, start, Action::Put(data));
            }
            1 => {
                for origin in 0..ranks {
                    let offset = self.random.usize(start..=end);
                    self.call(origin, target, offset, Action::Get(self.parts[target][offset..end].to_vec()));
                }
            }
            2 => {
                let op = self.op();
                for origin in 0..ranks {
                    let offset = self.random.usize(start..=end);
                    let data = self.numbers(end - offset);
                    self.call(origin, target, offset, Action::Accumulate(data, op));
                }
            }
            _ => {
                let offset = self.random.usize(start..end);
                for _ in 0..4 {
                    let old = self.parts[target][offset];
                    let value = T::random(&mut self.random);
                    let action = match self.random.u8(..if self.may_compare { 7 } else { 5 }) {
                        0 => Action::Put(vec![value]),
                        1 => Action::Get(vec![old]),
                        2 => Action::Atomic(Atomic::Fetch, old),
                        3 => Action::Atomic(Atomic::Swap(value), old),
                        4 => Action::Atomic(Atomic::FetchAndOp(value, self.op()), old),
                        5 => Action::Atomic(Atomic::CompareAndSwap(old, value), old),
                        _ => Action::Atomic(Atomic::CompareAndSwap(T::random(&mut self.random), value), old),
                    };
                    self.call(only_origin, target, offset, action);
                }
            }
        }
    }

    /// The calls of the next phase.
    fn phase(&mut self, is_passive: bool) -> Vec<Call<T>> {
        for target in 0..self.parts.len() {
            let mut start = 0;
            while start < self.parts[target].len() {
                let end = self.parts[target].len().min(start + self.random.usize(1..70));
                self.use_stretch(target, start..end, is_passive);
                start = end;
            }
        }
        std::mem::take(&mut self.calls)
    }
}

fn run_in_fence<T: Number>(window: &mut Window<T>, calls: &[Call<T>]) -> Result<()> {
    let room_for =
        |call: &Call<T>| if let Action::Get(found) = &call.action { vec![T::zeroed(); found.len()] } else { vec![] };
    let mut rooms = Vec::from_iter(calls.iter().map(room_for));
    window.fence(|epoch| {
        calls.iter().zip(&mut rooms).try_for_each(|(Call { target, offset, action, .. }, room)| match action {
            Action::Put(data) => epoch.put(data, *target, *offset),
            Action::Get(_) => epoch.get(room, *target, *offset),
            Action::Accumulate(data, op) => epoch.accumulate(data, *target, *offset, *op),
            Action::Atomic(..) => unreachable!(),
        })
    })?;
    for (call, room) in calls.iter().zip(rooms) {
        assert!(!matches!(&call.action, Action::Get(found) if *found != room), "{call:?} gave {room:?}");
    }
    Ok(())
}

fn run_passively<T: Number>(window: &mut Window<T>, calls: &[Call<T>]) -> Result<()> {
    window.passive(|epoch| {
        for call @ &Call { target, offset, .. } in calls {
            match &call.action {
                Action::Put(data) => epoch.put(data, target, offset)?,
                Action::Accumulate(data, op) => epoch.accumulate(data, target, offset, *op)?,
                Action::Get(found) => {
                    let mut room = vec![T::zeroed(); found.len()];
                    epoch.get(&mut room, target, offset)?;
                    assert_eq!(&room, found, "{call:?}");
                }
                Action::Atomic(atomic, expected) => {
                    let old = match *atomic {
                        Atomic::Fetch => epoch.fetch(target, offset),
                        Atomic::Swap(new) => epoch.swap(new, target, offset),
                        Atomic::FetchAndOp(value, op) => epoch.fetch_and_op(value, target, offset, op),
                        Atomic::CompareAndSwap(old, new) => epoch.compare_and_swap(old, new, target, offset),
                    };
                    assert_eq!(old?, *expected, "{call:?}");
                }
            }
        }
        Ok(())
    })
}

fn run_program<T: Number>(world: &Communicator, phases: usize, may_compare: bool) -> Result<()> {
    let rank = world.rank() as usize;
    let parts = (0..world.size() as usize).map(|rank| vec![T::zeroed(); [150, 0, 77][rank % 3]]).collect();
    let mut model = Model { random: Rng::with_seed(size_of::<T>() as u64), parts, calls: Vec::new(), may_compare };
    let mut window = Window::<T>::allocate(world, model.parts[rank].len())?;
    for phase in 0..phases {
        assert_eq!(window.local(), model.parts[rank], "before phase {phase}");
        if phase % 3 == 1 {
            model.parts = (0..model.parts.len()).map(|rank| model.numbers(model.parts[rank].len())).collect();
            window.local_mut().copy_from_slice(&model.parts[rank]);
        }
        let is_passive = model.random.bool();
        let mut calls = model.phase(is_passive);
        calls.retain(|call| call.origin == world.rank());
        if is_passive { run_passively(&mut window, &calls) } else { run_in_fence(&mut window, &calls) }?;
    }
    assert_eq!(window.local(), model.parts[rank]);
    Ok(())
}

fn run_programs(world: &Communicator, phases: usize, may_compare_64_bits: bool) -> testing::TestResult {
    run_program::<u8>(world, phases, true)?;
    run_program::<i16>(world, phases, true)?;
    run_program::<u32>(world, phases, true)?;
    run_program::<i64>(world, phases, may_compare_64_bits)?;
    run_program::<u64>(world, phases, may_compare_64_bits)?;
    Ok(run_program::<f64>(world, phases, may_compare_64_bits)?)
}

#[test]
fn on_one_node() {
    testing::run(&[1, 2], |mpi| run_programs(&mpi.world(), 60, true));
    Job::on(&[4]).large_count_threshold(100).env("COBRE_MPI_CHECK", "1").run(|mpi| run_programs(&mpi.world(), 8, true));
}

#[test]
fn on_acted_out_nodes() {
    on_two_nodes(3).run(|mpi| run_programs(&mpi.world(), 12, !Defect::CompareAndSwapCrash.is_present()));
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts() {
    testing::run(&[6], |mpi| run_programs(&mpi.world(), 24, true));
}
