//! Neighbourhood collectives, in every mode, against a serial model.

use cobre_mpi::ops::{Index, NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv, Operation};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, MpiErrorClass, Result};

use crate::{MODES, Mode, assert_refused};

const UNTOUCHED: i32 = -1;

struct Case<'a> {
    comm: &'a Communicator,
    /// For each source, the place that this rank has among its destinations.
    slots_there: &'a [usize],
    seed: u64,
    gathers: bool,
    uneven: bool,
    mode: Mode,
}

/// A buffer, and where each neighbour's block lies in it.
struct Blocks {
    data: Vec<i32>,
    counts: Vec<usize>,
    displs: Vec<usize>,
}

impl Case<'_> {
    fn block(&self, rank: i32, slot: usize, round: i32) -> Vec<i32> {
        let id = 10 * rank + if self.gathers { 0 } else { slot as i32 };
        let mut random =
            fastrand::Rng::with_seed(self.seed + if self.uneven { u64::from(id.unsigned_abs()) * 7919 } else { 0 });
        let len = if rank < 0 && self.uneven { 0 } else { [0, 1, 2, 9, 3000, 9000][random.usize(..6)] };
        (0..len).map(|index| if rank < 0 { UNTOUCHED } else { 1_000_000 * round + 10_000 * id + index }).collect()
    }

    /// Uneven blocks lie backwards, with gaps.
    fn lay_out(&self, blocks: Vec<Vec<i32>>) -> Blocks {
        let mut all = Vec::new();
        let mut starts = vec![0; blocks.len()];
        for slot in (0..blocks.len()).map(|slot| if self.uneven { blocks.len() - 1 - slot } else { slot }) {
            if self.uneven {
                all.push(UNTOUCHED);
            }
            starts[slot] = all.len();
            all.extend(&blocks[slot]);
        }
        Blocks { data: all, counts: blocks.iter().map(Vec::len).collect(), displs: starts }
    }

    fn sent(&self, round: i32) -> Blocks {
        let me = self.comm.rank();
        let slots = 0..self.comm.neighbors().unwrap().destinations().len();
        if self.gathers {
            Blocks { data: self.block(me, 0, round), counts: vec![], displs: vec![] }
        } else {
            self.lay_out(slots.map(|slot| self.block(me, slot, round)).collect())
        }
    }

    fn expected(&self, round: i32) -> Blocks {
        let sources = self.comm.neighbors().unwrap().sources().iter().zip(self.slots_there);
        self.lay_out(sources.map(|(source, slot)| self.block(*source, *slot, round)).collect())
    }

    fn is_right(&self, operation: impl Operation<Output = (Vec<i32>, Vec<i32>)>) -> Result<bool> {
        match self.mode {
            Mode::Blocking => Ok(self.comm.run(operation)?.1 == self.expected(0).data),
            Mode::Nonblocking => Ok(self.comm.start(operation)?.wait()?.1 == self.expected(0).data),
            Mode::Persistent => {
                let mut plan = self.comm.persistent(operation)?;
                let mut right = true;
                for round in 1..=3 {
                    plan.buffers()?.0.copy_from_slice(&self.sent(round).data);
                    right &= plan.run()?.1 == self.expected(round).data;
                }
                Ok(right)
            }
        }
    }

    fn run<I: Index>(&self, index: fn(usize) -> I) -> Result<bool> {
        let sent = self.sent(0);
        let expected = self.expected(0);
        let convert = |wide: Vec<usize>| Vec::from_iter(wide.into_iter().map(index));
        let out = convert(sent.counts);
        let out_at = convert(sent.displs);
        let into = convert(expected.counts);
        let into_at = convert(expected.displs);
        let send = sent.data;
        let recv = vec![UNTOUCHED; expected.data.len()];
        match (self.gathers, self.uneven) {
            (true, false) => self.is_right(NeighborAllgather::new(send, recv)),
            (true, true) => self.is_right(NeighborAllgatherv::new(send, recv, &into, &into_at)),
            (false, false) => self.is_right(NeighborAlltoall::new(send, recv)),
            (false, true) => self.is_right(NeighborAlltoallv::new(send, &out, &out_at, recv, &into, &into_at)),
        }
    }
}

/// The cases that go wrong.
fn sweep(name: String, comm: &Communicator, slots_there: &[usize], seed: u64) -> Vec<String> {
    let mut wrong = Vec::new();
    let mut seed = 100 * seed;
    // This gives it its shared memory at once.
    let comm = &if comm.is_accelerated() { comm.accelerated().unwrap() } else { comm.clone() };
    for mode in MODES {
        for narrow in [false, true] {
            for uneven in [false, true] {
                for gathers in [false, true] {
                    let case = Case { comm, slots_there, seed, gathers, uneven, mode };
                    let right = if narrow { case.run(|count| count as i32) } else { case.run(|count| count) };
                    if right != Ok(true) {
                        wrong.push(format!(
                            "{name}, gathers {gathers}, uneven {uneven}, i32 {narrow}, {mode:?}: {right:?}"
                        ));
                    }
                    seed += 1;
                }
            }
        }
    }
    wrong
}

fn all_topologies(world: &Communicator) -> testing::TestResult {
    let size = world.size();
    let me = world.rank();
    let mut wrong = Vec::new();
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut outs = Vec::new();
        for _ in 0..size {
            // The first graph has no edges.
            let mut ranks = if seed == 0 { Vec::new() } else { Vec::from_iter(0..size) };
            random.shuffle(&mut ranks);
            outs.push(ranks.split_off(random.usize(..=ranks.len())));
        }
        let mut sources = Vec::from_iter((0..size).filter(|rank| outs[*rank as usize].contains(&me)));
        random.shuffle(&mut sources);
        let graph = world.dist_graph_create_adjacent(&sources, &outs[me as usize], false)?;
        let found = graph.neighbors().unwrap();
        assert_eq!((found.sources(), found.destinations()), (&sources[..], &outs[me as usize][..]));
        let slots = sources.iter().map(|source| outs[*source as usize].iter().position(|rank| *rank == me).unwrap());
        wrong.extend(sweep(format!("graph {seed}"), &graph, &Vec::from_iter(slots), seed));
    }
    let grids =
        [(&[size][..], &[false][..]), (&[size], &[true]), (&[2, 2], &[true, false]), (&[1, 1, size], &[true; 3])];
    for (seed, (dims, periods)) in (0..).zip(grids) {
        if dims.iter().product::<i32>() != size {
            continue;
        }
        let grid = world.cart_create(dims, periods, false)?.unwrap();
        wrong.extend(sweep(format!("grid {dims:?} {periods:?}"), &grid, &[1, 0, 3, 2, 5, 4], seed));
    }
    let all = Vec::from_iter(1..size);
    if me == 0 {
        let star = world.dist_graph_create_adjacent(&all, &[], false)?;
        let mut got = vec![0; all.len()];
        star.neighbor_allgather(&[], &mut got)?;
        assert_eq!(got, all);
    } else {
        let star = world.dist_graph_create_adjacent(&[], &[0], false)?;
        star.neighbor_allgather(&[me], &mut [])?;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

#[test]
fn graphs_and_grids_agree_with_the_model() {
    testing::run(&[1, 2, 4], |mpi| all_topologies(&mpi.world()));
}

#[test]
fn and_so_they_do_on_the_large_count_routes() {
    Job::on(&[3]).large_count_threshold(7).run(|mpi| all_topologies(&mpi.world()));
}

#[test]
fn and_through_shared_memory() {
    testing::run(&[2, 4], |mpi| all_topologies(&mpi.world().accelerated()?));
}

#[test]
fn and_in_checked_mode() {
    Job::on(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| all_topologies(&mpi.world()));
}

#[test]
fn wrong_arguments_are_refused() {
    testing::run(&[1], |mpi| {
        use MpiErrorClass::{Buffer, Count, Rank, Topology};
        let world = mpi.world();
        assert_refused(world.neighbor_allgather(&[0], &mut [0]), Topology, "no neighbours");
        assert_refused(world.dist_graph_create_adjacent(&[0, 0], &[], false), Rank, "sources has 0 twice");
        assert_refused(world.dist_graph_create_adjacent(&[], &[1], false), Rank, "destinations has 1, but");
        let ring = world.cart_create(&[1], &[true], false)?.unwrap();
        assert_refused(ring.neighbor_allgather(&[0], &mut [0]), Count, "recv has 1 elements, but must have at least 2");
        assert_refused(ring.neighbor_alltoall(&[0; 4], &mut [0; 2]), Count, "recv has 2 elements, but must have 4");
        assert_refused(ring.neighbor_allgatherv(&[0; 2], &mut [0; 4], &[2, 2], &[0, 1]), Buffer, "neighbour 1's block");
        assert_refused(ring.neighbor_allgatherv(&[0; 2], &mut [0; 4], &[2, 1], &[0, 2]), Count, "own block");
        assert_refused(
            ring.neighbor_alltoallv(&[0; 3], &[1, 2], &[0, 1], &mut [0; 3], &[1, 2], &[0, 1]),
            Count,
            "own block",
        );
        Ok(())
    });
}
