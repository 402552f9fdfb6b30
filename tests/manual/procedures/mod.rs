//! Checks the tables of `docs/procedures.md` against the `#[doc(alias)]` attributes in `src`.
//!
//! After changing an alias, rewrite the tables with `UPDATE_PROCEDURES=1 scripts/test --test manual procedures`.

mod aliases;
mod chapters;

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use aliases::{Alias, Item};
use cobre_mpi::api::PROCEDURES;

use crate::ROOT;

/// The page is written by hand down to this line.
const BANNER: &str = "<!-- tests/manual/procedures generates the rest of this page. Do not edit it. -->\n";

/// The width at which a list of procedures is wrapped.
const WIDTH: usize = 120;

#[test]
fn the_page_lists_the_safe_calls_that_the_aliases_name() {
    let path = Path::new(ROOT).join("docs/procedures.md");
    let page = fs::read_to_string(&path).unwrap();
    let (introduction, _) = page.split_once(BANNER).expect("the page has its banner");
    let expected = format!("{introduction}{BANNER}{}", tables(&aliases::all()));
    if env::var_os("UPDATE_PROCEDURES").is_some() {
        fs::write(&path, expected).unwrap();
    } else if page != expected {
        let missing: Vec<&str> = expected.lines().filter(|line| !page.contains(line)).collect();
        panic!(
            "docs/procedures.md is out of date. Run `UPDATE_PROCEDURES=1 scripts/test --test manual procedures`. \
             These lines are missing:\n{}",
            missing.join("\n")
        );
    }
}

#[test]
fn every_alias_that_starts_with_mpi_is_a_name_in_the_standard() {
    // The fields of `MPI_Status` are the only names that the tables lack. Types appear in the prototypes.
    let mut standard = BTreeSet::from(["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"]);
    for table in [
        include_str!("../../../versions/procedures.txt"),
        include_str!("../../../versions/callbacks.txt"),
        include_str!("../../../versions/constants.txt"),
    ] {
        standard.extend(table.split(|character: char| !character.is_alphanumeric() && character != '_'));
    }
    let mut unknown = Vec::new();
    for alias in aliases::all() {
        if !standard.contains(alias.name.as_str()) {
            unknown.push(format!("{} on {}", alias.name, alias.item.path));
        }
    }
    assert!(unknown.is_empty(), "MPI 5.0 has no such procedure, type or constant:\n{}", unknown.join("\n"));
}

fn is_procedure(name: &str) -> bool {
    PROCEDURES.iter().any(|procedure| procedure.name == name)
}

/// A section for each chapter: a table of the procedures that have a safe call, and a list of the others.
fn tables(aliases: &[Alias]) -> String {
    // A large-count twin has no entry of its own.
    let mut procedures: Vec<&str> = PROCEDURES.iter().map(|procedure| procedure.name).collect();
    procedures.retain(|name| !name.strip_suffix("_c").is_some_and(is_procedure));
    procedures.sort();

    let mut text = String::new();
    for chapter in &chapters::ALL {
        let mut rows = String::new();
        let mut api_only = Vec::new();
        for &name in &procedures {
            if chapters::of(name).title != chapter.title {
                continue;
            }
            let twin = format!("{name}_c");
            let label = if is_procedure(&twin) { format!("`{name}`†") } else { format!("`{name}`") };
            let mut calls = safe_calls(name, aliases);
            for call in safe_calls(&twin, aliases) {
                calls.push(format!("{call} for large counts"));
            }
            if calls.is_empty() {
                api_only.push(label);
            } else {
                rows += &format!("| {label} | {} |\n", calls.join(", or "));
            }
        }
        text += &format!("\n## {}\n", chapter.title);
        if !rows.is_empty() {
            text += &format!("\n| C procedure | Safe call |\n|---|---|\n{rows}");
        }
        if !api_only.is_empty() {
            text += &format!("\n**`api` only:**\n{}\n", wrapped(&api_only));
        }
    }
    text
}

/// How to get the procedure's effect from each public item that has its name as an alias.
fn safe_calls(procedure: &str, aliases: &[Alias]) -> Vec<String> {
    let mut calls = BTreeSet::new();
    for alias in aliases {
        if alias.name == procedure && alias.item.is_public {
            calls.insert(describe(procedure, &alias.item));
        }
    }
    calls.into_iter().collect()
}

fn describe(procedure: &str, item: &Item) -> String {
    let path = &item.path;
    if item.is_operation {
        let procedure = procedure.trim_end_matches("_c");
        let mode = if procedure.ends_with("_init") {
            "persistent"
        } else if procedure.starts_with("MPI_I") {
            "start"
        } else {
            "run"
        };
        return format!("`{mode}` with `ops::{path}`");
    }
    let releases = procedure.ends_with("_free") || procedure.contains("_unlock") || procedure == "MPI_Finalize";
    let type_name = path.trim_end_matches("::drop");
    if releases && !type_name.contains("::") { format!("dropping the `{type_name}`") } else { format!("`{path}`") }
}

/// Joins the words with commas, in lines of at most `WIDTH` characters.
fn wrapped(words: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() + 3 <= WIDTH => *line += &format!(", {word}"),
            _ => lines.push(word.clone()),
        }
    }
    lines.join(",\n")
}
