//! Times several ways of doing one thing against each other. It uses nothing but `api`, so that the benchmark of other
//! crates can include it.
//!
//! A round times a batch of calls of each way, and the order changes from round to round. Every rank writes its input
//! before each call, as a solver does: input that stays in the other cores' caches would hide the cost of moving it.
//! The clock runs only during the calls, and a batch takes as long as its slowest rank.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use crate::api::{self, MPI_COMM_WORLD};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SHORTEST_BATCH: Duration = Duration::from_millis(1);
/// Rounds go on until they have taken this long.
const TIME_FOR_A_CASE: Duration = Duration::from_millis(300);
const FEWEST_ROUNDS: usize = 11;
/// They end sooner if they have taken this long, as a library's calls can with more ranks than cores.
const LONGEST_CASE: Duration = Duration::from_secs(2);
/// Before the rounds each way makes this many calls, in which shared memory finds how it is fastest.
const FIRST_CALLS: usize = 10;

/// The buffers of one way.
pub trait State {
    fn input(&mut self) -> &mut [f64];
    /// What the last call has given this rank.
    fn output(&mut self) -> &[f64];
}

/// A way of doing the thing. Its calls are numbered, so that the ranks can take turns as the root.
pub trait Contender {
    fn state(&mut self) -> &mut dyn State;
    /// The time that this many calls take on this rank.
    fn time(&mut self, calls: usize) -> Result<Duration>;
}

pub fn contender<S: State + 'static>(
    state: S,
    call: impl FnMut(&mut S, usize) -> Result<()> + 'static,
) -> Box<dyn Contender> {
    Box::new((state, call))
}

impl<S: State, F: FnMut(&mut S, usize) -> Result<()>> Contender for (S, F) {
    fn state(&mut self) -> &mut dyn State {
        &mut self.0
    }

    fn time(&mut self, calls: usize) -> Result<Duration> {
        let (state, call) = self;
        let mut total = Duration::ZERO;
        for number in 0..calls {
            // A lone call keeps the input that it finds, so that results can be compared.
            if calls > 1 {
                black_box(state.input()).fill(number as f64);
            }
            let start = Instant::now();
            call(state, number)?;
            total += start.elapsed();
        }
        Ok(total)
    }
}

/// The seconds that a call takes in each round, which are the same on all ranks.
pub struct Times(Vec<f64>);

impl Times {
    pub fn median(&self) -> f64 {
        median(self.0.clone())
    }

    /// The median of these times divided by the other's in the same round.
    pub fn over(&self, other: &Self) -> f64 {
        median(self.0.iter().zip(&other.0).map(|(own, other)| own / other).collect())
    }
}

/// Collective over the world.
pub fn compare(contenders: &mut [Box<dyn Contender>]) -> Result<Vec<Times>> {
    for contender in contenders.iter_mut() {
        if batch(&mut **contender, 2)? * (FIRST_CALLS as f64) < LONGEST_CASE.as_secs_f64() {
            batch(&mut **contender, FIRST_CALLS)?;
        }
    }
    // An even number of calls gives both ranks of a pair their turn as the root.
    let mut calls = 2;
    while batch(&mut *contenders[0], calls)? * (calls as f64) < SHORTEST_BATCH.as_secs_f64() {
        calls *= 2;
    }
    let start = Instant::now();
    let mut times = Vec::from_iter(contenders.iter().map(|_| Times(Vec::new())));
    for round in 1.. {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            times[index].0.push(batch(&mut *contenders[index], calls)?);
        }
        let limit = if round < FEWEST_ROUNDS { LONGEST_CASE } else { TIME_FOR_A_CASE };
        if greatest(start.elapsed())? >= limit.as_secs_f64() {
            break;
        }
    }
    Ok(times)
}

/// The seconds that one call of a batch takes.
fn batch(contender: &mut dyn Contender, calls: usize) -> Result<f64> {
    // The ranks begin together.
    greatest(Duration::ZERO)?;
    Ok(greatest(contender.time(calls)?)? / calls as f64)
}

/// In seconds, over all ranks. It yields the core while it waits. Some libraries' blocking calls do not, and with more
/// ranks than cores a batch would then begin by waiting for a time slice to end.
fn greatest(own: Duration) -> Result<f64> {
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

/// The usual state: what a call sends, and where it receives.
pub struct Buffers {
    pub send: Vec<f64>,
    pub recv: Vec<f64>,
}

impl Buffers {
    pub fn new(send_len: usize, recv_len: usize) -> Self {
        Self { send: vec![0.0; send_len], recv: vec![0.0; recv_len] }
    }
}

impl State for Buffers {
    fn input(&mut self) -> &mut [f64] {
        &mut self.send
    }

    /// A broadcast has only `send`.
    fn output(&mut self) -> &[f64] {
        if self.recv.is_empty() { &self.send } else { &self.recv }
    }
}
