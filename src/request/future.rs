//! Awaiting a request. MPI cannot say when one is complete, so a timer has the future test it again and again.

use std::pin::Pin;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::outcome::Outcome;
use super::pending::Pending;
use super::raw::RawRequest;
use crate::base::backoff::Backoff;
use crate::diagnostics::{self};
use crate::error::Result;
use crate::lifecycle::current::Site;

/// A shorter pause is not worth a sleep. The future then only lets the executor's other tasks have their turn.
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
/// A library may take only one step in each test.
const TESTS_PER_POLL: usize = 4;
/// A long message moves in steps, each of which may need a test on both ranks. Libraries move about this much in one.
const BYTES_PER_STEP: usize = 128 << 10;

/// What `.await` makes of a [`Pending`] that owns its buffers. It gives what [`Pending::wait`] gives.
///
/// ```
/// use cobre_mpi::ops::RecvVec;
///
/// async fn next_job(world: &cobre_mpi::Communicator) -> cobre_mpi::Result<Vec<f64>> {
///     let (values, _status) = world.start(RecvVec::new(0, 7))?.await?;
///     Ok(values)
/// }
/// ```
///
/// It works on any executor, and calls `MPI_Test` on the thread that polls it. So with an executor that moves tasks
/// between threads, ask for [`ThreadLevel::Serialized`](crate::ThreadLevel) or more. Between tests it sleeps for up to
/// 10 ms, so that its sleeps add about 3% to the wait. A long message needs many tests, so its sleeps are shorter.
///
/// Dropping it is dropping the request: see [`Owned`](super::Owned). A receive then takes no message with it, so it
/// can lose a `select!` or run out of time, and be started again.
#[must_use = "a future does nothing unless it is awaited"]
pub struct PendingFuture<T> {
    pending: Option<Pending<T>>,
    backoff: Backoff,
    /// Where it is awaited.
    site: Site,
}

/// MPI points into the buffers, which stay put when the request moves.
impl<T> Unpin for PendingFuture<T> {}

impl<T: Outcome> IntoFuture for Pending<T> {
    type Output = Result<T>;
    type IntoFuture = PendingFuture<T>;

    #[track_caller]
    fn into_future(self) -> PendingFuture<T> {
        PendingFuture { pending: Some(self), backoff: Backoff::new(), site: diagnostics::caller() }
    }
}

impl<T: Outcome> Future for PendingFuture<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let mut pending = self.pending.take().expect("a future is not polled once it is ready");
        for _ in 0..TESTS_PER_POLL {
            if pending.advance("await", self.site, RawRequest::test)? {
                return Poll::Ready(pending.wait());
            }
        }
        // MPI does not say whether a test has moved data, so each pause must be short enough to come between steps.
        let steps = pending.request().bytes().div_ceil(BYTES_PER_STEP);
        self.pending = Some(pending);
        wake_after(self.backoff.pause(steps), context.waker());
        Poll::Pending
    }
}

impl<T> fmt::Debug for PendingFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingFuture").finish_non_exhaustive()
    }
}

/// The futures that sleep. All are woken at the earliest of their times, so many cost no more sleeps than one.
struct Sleepers {
    wakers: Vec<Waker>,
    until: Option<Instant>,
}

static HAS_CHANGED: Condvar = Condvar::new();

#[inline]
fn sleepers() -> MutexGuard<'static, Sleepers> {
    static SLEEPERS: Mutex<Sleepers> = Mutex::new(Sleepers { wakers: Vec::new(), until: None });
    SLEEPERS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn wake_after(pause: Duration, waker: &Waker) {
    static HAS_TIMER: LazyLock<bool> =
        LazyLock::new(|| thread::Builder::new().name("mpi-timer".into()).spawn(wake_sleepers).is_ok());
    if pause < SHORTEST_SLEEP || !*HAS_TIMER {
        return waker.wake_by_ref();
    }
    let time = Instant::now() + pause;
    let waker = waker.clone();
    let mut sleepers = sleepers();
    sleepers.wakers.push(waker);
    if sleepers.until.is_none_or(|until| time < until) {
        sleepers.until = Some(time);
        HAS_CHANGED.notify_one();
    }
}

/// The timer's thread. It makes no MPI call.
#[inline]
fn wake_sleepers() {
    loop {
        let mut sleepers = sleepers();
        match sleepers.until.map(|until| until.saturating_duration_since(Instant::now())) {
            None => drop(HAS_CHANGED.wait(sleepers)),
            Some(Duration::ZERO) => {
                sleepers.until = None;
                let wakers = mem::take(&mut sleepers.wakers);
                // An executor may poll as it is woken.
                drop(sleepers);
                wakers.into_iter().for_each(Waker::wake);
            }
            Some(left) => drop(HAS_CHANGED.wait_timeout(sleepers, left)),
        }
    }
}
