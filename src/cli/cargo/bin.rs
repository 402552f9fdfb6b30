//! The `cargo mpi` command.

fn main() -> std::process::ExitCode {
    cobre_mpi::cli::cargo_main()
}
