//! A message that is longer than its buffer is a truncation error, and nothing is written outside the buffer.

use std::ptr::null_mut;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use cobre_mpi::library::{self, Defect, Vendor};
use cobre_mpi::ops::{Allgather, Allreduce, Alltoall, Broadcast, Gather, RecvFrom, RecvLayout, Scatter, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, InterCommunicator, Layout, Mpi, MpiErrorClass, ReduceOp, Result, Root, api, scope};

use crate::assert_refused;

const MESSAGE: usize = 1 << 20;
const BUFFERS: [usize; 6] = [0, 1, 3000, 8 << 10, 64 << 10, 100_000];
const PARAMETER: &str = "pml_ob1_max_rdma_per_request";
/// Choices of Open MPI's transports.
const SHARED_MEMORY: &str = "^tcp,openib,ofi,uct,usnic";
const LOOPBACK: &str = "self,tcp";

/// Lends `receive` a buffer of `len` bytes, with room behind it for a whole message.
#[track_caller]
fn assert_truncated(len: usize, receive: impl FnOnce(&mut [u8]) -> Result<()>) {
    let mut memory = vec![0; 64 + MESSAGE];
    let result = receive(&mut memory[64..][..len]);
    assert!(memory[..64].iter().chain(&memory[64 + len..]).all(|byte| *byte == 0), "a buffer of {len} was overrun");
    assert_refused(result, MpiErrorClass::Truncate, "");
}

fn receive_in_every_way(world: &Communicator, peer: i32, len: usize) -> Result<()> {
    let message = &vec![1_u8; MESSAGE];
    let whole = Layout::strided(0, 1, len, len)?;
    let with = |receive: &dyn Fn(&mut [u8]) -> Result<()>| {
        scope(|s| {
            s.start(world, SendTo::new(message, peer, 0))?;
            assert_truncated(len, receive);
            // This time the message comes before its receive.
            s.start(world, SendTo::new(message, peer, 0))?;
            world.probe::<u8>(peer, 0)?;
            assert_truncated(len, receive);
            Ok(())
        })
    };
    with(&|buffer| world.recv(buffer, peer, 0).map(drop))?;
    with(&|buffer| world.recv_layout(buffer, &whole, peer, 0).map(drop))?;
    let runs = Layout::strided(0, len / 8, 4, 8)?;
    with(&|buffer| world.recv_layout(buffer, &runs, peer, 0).map(drop))?;
    with(&|buffer| scope(|s| s.start(world, RecvLayout::new(buffer, &runs, peer, 0)).map(drop)))?;
    assert_truncated(len, |buffer| world.sendrecv(message, peer, 0, buffer, peer, 0).map(drop));
    with(&|buffer| scope(|s| s.start(world, RecvFrom::new(buffer, peer, 0))?.wait().map(drop)))?;
    with(&|buffer| scope(|s| s.start(world, RecvLayout::new(buffer, &whole, peer, 0)).map(drop)))?;
    // A plan owns its buffer, so here only the heap would show an overrun.
    let mut plan = world.persistent(RecvFrom::new(vec![0_u8; len], peer, 0))?;
    for _ in 0..2 {
        let sending = world.start(SendTo::new(message.to_vec(), peer, 0))?;
        assert_refused(plan.run(), MpiErrorClass::Truncate, "");
        sending.wait()?;
    }
    Ok(())
}

fn receive_at_every_length(world: &Communicator) -> TestResult {
    let peer = world.size() - 1 - world.rank();
    Ok(BUFFERS.into_iter().try_for_each(|len| receive_in_every_way(world, peer, len))?)
}

#[test]
fn no_receive_writes_past_its_buffer() {
    for job in [Job::on(&[1, 2]), Job::on(&[2]).env("COBRE_MPI_CHECK", "1"), over(LOOPBACK)] {
        job.run(|mpi| receive_at_every_length(&mpi.world()));
    }
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_no_receive_writes_past_its_buffer() {
    testing::run(&[6], |mpi| receive_at_every_length(&mpi.world()));
}

fn over(transports: &str) -> Job {
    Job::on(&[2]).env("OMPI_MCA_btl", transports).env("OMPI_MCA_btl_tcp_if_include", "lo")
}

/// Runs an operation on borrowed buffers, blocking or not.
macro_rules! run {
    ($comm:expr, $is_blocking:expr, $operation:expr) => {
        if $is_blocking { $comm.run($operation).map(drop) } else { scope(|s| s.start($comm, $operation).map(drop)) }
    };
}

/// Each takes whether to block, a send buffer of two blocks, and a receive buffer of two blocks.
type Collective = fn(&Communicator, bool, &[u32], &mut [u32]) -> Result<()>;

const COLLECTIVES: [Collective; 6] = [
    |comm, blocks, send, recv| {
        if comm.rank() == 0 {
            recv.copy_from_slice(send);
        }
        run!(comm, blocks, Broadcast::new(recv, 0))
    },
    |comm, blocks, send, recv| run!(comm, blocks, Scatter::new(send, &mut recv[send.len() / 2..], 0)),
    |comm, blocks, send, recv| run!(comm, blocks, Allgather::new(&send[send.len() / 2..], recv)),
    |comm, blocks, send, recv| run!(comm, blocks, Alltoall::new(send, recv)),
    |comm, blocks, send, recv| run!(comm, blocks, Allreduce::new(send, recv, ReduceOp::Sum)),
    // In the blocking call, the ranks would cut their blocks at different places, and wait for each other.
    |comm, _, send, recv| run!(comm, false, Gather::new(&send[send.len() / 2..], recv, 1)),
];

#[test]
fn no_collective_writes_past_a_short_buffer() {
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI overruns, and only checked mode finds such a mismatch elsewhere");
    }
    for transports in [SHARED_MEMORY, LOOPBACK] {
        let job =
            over(transports).env("OMPI_MCA_mpi_yield_when_idle", "1").thread_level(cobre_mpi::ThreadLevel::Multiple);
        // MPI cannot be finalised after this, since a rank may be left in some of the calls.
        job.expect_failure("the buffers are whole").run(|mpi| {
            let world = mpi.world();
            let len = if world.rank() == 0 { 30_000 } else { 20_000 };
            let mut behind_buffers = Vec::new();
            for (index, collective) in COLLECTIVES.into_iter().enumerate() {
                for is_blocking in [true, false] {
                    let comm = world.duplicate()?;
                    let (buffer, behind) = vec![0; 60_000].leak().split_at_mut(len);
                    behind_buffers.push((index, behind));
                    // The call may fail, succeed or hang, so it gets a thread of its own.
                    let (has_ended, end) = mpsc::channel();
                    thread::spawn(move || {
                        has_ended.send(collective(&comm, is_blocking, &vec![1; len], buffer).is_ok())
                    });
                    if world.rank() == 1 {
                        let _ = end.recv_timeout(Duration::from_millis(500));
                    }
                }
            }
            if world.rank() == 0 {
                world.recv(&mut [0], 1, 0)?;
            }
            for (index, behind) in behind_buffers {
                assert!(behind.iter().all(|value| *value == 0), "collective {index} overran its buffer");
            }
            Err("the buffers are whole".into())
        });
    }
}

#[test]
fn a_rank_in_c_works_without_the_setting_and_our_messages_stay_inside_its_buffers() {
    const NAME: &str = "overrun::a_rank_in_c_works_without_the_setting_and_our_messages_stay_inside_its_buffers";
    match env::var("OMPI_COMM_WORLD_RANK").as_deref() {
        Ok("0") => {
            let mpi = Mpi::init().unwrap();
            let world = mpi.world();
            assert_eq!(world.size(), 2);
            let mut data = vec![0_u8; MESSAGE];
            world.recv(&mut data, 1, 0).unwrap();
            world.broadcast(&mut data, 0).unwrap();
            world.send(&data, 1, 0).unwrap();
        }
        Ok(_) => unsafe {
            let (count, world, status) = (MESSAGE as i32, api::MPI_COMM_WORLD, api::MPI_STATUS_IGNORE);
            let mut data = vec![1_u8; MESSAGE];
            api::MPI_Init(null_mut(), null_mut()).unwrap();
            api::MPI_Comm_set_errhandler(world, api::MPI_ERRORS_RETURN).unwrap();
            api::MPI_Send(data.as_ptr().cast(), count, api::MPI_UINT8_T, 0, 0, world).unwrap();
            data.fill(0);
            api::MPI_Bcast(data.as_mut_ptr().cast(), count, api::MPI_UINT8_T, 0, world).unwrap();
            assert!(data == vec![1; MESSAGE]);
            data.fill(0);
            api::MPI_Recv(data.as_mut_ptr().cast(), count / 4, api::MPI_UINT8_T, 0, 0, world, status).unwrap_err();
            assert!(!data[MESSAGE / 4..].contains(&1));
            api::MPI_Finalize().unwrap();
            println!("the buffer is whole");
        },
        Err(_) if library::loaded().vendor() == Vendor::OpenMpi => {
            let program = env::current_exe().unwrap();
            let command = [program.to_str().unwrap(), "--exact", "--nocapture", NAME];
            Job::on(&[2]).expect_output("the buffer is whole").run_program(command);
        }
        Err(_) => testing::skip("only Open MPI overruns, and only it has the parameter"),
    }
}

#[test]
fn the_users_own_value_of_the_parameter_wins() {
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI overruns, and only it has the parameter");
    }
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".openmpi")).unwrap();
    fs::write(home.path().join(".openmpi/mca-params.conf"), format!("# Ours\n  {PARAMETER}=4 # RDMA\n")).unwrap();
    let by_default = Job::on(&[1]);
    let in_a_variable = Job::on(&[1]).env(format!("OMPI_MCA_{PARAMETER}"), "4");
    let in_a_file = Job::on(&[1]).env("HOME", home.path());
    for (job, copies_directly) in [(by_default, false), (in_a_variable, true), (in_a_file, true)] {
        job.run(|_| {
            assert_eq!(Defect::TruncationOverrun.is_present(), copies_directly);
            Ok(())
        });
    }
}

#[test]
fn no_broadcast_between_two_groups_writes_past_a_short_buffer() {
    if library::loaded().vendor() != Vendor::OpenMpi {
        return testing::skip("only Open MPI overruns, and only checked mode finds such a mismatch elsewhere");
    }
    Job::on(&[2]).expect_failure("the buffer is whole").run(|mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let inter = InterCommunicator::new(&world, &all.include(&[0])?, &all.include(&[1])?)?.unwrap();
        if world.rank() == 0 {
            let _ = inter.broadcast(&mut vec![1_u8; 60 << 10], Root::Local(0));
            return Ok(world.recv(&mut [0], 1, 0).map(drop)?);
        }
        let mut memory = vec![0_u8; 60 << 10];
        let _ = inter.broadcast(&mut memory[..8 << 10], Root::Remote(0));
        assert!(memory[0] == 1 && memory[8 << 10..].iter().all(|byte| *byte == 0));
        Err("the buffer is whole".into())
    });
}
