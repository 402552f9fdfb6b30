//! Comparing the ranks' calls. Whatever those are, each rank first posts the same `MPI_Ialltoall`, so these match.

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::{Pod, Zeroable};

use super::{Call, Verb, watch};
use crate::api::{self, MPI_BYTE, MPI_Request, MPI_STATUS_IGNORE};
use crate::lifecycle::{self, Pass};
use crate::{Communicator, Error, MpiErrorClass, Result};

const NAME: &str = "checked mode";
/// No more ranks' calls than this are named.
const MOST_NAMED: usize = 4;

/// What one rank tells another.
#[derive(Clone, Copy)]
#[repr(C)]
struct Record {
    /// The elements that it sends to that rank.
    count: u64,
    /// A checksum of all that it sends, less one of all that it expects. Those of all ranks add up to 0.
    balance: u64,
    /// Of the whole text.
    digest: u64,
    is_started: u8,
    /// The start of its call's text, padded with zeros.
    text: [u8; 167],
}

// SAFETY: integers with no padding.
unsafe impl Zeroable for Record {}
// SAFETY: as above.
unsafe impl Pod for Record {}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// It must not be dropped while its request is under way.
pub(crate) struct Comparison {
    pub(crate) request: MPI_Request,
    comm: Communicator,
    call: Call,
    _sent: Vec<Record>,
    received: Vec<Record>,
}

/// Those of started operations that failed their own checks.
fn abandoned() -> MutexGuard<'static, Vec<Comparison>> {
    static ABANDONED: Mutex<Vec<Comparison>> = Mutex::new(Vec::new());
    ABANDONED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// This thread may call MPI.
pub(crate) unsafe fn finish_abandoned() {
    let all = mem::take(&mut *abandoned());
    // SAFETY: as for this function.
    all.into_iter().for_each(|mut comparison| _ = unsafe { api::MPI_Wait(&mut comparison.request, MPI_STATUS_IGNORE) });
}

impl Comparison {
    pub(crate) fn post(comm: &Communicator, call: Call) -> Result<Self> {
        let _pass = Pass::to_finish()?;
        let me = comm.rank();
        let text = call.to_string();
        let edge = |from: i32, to: i32, count: usize| if count == 0 { 0 } else { digest((from, to, count)) };
        let sent = call.sent.iter().map(|(to, count)| edge(me, *to, *count));
        let expected = call.expected.iter().map(|(from, count)| edge(*from, me, *count).wrapping_neg());
        let downwards =
            call.downwards.iter().map(|&(peer, out, into)| edge(me, peer, out).wrapping_sub(edge(peer, me, into)));
        let balance = sent.chain(expected).chain(downwards).fold(0, u64::wrapping_add);
        let mut record = Record {
            balance,
            digest: digest(&text),
            is_started: (call.verb == Verb::Started).into(),
            ..Record::zeroed()
        };
        record.text.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);

        let sent = Vec::from_iter(
            (0..comm.size()).map(|to| Record { count: *call.sent.get(&to).unwrap_or(&0) as u64, ..record }),
        );
        let mut received = sent.clone();
        let mut request = api::MPI_REQUEST_NULL;
        let len = size_of::<Record>() as c_int;
        // SAFETY: inside the gate, with a record for each rank on both sides, which the result keeps.
        unsafe {
            api::MPI_Ialltoall(
                sent.as_ptr().cast(),
                len,
                MPI_BYTE,
                received.as_mut_ptr().cast(),
                len,
                MPI_BYTE,
                comm.as_raw(),
                &mut request,
            )
        }?;
        Ok(Self { request, comm: comm.clone(), call, _sent: sent, received })
    }

    /// For a started operation, which does not wait for the other ranks even if it has failed its own checks.
    pub(crate) fn unless_faulty(self) -> Result<Self> {
        let Some(fault) = self.call.fault.clone() else { return Ok(self) };
        abandoned().push(self);
        Err(fault)
    }

    pub(super) fn wait(mut self) -> Result<()> {
        let _watch = watch(|| self.call.to_string());
        let Ok(_pass) = Pass::to_finish() else {
            mem::forget(self);
            return Err(Error::Finalized);
        };
        // SAFETY: inside the gate, with a live request.
        unsafe { api::MPI_Wait(&mut self.request, MPI_STATUS_IGNORE) }?;
        // A rank that has started its operation has posted it too, so the communicator is of no more use.
        if self.call.fault.is_none() && self.received.iter().any(|record| record.is_started != 0) {
            self.abort_on_a_mismatch();
        }
        let mismatch =
            self.different_calls().or_else(|| self.is_unbalanced().then(|| self.first_ranks_different_count()));
        self.call
            .fault
            .or(mismatch.map(|problem| Error::invalid(MpiErrorClass::Arg, NAME, problem)))
            .map_or(Ok(()), Err)
    }

    /// Its request is complete.
    pub(crate) fn abort_on_a_mismatch(&self) {
        let counts = || self.different_count().unwrap_or_else(|| self.some_count());
        if let Some(problem) = self.different_calls().or_else(|| self.is_unbalanced().then(counts)) {
            lifecycle::abort(1, Some(&format_args!("{NAME}: {problem}")));
        }
    }

    /// Names the first rank that made each call.
    fn different_calls(&self) -> Option<String> {
        let mut kinds = Vec::<(usize, &Record)>::new();
        for (rank, record) in self.received.iter().enumerate() {
            if kinds.len() < MOST_NAMED && kinds.iter().all(|(_, kind)| kind.digest != record.digest) {
                kinds.push((rank, record));
            }
        }
        let name = |(rank, record): &(usize, &Record)| format!("rank {rank} {}", api::text_of(&record.text));
        (kinds.len() > 1).then(|| Vec::from_iter(kinds.iter().map(name)).join(", "))
    }

    fn is_unbalanced(&self) -> bool {
        self.received.iter().fold(0_u64, |sum, record| sum.wrapping_add(record.balance)) != 0
    }

    fn some_count(&self) -> String {
        format!("the ranks {}, with counts that do not match", self.call)
    }

    /// Only the receiver knows.
    fn different_count(&self) -> Option<String> {
        let me = self.comm.rank();
        let call = &self.call;
        (0..).zip(&self.received).find_map(|(from, Record { count, .. })| {
            let expected = *call.expected.get(&from).unwrap_or(&0) as u64;
            (*count != expected).then(|| {
                format!("the ranks {call}, and rank {from} sends {count} to rank {me}, which expects {expected}")
            })
        })
    }

    /// Collective.
    fn first_ranks_different_count(&self) -> String {
        const LEN: usize = 256;
        let mut own = self.different_count().unwrap_or_default().into_bytes();
        own.resize(LEN, 0);
        let mut all = vec![0_u8; LEN * self.received.len()];
        // SAFETY: inside the gate, with buffers as they are described.
        let _ = unsafe {
            api::MPI_Allgather(
                own.as_ptr().cast(),
                LEN as _,
                MPI_BYTE,
                all.as_mut_ptr().cast(),
                LEN as _,
                MPI_BYTE,
                self.comm.as_raw(),
            )
        };
        all.chunks(LEN).find(|text| text[0] != 0).map_or_else(|| self.some_count(), api::text_of)
    }
}
