//! The `cobre-mpi` command.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cobre_mpi::library::{self, Defect, Vendor};
use cobre_mpi::testing::{self, Job};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_cobre-mpi");

fn own_launcher() -> &'static str {
    library::launcher().to_str().unwrap()
}

fn doctor(job: Job, status: i32, arguments: &[&str]) -> Value {
    let job = job.time_limit(Duration::from_secs(120)).expect_status(status);
    let output = job.run_program([&[PROGRAM, "doctor", "--json"], arguments].concat()).remove(0);
    serde_json::from_str(&output).expect(&output)
}

fn with_launcher(launcher: &str, seconds: &str, status: i32, text: &str) -> Value {
    let report = doctor(Job::without_launcher().env("MPIEXEC", launcher), status, &["--time-limit", seconds]);
    assert!(report["problems"][0]["text"].as_str().unwrap().contains(text), "{report:#}");
    assert_eq!(report["launcher"]["recommended"], own_launcher());
    report
}

/// The defects that the doctor's probes show on a library. They are those of docs/libraries.md that have a probe,
/// except that the probes miss `NullPeerRequest` on MPICH 3.4 and Intel MPI 2021.11, `RepeatedNeighbor` on MVAPICH,
/// `PartialElement` on MPICH 4.0, where it shows in a job of one rank, and `DisconnectAfterProbe`, which needs a
/// network.
fn defects_on_record(library: &str) -> Option<&'static str> {
    Some(match library {
        "Open MPI 4.1.4" => {
            "CompareAndSwapCrash EmptyBufferAddress GroupTagClash PersistentLeak RepeatedNeighbor ShortAccumulate \
             TypesPastTheEnd UnalignedWindow"
        }
        "Open MPI 5.0.11" => "EmptyBufferAddress GroupTagClash PersistentLeak RepeatedNeighbor ShortAccumulate",
        "MPICH 3.4.3" => "EmptyReceive RepeatedNeighbor",
        "MPICH 4.0.2" => {
            "InPlaceReduce LoneAllgatherv MisplacedWindow NeighborDegrees NullPeerRequest PassiveNeedsTarget \
             PersistentGather PersistentScatter RepeatedNeighbor SpawnFails UnsignedMinMax"
        }
        "MPICH 5.0.2" => "",
        "MVAPICH 4.1" => "EmptyAllreduce PartialElement PersistentScatter",
        "Intel MPI 2021.11" => "RepeatedNeighbor SpawnFails",
        "Intel MPI 2021.17" => "PersistentGather PersistentOrder PersistentScatter RepeatedNeighbor SpawnFails",
        _ => return None,
    })
}

#[test]
fn alone_it_launches_a_job_and_shows_the_defects_that_the_table_expects() {
    let report = doctor(Job::without_launcher(), 0, &[]);
    let job = &report["job"];
    let library = library::loaded().to_string();
    assert_eq!([&report["library"]["loaded"], &report["launcher"]["matches"]], [&json!(library), &json!(true)]);
    assert_eq!([&job["size"], &job["thread_level"]], [&json!(2), &json!("Multiple")]);
    let fields = Vec::from_iter(job.as_object().unwrap().keys());
    assert_eq!(fields, ["features", "hosts", "links", "size", "thread_level"]);
    assert!(job["links"][0]["latency_seconds"].as_f64() > Some(0.0));
    let large_counts = if library::has_large_counts() { "native" } else { "emulated" };
    assert_eq!(job["features"][0], json!({ "name": "large_counts", "provision": large_counts }));

    let defects = report["defects"].as_array().unwrap();
    assert_eq!(defects.len(), Defect::ALL.len());
    assert_eq!(defects.iter().filter(|defect| defect["shown"].is_null()).count(), 9, "{report:#}");
    let mut shown = BTreeSet::new();
    for defect in defects.iter().filter(|defect| defect["shown"] == true) {
        assert_eq!(defect["assumed"], true, "{defect:#}");
        shown.insert(defect["name"].as_str().unwrap());
    }
    let Some(expected) = defects_on_record(&library) else {
        return testing::skip(&format!("the defects of {library} are not on record"));
    };
    // Whether this shows depends on the processor's vector instructions.
    shown.remove("NarrowSumSaturates");
    assert_eq!(shown, BTreeSet::from_iter(expected.split_whitespace()));
}

#[test]
fn under_a_launcher_it_reports_once_on_that_job() {
    let report = doctor(Job::on(&[3]), 0, &[]);
    assert_eq!([&report["job"]["size"], &report["launcher"]["matches"]], [&json!(3), &json!(true)]);
    assert_eq!(report["job"]["hosts"][0]["ranks"][1]["rank"], 1);
    let warnings = report["warnings"].as_array().expect("a list of warnings");
    assert!(!warnings.iter().any(|warning| warning.to_string().contains("probed")), "{report:#}");
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_it_reports_each_host_and_a_link_to_another() {
    let job = doctor(Job::on(&[6]), 0, &[])["job"].take();
    let list = |name: &str| job[name].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(list("hosts").map(|host| host["ranks"].as_array().unwrap().len())), [2, 1, 3]);
    assert_eq!(Vec::from_iter(list("links").map(|link| &link["same_host"])), [true, false]);
}

#[test]
fn another_librarys_launcher_is_a_problem_and_the_right_one_is_named() {
    let other = if library::loaded().vendor() == Vendor::OpenMpi { "mpiexec.mpich" } else { "mpiexec.openmpi" };
    if Command::new(other).arg("--version").output().is_err() {
        return testing::skip(&format!("{other} is not installed"));
    }
    // Left to itself, the portable build would take that launcher's library.
    let job = Job::without_launcher().env("COBRE_MPI_LIBRARY", library::loaded().file().unwrap());
    let job = job.time_limit(Duration::from_secs(120)).expect_failure(own_launcher());
    let output = job.run_program([other, "-n", "2", PROGRAM, "doctor"]).remove(0);
    assert_eq!((output.matches("Built for").count(), output.matches("Problem: ").count()), (1, 1), "{output}");
}

#[test]
fn a_launcher_that_starts_separate_jobs_has_its_exit_code() {
    assert_eq!(with_launcher(r#"sh -c 'shift; exec "$@"'"#, "8", 4, "separate jobs")["launcher"]["matches"], false);
}

#[test]
fn a_launcher_that_starts_too_many_ranks_has_its_exit_code() {
    let labelled = format!(r#"sh -c 'shift; "{}" -n 3 "$@" | sed "s/^/0: /"'"#, own_launcher());
    with_launcher(&labelled, "8", 4, "started 3 ranks, not 2");
}

#[test]
fn a_launcher_that_hangs_or_is_missing_has_its_exit_code() {
    with_launcher("sh -c 'echo no route >&2; sleep 600'", "2", 5, "hung for 2s while being launched.\n    | no route");
    with_launcher("/no/such/mpiexec", "2", 5, "cannot start: /no/such/mpiexec");
}

#[test]
fn what_it_has_found_is_printed_even_if_the_job_is_ended_under_it() {
    // The launcher kills the doctor, as one does when the library aborts the job that the doctor is a rank of.
    let job = Job::without_launcher().env("MPIEXEC", "sh -c 'kill -KILL $PPID'").expect_failure("Built for");
    assert!(job.run_program([PROGRAM, "doctor"]).remove(0).contains("Loaded"));
}

#[test]
fn a_loaded_library_of_another_family_has_its_exit_code() {
    let is_open_mpi = library::loaded().vendor() == Vendor::OpenMpi;
    let other =
        Path::new("/usr/lib/x86_64-linux-gnu").join(if is_open_mpi { "libmpich.so.12" } else { "libmpi.so.40" });
    if !other.exists() {
        return testing::skip(&format!("{} is not installed", other.display()));
    }
    let job = Job::without_launcher().env("COBRE_MPI_LIBRARY", library::loaded().file().unwrap());
    let report = doctor(job.env("LD_PRELOAD", other), 3, &[]);
    let expected = if cfg!(portable) { "already loaded another MPI" } else { "Check LD_LIBRARY_PATH" };
    assert!(report["problems"][0]["text"].as_str().unwrap().contains(expected), "{report:#}");
}

#[test]
fn api_lists_what_matches_in_any_letter_case() {
    let api = |arguments: &[&str]| {
        let output = Command::new(PROGRAM).arg("api").args(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(api(&[]).1.lines().count(), 690);
    assert_eq!(api(&[" mpi_WTICK "]), (0, "MPI_Wtick  native\n".into()));
    assert_eq!(api(&["no such thing"]), (1, String::new()));
    let provision = if library::has_large_counts() { "native" } else { "narrowed" };
    let listed: Value = serde_json::from_str(&api(&["mpi_iallr*_c", "--json"]).1).unwrap();
    assert_eq!(listed, json!([{ "name": "MPI_Iallreduce_c", "provision": provision, "since": "4.0" }]));
}

#[test]
fn each_line_of_standard_error_is_one_write_so_that_ranks_do_not_mix_theirs() {
    for (pattern, start) in [("MPI_Init", "Built for "), ("nothing", "cobre-mpi: ")] {
        // Such a socket keeps the writes apart.
        let (ours, theirs) = UnixDatagram::pair().unwrap();
        Command::new(PROGRAM).args(["api", pattern]).stderr(OwnedFd::from(theirs)).output().unwrap();
        ours.set_nonblocking(true).unwrap();
        let mut buffer = [0; 4096];
        let mut writes = Vec::new();
        while let Ok(len) = ours.recv(&mut buffer) {
            writes.push(String::from_utf8_lossy(&buffer[..len]).into_owned());
        }
        assert!(writes.iter().all(|text| text.ends_with('\n')), "{writes:?}");
        assert!(writes.iter().any(|text| text.starts_with(start)), "{writes:?}");
    }
}

#[test]
fn bench_times_the_chosen_collectives_and_recommends_a_setting() {
    let job = Job::on(&[2]).env("COBRE_MPI_ACCELERATE", "0").expect_output("broadcast of 8 B: ");
    let output =
        job.time_limit(Duration::from_secs(180)).run_program([PROGRAM, "bench", "--json", "Bcast,barrier"]).remove(0);
    let report: Value = serde_json::from_str(&output).expect(&output);
    assert_eq!((&report["ranks"], &report["nodes"]), (&json!(2), &json!(1)));
    let [broadcast, barrier] = &report["collectives"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((&broadcast["name"], &barrier["name"]), (&json!("broadcast"), &json!("barrier")));
    let sizes = broadcast["sizes"].as_array().unwrap();
    let all = [8, 120, 2_400, 48_000, 800_000, 16_000_000];
    assert_eq!(Vec::from_iter(sizes.iter().map(|size| &size["bytes"])), all[..sizes.len()]);
    // It leaves out the larger sizes once a call takes a quarter of a second, as one may on a busy machine.
    assert!(sizes.len() == all.len() || sizes.last().unwrap()["plain_seconds"].as_f64() > Some(0.25), "{report:#}");
    assert!(sizes.iter().all(|size| size["ratio"].as_f64().unwrap() > 0.0));
    assert!(["0", "broadcast", "barrier", "broadcast,barrier"].contains(&report["recommended"].as_str().unwrap()));

    let table = Job::on(&[2]).run_program([PROGRAM, "bench", "barrier"]).remove(0);
    assert!(table.lines().last().unwrap().starts_with("Recommended: COBRE_MPI_ACCELERATE="), "{table}");
}

#[test]
fn bench_says_what_is_wrong_with_one_rank_or_an_unknown_collective() {
    Job::without_launcher().expect_failure("needs two ranks or more").run_program([PROGRAM, "bench"]);
    Job::without_launcher()
        .expect_status(2)
        .expect_output("choose from allreduce")
        .run_program([PROGRAM, "bench", "send"]);
}
