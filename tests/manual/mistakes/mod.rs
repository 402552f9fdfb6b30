//! Holds the table in `docs/mistakes.md` to what becomes of each wrong program.

mod programs;

use std::collections::BTreeMap;
use std::path::Path;

use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Result};

use self::programs::{one_call, one_rank, several_ranks};
use crate::ROOT;
use crate::pages::Page;
use crate::rustc::Compiler;

struct Mistake {
    name: &'static str,
    program: fn(&Communicator, bool) -> Result<()>,
    /// A part of the error or the report that the wrong program brings about.
    evidence: &'static str,
}

macro_rules! mistakes {
    ($($module:ident::$name:ident => $evidence:literal,)*) => {
        [$(Mistake { name: stringify!($name), program: $module::$name, evidence: $evidence }),*]
    };
}

const MISTAKES: &[Mistake] = &mistakes![
    one_call::short_buffer => "allgather",
    one_call::invalid_rank => "ERR_RANK",
    one_call::invalid_tag => "ERR_TAG",
    one_call::invalid_root => "ERR_ROOT",
    one_call::invalid_operator => "ERR_OP",
    one_call::invalid_offset => "at offset 4 do not fit",
    one_call::invalid_grid => "cart_create",
    one_call::invalid_type => "E0277",
    one_call::freed_communicator => "E0382",
    one_call::null_communicator => "E0599",
    one_call::freed_window => "E0382",
    one_rank::leaked_communicator => "",
    one_rank::leaked_request => "never waited for",
    one_rank::missing_wait => "dropped without a wait",
    one_rank::missing_start => "never received",
    one_rank::second_start => "round is under way",
    one_rank::second_wait => "E0382",
    one_rank::missing_epoch => "E0599",
    one_rank::second_epoch => "E0499",
    one_rank::second_lock => "still in Lock(0)",
    one_rank::write_while_sending => "E0502",
    one_rank::read_while_receiving => "E0502",
    one_rank::read_while_getting => "E0502",
    several_ranks::long_message => "ERR_TRUNCATE",
    several_ranks::other_type => "receives f32",
    several_ranks::other_tag => "Only the tag differs",
    several_ranks::other_communicator => "deadlock",
    several_ranks::other_root => "root 1",
    several_ranks::other_operator => "Max",
    several_ranks::receives_first => "deadlock",
    several_ranks::other_order => "rank 1 called barrier",
    several_ranks::missing_collective => "not yet called by rank 1",
    several_ranks::missing_fence => "rank 0: fence at",
    several_ranks::sends_first => "deadlock",
    several_ranks::message_race => "",
    several_ranks::conflicting_puts => "",
    several_ranks::store_during_put => "E0499",
    several_ranks::other_input => "",
];

/// The mistakes for which the table gives this result.
fn listed_as(wanted: &str) -> Vec<&'static Mistake> {
    let mut results = BTreeMap::new();
    for line in Page::read("docs/mistakes.md").prose {
        if let [_, _, _, program, result, _] = Vec::from_iter(line.split('|').map(str::trim))[..]
            && program.starts_with('`')
        {
            results.insert(program.trim_matches('`').to_owned(), result.to_owned());
        }
    }
    assert_eq!(results.len(), MISTAKES.len());
    let known = ["Does not compile", "Always caught", "Caught in checked mode", "Caught in strict mode", "Not caught"];
    assert!(results.values().all(|result| known.contains(&result.as_str())));
    let listed = Vec::from_iter(MISTAKES.iter().filter(|mistake| results[mistake.name] == wanted));
    assert!(!listed.is_empty());
    listed
}

fn job(check: &str) -> Job {
    Job::on(&[2]).env("COBRE_MPI_CHECK", check).shorten_waits()
}

/// Runs the programs one after another in strict mode, and asserts that the crate says nothing.
fn raise_no_alarm(mistakes: &[&Mistake], wrong: bool) {
    job("strict").run_uninitialized(|| {
        let said = tempfile::NamedTempFile::new()?;
        let stderr = rustix::io::dup(std::io::stderr())?;
        rustix::stdio::dup2_stderr(&said)?;
        let mpi = cobre_mpi::Mpi::init()?;
        let results = Vec::from_iter(mistakes.iter().map(|mistake| (mistake.program)(&mpi.world(), wrong)));
        drop(mpi);
        rustix::stdio::dup2_stderr(stderr)?;
        let said = std::fs::read_to_string(said)?;
        assert!(results.iter().all(Result::is_ok) && !said.contains("cobre-mpi"), "{results:?}\n{said}");
        Ok(())
    });
}

#[test]
fn no_right_twin_raises_an_alarm() {
    raise_no_alarm(&Vec::from_iter(MISTAKES), false);
}

#[test]
fn those_that_are_not_caught_run_to_their_end() {
    raise_no_alarm(&listed_as("Not caught"), true);
}

#[test]
fn those_that_do_not_compile_fail_for_their_own_reason() {
    let compiler = Compiler::new();
    let source = Path::new(ROOT).join("tests/manual/mistakes/programs/mod.rs");
    for Mistake { name, evidence, .. } in listed_as("Does not compile") {
        let errors = compiler.errors_in(&source, &format!("mistake={name:?}"));
        assert!(errors.contains(&format!("error[{evidence}]")), "{name}:\n{errors}");
    }
}

fn assert_reported(check: &str, result: &str) {
    for Mistake { name, program, evidence } in listed_as(result) {
        // The ranks print this too, and in capitals it cannot pass for evidence.
        println!("Checking {}", name.to_uppercase());
        let job = job(check).expect_output(evidence);
        // What is left over at the end is only a warning.
        let is_left_over = evidence.starts_with("never") || evidence.starts_with("dropped");
        let job = if is_left_over { job } else { job.expect_failure(evidence) };
        job.run(|mpi| Ok(program(&mpi.world(), true)?));
    }
}

#[test]
fn those_that_are_always_caught_need_no_checked_mode() {
    assert_reported("0", "Always caught");
}

#[test]
fn checked_mode_reports_its_share() {
    assert_reported("1", "Caught in checked mode");
}

#[test]
fn strict_mode_reports_its_share() {
    assert_reported("strict", "Caught in strict mode");
}
