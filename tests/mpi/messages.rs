//! Sends, receives and probes.

use cobre_mpi::ops::{RecvFrom, RecvMatched, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator as Comm, Error, Mpi, MpiErrorClass as Class, Status};

use crate::assert_refused;

fn status(source: i32, tag: i32, count: usize) -> Status {
    Status { source, tag, count: count as i64 }
}

fn ring(mpi: &Mpi) -> TestResult {
    let world = mpi.world().duplicate()?;
    let me = world.rank();
    let size = world.size();
    let left = (me + size - 1) % size;
    let right = (me + 1) % size;
    for len in [0, 1, 5, 6, 17, 30_000] {
        let data =
            |rank: i32, tag: i32| (0..len).map(|index| [rank as u16, tag as u16, index as u16]).collect::<Vec<_>>();
        let room = || vec![[9; 3]; len + 2];
        let check = |tag, received: &[[u16; 3]], got: Status| {
            assert_eq!(got, status(left, tag, len));
            assert!(received[..len] == data(left, tag) && received[len..] == [[9; 3]; 2]);
        };

        let mut recv = room();
        let (source, tag, count) = world.sendrecv(&data(me, 1), right, 1, &mut recv, Comm::ANY_SOURCE, 1)?;
        check(1, &recv, Status { source, tag, count });

        let arriving = world.start(RecvFrom::new(room(), left, Comm::ANY_TAG))?;
        world.ssend(&data(me, 2), right, 2)?;
        let (recv, got) = arriving.wait()?;
        check(2, &recv, got);

        let sending = world.start(SendTo::new(data(me, 3), right, 3))?;
        assert_eq!(world.probe::<[u16; 3]>(Comm::ANY_SOURCE, 3)?, status(left, 3, len));
        assert_eq!(world.iprobe::<u8>(left, 3)?, Some(status(left, 3, 6 * len)));
        let (recv, got) = world.run(RecvFrom::new(room(), left, 3))?;
        check(3, &recv, got);
        sending.wait()?;

        let sending = world.start(SendTo::new(data(me, 4), right, 4).synchronous())?;
        let mut message = world.mprobe(left, 4)?;
        assert_eq!(world.iprobe::<u8>(left, 4)?, None);
        let (recv, got) = world.start(RecvMatched::new(room(), &mut message))?.wait()?;
        check(4, &recv, got);
        sending.wait()?;

        let mut sends = world.persistent(SendTo::new(data(me, 0), right, 5))?;
        let mut receives = world.persistent(RecvFrom::new(room(), Comm::ANY_SOURCE, 5))?;
        for round in 0..3 {
            sends.buffers()?.copy_from_slice(&data(me, round));
            receives.start()?;
            sends.run()?;
            let (recv, got) = receives.wait()?;
            assert_eq!((&recv[..len], got), (&data(left, round)[..], status(left, 5, len)));
        }
    }
    Ok(())
}

#[test]
fn messages_arrive_whole_and_counted_in_every_form() {
    testing::run(&[1, 3], ring);
    Job::on(&[2]).large_count_threshold(5).run(ring);
}

#[test]
fn the_null_peer_is_the_same_on_every_library() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let nothing = status(-2, -1, 0);
        world.send(&[1], Comm::PROC_NULL, 0)?;
        assert_eq!(world.recv(&mut [0], Comm::PROC_NULL, 0)?, (-2, -1, 0));
        assert_eq!(world.sendrecv(&[1], -2, 0, &mut [0], -2, 0)?, (-2, -1, 0));
        // Its length fits no `int`. Nothing touches it, so it takes no memory.
        let mut huge = vec![0_u8; (1 << 31) + 1];
        assert_eq!(world.sendrecv(&huge, -2, 0, &mut [0], -2, 0)?, (-2, -1, 0));
        assert_eq!(world.sendrecv(&[1], -2, 0, &mut huge, -2, 0)?, (-2, -1, 0));
        assert_eq!(world.start(RecvFrom::new(vec![7], -2, 0))?.wait()?, (vec![7], nothing));
        let mut plan = world.persistent(RecvFrom::new(vec![7], -2, 0))?;
        assert_eq!(plan.run()?.1, nothing);
        assert_eq!((world.probe::<u8>(-2, 0)?, world.iprobe::<u8>(-2, 0)?), (nothing, Some(nothing)));
        assert_eq!(world.mprobe(-2, 0)?.recv(&mut [0])?, nothing);
        assert_eq!(world.start(RecvMatched::new(vec![7], &mut world.mprobe(-2, 0)?))?.wait()?.1, nothing);
        assert_eq!(world.improbe::<u8>(-2, 0)?.map(|message| message.status()), Some(nothing));
        Ok(())
    });
}

#[test]
fn a_claimed_message_survives_a_short_buffer_and_frees_its_sender_if_dropped() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            world.send(&[1_u8; 65_537], 1, 0)?;
            return Ok(world.ssend(&[2_u8; 65_537], 1, 1)?);
        }
        assert_eq!(world.probe::<u16>(0, 0)?.count, i64::from(Comm::UNDEFINED));
        let mut message = world.mprobe::<u8>(0, 0)?;
        assert_refused(message.recv(&mut [0; 8192]), Class::Truncate, "8192 bytes, but the message has 65537");
        assert!(matches!(world.persistent(RecvMatched::new(vec![], &mut message)), Err(Error::NotSupported(_))));
        assert_eq!(message.recv(&mut [0; 65_537])?, status(0, 0, 65_537));
        assert_refused(message.recv(&mut [0; 65_537]), Class::Request, "already been received");
        drop(world.mprobe::<u16>(0, 1)?);
        Ok(())
    });
}

#[test]
fn a_short_message_that_does_not_fit_is_an_error_in_every_form() {
    testing::run(&[2], |mpi| {
        let world = mpi.world().duplicate()?;
        if world.rank() == 0 {
            for len in [3, 3, 3, 3, 3, 2] {
                world.send(&[5; 3][..len], 1, 0)?;
            }
            return Ok(());
        }
        let receive = || RecvFrom::new(vec![0; 2], 0, 0);
        assert_refused(world.run(receive()), Class::Truncate, "recv: ");
        assert_refused(world.start(receive())?.wait(), Class::Truncate, "recv: ");
        let mut pending = world.start(receive())?;
        while pending.test() == Ok(false) {}
        assert_refused(pending.wait(), Class::Truncate, "recv: ");
        assert_refused(cobre_mpi::scope(|s| s.start(&world, receive()).map(drop)), Class::Truncate, "recv: ");
        // Open MPI frees a persistent request that fails.
        let mut plan = world.persistent(receive())?;
        assert_refused(plan.run(), Class::Truncate, "recv: ");
        assert_eq!(plan.run()?, (&mut [5, 5][..], status(0, 0, 2)));
        Ok(())
    });
}

#[test]
fn bad_peers_and_tags_are_refused() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        assert_refused(world.send(&[0], 2, 0), Class::Rank, "send: dest is 2, but there are 2 ranks");
        assert_refused(world.ssend(&[0], Comm::ANY_SOURCE, 0), Class::Rank, "ssend: dest is -1");
        assert_refused(world.send(&[0], 0, Comm::ANY_TAG), Class::Tag, "tag is -1");
        assert_refused(world.start(RecvFrom::new(vec![0], -3, 0)), Class::Rank, "recv: source is -3");
        assert_refused(world.persistent(RecvFrom::new(vec![0], 0, -2)), Class::Tag, "tag is -2");
        assert_refused(world.iprobe::<u8>(5, 0), Class::Rank, "iprobe: source is 5");
        let me = world.rank();
        match world.sendrecv(&[1], me, i32::MAX, &mut [0], me, i32::MAX) {
            Ok(received) => assert_eq!(received, (me, i32::MAX, 1)),
            refused => assert_refused(refused, Class::Tag, "tag is 2147483647, but this library's tags are 0 to "),
        }
        assert_eq!(world.sendrecv(&[1], me, 40_000, &mut [0], me, 40_000)?, (me, 40_000, 1));
        Ok(())
    });
}

#[test]
fn a_buffered_send_waits_for_nothing_and_a_ready_one_may_come_early() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mut data = vec![0; 300_000];
        for round in 0..3 {
            data.fill(round);
            world.bsend(&data, peer, 0)?;
        }
        world.barrier()?;
        for round in 0..3 {
            world.recv(&mut data, peer, 0)?;
            assert!(data.iter().all(|value| *value == round));
        }
        assert_refused(world.bsend(&data, 2, 0), cobre_mpi::MpiErrorClass::Rank, "dest is 2");
        if world.rank() == 0 {
            world.rsend(&data, peer, 1)?;
        } else {
            world.probe::<i32>(peer, 1)?;
            assert!(world.recv_vec::<i32>(peer, 1)?.0 == data);
        }
        Ok(())
    });
}

#[test]
fn a_part_of_an_element_is_an_error_in_every_receive() {
    testing::run(&[1, 2], |mpi| {
        let world = mpi.world();
        let peer = world.size() - 1 - world.rank();
        let start = || world.start(RecvFrom::new(vec![0_u32; 2], peer, 0));
        let receives: [&dyn Fn() -> cobre_mpi::Result<()>; 8] = [
            &|| world.recv(&mut [0_u32; 2], peer, 0).map(drop),
            &|| world.sendrecv(&[], Comm::PROC_NULL, 0, &mut [0_u32; 2], peer, 0).map(drop),
            &|| world.mprobe::<u32>(peer, 0)?.recv(&mut [0; 2]).map(drop),
            &|| world.recv_layout(&mut [0_u32; 2], &cobre_mpi::Layout::strided(0, 1, 2, 2)?, peer, 0).map(drop),
            &|| start()?.wait().map(drop),
            &|| world.persistent(RecvFrom::new(vec![0_u32; 2], peer, 0))?.run().map(drop),
            &|| cobre_mpi::scope(|s| s.start(&world, RecvFrom::new(vec![0_u32; 2], peer, 0)).map(drop)),
            &|| {
                let mut set = cobre_mpi::PendingSet::new();
                set.insert((), start()?);
                set.wait_any().map(drop)
            },
        ];
        for receive in receives {
            world.bsend(&[1_u8; 6], peer, 0)?;
            assert_refused(receive(), Class::Type, "");
        }
        #[cfg(feature = "ferrompi-requests")]
        {
            let sending = world.start(SendTo::new(vec![1_u8; 6], peer, 0))?;
            assert_refused(world.irecv(&mut [0_u32; 2], peer, 0)?.wait(), Class::Type, "");
            sending.wait()?;
        }
        Ok(())
    });
}
