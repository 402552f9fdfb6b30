//! ferrompi and rsmpi against plain MPI calls. Run it with `scripts/bench rivals`.

#[allow(dead_code)]
#[path = "../../ratios/cases.rs"]
mod cases;
#[path = "../../ratios/duel.rs"]
mod duel;

use cases::{CUTS, STATISTICS, TRIAL_POINTS};
use duel::Duels;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

const GATHERED: [usize; 3] = [1 << 13, CUTS, TRIAL_POINTS];

fn time_ferrompi(world: &ferrompi::Communicator) {
    let mut duels = Duels::new("ferrompi");
    let sum = |send: &[f64], recv: &mut [f64]| world.allreduce(send, recv, ferrompi::ReduceOp::Sum).unwrap();
    cases::allreduce(&mut duels, ("allreduce", STATISTICS), sum);
    cases::barrier(&mut duels, || world.barrier().unwrap());
    cases::ping_pong(&mut duels, 8, |sends, data, peer| {
        if sends { world.send(data, peer, 0) } else { world.recv(data, peer, 0).map(drop) }.unwrap()
    });
    for bytes in GATHERED {
        cases::allgatherv(&mut duels, bytes, |it| {
            world.allgatherv(&it.send, &mut it.recv, &it.ints[0], &it.ints[1]).unwrap()
        });
    }
    duels.finish();
}

fn time_rsmpi(world: &SimpleCommunicator) {
    let mut duels = Duels::new("rsmpi");
    let sum = |send: &[f64], recv: &mut [f64]| world.all_reduce_into(send, recv, SystemOperation::sum());
    cases::allreduce(&mut duels, ("allreduce", STATISTICS), sum);
    cases::barrier(&mut duels, || world.barrier());
    cases::ping_pong(&mut duels, 8, |sends, data, peer| {
        let peer = world.process_at_rank(peer);
        if sends { peer.send_with_tag(data, 0) } else { _ = peer.receive_into_with_tag(data, 0) }
    });
    for bytes in GATHERED {
        cases::allgatherv(&mut duels, bytes, |it| {
            let mut blocks = PartitionMut::new(&mut it.recv[..], &it.ints[0][..], &it.ints[1][..]);
            world.all_gather_varcount_into(&it.send[..], &mut blocks);
        });
    }
    duels.finish();
}

fn main() {
    let mpi = ferrompi::Mpi::init_thread(ferrompi::ThreadLevel::Funneled).unwrap();
    time_ferrompi(&mpi.world());
    time_rsmpi(&SimpleCommunicator::world());
}
