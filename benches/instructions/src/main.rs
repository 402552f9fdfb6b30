//! Counts the instructions that each layer adds to the C call, and fails if one is over its budget. Run it with
//! `scripts/bench instructions [CASE...]`.
//!
//! The cases run in one process under callgrind, at `Funneled`, with four `f64` and every argument passed through
//! `black_box`. A cost is the difference between a long and a short loop, which cancels starting and stopping.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::fmt::Debug;
use std::hint::black_box as bb;
use std::mem::MaybeUninit;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use ferrompi::api::{self, MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request};
use ferrompi::ops::{RecvFrom, SendTo};
use ferrompi::{Communicator, Mpi, ReduceOp, ThreadLevel, library};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SHORT: u64 = 1_000;
const LONG: u64 = 11_000;

/// What the budgets were measured with.
const RECORDED_WITH: &str = "Rust 1.95 and MPICH 4.0.2 on x86-64";

struct Case {
    call: &'static str,
    /// Each layer over the C call.
    layers: &'static [&'static str],
    /// A layer of the linked build must add fewer instructions than this, which is what ferrompi 0.7 adds.
    limit: i64,
}

const CASES: &[Case] = &[
    Case { call: "allreduce", layers: &["api", "safe"], limit: 50 },
    Case { call: "barrier", layers: &["api", "safe"], limit: 19 },
    Case { call: "ping-pong", layers: &["safe"], limit: 128 },
    Case { call: "allgatherv", layers: &["api", "safe"], limit: 128 },
    Case { call: "exchange", layers: &["owned", "scoped", "ferrompi"], limit: 300 },
];

mod c {
    use super::*;

    type In = *const c_void;
    type Out = *mut c_void;
    type Ints = *const c_int;

    #[cfg(not(feature = "portable"))]
    pub use api::{MPI_COMM_WORLD, MPI_DOUBLE, MPI_STATUS_IGNORE, MPI_SUM};
    #[cfg(feature = "portable")]
    pub use mpich::*;

    /// The portable `api` has the standard ABI's constants, which a direct call cannot take.
    #[cfg(feature = "portable")]
    mod mpich {
        use std::mem::transmute;

        use ferrompi::api::{MPI_Comm, MPI_Datatype, MPI_Op, MPI_Status};

        // SAFETY: a handle is a `usize`.
        pub const MPI_COMM_WORLD: MPI_Comm = unsafe { transmute(0x4400_0000_usize) };
        // SAFETY: likewise.
        pub const MPI_DOUBLE: MPI_Datatype = unsafe { transmute(0x4c00_080b_usize) };
        // SAFETY: likewise.
        pub const MPI_SUM: MPI_Op = unsafe { transmute(0x5800_0003_usize) };
        pub const MPI_STATUS_IGNORE: *mut MPI_Status = std::ptr::without_provenance_mut(1);
    }

    #[cfg_attr(feature = "portable", link(name = "mpich"))]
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
        pub fn MPI_Send(_: In, _: c_int, _: MPI_Datatype, _: c_int, _: c_int, _: MPI_Comm) -> c_int;
        pub fn MPI_Recv(
            _: Out,
            _: c_int,
            _: MPI_Datatype,
            _: c_int,
            _: c_int,
            _: MPI_Comm,
            _: *mut api::MPI_Status,
        ) -> c_int;
        pub fn MPI_Get_count(_: *const api::MPI_Status, _: MPI_Datatype, _: *mut c_int) -> c_int;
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
fn repeat<E: Debug>(times: u64, mut call: impl FnMut() -> std::result::Result<(), E>) {
    for _ in 0..times {
        call().unwrap();
    }
}

#[inline(always)]
fn check(code: c_int) -> std::result::Result<(), c_int> {
    if code == 0 { Ok(()) } else { Err(code) }
}

/// Runs a blocking send to this rank itself, while C receives its four doubles.
#[inline(always)]
fn with_own_receive<R>(room: *mut c_void, send: impl FnOnce() -> R) -> R {
    let mut request = MaybeUninit::uninit();
    // SAFETY: the callers give room for four doubles, and the request is made before it is waited for.
    unsafe {
        c::MPI_Irecv(room, 4, c::MPI_DOUBLE, 0, 0, c::MPI_COMM_WORLD, request.as_mut_ptr());
        let sent = send();
        c::MPI_Wait(request.as_mut_ptr(), c::MPI_STATUS_IGNORE);
        sent
    }
}

/// Runs a blocking receive from this rank itself, while C sends it four doubles.
#[inline(always)]
fn with_own_send<R>(data: *const c_void, receive: impl FnOnce() -> R) -> R {
    let mut request = MaybeUninit::uninit();
    // SAFETY: the callers give four doubles, and the request is made before it is waited for.
    unsafe {
        c::MPI_Isend(data, 4, c::MPI_DOUBLE, 0, 0, c::MPI_COMM_WORLD, request.as_mut_ptr());
        let received = receive();
        c::MPI_Wait(request.as_mut_ptr(), c::MPI_STATUS_IGNORE);
        received
    }
}

type Owned = Box<[f64]>;

/// A receive, a send and two waits. C ignores the status, which the sound forms give.
#[inline(always)]
fn owned_exchange(world: &Communicator, buffers: &mut Option<(Owned, Owned)>) -> ferrompi::Result<()> {
    let (send, recv) = buffers.take().expect("the last round gave them back");
    let arriving = bb(world).start(RecvFrom::new(bb(recv), bb(0), bb(0)))?;
    let leaving = bb(world).start(SendTo::new(bb(send), bb(0), bb(0)))?;
    *buffers = Some((leaving.wait()?, arriving.wait()?.0));
    Ok(())
}

#[inline(always)]
fn scoped_exchange(world: &Communicator, send: &[f64], recv: &mut [f64]) -> ferrompi::Result<()> {
    ferrompi::scope(|s| {
        let arriving = s.start(bb(world), RecvFrom::new(bb(recv), bb(0), bb(0)))?;
        s.start(bb(world), SendTo::new(bb(send), bb(0), bb(0)))?.wait()?;
        arriving.wait().map(drop)
    })
}

#[inline(always)]
fn ferrompi_exchange(world: &Communicator, send: &[f64], recv: &mut [f64]) -> ferrompi::Result<()> {
    let arriving = bb(world).irecv(bb(recv), bb(0), bb(0))?;
    bb(world).isend(bb(send), bb(0), bb(0))?.wait()?;
    arriving.wait()
}

#[inline(never)]
fn run_loop(world: &Communicator, call: &str, layer: &str, times: u64) {
    let send = &[1.0_f64; 4][..];
    let recv = &mut [0.0_f64; 4][..];
    let counts = &[4][..];
    let displs = &[0][..];
    let from = send.as_ptr().cast();
    let to = recv.as_mut_ptr().cast();

    macro_rules! as_in_c {
        ($procedure:ident($($argument:expr),*)) => {
            if layer == "c" {
                use c::*;
                // SAFETY: MPI is running on this thread, and the arguments describe the arrays above.
                repeat(times, move || check(unsafe { $procedure($($argument),*) }))
            } else {
                use api::*;
                // SAFETY: the same.
                repeat(times, move || unsafe { $procedure($($argument),*) })
            }
        };
    }
    match (call, layer) {
        ("allreduce", "safe") => repeat(times, move || bb(world).allreduce(bb(send), bb(recv), bb(ReduceOp::Sum))),
        ("allreduce", "c" | "api") => {
            as_in_c!(MPI_Allreduce(bb(from), bb(to), bb(4), MPI_DOUBLE, bb(MPI_SUM), bb(MPI_COMM_WORLD)))
        }
        ("barrier", "safe") => repeat(times, move || bb(world).barrier()),
        ("barrier", "c" | "api") => as_in_c!(MPI_Barrier(bb(MPI_COMM_WORLD))),
        ("allgatherv", "safe") => {
            repeat(times, move || bb(world).allgatherv(bb(send), bb(recv), bb(counts), bb(displs)))
        }
        ("allgatherv", "c" | "api") => as_in_c!(MPI_Allgatherv(
            bb(from),
            bb(4),
            MPI_DOUBLE,
            bb(to),
            bb(counts.as_ptr()),
            bb(displs.as_ptr()),
            MPI_DOUBLE,
            bb(MPI_COMM_WORLD)
        )),
        ("ping-pong", "safe") => repeat(times, move || {
            with_own_receive(to, || bb(world).send(bb(send), bb(0), bb(0)))?;
            with_own_send(from, || bb(world).recv(bb(recv), bb(0), bb(0)).map(|status| _ = bb(status)))
        }),
        // SAFETY: as above.
        ("ping-pong", "c") => repeat(times, move || unsafe {
            use c::{MPI_COMM_WORLD as WORLD, MPI_DOUBLE};
            with_own_receive(to, || check(c::MPI_Send(bb(from), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(WORLD))))?;
            with_own_send(from, || {
                // `recv` gives the message's length, so C asks for it too.
                let mut status = MaybeUninit::uninit();
                check(c::MPI_Recv(bb(to), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(WORLD), status.as_mut_ptr()))?;
                check(c::MPI_Get_count(status.as_ptr(), MPI_DOUBLE, &mut 0))
            })
        }),
        ("exchange", "owned") => {
            let mut buffers = Some((Box::from(send), Box::from(&*recv)));
            repeat(times, move || owned_exchange(world, &mut buffers))
        }
        ("exchange", "scoped") => repeat(times, move || scoped_exchange(world, send, recv)),
        ("exchange", "ferrompi") => repeat(times, move || ferrompi_exchange(world, send, recv)),
        // SAFETY: as above. Each request is made before it is waited for.
        ("exchange", "c") => repeat(times, move || unsafe {
            use c::{MPI_COMM_WORLD, MPI_DOUBLE, MPI_STATUS_IGNORE};
            let mut arriving = MaybeUninit::uninit();
            let mut leaving = MaybeUninit::uninit();
            let world = MPI_COMM_WORLD;
            check(c::MPI_Irecv(bb(to), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(world), arriving.as_mut_ptr()))?;
            check(c::MPI_Isend(bb(from), bb(4), MPI_DOUBLE, bb(0), bb(0), bb(world), leaving.as_mut_ptr()))?;
            check(c::MPI_Wait(leaving.as_mut_ptr(), MPI_STATUS_IGNORE))?;
            check(c::MPI_Wait(arriving.as_mut_ptr(), MPI_STATUS_IGNORE))
        }),
        _ => panic!("there is no loop for {call} in the layer {layer}"),
    }
}

/// On entering this function, callgrind writes what it has counted to the next numbered file, and starts again at 0.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn end_of_loop() {
    bb(());
}

/// One loop, whose instructions callgrind counts apart from the others'.
#[derive(PartialEq)]
struct Loop {
    call: &'static str,
    layer: &'static str,
    times: u64,
}

/// The loops of the cases, in the order in which they run.
fn loops_of(cases: &[&Case]) -> Vec<Loop> {
    let mut loops = Vec::new();
    for case in cases {
        for &layer in ["c"].iter().chain(case.layers) {
            // The first loop takes what happens only once, such as binding symbols, and its count is not used.
            for times in [SHORT / 2, SHORT, LONG] {
                loops.push(Loop { call: case.call, layer, times });
            }
        }
    }
    loops
}

fn run_loops(loops: &[Loop]) -> Result<()> {
    let mpi = Mpi::init_thread(ThreadLevel::Funneled)?;
    let world = mpi.world();
    assert_eq!(world.size(), 1);
    for each in loops {
        run_loop(&world, each.call, each.layer, each.times);
        end_of_loop();
    }
    Ok(())
}

/// The instructions that each loop took.
struct Counts(Vec<(Loop, u64)>);

impl Counts {
    /// Runs this program again under callgrind.
    fn measure(cases: &[&Case]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let profile = folder.path().join("profile");
        let mut callgrind = Command::new("timeout");
        callgrind.args(["120", "valgrind", "--quiet", "--tool=callgrind", "--dump-before=end_of_loop"]);
        callgrind.arg(format!("--callgrind-out-file={}", profile.display()));
        callgrind.arg(env::current_exe()?).arg("--run-loops").args(cases.iter().map(|case| case.call));
        let output = callgrind.output()?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(format!("callgrind ended with {}\n{complaint}", output.status).into());
        }

        let mut counts = Vec::new();
        for (number, each) in (1..).zip(loops_of(cases)) {
            counts.push((each, total_in(&profile.with_extension(format!("{number}")))?));
        }
        Ok(Self(counts))
    }

    fn of(&self, wanted: Loop) -> f64 {
        let (_, count) = self.0.iter().find(|(each, _)| *each == wanted).expect("every loop was counted");
        *count as f64
    }

    fn per_call(&self, call: &'static str, layer: &'static str) -> Result<i64> {
        let short = self.of(Loop { call, layer, times: SHORT });
        let long = self.of(Loop { call, layer, times: LONG });
        let per_call = ((long - short) / (LONG - SHORT) as f64).round() as i64;
        // A count of nothing would be within every budget.
        if per_call <= 0 {
            return Err(format!("callgrind counted {per_call} instructions for {call} in the layer {layer}").into());
        }
        Ok(per_call)
    }
}

fn total_in(profile: &Path) -> Result<u64> {
    let text = fs::read_to_string(profile).map_err(|error| format!("{}: {error}", profile.display()))?;
    let total = text.lines().find_map(|line| line.strip_prefix("summary: ")).ok_or("callgrind gave no total")?;
    Ok(total.parse()?)
}

/// The cases with these names, or all if there are no names.
fn cases_named(names: &[&String]) -> Result<Vec<&'static Case>> {
    if names.is_empty() {
        return Ok(CASES.iter().collect());
    }
    let mut cases = Vec::new();
    for name in names {
        let Some(case) = CASES.iter().find(|case| case.call == *name) else {
            let known = Vec::from_iter(CASES.iter().map(|case| case.call));
            return Err(format!("no case is named '{name}'. Choose from: {}", known.join(" ")).into());
        };
        cases.push(case);
    }
    Ok(cases)
}

fn check_budgets(cases: &[&Case]) -> Result<()> {
    let build = if cfg!(feature = "portable") { "portable" } else { "linked" };
    println!("Instructions for each call of the {build} build, on {}", library::loaded());
    let counts = Counts::measure(cases)?;
    let mut excesses = String::new();
    for &&Case { call, layers, limit } in cases {
        let in_c = counts.per_call(call, "c")?;
        print!("{call:<12} C {in_c:>5}");
        for layer in layers {
            let added = counts.per_call(call, layer)? - in_c;
            print!("   {layer} {added:<+4}");
            if added >= limit && !cfg!(feature = "portable") {
                excesses += &format!("{call}: {layer} adds {added} instructions, but must add fewer than {limit}.\n");
            }
        }
        println!();
    }
    if excesses.is_empty() {
        return Ok(());
    }
    let advice = format!(
        "Counts depend on the compiler's version, and the budgets are for {RECORDED_WITH}. If yours differs, compare \
         with the commit before your change."
    );
    Err((excesses + &advice).into())
}

fn run() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let names = Vec::from_iter(arguments.iter().filter(|word| *word != "--run-loops"));
    let cases = cases_named(&names)?;
    if names.len() < arguments.len() { run_loops(&loops_of(&cases)) } else { check_budgets(&cases) }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
