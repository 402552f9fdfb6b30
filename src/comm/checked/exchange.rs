//! Comparing the ranks' calls. Whatever those are, each rank first starts the same `MPI_Ialltoall`, so these match.

use std::ffi::c_int;

use bytemuck::{Pod, Zeroable};

use super::signature::{Mode, Signature};
use crate::api::{self, MPI_BYTE, MPI_Request, MPI_STATUS_IGNORE};
use crate::base::digest;
use crate::comm::communicator::Communicator;
use crate::diagnostics::{self, Identity, Tracked, hangs, ranks};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, Task};

const NAME: &str = "checked mode";
/// No more ranks' calls than this are named.
const MOST_NAMED: usize = 4;
/// A long text leaves this many bytes of a record to the place.
const LONGEST_PLACE: usize = 32;

/// What one rank tells another.
#[derive(Clone, Copy)]
#[repr(C)]
struct Record {
    /// The number of elements that the rank sends to the other.
    count: u64,
    /// See [`balance`].
    balance: u64,
    /// The digest of the signature's whole text.
    digest: u64,
    is_nonblocking: u8,
    /// The start of the signature's text, a zero, and as much as fits of the end of the call's place. Zeros follow.
    text: [u8; 167],
}

// SAFETY: integers with no padding.
unsafe impl Zeroable for Record {}
// SAFETY: integers with no padding.
unsafe impl Pod for Record {}

impl Record {
    fn write(&mut self, text: &str, place: &str) {
        let text = &text.as_bytes()[..text.len().min(self.text.len() - 1 - place.len().min(LONGEST_PLACE))];
        let place = &place.as_bytes()[place.len().saturating_sub(self.text.len() - 1 - text.len())..];
        for (slot, byte) in self.text.iter_mut().zip([text, place].join(&0)) {
            *slot = byte;
        }
    }

    fn place(&self) -> String {
        String::from_utf8_lossy(self.text.split(|byte| *byte == 0).nth(1).unwrap_or_default()).into()
    }
}

/// A checksum of all that a rank sends, less one of all that it expects. If all counts match, the balances of all
/// ranks add up to 0.
fn balance(rank: i32, signature: &Signature) -> u64 {
    let checksum = |from: i32, to: i32, count: usize| {
        if count == 0 { 0 } else { digest::of_numbers([from as usize, to as usize, count]) }
    };
    let mut balance = 0_u64;
    for (to, &count) in (0..).zip(&signature.sent) {
        balance = balance.wrapping_add(checksum(rank, to, count));
    }
    for (from, &count) in (0..).zip(&signature.expected) {
        balance = balance.wrapping_sub(checksum(from, rank, count));
    }
    for block in &signature.downwards {
        balance = balance.wrapping_add(checksum(rank, block.peer, block.sent));
        balance = balance.wrapping_sub(checksum(block.peer, rank, block.expected));
    }
    balance
}

/// The ranks telling each other their signatures. It must not be dropped while its request is under way.
pub(crate) struct SignatureExchange {
    pub(crate) request: MPI_Request,
    /// Which of the communicator's collectives it is.
    pub(crate) number: u64,
    comm: Communicator,
    signature: Signature,
    _sent: Vec<Record>,
    received: Vec<Record>,
}

/// For the exchange of a nonblocking operation that has failed its own checks.
impl Task for SignatureExchange {
    fn name(&self) -> &'static str {
        self.signature.name
    }

    fn advance(&mut self, guard: &CallGuard) -> bool {
        self.test(guard).is_some()
    }
}

impl SignatureExchange {
    pub(crate) fn start(_: &CallGuard, comm: &Communicator, signature: Signature) -> Result<Self> {
        const LEN: c_int = size_of::<Record>() as c_int;
        let comm = comm.with_all_ranks()?;
        let text = signature.to_string();
        let mut record = Record {
            balance: balance(comm.rank(), &signature),
            digest: digest::of_text(&text),
            is_nonblocking: (signature.mode == Mode::Nonblocking).into(),
            ..Record::zeroed()
        };
        record.write(&text, &diagnostics::place_of_call());
        let record_for = |peer| Record { count: *signature.sent.get(peer).unwrap_or(&0) as u64, ..record };
        let sent = Vec::from_iter((0..comm.size_usize()).map(record_for));
        let mut received = sent.clone();
        let mut request = api::MPI_REQUEST_NULL;
        let send = sent.as_ptr().cast();
        let recv = received.as_mut_ptr().cast();
        // SAFETY: both buffers have a record for each rank, and the result keeps them.
        unsafe { api::MPI_Ialltoall(send, LEN, MPI_BYTE, recv, LEN, MPI_BYTE, comm.as_raw(), &mut request) }?;
        let number = comm.identity.as_deref().map_or(0, Identity::count_begun);
        Ok(Self { request, number, comm: comm.clone(), signature, _sent: sent, received })
    }

    /// For a nonblocking operation, which does not wait for the other ranks even if it has failed its own checks.
    pub(crate) fn unless_failed(self, guard: &CallGuard) -> Result<Self> {
        let Some(error) = self.signature.error.clone() else { return Ok(self) };
        lifecycle::finish_in_background(guard, self);
        Err(error)
    }

    /// Waits for the other ranks' signatures. The error is this rank's own, or else a mismatch.
    pub(crate) fn wait(mut self, guard: &CallGuard) -> Result<()> {
        let track = |identity| Tracked::collective(self.signature.name, identity, self.number);
        let mut tracked = self.comm.identity.as_ref().map(track);
        let serial = tracked.as_mut().map(|tracked| tracked.begin(guard));
        hangs::wait_for(guard, [serial], || self.test(guard))?;
        drop(tracked);
        // A rank with a nonblocking operation has already started it, so the communicator is of no more use.
        if self.signature.error.is_none() && self.received.iter().any(|record| record.is_nonblocking != 0) {
            self.abort_on_a_mismatch();
        }
        let mut mismatch = self.different_calls();
        if mismatch.is_none() && self.is_unbalanced() {
            mismatch = Some(self.first_ranks_different_count(guard));
        }
        let mismatch = mismatch.map(|problem| self.with_places(&problem));
        match (self.signature.error, mismatch) {
            (Some(error), _) => Err(error),
            (None, Some(problem)) => Err(Error::invalid(MpiErrorClass::Arg, NAME, problem)),
            (None, None) => Ok(()),
        }
    }

    /// `None` while the request is under way.
    fn test(&mut self, _: &CallGuard) -> Option<Result<(), api::Error>> {
        let mut is_complete = 0;
        // SAFETY: a live request, which is complete if the call fails.
        let called = unsafe { api::MPI_Test(&mut self.request, &mut is_complete, MPI_STATUS_IGNORE) };
        (called.is_err() || is_complete != 0).then_some(called)
    }

    /// Adds where the ranks have made their calls.
    fn with_places(&self, problem: &str) -> String {
        let mut groups = Vec::<(String, Vec<i32>)>::new();
        for (rank, record) in (0..).zip(&self.received) {
            let place = record.place();
            if let Some((_, ranks)) = groups.iter_mut().find(|(other, _)| *other == place) {
                ranks.push(rank);
            } else if groups.len() < MOST_NAMED {
                groups.push((place, vec![rank]));
            }
        }
        let places = groups.into_iter().map(|(place, all)| format!("{} at {place}", ranks(all)));
        format!("{problem} ({})", Vec::from_iter(places).join("; "))
    }

    /// For an exchange whose request is complete.
    pub(crate) fn abort_on_a_mismatch(&self) {
        let mut mismatch = self.different_calls();
        if mismatch.is_none() && self.is_unbalanced() {
            mismatch = Some(self.different_count().unwrap_or_else(|| self.some_count()));
        }
        if let Some(problem) = mismatch {
            lifecycle::abort(1, Some(&format_args!("{NAME}: {}", self.with_places(&problem))));
        }
    }

    /// If the calls differ, names the first rank that made each.
    fn different_calls(&self) -> Option<String> {
        let mut digests = Vec::new();
        let mut calls = Vec::new();
        for (rank, record) in self.received.iter().enumerate() {
            if digests.len() < MOST_NAMED && !digests.contains(&record.digest) {
                digests.push(record.digest);
                calls.push(format!("rank {rank} {}", api::text_of(&record.text)));
            }
        }
        if calls.len() > 1 { Some(calls.join(", ")) } else { None }
    }

    fn is_unbalanced(&self) -> bool {
        self.received.iter().map(|record| record.balance).fold(0, u64::wrapping_add) != 0
    }

    fn some_count(&self) -> String {
        format!("the ranks {}, with counts that do not match", self.signature)
    }

    /// A count that this rank does not expect. Only the receiver knows.
    fn different_count(&self) -> Option<String> {
        let rank = self.comm.rank();
        let call = &self.signature;
        for (from, Record { count, .. }) in self.received.iter().enumerate() {
            let expected = *call.expected.get(from).unwrap_or(&0) as u64;
            if *count != expected {
                return Some(format!(
                    "the ranks {call}, and rank {from} sends {count} to rank {rank}, which expects {expected}"
                ));
            }
        }
        None
    }

    /// [`Self::different_count`] on the first rank that has one. Collective.
    fn first_ranks_different_count(&self, _: &CallGuard) -> String {
        const LEN: c_int = 256;
        let mut own = self.different_count().unwrap_or_default().into_bytes();
        own.resize(LEN as usize, 0);
        let mut all = vec![0_u8; own.len() * self.received.len()];
        let send = own.as_ptr().cast();
        let recv = all.as_mut_ptr().cast();
        // SAFETY: `own` is one text, and `all` has room for one from each rank.
        let _ = unsafe { api::MPI_Allgather(send, LEN, MPI_BYTE, recv, LEN, MPI_BYTE, self.comm.as_raw()) };
        match all.chunks(own.len()).find(|text| text[0] != 0) {
            Some(text) => api::text_of(text),
            None => self.some_count(),
        }
    }
}
