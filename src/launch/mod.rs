//! Starting a job, and making sure that it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process};

/// The variables that let a launcher start any job that it is asked for.
pub(crate) const PERMISSIONS: &str = include_str!("permissions.env");
/// The variables for a job that stays on this host.
pub(crate) const ONE_HOST: &str = include_str!("one_host.env");

/// How long a launcher has to take its ranks down before they are killed.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The variables that one of the two files sets.
#[inline]
pub(crate) fn settings(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
}

/// Gives the command those of the file's variables that this process's environment does not set.
#[inline]
pub(crate) fn set_defaults(command: &mut Command, file: &str) {
    command.envs(settings(file).filter(|(name, _)| env::var_os(name).is_none()));
}

/// The words of `MPIEXEC`, unless it is blank.
#[inline]
pub(crate) fn chosen_launcher() -> Result<Option<Vec<String>>, String> {
    let line = env::var("MPIEXEC").unwrap_or_default();
    let words = shlex::split(&line).ok_or_else(|| format!("MPIEXEC={line} has unbalanced quotes"))?;
    if words.is_empty() { Ok(None) } else { Ok(Some(words)) }
}

/// The command that runs `program` on `ranks` ranks. With an empty `launcher`, the program runs alone.
pub(crate) fn command(launcher: &[String], ranks: usize, program: &[impl AsRef<OsStr>]) -> Command {
    let count = ranks.to_string();
    let mut words: Vec<&OsStr> = launcher.iter().map(OsStr::new).collect();
    if !launcher.is_empty() {
        words.extend([OsStr::new("-n"), OsStr::new(&count)]);
    }
    words.extend(program.iter().map(AsRef::as_ref));

    let mut words = words.into_iter();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    set_defaults(&mut command, PERMISSIONS);
    command
}

/// How a job ended, and what it printed.
pub(crate) struct Exit {
    /// `None` if the job ran out of time.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// How many processes stayed on after the launcher had reported a failure.
    pub(crate) left_running: usize,
}

/// Runs the job, and leaves no process of it on this host. The job gets its own empty `folder` in `variable`.
#[inline]
pub(crate) fn supervise(command: &mut Command, variable: &str, folder: &Path, timeout: Duration) -> io::Result<Exit> {
    let stdout = folder.join("stdout");
    let stderr = folder.join("stderr");
    command.env(variable, folder).stdin(Stdio::null());
    let mut launcher = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;

    let status = wait(&mut launcher, timeout)?;
    if status.is_none() {
        kill_process(Pid::from_child(&launcher), Signal::TERM)?;
        wait(&mut launcher, TIME_TO_CLEAN_UP)?;
        launcher.kill()?;
        launcher.wait()?;
    }
    let mark = [variable.as_bytes(), b"=", folder.as_os_str().as_bytes()].concat();
    let mut left_running = 0;
    if status.is_some_and(|status| !status.success()) {
        poll(TIME_TO_CLEAN_UP, || {
            left_running = marked_processes(&mark).count();
            left_running == 0
        });
    }
    poll(TIME_TO_CLEAN_UP, || kill_marked(&mark) == 0);
    Ok(Exit { status, stdout: read(&stdout)?, stderr: read(&stderr)?, left_running })
}

/// Reads a file that a job wrote, which need not be valid UTF-8.
#[inline]
pub(crate) fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Returns as soon as `is_done` holds, or once the timeout has passed.
fn poll(timeout: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < timeout {
        thread::sleep(POLL_INTERVAL);
    }
}

#[inline]
fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    poll(timeout, || !matches!(child.try_wait(), Ok(None)));
    child.try_wait()
}

/// Kills the job's processes, and returns how many it could signal.
#[inline]
fn kill_marked(mark: &[u8]) -> usize {
    let mut killed = 0;
    for pid in marked_processes(mark) {
        if kill_process(pid, Signal::KILL).is_ok() {
            killed += 1;
        }
    }
    killed
}

/// Launchers put ranks in sessions of their own, so the job's processes are known by `mark` in their environment.
#[inline]
fn marked_processes(mark: &[u8]) -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let path = entry.ok()?.path();
        let pid = Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)?;
        let environment = fs::read(path.join("environ")).ok()?;
        let is_marked = environment.split(|byte| *byte == 0).any(|entry| entry == mark);
        if is_marked { Some(pid) } else { None }
    })
}
