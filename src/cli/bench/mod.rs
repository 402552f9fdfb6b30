//! `cobre-mpi bench`: the accelerated collectives against the library's own, on the user's ranks.

mod buffers;
mod report;
mod timing;

use std::hint::black_box;

use buffers::{Buffers, SIZES};
use report::{Cell, Report, Row};
use timing::Case;

use super::error::Result;
use super::output::{Format, print};
use crate::base::stderr::say;
use crate::base::{copy, json};
use crate::comm::Communicator;
use crate::comm::acceleration::{Collective, Collectives};
use crate::data::ReduceOp;
use crate::init::Mpi;
use crate::lifecycle::ThreadLevel;
use crate::{error, library};

/// A size is left out if its buffer would be longer than this, as a gather's is on many ranks.
const LONGEST_BUFFER: usize = 128 << 20;
/// The larger sizes are left out once a plain call takes this long, as it may with more ranks than cores.
const LONGEST_CALL_SECONDS: f64 = 0.25;
/// From this size on, the time is compared with that of copying.
const LONG: usize = 1 << 20;

pub(super) fn parse_collective(name: &str) -> std::result::Result<Collective, String> {
    Collective::from_name(name)
        .ok_or_else(|| format!("choose from {}", Collective::ALL.map(Collective::name).join(", ")))
}

/// Times the chosen collectives, or all if there are none, and returns the exit code.
pub(super) fn run(chosen: &[Collective], format: Format) -> Result<u8> {
    Mpi::run(ThreadLevel::Single, |mpi| {
        let world = mpi.world().plain();
        if world.size() == 1 {
            return Err("bench needs two ranks or more. Start it as you start your program, such as with \
                        `mpiexec -n 4 cobre-mpi bench`."
                .into());
        }
        let report = measure_all(&world, chosen)?;
        if world.rank() == 0 {
            match format {
                Format::Json => print(&json::indented(&report))?,
                Format::Text => print(&report.text())?,
            }
        }
        Ok(0)
    })
}

fn measure_all(world: &Communicator, chosen: &[Collective]) -> Result<Report> {
    if cfg!(debug_assertions) && world.rank() == 0 {
        say("warning: this is a debug build, whose times mean nothing. Build it with --release.");
    }
    let fast = world.accelerate(Collectives::ALL)?;
    let mut rows = Vec::new();
    for collective in Collective::ALL {
        if fast.is_accelerated() && (chosen.is_empty() || chosen.contains(&collective)) {
            rows.push(measure_sizes(&fast, collective)?);
        }
    }
    let is_leader = world.split_shared()?.rank() == 0;
    Ok(Report {
        library: library::loaded().to_string(),
        ranks: world.size(),
        nodes: world.allreduce_scalar(i32::from(is_leader), ReduceOp::Sum)?,
        recommended: report::recommend(&rows).to_string(),
        collectives: rows,
    })
}

fn measure_sizes(fast: &Communicator, collective: Collective) -> Result<Row> {
    let ranks = fast.size() as usize;
    let (sent_blocks, received_blocks) = match collective {
        Collective::Allreduce | Collective::Reduce => (1, 1),
        Collective::Broadcast | Collective::Barrier => (1, 0),
        Collective::Allgather | Collective::Allgatherv => (1, ranks),
        Collective::Alltoall => (ranks, ranks),
    };
    let sizes = if collective == Collective::Barrier { &[0][..] } else { &SIZES };
    let mut cells = Vec::new();
    for &bytes in sizes.iter().filter(|bytes| **bytes * received_blocks <= LONGEST_BUFFER) {
        let mut buffers = Buffers::new(bytes, sent_blocks, received_blocks, fast.rank(), fast.size());
        let cell = measure(fast, collective, bytes, &mut buffers)?;
        if fast.rank() == 0 {
            let plain = cell.plain_seconds * 1e6;
            let accelerated = cell.accelerated_seconds * 1e6;
            let size = report::size_name(bytes);
            let name = collective.name();
            say(format_args!("{name} of {size}: {plain:.2} µs plain, {accelerated:.2} µs accelerated"));
        }
        let is_slow = cell.plain_seconds > LONGEST_CALL_SECONDS;
        cells.push(cell);
        if is_slow {
            break;
        }
    }
    Ok(Row::new(collective, cells))
}

fn measure(fast: &Communicator, collective: Collective, bytes: usize, buffers: &mut Buffers) -> Result<Cell> {
    let plain = |buffers: &mut Buffers| plain_call(collective, buffers);
    let accelerated = |buffers: &mut Buffers| accelerated_call(fast, collective, buffers);
    if result_of(buffers, plain)? != result_of(buffers, accelerated)? {
        return Err(format!("the two ways of {} give different results for {bytes} bytes", collective.name()).into());
    }
    let timing = timing::compare(buffers, plain, accelerated)?;
    let share_of_copying = if bytes >= LONG {
        let mut copied = Buffers::new(bytes.max(size_of_val(&*buffers.recv)), 1, 1, fast.rank(), 1);
        Some(seconds_to_copy(&mut copied)? / timing.rival_seconds)
    } else {
        None
    };
    let timing::Timing { plain_seconds, rival_seconds, ratio } = timing;
    Ok(Cell { bytes, plain_seconds, accelerated_seconds: rival_seconds, ratio, share_of_copying })
}

/// What the buffers hold after a first call.
fn result_of(buffers: &mut Buffers, call: impl Fn(&mut Buffers) -> error::Result<()>) -> Result<[Vec<f64>; 2]> {
    buffers.calls = 0;
    buffers.recv.fill(0.0);
    buffers.prepare();
    call(buffers)?;
    Ok([buffers.send.clone(), buffers.recv.clone()])
}

/// How long a rank takes to copy `send` to `recv`, in the faster of two ways, while all the others do so too.
fn seconds_to_copy(buffers: &mut Buffers) -> error::Result<f64> {
    let by_memcpy = |buffers: &mut Buffers| {
        black_box(&mut buffers.recv).copy_from_slice(&buffers.send);
        Ok(())
    };
    let by_our_copy = |buffers: &mut Buffers| {
        copy::block(&buffers.send, black_box(&mut buffers.recv));
        error::Result::<()>::Ok(())
    };
    let timing = timing::compare(buffers, by_memcpy, by_our_copy)?;
    Ok(timing.plain_seconds.min(timing.rival_seconds))
}

fn plain_call(collective: Collective, buffers: &mut Buffers) -> error::Result<()> {
    Ok(match collective {
        Collective::Allreduce => buffers.plain_allreduce(),
        Collective::Reduce => buffers.plain_reduce(),
        Collective::Broadcast => buffers.plain_broadcast(),
        Collective::Allgather => buffers.plain_allgather(),
        Collective::Allgatherv => buffers.plain_allgatherv(),
        Collective::Alltoall => buffers.plain_alltoall(),
        Collective::Barrier => buffers.plain_barrier(),
    }?)
}

fn accelerated_call(fast: &Communicator, collective: Collective, buffers: &mut Buffers) -> error::Result<()> {
    let root = buffers.root();
    let Buffers { send, recv, counts, displs, .. } = buffers;
    match collective {
        Collective::Allreduce => fast.allreduce(send, recv, ReduceOp::Sum),
        Collective::Reduce => fast.reduce(send, recv, ReduceOp::Sum, root),
        Collective::Broadcast => fast.broadcast(send, root),
        Collective::Allgather => fast.allgather(send, recv),
        Collective::Allgatherv => fast.allgatherv(send, recv, counts, displs),
        Collective::Alltoall => fast.alltoall(send, recv),
        Collective::Barrier => fast.barrier(),
    }
}
