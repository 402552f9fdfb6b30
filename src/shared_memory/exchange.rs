//! Moving any blocks between the ranks: gathers, scatters, alltoalls and the collectives among neighbours.
//!
//! A rank's outgoing blocks, one after another, are its stream. In the first round it puts out a note with the stream's
//! length and the number of blocks, and a packet with where each block but the first begins. A short stream is in the
//! packet too, and a tiny packet is in the note. If any stream is long, the ranks go on in one of three [ways](Way).

use std::ops::Range;

use super::Member;
use super::pieces::one_way_step;
use super::ring::{Awaited, Disagreement, Host, Label, Ring};
#[cfg(doc)]
use super::ways::Way;
use super::ways::{Class, magnitude};
use super::words::{self, WORD};
use crate::base::copy::{self, Byte};

/// A packet of this many blocks still fits a slot.
pub(crate) const MOST_BLOCKS: usize = 1 << 12;
/// The bits of a note's first word that count the blocks. The others are the stream's length.
const COUNT_BITS: u32 = 13;

/// Which ranks send and which receive, so that none waits longer than it must.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Flow {
    #[default]
    Any,
    FromRoot(usize),
    /// If the blocks are not known to be equal, only the root can tell the others whether one is long.
    ToRoot {
        root: usize,
        are_equal: bool,
    },
}

/// A block that is longer than its place. It is left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Overflow {
    pub(crate) rank: usize,
    pub(crate) sent: usize,
    pub(crate) room: usize,
}

struct Incoming {
    rank: usize,
    /// Which of that rank's outgoing blocks it is.
    index: usize,
    place: Range<usize>,
    /// What is still to come after the first round, in that rank's stream.
    in_stream: Range<usize>,
}

/// One rank's blocks, in bytes. Those that it sends lie in `send`, or in `recv` if there is no `send`. No place that it
/// receives into overlaps them.
#[derive(Default)]
pub(crate) struct Exchange {
    flow: Flow,
    outgoing: Vec<Range<usize>>,
    incoming: Vec<Incoming>,
    /// What goes from `send` to this rank's own `recv`, and where to.
    own: Vec<(Range<usize>, usize)>,
    /// How much of each of those has been copied.
    own_copied: usize,
    stream_len: usize,
    /// With a root, the longest stream, as the root expects it.
    longest: usize,
    /// Whether a block is not exactly as long as its place.
    is_inexact: bool,
    pub(crate) overflow: Option<Overflow>,
}

impl Exchange {
    /// Forgets the last exchange's blocks.
    #[inline]
    pub(crate) fn reset(&mut self, flow: Flow) {
        self.flow = flow;
        self.outgoing.clear();
        self.incoming.clear();
        self.own.clear();
        self.own_copied = 0;
        self.stream_len = 0;
        self.is_inexact = false;
        self.overflow = None;
    }

    /// Any number of ranks may receive the block.
    #[inline]
    pub(crate) fn send(&mut self, block: Range<usize>) {
        self.stream_len += block.len();
        self.outgoing.push(block);
    }

    /// Takes the block that `rank` has given to [`Self::send`] after `index` others. It may be shorter than its place.
    #[inline]
    pub(crate) fn receive(&mut self, rank: usize, index: usize, place: Range<usize>) {
        self.incoming.push(Incoming { rank, index, place, in_stream: 0..0 });
    }

    #[inline]
    pub(crate) fn copy_own(&mut self, block: Range<usize>, start_of_place: usize) {
        self.own.push((block, start_of_place));
    }

    /// A measure of the work, which does not change with the root.
    pub(crate) fn bytes(&self) -> usize {
        if self.flow != Flow::Any {
            return self.longest;
        }
        self.stream_len + self.incoming.iter().map(|incoming| incoming.place.len()).sum::<usize>()
    }

    fn copy_own_up_to(&mut self, end: usize, send: Option<&[Byte]>, recv: &mut [Byte]) {
        let Some(send) = send else { return };
        let deliver = copy::for_buffer_of(recv.len());
        for (block, start_of_place) in &self.own {
            let part = self.own_copied.min(block.len())..end.min(block.len());
            deliver(&send[block.clone()][part.clone()], &mut recv[*start_of_place..][part]);
        }
        self.own_copied = end;
    }

    /// Whom this rank needs for its data.
    #[inline]
    fn senders(&self, rank: usize) -> Awaited {
        match self.flow {
            Flow::Any => Awaited::All,
            Flow::FromRoot(root) if rank != root => Awaited::One(root),
            Flow::ToRoot { root, .. } if rank == root => Awaited::Each,
            _ => Awaited::Nobody,
        }
    }
}

/// What a rank says in the first round.
#[derive(Clone, Copy)]
struct Note {
    stream_len: usize,
    blocks: usize,
}

impl Note {
    #[inline]
    fn of<H: Host>(ring: &Ring<H>, rank: usize) -> Self {
        // SAFETY: every rank of an exchange puts it there.
        let word = unsafe { words::get(ring.arrived(rank, H::SHORT_DATA, 0..WORD), 0) };
        Self { stream_len: (word >> COUNT_BITS) as usize, blocks: (word % (1 << COUNT_BITS)) as usize }
    }

    #[inline]
    fn to_word(self) -> u64 {
        (self.stream_len as u64) << COUNT_BITS | self.blocks as u64
    }

    #[inline]
    fn directory_len(self) -> usize {
        self.blocks.saturating_sub(1) * WORD
    }

    /// The length of the room that the packet is in, and its place there.
    #[inline]
    fn packet<H: Host>(self, longest_short: usize) -> (usize, Range<usize>) {
        let len = self.directory_len() + if self.stream_len <= longest_short { self.stream_len } else { 0 };
        if WORD + len <= H::SHORT_DATA { (H::SHORT_DATA, WORD..WORD + len) } else { (beyond_note::<H>(len), 0..len) }
    }
}

/// The length to ask a slot for, so that the room is not the note's however few bytes are put there.
#[inline]
fn beyond_note<H: Host>(len: usize) -> usize {
    len.max(H::SHORT_DATA + 1)
}

/// What a block of a stream has of a piece of that stream: its place in the block, and in the piece.
#[inline]
fn overlap(block: &Range<usize>, piece: &Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
    let start = block.start.max(piece.start);
    let end = block.end.min(piece.end);
    (start < end).then(|| (start - block.start..end - block.start, start - piece.start..end - piece.start))
}

impl<H: Host> Member<H> {
    /// The first round of [`Self::exchange`](Member). It gives a class on all ranks if more must follow, and on none
    /// otherwise. Calls with another number for `collective` are timed apart.
    pub(crate) fn begin_exchange(
        &mut self,
        label: Label,
        collective: u8,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
    ) -> Result<Option<Class>, Disagreement> {
        let longest_short = self.longest_short();
        let rank = self.ring.rank;
        let mut note = Note { stream_len: self.exchange.stream_len, blocks: self.exchange.outgoing.len() };
        self.put_packet(note, send.unwrap_or(recv));

        let Self { ring, exchange, .. } = self;
        let mut awaited = exchange.senders(rank);
        match exchange.flow {
            Flow::ToRoot { root, .. } if rank == root => {
                note.stream_len = exchange.incoming.iter().map(|incoming| incoming.place.len()).max().unwrap_or(0);
            }
            Flow::ToRoot { root, are_equal: false } => awaited = Awaited::One(root),
            _ => {}
        }
        words::put(ring.room(H::SHORT_DATA), 0, note.to_word());
        let is_long = note.stream_len > longest_short;
        ring.begin(label, if is_long { magnitude(note.stream_len) } else { 0 });
        exchange.copy_own_up_to(longest_short, send, recv);
        ring.finish(awaited)?;

        let mut greatest_magnitude = ring.signal;
        if exchange.flow != Flow::Any {
            exchange.longest = if let Awaited::One(root) = awaited { Note::of(ring, root) } else { note }.stream_len;
            greatest_magnitude = 0;
            if exchange.longest > longest_short {
                // No rank may go on to further rounds if another has made another call.
                ring.hear_from_each()?;
                greatest_magnitude = magnitude(exchange.longest);
            }
        }
        self.take_packets(recv);
        if greatest_magnitude == 0 {
            self.exchange.copy_own_up_to(usize::MAX, send, recv);
            return Ok(None);
        }
        Ok(Some(Class::of_exchange(collective, greatest_magnitude)))
    }

    fn put_packet(&mut self, note: Note, source: &[Byte]) {
        let is_short = note.stream_len <= self.longest_short();
        let (len, part) = note.packet::<H>(self.longest_short());
        let stores = if self.exchange.flow == Flow::Any { &mut self.exchanging } else { &mut self.sending };
        let (directory, stream) = self.ring.room(len)[part].split_at_mut(note.directory_len());
        let mut start = 0;
        for (index, block) in self.exchange.outgoing.iter().enumerate() {
            if index > 0 {
                words::put(directory, index - 1, start as u64);
            }
            if is_short {
                stores.fill(&source[block.clone()], &mut stream[start..][..block.len()]);
            }
            start += block.len();
        }
    }

    /// Copies the blocks of short streams out, and notes where the others lie.
    fn take_packets(&mut self, recv: &mut [Byte]) {
        let longest_short = self.longest_short();
        let Self { ring, exchange, .. } = self;
        for Incoming { rank, index, place, in_stream } in &mut exchange.incoming {
            let note = Note::of(ring, *rank);
            let (len, part) = note.packet::<H>(longest_short);
            let in_packet =
                |start: usize, bytes: usize| ring.arrived(*rank, len, part.start + start..part.start + start + bytes);
            let start_of = |index: usize| match index {
                0 => 0,
                _ if index >= note.blocks => note.stream_len,
                // SAFETY: the sender has put a word there for each block but the first.
                _ => unsafe { words::get(in_packet((index - 1) * WORD, WORD), 0) as usize },
            };
            let block = start_of(*index)..start_of(*index + 1);
            exchange.is_inexact |= block.len() != place.len();
            if block.len() > place.len() {
                exchange.overflow = Some(Overflow { rank: *rank, sent: block.len(), room: place.len() });
            } else if note.stream_len <= longest_short {
                copy::cached(
                    in_packet(note.directory_len() + block.start, block.len()),
                    &mut recv[place.start..][..block.len()],
                );
            } else {
                *in_stream = block;
            }
        }
    }

    /// Ends a long exchange through the ring. Each round carries the next piece of every stream.
    pub(crate) fn exchange_in_pieces(
        &mut self,
        label: Label,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
    ) -> Result<(), Disagreement> {
        let to_send = if self.exchange.stream_len > self.longest_short() { self.exchange.stream_len } else { 0 };
        let Self { ring, exchange, sending, exchanging, .. } = self;
        let chunk = ring.host().chunk();
        let has_root = exchange.flow != Flow::Any;
        let step = if has_root { one_way_step(exchange.longest, chunk) } else { chunk };
        let stores = if has_root { sending } else { exchanging };
        let deliver = copy::for_buffer_of(recv.len());
        let mut piece = 0..step;
        loop {
            if piece.start < to_send {
                let source = send.unwrap_or(recv);
                let room = ring.room(beyond_note::<H>(piece.end.min(to_send) - piece.start));
                let mut start = 0;
                for block in &exchange.outgoing {
                    if let Some((in_block, in_piece)) = overlap(&(start..start + block.len()), &piece) {
                        stores.fill(&source[block.clone()][in_block], &mut room[in_piece]);
                    }
                    start += block.len();
                }
            }
            ring.begin(label, (piece.end < to_send).into());
            exchange.copy_own_up_to(piece.end.max(exchange.own_copied), send, recv);
            ring.finish(exchange.senders(ring.rank))?;
            for Incoming { rank, place, in_stream, .. } in &exchange.incoming {
                if let Some((in_block, in_piece)) = overlap(in_stream, &piece) {
                    deliver(ring.arrived(*rank, chunk, in_piece), &mut recv[place.clone()][in_block]);
                }
            }
            let has_more = if has_root { piece.end < exchange.longest } else { ring.signal != 0 };
            if !has_more {
                exchange.copy_own_up_to(usize::MAX, send, recv);
                return Ok(());
            }
            piece = piece.end..piece.end + step;
        }
    }

    /// Ends a long exchange by reading the senders' own buffers. If any rank may not, all use the ring.
    pub(crate) fn exchange_directly(
        &mut self,
        label: Label,
        send: Option<&[Byte]>,
        recv: &mut [Byte],
    ) -> Result<(), Disagreement> {
        let Self { ring, exchange, .. } = self;
        let source = send.unwrap_or(recv);
        let addresses = ring.room(beyond_note::<H>(exchange.outgoing.len() * WORD));
        for (index, block) in exchange.outgoing.iter().enumerate() {
            words::put(addresses, index, source[block.clone()].as_ptr().expose_provenance() as u64);
        }
        ring.begin(label, 0);
        exchange.copy_own_up_to(usize::MAX, send, recv);
        ring.finish(exchange.senders(ring.rank))?;

        let mut has_failed = false;
        for Incoming { rank, index, place, in_stream } in &exchange.incoming {
            if !in_stream.is_empty() {
                let word = ring.arrived(*rank, ring.host().chunk(), index * WORD..(index + 1) * WORD);
                // SAFETY: the sender has such a block, and has put its address there.
                let address = unsafe { words::get(word, 0) } as usize;
                has_failed |= !ring.host().read_directly(*rank, address, &mut recv[place.start..][..in_stream.len()]);
            }
        }
        // This also keeps each sender from changing its buffer while it is read.
        if ring.any(label, has_failed)? { self.exchange_in_pieces(label, send, recv) } else { Ok(()) }
    }

    /// Whether every block of a long exchange is exactly as long as its place, on all ranks. Otherwise a library may
    /// hang.
    pub(crate) fn exchange_is_exact(&mut self, label: Label) -> Result<bool, Disagreement> {
        Ok(!self.ring.any(label, self.exchange.is_inexact)?)
    }
}
