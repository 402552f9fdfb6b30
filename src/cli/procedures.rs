//! `cobre-mpi api`, which lists how this build provides each procedure.

use std::fmt::Write;

use super::error::Result;
use super::output::{Format, print};
use crate::api::{self, BUILT_FOR, Procedure};
use crate::base::json;
use crate::base::stderr::print_line;
use crate::library;

struct Row {
    name: &'static str,
    provision: String,
    /// `None` for MPI 3.1 or earlier.
    since: Option<String>,
}

json::for_struct!(Row { name, provision, since });

impl Row {
    fn new(procedure: &Procedure) -> Self {
        Self {
            name: procedure.name,
            provision: format!("{:?}", procedure.provision).to_lowercase(),
            since: procedure.min_version().map(|version| format!("{}.{}", version.major, version.minor)),
        }
    }
}

/// Prints the procedures that match `pattern`, and returns the exit code.
pub(super) fn list(pattern: &str, format: Format) -> Result<u8> {
    let pattern = pattern.trim().to_lowercase();
    api::load()?;
    let matching = api::procedures().iter().filter(|procedure| matches(&procedure.name.to_lowercase(), &pattern));
    let rows: Vec<Row> = matching.map(Row::new).collect();
    if rows.is_empty() {
        return Err(format!("no procedure of MPI 5.0 matches \"{pattern:.60}\"").into());
    }
    match format {
        Format::Json => print(&json::indented(&rows))?,
        Format::Text => print_table(&rows)?,
    }
    Ok(0)
}

/// Whether `name` contains, in order, the parts of `pattern` that its stars separate.
fn matches(name: &str, pattern: &str) -> bool {
    let mut rest = name;
    for part in pattern.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

fn print_table(rows: &[Row]) -> Result<()> {
    let loaded = library::loaded();
    print_line(format_args!("Built for {BUILT_FOR}"));
    if let Some(found_by) = loaded.found_by() {
        let file = loaded.file().map(|file| format!(", from {}", file.display())).unwrap_or_default();
        print_line(format_args!("Loaded {loaded}{file}, which is {found_by}"));
    }
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let mut table = String::new();
    for Row { name, provision, since } in rows {
        match since {
            Some(since) => writeln!(table, "{name:width$}  {provision:9}  since MPI {since}")?,
            None => writeln!(table, "{name:width$}  {provision}")?,
        }
    }
    print(&table)
}
