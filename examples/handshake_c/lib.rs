//! Builds `libcobre_mpi_handshake.so`, for C and Fortran. Any library that links `cobre-mpi` exports the same functions.

use cobre_mpi as _;
