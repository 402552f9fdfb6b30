//! Starting a job, and making sure that it ends.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, getuid, kill_process};

use super::report::Ended;
use super::{Job, rank};
use crate::api;

/// How long a launcher has to take its ranks down before they are killed.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

#[track_caller]
pub(super) fn to_the_end(job: &Job, ranks: Option<usize>, index: usize, program: &[OsString]) -> Ended {
    let mut command = command(ranks, program);
    command.envs(job.variables.iter().cloned()).env(rank::INDEX, index.to_string());
    if ranks > thread::available_parallelism().map(usize::from).ok() {
        command.env(rank::CROWDED, "1");
    }
    match supervise(&mut command, ranks.unwrap_or(1), job.time_limit) {
        Ok(ended) => ended,
        Err(error) => panic!("cannot run {:?}: {error}. MPIEXEC chooses the launcher.", command.get_program()),
    }
}

#[track_caller]
fn command(ranks: Option<usize>, program: &[OsString]) -> Command {
    let chosen = env::var("MPIEXEC").ok().filter(|line| !line.trim().is_empty());
    let mut words = Vec::new();
    if let Some(ranks) = ranks {
        let launcher = match &chosen {
            Some(line) => shlex::split(line).unwrap_or_else(|| panic!("MPIEXEC={line} has unbalanced quotes")),
            None => vec![api::LAUNCHER.into()],
        };
        words.extend(launcher.into_iter().chain(["-n".into(), ranks.to_string()]).map(OsString::from));
    }
    words.extend_from_slice(program);

    let one_host = if chosen.is_none() { include_str!("one_host.env") } else { "" };
    let lines = include_str!("permissions.env").lines().chain(one_host.lines()).filter(|line| !line.starts_with('#'));
    let settings = lines.filter_map(|line| line.split_once('=')).filter(|(name, _)| env::var_os(name).is_none());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(settings);
    command
}

fn supervise(command: &mut Command, ranks: usize, time_limit: Duration) -> io::Result<Ended> {
    let turn = File::create(env::temp_dir().join(format!("cobre-mpi-tests-{}.lock", getuid().as_raw())))?;
    turn.lock()?;
    let folder = tempfile::Builder::new().prefix("cobre-mpi-job-").tempdir()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
    command.env(rank::FOLDER, folder.path()).stdin(Stdio::null());
    let mut launcher = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;

    let status = wait(&mut launcher, time_limit)?;
    if status.is_none() {
        kill_process(Pid::from_child(&launcher), Signal::TERM)?;
        wait(&mut launcher, TIME_TO_CLEAN_UP)?;
        launcher.kill()?;
        launcher.wait()?;
    }
    kill_leftovers(folder.path());
    Ended::read(folder.path(), &stdout, &stderr, ranks, status)
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        thread::sleep(POLL);
    }
    child.try_wait()
}

/// Launchers put ranks in sessions of their own, so the job's processes are known by their environment.
fn kill_leftovers(folder: &Path) {
    let mark = [rank::FOLDER.as_bytes(), b"=", folder.as_os_str().as_bytes()].concat();
    let of_this_job = |entry: io::Result<fs::DirEntry>| {
        let path = entry.ok()?.path();
        let pid = Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)?;
        fs::read(path.join("environ")).ok()?.split(|byte| *byte == 0).any(|entry| entry == mark).then_some(pid)
    };
    let start = Instant::now();
    while start.elapsed() < TIME_TO_CLEAN_UP {
        let processes = fs::read_dir("/proc").into_iter().flatten().filter_map(of_this_job);
        if processes.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            break;
        }
        thread::sleep(POLL);
    }
}
