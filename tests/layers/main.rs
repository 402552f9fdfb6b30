//! Holds the source to the table of layers in `docs/development.md`.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use source::{ROOT, SourceFile, files_in};

/// The rank of each module of the crate's root, from the table's rows `| RANK | MODULES | JOB |`.
fn ranks() -> BTreeMap<String, u32> {
    let mut ranks = BTreeMap::new();
    for line in fs::read_to_string(Path::new(ROOT).join("docs/development.md")).unwrap().lines() {
        if let ["", rank, modules, ..] = Vec::from_iter(line.split('|').map(str::trim))[..]
            && let Ok(rank) = rank.parse()
        {
            ranks.extend(modules.split(", ").map(|module| (module.trim_matches('`').to_owned(), rank)));
        }
    }
    ranks
}

/// The library's files but `lib.rs`, whose job is to re-export from all layers.
fn library() -> Vec<SourceFile> {
    files_in("src").into_iter().filter(|file| !file.module.is_empty()).collect()
}

fn layer(file: &SourceFile) -> &str {
    &file.module[0]
}

#[track_caller]
fn assert_none(problems: Vec<String>) {
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

#[test]
fn the_table_has_exactly_the_crates_modules() {
    let files = library();
    let modules = BTreeSet::from_iter(files.iter().map(layer));
    assert_eq!(modules, ranks().keys().map(String::as_str).collect());
}

#[test]
fn a_module_imports_only_from_lower_ranks_and_never_through_the_root() {
    let ranks = ranks();
    let mut imports = 0;
    let mut problems = Vec::new();
    for file in library() {
        let own_rank = ranks[layer(&file)];
        for path in file.references.iter().filter(|path| path[0] != layer(&file)) {
            imports += 1;
            let problem = match ranks.get(&path[0]) {
                None => "which is a re-export of the crate's root".into(),
                Some(&rank) if rank >= own_rank => format!("whose rank {rank} is not below {own_rank}"),
                Some(_) => continue,
            };
            problems.push(format!("{} uses crate::{}, {problem}", file.path.display(), path.join("::")));
        }
    }
    assert!(imports > 500, "only {imports} imports were found");
    assert_none(problems);
}

#[test]
fn a_name_is_imported_from_the_layer_that_defines_it() {
    let files = library();
    // Such as `ops::Buffer`, which is there for users, with where it really is.
    let mut borrowed = BTreeMap::new();
    for file in &files {
        for path in file.reexports.iter().filter(|path| path[0] != layer(file)) {
            borrowed.insert([&file.module[..], &path[path.len() - 1..]].concat(), path.join("::"));
        }
    }
    assert!(!borrowed.is_empty());
    let mut problems = Vec::new();
    for file in &files {
        for (name, origin) in &borrowed {
            if file.references.iter().any(|path| path.starts_with(name)) {
                problems.push(format!("{} uses {}, and should use {origin}", file.path.display(), name.join("::")));
            }
        }
    }
    assert_none(problems);
}

/// Several layers add methods to `Communicator`, and calling one needs no import.
#[test]
fn a_layer_calls_no_method_that_a_higher_one_adds_to_the_communicator() {
    let ranks = ranks();
    let files = library();
    let mut added_by = BTreeMap::new();
    for file in &files {
        added_by.extend(file.communicator_methods.iter().map(|method| (method.as_str(), layer(file))));
    }
    assert_eq!([added_by["duplicate"], added_by["start"], added_by["allreduce"]], ["comm", "engine", "ops"]);
    let mut problems = Vec::new();
    for file in &files {
        for method in &file.communicator_calls {
            if let Some(&higher) = added_by.get(method.as_str())
                && ranks[higher] > ranks[layer(file)]
            {
                problems.push(format!("{} calls `{method}`, which {higher} adds", file.path.display()));
            }
        }
    }
    assert_none(problems);
}

/// The files that each file refers to.
fn graph_of(files: &[SourceFile]) -> BTreeMap<&Path, BTreeSet<&Path>> {
    let mut graph = BTreeMap::new();
    for file in files {
        let mut targets = BTreeSet::new();
        for path in &file.references {
            let enclosing = files.iter().filter(|other| path.starts_with(&other.module));
            targets.extend(enclosing.max_by_key(|other| other.module.len()).map(|other| other.path.as_path()));
        }
        targets.remove(file.path.as_path());
        graph.insert(file.path.as_path(), targets);
    }
    graph
}

fn reaches_itself(graph: &BTreeMap<&Path, BTreeSet<&Path>>, start: &Path) -> bool {
    let mut reached = BTreeSet::new();
    let mut to_visit = Vec::from_iter(&graph[start]);
    while let Some(file) = to_visit.pop() {
        if reached.insert(*file) {
            to_visit.extend(&graph[file]);
        }
    }
    reached.contains(start)
}

#[track_caller]
fn assert_no_circle(tree: &str) {
    let files = files_in(tree);
    let graph = graph_of(&files);
    assert!(graph.values().any(|targets| !targets.is_empty()));
    let in_circles = graph.keys().filter(|file| reaches_itself(&graph, file));
    assert_none(in_circles.map(|file| format!("{} is in a circle", file.display())).collect());
}

#[test]
fn the_files_of_the_build_script_and_of_the_command_make_no_circle() {
    assert_no_circle("gen");
    assert_no_circle("src/cli");
}

#[test]
fn the_files_of_the_life_cycle_make_no_circle() {
    assert_no_circle("src/lifecycle");
    assert_no_circle("src/init");
}

#[test]
fn the_files_of_the_diagnostics_make_no_circle() {
    assert_no_circle("src/diagnostics");
}
