//! The backend over MPI.

mod backend;
mod error;
mod nodes;
mod region;

pub use backend::FerrompiBackend;
pub use region::FerrompiRegion;
pub(super) use region::foreign_region;
