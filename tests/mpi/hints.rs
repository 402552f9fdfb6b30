//! The calls that pass an `Info` to the library.

use cobre_mpi::ops::Allreduce;
use cobre_mpi::rma::Window;
use cobre_mpi::{Info, ReduceOp, SharedWindow, SplitType, testing};

fn hints(pairs: &[(&str, &str)]) -> cobre_mpi::Result<Info> {
    let hints = Info::new()?;
    pairs.iter().try_for_each(|(key, value)| hints.set(key, value))?;
    Ok(hints)
}

#[test]
fn communicators_and_plans_take_any_hints() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        for hints in [Info::null(), hints(&[("mpi_assert_no_any_source", "true"), ("unknown", "1")])?] {
            let duplicate = world.duplicate_with(&hints)?;
            // This needs the wildcard that the hint rules out, and so must not inherit it.
            assert_eq!(duplicate.sparse_exchange([(peer, vec![1])])?, [(peer, vec![1])]);
            assert_eq!(world.split_type_with(SplitType::Shared, -world.rank(), &hints)?.unwrap().rank(), peer);
            let graph = world.dist_graph_create_adjacent_with(&[peer], &[peer], false, &hints)?;
            assert_eq!(graph.neighbor_alltoall_vecs(&[vec![world.rank()]])?.into_vec(), [peer]);
            assert_eq!(world.persistent_with(Allreduce::in_place(vec![1], ReduceOp::Sum), &hints)?.run()?, [2]);
        }
        Ok(())
    });
}

#[test]
fn a_windows_hints_reach_the_library_but_for_promises_that_would_be_false() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let hints = hints(&[("alloc_shared_noncontig", "true"), ("no_locks", "true"), ("same_size", "true")])?;
        let len = 1 + 10_000 * world.rank_usize();
        let shared = SharedWindow::<u8>::allocate_with(&world, len, &hints)?;
        assert_ne!(shared.remote_slice(0)?.as_ptr_range().end, shared.remote_slice(1)?.as_ptr());
        drop(shared.lock_all()?);
        let mut window = Window::<i32>::allocate_with(&world, len, &hints)?;
        window.passive(|epoch| epoch.accumulate(&[1], 1, 10_000, ReduceOp::Sum))?;
        assert!(world.rank() == 0 || window.local()[10_000] == 2);
        assert_eq!(hints.get("no_locks")?.as_deref(), Some("true"));
        Ok(())
    });
}
