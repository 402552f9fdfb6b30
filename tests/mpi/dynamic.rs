//! Messages and collectives whose lengths the receiver does not know beforehand.

use std::thread;
use std::time::Duration;

use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, MpiErrorClass, ThreadLevel};

use crate::assert_refused;

fn agree_with_the_model(world: &Communicator) -> TestResult {
    let size = world.size() as usize;
    let me = world.rank() as usize;
    let mut kept = Vec::new();
    for seed in 0..12 {
        let block = |from: usize, to: usize| {
            let len = [0, 0, 1, 3, 9, 2000][fastrand::Rng::with_seed((100 * seed + 10 * from + to) as u64).usize(..6)];
            Vec::from_iter((0..len * seed.min(1)).map(|index| [from as u16, to as u16, index as u16]))
        };
        let from = |rank| Vec::from_iter((0..size).map(|to| block(rank, to)));
        let to = |rank| Vec::from_iter((0..size).map(|from| block(from, rank)));
        let root = seed % size;
        let counts = Vec::from_iter(from(me).iter().map(Vec::len));
        let mut data = block(me, 0);
        world.broadcast_vec(&mut data, root as i32)?;
        assert_eq!(data, block(root, 0));
        assert_eq!(world.allgatherv_vec(&block(me, 0))?, to(0).concat());
        let gathered = world.gatherv_parts(&block(me, 0), root as i32)?;
        assert_eq!(Vec::from_iter(gathered.iter()), if me == root { to(0) } else { Vec::new() });
        assert_eq!(world.scatterv_vec(&from(me).concat(), &counts, root as i32)?, block(root, me));
        world.allgatherv_into(&block(me, 0), &mut kept)?;
        assert_eq!(kept, to(0).concat());
        world.gatherv_into(&block(me, 0), &mut kept, root as i32)?;
        assert_eq!(kept, gathered.as_slice());
        world.scatterv_into(&from(me).concat(), &counts, &mut kept, root as i32)?;
        assert_eq!(kept, block(root, me));
        world.alltoallv_into(&from(me).concat(), &counts, &mut kept)?;
        assert_eq!(kept, to(me).concat());
        #[cfg(feature = "serde")]
        assert_eq!(world.alltoall_values(&from(me))?, to(me));
        let parts = world.alltoallv_parts(&from(me).concat(), &counts)?;
        assert_eq!(
            (parts.as_slice(), &parts[root], parts.counts()[0]),
            (&to(me).concat()[..], &block(root, me)[..], block(0, me).len())
        );
    }
    Ok(())
}

#[test]
fn collectives_find_their_counts() {
    testing::run(&[1, 2, 4], |mpi| agree_with_the_model(&mpi.world()));
    Job::on(&[3]).large_count_threshold(7).run(|mpi| agree_with_the_model(&mpi.world()));
    testing::run(&[3], |mpi| agree_with_the_model(&mpi.world().accelerated()?));
}

#[test]
fn one_ranks_mistake_fails_on_all() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let first = world.rank() == 0;
        let text = "2 counts add up to 3";
        assert_refused(world.alltoallv_vec(&[0; 2], &[1, 1 + usize::from(first)]), MpiErrorClass::Count, text);
        assert_refused(world.scatterv_vec(&[0; 2], &[1, 2], 0), MpiErrorClass::Count, text);
        assert_refused(world.gatherv_vec(&[0], 2), MpiErrorClass::Root, "root is 2");
        assert_refused(world.broadcast_vec(&mut vec![0], -1), MpiErrorClass::Root, "root is -1");
        let mixed =
            if first { world.allgatherv_vec(&[0_u8]).map(drop) } else { world.allgatherv_vec(&[0_u32]).map(drop) };
        assert_refused(mixed, MpiErrorClass::Type, "on another");
        Ok(())
    });
}

#[test]
fn ranks_that_disagree_on_the_root_or_the_call_all_get_an_error() {
    Job::on(&[3]).time_limit(Duration::from_secs(20)).run(|mpi| {
        let world = mpi.world();
        let is_odd = world.rank() == 2;
        for odd_root in [1, 2, 3, -1] {
            let root = if is_odd { odd_root } else { 0 };
            let mut data = vec![world.rank(); 5];
            assert_refused(world.broadcast_vec(&mut data, root), MpiErrorClass::Root, "on another");
            assert_eq!(data, [world.rank(); 5]);
            assert_refused(world.gatherv_parts(&data, root), MpiErrorClass::Root, "on another");
            assert_refused(world.scatterv_vec(&data, &[1, 2, 2], root), MpiErrorClass::Root, "on another");
            #[cfg(feature = "serde")]
            assert_refused(world.broadcast_value(Some(&data), root), MpiErrorClass::Root, "on another");
        }
        let gathered = if is_odd { world.allgatherv_vec(&[1]) } else { world.gatherv_vec(&[1], 0) };
        assert_refused(gathered, MpiErrorClass::Arg, "another rank has made another call");
        let spread = if is_odd {
            world.scatterv_vec::<i32>(&[], &[], 0).map(drop)
        } else {
            world.broadcast_vec(&mut vec![1], 0)
        };
        assert_refused(spread, MpiErrorClass::Arg, "another rank has made another call");
        assert_eq!(world.allgatherv_vec(&[world.rank()])?, [0, 1, 2]);
        Ok(())
    });
}

#[test]
fn threads_do_not_take_each_others_messages() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            world.barrier()?;
            for len in 0..300 {
                world.send(&vec![len; 10 * len], 1, len as i32)?;
            }
            return Ok(world.send(&[0_u8; 3], 1, 0)?);
        }
        assert_eq!(world.try_recv_vec::<u8>(0, Communicator::ANY_TAG)?, None);
        world.barrier()?;
        let receive = |polls: bool| {
            let (data, status) = if polls {
                loop {
                    if let Some(found) = world.try_recv_vec::<usize>(0, Communicator::ANY_TAG).unwrap() {
                        break found;
                    }
                }
            } else {
                world.recv_vec(-1, -1).unwrap()
            };
            assert!(data == vec![status.tag as usize; 10 * status.tag as usize] && status.count == data.len() as i64);
        };
        thread::scope(|threads| {
            for polls in [true, false, false] {
                threads.spawn(move || {
                    for _ in 0..100 {
                        receive(polls);
                    }
                });
            }
        });
        assert_refused(world.recv_vec::<u16>(0, 0), MpiErrorClass::Type, "not made of 2-byte elements");
        assert_eq!(world.recv_vec::<u8>(Communicator::PROC_NULL, 0)?.0, b"");
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn values_travel_and_one_that_does_not_encode_strands_no_rank() {
    use std::collections::BTreeMap;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    #[serde(untagged)]
    enum Any {
        Table(BTreeMap<String, Vec<f64>>),
        Path(PathBuf),
    }
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        let of = |rank: i32| {
            if rank == 1 {
                Any::Path("/é".into())
            } else {
                Any::Table([("x".into(), vec![0.1; rank as usize])].into())
            }
        };
        assert_eq!(world.broadcast_value(Some(&of(me)), 2)?, of(2));
        assert_eq!(world.allgather_values(&of(me))?, [0, 1, 2].map(of));
        assert_eq!(world.gather_values(&u128::MAX, 1)?, vec![u128::MAX; if me == 1 { 3 } else { 0 }]);

        let own = if me == 1 { Any::Path(std::ffi::OsStr::from_bytes(b"\xFF").into()) } else { of(me) };
        let text = if me == 1 { "does not encode" } else { "rank 1 had no value" };
        assert_refused(world.broadcast_value(Some(&own), 1), MpiErrorClass::Type, text);
        assert_refused(world.allgather_values(&own), MpiErrorClass::Type, text);
        assert_eq!(world.gather_values(&own, 0).is_ok(), me == 2);
        if me == 1 {
            assert_refused(world.send_value(&own, 0, 0), MpiErrorClass::Type, text);
            for text in ["text", "more"] {
                world.send_value(text, 0, 0)?;
            }
            world.send(&[1_u8, 2], 0, 0)?;
        } else if me == 0 {
            assert_refused(world.recv_value::<Any>(1, 0), MpiErrorClass::Type, text);
            assert_eq!(world.recv_value::<String>(-1, -1)?.0, "text");
            for _ in 0..2 {
                assert!(matches!(world.recv_value::<u8>(1, 0), Err(cobre_mpi::Error::WrongType(_))));
            }
        }
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn a_value_arrives_equal_or_is_refused_by_its_sender() {
    use serde::{Deserialize, Serialize};

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Unit;
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Wrapper(Option<u8>);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Newtype(Box<Tree>),
        Tuple(Box<Tree>, u8),
        Struct { inner: Option<Box<Tree>> },
        List(Vec<Tree>),
    }

    testing::run(&[1], |mpi| {
        let world = mpi.world();
        macro_rules! refused {
            ($($value:expr),*) => {$(
                assert_refused(world.allgather_values(&$value), MpiErrorClass::Type, "would arrive as `None`");
            )*};
        }
        refused!(Some(None::<u8>), Some(()), Some(Unit), Some(Wrapper(None)), vec![(1, Some(Some(())))]);
        let faithful = (Some(Some(1)), None::<Option<u8>>, Some([()]), Some(Wrapper(Some(2))), Unit);
        assert_eq!(world.allgather_values(&faithful)?, [faithful]);

        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10 {
            let mut tree = Tree::Leaf;
            let mut depth = 1;
            while depth <= 256 {
                assert_eq!(world.allgather_values(&tree)?, [tree.clone()]);
                let (deeper, levels) = match random.u8(..4) {
                    0 => (Tree::Newtype(tree.into()), 1),
                    1 => (Tree::Tuple(tree.into(), 0), 2),
                    2 => (Tree::Struct { inner: Some(tree.into()) }, 2),
                    _ => (Tree::List(vec![tree]), 2),
                };
                tree = deeper;
                depth += levels;
            }
            assert_refused(world.allgather_values(&tree), MpiErrorClass::Type, "nests more than 256 deep");
        }
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn tagged_enums_json_and_marked_vectors_arrive_equal() {
    use std::collections::BTreeMap;
    use std::fmt::Debug;

    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Serialize};

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Unit;
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum External {
        Bare,
        Pair(u8, char),
        Fields { unit: (), named: Unit },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Record {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        skipped: Option<i8>,
        #[serde(with = "cobre_mpi::bulk")]
        marked: Vec<[u16; 3]>,
        inner: Vec<External>,
        #[serde(flatten)]
        rest: BTreeMap<String, f32>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Internal {
        Bare,
        Named(Unit),
        Record(Record),
        Table { rows: BTreeMap<(i8, bool), i64> },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind", content = "content")]
    enum Adjacent {
        Bare,
        Wide(i128),
        Inner(Internal),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Nothing,
        List(Vec<u8>),
        Whole(u64),
        Float(f64),
        Inner(External),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum UnitOrList {
        List(Vec<u8>),
        Unit(Unit),
    }

    fn arrives<T: Serialize + DeserializeOwned + PartialEq + Debug>(world: &Communicator, values: Vec<T>) {
        assert_eq!(world.allgather_values(&values).unwrap(), [values]);
    }

    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let externals = || vec![External::Bare, External::Pair(1, 'é'), External::Fields { unit: (), named: Unit }];
        let internals = || {
            let rest = [("x".into(), 0.1)].into();
            let record = Record { skipped: None, marked: vec![[1, 2, 3]; 5], inner: externals(), rest };
            let table = Internal::Table { rows: [((-1, true), i64::MIN)].into() };
            vec![Internal::Bare, Internal::Named(Unit), Internal::Record(record), table]
        };
        arrives(&world, internals());
        arrives(
            &world,
            internals().into_iter().map(Adjacent::Inner).chain([Adjacent::Bare, Adjacent::Wide(-1)]).collect(),
        );
        let plain = [Untagged::Nothing, Untagged::List(Vec::new()), Untagged::Whole(u64::MAX), Untagged::Float(1.0)];
        arrives(&world, externals().into_iter().map(Untagged::Inner).chain(plain).collect());
        arrives(&world, vec![UnitOrList::Unit(Unit), UnitOrList::List(Vec::new())]);
        arrives(&world, vec![serde_json::json!({ "a": [null, true, -1, 1.0, "x", [], {}], "b": u64::MAX })]);
        let nan = f64::from_bits(f64::NAN.to_bits() | 5);
        assert_eq!(world.allgather_values(&nan)?[0].to_bits(), nan.to_bits());
        assert_refused(world.allgather_values(&vec![(); 1 << 32]), MpiErrorClass::Type, "the limit is 4294967295");
        Ok(())
    });
}
