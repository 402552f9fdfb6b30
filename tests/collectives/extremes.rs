//! `Max` and `Min` of floats: with NaN and zeros of both signs, and beside ranks that make C's calls.

use std::ffi::c_int;
use std::fmt::Debug;
use std::ops::Range;

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::ops::{self, Operation};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, InterCommunicator, MpiDatatype, ReduceOp, Result, Root, api};
use fastrand::Rng;

use crate::model::Collective::{self, *};
use crate::run::Mode;

const REDUCTIONS: [Collective; 6] = [Allreduce, Reduce, Scan, Exscan, ReduceScatterBlock, ReduceScatter];
/// Libraries change algorithm with the length.
const LENGTHS: [usize; 4] = [1, 2, 700, 20_000];
const ROOT: i32 = 1;

trait Float: MpiDatatype + Debug + Into<f64> {
    const GREATEST: f64;
    fn of(value: f64) -> Self;

    fn datatype() -> api::MPI_Datatype {
        if size_of::<Self>() == 4 { api::MPI_FLOAT } else { api::MPI_DOUBLE }
    }
}

impl Float for f32 {
    const GREATEST: f64 = Self::MAX as f64;

    fn of(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    const GREATEST: f64 = Self::MAX;

    fn of(value: f64) -> Self {
        value
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    collective: Collective,
    op: ReduceOp,
    /// Of each rank's result.
    len: usize,
    has_nans: bool,
    seed: u64,
}

impl Case {
    fn is_scattered(self) -> bool {
        matches!(self.collective, ReduceScatter | ReduceScatterBlock)
    }

    fn value<F: Float>(self, rank: usize, index: usize) -> f64 {
        let values = [-0.0, 0.0, -1.5, 1.0, F::GREATEST, -F::GREATEST, f64::INFINITY, f64::NEG_INFINITY];
        let mut random = Rng::with_seed(self.seed << 32 | (index as u64) << 8 | rank as u64);
        // The earlier values alone, too, or the later ones would win nearly always.
        let kinds = [2, 4, 8][(self.seed as usize + index) % 3];
        match random.u8(..8) {
            0 if self.has_nans => f64::NAN,
            1 if self.has_nans => -f64::NAN,
            _ => values[random.usize(..kinds)],
        }
    }

    fn send<F: Float>(self, rank: usize, size: usize) -> Vec<F> {
        let len = if self.is_scattered() { self.len * size } else { self.len };
        (0..len).map(|index| F::of(self.value::<F>(rank, index))).collect()
    }

    /// The extreme of some ranks' values, as the reference of `ReduceOp` has it.
    fn expected<F: Float>(self, ranks: Range<usize>, index: usize) -> f64 {
        let values = Vec::from_iter(ranks.clone().map(|rank| self.value::<F>(rank, index)));
        let numbers = values.iter().copied().filter(|value| !value.is_nan());
        let (extreme, last) = match self.op {
            ReduceOp::Max => (numbers.max_by(f64::total_cmp), F::GREATEST),
            _ => (numbers.min_by(f64::total_cmp), -F::GREATEST),
        };
        let has_stand_in = self.len > 1
            && matches!(self.collective, Allreduce | Reduce)
            && library::loaded().vendor() != Vendor::OpenMpi;
        match extreme {
            Some(extreme) if has_stand_in && extreme / last >= 1.0 => extreme,
            _ if values.len() == 1 && !has_stand_in => values[0],
            _ if values.iter().any(|value| value.is_nan()) => f64::NAN,
            Some(0.0) if has_stand_in => 0.0,
            _ => extreme.unwrap(),
        }
    }

    /// With a rank in C, the sign of a zero is the library's choice.
    fn check<F: Float>(self, result: &[F], ranks: Range<usize>, start: usize, how: impl Debug) {
        assert_eq!(result.len(), self.len);
        // A long result's ends, and a sample of the rest.
        for index in (0..self.len).filter(|index| *index < 50 || index + 50 > self.len || index % 97 == 0) {
            let found: f64 = result[index].into();
            let expected = self.expected::<F>(ranks.clone(), start + index);
            let is_right = if self.has_nans { found.to_bits() == expected.to_bits() } else { found == expected };
            assert!(is_right, "{self:?}, {how:?}: element {index} is {found:?}, not {expected:?}");
        }
    }

    fn check_on<F: Float>(self, comm: &Communicator, result: &[F], how: impl Debug) {
        let me = comm.rank_usize();
        let ranks = match self.collective {
            Reduce if comm.rank() != ROOT => 0,
            Scan => me + 1,
            Exscan => me,
            _ => comm.size_usize(),
        };
        if ranks > 0 {
            self.check(result, 0..ranks, if self.is_scattered() { me * self.len } else { 0 }, how);
        }
    }

    fn in_rust<F: Float>(self, comm: &Communicator, mode: Mode) -> Result<Vec<F>> {
        let Self { op, len, .. } = self;
        let send = self.send::<F>(comm.rank_usize(), comm.size_usize());
        let recv = vec![F::of(9.0); len];
        let counts = vec![len as i32; comm.size_usize()];
        // A plan is made before its values are known.
        let first = if let Mode::Persistent = mode { vec![F::of(9.0); send.len()] } else { send.clone() };
        match self.collective {
            Allreduce => carry_out(comm, mode, &send, ops::Allreduce::new(first, recv, op)),
            Reduce => carry_out(comm, mode, &send, ops::Reduce::new(first, recv, op, ROOT)),
            Scan => carry_out(comm, mode, &send, ops::Scan::new(first, recv, op)),
            Exscan => carry_out(comm, mode, &send, ops::Scan::new(first, recv, op).exclusive()),
            ReduceScatter => carry_out(comm, mode, &send, ops::ReduceScatter::new(first, recv, &counts, op)),
            _ => carry_out(comm, mode, &send, ops::ReduceScatterBlock::new(first, recv, op)),
        }
    }

    fn handle(self) -> api::MPI_Op {
        if self.op == ReduceOp::Max { api::MPI_MAX } else { api::MPI_MIN }
    }

    fn as_in_c<F: Float>(self, comm: &Communicator, mode: Mode) -> Result<Vec<F>> {
        let values = self.send::<F>(comm.rank_usize(), comm.size_usize());
        let mut result = vec![F::of(9.0); self.len];
        let len = self.len as c_int;
        let counts = vec![len; comm.size_usize()];
        let send = values.as_ptr().cast();
        let recv = result.as_mut_ptr().cast();
        let op = self.handle();
        let mut request = api::MPI_REQUEST_NULL;
        macro_rules! call {
            ($blocking:ident, $nonblocking:ident, $count:expr $(, $root:expr)?) => {
                match mode {
                    Mode::Blocking => api::$blocking(send, recv, $count, F::datatype(), op, $($root,)? comm.as_raw()),
                    _ => api::$nonblocking(send, recv, $count, F::datatype(), op, $($root,)? comm.as_raw(), &mut request),
                }
            };
        }
        // SAFETY: the buffers are as long as the call needs, and outlive its request.
        unsafe {
            match self.collective {
                Allreduce => call!(MPI_Allreduce, MPI_Iallreduce, len),
                Reduce => call!(MPI_Reduce, MPI_Ireduce, len, ROOT),
                Scan => call!(MPI_Scan, MPI_Iscan, len),
                Exscan => call!(MPI_Exscan, MPI_Iexscan, len),
                ReduceScatter => call!(MPI_Reduce_scatter, MPI_Ireduce_scatter, counts.as_ptr()),
                _ => call!(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, len),
            }?;
            api::MPI_Wait(&mut request, api::MPI_STATUS_IGNORE)?;
        }
        Ok(result)
    }

    /// An allreduce, or a reduce, between the last rank and the others.
    fn between_groups<F: Float>(self, world: &Communicator, inter: &InterCommunicator, is_c: bool) -> Result<()> {
        let last = world.size_usize() - 1;
        let is_last = world.rank_usize() == last;
        let send = self.send::<F>(world.rank_usize(), 1);
        let mut recv = vec![F::of(9.0); self.len];
        if is_c {
            let from = send.as_ptr().cast();
            let to = recv.as_mut_ptr().cast();
            let len = self.len as c_int;
            let root = if is_last { api::MPI_ROOT } else { 0 };
            // SAFETY: both buffers are that long.
            unsafe {
                match self.collective {
                    Allreduce => api::MPI_Allreduce(from, to, len, F::datatype(), self.handle(), inter.as_raw()),
                    _ => api::MPI_Reduce(from, to, len, F::datatype(), self.handle(), root, inter.as_raw()),
                }
            }?;
        } else if self.collective == Allreduce {
            inter.allreduce(&send, &mut recv, self.op)?;
        } else {
            inter.reduce(&send, &mut recv, self.op, if is_last { Root::Local(0) } else { Root::Remote(0) })?;
        }
        if is_last || self.collective == Allreduce {
            self.check(&recv, if is_last { 0..last } else { last..last + 1 }, 0, "between groups");
        }
        Ok(())
    }
}

/// Gives the result, having checked that what was sent is as it was.
fn carry_out<F: Float>(
    comm: &Communicator,
    mode: Mode,
    send: &[F],
    operation: impl Operation<Output = (Vec<F>, Vec<F>)>,
) -> Result<Vec<F>> {
    let (sent, result) = match mode {
        Mode::Blocking => comm.run(operation)?,
        Mode::Nonblocking | Mode::Tested => comm.start(operation)?.wait()?,
        Mode::Persistent => {
            let mut plan = comm.persistent(operation)?;
            plan.run()?;
            plan.buffers()?.0.copy_from_slice(send);
            let (sent, result) = plan.run()?;
            (sent.to_vec(), result.to_vec())
        }
    };
    assert!(bytemuck::cast_slice::<F, u8>(&sent) == bytemuck::cast_slice::<F, u8>(send));
    Ok(result)
}

/// Each reduction at each length. The short ones come several times, since they have few values.
fn cases(has_nans: bool) -> impl Iterator<Item = Case> {
    let lengths = [1, 1].into_iter().chain(LENGTHS);
    let all = lengths.flat_map(|len| REDUCTIONS.map(|collective| (collective, len)));
    (0..).zip(all).map(move |(number, (collective, len))| {
        let mut random = Rng::with_seed(number);
        let op = if random.bool() { ReduceOp::Max } else { ReduceOp::Min };
        Case { collective, op, len, has_nans, seed: random.u64(..1 << 32) }
    })
}

fn last_rank_and_others(world: &Communicator) -> Result<InterCommunicator> {
    let all = world.group()?;
    let last = world.size() - 1;
    let others = all.include(&Vec::from_iter(0..last))?;
    Ok(InterCommunicator::new(world, &others, &all.include(&[last])?)?.unwrap())
}

fn with_nans<F: Float>(world: &Communicator) -> TestResult {
    let inter = last_rank_and_others(world)?;
    for case in cases(true) {
        for mode in [Mode::Blocking, Mode::Nonblocking, Mode::Persistent] {
            case.check_on(world, &case.in_rust::<F>(world, mode)?, mode);
        }
        if !matches!(case.collective, Allreduce | Reduce) {
            continue;
        }
        case.between_groups::<F>(world, &inter, false)?;
        let mut data = case.send::<F>(world.rank_usize(), 1);
        match (case.collective, bytemuck::try_cast_slice_mut::<F, [F; 2]>(&mut data)) {
            (Allreduce, Ok(pairs)) => world.allreduce_inplace(pairs, case.op)?,
            (Allreduce, Err(_)) => data[0] = world.allreduce_scalar(data[0], case.op)?,
            _ => world.reduce_inplace(&mut data, case.op, ROOT)?,
        }
        case.check_on(world, &data, "in place");
    }
    Ok(())
}

#[test]
fn nan_wins_and_all_ranks_get_the_same_bits() {
    Job::on(&[2, 3]).run(|mpi| {
        let world = mpi.world();
        for (rank, op) in (0..world.size()).flat_map(|rank| [(rank, ReduceOp::Max), (rank, ReduceOp::Min)]) {
            for other in [1.0, f64::INFINITY, f64::NEG_INFINITY] {
                let own = if world.rank() == rank { f64::NAN } else { other };
                assert!(world.allreduce_scalar(own, op)?.is_nan(), "{op:?} of {other} and rank {rank}'s NaN");
            }
        }
        with_nans::<f64>(&world)?;
        with_nans::<f32>(&world)
    });
}

fn beside_c<F: Float>(world: &Communicator, is_c: bool) -> TestResult {
    let inter = last_rank_and_others(world)?;
    for case in cases(false).skip(2 * REDUCTIONS.len()) {
        for mode in [Mode::Blocking, Mode::Nonblocking] {
            let result = if is_c { case.as_in_c::<F>(world, mode) } else { case.in_rust::<F>(world, mode) }?;
            case.check_on(world, &result, mode);
        }
        if matches!(case.collective, Allreduce | Reduce) {
            case.between_groups::<F>(world, &inter, is_c)?;
        }
    }
    Ok(())
}

fn beside_either_half(world: &Communicator) -> TestResult {
    beside_c::<f64>(world, world.rank() % 2 == 0)?;
    beside_c::<f32>(world, world.rank() % 2 == 1)
}

#[test]
fn ranks_in_c_get_the_right_numbers() {
    Job::on(&[2, 3, 5]).run(|mpi| beside_either_half(&mpi.world()));
}

/// Rank 2 is alone on its host, which also shows `Defect::ReduceBeyondRoot`.
#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_ranks_in_c_get_the_right_numbers() {
    Job::on(&[6]).run(|mpi| {
        assert!(mpi.world().split_shared()?.size() <= 3);
        beside_either_half(&mpi.world())
    });
}
