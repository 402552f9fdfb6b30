//! Each rank works on the next rank's part. The C program has a window from `MPI_Win_allocate`.

use std::hint::black_box;
use std::ptr::null_mut;

use cobre_mpi::api::*;
use cobre_mpi::rma::{Counter, PassiveEpoch, Window};
use cobre_mpi::{Communicator, ReduceOp};

use crate::duel::Duels;

/// How many short operations a phase has, where it has many.
const MANY: usize = 256;

struct Both {
    ours: Window<i32>,
    plain: MPI_Win,
    data: Vec<i32>,
}

impl Both {
    fn new(world: &Communicator, len: usize) -> Self {
        let mut plain = MPI_WIN_NULL;
        let mut base = null_mut::<i32>();
        unsafe {
            MPI_Win_allocate(4 * len as MPI_Aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, (&raw mut base).cast(), &mut plain)
                .unwrap();
            base.write_bytes(0, len);
        }
        Self { ours: Window::allocate(world, len).unwrap(), plain, data: vec![1; len] }
    }

    fn plain_fence(&mut self, each: usize, call: impl Fn(*mut i32, MPI_Aint, MPI_Win) -> Result<(), Error>) {
        unsafe { MPI_Win_fence(0, self.plain) }.unwrap();
        for (index, piece) in self.data.chunks_mut(each).enumerate() {
            call(piece.as_mut_ptr(), (index * each) as MPI_Aint, self.plain).unwrap();
        }
        unsafe { MPI_Win_fence(0, self.plain) }.unwrap();
    }
}

impl Drop for Both {
    fn drop(&mut self) {
        unsafe { MPI_Win_free(&mut self.plain) }.unwrap();
    }
}

pub fn all(duels: &mut Duels, world: &Communicator) {
    let peer = (world.rank() + 1) % world.size();
    for (name, calls, each) in [("one", 1, 2), ("many", MANY, 2), ("one", 1, 16 << 10), ("one", 1, 1 << 18)] {
        fences(duels, world, name, calls, each);
    }
    for len in [2, 16 << 10] {
        let count = len as i32;
        passive(
            duels,
            world,
            ("passive-put", len),
            |data, window| unsafe { MPI_Put(data.cast(), count, MPI_INT, peer, 0, count, MPI_INT, window) },
            |data, epoch| epoch.put(data, peer, 0),
        );
        passive(
            duels,
            world,
            ("passive-get", len),
            |data, window| unsafe { MPI_Get(data.cast(), count, MPI_INT, peer, 0, count, MPI_INT, window) },
            |data, epoch| epoch.get(data, peer, 0),
        );
    }
    passive(
        duels,
        world,
        ("fetch_and_op", 2),
        |data, window| unsafe { MPI_Fetch_and_op(data.cast(), data.add(1).cast(), MPI_INT, peer, 0, MPI_SUM, window) },
        |data, epoch| epoch.fetch_and_op(data[0], peer, 0, ReduceOp::Sum).map(|old| data[1] = old),
    );
    passive(
        duels,
        world,
        ("compare_and_swap", 2),
        |data, window| unsafe {
            MPI_Compare_and_swap(data.cast(), data.cast(), data.add(1).cast(), MPI_INT, peer, 0, window)
        },
        |data, epoch| epoch.compare_and_swap(data[0], data[0], peer, 0).map(|old| data[1] = old),
    );
    counter(duels, world);
    for len in [2, 16 << 10] {
        greatest_floats(duels, world, len);
    }
}

/// The library's maximum may lose a NaN, and ours may not.
fn greatest_floats(duels: &mut Duels, world: &Communicator, len: usize) {
    let peer = (world.rank() + 1) % world.size();
    let count = len as i32;
    let data = vec![1.5_f32; len];
    duels.run(
        "fence-max-floats",
        4 * len,
        || (Both::new(world, len), Window::<f32>::allocate(world, len).unwrap()),
        |(both, _)| {
            both.plain_fence(len, |_, at, window| unsafe {
                MPI_Accumulate(data.as_ptr().cast(), count, MPI_FLOAT, peer, at, count, MPI_FLOAT, MPI_MAX, window)
            })
        },
        |(_, ours)| ours.fence(|epoch| epoch.accumulate(&data, peer, 0, ReduceOp::Max)).unwrap(),
    );
}

/// A phase of that many calls, with `each` elements in each.
fn fences(duels: &mut Duels, world: &Communicator, name: &str, calls: usize, each: usize) {
    let peer = (world.rank() + 1) % world.size();
    let count = each as i32;
    let prepare = || Both::new(world, calls * each);
    duels.run(
        &format!("fence-put-{name}"),
        4 * each,
        prepare,
        |both| {
            both.plain_fence(each, |data, at, window| unsafe {
                MPI_Put(data.cast(), count, MPI_INT, peer, at, count, MPI_INT, window)
            })
        },
        |Both { ours, data, .. }| {
            let mut pieces = data.chunks(each).enumerate();
            ours.fence(|epoch| pieces.try_for_each(|(index, piece)| epoch.put(piece, peer, index * each))).unwrap()
        },
    );
    duels.run(
        &format!("fence-get-{name}"),
        4 * each,
        prepare,
        |both| {
            both.plain_fence(each, |data, at, window| unsafe {
                MPI_Get(data.cast(), count, MPI_INT, peer, at, count, MPI_INT, window)
            })
        },
        |Both { ours, data, .. }| {
            let mut pieces = data.chunks_mut(each).enumerate();
            ours.fence(|epoch| pieces.try_for_each(|(index, piece)| epoch.get(piece, peer, index * each))).unwrap()
        },
    );
    duels.run(
        &format!("fence-accumulate-{name}"),
        4 * each,
        prepare,
        |both| {
            both.plain_fence(each, |data, at, window| unsafe {
                MPI_Accumulate(data.cast(), count, MPI_INT, peer, at, count, MPI_INT, MPI_SUM, window)
            })
        },
        |Both { ours, data, .. }| {
            let mut pieces = data.chunks(each).enumerate();
            ours.fence(|epoch| {
                pieces.try_for_each(|(index, piece)| epoch.accumulate(piece, peer, index * each, ReduceOp::Sum))
            })
            .unwrap()
        },
    );
}

/// Many calls that are each complete at once, between barriers.
fn plain_passive(both: &mut Both, target: i32, call: impl Fn(*mut i32, MPI_Win) -> Result<(), Error>) {
    unsafe {
        MPI_Win_lock_all(0, both.plain).and(MPI_Barrier(MPI_COMM_WORLD)).unwrap();
        for _ in 0..MANY {
            call(both.data.as_mut_ptr(), both.plain).unwrap();
            MPI_Win_flush(target, both.plain).unwrap();
        }
        MPI_Win_unlock_all(both.plain).and(MPI_Barrier(MPI_COMM_WORLD)).unwrap();
    }
}

fn passive(
    duels: &mut Duels,
    world: &Communicator,
    (name, len): (&str, usize),
    plain: impl Fn(*mut i32, MPI_Win) -> Result<(), Error>,
    ours: impl Fn(&mut [i32], &PassiveEpoch<'_, i32>) -> cobre_mpi::Result<()>,
) {
    let peer = (world.rank() + 1) % world.size();
    duels.run(
        name,
        4 * len,
        || Both::new(world, len),
        |both| plain_passive(both, peer, &plain),
        |both| both.ours.passive(|epoch| (0..MANY).try_for_each(|_| ours(&mut both.data, epoch))).unwrap(),
    );
}

fn counter(duels: &mut Duels, world: &Communicator) {
    let draw = |data: *mut i32, window| unsafe {
        MPI_Fetch_and_op(data.cast(), data.add(1).cast(), MPI_INT, 0, 0, MPI_SUM, window)
    };
    duels.run(
        "counter",
        8,
        || (Both::new(world, 2), Counter::new(world).unwrap()),
        |(both, _)| plain_passive(both, 0, draw),
        |(_, counter)| {
            world.barrier().unwrap();
            for _ in 0..MANY {
                black_box(counter.next().unwrap());
            }
            world.barrier().unwrap();
        },
    );
}
