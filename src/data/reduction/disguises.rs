//! The library's own operations in the form of a user's, for [`Defect::FewElementAllreduce`](crate::library::Defect).

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::predefined::ReduceOp;
use super::raw::{RawOp, Source};
use crate::api::{self, MPI_Datatype, MPI_Op};

const COUNT: usize = ReduceOp::ALL.len();

/// In the order of [`ReduceOp::ALL`].
pub(super) static DISGUISES: [OnceLock<MPI_Op>; COUNT] = [const { OnceLock::new() }; COUNT];

pub(super) const FUNCTIONS: [unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_int, *mut MPI_Datatype); COUNT] = [
    apply::<0>, apply::<1>, apply::<2>, apply::<3>, apply::<4>, apply::<5>, apply::<6>, apply::<7>, apply::<8>,
    apply::<9>,
];

unsafe extern "C" fn apply<const INDEX: usize>(
    input: *mut c_void,
    output: *mut c_void,
    len: *mut c_int,
    datatype: *mut MPI_Datatype,
) {
    // SAFETY: the arguments are MPI's. A user's operation may make this call, since it does not communicate.
    unsafe { api::MPI_Reduce_local(input, output, *len, *datatype, *ReduceOp::ALL[INDEX].handle()) }
        .expect("the operation was resolved for this datatype");
}

impl RawOp {
    /// For one of the library's operations, where the library has the defect.
    pub(crate) fn disguised(self) -> Self {
        let index = ReduceOp::ALL.iter().position(|&op| Some(op) == self.name).expect("it is predefined");
        let op = *DISGUISES[index].get().expect("it was made when MPI started");
        Self { op, source: Source::UserDefined, ..self }
    }
}
