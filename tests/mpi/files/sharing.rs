//! The ranks have one file and see it alike, or else they fail. A rank's working directory stands for its node's disk.

use std::io::ErrorKind::{InvalidInput, NotFound};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{env, fs};

use cobre_mpi::io::{Access, File};
use cobre_mpi::{Communicator, Info, testing};

use super::{Folder, assert_fails, names_in};

#[test]
fn with_a_folder_on_each_node_only_equal_copies_are_read_and_none_is_written() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let path = Path::new("file");
        let open = |access| File::open_with(&world, path, access, &Info::null());
        // As `cp -p` leaves them. The last rank has the second.
        let make_copies = |first: &[u8], second: &[u8]| {
            folder.alone(|| {
                for (node, bytes) in [("first", first), ("second", second)] {
                    let copy = folder.join(node).join(path);
                    fs::write(&copy, bytes).unwrap();
                    fs::File::open(&copy).unwrap().set_modified(UNIX_EPOCH).unwrap();
                }
            })
        };
        folder.alone(|| fs::create_dir(folder.join("first")).and(fs::create_dir(folder.join("second"))).unwrap());
        env::set_current_dir(folder.join(if world.rank() == 2 { "second" } else { "first" }))?;

        let long = Vec::from_iter((0..3_000_000).map(|index| (index % 251) as u8));
        for index in [0, 1_500_000, long.len() - 1] {
            let mut other = long.clone();
            other[index] ^= 1;
            make_copies(&long, &other);
            assert_fails(open(Access::Read), InvalidInput, path, "must share the folder");
        }
        make_copies(&long, &long[1..]);
        assert_fails(open(Access::Read), InvalidInput, path, "must share the folder");

        for bytes in [&long[..], &[]] {
            make_copies(bytes, bytes);
            assert!(world.allgatherv_vec(&open(Access::Read)?.read_share::<u8>()?)? == bytes);
            for access in [Access::Update, Access::Append, Access::Create, Access::Replace] {
                assert_fails(open(access), InvalidInput, path, "must share the folder");
                assert!(fs::read(path)? == bytes, "{access:?} has changed the file");
            }
            folder.alone(|| assert_eq!(names_in(".".as_ref()), ["file"]));
        }

        // A program takes `NotFound` to mean that there is no checkpoint yet, and starts again from nothing.
        folder.alone(|| fs::remove_file(folder.join("second/file")).unwrap());
        for access in [Access::Read, Access::Create] {
            assert_fails(open(access), InvalidInput, path, "must share the folder");
        }
        Ok(env::set_current_dir("/")?)
    });
}

/// Runs a test in which each rank has a mount of its own of the same folder.
fn on_two_mounts(test: fn(&Communicator) -> testing::TestResult) {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        env::set_current_dir(PathBuf::from(env::var("CACHING_DISK")?).join(world.rank().to_string()))?;
        test(&world)?;
        Ok(env::set_current_dir("/")?)
    });
}

#[test]
#[ignore = "needs scripts/caching-disk"]
fn on_a_caching_disk_a_file_that_was_missing_is_found() {
    on_two_mounts(|world| {
        for path in ["missing", "new/folder/missing"].map(Path::new) {
            assert!(!path.exists());
            world.barrier()?;
            if world.rank() == 0 {
                fs::create_dir_all(path.parent().unwrap())?;
            }
            File::create(world, path)?.close()?;
        }

        // Here it is the first rank that has looked in vain.
        let path = Path::new("late");
        assert_fails(File::open(world, path), NotFound, path, "No such file");
        if world.rank() == 1 {
            fs::write(path, [7, 8])?;
        }
        world.barrier()?;
        assert_eq!(File::open(world, path)?.read_share::<u8>()?, [7 + world.rank() as u8]);
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/caching-disk"]
fn on_a_caching_disk_a_rank_reads_after_sync_what_another_has_written() {
    on_two_mounts(|world| {
        let mut file = File::create(world, "synced")?;
        let mut reader = File::open(world, "synced")?;
        // The file grows twice, and then only its contents change.
        for (value, len) in [(1_u8, 100), (2, 10_000), (3, 10_000)] {
            if world.rank() == 0 {
                file.write_at(0, &vec![value; len])?;
            }
            for file in [&mut file, &mut reader] {
                file.sync()?;
                let mut room = vec![0; 20_000];
                assert_eq!(file.read_at(0, &mut room)?, len);
                assert!(room[..len] == vec![value; len]);
                assert_eq!(file.size()?, len as u64);
            }
            world.barrier()?;
        }
        Ok(file.close()?)
    });
}

#[test]
#[ignore = "needs scripts/caching-disk"]
fn on_a_caching_disk_ranks_that_write_to_one_page_keep_each_others_bytes() {
    on_two_mounts(|world| {
        for access in [Access::Create, Access::Update, Access::Replace] {
            let mut file = File::open_with(world, "page", access, &Info::null())?;
            let first = 10 * access as u8;
            file.write_ordered(&[first + world.rank() as u8])?;
            file.write_ordered(&[first + 2 + world.rank() as u8])?;
            file.close()?;
            assert_eq!(fs::read("page")?, Vec::from_iter(first..first + 4));
            world.barrier()?;
        }
        Ok(())
    });
}
