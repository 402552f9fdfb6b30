//! rsmpi, ferrompi and this crate against plain MPI calls. Run it with `scripts/bench rivals`.

#[allow(dead_code)]
#[path = "../../../src/cli/bench/buffers.rs"]
mod buffers;
#[allow(dead_code)]
#[path = "../../../src/cli/bench/timing.rs"]
mod timing;

use std::path::PathBuf;
use std::{env, fs};

use buffers::{Buffers, SIZES};
use cobre_mpi::api;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Allreduce,
    Broadcast,
    Allgather,
    Barrier,
    /// The ranks take turns to send.
    Message,
}

fn by_api(call: Call, rank: i32, it: &mut Buffers) -> Result<(), api::Error> {
    match call {
        Call::Allreduce => it.plain_allreduce(),
        Call::Broadcast => it.plain_broadcast(),
        Call::Allgather => it.plain_allgather(),
        Call::Barrier => it.plain_barrier(),
        Call::Message => {
            let data = it.send.as_mut_ptr().cast();
            let count = it.send.len() as i32;
            let world = api::MPI_COMM_WORLD;
            // SAFETY: MPI is running on this thread, and the buffer holds that many doubles.
            unsafe {
                if rank == it.root() {
                    api::MPI_Send(data, count, api::MPI_DOUBLE, 1 - rank, 0, world)
                } else {
                    api::MPI_Recv(data, count, api::MPI_DOUBLE, 1 - rank, 0, world, api::MPI_STATUS_IGNORE)
                }
            }
        }
    }
}

fn by_rsmpi(world: &SimpleCommunicator, call: Call, rank: i32, it: &mut Buffers) {
    let root = it.root();
    match call {
        Call::Allreduce => world.all_reduce_into(&it.send[..], &mut it.recv[..], SystemOperation::sum()),
        Call::Broadcast => world.process_at_rank(root).broadcast_into(&mut it.send[..]),
        Call::Allgather => world.all_gather_into(&it.send[..], &mut it.recv[..]),
        Call::Barrier => world.barrier(),
        Call::Message if rank == root => world.process_at_rank(1 - rank).send_with_tag(&it.send[..], 0),
        Call::Message => _ = world.process_at_rank(root).receive_into_with_tag(&mut it.send[..], 0),
    }
}

/// ferrompi and this crate have the same names.
macro_rules! by_ferrompis_names {
    ($name:ident, $library:ident) => {
        fn $name(world: &$library::Communicator, call: Call, rank: i32, it: &mut Buffers) {
            let root = it.root();
            let called = match call {
                Call::Allreduce => world.allreduce(&it.send, &mut it.recv, $library::ReduceOp::Sum),
                Call::Broadcast => world.broadcast(&mut it.send, root),
                Call::Allgather => world.allgather(&it.send, &mut it.recv),
                Call::Barrier => world.barrier(),
                Call::Message if rank == root => world.send(&it.send, 1 - rank, 0),
                Call::Message => world.recv(&mut it.send, root, 0).map(drop),
            };
            called.unwrap();
        }
    };
}

by_ferrompis_names!(by_ferrompi, ferrompi);
by_ferrompis_names!(by_cobre_mpi, cobre_mpi);

/// Gives a line of the table for each call and size.
fn measure(name: &str, rank: i32, rival: impl Fn(Call, i32, &mut Buffers)) -> String {
    let mut lines = String::new();
    for (call, sizes, received_blocks) in [
        (Call::Allreduce, &SIZES[..], 1),
        (Call::Broadcast, &SIZES, 0),
        (Call::Allgather, &SIZES, 2),
        (Call::Barrier, &[0], 0),
        (Call::Message, &[8], 0),
    ] {
        for &bytes in sizes {
            let mut buffers = Buffers::new(bytes, 1, received_blocks, rank, 2);
            let by_rival = |buffers: &mut Buffers| {
                rival(call, rank, buffers);
                Ok(())
            };
            let timing = timing::compare(&mut buffers, |buffers| by_api(call, rank, buffers), by_rival).unwrap();
            lines += &format!("{name},{call:?},{bytes},{:.2}\n", timing.ratio);
        }
    }
    lines
}

fn main() {
    let mpi = ferrompi::Mpi::init_thread(ferrompi::ThreadLevel::Funneled).unwrap();
    let ferrompi = mpi.world();
    let rsmpi = SimpleCommunicator::world();
    // SAFETY: all calls are on this thread, and no request is alive when ferrompi finalises.
    let ours = unsafe { cobre_mpi::Mpi::attach() }.unwrap().world();
    let rank = ours.rank();
    assert_eq!(ours.size(), 2);

    let mut table = String::from("crate,call,bytes,ratio\n");
    table += &measure("rsmpi", rank, |call, rank, it| by_rsmpi(&rsmpi, call, rank, it));
    table += &measure("ferrompi", rank, |call, rank, it| by_ferrompi(&ferrompi, call, rank, it));
    table += &measure("cobre-mpi", rank, |call, rank, it| by_cobre_mpi(&ours, call, rank, it));
    let fast = ours.accelerated().unwrap();
    table += &measure("accelerated", rank, |call, rank, it| by_cobre_mpi(&fast, call, rank, it));
    if rank == 0 {
        print!("{table}");
        let folder = PathBuf::from(env::var_os("BENCH_RESULTS").expect("scripts/bench sets BENCH_RESULTS"));
        fs::write(folder.join("rivals.csv"), table).unwrap();
    }
}
