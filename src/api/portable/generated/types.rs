//! The types and constants of the standard ABI.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::super::addresses::own_address;
use super::super::attributes;
use super::super::handles::{Handle, compare_by_meaning, handle};
#[cfg(doc)]
use super::list::HAS_LARGE_COUNT;
use super::values;

include!(concat!(env!("OUT_DIR"), "/types.rs"));
