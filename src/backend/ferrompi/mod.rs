//! The backend over MPI.

mod backend;
mod copy;
mod error;
mod nodes;
mod pair;
mod region;
mod route;
mod shared_route;
mod slots;

pub use backend::FerrompiBackend;
pub use region::FerrompiRegion;
pub(super) use region::foreign_region;
pub use route::AllreduceRoute;
