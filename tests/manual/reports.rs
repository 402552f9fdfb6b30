//! Compares a report that a page shows with what the crate prints. Times and shares may differ.

use std::path::Path;

use cobre_mpi::testing::Job;

pub struct Report {
    /// Such as `COBRE_MPI_CHECK=1`.
    pub setting: String,
    pub ranks: usize,
    pub lines: Vec<String>,
}

impl Report {
    /// The `program` runs the `module`, whose source lies beside it.
    pub fn check(&self, program: &Path, module: &str) {
        let (name, value) = self.setting.split_once('=').unwrap();
        let mut job = Job::on(&[self.ranks]).env(name, value);
        if self.lines[0].contains("the job ends") {
            job = job.expect_status(1);
        }
        let command = ["sh", "-c", r#"exec "$@" 2>&1"#, "sh", program.to_str().unwrap(), module];
        let source = program.with_file_name(format!("{module}.rs"));
        let printed = job.run_program(command)[0].replace(source.to_str().unwrap(), "src/main.rs");
        // The library may add lines of its own before and after.
        let report = printed.lines().skip_while(|line| !line.starts_with("cobre-mpi")).take(self.lines.len());
        let shown = self.lines.iter().map(String::as_str);
        assert!(report.map(without_figures).eq(shown.map(without_figures)), "the program printed:\n{printed}");
    }
}

fn without_figures(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in line.split_whitespace() {
        if ["s", "ms", "us", "ns"].contains(&word) {
            words.pop();
        } else if !word.contains('%') {
            words.push(word);
        }
    }
    words
}
