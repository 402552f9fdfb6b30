//! A case of the model, carried out by MPI.

use cobre_mpi::ops::{self, Index, Operation};
use cobre_mpi::request::Outcome;
use cobre_mpi::{Communicator, MpiDatatype, Plan, Result};

use crate::model::{Buffer, Case, Collective::*, Element, Side};

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Blocking,
    Nonblocking,
    /// Nonblocking, and completed by `test` instead of `wait`.
    Tested,
    Persistent,
}

pub const MODES: [Mode; 4] = [Mode::Blocking, Mode::Nonblocking, Mode::Tested, Mode::Persistent];
const ROUNDS: usize = 4;

/// An operation's buffers: the second is the one that receives.
trait Held<T>: Outcome + 'static {
    fn received(self) -> Vec<T>;
    fn lend(plan: &mut Plan<Self>) -> (&mut [T], &mut [T]);
}

impl<T: Element> Held<T> for (Vec<T>, Vec<T>) {
    fn received(self) -> Vec<T> {
        self.1
    }

    fn lend(plan: &mut Plan<Self>) -> (&mut [T], &mut [T]) {
        plan.buffers().unwrap()
    }
}

impl<T: Element> Held<T> for Vec<T> {
    fn received(self) -> Vec<T> {
        self
    }

    fn lend(plan: &mut Plan<Self>) -> (&mut [T], &mut [T]) {
        (&mut [], plan.buffers().unwrap())
    }
}

impl<T> Held<T> for () {
    fn received(self) -> Vec<T> {
        Vec::new()
    }

    fn lend(_: &mut Plan<Self>) -> (&mut [T], &mut [T]) {
        (&mut [], &mut [])
    }
}

/// What the receive buffer holds after each round.
type Rounds<T> = Result<Vec<Vec<T>>>;

fn carry_out<T: Element, O: Operation<Output: Held<T>>>(world: &Communicator, case: &Case, operation: O) -> Rounds<T> {
    let output = match case.mode {
        Mode::Blocking => world.run(operation)?,
        Mode::Nonblocking | Mode::Tested => {
            let mut pending = world.start(operation)?;
            while matches!(case.mode, Mode::Tested) && !pending.test()? {}
            pending.wait()?
        }
        Mode::Persistent => return repeat(world.persistent(operation)?, case, world.rank() as usize),
    };
    Ok(vec![output.received()])
}

/// No round has the data that the plan was made with.
fn repeat<T: Element, H: Held<T>>(mut plan: Plan<H>, case: &Case, me: usize) -> Rounds<T> {
    let mut results = Vec::new();
    for round in (1..=ROUNDS).rev() {
        let (send, recv) = H::lend(&mut plan);
        send.copy_from_slice(&case.data(me, Buffer::Send, round)[..send.len()]);
        recv.copy_from_slice(&case.data(me, Buffer::Recv, round));
        plan.run()?;
        results.push(H::lend(&mut plan).1.to_vec());
    }
    Ok(results)
}

/// Carries out a collective that only moves data, and gives what went wrong.
pub fn check_moving<T: Element>(world: &Communicator, case: &Case) -> Option<String> {
    check::<T>(world, case, |send, recv| match case.collective {
        Gatherv | Scatterv | Allgatherv | Alltoallv if case.usize_counts => move_uneven(world, case, send, recv, |n| n),
        Gatherv | Scatterv | Allgatherv | Alltoallv => move_uneven(world, case, send, recv, |n| n as i32),
        _ => move_even(world, case, send, recv),
    })
}

/// Carries out a reduction, if the type has that operator, and gives what went wrong.
pub fn check_reducing<T: Element + MpiDatatype>(world: &Communicator, case: &Case) -> Option<String> {
    if !T::suits(case.op) {
        return None;
    }
    check::<T>(world, case, |send, recv| reduce(world, case, send, recv))
}

fn check<T: Element>(
    world: &Communicator,
    case: &Case,
    run: impl FnOnce(Vec<T>, Vec<T>) -> Rounds<T>,
) -> Option<String> {
    let describe = || format!("{} {case:?}", std::any::type_name::<T>());
    // For finding the case that hangs or crashes.
    if std::env::var_os("TRACE").is_some() {
        eprintln!("{}", describe());
    }
    let me = world.rank() as usize;
    let results = run(case.data(me, Buffer::Send, 0), case.data(me, Buffer::Recv, 0));
    let results = results.unwrap_or_else(|error| panic!("{case:?}: {error}"));
    let rounds = if let Mode::Persistent = case.mode { 1..=ROUNDS } else { 0..=0 };
    let expected = Vec::from_iter(rounds.rev().map(|round| case.expected::<T>(me, round)));
    if results == expected { None } else { Some(describe()) }
}

fn move_even<T: Element>(world: &Communicator, case: &Case, send: Vec<T>, recv: Vec<T>) -> Rounds<T> {
    let root = case.root as i32;
    match (case.collective, case.in_place) {
        (Barrier, _) => carry_out(world, case, ops::Barrier),
        (Broadcast, _) => carry_out(world, case, ops::Broadcast::new(recv, root)),
        (Gather, false) => carry_out(world, case, ops::Gather::new(send, recv, root)),
        (Gather, true) => carry_out(world, case, ops::Gather::in_place(recv, root)),
        (Scatter, false) => carry_out(world, case, ops::Scatter::new(send, recv, root)),
        (Scatter, true) => carry_out(world, case, ops::Scatter::in_place(recv, root)),
        (Allgather, false) => carry_out(world, case, ops::Allgather::new(send, recv)),
        (Allgather, true) => carry_out(world, case, ops::Allgather::in_place(recv)),
        (_, false) => carry_out(world, case, ops::Alltoall::new(send, recv)),
        (_, true) => carry_out(world, case, ops::Alltoall::in_place(recv)),
    }
}

fn move_uneven<T: Element, I: Index>(
    world: &Communicator,
    case: &Case,
    send: Vec<T>,
    recv: Vec<T>,
    index: fn(usize) -> I,
) -> Rounds<T> {
    let arrays = |side: Side| -> (Vec<I>, Vec<I>) {
        side.parts.iter().map(|part| (index(part.len()), index(part.start))).unzip()
    };
    let (sent, received) = case.sides(world.rank() as usize);
    let root = case.root as i32;
    let (scounts, sdispls) = &arrays(sent);
    let (counts, displs) = &arrays(received);
    match (case.collective, case.in_place) {
        (Gatherv, _) => carry_out(world, case, ops::Gatherv::new(send, recv, counts, displs, root)),
        (Scatterv, _) => carry_out(world, case, ops::Scatterv::new(send, scounts, sdispls, recv, root)),
        (Allgatherv, false) => carry_out(world, case, ops::Allgatherv::new(send, recv, counts, displs)),
        (Allgatherv, true) => carry_out(world, case, ops::Allgatherv::in_place(recv, counts, displs)),
        _ => carry_out(world, case, ops::Alltoallv::new(send, scounts, sdispls, recv, counts, displs)),
    }
}

fn reduce<T: Element + MpiDatatype>(world: &Communicator, case: &Case, send: Vec<T>, recv: Vec<T>) -> Rounds<T> {
    let op = case.op;
    let root = case.root as i32;
    let counts: Vec<usize> = (0..case.size).map(|rank| case.count(rank, rank)).collect();
    match (case.collective, case.in_place) {
        (Reduce, false) => carry_out(world, case, ops::Reduce::new(send, recv, op, root)),
        (Reduce, true) => carry_out(world, case, ops::Reduce::in_place(recv, op, root)),
        (Allreduce, false) => carry_out(world, case, ops::Allreduce::new(send, recv, op)),
        (Allreduce, true) => carry_out(world, case, ops::Allreduce::in_place(recv, op)),
        (Scan, false) => carry_out(world, case, ops::Scan::new(send, recv, op)),
        (Scan, true) => carry_out(world, case, ops::Scan::in_place(recv, op)),
        (Exscan, false) => carry_out(world, case, ops::Scan::new(send, recv, op).exclusive()),
        (Exscan, true) => carry_out(world, case, ops::Scan::in_place(recv, op).exclusive()),
        (ReduceScatterBlock, _) => carry_out(world, case, ops::ReduceScatterBlock::new(send, recv, op)),
        (ReduceScatter, _) if case.usize_counts => {
            carry_out(world, case, ops::ReduceScatter::new(send, recv, &counts, op))
        }
        _ => {
            let counts: Vec<i32> = counts.iter().map(|&count| count as i32).collect();
            carry_out(world, case, ops::ReduceScatter::new(send, recv, &counts, op))
        }
    }
}
