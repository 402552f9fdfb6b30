//! Digests that ranks compare.
//!
//! The programs of a coupled job are built apart, so the algorithm is fixed: SipHash-1-3 with a key of zeros. The
//! standard library's hasher may change with Rust, and so may the bytes that its `Hash` trait makes of a value.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

pub(crate) fn of_text(text: &str) -> u64 {
    of_bytes(text.as_bytes())
}

pub(crate) fn of_bytes(bytes: &[u8]) -> u64 {
    SipHasher13::new().hash(bytes)
}

/// Each number counts as its eight little-endian bytes.
pub(crate) fn of_numbers(numbers: impl IntoIterator<Item = usize>) -> u64 {
    let mut hasher = SipHasher13::new();
    for number in numbers {
        hasher.write(&(number as u64).to_le_bytes());
    }
    hasher.finish()
}

/// The values are CPython's `hash` of those bytes under `PYTHONHASHSEED=0`, which is the same algorithm.
#[test]
fn digests_are_siphash_1_3_of_fixed_bytes() {
    assert_eq!(of_text("called barrier"), 18_224_086_329_096_267_935);
    assert_eq!(of_numbers([1, 258]), 7_990_025_728_955_927_862);
}
