use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cobre_mpi::ops::{Allreduce, Reduce, ReduceScatter, ReduceScatterBlock, Scan};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Located, MpiErrorClass, ReduceOp, ThreadLevel, UserOp};

use crate::{MODES, assert_refused, run_in};

/// The map x -> ax + b. It needs more alignment than a library gives its own buffers.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Map([u64; 8]);

fn then(first: &Map, second: &mut Map) {
    assert!([first, &*second].iter().all(|map| std::hint::black_box(std::ptr::from_ref(*map)).is_aligned()));
    let [a, b, ..] = second.0;
    second.0[..2].copy_from_slice(&[a.wrapping_mul(first.0[0]), a.wrapping_mul(first.0[1]).wrapping_add(b)]);
}

fn keeps_rank_order(world: &Communicator, lengths: &[usize]) -> TestResult {
    let size = world.size() as usize;
    let me = world.rank() as usize;
    let op = &UserOp::non_commutative(then)?;
    for mode in MODES {
        for &block in lengths {
            let len = block * size;
            let of = |rank: usize| {
                Vec::from_iter(
                    (0..len).map(|index| Map([3 + 2 * rank as u64, (index + rank * rank) as u64, 0, 0, 0, 0, 0, 0])),
                )
            };
            let fold = |ranks| {
                (0..ranks).map(of).reduce(|sum, mut next| {
                    for (a, b) in sum.iter().zip(&mut next) {
                        then(a, b);
                    }
                    next
                })
            };
            let all = fold(size).unwrap();
            let blank = |len| vec![Map::zeroed(); len];
            let case = format!("{mode:?}, block {block}");
            assert!(run_in(world, mode, Allreduce::new(of(me), blank(len), op))? == all, "allreduce, {case}");
            let reduced = run_in(world, mode, Reduce::new(of(me), blank(len), op, size as i32 - 1))?;
            assert!(me < size - 1 || reduced == all, "reduce, {case}");
            assert!(Some(run_in(world, mode, Scan::new(of(me), blank(len), op))?) == fold(me + 1), "scan, {case}");
            let before = run_in(world, mode, Scan::new(of(me), blank(len), op).exclusive())?;
            assert!(before == fold(me).unwrap_or(blank(len)), "exscan, {case}");
            let own = &all[me * block..][..block];
            assert!(
                run_in(world, mode, ReduceScatterBlock::new(of(me), blank(block), op))? == own,
                "reduce_scatter_block, {case}"
            );
            assert!(
                run_in(world, mode, ReduceScatter::new(of(me), blank(block), &vec![block; size], op))? == own,
                "reduce_scatter, {case}"
            );
            let mut everywhere = of(me);
            let mut at_root = of(me);
            world.allreduce_inplace(&mut everywhere, op)?;
            world.reduce_inplace(&mut at_root, op, size as i32 / 2)?;
            assert!(everywhere == all && (me != size / 2 || at_root == all), "in place, {case}");
        }
    }
    Ok(())
}

#[test]
fn every_reduction_keeps_rank_order_in_every_form() {
    testing::run(&[1, 2, 3, 4], |mpi| keeps_rank_order(&mpi.world(), &[0, 1, 5, 3000]));
    Job::on(&[3]).large_count_threshold(64).run(|mpi| keeps_rank_order(&mpi.world(), &[50]));
}

#[test]
fn thousands_live_at_once_and_a_request_keeps_its_own() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        let witness = Arc::new(());
        let adding = |extra: u64| {
            let witness = Arc::clone(&witness);
            UserOp::commutative(move |a: &u64, b: &mut u64| *b += a + extra + size_of_val(&*witness) as u64)
        };
        let ops = (0..5000).map(adding).collect::<Result<Vec<_>, _>>()?;
        for extra in (0..5000).step_by(97) {
            assert_eq!(world.allreduce_scalar(1, &ops[extra])?, 2 + extra as u64);
        }
        let mut plan = world.persistent(Allreduce::in_place(vec![1], &ops[10]))?;
        let pending = world.start(Allreduce::in_place(vec![1; 100_000], &ops[20]))?;
        drop(ops);
        assert_eq!((Arc::strong_count(&witness), pending.wait()?[99_999], plan.run()?[0]), (3, 22, 12));
        drop(plan);
        assert_eq!(Arc::strong_count(&witness), 1);
        Ok(())
    });
}

#[test]
fn a_closure_cannot_call_mpi_and_its_panic_ends_the_job() {
    // If both ranks abort at once, Intel's launcher may die of a broken pipe, and so give another status.
    Job::on(&[2]).expect_failure("in the closure").run(|mpi| {
        let world = mpi.world();
        let inner = mpi.world();
        let meddling = UserOp::commutative(move |_: &u8, b: &mut u8| *b = inner.barrier().is_err().into())?;
        assert_eq!(world.allreduce_scalar(0, &meddling)?, 1);
        world.barrier()?;
        world.allreduce_scalar(0, &UserOp::commutative(|_: &u8, _: &mut u8| panic!("in the closure"))?)?;
        Ok(world.barrier()?)
    });
}

#[test]
fn extremes_come_with_their_lowest_location() {
    testing::run(&[4], |mpi| {
        let world = mpi.world();
        let me = world.rank() as usize;
        let floats = [[1.0, 7.0, 7.0, 1.0], [0.0, f32::NAN, 9.0, f32::NAN], [0.0, -0.0, 0.0, 0.0]]
            .map(|values| Located::new(values[me], 10 - me));
        for (op, expected) in
            [(ReduceOp::Max, [(7.0, 8), (f32::NAN, 7), (0.0, 7)]), (ReduceOp::Min, [(1.0, 7), (f32::NAN, 7), (0.0, 7)])]
        {
            let found = world.start(Allreduce::in_place(floats.to_vec(), op))?.wait()?;
            assert_eq!(
                format!("{found:?}"),
                format!("{:?}", expected.map(|(value, location)| Located::new(value, location)))
            );
        }
        assert_eq!(
            world.allreduce_scalar(Located::new([1_u8, 200, 3, 4][me], usize::MAX - me), ReduceOp::Max)?,
            Located::new(200, usize::MAX - 1)
        );
        // At one location, too, the order of the ranks does not show.
        let tied = [[0.0, -0.0, -0.0, -0.0], [-0.0, 0.0, 0.0, 0.0], [f64::NAN, -f64::NAN, -f64::NAN, -f64::NAN]];
        for (op, zero) in [(ReduceOp::Max, 0.0), (ReduceOp::Min, -0.0)] {
            let found = world.allreduce_scalar(tied.map(|values| Located::new(values[me], 3)), op)?;
            assert_eq!(found.map(|each| each.value().to_bits()), [zero, zero, f64::NAN].map(f64::to_bits));
        }
        assert_refused(world.allreduce_scalar(Located::new(1, 0), ReduceOp::Sum), MpiErrorClass::Op, "Sum is not for");
        Ok(())
    });
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("the closure was dropped");
    }
}

#[test]
fn a_closure_that_panics_when_it_is_dropped_leaves_no_freed_request_in_a_set() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let receive = |tag| world.start(cobre_mpi::ops::RecvFrom::new(vec![0], 0, tag));
        let captured = PanicsWhenDropped;
        let op = UserOp::commutative(move |_: &i32, _: &mut i32| _ = &captured)?;
        let mut set = cobre_mpi::PendingSet::new();
        set.insert(0, world.start(Allreduce::in_place(vec![0], &op))?);
        drop(op);
        for tag in 1..4 {
            set.insert(tag, receive(tag)?);
            world.send(&[tag], 0, tag)?;
        }
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| set.wait_some())).is_err());
        // These get the handles that MPI has freed, and never complete.
        let _others = (10..14).map(receive).collect::<Result<Vec<_>, _>>()?;
        let arrived = set.wait_all()?.into_iter().flat_map(|completed| completed.buffer);
        assert_eq!(arrived.sum::<i32>(), 1 + 2 + 3);
        Ok(())
    });
}

#[test]
fn a_closure_that_panics_when_it_is_dropped_leaves_no_receive_in_a_scope() {
    // With many operations, the scope drops some before it ends.
    for operations in [0, 40] {
        testing::run(&[1], |mpi| {
            let world = mpi.world();
            let mut buffer = [0];
            let unwound = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                cobre_mpi::scope(|s| {
                    let captured = PanicsWhenDropped;
                    let op = UserOp::commutative(move |_: &i32, _: &mut i32| _ = &captured)?;
                    s.start(&world, Allreduce::in_place(vec![0], &op))?;
                    drop(op);
                    s.start(&world, cobre_mpi::ops::RecvFrom::new(&mut buffer, 0, 0))?;
                    for _ in 0..operations {
                        s.start(&world, cobre_mpi::ops::Barrier)?;
                    }
                    Err::<(), _>(cobre_mpi::Error::InvalidBuffer)
                })
            }));
            assert!(!matches!(unwound, Ok(Ok(()))));
            // A receive that was still posted would take this message.
            let sending = world.start(cobre_mpi::ops::SendTo::new(vec![5], 0, 0))?;
            assert_eq!((world.recv_vec::<i32>(0, 0)?.0, buffer), (vec![5], [0]));
            Ok(sending.wait().map(drop)?)
        });
    }
}

#[test]
fn an_exclusive_scan_leaves_rank_0s_buffer_as_it_is() {
    testing::run(&[1, 4], |mpi| {
        let world = mpi.world();
        let expected = vec![if world.rank() == 0 { -7 } else { world.rank() }; 5000];
        let scan = || Scan::new(vec![1; 5000], vec![-7; 5000], ReduceOp::Sum).exclusive();
        assert_eq!(world.run(scan())?.1, expected);
        assert_eq!(world.start(scan())?.wait()?.1, expected);
        assert_eq!(world.persistent(scan())?.run()?.1, expected);
        let own = if world.rank() == 0 { -7 } else { 1 };
        let sums = world.run(Scan::in_place(vec![own; 5000], ReduceOp::Sum).exclusive())?;
        // In place, that would be its own values, so it gets the identity.
        assert_eq!(sums, vec![[0, -7, -6, -5][world.rank_usize()]; 5000]);
        Ok(())
    });
}
