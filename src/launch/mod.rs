//! Starting a job, and making sure that it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process};

pub(crate) const PERMISSIONS: &str = include_str!("permissions.env");
pub(crate) const ONE_HOST: &str = include_str!("one_host.env");

/// How long a launcher has to take its ranks down before they are killed.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

/// The variables that one of the two files sets.
pub(crate) fn settings(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
}

/// The words of `MPIEXEC`, unless it is blank.
pub(crate) fn chosen_launcher() -> Result<Option<Vec<String>>, String> {
    let line = env::var("MPIEXEC").unwrap_or_default();
    let words = shlex::split(&line).ok_or_else(|| format!("MPIEXEC={line} has unbalanced quotes"))?;
    Ok(Some(words).filter(|words| !words.is_empty()))
}

/// Runs `program` on `ranks` ranks. With an empty `launcher` it runs alone.
pub(crate) fn command(launcher: &[String], ranks: usize, program: &[impl AsRef<OsStr>]) -> Command {
    let count = launcher.first().map(|_| ["-n".to_owned(), ranks.to_string()]);
    let before = launcher.iter().chain(count.iter().flatten()).map(OsStr::new);
    let mut words = before.chain(program.iter().map(AsRef::as_ref));
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).envs(settings(PERMISSIONS).filter(|(name, _)| env::var_os(name).is_none()));
    command
}

pub(crate) struct Exit {
    /// `None` if it ran out of time.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// How many processes stayed on after the launcher had reported a failure.
    pub(crate) stragglers: usize,
}

/// Runs the job, and leaves no process of it on this host. It gets its own empty `folder` in `variable`.
pub(crate) fn supervise(command: &mut Command, variable: &str, folder: &Path, limit: Duration) -> io::Result<Exit> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    command.env(variable, folder).stdin(Stdio::null());
    let mut launcher = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;

    let status = wait(&mut launcher, limit)?;
    if status.is_none() {
        kill_process(Pid::from_child(&launcher), Signal::TERM)?;
        wait(&mut launcher, TIME_TO_CLEAN_UP)?;
        launcher.kill()?;
        launcher.wait()?;
    }
    let mark = [variable.as_bytes(), b"=", folder.as_os_str().as_bytes()].concat();
    let mut stragglers = 0;
    if status.is_some_and(|status| !status.success()) {
        poll(TIME_TO_CLEAN_UP, || {
            stragglers = marked(&mark).count();
            stragglers == 0
        });
    }
    poll(TIME_TO_CLEAN_UP, || marked(&mark).filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0);
    Ok(Exit { status, stdout: read(&stdout)?, stderr: read(&stderr)?, stragglers })
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

fn poll(limit: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        thread::sleep(POLL);
    }
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    poll(limit, || !matches!(child.try_wait(), Ok(None)));
    child.try_wait()
}

/// Launchers put ranks in sessions of their own, so the job's processes are known by their environment.
fn marked(mark: &[u8]) -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let path = entry.ok()?.path();
        let pid = Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)?;
        fs::read(path.join("environ")).ok()?.split(|byte| *byte == 0).any(|entry| entry == mark).then_some(pid)
    })
}
