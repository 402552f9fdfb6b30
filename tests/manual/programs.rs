//! Builds every Rust block of the manual, runs it, and compares what it prints with the page.
//!
//! | Block | What happens |
//! |---|---|
//! | `rust` | It is a whole program. It runs alone, and then on three ranks. |
//! | `rust`, and next `console` with `$ mpiexec -n N ...` | It runs alone, and then on `N` ranks, where it must print the lines that are shown. |
//! | `rust`, and next `console` with `$ NAME=VALUE mpiexec -n N ...` | It runs on `N` ranks with that variable, and must print the [report](crate::reports) that is shown. |
//! | `rust`, and next `console` with `$ cargo test` | It is a file of tests. They must pass, and print the lines that are shown. |
//! | `rust,no_run` | It is a whole program, which is only compiled. |
//! | `rust`, whose first line is `// From PATH` | Its other lines must be in that file, which has a test of its own. |
//!
//! A program whose first line is ``// This needs the `NAME` feature.`` is skipped without that feature.
//!
//! The programs become the modules of one executable, so that the linker runs once for all of them. The tests need a
//! second executable, because Rust's test harness replaces `main`.

use std::fs;
use std::panic;
use std::path::{Path, PathBuf};

use cobre_mpi::testing::{self, Job};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::pages::{self, Block, Page};
use crate::reports::Report;
use crate::rustc::{Compiler, FEATURES};

/// The size of the job, where the page shows no command.
const DEFAULT_RANKS: usize = 3;

/// How many programs run at a time. A short job mostly waits for its launcher.
const AT_ONCE: usize = 4;

struct Program {
    page: String,
    /// The line of the opening fence.
    line: usize,
    source: String,
    check: Check,
}

enum Check {
    CompileOnly,
    Launch { ranks: usize, output: Option<Vec<String>> },
    Report(Report),
    Test { output: Vec<String> },
}

#[test]
fn every_program_runs_and_prints_what_its_page_shows() {
    let programs: Vec<Program> = pages::all().iter().flat_map(programs_of).filter(Program::can_be_built).collect();
    assert!(programs.iter().any(|program| matches!(program.check, Check::Launch { .. })), "found no programs");
    assert!(programs.iter().any(|program| matches!(program.check, Check::Test { .. })), "found no tests");

    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let executables = Executables::build(&programs, folder.path());
    // The panic prints what went wrong. Carrying on shows all the broken programs in one run.
    let has_failed = |program: &&Program| panic::catch_unwind(|| program.run(&executables)).is_err();
    let pool = ThreadPoolBuilder::new().num_threads(AT_ONCE).build().unwrap();
    let failed: Vec<&Program> = pool.install(|| programs.par_iter().with_max_len(1).filter(has_failed).collect());
    let failed = Vec::from_iter(failed.iter().map(|program| format!("{}:{}", program.page, program.line)));
    assert!(failed.is_empty(), "these programs failed, as shown above: {}", failed.join(", "));
}

#[test]
#[should_panic(expected = "page.md:1: write `rust` or `rust,no_run`")]
fn a_rust_block_cannot_be_ignored() {
    programs_of(&Page::parse("page.md", "```rust,ignore\nfn main() {}\n```"));
}

#[test]
#[should_panic(expected = "page.md:1: name this block's language")]
fn a_block_with_no_language_is_refused() {
    programs_of(&Page::parse("page.md", "```\nfn main() {}\n```"));
}

#[test]
#[should_panic(expected = "page.md:1: this output follows no program")]
fn output_that_nothing_would_check_is_refused() {
    programs_of(&Page::parse("page.md", "```console\n$ mpiexec -n 2 program\nhello\n```"));
}

fn programs_of(page: &Page) -> Vec<Program> {
    let mut programs = Vec::new();
    let mut blocks = page.blocks.iter().peekable();
    while let Some(block) = blocks.next() {
        let place = format!("{}:{}", page.path, block.line);
        if let Some((path, excerpt)) = block.text.strip_prefix("// From ").and_then(|text| text.split_once('\n')) {
            let unindented = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
            let file = fs::read_to_string(Path::new(crate::ROOT).join(path)).unwrap();
            assert!(unindented(&file).contains(&unindented(excerpt)), "{place}: {path} has no such lines");
            continue;
        }
        let check = match block.language.to_lowercase().as_str() {
            "rust" => match blocks.next_if(|next| next.language == "console") {
                Some(console) => check_from(console, &place),
                None => Check::Launch { ranks: DEFAULT_RANKS, output: None },
            },
            "rust,no_run" => Check::CompileOnly,
            "" => panic!("{place}: name this block's language"),
            "console" => panic!("{place}: this output follows no program that runs"),
            other if other.contains("rust") || other.starts_with("rs") => {
                panic!("{place}: write `rust` or `rust,no_run`, not `{other}`")
            }
            _ => continue,
        };
        programs.push(Program { page: page.path.clone(), line: block.line, source: block.text.clone(), check });
    }
    programs
}

/// Reads a `console` block. Its last command decides how the program is run, and the lines after that are the output.
fn check_from(console: &Block, place: &str) -> Check {
    let mut command = "";
    let mut output = Vec::new();
    for line in console.text.lines() {
        if let Some(next_command) = line.strip_prefix("$ ") {
            assert!(output.is_empty(), "{place}: only the last command may have output");
            command = next_command;
        } else {
            output.push(line.to_owned());
        }
    }
    let words: Vec<&str> = command.split(' ').collect();
    match words[..] {
        ["cargo", "test", ..] => Check::Test { output },
        ["mpiexec", "-n", ranks, _program] => {
            let ranks = ranks.parse().unwrap();
            assert!(ranks > 1, "{place}: show the program on more than one rank");
            Check::Launch { ranks, output: Some(output) }
        }
        [setting, "mpiexec", "-n", ranks, _program] => {
            Check::Report(Report { setting: setting.into(), ranks: ranks.parse().unwrap(), lines: output })
        }
        _ => panic!("{place}: the last command must be `mpiexec -n RANKS PROGRAM` or `cargo test`, not `{command}`"),
    }
}

impl Program {
    fn can_be_built(&self) -> bool {
        let needs = |feature: &str| self.source.starts_with(&format!("// This needs the `{feature}` feature."));
        let Some((missing, _)) = FEATURES.into_iter().find(|(feature, is_on)| needs(feature) && !is_on) else {
            return true;
        };
        testing::skip(&format!("{}:{} needs the {missing} feature", self.page, self.line));
        false
    }

    /// The name of its module, such as `docs_guide_md_17`.
    fn module(&self) -> String {
        format!("{}_{}", self.page.to_lowercase().replace(['/', '.', '-'], "_"), self.line)
    }

    fn run(&self, executables: &Executables) {
        let module = self.module();
        match &self.check {
            Check::CompileOnly => {}
            Check::Launch { ranks, output } => {
                // Some programs write files.
                let folder = tempfile::tempdir().unwrap();
                let command = [
                    "sh",
                    "-c",
                    r#"cd "$0" && exec "$@""#,
                    folder.path().to_str().unwrap(),
                    executables.programs.to_str().unwrap(),
                    &module,
                ];
                // This is what a reader gets from `cargo run`.
                Job::without_launcher().run_program(command);
                let printed = Job::on(&[*ranks]).run_program(command).remove(0);
                if let Some(shown) = output {
                    // Lines from different ranks arrive in any order.
                    let mut printed: Vec<&str> = printed.lines().collect();
                    let mut shown = shown.clone();
                    printed.sort();
                    shown.sort();
                    assert_eq!(printed, shown, "the program printed the left lines, but the page shows the right");
                }
            }
            Check::Report(report) => report.check(&executables.programs, &module),
            Check::Test { output } => {
                // The tests launch their own jobs, each with a time limit.
                let prefix = format!("{module}::");
                let result = std::process::Command::new(&executables.tests).arg(&prefix).output().unwrap();
                let printed = String::from_utf8_lossy(&result.stdout).replace(&prefix, "");
                assert!(result.status.success(), "the tests failed:\n{printed}");
                assert!(printed.contains(" ... ok"), "the block has no test:\n{printed}");
                // The page leaves out the summary, because that has a time in it.
                for line in output {
                    assert!(printed.lines().any(|each| each == line), "the tests did not print {line:?}:\n{printed}");
                }
            }
        }
    }
}

struct Executables {
    /// Runs the program whose module is named by its argument.
    programs: PathBuf,
    tests: PathBuf,
}

impl Executables {
    fn build(programs: &[Program], folder: &Path) -> Self {
        let mut program_modules = String::new();
        let mut test_modules = String::new();
        let mut match_arms = String::new();
        for program in programs {
            let module = program.module();
            let mut source = program.source.clone();
            // The blank lines make the compiler's line numbers those of the page. A report shows the program's own.
            if !matches!(program.check, Check::Report(_)) {
                source.insert_str(0, &"\n".repeat(program.line));
            }
            if let Check::Test { .. } = program.check {
                test_modules += &format!("mod {module};\n");
            } else {
                source +=
                    "pub fn call_main() -> std::process::ExitCode { std::process::Termination::report(main()) }\n";
                program_modules += &format!("mod {module};\n");
                match_arms += &format!("{module:?} => {module}::call_main(),\n");
            }
            fs::write(folder.join(format!("{module}.rs")), source).unwrap();
        }
        let main = format!(
            "{program_modules}
            fn main() -> std::process::ExitCode {{
                match std::env::args().nth(1).unwrap().as_str() {{ {match_arms} _ => unreachable!() }}
            }}"
        );
        fs::write(folder.join("programs.rs"), main).unwrap();
        fs::write(folder.join("tests.rs"), test_modules).unwrap();

        let executables = Self { programs: folder.join("programs"), tests: folder.join("tests") };
        let compiler = Compiler::new();
        compiler.build(&folder.join("programs.rs"), &executables.programs, &[]);
        compiler.build(&folder.join("tests.rs"), &executables.tests, &["--test"]);
        executables
    }
}
