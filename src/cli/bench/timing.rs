//! Times two ways of making a collective against each other. It uses nothing but `api`, so that the benchmark of other
//! crates can include it.
//!
//! A round times a batch of calls of each way, and the order changes from round to round. Every rank writes its input
//! before each call, as a solver does: input that stays in the other cores' caches would hide the cost of moving it.
//! The clock runs only during the calls, and a batch takes as long as its slowest rank.

use std::thread;
use std::time::{Duration, Instant};

use crate::api::{self, MPI_COMM_WORLD};

const SHORTEST_BATCH: Duration = Duration::from_millis(1);
/// Rounds go on until they have taken this long.
const TIME_FOR_A_CASE: Duration = Duration::from_millis(400);
const FEWEST_ROUNDS: usize = 11;
/// They end sooner if they have taken this long, as a library's calls can with more ranks than cores.
const LONGEST_CASE: Duration = Duration::from_secs(2);

/// A collective's buffers.
pub trait Case {
    /// Writes new input for the next call.
    fn prepare(&mut self);
}

/// Medians over the rounds, which are the same on all ranks.
pub struct Timing {
    pub plain_seconds: f64,
    pub rival_seconds: f64,
    /// Of the plain call's time to the rival's, in the same round.
    pub ratio: f64,
}

/// Collective over the world.
pub fn compare<C: Case, E: From<api::Error>>(
    case: &mut C,
    mut plain: impl FnMut(&mut C) -> Result<(), E>,
    mut rival: impl FnMut(&mut C) -> Result<(), E>,
) -> Result<Timing, E> {
    // An even number of calls gives both ranks of a pair their turn as the root.
    let mut calls = 2;
    time(case, calls, &mut rival)?;
    time(case, calls, &mut plain)?;
    while time(case, calls, &mut plain)? * f64::from(calls) < SHORTEST_BATCH.as_secs_f64() {
        calls *= 2;
    }
    let start = Instant::now();
    let mut plain_times = Vec::new();
    let mut rival_times = Vec::new();
    loop {
        if plain_times.len().is_multiple_of(2) {
            plain_times.push(time(case, calls, &mut plain)?);
            rival_times.push(time(case, calls, &mut rival)?);
        } else {
            rival_times.push(time(case, calls, &mut rival)?);
            plain_times.push(time(case, calls, &mut plain)?);
        }
        let limit = if plain_times.len() < FEWEST_ROUNDS { LONGEST_CASE } else { TIME_FOR_A_CASE };
        if greatest(start.elapsed())? >= limit.as_secs_f64() {
            break;
        }
    }
    let ratios = plain_times.iter().zip(&rival_times).map(|(plain, rival)| plain / rival).collect();
    Ok(Timing { ratio: median(ratios), plain_seconds: median(plain_times), rival_seconds: median(rival_times) })
}

/// The seconds that one call of a batch takes.
#[inline(never)]
fn time<C: Case, E: From<api::Error>>(
    case: &mut C,
    calls: u32,
    call: &mut impl FnMut(&mut C) -> Result<(), E>,
) -> Result<f64, E> {
    // The ranks begin together.
    greatest(Duration::ZERO)?;
    let mut total = Duration::ZERO;
    for _ in 0..calls {
        case.prepare();
        let start = Instant::now();
        call(case)?;
        total += start.elapsed();
    }
    Ok(greatest(total)? / f64::from(calls))
}

/// In seconds, over all ranks. It yields the core while it waits. Some libraries' blocking calls do not, and with more
/// ranks than cores a batch would then begin by waiting for a time slice to end.
fn greatest(own: Duration) -> Result<f64, api::Error> {
    let mut seconds = own.as_secs_f64();
    let buffer = (&raw mut seconds).cast();
    let mut request = api::MPI_REQUEST_NULL;
    let mut is_complete = 0;
    // SAFETY: MPI is running on this thread, and the buffer is one double that outlives the request.
    unsafe {
        api::MPI_Iallreduce(api::MPI_IN_PLACE, buffer, 1, api::MPI_DOUBLE, api::MPI_MAX, MPI_COMM_WORLD, &mut request)?;
        loop {
            api::MPI_Test(&mut request, &mut is_complete, api::MPI_STATUS_IGNORE)?;
            if is_complete != 0 {
                return Ok(seconds);
            }
            thread::yield_now();
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
