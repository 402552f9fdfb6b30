//! Partitions and index maps, which need no running MPI.

use cobre_mpi::halo::{IndexMap, IndexSpace::*, Partition};

use crate::assert_says;

#[test]
fn ginkgos_partitions_have_its_bounds() {
    let mapped = Partition::from_mapping(&[2, 2, 0, 1, 1, 2, 0, 0, 1, 0, 1, 1, 1, 2, 2, 0], 3).unwrap();
    assert_eq!(
        (mapped.range_bounds(), mapped.part_sizes()),
        (&[0, 2, 3, 5, 6, 8, 9, 10, 13, 15, 16][..], &[5, 6, 5][..])
    );
    assert_eq!(Partition::uniform(5, 13).range_bounds(), [0, 3, 6, 9, 11, 13]);
    assert_eq!(Partition::from_bounds(&[0, 1, 2, 2]), Ok(Partition::uniform(3, 2)));
    assert_eq!((Partition::uniform(0, 0).locate(0), Partition::from_mapping(&[], 2).unwrap().size()), (None, 0));
    let huge = Partition::uniform(2, usize::MAX);
    assert_eq!((huge.locate(usize::MAX - 1), huge.locate(usize::MAX)), (Some((1, usize::MAX / 2 - 1)), None));
}

#[test]
fn ginkgos_index_maps_have_its_numbers() {
    let partition = Partition::from_mapping(&[0, 0, 1, 1, 2, 2], 3).unwrap();
    let map = IndexMap::new(&partition, 0, &[2, 3, 3, 5, 5]).unwrap();
    assert_eq!(map.remote_target_ids(), [1, 2]);
    assert_eq!([0, 1, 2].map(|target| map.remote_global_idxs(target)), [&[][..], &[2, 3], &[5]]);
    assert_eq!([1, 2].map(|target| map.remote_local_idxs(target)), [&[0, 1][..], &[1]]);
    let map = IndexMap::new(&partition, 1, &[0, 1, 4]).unwrap();
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|global| map.map_to_local(global, Combined)),
        [Some(2), Some(3), Some(0), Some(1), Some(4), None]
    );
}

#[test]
fn what_does_not_fit_is_named() {
    assert_says(Partition::from_mapping(&[0, 0, 3], 3), "index 2 belongs to part 3, but there are 3");
    assert_says(Partition::from_mapping(&[], usize::MAX), "the limit is 2147483647");
    assert_says(Partition::from_mapping(&[], 1_000_000_000), "33554432 for a partition");
    let panic = std::panic::catch_unwind(|| Partition::uniform(1_000_000_000, 4)).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("the limit is 33554432"));
    assert_says(Partition::from_bounds(&[]), "must start with 0");
    assert_says(Partition::from_bounds(&[0, 5, 4]), "fall from 5 to 4");
    assert_says(Partition::from_ranges(&[0, 5], &[0, 0], 1), "2 owners for 1 ranges");
    assert_says(IndexMap::new(&Partition::uniform(2, 6), 0, &[6]), "index 6 is wanted, but there are only 6");
    assert_says(IndexMap::new(&Partition::uniform(2, 6), 2, &[]), "rank is 2");
}

#[test]
fn each_space_is_a_list_that_maps_both_ways() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let parts = random.usize(1..5);
        let ranges = random.usize(..9);
        let (sizes, ids): (Vec<_>, Vec<_>) = (0..ranges).map(|_| (random.usize(..4), random.usize(..parts))).unzip();
        let owners = Vec::from_iter(sizes.iter().zip(&ids).flat_map(|(size, id)| vec![*id; *size]));
        let bounds = Vec::from_iter((0..=ranges).map(|range| sizes[..range].iter().sum()));
        let rank = random.usize(..parts);
        let all = 0..owners.len();
        let wanted = Vec::from_iter((0..random.usize(..12)).filter_map(|_| random.choice(all.clone())));
        let of = |part| Vec::from_iter(all.clone().filter(|index| owners[*index] == part));
        let remote =
            Vec::from_iter((0..parts).filter(|part| *part != rank).flat_map(of).filter(|index| wanted.contains(index)));

        for partition in [Partition::from_ranges(&bounds, &ids, parts), Partition::from_mapping(&owners, parts)] {
            let map = IndexMap::new(&partition.unwrap(), rank, &wanted).unwrap();
            for (space, list) in
                [(Local, of(rank)), (NonLocal, remote.clone()), (Combined, [of(rank), remote.clone()].concat())]
            {
                for index in (0..owners.len() + 2).chain([usize::MAX]) {
                    assert_eq!(map.map_to_global(index, space), list.get(index).copied(), "seed {seed}");
                    assert_eq!(
                        map.map_to_local(index, space),
                        list.iter().position(|each| *each == index),
                        "seed {seed}"
                    );
                }
            }
        }
    }
}
