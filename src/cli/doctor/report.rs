//! What the doctor has found. Its fields' names are those of the JSON, which users rely on.

use std::fmt;

use serde::Serialize;

use super::defects::Finding;
use super::survey::Survey;
use crate::api::{self, LAUNCHER};
use crate::library;

/// A kind of problem, as its exit code.
#[derive(Clone, Copy)]
pub(super) enum Trouble {
    Library = 3,
    Launcher,
    Job,
    Defect,
}

#[derive(Serialize)]
pub(super) struct Report {
    library: LibraryReport,
    pub(super) launcher: LauncherReport,
    pub(super) job: Option<Survey>,
    pub(super) defects: Vec<Finding>,
    pub(super) warnings: Vec<String>,
    pub(super) problems: Vec<Problem>,
}

#[derive(Serialize)]
struct LibraryReport {
    built_for: &'static str,
    loaded: String,
    standard: String,
    file: Option<String>,
}

#[derive(Serialize)]
pub(super) struct LauncherReport {
    tried: Option<String>,
    /// `None` if no job ran, or if it had one rank.
    matches: Option<bool>,
    recommended: &'static str,
}

#[derive(Serialize)]
pub(super) struct Problem {
    pub(super) code: u8,
    pub(super) text: String,
}

impl LauncherReport {
    pub(super) fn named(name: String) -> Self {
        Self { tried: Some(name), matches: None, recommended: LAUNCHER }
    }
}

impl Report {
    pub(super) fn new() -> Self {
        let loaded = library::loaded();
        let built_for = api::BUILT_FOR;
        let file = api::loaded_file();
        let standard = format!("{}.{}", loaded.standard_version().major, loaded.standard_version().minor);
        Self {
            library: LibraryReport { built_for, loaded: loaded.to_string(), standard, file },
            launcher: LauncherReport { tried: None, matches: None, recommended: LAUNCHER },
            job: None,
            defects: Vec::new(),
            warnings: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, trouble: Trouble, text: String) {
        self.problems.push(Problem { code: trouble as u8, text });
    }

    /// Takes in how a job went that was to have `ranks` ranks.
    pub(super) fn judge(&mut self, outcome: Result<Survey, String>, ranks: usize) {
        let advice = format!("This library's own launcher is {LAUNCHER}. With srun, choose the right --mpi option.");
        match outcome {
            Ok(job) => {
                self.launcher.matches = (ranks > 1).then_some(job.size == ranks);
                if job.size < ranks {
                    self.add(Trouble::Launcher, format!("The launcher started {ranks} separate jobs. {advice}"));
                } else if job.size > ranks {
                    self.add(Trouble::Launcher, format!("The launcher started {} ranks, not {ranks}.", job.size));
                }
                self.warnings.extend(job.warnings());
                self.job = Some(job);
            }
            Err(fate) if self.launcher.tried.as_deref() == Some(LAUNCHER) => {
                self.add(Trouble::Job, format!("The job {fate}"));
            }
            Err(fate) => self.add(Trouble::Job, format!("The job {fate}\n  {advice}")),
        }
    }

    fn write_job(f: &mut fmt::Formatter<'_>, job: &Survey) -> fmt::Result {
        writeln!(
            f,
            "\nJob\n  {} rank(s) on {} host(s), at thread level {}",
            job.size,
            job.hosts.len(),
            job.thread_level
        )?;
        for host in &job.hosts {
            let free = host.free_shared_bytes.map(|bytes| format!(", {} MB of shared memory free", bytes / 1_000_000));
            writeln!(f, "  {}{}", host.name, free.unwrap_or_default())?;
            for rank in &host.ranks {
                let how = if rank.bound { "bound to" } else { "not bound, on" };
                let cpus = rank.cpus.as_deref();
                writeln!(f, "    rank {}: {how} processor(s) {}", rank.rank, cpus.unwrap_or("unknown"))?;
            }
        }
        for link in &job.links {
            let peer = link.peer;
            let host = if link.same_host { "the same" } else { "another" };
            let latency = link.latency_seconds * 1e6;
            let bandwidth = link.bytes_per_second / 1e6;
            writeln!(f, "  From rank 0 to {peer}, on {host} host: {latency:.2} µs, {bandwidth:.0} MB/s")?;
        }
        writeln!(f, "\nFeatures")?;
        job.features
            .iter()
            .try_for_each(|it| writeln!(f, "  {}", format!("{}: {}", it.name, it.provision).replace('_', " ")))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LibraryReport { built_for, loaded, standard, file } = &self.library;
        let file = file.as_ref().map(|file| format!(", from {file}")).unwrap_or_default();
        writeln!(f, "Library\n  Built for {built_for}\n  Loaded {loaded} (MPI {standard}){file}")?;
        if let Some(tried) = &self.launcher.tried {
            let verdict = self
                .launcher
                .matches
                .map_or("cannot tell if it matches", |it| ["does not match", "matches"][usize::from(it)]);
            writeln!(f, "\nLauncher\n  {tried}: {verdict}")?;
        }
        if let Some(job) = &self.job {
            Self::write_job(f, job)?;
            writeln!(f, "\nDefects")?;
        }
        for Finding { name, assumed, shown, symptom, remedy } in &self.defects {
            let evidence = match (shown, assumed) {
                (Some(true), _) => "shown",
                (Some(false), true) => "assumed, though not shown",
                (None, true) => "assumed, not probed",
                (_, false) => continue,
            };
            writeln!(f, "  {name} ({evidence}): {symptom}\n    Remedy: {remedy}")?;
        }
        writeln!(f)?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        self.problems.iter().try_for_each(|problem| writeln!(f, "Problem: {}", problem.text))?;
        if self.problems.is_empty() { writeln!(f, "No problems.") } else { Ok(()) }
    }
}
