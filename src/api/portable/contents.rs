//! The constants among the integers that `MPI_Type_get_contents` gives.

use std::ffi::c_int;

use super::generated::procedures::MPI_Type_get_envelope_c;
use super::generated::types::{MPI_COMBINER_DARRAY, MPI_COMBINER_SUBARRAY, MPI_Datatype};
use super::integers::{Distribution, DistributionArgument, Order};
use super::lengths::length;
use super::pointers::translate_in_place;
use crate::api::error::Error;

/// # Safety
/// The procedure has just written these integers for this datatype.
pub(super) unsafe fn translate(datatype: MPI_Datatype, integers: *mut c_int) -> Result<(), Error> {
    let mut len = 0;
    let mut combiner = 0;
    // SAFETY: the datatype is live.
    unsafe { MPI_Type_get_envelope_c(datatype, &mut len, &mut 0, &mut 0, &mut 0, &mut combiner) }?;
    if combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY {
        return Ok(());
    }
    // The sizes, which are missing here if they are large counts, come first. So places are counted from the end.
    // SAFETY: the standard gives these places.
    unsafe {
        let order = integers.add(length(len) - 1);
        translate_in_place::<Order>(order, 1);
        if combiner == MPI_COMBINER_DARRAY {
            let dimensions = length(integers.add(2).read());
            translate_in_place::<Distribution>(order.sub(3 * dimensions), dimensions);
            translate_in_place::<DistributionArgument>(order.sub(2 * dimensions), dimensions);
        }
    }
    Ok(())
}
