//! The files lie beside the results. Only the whole checkpoint waits for the disk.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cobre_mpi::Communicator;
use cobre_mpi::api::*;
use cobre_mpi::io::{Block, File};

use crate::duel::Duels;

/// The same file, open in both ways, and a rank's data.
struct Both {
    ours: File,
    plain: MPI_File,
    data: Vec<f64>,
}

impl Both {
    /// The file has `bytes` from each rank.
    fn new(world: &Communicator, path: &Path, bytes: usize) -> Self {
        let data = vec![1.0; bytes / 8];
        let mut ours = File::create(world, path).unwrap();
        ours.write_ordered(&data).unwrap();
        Self { ours, plain: open(path), data }
    }

    fn count(&self) -> i32 {
        self.data.len() as i32
    }

    /// Where this rank's slice lies, as a C program finds out.
    fn offset_in_rank_order(&self) -> MPI_Offset {
        let bytes = 8 * self.data.len() as i64;
        let mut up_to_here = 0_i64;
        let recv = (&raw mut up_to_here).cast();
        unsafe { MPI_Scan((&raw const bytes).cast(), recv, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD) }.unwrap();
        up_to_here - bytes
    }
}

impl Drop for Both {
    fn drop(&mut self) {
        unsafe { MPI_File_close(&mut self.plain) }.unwrap();
    }
}

fn open(path: &Path) -> MPI_File {
    let name = CString::new(path.to_str().unwrap()).unwrap();
    let mut file = MPI_FILE_NULL;
    unsafe { MPI_File_open(MPI_COMM_WORLD, name.as_ptr(), MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &mut file) }
        .unwrap();
    file
}

/// A C program that wants to know whether a call has worked must look at the count too.
fn checked(count: i32, call: impl FnOnce(&mut MPI_Status) -> Result<(), Error>) {
    let mut status = MPI_Status::default();
    let mut moved = 0;
    call(&mut status).unwrap();
    unsafe { MPI_Get_count(&status, MPI_DOUBLE, &mut moved) }.unwrap();
    assert_eq!(moved, count);
}

pub fn all(duels: &mut Duels, world: &Communicator) {
    let path = PathBuf::from(env::var_os("BENCH_RESULTS").unwrap()).join("data.bin");
    for bytes in [8, 64 << 10, 16 << 20] {
        alone(duels, world, &path, bytes);
    }
    for bytes in [1 << 10, 64 << 10, 16 << 20] {
        in_rank_order(duels, world, &path, bytes);
    }
    for side in [32, 160] {
        arrays(duels, world, &path, side);
    }
    checkpoint(duels, world, &path, 16 << 20);
    if world.rank() == 0 {
        let _ = fs::remove_file(path);
    }
}

fn alone(duels: &mut Duels, world: &Communicator, path: &Path, bytes: usize) {
    let offset = (duels.rank * bytes) as u64;
    duels.run(
        "write_at",
        bytes,
        || Both::new(world, path, bytes),
        |both| {
            checked(both.count(), |status| unsafe {
                MPI_File_write_at(both.plain, offset as _, both.data.as_ptr().cast(), both.count(), MPI_DOUBLE, status)
            })
        },
        |both| both.ours.write_at(offset, &both.data).unwrap(),
    );
    duels.run(
        "read_at",
        bytes,
        || Both::new(world, path, bytes),
        |both| {
            checked(both.count(), |status| unsafe {
                MPI_File_read_at(
                    both.plain,
                    offset as _,
                    both.data.as_mut_ptr().cast(),
                    both.count(),
                    MPI_DOUBLE,
                    status,
                )
            })
        },
        |both| assert_eq!(both.ours.read_at(offset, &mut both.data).unwrap(), bytes / 8),
    );
}

/// Each call goes on where the last has ended, and after a few both ways start again from the top.
fn in_rank_order(duels: &mut Duels, world: &Communicator, path: &Path, bytes: usize) {
    let calls = if bytes < 1 << 20 { 16 } else { 1 };
    let offsets = (0..calls).map(|call| (call * bytes * world.size() as usize) as MPI_Offset);
    let prepare = || {
        let mut both = Both::new(world, path, calls * bytes);
        both.data.truncate(bytes / 8);
        both
    };
    duels.run(
        "write_ordered",
        bytes,
        prepare,
        |both| {
            for start in offsets.clone() {
                let offset = start + both.offset_in_rank_order();
                checked(both.count(), |status| unsafe {
                    MPI_File_write_at_all(
                        both.plain,
                        offset,
                        both.data.as_ptr().cast(),
                        both.count(),
                        MPI_DOUBLE,
                        status,
                    )
                });
            }
        },
        |both| both.ours.seek(0).and((0..calls).try_for_each(|_| both.ours.write_ordered(&both.data))).unwrap(),
    );
    duels.run(
        "read_ordered",
        bytes,
        prepare,
        |both| {
            for start in offsets.clone() {
                let offset = start + both.offset_in_rank_order();
                checked(both.count(), |status| unsafe {
                    MPI_File_read_at_all(
                        both.plain,
                        offset,
                        both.data.as_mut_ptr().cast(),
                        both.count(),
                        MPI_DOUBLE,
                        status,
                    )
                });
            }
        },
        |both| both.ours.seek(0).and((0..calls).try_for_each(|_| both.ours.read_ordered(&mut both.data))).unwrap(),
    );
}

fn subarray(dims: [usize; 3], lens: [usize; 3], start: [usize; 3]) -> MPI_Datatype {
    let [dims, lens, start] = [dims, lens, start].map(|numbers| numbers.map(|number| number as i32));
    let mut datatype = MPI_DATATYPE_NULL;
    unsafe {
        MPI_Type_create_subarray(
            3,
            dims.as_ptr(),
            lens.as_ptr(),
            start.as_ptr(),
            MPI_ORDER_C,
            MPI_DOUBLE,
            &mut datatype,
        )
        .unwrap();
        MPI_Type_commit(&mut datatype).unwrap();
    }
    datatype
}

/// A cube with one layer of ghosts, of which the ranks share out the first axis, and then the last.
fn arrays(duels: &mut Duels, world: &Communicator, path: &Path, side: usize) {
    for (axis, name) in [(0, "slabs"), (2, "columns")] {
        let mut lens = [side; 3];
        let mut start = [0; 3];
        lens[axis] = side / duels.size;
        start[axis] = duels.rank * lens[axis];
        let dims = lens.map(|len| len + 2);
        let bytes = 8 * lens.iter().product::<usize>();
        let block =
            Block::new(&[side; 3], &[0, 1, 2].map(|axis| start[axis]..start[axis] + lens[axis])).within(&dims, &[1; 3]);
        let mut in_file = subarray([side; 3], lens, start);
        let mut in_memory = subarray(dims, lens, [1; 3]);
        let prepare = || {
            let mut both = Both::new(world, path, bytes);
            both.data = vec![1.0; dims.iter().product()];
            both
        };
        let set_view =
            |file| unsafe { MPI_File_set_view(file, 0, MPI_DOUBLE, in_file, c"native".as_ptr(), MPI_INFO_NULL) };
        duels.run(
            &format!("write_array-{name}"),
            bytes,
            prepare,
            |both| unsafe {
                set_view(both.plain).unwrap();
                MPI_File_write_all(both.plain, both.data.as_ptr().cast(), 1, in_memory, MPI_STATUS_IGNORE).unwrap()
            },
            |both| both.ours.seek(0).and_then(|()| both.ours.write_array(&block, &both.data)).unwrap(),
        );
        duels.run(
            &format!("read_array-{name}"),
            bytes,
            prepare,
            |both| unsafe {
                set_view(both.plain).unwrap();
                MPI_File_read_all(both.plain, both.data.as_mut_ptr().cast(), 1, in_memory, MPI_STATUS_IGNORE).unwrap()
            },
            |both| both.ours.seek(0).and_then(|()| both.ours.read_array(&block, &mut both.data)).unwrap(),
        );
        unsafe { MPI_Type_free(&mut in_file).and(MPI_Type_free(&mut in_memory)) }.unwrap();
    }
}

/// From opening to renaming, with the file and its folder synced.
fn checkpoint(duels: &mut Duels, world: &Communicator, path: &Path, bytes: usize) {
    let partial = path.with_extension("partial");
    let rank = duels.rank;
    duels.run(
        "replace",
        bytes,
        || vec![1.0; bytes / 8],
        |data| unsafe {
            let mut file = open(&partial);
            let count = data.len() as i32;
            checked(count, |status| {
                MPI_File_write_at_all(file, (rank * bytes) as _, data.as_ptr().cast(), count, MPI_DOUBLE, status)
            });
            MPI_File_sync(file).and(MPI_File_close(&mut file)).and(MPI_Barrier(MPI_COMM_WORLD)).unwrap();
            if rank == 0 {
                fs::rename(&partial, path).unwrap();
                fs::File::open(path.parent().unwrap()).unwrap().sync_all().unwrap();
            }
            MPI_Barrier(MPI_COMM_WORLD).unwrap();
        },
        |data| File::replace_with(world, path, |file| file.write_ordered(data)).unwrap(),
    );
}
