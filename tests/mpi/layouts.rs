use cobre_mpi::ops::{RecvLayout, SendLayout, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Layout, MpiErrorClass::*, Transfer};

use crate::{MODES, Mode, assert_refused};

type Element = [u16; 3];

/// A layout, the indices that it names, and the length of its array.
fn any_layout(random: &mut fastrand::Rng) -> (Layout<Element>, Vec<usize>, usize) {
    if random.bool() {
        let start = random.usize(..5);
        let count = random.usize(..3) * random.usize(..900);
        let run = random.usize(..12);
        let stride = run + random.usize(..3);
        let indices = (0..count).flat_map(|index| (start + index * stride..).take(run)).collect();
        return (Layout::strided(start, count, run, stride).unwrap(), indices, start + count * stride);
    }
    let dims = Vec::from_iter((0..random.usize(1..5)).map(|_| random.usize(1..7)));
    let range =
        |dim: &usize| if random.bool() { 0..*dim } else { random.usize(..=dim / 2)..random.usize(dim / 2..=*dim) };
    let ranges = Vec::from_iter(dims.iter().map(range));
    let len = dims.iter().product();
    let is_inside = |index: &usize| {
        let mut rest = *index;
        for (dim, range) in dims.iter().zip(&ranges).rev() {
            if !range.contains(&(rest % dim)) {
                return false;
            }
            rest /= dim;
        }
        true
    };
    (Layout::subarray(&dims, &ranges).unwrap(), (0..len).filter(is_inside).collect(), len)
}

fn agree_with_their_indices(world: &Communicator) -> TestResult {
    let mut random = fastrand::Rng::with_seed(1);
    let peer = 1 - world.rank();
    for mode in MODES.into_iter().cycle().take(300) {
        let (layout, indices, len) = any_layout(&mut random);
        assert_eq!(layout.len(), indices.len());
        let full = Vec::from_iter((0..len).map(|index| [index as u16, 1, 2]));
        let mut expected = vec![[0; 3]; len];
        let packed = Vec::from_iter(indices.iter().map(|index| full[*index]));
        let mut blank = expected.clone();
        for &index in &indices {
            expected[index] = full[index];
        }
        if peer == 0 {
            assert_eq!(world.recv_vec::<Element>(0, 0)?.0, packed);
            world.send(&packed, 0, 0)?;
            continue;
        }
        let (array, status) = match mode {
            Mode::Blocking => {
                world.send_layout(&full, &layout, 1, 0)?;
                let status = world.recv_layout(&mut blank, &layout, 1, 0)?;
                (blank, status)
            }
            Mode::Nonblocking => {
                let sending = world.start(SendLayout::new(full, &layout, 1, 0))?;
                let receiving = world.start(RecvLayout::new(blank, &layout, 1, 0))?;
                drop(layout);
                sending.wait()?;
                receiving.wait()?
            }
            Mode::Persistent => {
                let mut send = world.persistent(SendLayout::new(full, &layout, 1, 0))?;
                let mut recv = world.persistent(RecvLayout::new(blank, &layout, 1, 0))?;
                drop(layout);
                send.run()?;
                let (array, status) = recv.run()?;
                let array = array.to_vec();
                // The plans are freed in the order in which they were made.
                drop(send);
                (array, status)
            }
        };
        assert_eq!((array, status.count), (expected, indices.len() as i64));
    }
    Ok(())
}

#[test]
fn layouts_move_exactly_their_elements_in_every_form() {
    testing::run(&[2], |mpi| agree_with_their_indices(&mpi.world()));
    Job::on(&[2]).large_count_threshold(7).run(|mpi| agree_with_their_indices(&mpi.world()));
}

#[test]
fn a_short_message_fills_only_the_first_elements_of_a_layout() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let (layout, indices, len) = any_layout(&mut random);
            let arrived = &indices[..random.usize(..=indices.len())];
            let sending = world.start(SendTo::new(vec![[1_u16; 3]; arrived.len()], 0, 0))?;
            let mut array = vec![[0; 3]; len];
            assert_eq!(world.recv_layout(&mut array, &layout, 0, 0)?.count, arrived.len() as i64);
            assert_eq!(Vec::from_iter((0..len).filter(|index| array[*index] == [1; 3])), arrived);
            sending.wait()?;
        }
        Ok(())
    });
}

/// The array has two halves, and each rank sends a random layout of the first into the next rank's second.
#[test]
fn an_exchange_moves_exactly_its_layouts_between_ranks_and_within_one() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let next = (world.rank() + 1) % world.size();
        let previous = (world.rank() + world.size() - 1) % world.size();
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            // Both layouts have `count * run` elements, but often in other runs.
            let count = random.usize(..40);
            let run = random.usize(1..40);
            let mut layout = |start: usize| {
                let (count, run) = if random.bool() { (count, run) } else { (run, count) };
                let stride = run + random.usize(..3);
                let indices = Vec::from_iter((0..count).flat_map(|index| (start + index * stride..).take(run)));
                (Layout::strided(start, count, run, stride).unwrap(), indices)
            };
            const HALF: usize = 42 * 42;
            let (sent, from) = layout(0);
            let (received, to) = layout(HALF);
            let of_rank = |rank: i32| Vec::from_iter((0..2 * HALF).map(|index| 10_000 * rank + index as i32));
            let transfers = vec![Transfer::recv(received, previous, 0), Transfer::send(sent, next, 0)];
            let mut exchange = world.array_exchange(of_rank(world.rank()), transfers)?;
            let mut expected = of_rank(world.rank());
            let theirs = of_rank(previous);
            for (from, to) in from.into_iter().zip(to) {
                expected[to] = theirs[from];
            }
            exchange.start()?;
            assert_eq!(exchange.wait()?, expected);
        }
        Ok(())
    });
}

#[test]
fn an_exchange_lends_a_box_exactly_if_no_receive_writes_it() {
    testing::run(&[1], |mpi| {
        let dims = [3, 4, 5];
        let mut random = fastrand::Rng::with_seed(5);
        let mut any_box = || dims.map(|dim| random.usize(..=dim / 2)..random.usize(dim / 2..=dim));
        for _ in 0..30 {
            let ghosts = any_box();
            let receive = Transfer::recv(Layout::subarray(&dims, &ghosts)?, Communicator::PROC_NULL, 0);
            let mut exchange = mpi.world().array_exchange(Vec::from_iter(0..60), vec![receive])?;
            assert_refused(exchange.cells([6, 11], [0..1, 0..1]), Buffer, "60 elements");
            assert_refused(exchange.cells([6, 10], [0..7, 0..1]), Buffer, "do not lie in");
            exchange.start()?;
            // The second time, the exchange remembers a box.
            for wanted in Vec::from_iter((0..20).map(|_| any_box())).iter().flat_map(|wanted| [wanted; 2]) {
                let lent = exchange.cells(dims, wanted.clone());
                if wanted.iter().zip(&ghosts).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end)) {
                    assert_refused(lent, Request, "is being received into");
                    continue;
                }
                let cells = lent?;
                let [xs, ys, zs] = wanted.clone();
                for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
                    let expected = Vec::from_iter(zs.clone().map(|z| 20 * x + 5 * y + z));
                    assert_eq!(cells.row([x, y, zs.start], zs.len()), expected);
                }
            }
            exchange.wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_cell_outside_a_lent_box_is_not_read() {
    Job::on(&[1]).expect_failure("2 cells from [1, 2] are not all within [0..2, 1..3]").run(|mpi| {
        let exchange = mpi.world().array_exchange(vec![0; 8], Vec::new())?;
        exchange.cells([2, 4], [0..2, 1..3])?.row([1, 2], 2);
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_refused() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let huge = usize::MAX / 2;
        assert_refused(Layout::<u8>::strided(0, 2, 3, 2), Arg, "overlap");
        assert_refused(Layout::<u8>::strided(0, 1 << 31, 1, 2), Arg, "the limit is 2147483647");
        assert_refused(Layout::<u8>::strided(1, 4, 1, huge), Arg, "larger than any array");
        assert_refused(Layout::<u8>::subarray(&[huge, 3], &[0..1, 0..1]), Arg, "no array is as large");
        assert_refused(Layout::<u8>::subarray(&[2, 3], &[0..3, 0..1]), Arg, "do not lie in");
        assert_refused(world.send_layout(&[0; 6], &Layout::strided(1, 2, 2, 4)?, 0, 0), Buffer, "needs at least 7");
        assert_refused(
            world.recv_layout(&mut [0; 7], &Layout::subarray(&[2, 3], &[0..1, 0..1])?, 0, 0),
            Buffer,
            "needs 6",
        );
        Ok(())
    });
}

#[test]
fn an_exchange_guards_its_array() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        let peer = 1 - world.rank();
        let every_fourth = |start, count| Layout::strided(start, count, 1, 4).unwrap();
        let send = |start| Transfer::send(every_fourth(start, 2), peer, 0);
        let recv = |start| Transfer::recv(every_fourth(start, 2), peer, 0);
        for clashing in [vec![recv(0), recv(4)], vec![send(4), recv(0)]] {
            assert_refused(world.array_exchange(vec![0; 12], clashing), Buffer, "element 4 is received into");
        }
        let to_itself = vec![Transfer::send(every_fourth(0, 3), me, 0), Transfer::recv(every_fourth(1, 1), me, 0)];
        assert_refused(
            world.array_exchange(vec![0; 12], to_itself),
            Count,
            "sends itself 3 elements for a layout of 1",
        );
        assert_refused(
            world.array_exchange(vec![0; 12], vec![Transfer::send(every_fourth(0, 1), 2, 0)]),
            Rank,
            "dest is 2",
        );

        let nowhere = [
            Transfer::send(every_fourth(1, 2), Communicator::PROC_NULL, 0),
            Transfer::recv(every_fourth(3, 1), Communicator::PROC_NULL, 0),
        ];
        let mut exchange =
            world.array_exchange(vec![me; 8], [send(1), recv(0)].into_iter().chain(nowhere).collect())?;
        for value in [0, 10] {
            exchange.start()?;
            assert_eq!((exchange.get(5..8)?, exchange.get(4..4)?), (&[value + me; 3][..], &[][..]));
            assert_refused(exchange.get(1..5), Request, "element 3 is being received");
            assert_refused(exchange.get(5..9), Buffer, "not inside 8");
            for busy in [exchange.start(), exchange.array().map(drop), exchange.swap(&mut vec![0; 8])] {
                assert_refused(busy, Request, "under way");
            }
            while !exchange.test()? {}
            assert_eq!(exchange.wait()?, [peer, me, me, me, peer, me, me, me].map(|rank| value + rank));
            assert_refused(exchange.swap(&mut vec![0; 9]), Buffer, "9 elements, not 8");
            exchange.swap(&mut vec![10 + me; 8])?;
        }
        let mut short = world.array_exchange(vec![0; 8], vec![Transfer::send(every_fourth(1, 1), peer, 0), recv(0)])?;
        short.start()?;
        assert_refused(short.wait(), Count, "sent 1 elements for a layout of 2");
        let mut unanswered = world.array_exchange(vec![0; 8], vec![recv(0)])?;
        unanswered.start()?;
        drop(unanswered);
        assert_eq!(short.into_array()?.len(), 8);
        Ok(())
    });
}

#[test]
fn an_exchange_knows_exactly_which_elements_its_receives_write() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let (layout, indices, len) = any_layout(&mut random);
            let other = random.usize(..=len);
            let other = other..len.min(other + random.usize(..4));
            let receive = Transfer::recv(layout, Communicator::PROC_NULL, 0);
            let send = Transfer::send(Layout::strided(other.start, 1, other.len(), 0)?, Communicator::PROC_NULL, 0);
            let first_in = |range: &std::ops::Range<usize>| indices.iter().find(|index| range.contains(index));
            let both = world.array_exchange(vec![[0; 3]; len], vec![receive.clone(), send]);
            match first_in(&other) {
                Some(index) => assert_refused(both, Buffer, &format!("element {index} is received into")),
                None => drop(both?),
            }

            let mut exchange = world.array_exchange(vec![[0; 3]; len], vec![receive])?;
            exchange.start()?;
            for _ in 0..50 {
                let start = random.usize(..=len);
                let range = start..len.min(start + random.usize(..9));
                match first_in(&range) {
                    Some(index) => assert_refused(exchange.get(range), Request, &format!("element {index} is being")),
                    None => assert_eq!(exchange.get(range.clone())?.len(), range.len()),
                }
            }
        }
        Ok(())
    });
}
