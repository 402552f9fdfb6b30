//! The `cobre-mpi` command.

fn main() -> std::process::ExitCode {
    cobre_mpi::cli::main()
}
