//! Counts the instructions that each layer adds to the C call. Run it with `scripts/bench instructions`.
//!
//! Each case runs under callgrind on one rank at `Funneled`, with four `f64` and every argument passed through
//! `black_box`. Its cost is the difference between a long and a short loop, which cancels starting and stopping.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::hint::black_box as bb;
use std::mem::MaybeUninit;
use std::process::{Command, ExitCode};
use std::{env, fs};

use cobre_mpi::api::{self, MPI_COMM_WORLD, MPI_Comm, MPI_DOUBLE, MPI_Datatype, MPI_Op, MPI_Request, MPI_SUM};
use cobre_mpi::backend::{self, Communicator as _};
use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::{Communicator, FerrompiBackend, Mpi, ReduceOp, ThreadLevel, library};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SHORT: u64 = 1_000;
const LONG: u64 = 101_000;

/// A layer over the C call, and the most that it may add.
type Layer = (&'static str, Option<i64>);

const CASES: &[(&str, &[Layer])] = &[
    ("allreduce", &[("api", Some(3)), ("safe", Some(25)), ("backend", None)]),
    ("barrier", &[("api", Some(3)), ("safe", Some(10)), ("backend", None)]),
    ("allgatherv", &[("api", Some(3)), ("safe", Some(64)), ("backend", None)]),
    ("exchange", &[("owned", Some(150)), ("scoped", Some(150)), ("ferrompi", Some(150))]),
];

mod c {
    use super::*;

    type In = *const c_void;
    type Out = *mut c_void;
    type Ints = *const c_int;

    unsafe extern "C" {
        pub fn MPI_Irecv(
            _: Out,
            _: c_int,
            _: MPI_Datatype,
            _: c_int,
            _: c_int,
            _: MPI_Comm,
            _: *mut MPI_Request,
        ) -> c_int;
        pub fn MPI_Isend(
            _: In,
            _: c_int,
            _: MPI_Datatype,
            _: c_int,
            _: c_int,
            _: MPI_Comm,
            _: *mut MPI_Request,
        ) -> c_int;
        pub fn MPI_Wait(_: *mut MPI_Request, _: *mut api::MPI_Status) -> c_int;
        pub fn MPI_Allreduce(_: In, _: Out, _: c_int, _: MPI_Datatype, _: MPI_Op, _: MPI_Comm) -> c_int;
        pub fn MPI_Barrier(_: MPI_Comm) -> c_int;
        pub fn MPI_Allgatherv(
            _: In,
            _: c_int,
            _: MPI_Datatype,
            _: Out,
            _: Ints,
            _: Ints,
            _: MPI_Datatype,
            _: MPI_Comm,
        ) -> c_int;
    }
}

#[inline(never)]
fn repeat(times: u64, mut call: impl FnMut() -> bool) {
    (0..times).for_each(|_| assert!(call()));
}

type Owned = Box<[f64]>;

/// A receive, a send and two waits. C ignores the status, which the sound forms give.
#[inline(always)]
fn owned_exchange(world: &Communicator, buffers: &mut Option<(Owned, Owned)>) -> cobre_mpi::Result<()> {
    let (send, recv) = buffers.take().expect("the last round gave them back");
    let arriving = bb(world).start(RecvFrom::new(bb(recv), bb(0), bb(0)))?;
    let leaving = bb(world).start(SendTo::new(bb(send), bb(0), bb(0)))?;
    *buffers = Some((leaving.wait()?, arriving.wait()?.0));
    Ok(())
}

#[inline(always)]
fn scoped_exchange(world: &Communicator, send: &[f64], recv: &mut [f64]) -> cobre_mpi::Result<()> {
    cobre_mpi::scope(|s| {
        let arriving = s.start(bb(world), RecvFrom::new(bb(recv), bb(0), bb(0)))?;
        s.start(bb(world), SendTo::new(bb(send), bb(0), bb(0)))?.wait()?;
        arriving.wait().map(drop)
    })
}

#[inline(always)]
fn ferrompi_exchange(world: &Communicator, send: &[f64], recv: &mut [f64]) -> cobre_mpi::Result<()> {
    let arriving = bb(world).irecv(bb(recv), bb(0), bb(0))?;
    bb(world).isend(bb(send), bb(0), bb(0))?.wait()?;
    arriving.wait()
}

fn run_case(call: &str, layer: &str, times: u64) -> Result<()> {
    let mpi = Mpi::init_thread(ThreadLevel::Funneled)?;
    let world = &mpi.world();
    assert_eq!(world.size(), 1);
    let backend = &FerrompiBackend::with_allreduce_route(mpi.world(), backend::AllreduceRoute::Blocking)?;
    let (send, recv) = (&[1.0_f64; 4][..], &mut [0.0_f64; 4][..]);
    let (counts, displs) = (&[4][..], &[0][..]);
    let (from, to) = (send.as_ptr().cast(), recv.as_mut_ptr().cast());

    macro_rules! as_in_c {
        ($procedure:ident($($argument:expr),*)) => {
            if layer == "c" {
                // SAFETY: MPI is running on this thread, and the arguments describe the arrays above.
                repeat(times, move || unsafe { c::$procedure($($argument),*) } == 0)
            } else {
                // SAFETY: the same.
                repeat(times, move || unsafe { api::$procedure($($argument),*) }.is_ok())
            }
        };
    }
    match (call, layer) {
        ("allreduce", "safe") => {
            repeat(times, move || bb(world).allreduce(bb(send), bb(recv), bb(ReduceOp::Sum)).is_ok())
        }
        ("allreduce", "backend") => {
            repeat(times, move || bb(backend).allreduce(bb(send), bb(recv), bb(backend::ReduceOp::Sum)).is_ok())
        }
        ("allreduce", _) => {
            as_in_c!(MPI_Allreduce(bb(from), bb(to), bb(4), MPI_DOUBLE, bb(MPI_SUM), bb(MPI_COMM_WORLD)))
        }
        ("barrier", "safe") => repeat(times, move || bb(world).barrier().is_ok()),
        ("barrier", "backend") => repeat(times, move || bb(backend).barrier().is_ok()),
        ("barrier", _) => as_in_c!(MPI_Barrier(bb(MPI_COMM_WORLD))),
        ("allgatherv", "safe") => {
            repeat(times, move || bb(world).allgatherv(bb(send), bb(recv), bb(counts), bb(displs)).is_ok())
        }
        ("allgatherv", "backend") => {
            repeat(times, move || bb(backend).allgatherv(bb(send), bb(recv), bb(&[4][..]), bb(&[0][..])).is_ok())
        }
        ("allgatherv", _) => as_in_c!(MPI_Allgatherv(
            bb(from),
            bb(4),
            MPI_DOUBLE,
            bb(to),
            bb(counts.as_ptr()),
            bb(displs.as_ptr()),
            MPI_DOUBLE,
            bb(MPI_COMM_WORLD)
        )),
        ("exchange", "owned") => {
            let mut buffers = Some((Box::from(send), Box::from(&*recv)));
            repeat(times, move || owned_exchange(world, &mut buffers).is_ok())
        }
        ("exchange", "scoped") => repeat(times, move || scoped_exchange(world, send, recv).is_ok()),
        ("exchange", "ferrompi") => repeat(times, move || ferrompi_exchange(world, send, recv).is_ok()),
        // SAFETY: as above. Each request is made before it is waited for.
        ("exchange", _) => repeat(times, move || unsafe {
            let [mut arriving, mut leaving] = [MaybeUninit::uninit(); 2];
            c::MPI_Irecv(bb(to), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(MPI_COMM_WORLD), arriving.as_mut_ptr()) == 0
                && c::MPI_Isend(bb(from), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(MPI_COMM_WORLD), leaving.as_mut_ptr())
                    == 0
                && c::MPI_Wait(leaving.as_mut_ptr(), api::MPI_STATUS_IGNORE) == 0
                && c::MPI_Wait(arriving.as_mut_ptr(), api::MPI_STATUS_IGNORE) == 0
        }),
        _ => return Err(format!("there is no case {call}").into()),
    }
    Ok(())
}

fn count(call: &str, layer: &str, times: u64) -> Result<f64> {
    let profile = tempfile::NamedTempFile::new()?;
    let mut callgrind = Command::new("timeout");
    callgrind.args(["120", "valgrind", "--quiet", "--tool=callgrind"]);
    callgrind.arg(format!("--callgrind-out-file={}", profile.path().display()));
    let output = callgrind.arg(env::current_exe()?).args(["--case", call, layer, &times.to_string()]).output()?;
    if !output.status.success() {
        return Err(format!("{call} {layer}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into());
    }
    let profile = fs::read_to_string(profile)?;
    Ok(profile.lines().find_map(|line| line.strip_prefix("summary: ")).ok_or("callgrind gave no total")?.parse()?)
}

fn per_call(call: &str, layer: &str) -> Result<i64> {
    Ok(((count(call, layer, LONG)? - count(call, layer, SHORT)?) / (LONG - SHORT) as f64).round() as i64)
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--case", call, layer, times] => return run_case(call, layer, times.parse()?).map(|()| ExitCode::SUCCESS),
        // `cargo test --all-targets` runs benchmarks too, unoptimised and without this flag.
        arguments if !arguments.contains(&"--bench") => return Ok(ExitCode::SUCCESS),
        _ => println!("Instructions for each call, on {}", library::loaded()),
    }
    let mut verdict = ExitCode::SUCCESS;
    for (call, layers) in CASES.iter().filter(|case| arguments.iter().all(|word| word == "--bench" || word == case.0)) {
        let in_c = per_call(call, "c")?;
        print!("{call:<12} C {in_c:>5}");
        for &(layer, budget) in *layers {
            let added = per_call(call, layer)? - in_c;
            print!("   {layer} {added:<+4}");
            if let Some(budget) = budget.filter(|&budget| added > budget) {
                print!(" OVER the budget of {budget}");
                verdict = ExitCode::FAILURE;
            }
        }
        println!();
    }
    Ok(verdict)
}
