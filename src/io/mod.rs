//! Files that all the ranks of a communicator read and write together, such as checkpoints.
//!
//! A file holds the bytes that you give it and nothing else, so any number of ranks can read it back, and so can C or
//! NumPy's `fromfile`.
//!
//! ```
//! use cobre_mpi::io::File;
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("state.bin");
//! let mine = vec![0.5; 100];
//!
//! // However the job ends, the path has the old checkpoint or the new one, whole.
//! File::replace_with(&world, &path, |file| file.write_ordered(&mine))?;
//!
//! // The job that restarts may have another number of ranks.
//! let mut file = File::open(&world, &path)?;
//! let share: Vec<f64> = file.read_share()?;
//! # assert_eq!(share, mine);
//! # Ok::<(), cobre_mpi::Error>(())
//! ```
//!
//! | To move | Write with | Read with |
//! |---|---|---|
//! | Every rank's slice, in rank order | [`File::write_ordered`] | [`File::read_ordered`], or [`File::read_share`] |
//! | Every rank's [`Block`] of an array of several dimensions | [`File::write_array`] | [`File::read_array`] |
//! | Every rank's slice at an offset of its own | [`File::write_at_all`] | [`File::read_at_all`] |
//! | One rank's slice, without the others | [`File::write_at`] | [`File::read_at`] |
//!
//! # Errors of files
//!
//! A collective method fails on all ranks or on none, even if only one rank has a wrong argument or meets a full disk.
//! An [`Error::Io`](crate::Error::Io) names the path and the cause, and has a kind to match on:
//!
//! | Kind | When |
//! |---|---|
//! | `NotFound`, `PermissionDenied`, `IsADirectory`, `StorageFull` and so on | The system says so. |
//! | `FileTooLarge` | A write would go past `ulimit -f`. It is not made, so no signal ends the process. |
//! | `UnexpectedEof` | The file is too short for [`File::read_ordered`] or [`File::read_array`]. |
//! | `InvalidData` | The rest of the file is no whole number of elements. |
//! | `InvalidInput` | An argument is wrong, the ranks' calls or paths differ, or the nodes have different files at the path. |
//!
//! Every method that gives a `Result` can also give the [usual errors](crate::Error#errors-of-every-call).
//!
//! # Which calls are made
//!
//! The library's `MPI_File` calls are not used to move data, because they can hang or lose data when a write fails.
//! Each rank reads and writes with the system's `pread` and `pwrite`, so a path means what it does to `std::fs`. MPI
//! carries only what the ranks tell each other. For an array, the ranks first exchange their elements, so that each has
//! long runs of the file.
//!
//! # Several nodes
//!
//! A file that is written must be in a folder that all nodes share. To check that, opening makes a hidden file beside
//! it for a moment. A file that is only read may also be an equal copy on each node.
//!
//! NFS caches names, sizes and pages on each node. Opening and [`File::sync`] refresh those caches. On NFS and FUSE
//! under Linux, a file that is open for writing bypasses them with `O_DIRECT`, since a node would otherwise write whole
//! pages over another's bytes. Each write then waits for the server, so make few and long ones.

mod array;
mod block;
mod caches;
mod call;
mod closing;
mod file;
mod handle;
mod hints;
mod identity;
mod opening;
mod parcels;
mod permissions;
mod place;
mod replacement;
mod schedule;
mod slices;
mod subarray;

pub use block::Block;
pub use file::File;
pub use opening::Access;
