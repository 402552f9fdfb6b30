//! Run it with `scripts/hdf5-tests`.
#![cfg(test)]

use std::error::Error;
use std::path::Path;
use std::{env, fs, process};

use cobre_mpi::{Communicator, testing};

/// Writes each rank's row into one dataset. Collective.
fn save(comm: &Communicator, path: &Path, row: &[f64]) -> Result<(), Box<dyn Error + Send + Sync>> {
    // HDF5 makes its own duplicate, so it only borrows this handle.
    let handle = comm.as_sys()?;
    let file = hdf5_metno::File::with_options().with_fapl(|access| access.mpio(handle, None)).create(path)?;
    let rows = file.new_dataset::<f64>().shape([comm.size_usize(), row.len()]).create("rows")?;
    rows.write_slice(row, (comm.rank_usize(), ..))?;
    drop(rows);
    Ok(file.close()?)
}

#[test]
fn all_ranks_write_one_dataset() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let path = env::temp_dir().join(format!("rows-{}.h5", world.broadcast_scalar(process::id(), 0)?));
        save(&world, &path, &[f64::from(world.rank()), 0.5]).unwrap();
        world.barrier()?;
        if world.rank() == 0 {
            let rows = hdf5_metno::File::open(&path)?.dataset("rows")?.read_raw::<f64>()?;
            assert_eq!(rows, Vec::from_iter((0..world.size()).flat_map(|rank| [f64::from(rank), 0.5])));
            fs::remove_file(path)?;
        }
        Ok(())
    });
}
