//! rsmpi, ferrompi and this crate against plain MPI calls. Run it with `scripts/bench rivals`.

#[allow(dead_code)]
#[path = "../../../src/cli/bench/timing.rs"]
mod timing;

use std::path::PathBuf;
use std::{env, fs};

use cobre_mpi::api;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use timing::{Buffers, contender};

const SIZES: [usize; 4] = [8, 1 << 10, 64 << 10, 1 << 20];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Allreduce,
    Broadcast,
    Allgather,
    Barrier,
    /// The ranks take turns to send.
    Message,
}

fn by_api(call: Call, rank: i32, root: i32, it: &mut Buffers) {
    let send = it.send.as_mut_ptr().cast();
    let recv = it.recv.as_mut_ptr().cast();
    let count = it.send.len() as i32;
    let double = api::MPI_DOUBLE;
    let world = api::MPI_COMM_WORLD;
    // SAFETY: MPI is running on this thread, and `measure` has made the buffers long enough.
    let called = unsafe {
        match call {
            Call::Allreduce => api::MPI_Allreduce(send, recv, count, double, api::MPI_SUM, world),
            Call::Broadcast => api::MPI_Bcast(send, count, double, root, world),
            Call::Allgather => api::MPI_Allgather(send, count, double, recv, count, double, world),
            Call::Barrier => api::MPI_Barrier(world),
            Call::Message if rank == root => api::MPI_Send(send, count, double, 1 - rank, 0, world),
            Call::Message => api::MPI_Recv(send, count, double, root, 0, world, api::MPI_STATUS_IGNORE),
        }
    };
    called.unwrap();
}

fn by_rsmpi(world: &SimpleCommunicator, call: Call, rank: i32, root: i32, it: &mut Buffers) {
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
        fn $name(world: &$library::Communicator, call: Call, rank: i32, root: i32, it: &mut Buffers) {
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
fn measure(name: &str, rank: i32, rival: impl Fn(Call, i32, i32, &mut Buffers) + Copy + 'static) -> String {
    let mut lines = String::new();
    for (call, sizes, received_blocks) in [
        (Call::Allreduce, &SIZES[..], 1),
        (Call::Broadcast, &SIZES, 0),
        (Call::Allgather, &SIZES, 2),
        (Call::Barrier, &[0], 0),
        (Call::Message, &[8], 0),
    ] {
        for &bytes in sizes {
            let buffers = || Buffers::new(bytes / 8, received_blocks * bytes / 8);
            let in_c = contender(buffers(), move |it, number| {
                by_api(call, rank, number as i32 % 2, it);
                Ok(())
            });
            let in_rust = contender(buffers(), move |it, number| {
                rival(call, rank, number as i32 % 2, it);
                Ok(())
            });
            let times = timing::compare(&mut [in_c, in_rust]).unwrap();
            lines += &format!("{name},{call:?},{bytes},{:.2}\n", times[0].over(&times[1]));
        }
    }
    lines
}

fn main() {
    let mpi = ferrompi::Mpi::init_thread(ferrompi::ThreadLevel::Funneled).unwrap();
    let ferrompi = &*Box::leak(Box::new(mpi.world()));
    let rsmpi = &*Box::leak(Box::new(SimpleCommunicator::world()));
    // SAFETY: all calls are on this thread, and no request is alive when ferrompi finalises.
    let ours = &*Box::leak(Box::new(unsafe { cobre_mpi::Mpi::attach() }.unwrap().world()));
    let rank = ours.rank();
    assert_eq!(ours.size(), 2);

    let mut table = String::from("crate,call,bytes,ratio\n");
    table += &measure("rsmpi", rank, |call, rank, root, it| by_rsmpi(rsmpi, call, rank, root, it));
    table += &measure("ferrompi", rank, |call, rank, root, it| by_ferrompi(ferrompi, call, rank, root, it));
    table += &measure("cobre-mpi", rank, |call, rank, root, it| by_cobre_mpi(ours, call, rank, root, it));
    if rank == 0 {
        print!("{table}");
        let folder = PathBuf::from(env::var_os("BENCH_RESULTS").expect("scripts/bench sets BENCH_RESULTS"));
        fs::write(folder.join("rivals.csv"), table).unwrap();
    }
}
