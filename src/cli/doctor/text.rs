//! Writes the report as text.

use std::fmt::{self, Formatter};

use super::report::{Finding, LauncherReport, LibraryReport, Report};
use super::survey::Survey;

/// The text is printed section by section, since the library may end the job that the doctor runs in.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Library,
    /// The launcher, the job and the features.
    Job,
    /// The defects, warnings and problems.
    Findings,
}

pub(super) struct Text<'a>(pub(super) &'a Report, pub(super) Section);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report, section) = self;
        match section {
            Section::Library => write_library(f, &report.library),
            Section::Job => {
                write_launcher(f, &report.launcher)?;
                let Some(job) = &report.job else { return Ok(()) };
                write_job(f, job)?;
                write_features(f, job)
            }
            Section::Findings => write_findings(f, report),
        }
    }
}

fn write_findings(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    if report.job.is_some() {
        writeln!(f, "\nDefects")?;
    }
    for finding in &report.defects {
        write_finding(f, finding)?;
    }
    writeln!(f)?;
    for warning in &report.warnings {
        writeln!(f, "Warning: {warning}")?;
    }
    for problem in &report.problems {
        writeln!(f, "Problem: {}", problem.text)?;
    }
    if report.problems.is_empty() {
        writeln!(f, "No problems.")?;
    }
    Ok(())
}

fn write_library(f: &mut Formatter<'_>, library: &LibraryReport) -> fmt::Result {
    let LibraryReport { built_for, loaded, standard, file, found_by } = library;
    writeln!(f, "Library\n  Built for {built_for}")?;
    let Some(found_by) = found_by else { return writeln!(f, "  Loaded {loaded}") };
    write!(f, "  Loaded {loaded} (MPI {standard})")?;
    if let Some(file) = file {
        write!(f, ", from {file}")?;
    }
    writeln!(f, ", which is {found_by}")
}

fn write_launcher(f: &mut Formatter<'_>, launcher: &LauncherReport) -> fmt::Result {
    let Some(tried) = &launcher.tried else { return Ok(()) };
    let verdict = match launcher.matches {
        Some(true) => "matches",
        Some(false) => "does not match",
        None => "cannot tell if it matches",
    };
    writeln!(f, "\nLauncher\n  {tried}: {verdict}")
}

fn write_job(f: &mut Formatter<'_>, job: &Survey) -> fmt::Result {
    writeln!(f, "\nJob")?;
    writeln!(f, "  {} rank(s) on {} host(s), at thread level {}", job.size, job.hosts.len(), job.thread_level)?;
    for host in &job.hosts {
        write!(f, "  {}", host.name)?;
        if let Some(bytes) = host.free_shared_bytes {
            write!(f, ", {} MB of shared memory free", bytes / 1_000_000)?;
        }
        writeln!(f)?;
        for rank in &host.ranks {
            let binding = if rank.bound { "bound to" } else { "not bound, on" };
            let cpus = rank.cpus.as_deref().unwrap_or("unknown");
            writeln!(f, "    rank {}: {binding} processor(s) {cpus}", rank.rank)?;
        }
    }
    for link in &job.links {
        let peer = link.peer;
        let host = if link.same_host { "the same" } else { "another" };
        let latency = link.latency_seconds * 1e6;
        let bandwidth = link.bytes_per_second / 1e6;
        writeln!(f, "  From rank 0 to {peer}, on {host} host: {latency:.2} µs, {bandwidth:.0} MB/s")?;
    }
    Ok(())
}

fn write_features(f: &mut Formatter<'_>, job: &Survey) -> fmt::Result {
    writeln!(f, "\nFeatures")?;
    for feature in &job.features {
        writeln!(f, "  {}: {}", feature.name.replace('_', " "), feature.provision.replace('_', " "))?;
    }
    Ok(())
}

/// A defect that is neither shown nor assumed is left out.
fn write_finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    let Finding { name, assumed, shown, symptom, remedy } = finding;
    let evidence = match (shown, assumed) {
        (Some(true), _) => "shown",
        (Some(false), true) => "assumed, though not shown",
        (None, true) => "assumed, not probed",
        (_, false) => return Ok(()),
    };
    writeln!(f, "  {name} ({evidence}): {symptom}\n    Remedy: {remedy}")
}
