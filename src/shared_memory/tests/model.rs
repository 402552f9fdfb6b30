//! Random sequences of collectives against serial copies and folds, with slots so short that most take several rounds.

use fastrand::Rng;

use super::threads::{self, Counting};
use super::{LABEL, mix, mixing, to_bytes, to_numbers};
use crate::base::blocks::prefix_displs;
use crate::shared_memory::{Buffers, Member, Receivers};

const CHUNK: usize = 96;

/// One call, as all ranks know it.
struct Step {
    size: usize,
    seed: u64,
    len: usize,
    root: usize,
    in_place: bool,
}

impl Step {
    fn input(&self, rank: usize, len: usize) -> Vec<u8> {
        let mut input = vec![0; len];
        Rng::with_seed(self.seed + rank as u64).fill(&mut input);
        input
    }

    fn broadcast(&self, rank: usize, member: &mut Member<Counting>) {
        let mut data = to_bytes(&self.input(rank, self.len));
        member.broadcast(LABEL, self.root, &mut data).unwrap();
        assert_eq!(to_numbers(&data), self.input(self.root, self.len));
    }

    fn reduce(&self, rank: usize, member: &mut Member<Counting>, receivers: Receivers) {
        let element_size = [1, 8, 40, CHUNK][self.seed as usize % 4];
        let len = self.len.next_multiple_of(element_size);
        let input = to_bytes(&self.input(rank, len));
        let mut result = input.clone();
        let receives = receivers == Receivers::All || rank == self.root;
        let buffers = match (receives, self.in_place) {
            (false, _) => Buffers::InputOnly(&input),
            (true, true) => Buffers::InPlace(&mut result),
            (true, false) => Buffers::Separate(&input, &mut result),
        };
        member.reduce(LABEL, buffers, receivers, &mixing(element_size)).unwrap();
        if receives {
            let inputs = (0..self.size).map(|rank| self.input(rank, len));
            let expected = inputs.reduce(|all, next| all.into_iter().zip(next).map(|(a, b)| mix(a, b)).collect());
            assert_eq!(Some(to_numbers(&result)), expected);
        }
    }

    fn allgather(&self, rank: usize, member: &mut Member<Counting>) {
        let mut random = Rng::with_seed(self.seed);
        let counts = Vec::from_iter((0..self.size).map(|_| random.usize(..=self.len)));
        let displs = prefix_displs(&counts);
        let block = |rank: usize| displs[rank]..displs[rank] + counts[rank];
        let own = to_bytes(&self.input(rank, counts[rank]));
        let mut recv = to_bytes(&vec![0; counts.iter().sum()]);
        if self.in_place {
            recv[block(rank)].copy_from_slice(&own);
        }
        member.allgather(LABEL, if self.in_place { None } else { Some(&own) }, &mut recv, &block).unwrap();
        assert_eq!(to_numbers(&recv), Vec::from_iter((0..self.size).flat_map(|rank| self.input(rank, counts[rank]))));
    }

    fn alltoall(&self, rank: usize, member: &mut Member<Counting>) {
        let len = self.len / self.size;
        let input = to_bytes(&self.input(rank, len * self.size));
        let mut result = if self.in_place { input.clone() } else { to_bytes(&vec![0; input.len()]) };
        member.alltoall(LABEL, Buffers::new(if self.in_place { None } else { Some(&input) }, &mut result)).unwrap();
        let block_from = |sender| self.input(sender, len * self.size)[rank * len..][..len].to_vec();
        assert_eq!(to_numbers(&result), Vec::from_iter((0..self.size).flat_map(block_from)));
    }
}

#[test]
fn any_sequence_of_collectives_gives_what_one_process_would() {
    for (size, steps) in (1..=10).map(|size| (size, 120)).chain([(17, 40), (64, 10), (67, 10)]) {
        threads::run(size, CHUNK, |rank, member| {
            let mut random = Rng::with_seed(size as u64);
            for _ in 0..steps {
                // Around the length that lies in a header, and around whole slots.
                let len =
                    ([0, 32, CHUNK, 2 * CHUNK, 9 * CHUNK][random.usize(..5)] + random.usize(..5)).saturating_sub(2);
                let step = Step {
                    size,
                    seed: random.u64(..1 << 60),
                    len,
                    root: random.usize(..size),
                    in_place: random.bool(),
                };
                match random.u8(..6) {
                    0 => step.broadcast(rank, member),
                    1 => step.reduce(rank, member, Receivers::All),
                    2 => step.reduce(rank, member, Receivers::One(step.root)),
                    3 => step.allgather(rank, member),
                    4 if size > 1 => step.alltoall(rank, member),
                    _ => member.barrier(LABEL).unwrap(),
                }
            }
        });
    }
}

#[test]
fn one_rank_with_another_label_fails_on_all_and_the_next_call_works() {
    const OTHER: [u64; 3] = [1, 2, 4];
    for size in [2, 8, 9, 67] {
        threads::run(size, CHUNK, |rank, member| {
            for odd in [0, size / 2, size - 1] {
                let mut data = to_bytes(&vec![7; if rank == odd { 3 * CHUNK } else { 5 }]);
                let label = if rank == odd { OTHER } else { LABEL };
                let found = member.reduce(label, Buffers::InPlace(&mut data), Receivers::All, &mixing(1)).unwrap_err();
                assert_eq!(found.rank == odd, rank != odd);
                assert_ne!(found.label, label);
                assert!(to_numbers(&data).iter().all(|number| *number == 7));
                Step { size, seed: 0, len: 200, root: 0, in_place: true }.reduce(rank, member, Receivers::All);
            }
        });
    }
}

#[test]
fn a_root_that_waits_for_nobody_leaves_no_rank_of_a_barrier_waiting() {
    for size in [3, 67] {
        threads::run(size, CHUNK, |rank, member| {
            if rank == 1 {
                member.broadcast([0; 3], 1, &mut []).unwrap();
            } else {
                assert_eq!(member.barrier(LABEL).unwrap_err().rank, 1);
            }
            member.barrier(LABEL).unwrap();
        });
    }
}
