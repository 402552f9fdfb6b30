//! Twenty different calls, for this crate and for ferrompi.

#[cfg(feature = "cobre-mpi")]
use cobre_mpi as ferrompi;
use ferrompi::{Mpi, ReduceOp, Result};

fn main() -> Result<()> {
    let mpi = Mpi::init()?;
    let world = mpi.world();
    let rank = world.rank();
    let size = world.size();
    let one = [1.0_f64];
    let many = vec![1.0_f64; size as usize];
    let mut one_out = one;
    let mut many_out = many.clone();
    let counts = vec![1; size as usize];
    let displs = Vec::from_iter(0..size);

    world.barrier()?;
    world.broadcast(&mut one_out, 0)?;
    world.reduce(&one, &mut one_out, ReduceOp::Sum, 0)?;
    world.allreduce(&one, &mut one_out, ReduceOp::Sum)?;
    world.scan(&one, &mut one_out, ReduceOp::Sum)?;
    world.exscan(&one, &mut one_out, ReduceOp::Sum)?;
    world.reduce_scatter_block(&many, &mut one_out, ReduceOp::Sum)?;
    world.gather(&one, &mut many_out, 0)?;
    world.allgather(&one, &mut many_out)?;
    world.scatter(&many, &mut one_out, 0)?;
    world.alltoall(&many, &mut many_out)?;
    world.gatherv(&one, &mut many_out, &counts, &displs, 0)?;
    world.allgatherv(&one, &mut many_out, &counts, &displs)?;
    world.scatterv(&many, &counts, &displs, &mut one_out, 0)?;
    world.alltoallv(&many, &counts, &displs, &mut many_out, &counts, &displs)?;
    world.sendrecv(&one, (rank + 1) % size, 0, &mut one_out, (rank + size - 1) % size, 0)?;
    if rank == 1 {
        world.send(&one, 0, 0)?;
    } else if rank == 0 && size > 1 {
        world.probe::<f64>(1, 0)?;
        world.recv(&mut one_out, 1, 0)?;
    }
    world.duplicate()?;
    println!("{one_out:?} {many_out:?}");
    Ok(())
}
