//! Every kind of call is reported with the user's line, never with one of the crate's own.

use cobre_mpi::backend::{CommError, Communicator as _, ReduceOp as BackendOp, SharedMemoryProvider, SharedRegion};
use cobre_mpi::halo::{CollectiveCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer};
use cobre_mpi::io::{Block, File};
use cobre_mpi::ops::{Barrier, RecvFrom, RecvVec, SendTo};
use cobre_mpi::request::PendingSet;
use cobre_mpi::rma::{Counter, Mutex, SharedTable, Window};
use cobre_mpi::rte::Runtime;
use cobre_mpi::testing::TestResult;
use cobre_mpi::{
    Communicator, FerrompiBackend, InterCommunicator, Layout, LockType, ReduceOp::Sum, SharedWindow, Transfer,
};

use crate::profile::{profiled, rows};
use crate::stderr_of;

#[test]
fn all_sites_are_in_this_file() {
    let printed = stderr_of(profiled(2).env("COBRE_MPI_CHECK", "strict"), |mpi| {
        let world = mpi.world();
        for part in [messages, requests, collectives, communicators, windows, files, systems] {
            part(&world)?;
        }
        world.topology(mpi)?;
        Ok(())
    });
    printed.reports(1);
    let rows = rows(&printed);
    let elsewhere = Vec::from_iter(rows.iter().filter(|row| !row.site.starts_with(file!())));
    assert!(rows.len() > 100 && elsewhere.is_empty(), "{elsewhere:#?}");
    let bytes_of = |operation| &rows.iter().find(|row| row.operation == operation).unwrap().bytes;
    assert_eq!(["put", "write_ordered", "read_array", "sync"].map(bytes_of), ["8 B", "24 B", "8 B", "0 B"]);
}

fn messages(world: &Communicator) -> TestResult {
    let other = 1 - world.rank();
    let layout = Layout::<u8>::subarray(&[2], std::slice::from_ref(&(0..1)))?;
    world.sendrecv(&[0_u8], other, 0, &mut [0], other, 0)?;
    if world.rank() == 0 {
        world.send(&[0_u8], 1, 0)?;
        world.ssend(&[0_u8], 1, 0)?;
        world.send_layout(&[0_u8; 2], &layout, 1, 0)?;
        world.send(&[0_u8], 1, 0)?;
    } else {
        world.probe::<u8>(0, 0)?;
        world.iprobe::<u8>(0, 0)?;
        world.recv(&mut [0_u8], 0, 0)?;
        world.recv_vec::<u8>(0, 0)?;
        world.recv_layout(&mut [0_u8; 2], &layout, 0, 0)?;
        world.mprobe::<u8>(0, 0)?.recv(&mut [0])?;
        world.improbe::<u8>(0, 1)?;
        world.try_recv_vec::<u8>(0, 1)?;
    }
    #[cfg(feature = "ndarray")]
    world.sendrecv_array(&[0_u8][..], other, 0, &mut [0][..], other, 0)?;
    #[cfg(feature = "serde")]
    {
        world.sendrecv_value(&1, other, 0, other, 0)?;
        world.broadcast_value(Some(&1), 0)?;
        world.scatter_values(&[1, 2], 0)?;
        world.gather_values(&1, 0)?;
        world.allgather_values(&1)?;
        world.alltoall_values(&[1, 2])?;
        world.map(0..4, |task: i32| Ok(task))?;
    }
    let into = Layout::subarray(&[2], std::slice::from_ref(&(1..2)))?;
    let transfers = vec![Transfer::send(layout, other, 0), Transfer::recv(into, other, 0)];
    let mut exchange = world.array_exchange(vec![0; 2], transfers)?;
    exchange.start()?;
    exchange.test()?;
    exchange.into_array()?;
    Ok(())
}

fn requests(world: &Communicator) -> TestResult {
    let other = 1 - world.rank();
    let receive = world.start(RecvVec::<u8>::new(other, 0))?;
    let mut send = world.start(SendTo::new(vec![0_u8], other, 0))?;
    send.test()?;
    send.wait()?;
    receive.wait()?;
    world.start(RecvFrom::new(vec![0_u8], other, 9))?.cancel()?;
    cobre_mpi::scope(|s| s.start(world, Barrier).map(drop))?;
    let mut plan = world.persistent(Barrier)?;
    plan.run()?;
    plan.start()?;
    plan.test()?;
    plan.wait()?;
    plan.into_buffers()?;
    let mut set = PendingSet::new();
    set.insert(0, world.start(RecvFrom::new(vec![0_u8], other, 0))?);
    set.insert(1, world.start(SendTo::new(vec![0_u8], other, 0))?);
    set.test_any()?;
    set.wait_some()?;
    set.wait_all()?;
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async { world.start(Barrier)?.await })?;
    #[cfg(feature = "ferrompi-requests")]
    {
        world.ibarrier()?.wait()?;
        cobre_mpi::Request::wait_all(vec![world.ibarrier()?])?;
        let mut data = [0];
        let mut request = world.bcast_init(&mut data, 0)?;
        request.start()?;
        request.wait()?;
    }
    Ok(())
}

fn collectives(world: &Communicator) -> TestResult {
    let counts = [1, 1];
    let displs = [0, 1];
    world.run(Barrier)?;
    world.broadcast(&mut [0], 0)?;
    world.broadcast_scalar(0, 0)?;
    world.broadcast_vec(&mut vec![0], 0)?;
    world.gather(&[0], &mut [0; 2], 0)?;
    world.gather_scalar(0, 0)?;
    world.gatherv(&[0], &mut [0; 2], &counts, &displs, 0)?;
    world.gatherv_vec(&[0], 0)?;
    world.scatter(&[0; 2], &mut [0], 0)?;
    world.scatterv_vec(&[0; 2], &[1, 1], 0)?;
    world.allgather_inplace(&mut [0; 2])?;
    world.allgather_scalar(0)?;
    world.allgatherv(&[0], &mut [0; 2], &counts, &displs)?;
    world.allgatherv_vec(&[0])?;
    world.alltoall(&[0; 2], &mut [0; 2])?;
    world.alltoallv_vec(&[0; 2], &[1, 1])?;
    world.gatherv_into(&[0], &mut Vec::new(), 0)?;
    world.scatterv_into(&[0; 2], &[1, 1], &mut Vec::new(), 0)?;
    world.allgatherv_into(&[0], &mut Vec::new())?;
    world.alltoallv_into(&[0; 2], &[1, 1], &mut Vec::new())?;
    world.alltoall_vecs(&[vec![0], vec![0]])?;
    world.sparse_exchange([(0, vec![0])])?;
    world.reduce_scalar(0, Sum, 0)?;
    world.reduce_scatter_block(&[0; 2], &mut [0], Sum)?;
    world.scan_scalar(0, Sum)?;
    world.exscan_scalar(0, Sum)?;
    world.offset_and_total(1)?;
    world.reproducible_sum(&[1.0])?;
    world.any(true)?;
    world.all(true)?;
    Ok(())
}

fn communicators(world: &Communicator) -> TestResult {
    let other = 1 - world.rank();
    let all = world.group()?;
    world.duplicate()?;
    world.split(0, 0)?;
    world.split_shared()?;
    world.create(&all)?;
    world.create_group(&all, 0)?;
    world.accelerated()?.barrier()?;
    world.cart_create(&[2], &[false], false)?.unwrap().sub(&[true])?;
    let graph = world.dist_graph_create_adjacent(&[other], &[other], false)?;
    graph.neighbor_alltoall(&[0], &mut [0])?;
    graph.neighbor_alltoall_vecs(&[vec![0]])?;
    let inter = InterCommunicator::new(world, &all.include(&[0])?, &all.include(&[1])?)?.unwrap();
    inter.barrier()?;
    inter.sendrecv(&[0], 0, 0, &mut [0], 0, 0)?;
    inter.merge(false)?;
    inter.disconnect()?;
    Ok(())
}

fn windows(world: &Communicator) -> TestResult {
    let other = 1 - world.rank();
    let mut window = Window::<i32>::allocate(world, 1)?;
    window.fence(|epoch| epoch.put(&[1], other, 0))?;
    window.passive(|epoch| epoch.fetch_and_op(1, other, 0, Sum))?;
    window.close()?;
    Counter::new(world)?.next()?;
    Mutex::new(world)?.lock(|| Ok(()))?;
    let shared = SharedWindow::<u8>::allocate(world, 1)?;
    shared.fence()?;
    SharedTable::<u8>::new(world, 1, |_| ())?;
    shared.lock(LockType::Shared, 0)?.flush()?;
    Ok(world.barrier()?)
}

fn files(world: &Communicator) -> TestResult {
    let folder = tempfile::tempdir()?;
    let mut name = folder.path().join("file").into_os_string().into_encoded_bytes();
    world.broadcast_vec(&mut name, 0)?;
    let mut file = File::create(world, String::from_utf8(name)?)?;
    file.write_ordered(&[0; 3])?;
    file.sync()?;
    file.size()?;
    file.read_at(0, &mut [0])?;
    file.seek(0)?;
    let own = world.rank() as usize;
    file.read_array(&Block::new(&[2], std::slice::from_ref(&(own..own + 1))), &mut [0])?;
    file.close()?;
    Ok(world.barrier()?)
}

fn systems(world: &Communicator) -> TestResult {
    let partition = Partition::from_local_size(world, 1)?;
    let rank = world.rank() as usize;
    let map = IndexMap::new(&partition, rank, &[1 - rank])?;
    let pattern = NeighborhoodCommunicator::new(world, &map)?;
    pattern.all_to_all_v(&[0], &mut [0])?;
    pattern.i_all_to_all_v(vec![0], vec![0])?.wait()?;
    pattern.inverse()?;
    let mut gatherer = RowGatherer::new(pattern, &map)?;
    gatherer.gather(&[0], 1, &mut [0])?;
    gatherer.scatter_add(&[0], 1, &mut [0])?;

    cobre_mpi::handshake(world, &["all"])?;

    let mut runtime = Runtime::new(world)?;
    runtime.modex()?;
    runtime.barrier()?;
    runtime.finalize()?;

    let backend = FerrompiBackend::from_communicator(world.clone())?;
    backend.barrier()?;
    backend.broadcast(&mut [0_u8], 0)?;
    backend.allreduce(&[0.0], &mut [0.0], BackendOp::Min)?;
    backend.allgatherv(&[0_u8], &mut [0; 2], &[1, 1], &[0, 1])?;
    let mut region = backend.create_shared_region::<u8>(2)?;
    region.try_update(|_| Ok::<(), CommError>(()))?;
    backend.allgatherv_shared(&[0_u8], &mut region, &[1, 1], &[0, 1])?;
    Ok(())
}
