//! Slices in rank order and at offsets, and the ways to open a file.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{fs, thread};

use cobre_mpi::io::{Access, File};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Info, ReduceOp, ThreadLevel};

use super::{Folder, contents, names_in};

#[test]
fn slices_lie_in_rank_order_and_are_shared_out_to_any_number_of_ranks() {
    for job in [Job::on(&[1, 4]), Job::on(&[3]).large_count_threshold(21).env("COBRE_MPI_CHECK", "1")] {
        job.run(|mpi| {
            let world = mpi.world();
            let folder = Folder::new(&world);
            let path = folder.join("state.bin");
            let slice_of = |rank: i32| Vec::from_iter((0..[7, 0, 30, 1][rank as usize]).map(|index| [rank, index, -1]));
            let own = slice_of(world.rank());
            let once = Vec::from_iter((0..world.size()).flat_map(slice_of));
            let all = once.repeat(2);

            let mut file = File::create(&world, &path)?;
            file.write_ordered(&own)?;
            file.write_ordered::<f64>(&[])?;
            file.write_ordered(&own)?;
            assert_eq!(file.position(), 12 * all.len() as u64);
            file.close()?;
            assert_eq!(contents::<[i32; 3]>(&path), all);

            let mut file = File::open(&world, &path)?;
            let mut room = vec![[0; 3]; own.len()];
            file.read_ordered(&mut room)?;
            assert_eq!(room, own);
            assert_eq!(world.allgatherv_vec(&file.read_share::<[i32; 3]>()?)?, once);
            assert_eq!((file.read_share::<u8>()?, file.position()), (vec![], file.size()?));

            for ranks in 1..=world.size() {
                let Some(some) = world.split(if world.rank() < ranks { 0 } else { -1 }, 0)? else { continue };
                let share = File::open(&some, &path)?.read_share::<[i32; 3]>()?;
                let has_one_more = (some.rank() as usize) < all.len() % ranks as usize;
                assert_eq!(share.len(), all.len() / ranks as usize + usize::from(has_one_more));
                assert_eq!(some.allgatherv_vec(&share)?, all);
            }

            File::create(&world, folder.join("empty"))?.close()?;
            let mut empty = File::open(&world, folder.join("empty"))?;
            empty.read_ordered::<f64>(&mut [])?;
            assert_eq!((empty.read_share::<f64>()?, empty.read_at(0, &mut [0.0])?, empty.size()?), (vec![], 0, 0));
            Ok(())
        });
    }
}

#[test]
fn offsets_are_in_bytes_and_a_read_is_short_only_at_the_end() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let rank = world.rank() as usize;
        let folder = Folder::new(&world);
        let path = folder.join("numbers");
        let mut file = File::create(&world, &path)?;
        file.write_at_all(1 + 4 * (2 - rank as u64), &[rank as u16; 2])?;
        if rank == 1 {
            file.write_at(0, &[9_u8])?;
            file.write_at(13, &[8_u8])?;
        }
        file.sync()?;
        assert_eq!((file.size()?, file.position()), (14, 0));

        let mut room = [7_u16; 4];
        let count = file.read_at_all(5 + 4 * rank as u64, &mut room)?;
        assert_eq!((count, room), [(4, [1, 1, 0, 0]), (2, [0, 0, 7, 7]), (0, [7; 4])][rank]);
        assert_eq!(file.read_at(1 << 40, &mut room)?, 0);
        file.close()?;

        let hints = Info::new()?;
        hints.set("striping_factor", "2")?;
        let mut file = File::open_with(&world, &path, Access::Update, &hints)?;
        file.seek(1)?;
        file.write_ordered(&[5_u8])?;
        file.close()?;
        for name in ["numbers", "new"] {
            let mut file = File::open_with(&world, folder.join(name), Access::Append, &hints)?;
            file.write_ordered(&[rank as u8 + 10])?;
            file.close()?;
        }
        assert_eq!(fs::read(&path)?, [9, 5, 5, 5, 0, 1, 0, 1, 0, 0, 0, 0, 0, 8, 10, 11, 12]);
        assert_eq!(fs::read(folder.join("new"))?, [10, 11, 12]);

        File::create(&world, &path)?.close()?;
        assert_eq!(fs::read(&path)?, b"");
        Ok(())
    });
}

#[test]
fn any_path_that_the_system_takes_will_do() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let mut deep = folder.join("deep");
        while deep.as_os_str().len() < 4090 {
            deep.push("d".repeat((4092 - deep.as_os_str().len()).min(200)));
        }
        folder.alone(|| fs::create_dir_all(&deep).unwrap());
        let mut paths =
            Vec::from(["12:00", "nfs:x", " a b ", "$(x) %s 'é\n", &"n".repeat(255)].map(|name| folder.join(name)));
        paths.extend([folder.join(OsStr::from_bytes(b"\xff")), deep.join("x"), "relative:name".into(), "u".into()]);
        std::env::set_current_dir(&folder.path)?;
        for path in paths {
            for access in [Access::Create, Access::Replace] {
                let mut file = File::open_with(&world, &path, access, &Info::new()?)?;
                file.write_ordered(&[world.rank() + access as i32])?;
                file.close()?;
                assert_eq!(contents::<i32>(&path), [access as i32, access as i32 + 1]);
                assert_eq!(File::open(&world, &path)?.read_share::<i32>()?, [world.rank() + access as i32]);
            }
        }
        Ok(std::env::set_current_dir("/")?)
    });
}

/// Open MPI locks a semaphore that is named after a file while it opens the file, and a killed job leaves it locked.
#[test]
fn a_semaphore_that_a_killed_job_has_left_locked_holds_up_no_file() {
    Job::on(&[1]).time_limit(Duration::from_secs(20)).run(|mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let name = format!("state-{}", fastrand::u32(..));
        let semaphore = CString::new(format!("/OMPIO_{name}"))?;
        // SAFETY: a C string, and the two further arguments that `O_CREAT` asks for.
        assert_ne!(unsafe { libc::sem_open(semaphore.as_ptr(), libc::O_CREAT, 0o600, 0) }, libc::SEM_FAILED);
        let hints = Info::new()?;
        hints.set("striping_factor", "2")?;
        for access in [Access::Create, Access::Read, Access::Replace, Access::Update, Access::Append] {
            File::open_with(&world, folder.join(&name), access, &hints)?.close()?;
        }
        // SAFETY: a C string.
        unsafe { libc::sem_unlink(semaphore.as_ptr()) };
        assert_eq!(names_in(&folder.path), [&*name]);
        Ok(())
    });
}

#[test]
fn a_thread_writes_a_checkpoint_beside_the_solvers_collectives() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        let rank = world.rank();
        let folder = Folder::new(&world);
        let mut file = File::replace(&world, folder.join("state"))?;
        let writer = thread::spawn(move || (0..50).try_for_each(|_| file.write_ordered(&[rank])).and(file.close()));
        for _ in 0..200 {
            assert_eq!(world.allreduce_scalar(1_u64, ReduceOp::Sum)?, 2);
        }
        writer.join().unwrap()?;
        assert_eq!(contents::<i32>(&folder.join("state")), [0, 1].repeat(50));
        Ok(())
    });
}
