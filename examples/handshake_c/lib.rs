//! Builds `libcobre_mpi_handshake.so`, for C and Fortran. Any library that links `cobre-mpi` exports the same
//! functions.

// The functions are defined in the crate. Naming the crate is enough to link it into this library.
use cobre_mpi as _;
