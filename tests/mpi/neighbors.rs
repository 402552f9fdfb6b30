//! Neighbourhood collectives, in every form, against a serial model.

use cobre_mpi::ops::{Index, NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv, Operation};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, MpiErrorClass, Result};

use crate::assert_refused;

const UNTOUCHED: i32 = -1;

struct Case<'a> {
    comm: &'a Communicator,
    /// For each source, the place that this rank has among its destinations.
    slots_there: &'a [usize],
    seed: u64,
    gathers: bool,
    uneven: bool,
    form: u8,
}

impl Case<'_> {
    fn block(&self, rank: i32, slot: usize, round: i32) -> Vec<i32> {
        let id = 10 * rank + if self.gathers { 0 } else { slot as i32 };
        let mut random =
            fastrand::Rng::with_seed(self.seed + if self.uneven { u64::from(id.unsigned_abs()) * 7919 } else { 0 });
        let len = if rank < 0 && self.uneven { 0 } else { [0, 1, 2, 9, 3000][random.usize(..5)] };
        (0..len).map(|index| if rank < 0 { UNTOUCHED } else { 1_000_000 * round + 10_000 * id + index }).collect()
    }

    /// The buffer, the counts and the displacements. Uneven blocks lie backwards, with gaps.
    fn lay_out(&self, blocks: Vec<Vec<i32>>) -> (Vec<i32>, Vec<usize>, Vec<usize>) {
        let mut all = Vec::new();
        let mut starts = vec![0; blocks.len()];
        for slot in (0..blocks.len()).map(|slot| if self.uneven { blocks.len() - 1 - slot } else { slot }) {
            all.extend(self.uneven.then_some(UNTOUCHED));
            starts[slot] = all.len();
            all.extend(&blocks[slot]);
        }
        (all, blocks.iter().map(Vec::len).collect(), starts)
    }

    fn sent(&self, round: i32) -> (Vec<i32>, Vec<usize>, Vec<usize>) {
        let me = self.comm.rank();
        let slots = 0..self.comm.neighbors().unwrap().destinations().len();
        if self.gathers {
            (self.block(me, 0, round), vec![], vec![])
        } else {
            self.lay_out(slots.map(|slot| self.block(me, slot, round)).collect())
        }
    }

    fn expected(&self, round: i32) -> (Vec<i32>, Vec<usize>, Vec<usize>) {
        let sources = self.comm.neighbors().unwrap().sources().iter().zip(self.slots_there);
        self.lay_out(sources.map(|(source, slot)| self.block(*source, *slot, round)).collect())
    }

    fn is_right(&self, operation: impl Operation<Output = (Vec<i32>, Vec<i32>)>) -> Result<bool> {
        if self.form < 2 {
            let output = if self.form == 0 { self.comm.run(operation) } else { self.comm.start(operation)?.wait() };
            return Ok(output?.1 == self.expected(0).0);
        }
        let mut plan = self.comm.persistent(operation)?;
        let mut right = true;
        for round in 1..=3 {
            plan.buffers()?.0.copy_from_slice(&self.sent(round).0);
            right &= plan.run()?.1 == self.expected(round).0;
        }
        Ok(right)
    }

    fn run<I: Index>(&self, index: fn(usize) -> I) -> Result<bool> {
        let (send, out, out_at) = self.sent(0);
        let (expected, into, into_at) = self.expected(0);
        let [out, out_at, into, into_at] =
            [out, out_at, into, into_at].map(|wide| Vec::from_iter(wide.into_iter().map(index)));
        let recv = vec![UNTOUCHED; expected.len()];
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
    let cases = (0..24_u8).filter_map(|bits| {
        let gathers = bits & 1 == 1;
        let uneven = bits & 2 == 2;
        let narrow = bits & 4 == 4;
        let form = bits / 8;
        let case = Case { comm, slots_there, seed: 100 * seed + u64::from(bits), gathers, uneven, form };
        let right = if narrow { case.run(|count| count as i32) } else { case.run(|count| count) };
        (right != Ok(true))
            .then(|| format!("{name}, gathers {gathers}, uneven {uneven}, i32 {narrow}, form {form}: {right:?}"))
    });
    cases.collect()
}

fn all_topologies(world: &Communicator) -> testing::TestResult {
    let size = world.size();
    let me = world.rank();
    let mut wrong = Vec::new();
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut shuffled = |mut ranks: Vec<i32>, cut: bool| {
            random.shuffle(&mut ranks);
            ranks.split_off(if cut { random.usize(..=ranks.len()) } else { 0 })
        };
        let outs = Vec::from_iter((0..size).map(|_| shuffled((0..size).filter(|_| seed > 0).collect(), true)));
        let sources = shuffled((0..size).filter(|rank| outs[*rank as usize].contains(&me)).collect(), false);
        let graph = world.dist_graph_create_adjacent(&sources, &outs[me as usize], false)?;
        let found = graph.neighbors().unwrap();
        assert_eq!((found.sources(), found.destinations()), (&sources[..], &outs[me as usize][..]));
        let slots = sources.iter().map(|source| outs[*source as usize].iter().position(|rank| *rank == me).unwrap());
        wrong.extend(sweep(format!("graph {seed}"), &graph, &Vec::from_iter(slots), seed));
    }
    let grids =
        [(&[size][..], &[false][..]), (&[size], &[true]), (&[2, 2], &[true, false]), (&[1, 1, size], &[true; 3])];
    for (seed, (dims, periods)) in (0..).zip(grids).filter(|(_, grid)| grid.0.iter().product::<i32>() == size) {
        let grid = world.cart_create(dims, periods, false)?.unwrap();
        wrong.extend(sweep(format!("grid {dims:?} {periods:?}"), &grid, &[1, 0, 3, 2, 5, 4], seed));
    }
    let all = Vec::from_iter(1..size);
    let star =
        world.dist_graph_create_adjacent(if me == 0 { &all } else { &[] }, &[0][..usize::from(me > 0)], false)?;
    let mut got = vec![0; if me == 0 { all.len() } else { 0 }];
    star.neighbor_allgather(&[me][..usize::from(me > 0)], &mut got)?;
    assert!(me > 0 || got == all);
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
