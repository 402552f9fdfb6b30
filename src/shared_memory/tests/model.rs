//! Random sequences of collectives against serial copies and folds, with slots so short that most take several rounds.

use fastrand::Rng;

use super::threads::{self, Counting};
use super::{LABEL, mix, mixing, to_bytes, to_numbers};
use crate::base::blocks::prefix_displs;
use crate::shared_memory::{Buffers, Flow, Member, Overflow, Receivers};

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
            assert_eq!(Some(to_numbers(&result)), self.folded(self.size, len));
        }
    }

    /// The first `terms` ranks' inputs of that length, combined.
    fn folded(&self, terms: usize, len: usize) -> Option<Vec<u8>> {
        let inputs = (0..terms).map(|rank| self.input(rank, len));
        inputs.reduce(|all, next| all.into_iter().zip(next).map(|(a, b)| mix(a, b)).collect())
    }

    fn scan(&self, rank: usize, member: &mut Member<Counting>, is_exclusive: bool) {
        let element_size = [1, 8, 40, CHUNK][self.seed as usize % 4];
        let len = self.len.next_multiple_of(element_size);
        let input = to_bytes(&self.input(rank, len));
        let mut result = input.clone();
        let buffers = Buffers::new(if self.in_place { None } else { Some(&input) }, &mut result);
        member.scan(LABEL, buffers, is_exclusive, &mixing(element_size)).unwrap();
        let expected = self.folded(rank + usize::from(!is_exclusive), len);
        assert_eq!(to_numbers(&result), expected.unwrap_or(self.input(rank, len)));
    }

    fn reduce_scatter(&self, rank: usize, member: &mut Member<Counting>) {
        let mut random = Rng::with_seed(self.seed);
        let counts = Vec::from_iter((0..self.size).map(|_| random.usize(..=self.len / self.size + 1)));
        let total = counts.iter().sum();
        let mut result = to_bytes(&vec![0; counts[rank]]);
        let input = to_bytes(&self.input(rank, total));
        member.reduce_scatter(LABEL, &input, &mut result, &|rank| counts[rank], &mixing(1)).unwrap();
        let all = self.folded(self.size, total).unwrap();
        assert_eq!(to_numbers(&result), all[prefix_displs(&counts)[rank]..][..counts[rank]]);
    }

    /// Blocks of any lengths along any edges that the flow allows. A place may be a byte too long, or too short.
    fn exchange(&self, rank: usize, member: &mut Member<Counting>) {
        let mut random = Rng::with_seed(self.seed);
        let root = self.root;
        let flow = [Flow::Any, Flow::FromRoot(root), Flow::ToRoot { root, are_equal: false }][random.usize(..3)];
        let mut send = Vec::new();
        let mut expected = Vec::new();
        let mut overflow = None;
        member.exchange.reset(flow);
        for sender in 0..self.size {
            let receivers = match flow {
                Flow::Any => Vec::from_iter((0..random.usize(..4)).map(|_| random.usize(..self.size))),
                Flow::FromRoot(_) if sender == root => Vec::from_iter((0..4).map(|_| random.usize(..self.size))),
                Flow::ToRoot { .. } => vec![root],
                Flow::FromRoot(_) => Vec::new(),
            };
            for (index, receiver) in receivers.into_iter().filter(|receiver| *receiver != sender).enumerate() {
                let mut block = vec![0; [0, 5, self.len][random.usize(..3)]];
                random.fill(&mut block);
                let room = (block.len() + [0, 1, 1, 1, 1, 1, 1, 2][random.usize(..8)]).saturating_sub(1);
                if sender == rank {
                    member.exchange.send(send.len()..send.len() + block.len());
                    send.extend(&block);
                } else if receiver == rank {
                    member.exchange.receive(sender, index, expected.len()..expected.len() + room);
                    if room < block.len() {
                        overflow = Some(Overflow { rank: sender, sent: block.len(), room });
                        block.clear();
                    }
                    block.resize(room, 0);
                    expected.extend(block);
                }
            }
        }
        member.exchange.copy_own(0..send.len(), expected.len());
        expected.extend(&send);

        let is_direct = random.bool();
        member.ring.host().may_read_directly.set(rank != random.usize(..2 * self.size));
        let send = to_bytes(&send);
        let mut recv = to_bytes(&vec![0; expected.len()]);
        match member.begin_exchange(LABEL, 0, Some(&send), &mut recv).unwrap() {
            Some(_) if is_direct => member.exchange_directly(LABEL, Some(&send), &mut recv).unwrap(),
            Some(_) => member.exchange_in_pieces(LABEL, Some(&send), &mut recv).unwrap(),
            None => {}
        }
        assert_eq!((to_numbers(&recv), member.exchange.overflow), (expected, overflow));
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
    for (size, steps) in (1..=10).map(|size| (size, 200)).chain([(17, 60), (64, 15), (67, 15)]) {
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
                match random.u8(..12) {
                    0 => step.broadcast(rank, member),
                    1 => step.reduce(rank, member, Receivers::All),
                    2 => step.reduce(rank, member, Receivers::One(step.root)),
                    3 => step.allgather(rank, member),
                    4 if size > 1 => step.alltoall(rank, member),
                    5 | 6 => step.scan(rank, member, random.bool()),
                    7 => step.reduce_scatter(rank, member),
                    8..11 => step.exchange(rank, member),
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
