//! Finding a user's callback again.
//!
//! MPI tells a callback nothing by which one translating function could find the user's. So each type of callback has a
//! fixed number of trampolines, and each trampoline calls the function in its own slot.

use std::sync::OnceLock;

use super::generated::types::MPI_ERR_NO_MEM;
use crate::api::error::Error;

/// How many different functions of one type a program may give MPI.
const SLOTS: usize = 64;

/// The addresses of `$function::<0>` and so on, one for each slot.
macro_rules! trampolines {
    ($function:ident) => {
        trampolines!($function:
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
            39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63)
    };
    ($function:ident: $($slot:literal)*) => {
        [$($function::<$slot> as *const ()),*]
    };
}

pub(super) use trampolines;

struct Taken<F> {
    address: usize,
    function: F,
}

pub(super) struct Slots<F>([OnceLock<Taken<F>>; SLOTS]);

impl<F: Copy> Slots<F> {
    pub(super) const fn new() -> Self {
        Self([const { OnceLock::new() }; SLOTS])
    }

    /// The slot of the function at `address`, which is its own from then on.
    pub(super) fn find_or_take(&self, procedure: &'static str, address: usize, function: F) -> Result<usize, Error> {
        let slot = self.0.iter().position(|slot| slot.get_or_init(|| Taken { address, function }).address == address);
        slot.ok_or(Error::Mpi { procedure, code: MPI_ERR_NO_MEM })
    }

    pub(super) fn function(&self, slot: usize) -> F {
        self.0[slot].get().expect("MPI has only the trampolines of slots that are taken").function
    }
}
