//! Two halves of a job, over an intercommunicator. Spawning is tested in `tests/systems`.

use cobre_mpi::MpiErrorClass::*;
use cobre_mpi::ops::{RecvFrom, RecvLayout, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, InterCommunicator, Layout, ReduceOp, Result, Root, UserOp, scope};

use crate::assert_refused;

/// The world's ranks in each group, in the group's order. Rank 5, if there is one, is in neither.
const GROUPS: [&[i32]; 2] = [&[3, 1], &[0, 4, 2]];

/// The intercommunicator, and which of the groups this rank is in.
fn halves(world: &Communicator) -> Result<Option<(InterCommunicator, usize)>> {
    let all = world.group()?;
    let inter = InterCommunicator::new(world, &all.include(GROUPS[0])?, &all.include(GROUPS[1])?)?;
    Ok(inter.map(|inter| (inter, usize::from(GROUPS[1].contains(&world.rank())))))
}

fn messages(world: &Communicator, inter: &InterCommunicator, remote: &[i32]) -> TestResult {
    let own = world.rank();
    let peers = 0..inter.remote_size();
    let mut arrived = vec![[0]; remote.len()];
    scope(|s| {
        for (peer, room) in peers.clone().zip(&mut arrived) {
            inter.start_in(s, RecvFrom::new(room, peer, 0))?;
            inter.start_in(s, SendTo::new(vec![own], peer, 0).synchronous())?;
        }
        Ok(())
    })?;
    assert_eq!(arrived.concat(), remote);

    let sending: Result<Vec<_>> =
        peers.clone().map(|peer| inter.start(SendTo::new(vec![own; 40_000], peer, 1))).collect();
    for _ in peers.clone() {
        let source = inter.probe::<i32>(Communicator::ANY_SOURCE, 1)?.source;
        let (data, status) = inter.recv_vec::<i32>(source, 1)?;
        assert!(data == [remote[status.source as usize]; 40_000]);
    }
    sending?.into_iter().try_for_each(|send| send.wait().map(drop))?;
    assert!(inter.iprobe::<i32>(Communicator::ANY_SOURCE, 1)?.is_none());

    if inter.rank() == 1 {
        let mut plan = inter.persistent(RecvFrom::new(vec![0], 1, 2))?;
        for round in 0..2 {
            plan.start()?;
            inter.send(&[own + round], 1, 2)?;
            assert_eq!(plan.wait()?.0, [remote[1] + round]);
        }
        let mut room = [0; 3];
        assert_eq!(inter.sendrecv(&[own], 1, 3, &mut room, 1, 3)?, (1, 3, 1));
        inter.send(&[own; 2], 1, 4)?;
        inter.run(RecvLayout::new(&mut room, &Layout::strided(0, 2, 1, 2)?, 1, 4))?;
        assert_eq!(room, [remote[1], 0, remote[1]]);
        inter.send(&[own; 2], 1, 5)?;
        let mut message = inter.mprobe::<i32>(1, 5)?;
        assert_refused(message.recv(&mut [0]), Truncate, "the message has 8");
        assert_eq!(message.recv(&mut room)?.count, 2);
    }
    assert_refused(inter.send(&[0], inter.remote_size(), 0), Rank, &format!("there are {} ranks", remote.len()));
    Ok(())
}

fn collectives(world: &Communicator, inter: &InterCommunicator, side: usize, len: usize) -> TestResult {
    let block_of = |rank: i32| Vec::from_iter((0..len as u64).map(|index| (rank as u64) << 61 | index));
    let remote = GROUPS[1 - side];
    let own = block_of(world.rank());
    let blocks = remote.iter().flat_map(|rank| block_of(*rank)).collect::<Vec<_>>();
    let greatest = block_of(*remote.iter().max().unwrap());

    inter.barrier()?;
    let mut result = vec![0; len];
    inter.allreduce(&own, &mut result, ReduceOp::Max)?;
    assert_eq!(result, greatest);
    inter.allreduce(
        &own,
        &mut result,
        &UserOp::non_commutative(|earlier: &u64, later: &mut u64| *later = *earlier)?,
    )?;
    assert_eq!(result, block_of(remote[0]));

    for (roots_side, rank) in [(0, 0), (0, 1), (1, 2)] {
        if side != roots_side {
            let root = Root::Remote(rank);
            inter.broadcast(&mut result, root)?;
            assert_eq!(result, block_of(remote[rank as usize]));
            inter.gather(&own, &mut [], root)?;
            inter.scatter(&[], &mut result, root)?;
            assert_eq!(result, own);
            inter.reduce(&own, &mut [], ReduceOp::Max, root)?;
        } else if inter.rank() == rank {
            let root = Root::Local(rank);
            inter.broadcast(&mut own.clone(), root)?;
            let mut gathered = vec![0; blocks.len()];
            inter.gather(&[], &mut gathered, root)?;
            assert_eq!(gathered, blocks);
            inter.scatter(&blocks, &mut [], root)?;
            inter.reduce(&[], &mut result, ReduceOp::Max, root)?;
            assert_eq!(result, greatest);
        } else {
            let root = Root::Local(rank);
            let mut untouched = [7_u64];
            inter.broadcast(&mut untouched, root)?;
            inter.gather(&own, &mut untouched, root)?;
            inter.scatter(&own, &mut untouched, root)?;
            inter.reduce(&own, &mut untouched, ReduceOp::Max, root)?;
            assert_eq!(untouched, [7]);
        }
    }
    Ok(())
}

#[test]
fn two_halves_send_messages_make_collectives_and_merge() {
    for job in [Job::on(&[6]), Job::on(&[5]).large_count_threshold(4000).env("COBRE_MPI_CHECK", "1")] {
        job.run(|mpi| {
            let world = mpi.world();
            let Some((inter, side)) = halves(&world)? else {
                assert_eq!(world.rank(), 5);
                return Ok(());
            };
            assert_eq!(GROUPS[side][inter.rank() as usize], world.rank());
            assert_eq!([inter.size(), inter.remote_size()], [side, 1 - side].map(|side| GROUPS[side].len() as i32));
            messages(&world, &inter, GROUPS[1 - side])?;
            for len in [0, 3, 1500, 9000] {
                collectives(&world, &inter, side, len)?;
            }
            assert_eq!(inter.merge(side == 0)?.allgatherv_vec(&[world.rank()])?, [0, 4, 2, 3, 1]);
            assert_refused(inter.clone().disconnect(), Comm, "a clone");
            Ok(inter.disconnect()?)
        });
    }
}

#[test]
fn wrong_groups_are_an_error_on_every_rank() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let join =
            |first: &[i32], second: &[i32]| InterCommunicator::new(&world, &all.include(first)?, &all.include(second)?);
        assert_refused(join(&[0, 1], &[1, 2]), Group, "share a rank");
        assert_refused(join(&[0], if world.rank() == 1 { &[] } else { &[1] }), Group, "a group is empty");
        assert_refused(join(&[0], if world.rank() == 1 { &[2, 1] } else { &[1, 2] }), Group, "different groups");
        Ok(())
    });
}

#[test]
fn checked_mode_compares_both_groups() {
    Job::on(&[5]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let (inter, side) = halves(&mpi.world())?.unwrap();
        let is_odd = mpi.world().rank() == 4;
        let root = if side == 0 { Root::Local(0) } else { Root::Remote(0) };
        let fails = |result: Result<()>, text| assert_refused(result, Arg, text);
        fails(if is_odd { inter.barrier() } else { inter.broadcast(&mut [0], root) }, "called barrier");
        fails(inter.broadcast(&mut [0], Root::Local(0)), "root");
        fails(inter.broadcast(&mut vec![0; 1 + usize::from(is_odd)], root), "which expects 2");
        fails(inter.gather(&[0; 2], &mut [0; 3], root), "sends 2");
        fails(inter.allreduce(&[0], &mut [0], if is_odd { ReduceOp::Min } else { ReduceOp::Max }), "Min");
        let refusal = inter.scatter(&[0; 3], &mut [0], if is_odd { Root::Remote(2) } else { root }).unwrap_err();
        assert!(refusal.to_string().contains("root is Remote(2), but that group has 2 ranks"), "{refusal}");
        let _clone = is_odd.then(|| inter.clone());
        assert!(inter.disconnect().unwrap_err().to_string().contains("a clone"));
        Ok(())
    });
}
