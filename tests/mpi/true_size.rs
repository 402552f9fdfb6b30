//! Operations on 2^31 + 1 bytes. They need up to 20 GB, so only `scripts/matrix --true-size` runs them.

use std::fs;
use std::time::Duration;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_STATUS_IGNORE, MPI_UINT8_T as BYTE};
use cobre_mpi::io::{Block, File};
use cobre_mpi::library::Defect;
use cobre_mpi::ops::*;
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, ReduceOp};

const LEN: usize = (1 << 31) + 1;
/// A prime, so that data which is shifted by a power of two looks wrong.
const PERIOD: usize = 65_521;

fn period(factor: u8) -> Vec<u8> {
    (0..PERIOD).map(|index| (index % 61) as u8 * factor).collect()
}

fn fill(data: &mut [u8], factor: u8) {
    let period = period(factor);
    for chunk in data.chunks_mut(PERIOD) {
        chunk.copy_from_slice(&period[..chunk.len()]);
    }
}

fn holds(data: &[u8], factor: u8) -> bool {
    let period = period(factor);
    data.chunks(PERIOD).all(|chunk| *chunk == period[..chunk.len()])
}

/// The most memory that the process has during `action`, in kB.
fn peak_during(action: impl FnOnce()) -> u64 {
    fs::write("/proc/self/clear_refs", "5").unwrap();
    action();
    crate::memory::kilobytes("VmHWM:")
}

fn carry_out<O: Operation>(world: &Communicator, nonblocking: bool, operation: O) -> O::Output {
    if nonblocking { cobre_mpi::scope(|s| s.start(world, operation)?.wait()) } else { world.run(operation) }.unwrap()
}

/// `ours` carries the operation out and checks the result. `in_c` is the plain call, nonblocking if it gets a request.
fn compare(
    c_can_start: bool,
    send_len: fn(i32) -> usize,
    ours: impl Fn(&Communicator, bool, &[u8], &mut [u8]),
    in_c: impl Fn(i32, *const u8, *mut u8, Option<&mut api::MPI_Request>) -> Result<(), api::Error>,
) {
    Job::on(&[2]).time_limit(Duration::from_secs(400)).run(|mpi| -> TestResult {
        let world = mpi.world();
        let mut send = vec![0; send_len(world.rank())];
        let mut recv = vec![0; LEN + 3];
        fill(&mut send, world.rank() as u8 + 1);
        for nonblocking in [false, true] {
            fill(&mut recv, world.rank() as u8 + 1);
            let our_peak = peak_during(|| ours(&world, nonblocking, &send, &mut recv));
            if !cobre_mpi::library::has_large_counts()
                || (nonblocking && !c_can_start && Defect::LargeStarted.is_present())
            {
                testing::skip("C cannot make this call here, so memory is not compared");
                continue;
            }
            let peak_in_c = peak_during(|| {
                let mut request = api::MPI_REQUEST_NULL;
                let wanted = if nonblocking { Some(&mut request) } else { None };
                in_c(world.rank(), send.as_ptr(), recv.as_mut_ptr(), wanted).unwrap();
                unsafe { api::MPI_Wait(&mut request, MPI_STATUS_IGNORE) }.unwrap();
            });
            println!("nonblocking: {nonblocking}, peak {our_peak} kB, in C {peak_in_c} kB");
            assert!(our_peak <= peak_in_c + peak_in_c / 10);
        }
        Ok(())
    });
}

macro_rules! either {
    ($request:ident, $blocking:ident | $nonblocking:ident, $($argument:expr),*) => {
        unsafe {
            match $request {
                None => api::$blocking($($argument,)* WORLD),
                Some(request) => api::$nonblocking($($argument,)* WORLD, request),
            }
        }
    };
}

#[test]
#[ignore = "needs 10 GB"]
fn send_and_receive() {
    let ours = |world: &Communicator, nonblocking, _: &[u8], data: &mut [u8]| {
        if world.rank() == 0 {
            carry_out(world, nonblocking, SendTo::new(&data[..LEN], 1, 0));
        } else {
            let (data, status) = carry_out(world, nonblocking, RecvFrom::new(data, 0, 0));
            assert!(status.count == LEN as i64 && holds(&data[..LEN], 1));
        }
    };
    compare(
        true,
        |_| 0,
        ours,
        |rank, _, data, request| match (rank, request) {
            (0, request) => either!(request, MPI_Send_c | MPI_Isend_c, data.cast(), LEN as i64, BYTE, 1, 0),
            (_, None) => unsafe { api::MPI_Recv_c(data.cast(), LEN as i64, BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE) },
            (_, Some(request)) => unsafe { api::MPI_Irecv_c(data.cast(), LEN as i64, BYTE, 0, 0, WORLD, request) },
        },
    );
}

#[test]
#[ignore = "needs 10 GB"]
fn broadcast() {
    compare(
        false,
        |_| 0,
        |world, nonblocking, _, data| {
            assert!(holds(carry_out(world, nonblocking, Broadcast::new(&mut data[..LEN], 1)), 2))
        },
        |_, _, data, request| either!(request, MPI_Bcast_c | MPI_Ibcast_c, data.cast(), LEN as i64, BYTE, 1),
    );
}

#[test]
#[ignore = "needs 10 GB"]
fn allreduce() {
    compare(
        true,
        |_| 0,
        |world, nonblocking, _, data| {
            assert!(holds(carry_out(world, nonblocking, Allreduce::in_place(&mut data[..LEN], ReduceOp::Sum)), 3));
        },
        |_, _, data, request| {
            either!(
                request,
                MPI_Allreduce_c | MPI_Iallreduce_c,
                api::MPI_IN_PLACE,
                data.cast(),
                LEN as i64,
                BYTE,
                api::MPI_SUM
            )
        },
    );
}

#[test]
#[ignore = "needs 10 GB"]
fn allgatherv() {
    let counts = [LEN, 3];
    let displs = [0, LEN];
    let c_counts = counts.map(|count| count as api::Count);
    let c_displs = displs.map(|start| start as api::Displ);
    compare(
        false,
        |rank| [LEN, 3][rank as usize],
        |world, nonblocking, send, recv| {
            let (_, recv) = carry_out(world, nonblocking, Allgatherv::new(send, recv, &counts, &displs));
            assert!(holds(&recv[..LEN], 1) && holds(&recv[LEN..], 2));
        },
        |rank, send, recv, request| {
            let count = counts[rank as usize] as i64;
            let counts = c_counts.as_ptr();
            let displs = c_displs.as_ptr();
            either!(
                request,
                MPI_Allgatherv_c | MPI_Iallgatherv_c,
                send.cast(),
                count,
                BYTE,
                recv.cast(),
                counts,
                displs,
                BYTE
            )
        },
    );
}

#[test]
#[ignore = "needs 10 GB"]
fn an_unsigned_maximum_sees_every_element() {
    Job::on(&[2]).time_limit(Duration::from_secs(400)).run(|mpi| {
        let world = mpi.world();
        let mut data = vec![0; LEN];
        fill(&mut data, 1 + 3 * world.rank() as u8);
        world.allreduce_inplace(&mut data, ReduceOp::Max)?;
        assert!(holds(&data, 4));
        Ok(())
    });
}

/// Runs `check` on a buffer of two blocks, which rank 0 fills by the factors 1 and 2, and rank 1 by 3 and 4.
fn on_two_blocks(check: impl Fn(&Communicator, bool, &mut [u8])) {
    Job::on(&[2]).time_limit(Duration::from_secs(200)).run(|mpi| {
        let world = mpi.world();
        let mut data = vec![0; 2 * LEN];
        for nonblocking in [false, true] {
            for (block, part) in (1..).zip(data.chunks_mut(LEN)) {
                fill(part, block + 2 * world.rank() as u8);
            }
            println!("nonblocking: {nonblocking}");
            check(&world, nonblocking, &mut data);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs 20 GB"]
fn gather_and_scatter() {
    on_two_blocks(|world, nonblocking, data| {
        let data = &mut data[..if world.rank() == 0 { 2 * LEN } else { LEN }];
        carry_out(world, nonblocking, Gather::in_place(&mut *data, 0));
        assert!(holds(&data[data.len() - LEN..], 3));
        fill(&mut data[..LEN], 1);
        carry_out(world, nonblocking, Scatter::in_place(&mut *data, 0));
        assert!(holds(&data[data.len() - LEN..], 3));
    });
}

#[test]
#[ignore = "needs 20 GB"]
fn allgather() {
    on_two_blocks(|world, nonblocking, data| {
        let data = carry_out(world, nonblocking, Allgather::in_place(data));
        assert!(holds(&data[..LEN], 1) && holds(&data[LEN..], 4));
    });
}

#[test]
#[ignore = "needs 20 GB"]
fn alltoall() {
    on_two_blocks(|world, nonblocking, data| {
        let data = carry_out(world, nonblocking, Alltoall::in_place(data));
        let me = world.rank() as u8;
        assert!(holds(&data[..LEN], 1 + me) && holds(&data[LEN..], 3 + me));
    });
}

/// Each block fits an `int`, and all of them together do not.
#[test]
#[ignore = "needs 20 GB"]
fn blocks_that_overflow_an_int_only_together() {
    const BLOCK: usize = (1 << 30) + 1;
    Job::on(&[3]).time_limit(Duration::from_secs(900)).run(|mpi| {
        let world = mpi.world();
        let me = world.rank() as u8;
        let mut data = vec![0; 3 * BLOCK];
        // `factor` gives a block's factor from its number.
        let refill = |data: &mut [u8], factor: &dyn Fn(u8) -> u8| {
            for (block, part) in (0..).zip(data.chunks_mut(BLOCK)) {
                fill(part, factor(block));
            }
        };
        let has = |data: &[u8], factor: &dyn Fn(u8) -> u8| {
            (0..).zip(data.chunks(BLOCK)).all(|(block, part)| holds(part, factor(block)))
        };
        for nonblocking in [false, true] {
            println!("nonblocking: {nonblocking}");
            refill(&mut data, &|block| (me + 2 * block) % 4 + 1);
            carry_out(&world, nonblocking, Alltoall::in_place(&mut data[..]));
            assert!(has(&data, &|block| (block + 2 * me) % 4 + 1));

            refill(&mut data, &|_| me + 1);
            carry_out(&world, nonblocking, Allgather::in_place(&mut data[..]));
            assert!(has(&data, &|block| block + 1));

            // Here the last block starts below 2^31, as `i32` displacements must.
            let counts = [BLOCK as i32 - 2, BLOCK as i32 - 2, BLOCK as i32];
            let displs = [0, counts[0], 2 * counts[0]];
            let part = |rank: u8| {
                displs[rank as usize] as usize..displs[rank as usize] as usize + counts[rank as usize] as usize
            };
            fill(&mut data[part(me)], me + 2);
            carry_out(&world, nonblocking, Allgatherv::in_place(&mut data[..], &counts, &displs));
            assert!((0..3).all(|rank| holds(&data[part(rank)], rank + 2)));

            let own = &mut data[..if me == 1 { 3 * BLOCK } else { BLOCK }];
            refill(own, &|_| me + 1);
            carry_out(&world, nonblocking, Gather::in_place(&mut *own, 1));
            assert!(me != 1 || has(own, &|block| block + 1));
            refill(own, &|block| if me == 1 { block + 2 } else { 1 });
            carry_out(&world, nonblocking, Scatter::in_place(&mut *own, 1));
            assert!(me == 1 || holds(own, me + 2));
        }
        Ok(())
    });
}

/// From 8 ranks on, Open MPI's gather passes several blocks on in one message.
#[test]
#[ignore = "needs 20 GB"]
fn a_gather_whose_subtrees_overflow_an_int() {
    const BLOCK: usize = (1 << 29) + 1;
    Job::on(&[8]).time_limit(Duration::from_secs(900)).run(|mpi| {
        let world = mpi.world();
        let mut data = vec![0; if world.rank() == 0 { 8 * BLOCK } else { BLOCK }];
        fill(&mut data[..BLOCK], world.rank() as u8 % 4 + 1);
        world.gather_inplace(&mut data, 0)?;
        assert!(world.rank() != 0 || (0..).zip(data.chunks(BLOCK)).all(|(rank, block)| holds(block, rank % 4 + 1)));
        Ok(())
    });
}

#[test]
#[ignore = "needs 10 GB"]
fn accelerated_collectives() {
    Job::on(&[2]).time_limit(Duration::from_secs(600)).run(|mpi| {
        let fast = mpi.world().accelerated()?;
        assert!(fast.is_accelerated());
        let me = fast.rank() as u8;
        let mut data = vec![0; 2 * LEN];
        let (first, second) = data.split_at_mut(LEN);
        fill(first, me + 1);
        fill(second, 0);
        let before = peak_during(|| ());
        let peak = peak_during(|| fast.allreduce(first, second, ReduceOp::Sum).unwrap());
        assert!(holds(second, 3) && peak < before + 4096);
        fast.broadcast(first, 1)?;
        assert!(holds(first, 2));
        fast.reduce_inplace(first, ReduceOp::Sum, 0)?;
        assert!(holds(first, if me == 0 { 4 } else { 2 }));
        fast.allgather_inplace(&mut data)?;
        assert!(holds(&data[..LEN], 4) && holds(&data[LEN..], 3));
        fast.alltoall_inplace(&mut data)?;
        assert!(holds(&data[..LEN], 4 - me) && holds(&data[LEN..], 4 - me));
        fill(&mut data[usize::from(me) * LEN..][..LEN], me + 1);
        fast.run(Allgatherv::in_place(&mut data[..], &[LEN, 3], &[0, LEN]))?;
        assert!(holds(&data[..LEN], 1) && holds(&data[LEN..][..3], 2));
        Ok(())
    });
}

#[test]
#[ignore = "needs 20 GB"]
fn files() {
    Job::on(&[2]).time_limit(Duration::from_secs(400)).run(|mpi| {
        let world = mpi.world();
        let folder = crate::files::Folder::new(&world);
        let path = folder.join("long");
        let mut data = vec![0; if world.rank() == 0 { LEN } else { 0 }];
        fill(&mut data, 3);
        let mut file = File::create(&world, &path)?;
        let written = peak_during(|| file.write_ordered(&data).unwrap());
        file.seek(0)?;
        data.fill(0);
        let read = peak_during(|| file.read_ordered(&mut data).unwrap());
        assert!(holds(&data, 3) && file.size()? == LEN as u64);

        // The same bytes as an array, of which the first rank has every element.
        let block = Block::new(&[3, LEN / 3], &[0..data.len().min(3), 0..LEN / 3]);
        let mut file = File::create(&world, &path)?;
        let written_as_array = peak_during(|| file.write_array(&block, &data).unwrap());
        file.seek(0)?;
        data.fill(0);
        let read_as_array = peak_during(|| file.read_array(&block, &mut data).unwrap());
        assert!(holds(&data, 3) && file.size()? == LEN as u64);
        assert_eq!(file.seek(1).and_then(|()| file.read_share::<u64>())?.len(), 1 << 27);
        file.close()?;

        // C writes the same in pieces, since not every library takes more.
        let name = std::ffi::CString::new(path.to_str().unwrap())?;
        let in_c = peak_during(|| unsafe {
            let mut file = api::MPI_FILE_NULL;
            api::MPI_File_open(WORLD, name.as_ptr(), api::MPI_MODE_RDWR, api::MPI_INFO_NULL, &mut file).unwrap();
            for start in (0..LEN).step_by(1 << 30) {
                let piece = data.get(start..LEN.min(start + (1 << 30))).unwrap_or(&[0; 8][..0]);
                let count = piece.len() as i32;
                api::MPI_File_write_at_all(file, start as _, piece.as_ptr().cast(), count, BYTE, MPI_STATUS_IGNORE)
                    .unwrap();
            }
            api::MPI_File_close(&mut file).unwrap();
        });
        println!("peaks in kB: {written} and {read}, as an array {written_as_array} and {read_as_array}, in C {in_c}");
        // The allocator gives back a few MiB at times of its own. A library's collective buffer would be 16 MiB.
        assert!([written, read, written_as_array, read_as_array].iter().all(|peak| *peak <= in_c + 8 * 1024));
        Ok(())
    });
}

#[test]
#[ignore = "needs 20 GB"]
fn one_sided() {
    Job::on(&[2]).time_limit(Duration::from_secs(400)).run(|mpi| {
        let world = mpi.world();
        let is_origin = world.rank() == 0;
        let mut window = cobre_mpi::rma::Window::<u8>::allocate(&world, if is_origin { 0 } else { LEN + 1 })?;
        let mut data = vec![0; if is_origin { LEN } else { 0 }];
        fill(&mut data, 3);
        window.fence(|epoch| epoch.put(&data, 1, 1))?;
        assert!(is_origin || holds(&window.local()[1..], 3));
        data.fill(0);
        window.passive(|epoch| epoch.get(&mut data, 1, 1))?;
        assert!(holds(&data, 3));
        window.fence(|epoch| epoch.accumulate(&data, 1, 1, ReduceOp::BitwiseXor))?;
        assert!(holds(window.local(), 0));
        Ok(())
    });
}
