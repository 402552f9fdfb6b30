//! ferrompi's requests. `scripts/ferrompi-examples` covers each method, with ferrompi's own programs.

use cobre_mpi::{Error, PersistentRequest, ReduceOp, Request, testing};

#[test]
fn requests_wait_when_dropped_and_keep_their_counts() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mine = [world.rank()];
        let mut theirs = [9];
        let mut both = [9; 2];
        let mut arriving = world.irecv(&mut theirs, peer, 0)?;
        assert!(!arriving.test()? && !arriving.is_completed());
        world.barrier()?;
        let gathering = world.iallgatherv(&mine, &mut both, &[1; 2], &[peer + world.rank(), 0])?;
        let sending = world.isend(&mine, peer, 0)?;
        assert!(sending.raw_handle() == sending.raw_handle() && sending.raw_handle() != arriving.raw_handle());
        drop(arriving);
        Request::wait_all(vec![gathering, sending])?;
        assert_eq!((theirs, both), ([peer], [1, 0]));

        let mut plans = [world.allreduce_init_inplace(&mut both, ReduceOp::Sum)?];
        PersistentRequest::start_all(&mut plans)?;
        assert!(matches!(plans[0].start(), Err(Error::Internal(_))));
        drop(plans);
        assert_eq!(both, [2, 0]);
        assert_eq!(world.allgatherv_init(&mine, &mut both, &[1, 1], &[0]).err(), Some(Error::InvalidBuffer));
        Ok(())
    });
}
