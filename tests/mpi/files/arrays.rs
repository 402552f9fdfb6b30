//! Blocks of arrays, against a walk through their indices.

use std::io::ErrorKind;
use std::ops::Range;

use cobre_mpi::io::{Block, File};
use cobre_mpi::testing::{self, Job};
use fastrand::Rng;

use super::{Folder, assert_fails, contents};

const GHOST: u32 = u32::MAX;

/// Cuts a box into that many, some of which may be empty.
fn cut(random: &mut Rng, whole: Vec<Range<usize>>, parts: usize) -> Vec<Vec<Range<usize>>> {
    let mut boxes = vec![whole];
    while boxes.len() < parts {
        let mut lower = boxes.swap_remove(random.usize(..boxes.len()));
        let mut upper = lower.clone();
        let axis = random.usize(..lower.len());
        upper[axis].start = random.usize(lower[axis].start..=lower[axis].end);
        lower[axis].end = upper[axis].start;
        boxes.extend([lower, upper]);
    }
    random.shuffle(&mut boxes);
    boxes
}

/// A block with random ghosts, and its array, in which each element is its index in the global one.
fn with_ghosts(random: &mut Rng, global: &[usize], own: &[Range<usize>]) -> (Block, Vec<u32>) {
    let start = Vec::from_iter(own.iter().map(|_| random.usize(..3)));
    let dims = Vec::from_iter(own.iter().zip(&start).map(|(range, start)| start + range.len() + random.usize(..2)));
    let value = |index: usize| {
        let mut number = 0;
        for axis in 0..dims.len() {
            let at = index / dims[axis + 1..].iter().product::<usize>() % dims[axis];
            if !(start[axis]..start[axis] + own[axis].len()).contains(&at) {
                return GHOST;
            }
            number = number * global[axis] + own[axis].start + at - start[axis];
        }
        number as u32
    };
    (Block::new(global, own).within(&dims, &start), (0..dims.iter().product()).map(value).collect())
}

#[test]
fn random_blocks_make_the_global_array_and_any_blocks_read_it() {
    for job in [Job::on(&[1, 3]), Job::on(&[4]).large_count_threshold(100)] {
        job.run(|mpi| {
            let world = mpi.world();
            let rank = world.rank() as usize;
            let folder = Folder::new(&world);
            let path = folder.join("array");
            let mut common = Rng::with_seed(15);
            let mut own_random = Rng::with_seed(rank as u64);
            let mut shapes = vec![vec![3, 0, 2], vec![1]];
            shapes.extend((0..12).map(|case| Vec::from_iter((0..1 + case % 4).map(|_| common.usize(1..7)))));
            if world.size() == 3 {
                shapes.push(vec![70, 101, 130]);
            }
            for global in shapes {
                let whole = Vec::from_iter(global.iter().map(|len| 0..*len));
                let boxes = cut(&mut common, whole.clone(), world.size() as usize);
                let (block, local) = with_ghosts(&mut own_random, &global, &boxes[rank]);
                let mut file = File::create(&world, &path)?;
                file.write_ordered(if rank == 0 { &[77_u32][..] } else { &[] })?;
                file.write_array(&block, &local)?;
                let len = global.iter().product::<usize>();
                assert_eq!(file.position(), 4 + 4 * len as u64);
                file.close()?;
                assert!(contents::<u32>(&path) == Vec::from_iter([77].into_iter().chain(0..len as u32)), "{boxes:?}");

                // Each rank cuts in its own way, so the blocks overlap and leave gaps.
                let own = cut(&mut own_random, whole, 3).remove(0);
                let (block, expected) = with_ghosts(&mut own_random, &global, &own);
                let mut local = vec![GHOST; expected.len()];
                let mut file = File::open(&world, &path)?;
                file.seek(4)?;
                file.read_array(&block, &mut local)?;
                assert!(local == expected, "{block:?}");
                assert_eq!(file.position(), file.size()?);
                world.barrier()?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_wrong_block_on_one_rank_is_an_error_on_all() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let rank = world.rank() as usize;
        let folder = Folder::new(&world);
        let path = folder.join("array");
        let right = Block::new(&[3, 4], &[rank..rank + 1, 0..4]);
        let mut file = File::create(&world, &path)?;
        for (wrong, len, cause) in [
            (Block::new(&[3, 4], &[1..2, 0..5]), 5, "do not lie in"),
            (Block::new(&[3, 4], &[1..2, 0..4, 0..1]), 4, "do not lie in"),
            (Block::new(&[3, 4], &[1..2, 0..4]), 5, "has 5 elements"),
            (Block::new(&[3, 4], &[1..2, 0..4]).within(&[1, 5], &[0, 2]), 5, "does not fit"),
            (Block::new(&[3, 4], &[1..2, 0..4]).within(&[1, 4], &[0]), 4, "does not fit"),
            (Block::new(&[usize::MAX, 4], &[1..2, 0..4]), 4, "no file is as large"),
            (Block::new(&[3, 5], &[1..2, 0..4]), 4, "calls differ"),
            (Block::new(&[3, 4], &[0..2, 0..4]), 8, "overlaps"),
            (Block::new(&[3, 4], &[1..2, 0..3]), 3, "only 11 of the array's 12"),
        ] {
            let (block, len) = if rank == 1 { (&wrong, len) } else { (&right, 4) };
            assert_fails(file.write_array(block, &vec![0.0; len]), ErrorKind::InvalidInput, &path, cause);
        }
        assert_eq!((file.position(), file.size()?), (0, 0));
        assert_fails(file.read_array(&right, &mut [0.0; 4]), ErrorKind::UnexpectedEof, &path, "96 bytes are needed");
        assert_fails(file.close(), ErrorKind::InvalidInput, &path, "do not lie in");
        Ok(())
    });
}
