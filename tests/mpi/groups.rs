use std::thread;
use std::time::Duration;

use cobre_mpi::ops::RecvFrom;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Comparison::*, Group, MpiErrorClass, ReduceOp, ThreadLevel};

use crate::assert_refused;

fn members(group: &Group, all: &Group) -> Vec<i32> {
    group.translate_ranks(&Vec::from_iter(0..group.size()), all).unwrap().into_iter().map(Option::unwrap).collect()
}

fn agrees_with_lists(all: &Group, seed: u64) -> cobre_mpi::Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut some_ranks = || {
        let mut ranks = Vec::from_iter(0..all.size());
        random.shuffle(&mut ranks);
        ranks.split_off(random.usize(..=ranks.len()))
    };
    let a = some_ranks();
    let b = some_ranks();
    let those_of = |list: &[i32], other: &[i32], inside| {
        Vec::from_iter(list.iter().copied().filter(|rank| other.contains(rank) == inside))
    };
    let position = |list: &[i32], rank| list.iter().position(|each| *each == rank).map(|position| position as i32);
    let one = all.include(&a)?;
    let other = all.include(&b)?;
    assert_eq!((members(&one, all), one.rank()), (a.clone(), position(&a, all.rank().unwrap())));
    assert_eq!(members(&all.exclude(&a)?, all), those_of(&members(all, all), &a, false));
    assert_eq!(members(&one.union(&other)?, all), [a.clone(), those_of(&b, &a, false)].concat());
    assert_eq!(members(&one.intersection(&other)?, all), those_of(&a, &b, true));
    assert_eq!(members(&one.difference(&other)?, all), those_of(&a, &b, false));
    assert_eq!(all.translate_ranks(&b, &one)?, Vec::from_iter(b.iter().map(|rank| position(&a, *rank))));
    let is_same_set = a.len() == b.len() && those_of(&a, &b, false).is_empty();
    assert_eq!(
        one.compare(&other)?,
        if a == b {
            Identical
        } else if is_same_set {
            Similar
        } else {
            Unequal
        }
    );
    Ok(())
}

#[test]
fn groups_behave_as_lists_on_several_threads_at_once() {
    Job::on(&[4]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let all = &mpi.world().group()?;
        thread::scope(|threads| {
            for start in [0, 1000, 2000] {
                threads.spawn(move || {
                    for seed in start..start + 1000 {
                        agrees_with_lists(all, seed).unwrap();
                    }
                });
            }
        });
        assert_refused(all.include(&[1, 1]), MpiErrorClass::Rank, "ranks has 1 twice");
        assert_refused(all.exclude(&[4]), MpiErrorClass::Rank, "ranks has 4, but there are 4");
        assert_refused(all.translate_ranks(&[-2], all), MpiErrorClass::Rank, "ranks has -2");
        Ok(())
    });
}

#[test]
fn communicators_are_made_from_groups_and_compared() {
    testing::run(&[4], |mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let me = world.rank();
        let reversed = world.create(&all.include(&[3, 2, 1, 0])?)?.unwrap();
        let half = world.create(&all.include(&[me % 2 + 2, me % 2])?)?.unwrap();
        assert_eq!((reversed.rank(), half.rank()), (3 - me, 1 - me / 2));
        let found =
            [world.clone(), world.duplicate()?, reversed, half.clone()].map(|other| world.compare(&other).unwrap());
        assert_eq!(found, [Identical, Congruent, Similar, Unequal]);
        assert!(world.create(&all.include(&[])?)?.is_none());

        // Rank 3 does not even call.
        if me < 3 {
            let pair = world.create_group(&all.include(&[2, 0])?, 7)?;
            let sum = pair.map(|pair| (pair.rank(), pair.allreduce_scalar(me, ReduceOp::Sum).unwrap()));
            assert_eq!(sum, [Some((1, 2)), None, Some((0, 2))][me as usize]);
        }
        assert_refused(half.create(&all), MpiErrorClass::Group, "2 of the group's 4 members");
        assert_refused(world.create_group(&all, -1), MpiErrorClass::Tag, "tag is -1");
        Ok(())
    });
}

#[test]
fn ranges_pick_ranks_and_an_endless_one_is_refused() {
    testing::run(&[5], |mpi| {
        let all = mpi.world().group()?;
        let members = |group: Group| group.translate_ranks(&Vec::from_iter(0..group.size()), &all);
        assert_eq!(members(all.include_range((0..5).rev().step_by(2))?)?, [Some(4), Some(2), Some(0)]);
        assert_eq!(members(all.exclude_range((0..2).chain(4..5))?)?, [Some(2), Some(3)]);
        assert_refused(all.include_range(0..), MpiErrorClass::Rank, "ranks has 5");
        assert_refused(all.exclude_range(std::iter::repeat(1)), MpiErrorClass::Rank, "twice");
        Ok(())
    });
}

#[test]
fn any_members_make_their_communicator_and_no_receive_sees_that() {
    testing::run(&[5], |mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let anything = world.start(RecvFrom::new(vec![0; 99], Communicator::ANY_SOURCE, Communicator::ANY_TAG))?;
        let mut random = fastrand::Rng::with_seed(3);
        for size in 1..=5 {
            let mut ranks = Vec::from_iter(0..5);
            random.shuffle(&mut ranks);
            ranks.truncate(size);
            let made = world.create_group(&all.include(&ranks)?, random.i32(0..32_768))?;
            assert_eq!(made.is_some(), ranks.contains(&world.rank()));
            if let Some(made) = made {
                assert_eq!(made.allgatherv_vec(&[world.rank()])?, ranks);
            }
        }
        world.barrier()?;
        assert_eq!(anything.cancel()?.1, None);
        Ok(())
    });
}

#[test]
fn a_thread_that_waits_in_create_group_lets_another_duplicate() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).time_limit(Duration::from_secs(15)).run(|mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let create = || assert_eq!(world.create_group(&all, 5).unwrap().unwrap().size(), 2);
        thread::scope(|threads| {
            if world.rank() == 0 {
                threads.spawn(create);
                thread::sleep(Duration::from_millis(100));
            }
            world.duplicate().unwrap();
            if world.rank() == 1 {
                create();
            }
        });
        Ok(())
    });
}
