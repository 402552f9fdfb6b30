//! Making spawned processes start and fail alike under every launcher, whatever language they are written in.
//!
//! Each child runs under a line of shell. While the parents wait in `MPI_Comm_spawn`, the first of them keeps a file.
//! It is how a child that cannot speak through MPI yet tells that parent something.

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, ptr, thread};

use tempfile::TempPath;

use crate::api::{self, MPI_BYTE, MPI_Comm, MPI_STATUS_IGNORE};
use crate::base::{environment, launchers};
use crate::library;
use crate::lifecycle::{self, CallGuard};

/// The variable in which a child finds the file.
const FILE_VARIABLE: &str = "COBRE_MPI_SPAWN_FILE";
const POLL: Duration = Duration::from_millis(100);

/// Its arguments are the file, the working folder and the command. MPICH's launcher allows it no line break or backslash.
///
/// The launchers send a signal to the child as well, so the shell only has to outlive it. The first pause lets Open
/// MPI's launcher see a child's connection close before its process ends, or else the next spawn may hang. In the second
/// pause a parent gets out of `MPI_Comm_spawn`, if the child did initialise MPI. The file is opened, since NFS may answer
/// a mere test from its cache.
const RUN_AND_REPORT: &str = concat!(
    r#"trap : HUP INT TERM USR1 USR2; export COBRE_MPI_SPAWN_FILE="$1"; cd "$2" && shift 2 && "$@"; status=$?; "#,
    r#"parent_waits() { true 2>/dev/null <"$COBRE_MPI_SPAWN_FILE"; }; "#,
    r#"command -p sleep 0.1; if parent_waits && command -p sleep 2 && parent_waits; then "#,
    r#"echo "cobre-mpi: the spawned $0 ended with status $status before it initialised MPI" >&2; "#,
    r#"command -p sleep 0.1; command -p rm -f "$COBRE_MPI_SPAWN_FILE"; exit 1; fi; exit $status"#,
);

/// Open MPI passes on the variables that begin like this. With nothing after it, the variable lists the others.
const CARRIER: &str = "OMPI_MCA_cobre_mpi_";
/// Gives the variables that [`pass_on_variables`] has disguised their own names again.
const RESTORE_VARIABLES: &str = concat!(
    r#"for _name in $OMPI_MCA_cobre_mpi_; do eval '_value=$OMPI_MCA_cobre_mpi_'$_name; "#,
    r#"command export "$_name=$_value"; unset "OMPI_MCA_cobre_mpi_$_name"; done 2>/dev/null; "#,
    r#"unset OMPI_MCA_cobre_mpi_; "#,
);

/// The first parent's side of a spawn that is under way.
pub(super) struct Children {
    file: TempPath,
    folder: PathBuf,
}

impl Children {
    /// For children that are to work in `folder`, which is absolute.
    #[inline]
    pub(super) fn new(folder: PathBuf) -> io::Result<Self> {
        // Other hosts are more likely to see the working folder than the temporary one.
        let file_in = |folder: &Path| tempfile::Builder::new().prefix(".cobre-mpi-spawn-").tempfile_in(folder);
        let file = file_in(&folder).or_else(|_| file_in(&env::temp_dir()))?;
        Ok(Self { file: file.into_temp_path(), folder })
    }

    /// The words that come before the children's own command, which starts with `program`. `own_variables` is the
    /// hint `env`, which has a line `NAME=value` for each.
    #[inline]
    pub(super) fn shell_command(&self, program: &Path, own_variables: &str) -> [OsString; 6] {
        let mut script = OsString::new();
        if library::spawns_separate_jobs() {
            pass_on_variables(own_variables);
            script.push(RESTORE_VARIABLES);
        }
        script.push(RUN_AND_REPORT);
        ["/bin/sh".into(), "-c".into(), script, program.into(), (&*self.file).into(), (&self.folder).into()]
    }

    /// Runs `spawn`, and ends the job if a child ends meanwhile. MPI has no way to give up a spawn.
    pub(super) fn watch_during<R>(&self, spawn: impl FnOnce() -> R) -> R {
        let (waiting, has_returned) = mpsc::channel::<()>();
        let file = self.file.to_path_buf();
        // Without the thread the spawn still works.
        let watcher = thread::Builder::new().spawn(move || {
            while has_returned.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if file.try_exists().is_ok_and(|exists| !exists) {
                    lifecycle::abort(1, Some(&"a process that it has spawned ended before it initialised MPI"));
                }
            }
        });
        let spawned = spawn();
        drop(waiting);
        // The watcher must not see this rank remove the file.
        let _ = watcher.map(thread::JoinHandle::join);
        spawned
    }

    /// Receives the first child's [`Greeting`], if it has announced one.
    ///
    /// # Safety
    /// `children` is the intercommunicator of this spawn, and has not been used.
    #[inline]
    pub(super) unsafe fn finish(self, _: &CallGuard, children: MPI_Comm) -> Result<(), api::Error> {
        let is_greeted = fs::read(&self.file).is_ok_and(|contents| !contents.is_empty());
        drop(self.file);
        if !is_greeted {
            return Ok(());
        }
        // SAFETY: the caller vouches for the handle, and the message is empty.
        unsafe { api::MPI_Recv(ptr::null_mut(), 0, MPI_BYTE, 0, 0, children, MPI_STATUS_IGNORE) }
    }
}

/// Nothing tells which variables came from `mpiexec -x`, so all go but those of the launcher, the host and the shell.
#[inline]
fn pass_on_variables(own_variables: &str) {
    const PREFIXES: [&str; 6] = ["OMPI_", "PMIX_", "PRTE_", "SLURM", "SSH_", "_"];
    const NAMES: [&str; 5] = ["HOST", "HOSTNAME", "OLDPWD", "PWD", "SHLVL"];
    let is_passed_on = |name: &str| {
        let suits_the_shell = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_own = own_variables.lines().any(|line| line.split('=').next() == Some(name));
        suits_the_shell && !is_own && !NAMES.contains(&name) && !PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let mut names = Vec::new();
    for (name, value) in env::vars_os() {
        if let Some(name) = name.into_string().ok().filter(|name| is_passed_on(name)) {
            set_if_changed(&format!("{CARRIER}{name}"), &value);
            names.push(name);
        }
    }
    set_if_changed(CARRIER, names.join(" ").as_ref());
}

/// Each setting leaks a copy of the environment's list.
#[inline]
fn set_if_changed(name: &str, value: &OsStr) {
    if env::var_os(name).as_deref() != Some(value) {
        environment::set_variable(name, value);
    }
}

/// An empty message from the first child to the first parent, where the two sides are
/// [separate jobs](library::spawns_separate_jobs). It makes the connection whose loss tells one of the other's failure.
///
/// A program in another language would neither send nor receive it. So it goes only if the child has announced it in the
/// parent's file.
pub(crate) struct Greeting(());

impl Greeting {
    /// For just before MPI is initialised. `None` if this process has nobody to greet.
    #[inline]
    pub(crate) fn announce() -> Option<Self> {
        let file = env::var_os(FILE_VARIABLE)?;
        if !library::spawns_separate_jobs() || env::var_os(launchers::OPEN_MPI.rank)? != "0" {
            return None;
        }
        OpenOptions::new().append(true).open(file).ok()?.write_all(b"greeting\n").ok().map(Self)
    }

    /// For just after MPI is initialised.
    #[inline]
    pub(crate) fn send(self, _: &CallGuard) -> Result<(), api::Error> {
        let mut parent = api::MPI_COMM_NULL;
        // SAFETY: the handle is live unless it is null, and the message is empty.
        unsafe {
            api::MPI_Comm_get_parent(&mut parent)?;
            if parent == api::MPI_COMM_NULL {
                return Ok(());
            }
            api::MPI_Ssend(ptr::null(), 0, MPI_BYTE, 0, 0, parent)
        }
    }
}
