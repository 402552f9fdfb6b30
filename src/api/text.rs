//! Reads the strings that procedures return.

use std::ffi::CStr;

/// Any family's `MPI_MAX_LIBRARY_VERSION_STRING`: the library that is loaded may not be the header's.
pub(crate) const LONGEST_DESCRIPTION: usize = 32 * 1024;

/// The text that a procedure wrote into a zeroed buffer.
pub(crate) fn text_of(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().trim().to_owned()
}
