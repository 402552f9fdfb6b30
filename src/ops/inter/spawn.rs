//! `MPI_Comm_spawn`.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, ptr};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::children::Children;
use super::communicator::InterCommunicator;
use crate::comm::{Communicator, Info};
use crate::error::{Error, MpiErrorClass, Result};
use crate::{api, library, lifecycle};

const NAME: &str = "spawn";
const ROOT: i32 = 0;
/// MPICH's launcher gets each word as a line of 1,024 bytes, and crashes at about 1,000 of them.
const LONGEST_WORD: usize = 1000;
const MOST_WORDS: usize = 500;

impl Communicator {
    /// Starts `count` processes of an MPI program, and gives the intercommunicator to them. They have a world of their
    /// own, and get the other end from [`Mpi::parent`](crate::Mpi::parent). It returns once all have initialised MPI.
    ///
    /// `command` is the program and then its arguments. A program without a slash is looked for on `PATH`. `hints`,
    /// such as `host` or `wdir`, may be [`Info::null`]. Only rank 0's arguments are used. On every library there may be
    /// more processes than cores, they get the launcher's variables, and they start in rank 0's working folder, which is
    /// also where a relative `wdir` begins.
    ///
    /// From now on, a panic or an `Err` out of [`Mpi::run`](crate::Mpi::run) on either side ends all the processes. So
    /// does a process that ends before it has initialised MPI. To learn of that, each runs under `/bin/sh`, and rank 0
    /// keeps a hidden file in their working folder until the call returns. The process's host must see that file.
    ///
    /// ```no_run
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// let workers = mpi.world().spawn(["./worker", "--fast"], 4, &cobre_mpi::Info::null())?;
    /// workers.send(&[1.5], 3, 0)?;
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// Calls `MPI_Comm_spawn`. Collective.
    ///
    /// # Errors
    /// On every rank:
    /// - [`Error::NotSupported`] where the library cannot spawn, with the reason. Most cannot without a launcher.
    /// - [`Error::Io`] if the program is missing, or may not be run.
    /// - Class `Arg` if `count` is not positive, or if some launchers would change the command. That is so if a word is
    ///   empty, has over 1,000 bytes, or has a line break, a backslash or a NUL, or if there are over 500 words. The
    ///   working folder counts as a word.
    ///
    /// Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Comm_spawn")]
    #[track_caller]
    pub fn spawn(
        &self,
        command: impl IntoIterator<Item = impl AsRef<OsStr>>,
        count: i32,
        hints: &Info,
    ) -> Result<InterCommunicator> {
        let words = command.into_iter().take(MOST_WORDS + 1).map(|word| word.as_ref().to_owned());
        self.spawn_words(words.collect(), count, hints)
    }

    #[track_caller]
    #[inline]
    fn spawn_words(&self, words: Vec<OsString>, count: i32, hints: &Info) -> Result<InterCommunicator> {
        let turn = self.begin_collective(NAME, |call| call)?;
        let prepared = if self.rank() == ROOT { prepare(words, count, hints).map(Some) } else { Ok(None) };
        let prepared = self.fail_together(prepared)?;
        lifecycle::note_other_worlds();
        let spawned = match prepared {
            Some(Prepared { words, hints, children }) => {
                children.watch_during(|| self.call_spawn(&words, count, &hints)).and_then(|spawned| {
                    // SAFETY: the intercommunicator is new.
                    unsafe { children.finish(turn.guard(), spawned.as_raw()) }?;
                    Ok(spawned)
                })
            }
            None => self.call_spawn(&[], 1, &Info::null()),
        };
        self.fail_together(spawned)
    }

    #[inline]
    fn call_spawn(&self, words: &[CString], count: i32, hints: &Info) -> Result<InterCommunicator> {
        let mut pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr().cast_mut()));
        pointers.push(ptr::null_mut::<c_char>());
        let program = words.first().map_or(c"", CString::as_c_str).as_ptr();
        let arguments = pointers[words.len().min(1)..].as_mut_ptr();
        // SAFETY: the words are C strings, and the arguments end with a null pointer.
        InterCommunicator::construct(NAME, self, |new| unsafe {
            api::MPI_Comm_spawn(
                program,
                arguments,
                count,
                hints.as_raw(),
                ROOT,
                self.as_raw(),
                new,
                api::MPI_ERRCODES_IGNORE,
            )
        })
    }
}

/// What the root needs for a spawn.
struct Prepared {
    words: Vec<CString>,
    hints: Info,
    children: Children,
}

#[inline]
fn refused(problem: String) -> Error {
    Error::invalid(MpiErrorClass::Arg, NAME, problem)
}

#[inline]
fn to_c_strings(words: &[OsString]) -> Result<Vec<CString>> {
    words.iter().map(|word| to_c_string(word)).collect()
}

/// It refuses a word that some launcher would change.
#[inline]
fn to_c_string(word: &OsStr) -> Result<CString> {
    let bytes = word.as_bytes();
    let is_kept = (1..=LONGEST_WORD).contains(&bytes.len()) && !bytes.contains(&b'\n') && !bytes.contains(&b'\\');
    CString::new(bytes).ok().filter(|_| is_kept).ok_or_else(|| {
        refused(format!(
            "launchers would change the word \"{:.60}\". It must have 1 to {LONGEST_WORD} bytes, and no line break, \
             backslash or NUL",
            word.display()
        ))
    })
}

#[inline]
fn prepare(mut words: Vec<OsString>, count: i32, hints: &Info) -> Result<Prepared> {
    if count < 1 {
        return Err(refused(format!("count is {count}, but must be at least 1")));
    }
    if !(1..=MOST_WORDS).contains(&words.len()) {
        return Err(refused(format!("the command must have 1 to {MOST_WORDS} words")));
    }
    let program = Path::new(&words[0]);
    words[0] = find(program).map_err(|cause| Error::io(NAME, program, cause))?.into();
    let command = to_c_strings(&words)?;
    if let Some(obstacle) = library::obstacle_to_spawning() {
        return Err(Error::NotSupported(format!("{NAME}: {obstacle}")));
    }
    let hints = hints.duplicate()?;
    if let Some((key, value)) = library::hint_to_oversubscribe()
        && hints.get(key)?.is_none()
    {
        hints.set(key, value)?;
    }
    let folder = PathBuf::from(hints.get("wdir")?.unwrap_or_else(|| ".".into()));
    let children = path::absolute(&folder).and_then(Children::new).map_err(|cause| Error::io(NAME, &folder, cause))?;
    // The shell changes the folder, since launchers differ in where a relative one begins, and in what a missing one does.
    hints.set("wdir", "/")?;
    let shell = to_c_strings(&children.shell_command(words[0].as_ref(), &hints.get("env")?.unwrap_or_default()))?;
    Ok(Prepared { words: [shell, command].concat(), hints, children })
}

/// The program's absolute path. A launcher that cannot start it would end the job, or leave it waiting.
#[inline]
fn find(program: &Path) -> io::Result<PathBuf> {
    let check = |file: PathBuf| {
        if file.metadata()?.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        access(&file, Access::EXEC_OK)?;
        path::absolute(file)
    };
    if program.as_os_str().as_bytes().contains(&b'/') {
        return check(program.into());
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).find_map(|folder| check(folder.join(program)).ok());
    found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "there is no such program on PATH"))
}
