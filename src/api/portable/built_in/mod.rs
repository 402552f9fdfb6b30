//! The MPI library for one process, which the portable build uses where there is no other.
//!
//! It has the standard ABI, and those procedures of MPI 3.1 that the safe layer needs. The loader looks them up here in
//! place of a shared library, so calls reach them through the same translation as any library's.
//!
//! Each function asks of its caller what the standard asks, and its `unsafe` operations rest on that alone.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

/// The names and the addresses of a file's procedures.
macro_rules! exports {
    ($($name:ident),* $(,)?) => {
        pub(super) const EXPORTS: &[(&str, *const ())] = &[$((stringify!($name), $name as *const ())),*];
    };
}

mod arithmetic;
mod attributes;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod errors;
mod groups;
mod info;
mod mail;
mod messages;
mod neighbors;
mod requests;
mod state;
mod topologies;
mod windows;

use std::ffi::c_void;

pub(super) fn address_of(name: &str) -> Option<*mut c_void> {
    let all = [
        arithmetic::EXPORTS,
        attributes::EXPORTS,
        collectives::EXPORTS,
        communicators::EXPORTS,
        datatypes::EXPORTS,
        environment::EXPORTS,
        errors::EXPORTS,
        groups::EXPORTS,
        info::EXPORTS,
        messages::EXPORTS,
        neighbors::EXPORTS,
        requests::EXPORTS,
        topologies::EXPORTS,
        windows::EXPORTS,
    ];
    let (_, address) = all.into_iter().flatten().find(|(own, _)| *own == name)?;
    Some(address.cast_mut().cast())
}
