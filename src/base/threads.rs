//! The process's threads: starting one of the crate's own, and telling the program's from the others.

use std::ffi::c_long;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{fs, io, mem, ptr};

use super::ucx;

/// The name of the crate's own threads.
const NAME: &str = "cobre-mpi-own";

/// Whether the program had one thread when it initialised MPI, so that it can be told when that is its only one.
static IS_CERTAIN: AtomicBool = AtomicBool::new(false);

/// Starts a thread of the crate's own, which runs none of the program's code. Signals go to the other threads, since the
/// program may block one in all of its own and wait for it.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // With the box, std's code for starting a thread is compiled only once.
    spawn_boxed(Box::new(work))
}

fn spawn_boxed(work: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    // SAFETY: each set is filled before it is read. A new thread inherits the mask, and this one gets its own back.
    unsafe {
        let mut all = mem::zeroed();
        let mut own = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let thread = thread::Builder::new().name(NAME.into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        thread
    }
}

/// The ids of this process's threads. `None` where the system does not tell.
fn all() -> Option<Vec<u32>> {
    fs::read_dir("/proc/self/task").ok()?.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

pub(crate) fn own_id() -> Option<u32> {
    fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

fn not_the_programs() -> MutexGuard<'static, Vec<u32>> {
    static IDS: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    IDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes that the threads which exist now are not the program's, except for those in `kept`.
fn ignore_all_but(kept: &[u32]) {
    let ids = all().unwrap_or_default();
    not_the_programs().extend(ids.iter().filter(|id| !kept.contains(id)));
}

/// Notes that no other thread which exists now is the program's.
pub(crate) fn ignore_the_others() {
    ignore_all_but(own_id().as_slice());
}

/// Runs `start`, which initialises MPI, and takes the threads that appear meanwhile for the library's. If another of the
/// program's threads runs meanwhile, it could start some, so then none is taken for the library's.
pub(crate) fn noting_the_librarys<T>(start: impl FnOnce() -> T) -> T {
    let before = all().unwrap_or_default();
    let parked = look_at_parked(&before);
    let started = start();
    if parked.is_some() && parked == look_at_parked(&before) {
        ignore_all_but(&before);
    }
    IS_CERTAIN.store(before.len() == 1, Relaxed);
    started
}

/// How many threads the program has. `None` if that is not certain.
pub(crate) fn count_the_programs() -> Option<usize> {
    if !IS_CERTAIN.load(Relaxed) {
        return None;
    }
    Some(all()?.into_iter().filter(|id| is_the_programs(*id)).count())
}

fn read_of_thread(id: u32, file: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/self/task/{id}/{file}")).ok()
}

/// Whether a thread may run the program's code.
fn is_the_programs(id: u32) -> bool {
    if not_the_programs().contains(&id) {
        return false;
    }
    match read_of_thread(id, "comm").unwrap_or_default().trim() {
        NAME => false,
        // MVAPICH sets UCX up only when it first communicates.
        ucx::THREAD => !(ucx::is_loaded() && read_of_thread(id, "syscall").is_some_and(|call| waits_for_events(&call))),
        _ => true,
    }
}

/// Whether the program has no other thread that can run before this one wakes it. An idle pool's threads cannot. Where
/// the system does not tell, the answer is no.
pub(crate) fn others_are_parked() -> bool {
    others_are_parked_but(&[])
}

/// [`others_are_parked`], leaving these threads out of account.
pub(crate) fn others_are_parked_but(ignored: &[u32]) -> bool {
    // During one look, a thread may wake another that has already been seen.
    let look = || look_at_parked(&Vec::from_iter(all()?.into_iter().filter(|id| !ignored.contains(id))));
    let first = look();
    first.is_some() && first == look()
}

/// How often each of the program's other threads among these has run. `None` unless they are all parked.
fn look_at_parked(ids: &[u32]) -> Option<String> {
    let own = own_id()?;
    let mut switches = String::new();
    for &id in ids {
        let read = |file| read_of_thread(id, file);
        if id == own || !is_the_programs(id) {
            continue;
        }
        if !waits_without_timeout(&read("syscall")?) {
            return None;
        }
        switches.extend(read("status")?.lines().filter(|line| line.contains("ctxt_switches")));
    }
    Some(switches)
}

/// `call` has the number of a thread's system call, and then the arguments.
fn waits_without_timeout(call: &str) -> bool {
    let mut words = call.split(' ');
    words.next().is_some_and(|number| is_among(number, FUTEX)) && words.nth(3) == Some("0x0")
}

fn waits_for_events(call: &str) -> bool {
    call.split(' ').next().is_some_and(|number| is_among(number, EPOLL))
}

fn is_among(number: &str, calls: &[c_long]) -> bool {
    number.parse().is_ok_and(|number| calls.contains(&number))
}

cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", target_arch = "x86_64"))] {
        const FUTEX: &[c_long] = &[libc::SYS_futex];
        const EPOLL: &[c_long] = &[libc::SYS_epoll_wait, libc::SYS_epoll_pwait];
    } else if #[cfg(target_os = "linux")] {
        const FUTEX: &[c_long] = &[libc::SYS_futex];
        const EPOLL: &[c_long] = &[libc::SYS_epoll_pwait];
    } else {
        const FUTEX: &[c_long] = &[];
        const EPOLL: &[c_long] = &[];
    }
}
