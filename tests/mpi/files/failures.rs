//! Every failure reaches every rank, with its cause.

use std::io::ErrorKind::*;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cobre_mpi::io::{Access, Block, File};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Error, Info, MpiErrorClass, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Folder, assert_fails, names_in};
use crate::assert_refused;

type Write = fn(&mut File, &Communicator, &[u8]) -> Result<()>;

/// Each way to write the same number of bytes from every rank. The last is not collective.
const WRITES: [Write; 4] = [
    |file, _, data| file.write_ordered(data),
    |file, world, data| file.write_at_all(world.rank() as u64 * data.len() as u64, data),
    |file, world, data| {
        let column = world.rank() as usize * 64;
        let rows = data.len() / 64;
        file.write_array(&Block::new(&[rows, 64 * world.size() as usize], &[0..rows, column..column + 64]), data)
    },
    |file, world, data| file.write_at(world.rank() as u64 * data.len() as u64, data),
];

#[test]
fn a_file_that_cannot_be_opened() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let open = |path: &Path, access| File::open_with(&world, path, access, &Info::null());
        let fails = |path: PathBuf, access, kind, cause| assert_fails(open(&path, access), kind, &path, cause);
        folder.alone(|| {
            fs::write(folder.join("file"), "12345").unwrap();
            assert!(Command::new("mkfifo").arg(folder.join("pipe")).status().unwrap().success());
        });
        for access in [Access::Read, Access::Create, Access::Replace, Access::Update, Access::Append] {
            fails(folder.join("missing/file"), access, NotFound, "No such file");
            fails(folder.path.clone(), access, IsADirectory, "Is a directory");
            fails(folder.join("file/file"), access, NotADirectory, "Not a directory");
            fails(folder.join("n".repeat(256)), access, InvalidFilename, "too long");
            fails("".into(), access, NotFound, "No such file");
            fails(folder.join("a\0b"), access, InvalidInput, "");
            fails(folder.join("pipe"), access, if access == Access::Replace { InvalidInput } else { NotSeekable }, "");
            let own_path = folder.join(format!("rank {}", world.rank() / 2));
            fails(own_path, access, InvalidInput, "different paths");
        }
        fails(folder.join("missing"), Access::Read, NotFound, "No such file");
        fails(folder.join("missing"), Access::Update, NotFound, "No such file");
        fails(folder.join("missing/"), Access::Replace, NotFound, "No such file");
        // Not even root may create a file there.
        for access in [Access::Create, Access::Replace] {
            let error = open("/sys/state".as_ref(), access).unwrap_err();
            assert!(matches!(error, Error::Io { kind: PermissionDenied | ReadOnlyFilesystem, .. }), "{error}");
        }
        assert_eq!(names_in(&folder.path), ["file", "pipe"]);
        Ok(())
    });
}

#[test]
fn a_short_file_or_a_wrong_argument_on_one_rank() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let is_odd = world.rank() == 1;
        let folder = Folder::new(&world);
        let path = folder.join("file");
        folder.alone(|| fs::write(&path, [1; 20]).unwrap());

        let mut file = File::open(&world, &path)?;
        let mut room = [0_u64];
        assert_fails(
            file.read_ordered(&mut room),
            UnexpectedEof,
            &path,
            "24 bytes are needed from offset 0 on, but it has 20",
        );
        assert_fails(
            file.read_share::<f64>(),
            InvalidData,
            &path,
            "20 bytes from offset 0 on are no whole number of 8-byte",
        );
        assert_fails(
            file.read_at_all(if is_odd { u64::MAX } else { 0 }, &mut [0_u8]),
            InvalidInput,
            &path,
            "beyond any file",
        );
        assert_fails(file.seek(is_odd.into()), InvalidInput, &path, "calls differ");
        let share = if is_odd { file.read_share::<u8>().map(drop) } else { file.read_share::<u16>().map(drop) };
        assert_fails(share, InvalidInput, &path, "calls differ");
        assert_fails(if is_odd { file.sync() } else { file.seek(0) }, InvalidInput, &path, "calls differ");
        assert_eq!((room, file.position()), ([0], 0));
        file.seek(21)?;
        assert_fails(file.read_share::<u8>(), UnexpectedEof, &path, "it has 20");
        file.seek(0)?;
        assert_eq!(file.read_share::<u32>()?.len(), [2, 2, 1][world.rank() as usize]);
        for write in WRITES {
            assert_fails(write(&mut file, &world, &[0; 64]), PermissionDenied, &path, "only for reading");
        }
        file.abandon();

        let mut file = File::open_with(&world, &path, Access::Update, &Info::null())?;
        let offset = if is_odd { i64::MAX as u64 } else { 0 };
        assert_fails(file.write_at_all(offset, &[0_u8]), InvalidInput, &path, "beyond any file");
        assert_fails(file.close(), InvalidInput, &path, "beyond any file");
        assert_eq!(fs::read(&path)?, [1; 20]);
        Ok(())
    });
}

/// Writes 3 MiB from each rank in every way. Each must fail, by the time that the file is closed.
fn assert_no_write_succeeds(world: &Communicator, path: &Path, access: Access, kind: std::io::ErrorKind, cause: &str) {
    let data = vec![1; 3 << 20];
    for (index, write) in WRITES.into_iter().enumerate() {
        let mut file = File::open_with(world, path, access, &Info::null()).unwrap();
        let written = write(&mut file, world, &data);
        if index < 3 {
            assert_fails(written, kind, path, cause);
        }
        assert_fails(file.close(), kind, path, cause);
        world.barrier().unwrap();
    }
}

#[test]
fn a_full_device_or_a_limit_on_one_ranks_files() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let path = folder.join("state");
        folder.alone(|| symlink("/dev/full", folder.join("full")).and(fs::write(&path, "old")).unwrap());
        assert_no_write_succeeds(&world, &folder.join("full"), Access::Create, StorageFull, "No space left");

        if world.rank() == 1 {
            setrlimit(Resource::Fsize, Rlimit { current: Some(5 << 20), ..getrlimit(Resource::Fsize) })?;
        }
        assert_no_write_succeeds(&world, &path, Access::Replace, FileTooLarge, "`ulimit -f`) is 5242880");
        assert_eq!(fs::read(&path)?, b"old");
        assert_eq!(names_in(&folder.path), ["full", "state"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/small-disk"]
fn on_a_small_disk_a_checkpoint_that_does_not_fit_leaves_the_old_one() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let folder = PathBuf::from(env::var("SMALL_DISK")?);
        let path = folder.join("state");
        let mut file = File::replace(&world, &path)?;
        file.write_ordered(&[7_u8])?;
        file.close()?;
        assert_no_write_succeeds(&world, &path, Access::Replace, StorageFull, "No space left");
        assert_eq!(fs::read(&path)?, vec![7; world.size() as usize]);
        assert_eq!(names_in(&folder), ["state"]);
        assert_no_write_succeeds(&world, &path, Access::Create, StorageFull, "No space left");
        File::create(&world, &path)?.close()?;

        let path = PathBuf::from(env::var("READ_ONLY_DISK")?).join("state");
        assert_fails(File::replace(&world, &path), ReadOnlyFilesystem, &path, "Read-only");
        assert_fails(File::create(&world, &path), ReadOnlyFilesystem, &path, "Read-only");
        Ok(())
    });
}

#[test]
fn checked_mode_names_a_rank_that_is_in_another_collective() {
    Job::on(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        let is_first = world.rank() == 0;
        let folder = Folder::new(&world);
        let fails = |result: Result<()>, text| assert_refused(result, MpiErrorClass::Arg, text);
        fails(if is_first { File::create(&world, "x").map(drop) } else { world.barrier() }, "rank 0 called File::open");
        let mut one = File::create(&world, folder.join("one"))?;
        fails(if is_first { one.write_ordered(&[1]) } else { one.sync() }, "rank 0 called write_ordered");
        fails(if is_first { one.close() } else { one.sync() }, "rank 0 called close");
        Ok(())
    });
}
