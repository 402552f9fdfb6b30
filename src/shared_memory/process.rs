//! Reading another rank's own memory through the kernel, which takes one copy where the ring takes two.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::process;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::words::{self, WORD};
use crate::base::copy::Byte;

/// How the others find a rank's process. In another container the same id may name another process, so they first look
/// there for a random number.
#[repr(C)]
pub(super) struct Process {
    id: AtomicU64,
    proof: AtomicU64,
    address_of_proof: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Untried,
    Allowed,
    Refused,
}

pub(super) struct Reader {
    proof: Box<u64>,
    /// To each rank.
    access: Vec<Cell<Access>>,
}

impl Reader {
    pub(super) fn new(ranks: usize) -> Self {
        let proof = Box::new(RandomState::new().hash_one(process::id()));
        Self { proof, access: vec![Cell::new(Access::Untried); ranks] }
    }

    /// This rank's first stamp orders these stores.
    pub(super) fn introduce(&self, own: &Process) {
        own.id.store(process::id().into(), Relaxed);
        own.proof.store(*self.proof, Relaxed);
        own.address_of_proof.store((&raw const *self.proof).expose_provenance(), Relaxed);
    }

    /// Whether it has filled `to`. After one refusal it asks the system no more.
    pub(super) fn read(&self, rank: usize, process: &Process, address: usize, to: &mut [Byte]) -> bool {
        let id = process.id.load(Relaxed);
        let has_the_proof = || {
            let mut found = [Byte::new(0); WORD];
            let is_read = read(id, process.address_of_proof.load(Relaxed), &mut found);
            // SAFETY: the bytes were initialised before.
            is_read && unsafe { words::get(&found, 0) } == process.proof.load(Relaxed)
        };
        let may_try = match self.access[rank].get() {
            Access::Untried => has_the_proof(),
            access => access == Access::Allowed,
        };
        let is_read = may_try && read(id, address, to);
        self.access[rank].set(if is_read { Access::Allowed } else { Access::Refused });
        is_read
    }
}

#[cfg(target_os = "linux")]
fn read(process: u64, mut address: usize, mut to: &mut [Byte]) -> bool {
    // One call moves at most 2 GiB.
    while !to.is_empty() {
        let local = libc::iovec { iov_base: to.as_mut_ptr().cast(), iov_len: to.len() };
        let remote = libc::iovec { iov_base: std::ptr::with_exposed_provenance_mut(address), iov_len: to.len() };
        // SAFETY: it writes only `to`, and the kernel checks the other address.
        let count = unsafe { libc::process_vm_readv(process as libc::pid_t, &local, 1, &remote, 1, 0) };
        if count <= 0 {
            return false;
        }
        address += count as usize;
        to = &mut to[count as usize..];
    }
    true
}

#[cfg(not(target_os = "linux"))]
fn read(_: u64, _: usize, _: &mut [Byte]) -> bool {
    false
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_only_has_the_same_id_is_not_read() {
    let introduced = |reader: &Reader| {
        let process = Process { id: 0.into(), proof: 0.into(), address_of_proof: 0.into() };
        reader.introduce(&process);
        process
    };
    let reader = Reader::new(2);
    let data = 7_u64;
    let address = (&raw const data).expose_provenance();
    let mut found = [Byte::new(0); WORD];

    let stranger = introduced(&reader);
    stranger.proof.fetch_add(1, Relaxed);
    assert!(!reader.read(0, &stranger, address, &mut found));
    // SAFETY: the bytes are initialised.
    assert_eq!(unsafe { words::get(&found, 0) }, 0);

    assert!(reader.read(1, &introduced(&reader), address, &mut found));
    // SAFETY: likewise.
    assert_eq!(unsafe { words::get(&found, 0) }, 7);
}
