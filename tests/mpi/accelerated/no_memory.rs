//! If the kernel refuses one rank its shared memory, all ranks make the library's calls.

use std::ffi::c_long;

use cobre_mpi::backend::{self, Communicator as _};
use cobre_mpi::testing::Job;
use cobre_mpi::{FerrompiBackend, ReduceOp};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

use super::settings::assert_barrier_is_plain;

/// From now on the kernel answers this system call with `ENOMEM`, on this thread.
pub(super) fn refuse(system_call: c_long) {
    let step = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let mut steps = [
        // Load the call's number, and pass over one step if it is another.
        step(BPF_LD | BPF_W | BPF_ABS, 0),
        sock_filter { jf: 1, ..step(BPF_JMP | BPF_JEQ, system_call as u32) },
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOMEM as u32),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const filter), 0);
    }
}

/// Ranks 0 and 2 share a node, where rank 0 makes the segment and rank 2 attaches to it. Ranks 1 and 3 get theirs.
fn all_do_without(rank: i32, system_call: c_long) {
    // UCX would use System V's segments too.
    Job::on(&[4]).assume_nodes(&[0, 1]).env("UCX_TLS", "self,posix").run(|mpi| {
        let world = mpi.world();
        assert!(world.accelerated()?.is_accelerated());
        if world.rank() == rank {
            refuse(system_call);
        }
        let comm = world.accelerated()?;
        assert!(!comm.is_accelerated());
        assert_eq!(comm.allreduce_scalar(1, ReduceOp::Sum)?, 4);
        assert_barrier_is_plain(&comm)?;

        let mut sums = [0.0; 4];
        FerrompiBackend::from_communicator(world)?.allreduce(&[1.0; 4], &mut sums, backend::ReduceOp::Sum)?;
        assert_eq!(sums, [4.0; 4]);
        Ok(())
    });
}

#[test]
fn a_segment_that_cannot_be_made_is_done_without() {
    all_do_without(0, libc::SYS_shmget);
}

#[test]
fn a_segment_that_one_rank_cannot_attach_to_is_done_without() {
    all_do_without(2, libc::SYS_shmat);
}
