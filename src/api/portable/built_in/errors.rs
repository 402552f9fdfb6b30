//! Error codes. A code is its own class, but for the one that has a message of its own.

use std::ffi::{c_char, c_int};
use std::num::NonZero;

use super::super::generated::types::*;
use super::super::generated::values;

pub(super) type Failure = NonZero<c_int>;

/// What a procedure returns. Rust gives it the representation of an `int`, with `Ok` as 0.
pub(super) type Code = Result<(), Failure>;

pub(super) const fn failure(code: c_int) -> Failure {
    NonZero::new(code).expect("0 is success")
}

pub(super) const NEVER_MATCHED: Failure = failure(MPI_ERR_LASTCODE - 1);

/// Writes a C string, for which there is room, and its length unless that pointer is null.
pub(super) unsafe fn give_text(text: &[u8], room: *mut c_char, len: *mut c_int) {
    room.cast::<u8>().copy_from_nonoverlapping(text.as_ptr(), text.len());
    room.add(text.len()).write(0);
    if let Some(len) = len.as_mut() {
        *len = text.len() as c_int;
    }
}

pub(super) fn text_of(code: c_int) -> &'static str {
    match code {
        MPI_ERR_TRUNCATE => "the message is longer than its buffer",
        _ if code == NEVER_MATCHED.get() => crate::api::origin::WAITS_FOR_EVER,
        _ => {
            let mut classes = values::ALL.iter().filter(|constant| constant.name.starts_with("MPI_ERR_"));
            classes.find(|class| class.ours == code as isize).map_or("", |class| class.name)
        }
    }
}

exports!(MPI_Error_class, MPI_Error_string);

unsafe extern "C" fn MPI_Error_class(code: c_int, class: *mut c_int) -> Code {
    if code != MPI_SUCCESS && text_of(code).is_empty() {
        return Err(failure(MPI_ERR_ARG));
    }
    class.write(if code == NEVER_MATCHED.get() { MPI_ERR_OTHER } else { code });
    Ok(())
}

unsafe extern "C" fn MPI_Error_string(code: c_int, text: *mut c_char, len: *mut c_int) -> Code {
    give_text(text_of(code).as_bytes(), text, len);
    Ok(())
}
