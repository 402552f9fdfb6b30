//! What the operations share.

pub(super) mod alltoallw;
pub(super) mod arrays;
pub(super) mod checks;
pub(super) mod exchange;
pub(super) mod large;
pub(super) mod macros;
