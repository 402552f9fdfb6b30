//! An allreduce in which no rank can count on another to combine a share, so that each reads every rank's values.

use super::reducing::fits_a_chunk;
use crate::base::copy::Byte;
use crate::comm::Communicator;
use crate::data::{Combiner, Operands, Span};
use crate::engine::description::Description;
use crate::error::Result;
use crate::request::Kind;
use crate::shared_memory::{Fold, Scratch};

/// That pays if a rank reads at most this many bytes, with a cache line at least from each other rank. Two ranks read no
/// more than they would by sharing.
const MOST_BYTES_READ: usize = 32 << 10;
const CACHE_LINE: usize = 64;

/// Whether every rank can read what each other one gives to this collective. All ranks get the same answer.
#[inline]
pub(super) fn all_can_read_all(comm: &Communicator, description: &Description<'_>) -> bool {
    let others = comm.size_usize() - 1;
    let is_short = others == 1 || description.recv.len.max(CACHE_LINE).saturating_mul(others) <= MOST_BYTES_READ;
    is_short && (description.kind != Kind::Allreduce || fits_a_chunk(description.element))
}

pub(super) struct Combination {
    rank: usize,
    size: usize,
    send: Option<Span<u8>>,
    recv: Span<u8>,
    combiner: Combiner,
    element_size: usize,
    scratch: Scratch,
}

impl Combination {
    /// `None` unless the collective is an allreduce.
    #[inline]
    pub(super) fn of(comm: &Communicator, description: &Description<'_>) -> Result<Option<Self>> {
        let Description { kind: Kind::Allreduce, send, recv, element, op, .. } = *description else { return Ok(None) };
        Ok(Some(Self {
            rank: comm.rank_usize(),
            size: comm.size_usize(),
            send,
            recv,
            combiner: Combiner::new(op)?,
            element_size: element.size,
            scratch: Scratch::default(),
        }))
    }

    /// Puts the result in its place.
    ///
    /// # Safety
    /// `input_of` gives an aligned copy of each rank's input. The description's buffers and its closure are live, and
    /// nothing else uses them.
    #[inline]
    pub(super) unsafe fn finish<'a>(&mut self, input_of: impl Fn(usize) -> &'a [Byte]) {
        let Self { rank, size, send, recv, ref combiner, element_size, ref mut scratch } = *self;
        // SAFETY: the operands are whole, aligned elements that some rank has written.
        let combine = |earlier: &[Byte], later: &[Byte], result: &mut [Byte]| unsafe {
            combiner.combine(Operands { earlier, later, result }, element_size);
        };
        // SAFETY: the caller vouches for the buffers.
        let (own, result) = unsafe { (send.map(|send| send.bytes()), recv.bytes_mut()) };
        let values = |each| own.filter(|_| each == rank).unwrap_or_else(|| input_of(each));
        Fold { element_size, combine: &combine }.all(size, values, result, scratch);
    }
}
