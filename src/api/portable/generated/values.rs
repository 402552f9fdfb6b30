//! What each constant is in each family, and a list of the constants of each role.

use super::super::family::Constant;
use super::super::family::Value::{Absent, Address, LaterNumber, Number, Variable};
use super::super::handles::Predefined;

include!(concat!(env!("OUT_DIR"), "/values.rs"));
