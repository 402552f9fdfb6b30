//! The check that both ends of a halo exchange mean the same rows. MPI notices only a block that is too long.

use super::Steps;
use crate::base::blocks::Blocks;
use crate::base::digest;
use crate::base::opaque::without_paths;
use crate::data::{Buffer, Element};
use crate::engine::blocks::AnyBlocks;
use crate::engine::description::{Description, Special};
use crate::error::{Error, MpiErrorClass, Result};

const WORDS: usize = 3;

/// The columns of a row, the bytes of an element, and a code for its type.
type Row = [u64; WORDS];

#[inline]
pub(crate) fn row_of(element: &Element, columns: usize) -> Row {
    let code = match element.tag() {
        Some(tag) => tag as u64,
        None => digest::of_text(&without_paths(element.name())),
    };
    [columns as u64, element.size as u64, code]
}

/// A nonblocking exchange, and then one that takes a [`Row`] along each edge that has a block. It fails on a rank that
/// has got other rows than its own.
pub(super) unsafe fn with_check(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Special::Rows { columns, element } = description.special else { unreachable!("it has rows") };
    // SAFETY: the caller makes the same promise.
    unsafe { steps.take(&description.with(Special::Nothing)) }?;

    let counts =
        |blocks: &AnyBlocks<'_>| Vec::from_iter(blocks.lengths().map(|len| if len > 0 { WORDS as i32 } else { 0 }));
    let send_counts = counts(&description.sent);
    let send_displs = vec![0; send_counts.len()];
    let recv_counts = counts(&description.received);
    let graph = steps.comm.neighbors().filter(|_| description.kind.is_among_neighbors());
    let mut sources = Vec::new();
    let mut recv_displs = vec![0; recv_counts.len()];
    for slot in (0..recv_counts.len()).filter(|slot| recv_counts[*slot] > 0) {
        recv_displs[slot] = (sources.len() * WORDS) as i32;
        sources.push(graph.map_or(slot as i32, |graph| graph.sources()[slot]));
    }
    // The first is sent, and the others are received.
    let mut rows = vec![row_of(element, columns); 1 + sources.len()].into_flattened();
    let words = rows.span();
    let check = Description::new(description.kind, Some(words.part(0..WORDS)), words.part(WORDS..words.len), 0)?
        .with_sent(Blocks { counts: &send_counts, displs: &send_displs })
        .with_received(Blocks { counts: &recv_counts, displs: &recv_displs });
    // SAFETY: the blocks lie in `rows`, which the check keeps.
    unsafe { steps.take(&check) }?;
    steps.schedule.as_mut().expect("the exchange is nonblocking").check_last(Box::new(move || {
        let (rows, _) = rows.as_chunks::<WORDS>();
        match rows[1..].iter().position(|row| *row != rows[0]) {
            Some(index) => Err(row_mismatch(&format!("rank {}", sources[index]), rows[1 + index], rows[0], element)),
            None => Ok(()),
        }
    }));
    Ok(())
}

#[cold]
pub(crate) fn row_mismatch(
    source: &str,
    [columns, size, _]: Row,
    [own_columns, own_size, _]: Row,
    own: &Element,
) -> Error {
    let problem = if (columns, size) == (own_columns, own_size) {
        format!("{source} has sent elements of another type than {}", own.name())
    } else {
        format!(
            "{source} has sent rows with {columns} columns of {size} bytes, but this rank's have {own_columns} \
             columns of {own_size} bytes"
        )
    };
    Error::invalid(MpiErrorClass::Type, "halo exchange", problem)
}
