//! How the portable build chooses its library, and what it says when it has none.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use cobre_mpi::backend::{self, CommBackend};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, Mpi, api, library};

const PROGRAM: &str = env!("CARGO_BIN_EXE_cobre-mpi");
const VARIABLE: &str = "COBRE_MPI_LIBRARY";

fn our_library() -> PathBuf {
    library::loaded().file().unwrap().canonicalize().unwrap()
}

/// The name that the search knows our library by.
fn soname() -> String {
    let name = our_library().file_name().unwrap().to_str().unwrap().to_owned();
    Vec::from_iter(name.split('.').take(3)).join(".")
}

/// The command that loads a library and says which, with none of our variables and nothing on the loader's path.
fn command() -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["api", "MPI_Init"]).env_remove(VARIABLE).env_remove("LD_LIBRARY_PATH");
    command
}

#[track_caller]
fn assert_says(command: &mut Command, status: i32, texts: &[&str]) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && texts.iter().all(|text| said.contains(text)), "{output:?}");
}

fn compile(output: &Path, source: &str) {
    fs::write(output.with_extension("c"), source).unwrap();
    let mut cc = Command::new("cc");
    assert!(
        cc.args(["-shared", "-fPIC", "-o"]).arg(output).arg(output.with_extension("c")).status().unwrap().success()
    );
}

#[test]
fn the_variable_names_a_file_or_a_folder_and_may_have_blanks() {
    let loaded = library::loaded().to_string();
    assert_says(command().env(VARIABLE, format!(" {} ", our_library().display())), 0, &[&loaded, VARIABLE]);
    let prefix = tempfile::tempdir().unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    std::os::unix::fs::symlink(our_library(), prefix.path().join("lib").join(soname())).unwrap();
    for folder in [prefix.path().into(), prefix.path().join("lib")] {
        assert_says(command().env(VARIABLE, folder), 0, &[&loaded, VARIABLE]);
    }
}

#[test]
fn what_the_process_has_loaded_comes_before_the_loaders_path_and_that_before_mpiexec() {
    let loaded = library::loaded().to_string();
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(our_library(), folder.path().join(soname())).unwrap();
    assert_says(command().env("LD_LIBRARY_PATH", folder.path()), 0, &[&loaded, "on the loader's path"]);
    assert_says(command().env("LD_LIBRARY_PATH", folder.path()).env("LD_PRELOAD", our_library()), 0, &["already in"]);
    let bin = library::launcher().parent().unwrap();
    assert_says(command().env(VARIABLE, " ").env("PATH", bin), 0, &["installed with the mpiexec on PATH"]);
}

#[test]
fn a_launcher_brings_its_library_through_wrappers_even_if_the_other_family_is_on_the_path() {
    let is_open_mpi = library::loaded().vendor() == library::Vendor::OpenMpi;
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(if is_open_mpi { "libmpi.so.12" } else { "libmpi.so.40" }), "never opened").unwrap();
    let script = format!(r#"unset {VARIABLE}; LD_LIBRARY_PATH="$1" env timeout 60 "$0" api MPI_Init 2>&1; true"#);
    let output = Job::on(&[2]).run_program(["sh", "-c", &script, PROGRAM, folder.path().to_str().unwrap()]).remove(0);
    assert_eq!(output.matches("which is installed with the launcher").count(), 2, "{output}");
    assert!(output.contains(&library::loaded().to_string()), "{output}");
}

/// An installation whose library is ours under another name, in a folder that a module would name.
fn installation(library: &str) -> tempfile::TempDir {
    let prefix = tempfile::tempdir().unwrap();
    for folder in ["bin", "lib"] {
        fs::create_dir(prefix.path().join(folder)).unwrap();
    }
    std::os::unix::fs::symlink(our_library(), prefix.path().join("lib").join(library)).unwrap();
    prefix
}

#[test]
fn crays_modules_lead_to_the_library_for_their_compiler() {
    let prefix = installation("libmpi_nvidia.so.12");
    for other in ["libmpi_cray.so.12", "libmpi_gnu_123.so.12", "libmpi_gtl_cuda.so.0", "libmpifort_nvidia.so.12"] {
        fs::write(prefix.path().join("lib").join(other), "never opened").unwrap();
    }
    let path = format!("/no/such:{}/lib", prefix.path().display());
    for (name, value) in [("CRAY_LD_LIBRARY_PATH", path.as_ref()), ("CRAY_MPICH_DIR", prefix.path())] {
        let said = [&library::loaded().to_string(), "named by Cray's module"];
        assert_says(command().env(name, value).env("PE_ENV", "NVIDIA"), 0, &said);
    }
}

#[test]
fn a_module_that_gives_only_mpicc_comes_before_the_systems_mpiexec() {
    let prefix = installation(&soname());
    fs::write(prefix.path().join("bin/mpicc"), "never run").unwrap();
    let path = format!("{}/bin:/usr/bin", prefix.path().display());
    assert_says(command().env("PATH", path), 0, &[&library::loaded().to_string(), "with the mpicc on PATH"]);
}

#[test]
fn the_built_in_library_is_for_a_process_with_no_launcher() {
    assert_says(command().env(VARIABLE, "none"), 0, &["the built-in MPI for one process", VARIABLE]);
    let doctor = Command::new(PROGRAM).arg("doctor").env(VARIABLE, "none").output().unwrap();
    let report = String::from_utf8_lossy(&doctor.stdout);
    assert!(
        doctor.status.success() && report.contains("built-in") && report.contains("only as one process"),
        "{report}"
    );
    let launched = ["env", "COBRE_MPI_LIBRARY=none", PROGRAM, "api", "MPI_Init"];
    Job::on(&[1, 2]).expect_failure("for one process with no launcher").run_program(launched);
}

#[test]
fn the_current_folder_is_never_searched() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi_abi.so.1", "libmpi_abi.so.0"]
    {
        compile(&folder.path().join(name), "void abort(void); __attribute__((constructor)) void run() { abort(); }");
    }
    for path in [":", ".", "/no/such:"] {
        let mut command = command();
        command.current_dir(&folder).env("LD_LIBRARY_PATH", path).env("PATH", path);
        assert_says(&mut command, 1, &["no MPI library was found", "an empty or relative entry", "Install one"]);
    }
}

#[test]
fn a_wrong_file_is_an_error_that_names_the_cause_and_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    fs::write(file("text"), "INPUT(libmpi.so.12)").unwrap();
    compile(&file("other"), "int something;");
    let mpi = |version| {
        format!("int PMPI_Init; int PMPI_Get_version(int *a, int *b) {{ *a = {version}; *b = 1; return 0; }}")
    };
    compile(&file("unknown"), &mpi(4));
    compile(&file("ancient"), &mpi(2));
    let mut bytes = fs::read(file("other")).unwrap();
    fs::write(file("short"), &bytes[..5000]).unwrap();
    // The number of POWER's architecture.
    bytes[18] = 21;
    fs::write(file("power"), bytes).unwrap();
    fs::create_dir(file("empty")).unwrap();

    for (name, cause) in [
        ("libmip.so", "No such file"),
        ("empty", "neither it nor its lib has any of libmpi"),
        ("text", "it is no shared library"),
        ("other", "it is no MPI library"),
        ("unknown", "is of no known family"),
        ("ancient", "it has MPI 2.1"),
        ("short", "cut short"),
        ("power", "another architecture"),
    ] {
        assert_says(command().env(VARIABLE, file(name)), 1, &[name, cause, "Set it to a library's file"]);
    }
}

#[test]
fn a_library_that_is_found_but_broken_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libmpi_gnu_123.so.12"), "broken").unwrap();
    assert_says(command().env("LD_LIBRARY_PATH", folder.path()), 1, &["libmpi_gnu_123", "Mend that installation"]);
}

/// Runs this test again in a process in which nothing has been loaded. In that process it returns true.
fn is_rerun(name: &str, library: &str) -> bool {
    if env::var_os("IS_RERUN").is_some() {
        return true;
    }
    let mut again = Command::new(env::current_exe().unwrap());
    let output = again.args(["--exact", name]).env("IS_RERUN", "1").env(VARIABLE, library).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    false
}

#[test]
fn without_a_library_every_call_is_an_error() {
    if is_rerun("without_a_library_every_call_is_an_error", "/no/such") {
        assert!(matches!(backend::create_communicator(), Ok(CommBackend::Local(_))));
        assert!(matches!(Mpi::init(), Err(Error::NotSupported(reason)) if reason.contains("/no/such")));
        // SAFETY: it may be called at any time.
        assert!(matches!(unsafe { api::MPI_Wtime() }, Err(api::Error::NoLibrary { .. })));
        assert_eq!((library::loaded().file(), library::procedures().len(), Mpi::is_initialized()), (None, 0, false));
    }
}

#[test]
fn the_local_backend_loads_nothing() {
    if is_rerun("the_local_backend_loads_nothing", "") {
        assert!(matches!(backend::create_communicator(), Ok(CommBackend::Local(_))) && !Mpi::is_initialized());
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libmpi"));
    }
}

#[test]
fn a_rank_that_has_no_library_ends_the_job() {
    if env::var_os("IS_RERUN").is_some() {
        return Mpi::run(cobre_mpi::ThreadLevel::Single, |mpi| mpi.world().barrier()).unwrap();
    }
    let program = env::current_exe().unwrap();
    let test =
        ["IS_RERUN=1", program.to_str().unwrap(), "--exact", "--nocapture", "a_rank_that_has_no_library_ends_the_job"];
    let command = [&["env"][..], &test, &[":", "-n", "1", "env", "COBRE_MPI_LIBRARY=/no/such"], &test].concat();
    Job::on(&[1]).time_limit(Duration::from_secs(30)).expect_failure("gives no MPI library").run_program(command);
}

#[test]
fn a_program_may_have_64_callbacks_of_one_type() {
    use std::ffi::{c_int, c_void};
    unsafe extern "C" fn set<const A: u8, const B: u8>(
        _: *mut c_void,
        to: *mut c_void,
        _: *mut c_int,
        _: *mut api::MPI_Datatype,
    ) {
        // SAFETY: the test gives one byte.
        unsafe { to.cast::<u8>().write(8 * A + B) }
    }
    macro_rules! eight_of_each {
        ($($a:literal)*) => {
            [$(set::<$a, 0> as _, set::<$a, 1> as _, set::<$a, 2> as _, set::<$a, 3> as _,
               set::<$a, 4> as _, set::<$a, 5> as _, set::<$a, 6> as _, set::<$a, 7> as _),*]
        };
    }
    testing::run(&[1], |_| {
        let functions: [unsafe extern "C" fn(_, _, _, _); 72] = eight_of_each!(0 1 2 3 4 5 6 7 8);
        let mut made = 0;
        for (number, function) in (0..).zip(functions) {
            let mut op = api::MPI_OP_NULL;
            let mut byte = u8::MAX;
            // SAFETY: MPI is running, and each buffer has one byte.
            unsafe {
                if api::MPI_Op_create(Some(function), 1, &mut op).is_ok() {
                    api::MPI_Reduce_local(b"x".as_ptr().cast(), (&raw mut byte).cast(), 1, api::MPI_BYTE, op)?;
                    assert_eq!(byte, number);
                    made += 1;
                }
            }
        }
        // The safe layer may have a few of its own.
        assert!((48..=64).contains(&made), "{made}");
        Ok(())
    });
}
