//! For each type of callback, a function that gives the library a translating stand-in for the user's.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::super::integers::*;
use super::super::role::Role;
use super::super::slots::{Slots, trampolines};
use super::super::statuses::WholeStatus;
use super::types::*;
use crate::api::error::Error;

include!(concat!(env!("OUT_DIR"), "/callbacks.rs"));
