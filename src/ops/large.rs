//! Lengths that an `int` cannot hold: natively, or else as one derived datatype or in pieces.

use std::ops::Range;

use bytemuck::Pod;

use super::form::Form;
use crate::api::MPI_Datatype;
use crate::datatype::{self, Derived};
use crate::{Result, library};

/// Elements as MPI counts them.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) count: usize,
    pub(super) datatype: MPI_Datatype,
    /// Whether `count` needs a `_c` procedure.
    pub(super) large: bool,
}

/// Whether a length is the usual kind. Leaving 0 out lets the compiler drop the test for an empty buffer.
#[inline(always)]
fn is_ordinary<F: Form>(len: usize) -> bool {
    len.wrapping_sub(1) < F::int_limit()
}

/// Posts one call that moves `len` elements at a time.
#[inline(always)]
pub(super) fn whole<T: Pod, F: Form>(form: &mut F, len: usize, post: impl Fn(&mut F, Run) -> Result<()>) -> Result<()> {
    let datatype = datatype::of::<T>()?;
    if is_ordinary::<F>(len) {
        return post(form, Run { count: len, datatype, large: false });
    }
    if F::HURRIED {
        return Ok(());
    }
    if len == 0 || F::has_large_counts() {
        return post(form, Run { count: len, datatype, large: len > 0 });
    }
    let derived = Derived::elements::<T>(0, len)?;
    post(form, Run { count: 1, datatype: derived.raw(), large: false })?;
    form.keep(derived);
    Ok(())
}

/// Posts a call for each piece of `len` elements. There is one piece if it fits, or if `may_be_large` and the
/// library allow.
#[inline(always)]
pub(super) fn in_pieces<T: Pod, F: Form>(
    form: &mut F,
    len: usize,
    may_be_large: bool,
    post: impl Fn(&mut F, Range<usize>, Run) -> Result<()>,
) -> Result<()> {
    let datatype = datatype::of::<T>()?;
    if is_ordinary::<F>(len) {
        return post(form, 0..len, Run { count: len, datatype, large: false });
    }
    if F::HURRIED {
        return Ok(());
    }
    let large = len > 0 && may_be_large && F::has_large_counts();
    let step = if large { len } else { library::int_limit() };
    for piece in pieces(len, step) {
        post(form, piece.clone(), Run { count: piece.len(), datatype, large })?;
    }
    Ok(())
}

/// Cuts `0..len` into at least one piece.
pub(super) fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.max(1)).step_by(step).map(move |start| start..len.min(start + step))
}
