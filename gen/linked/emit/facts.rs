//! Emits the constants that describe the build as a whole.

use super::super::header::Header;
use super::super::plan::Plan;

pub fn all(plan: &Plan) -> String {
    let has_large_count = plan.has_large_count;
    let built_for = built_for(plan);
    let abi = abi(plan.header);
    format!(
        "/// Whether the library has all of MPI 4.0's large-count (`_c`) procedures. If not, none of them is\n\
         /// used: each calls its narrow twin, and [`Count`], [`Displ`] and [`TypeDispl`] are narrow.\n\
         pub const HAS_LARGE_COUNT: bool = {has_large_count};\n\
         pub(crate) const BUILT_FOR: &str = {built_for:?};\n\
         pub(crate) const BUILT_ABI: Option<Abi> = {abi};\n"
    )
}

/// What messages call the library that this build is for.
pub fn built_for(plan: &Plan) -> String {
    let library = &plan.exports.library;
    match plan.cap {
        Some(cap) => format!("{library} with COBRE_MPI_MAX_VERSION={cap}"),
        None => library.clone(),
    }
}

fn abi(header: &Header) -> &'static str {
    if header.value("MPI_ABI_VERSION").is_some() {
        "Some(Abi::Standard)"
    } else if header.value("OPEN_MPI").is_some() {
        "Some(Abi::OpenMpi)"
    } else if header.value("MPICH_NAME").is_some() {
        "Some(Abi::Mpich)"
    } else {
        "None"
    }
}
