//! `cobre-mpi api`.

use serde_json::json;

use super::{Result, print};
use crate::api::{BUILT_FOR, PROCEDURES, Procedure};

pub(super) fn list(pattern: &str, json: bool) -> Result<u8> {
    let pattern = pattern.trim().to_lowercase();
    let matches = |procedure: &&Procedure| {
        let name = procedure.name.to_lowercase();
        pattern.split('*').try_fold(&*name, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    let rows = Vec::from_iter(PROCEDURES.iter().filter(matches).map(|procedure| {
        let since = procedure.min_version().map(|version| format!("{}.{}", version.major, version.minor));
        (procedure.name, format!("{:?}", procedure.provision).to_lowercase(), since)
    }));
    let Some(width) = rows.iter().map(|row| row.0.len()).max() else {
        return Err(format!("no procedure of MPI 5.0 matches \"{pattern:.60}\"").into());
    };
    if json {
        let objects = rows.iter().map(|(name, how, since)| json!({ "name": name, "provision": how, "since": since }));
        print(&serde_json::to_string_pretty(&Vec::from_iter(objects))?)?;
    } else {
        eprintln!("Built for {BUILT_FOR}");
        let lines = rows.iter().map(|(name, how, since)| match since {
            Some(since) => format!("{name:width$}  {how:9}  since MPI {since}\n"),
            None => format!("{name:width$}  {how}\n"),
        });
        print(&String::from_iter(lines))?;
    }
    Ok(0)
}
