//! The twenty calls of `calls.rs`, for rsmpi.

use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::point_to_point::send_receive_into;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let rank = world.rank();
    let size = world.size();
    let one = [1.0_f64];
    let many = vec![1.0_f64; size as usize];
    let mut one_out = one;
    let mut many_out = many.clone();
    let counts = vec![1; size as usize];
    let displs = Vec::from_iter(0..size);
    let blocks = Partition::new(&many[..], &counts[..], &displs[..]);
    let sum = SystemOperation::sum();
    let root = world.process_at_rank(0);

    world.barrier();
    root.broadcast_into(&mut one_out[..]);
    world.all_reduce_into(&one[..], &mut one_out[..], sum);
    world.scan_into(&one[..], &mut one_out[..], sum);
    world.exclusive_scan_into(&one[..], &mut one_out[..], sum);
    world.reduce_scatter_block_into(&many[..], &mut one_out[..], sum);
    world.all_gather_into(&one[..], &mut many_out[..]);
    world.all_to_all_into(&many[..], &mut many_out[..]);
    let mut blocks_out = PartitionMut::new(&mut many_out[..], &counts[..], &displs[..]);
    world.all_gather_varcount_into(&one[..], &mut blocks_out);
    world.all_to_all_varcount_into(&blocks, &mut blocks_out);
    if rank == 0 {
        root.reduce_into_root(&one[..], &mut one_out[..], sum);
        root.gather_varcount_into_root(&one[..], &mut blocks_out);
        root.gather_into_root(&one[..], &mut many_out[..]);
        root.scatter_into_root(&many[..], &mut one_out[..]);
        root.scatter_varcount_into_root(&blocks, &mut one_out[..]);
    } else {
        root.reduce_into(&one[..], sum);
        root.gather_varcount_into(&one[..]);
        root.gather_into(&one[..]);
        root.scatter_into(&mut one_out[..]);
        root.scatter_varcount_into(&mut one_out[..]);
    }
    let next = world.process_at_rank((rank + 1) % size);
    let previous = world.process_at_rank((rank + size - 1) % size);
    send_receive_into(&one[..], &next, &mut one_out[..], &previous);
    if rank == 1 {
        root.send(&one[..]);
    } else if rank == 0 && size > 1 {
        next.probe();
        next.receive_into(&mut one_out[..]);
    }
    world.duplicate();
    println!("{one_out:?} {many_out:?}");
}
