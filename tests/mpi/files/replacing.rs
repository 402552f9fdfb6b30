//! `File::replace` leaves the old file or the new one, whole.

use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use cobre_mpi::io::{Access, File};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Info, Mpi};
use rustix::process::{Signal, getpid, kill_process};

use super::{Folder, assert_fails, contents, names_in};

#[test]
fn only_closing_replaces_and_it_keeps_links_and_permissions() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let path = folder.join("latest");
        folder.alone(|| {
            fs::write(folder.join("state"), "old").unwrap();
            fs::set_permissions(folder.join("state"), fs::Permissions::from_mode(0o440)).unwrap();
            symlink("state", &path).unwrap();
        });
        let begin = |byte: u8| {
            let mut file = File::open_with(&world, &path, Access::Replace, &Info::new().unwrap()).unwrap();
            file.write_ordered(&[byte]).unwrap();
            file
        };

        begin(b'a').abandon();
        folder.alone(|| assert_eq!(names_in(&folder.path), ["latest", "state"]));
        let earliest = begin(b'b');
        let earlier = begin(b'c');
        let later = begin(b'd');
        folder.alone(|| {
            let [partial, _, _] = &names_in(&folder.path)[..] else { panic!("the earlier ones are still there") };
            assert_eq!(fs::metadata(folder.join(partial)).unwrap().permissions().mode() & 0o777, 0o600);
        });
        earliest.abandon();
        assert_fails(earlier.close(), ErrorKind::NotFound, &path, "a later `File::replace`");
        assert_eq!(fs::read(&path)?, b"old");

        later.close()?;
        assert_eq!(fs::read(folder.join("state"))?, b"dd");
        assert_eq!(fs::metadata(&path)?.permissions().mode() & 0o777, 0o440);
        assert!(path.is_symlink());
        assert_eq!(names_in(&folder.path), ["latest", "state"]);
        Ok(())
    });
}

#[test]
fn dropping_a_file_waits_for_no_rank_and_may_come_after_mpi() {
    Job::on(&[2]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let world = mpi.world();
        let folder = Folder::new(&world);
        let file = File::create(&world, folder.join("file"))?;
        let kept = File::open(&world, folder.join("file"))?;
        if world.rank() == 0 {
            drop(file);
            world.send(&[0], 1, 0)?;
        } else {
            world.recv(&mut [0], 0, 0)?;
            file.write_at(0, &[1])?;
            thread::spawn(|| drop(file)).join().unwrap();
        }
        drop(folder);
        drop(mpi);
        assert_eq!(kept.read_at(0, &mut [1]), Err(cobre_mpi::Error::Finalized));
        Ok(())
    });
}

#[test]
fn ranks_that_open_a_file_while_it_is_being_replaced_all_get_the_same_one() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let path = folder.join("state");
        let replace = |generation: u8| {
            fs::write(folder.join("next"), [generation; 3]).and(fs::rename(folder.join("next"), &path))
        };
        folder.alone(|| replace(0).unwrap());
        let is_done = AtomicBool::new(world.rank() != 0);
        thread::scope(|s| {
            s.spawn(|| {
                for generation in (0..=u8::MAX).cycle().take_while(|_| !is_done.load(Relaxed)) {
                    replace(generation).unwrap();
                    thread::sleep(Duration::from_millis(generation as u64 % 20));
                }
            });
            for _ in 0..40 {
                let mut file = match File::open(&world, &path) {
                    // On a busy machine the file can be replaced during every attempt.
                    Err(cobre_mpi::Error::Io { kind: std::io::ErrorKind::ResourceBusy, .. }) => continue,
                    other => other.unwrap(),
                };
                let share = file.read_share::<u8>().unwrap();
                assert_eq!(world.allgatherv_vec(&share).unwrap(), share.repeat(3));
            }
            is_done.store(true, Relaxed);
        });
        Ok(())
    });
}

/// Each job checks what the one before has left, and then writes checkpoints until one of its ranks is killed.
fn kill(jobs: usize) {
    const VARIABLE: &str = "CHECKPOINT";
    const LEN: usize = 120_000;
    let folder = env::var_os(VARIABLE).is_none().then(|| tempfile::tempdir().unwrap());
    let path = folder
        .as_ref()
        .map_or_else(|| PathBuf::from(env::var_os(VARIABLE).unwrap()), |folder| folder.path().join("state"));
    let checkpoint = |generation: u64| Vec::from_iter((0..LEN as u64).map(|index| generation + index));
    let whole_generation = || {
        let found = contents::<u64>(&path);
        assert!(found == checkpoint(found[0]), "the checkpoint is broken");
        assert!(names_in(path.parent().unwrap()).len() <= 2);
        found[0]
    };
    if folder.is_some() {
        fs::write(&path, bytemuck::cast_slice(&checkpoint(0))).unwrap();
    }

    let rank_counts = Vec::from_iter([2, 1, 3].into_iter().cycle().take(jobs));
    Job::on(&rank_counts).env(VARIABLE, &path).expect_failure("it was whole").run(|mpi| {
        let world = mpi.world();
        let first = whole_generation();
        let share = LEN / world.size() as usize;
        let write = |generation| {
            File::replace_with(&world, &path, |file| {
                file.write_ordered(&checkpoint(generation)[world.rank() as usize * share..][..share])
            })
        };
        let start = std::time::Instant::now();
        write(first + 1)?;
        println!("it was whole");
        let mut random = fastrand::Rng::with_seed(first);
        let delay = start.elapsed().min(Duration::from_millis(100)).mul_f64(2.0 * random.f64());
        if random.i32(0..world.size()) == world.rank() {
            thread::spawn(move || {
                thread::sleep(delay);
                kill_process(getpid(), Signal::KILL)
            });
        }
        Ok((first + 2..).try_for_each(write)?)
    });
    assert!(whole_generation() >= jobs as u64);
}

#[test]
fn three_kills_each_leave_a_whole_checkpoint() {
    kill(3);
}

#[test]
#[ignore = "it takes minutes, so only scripts/matrix runs it"]
fn a_hundred_kills_each_leave_a_whole_checkpoint() {
    kill(100);
}
