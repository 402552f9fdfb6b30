//! How large a shared window this process can take part in.

use rustix::process::{Resource, getrlimit};

use crate::base::system;

/// The tightest limit on a window's size.
pub(super) struct Room {
    pub(super) bytes: usize,
    /// What sets the limit, as the subject of "can spare".
    pub(super) limit: &'static str,
}

impl Room {
    /// For a window of that many ranks.
    #[inline]
    pub(super) fn find(ranks: usize) -> Self {
        // A library maps its own buffers at the start but touches them only as it needs them, which is a bus error if
        // nothing is left by then.
        let for_the_library = (4 * ranks as u64).max(32) << 20;
        let less_the_librarys = |free: Option<u64>| free.map(|free| free.saturating_sub(for_the_library));

        let mut room = Self { bytes: isize::MAX as usize, limit: "the address space" };
        room.narrow("the node's memory", less_the_librarys(system::free_memory()));
        // Each rank maps the whole window.
        room.narrow("the address space (`ulimit -v`)", less_the_librarys(system::free_address_space()));
        // A window of one rank is private memory. Any other is a file in `/dev/shm`.
        if ranks > 1 {
            room.narrow("shared memory", less_the_librarys(system::free_shared_memory()));
            room.narrow("the limit on a file's size (`ulimit -f`)", getrlimit(Resource::Fsize).current);
        }
        room
    }

    #[inline]
    fn narrow(&mut self, limit: &'static str, bytes: Option<u64>) {
        if let Some(bytes) = bytes
            && bytes < self.bytes as u64
        {
            *self = Self { bytes: bytes as usize, limit };
        }
    }
}
