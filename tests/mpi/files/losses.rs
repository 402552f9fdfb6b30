//! A job fails if it loses what it has written, unless it has been told or has given up on purpose.

use std::io::ErrorKind::{InvalidInput, StorageFull};
use std::ptr::null_mut;
use std::{fs, process};

use cobre_mpi::io::File;
use cobre_mpi::testing::Job;
use cobre_mpi::{Error, Mpi, api, catch_panic};

use super::{Folder, assert_fails, names_in};

#[test]
fn a_closure_replaces_on_all_ranks_or_fails_on_all() {
    for (job, is_checked) in [(Job::on(&[3]), false), (Job::on(&[2]).env("COBRE_MPI_CHECK", "1"), true)] {
        job.run(|mpi| {
            let world = mpi.world();
            let folder = Folder::new(&world);
            let path = folder.join("state");
            let old = vec![7; world.size() as usize];
            assert_eq!(File::replace_with(&world, &path, |file| file.write_ordered(&[7_u8]).and(Ok(5)))?, 5);
            assert_eq!(fs::read(&path)?, old);

            // One rank leaves after some of the three writes. The others stop at the next one, or ignore its error.
            for writes in 0..=3 {
                for are_errors_ignored in [false, true] {
                    let result = File::replace_with(&world, &path, |file| {
                        for _ in 0..if world.rank() == 1 { writes } else { 3 } {
                            let written = file.write_ordered(&[8_u8]);
                            if !are_errors_ignored {
                                written?;
                            }
                        }
                        if world.rank() == 1 { Err(Error::NotSupported("it has diverged".into())) } else { Ok(()) }
                    });
                    let error = result.unwrap_err().to_string();
                    assert!(
                        error.contains("it has diverged") || is_checked && error.contains("close_after"),
                        "{error}"
                    );
                }
            }
            let skipping = |file: &mut File| if world.rank() == 0 { Ok(()) } else { file.write_ordered(&[8_u8]) };
            assert!(File::replace_with(&world, &path, skipping).is_err());
            let ignoring = |file: &mut File| Ok(world.rank() == 1 && file.write_at(u64::MAX, &[8_u8]).is_err());
            assert_fails(File::replace_with(&world, &path, ignoring), InvalidInput, &path, "beyond any file");
            File::replace(&world, &path)?.abandon();
            folder.alone(|| assert_eq!(names_in(&folder.path), ["state"]));
            assert_eq!(fs::read(&path)?, old);

            let full = "/dev/full".as_ref();
            let written = File::create(&world, full)?.close_after(|file| file.write_ordered(&[1]));
            assert_fails(written, StorageFull, full, "No space left");
            Ok(())
        });
    }
}

#[test]
fn a_caught_panic_that_leaves_a_closure_ends_the_job() {
    Job::on(&[2]).expect_failure("it panicked").run(|mpi| {
        let world = mpi.world();
        let file = File::create(&world, "/dev/null")?;
        let _ = catch_panic(|| file.close_after(|_| if world.rank() == 0 { panic!("a bug") } else { Ok(()) }));
        Ok(world.barrier()?)
    });
}

#[test]
fn a_replacement_that_is_never_closed_fails_the_job() {
    let failing = |job: Job| job.expect_failure("state\" was never closed").expect_status(1);
    failing(Job::on(&[2])).expect_output("the program has gone on").run(|mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        File::replace(&world, folder.join("state"))?.write_ordered(&[1])?;
        println!("the program has gone on");
        Ok(())
    });

    // No destructor runs here. A status that tells of a failure already is kept.
    for (job, status) in [(failing(Job::on(&[1])), 0), (Job::on(&[1]).expect_status(3), 3)] {
        job.run(|mpi| {
            let world = mpi.world();
            let folder = Folder::new(&world);
            let _file = File::replace(&world, folder.join("state"))?;
            drop(folder);
            process::exit(status)
        });
    }

    // Here other code runs MPI.
    failing(Job::on(&[1])).run_uninitialized(|| {
        // SAFETY: nothing of ours is in use when MPI is finalised.
        unsafe {
            api::MPI_Init(null_mut(), null_mut())?;
            let world = Mpi::attach()?.world();
            drop(File::replace(&world, Folder::new(&world).join("state"))?);
            Ok(api::MPI_Finalize()?)
        }
    });
}

#[test]
fn a_dropped_file_in_which_one_ranks_write_has_failed_fails_the_job() {
    Job::on(&[2]).expect_failure("No space left").expect_output("was never closed").run(|mpi| {
        let world = mpi.world();
        let file = File::create(&world, "/dev/full")?;
        if world.rank() == 1 {
            let _ = file.write_at(0, &[1]);
        }
        Ok(())
    });
}
