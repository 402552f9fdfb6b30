//! A real call for each kind of parameter that the portable build translates. The linked build, which translates
//! nothing, must give the same results.

use std::ffi::{CString, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use cobre_mpi::api::*;
use cobre_mpi::library;
use cobre_mpi::testing::{self, Job};

use MPI_COMM_WORLD as WORLD;

/// Makes a call whose last argument is an output, and gives that.
macro_rules! get {
    ($initial:expr, $procedure:ident($($argument:expr),*)) => {{
        let mut output = $initial;
        $procedure($($argument,)* &mut output).unwrap();
        output
    }};
}

fn from<T>(values: &[T]) -> *const c_void {
    values.as_ptr().cast()
}

fn to<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}

fn class_of(result: Result<(), Error>) -> c_int {
    let Err(Error::Mpi { code, .. }) = result else { panic!("it gave {result:?}") };
    unsafe { get!(0, MPI_Error_class(code)) }
}

fn has(name: &str) -> bool {
    library::procedures().iter().any(|procedure| procedure.name == name && procedure.provision != Provision::Missing)
}

unsafe fn attribute(get: impl FnOnce(*mut c_void, *mut c_int) -> Result<(), Error>) -> c_int {
    let mut value: *const c_int = null();
    let mut is_set = 0;
    get((&raw mut value).cast(), &mut is_set).unwrap();
    assert_eq!(is_set, 1);
    unsafe { *value }
}

#[test]
fn thread_levels() {
    for level in [MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE] {
        Job::on(&[1]).run_uninitialized(|| unsafe {
            assert_eq!(get!(-1, MPI_Init_thread(null_mut(), null_mut(), level)), level);
            assert_eq!(get!(-1, MPI_Query_thread()), level);
            assert_eq!(cobre_mpi::Mpi::attach()?.world().size(), 1);
            Ok(MPI_Finalize()?)
        });
    }
}

#[test]
fn wildcards_statuses_and_messages() {
    testing::run(&[2], |mpi| unsafe {
        let rank = mpi.world().rank();
        let peer = 1 - rank;
        let mut room = [0; 4];
        let mut status = MPI_Status::default();
        status.MPI_ERROR = MPI_ERR_PORT;
        let (source, tag) = (MPI_ANY_SOURCE, MPI_ANY_TAG);
        MPI_Sendrecv(
            from(&[7, 8, 9]),
            3,
            MPI_INT,
            peer,
            5,
            to(&mut room),
            4,
            MPI_INT,
            source,
            tag,
            WORLD,
            &mut status,
        )?;
        assert_eq!((status.MPI_SOURCE, status.MPI_TAG, get!(0, MPI_Get_count(&status, MPI_INT))), (peer, 5, 3));
        assert_eq!(get!(0, MPI_Get_count_c(&status, MPI_DOUBLE)), MPI_UNDEFINED as Count);

        MPI_Recv(to(&mut room), 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &mut status)?;
        assert_eq!((status.MPI_SOURCE, status.MPI_TAG), (MPI_PROC_NULL, MPI_ANY_TAG));
        let mut message = MPI_MESSAGE_NULL;
        MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &mut message, MPI_STATUS_IGNORE)?;
        assert_eq!(message, MPI_MESSAGE_NO_PROC);

        MPI_Send(from(&[rank]), 1, MPI_INT, peer, 6, WORLD)?;
        MPI_Mprobe(peer, 6, WORLD, &mut message, &mut status)?;
        MPI_Mrecv(to(&mut room), 4, MPI_INT, &mut message, &mut status)?;
        assert_eq!((room[0], message, status.MPI_TAG), (peer, MPI_MESSAGE_NULL, 6));

        MPI_Status_set_elements(&mut status, MPI_INT, 11)?;
        MPI_Status_set_cancelled(&mut status, 1)?;
        assert_eq!((get!(0, MPI_Get_count(&status, MPI_INT)), get!(0, MPI_Test_cancelled(&status))), (11, 1));
        assert_eq!((status.MPI_SOURCE, status.MPI_TAG), (peer, 6));
        Ok(())
    });
}

#[test]
fn arrays_of_requests_and_statuses() {
    // With threads, Open MPI 4.1 hangs in `MPI_Waitall` if a request has already failed.
    Job::on(&[2]).thread_level(cobre_mpi::ThreadLevel::Single).run(|mpi| unsafe {
        let peer = 1 - mpi.world().rank();
        let mut room = [[0; 2]; 4];
        let mut requests = [MPI_REQUEST_NULL; 4];
        let mut statuses = [MPI_Status::default(); 4];
        for tag in [0, 1, 3] {
            requests[tag] =
                get!(MPI_REQUEST_NULL, MPI_Irecv(to(&mut room[tag]), 2, MPI_INT, peer, tag as c_int, WORLD));
        }
        let send = |tag, count| {
            let mut request = get!(MPI_REQUEST_NULL, MPI_Isend(from(&[4, 5, 6]), count, MPI_INT, peer, tag, WORLD));
            MPI_Wait(&mut request, MPI_STATUS_IGNORE)
        };
        send(3, 2)?;
        let mut indices = [-1; 4];
        let mut count = 0;
        MPI_Waitsome(4, requests.as_mut_ptr(), &mut count, indices.as_mut_ptr(), statuses.as_mut_ptr())?;
        assert_eq!((count, indices[0], statuses[0].MPI_TAG), (1, 3, 3));
        assert_eq!(requests.map(|request| request == MPI_REQUEST_NULL), [false, false, true, true]);

        MPI_Barrier(WORLD)?;
        send(0, 1)?;
        send(1, 3)?;
        MPI_Barrier(WORLD)?;
        assert_eq!(class_of(MPI_Waitall(3, requests.as_mut_ptr(), statuses.as_mut_ptr())), MPI_ERR_IN_STATUS);
        assert_eq!(get!(0, MPI_Error_class(statuses[1].MPI_ERROR)), MPI_ERR_TRUNCATE);
        assert_eq!((statuses[0].MPI_ERROR, get!(0, MPI_Get_count(&statuses[0], MPI_INT))), (MPI_SUCCESS, 1));

        let mut index = 0;
        MPI_Waitany(2, [MPI_REQUEST_NULL; 2].as_mut_ptr(), &mut index, &mut statuses[0])?;
        assert_eq!((index, statuses[0].MPI_SOURCE, statuses[0].MPI_TAG), (MPI_UNDEFINED, MPI_ANY_SOURCE, MPI_ANY_TAG));

        requests[0] = get!(MPI_REQUEST_NULL, MPI_Recv_init(to(&mut room[0]), 1, MPI_INT, peer, 9, WORLD));
        requests[1] = get!(MPI_REQUEST_NULL, MPI_Send_init(from(&[42]), 1, MPI_INT, peer, 9, WORLD));
        MPI_Startall(2, requests.as_mut_ptr())?;
        MPI_Waitall(2, requests.as_mut_ptr(), MPI_STATUSES_IGNORE)?;
        MPI_Request_free(&mut requests[0])?;
        MPI_Request_free(&mut requests[1])?;
        assert_eq!((room[0][0], &requests[..2]), (42, &[MPI_REQUEST_NULL; 2][..]));
        Ok(())
    });
}

#[test]
fn in_place_roots_and_arrays_that_outlive_their_call() {
    testing::run(&[3], |mpi| unsafe {
        let rank = mpi.world().rank();
        let mut pair = [rank % 2, rank];
        MPI_Allreduce(MPI_IN_PLACE, to(&mut pair), 1, MPI_2INT, MPI_MAXLOC, WORLD)?;
        assert_eq!(pair, [1, 1]);
        let mut parts = [10, 11, 12];
        let recv = if rank == 1 { MPI_IN_PLACE } else { to(&mut parts) };
        MPI_Scatter(from(&[20, 21, 22]), 1, MPI_INT, recv, 1, MPI_INT, 1, WORLD)?;
        assert_eq!(parts[0], [20, 10, 22][rank as usize]);

        // Only the root's arrays are read.
        let counts: [Count; 3] = [1; 3];
        let backwards: [Displ; 3] = [2, 1, 0];
        let (own_counts, own_displs) = if rank == 2 { (counts.as_ptr(), backwards.as_ptr()) } else { (null(), null()) };
        MPI_Gatherv_c(from(&[rank]), 1, MPI_INT, to(&mut parts), own_counts, own_displs, MPI_INT, 2, WORLD)?;
        assert!(rank != 2 || parts == [2, 1, 0]);

        // Two are under way at once, so a copy that was reused would show.
        let bytes: [Displ; 3] = [0, 8, 16];
        let types = [[MPI_INT64_T; 3], [MPI_INT16_T; 3]];
        let send = [-1_i64; 3];
        let mut arrived = [[0_i64; 3]; 2];
        let mut requests = [MPI_REQUEST_NULL; 2];
        for (index, types) in types.iter().map(|types| types.as_ptr()).enumerate() {
            let (counts, displs) = (counts.as_ptr(), bytes.as_ptr());
            let recv = to(&mut arrived[index]);
            MPI_Ialltoallw_c(
                from(&send),
                counts,
                displs,
                types,
                recv,
                counts,
                displs,
                types,
                WORLD,
                &mut requests[index],
            )?;
        }
        MPI_Waitall(2, requests.as_mut_ptr(), MPI_STATUSES_IGNORE)?;
        assert_eq!(arrived, [[-1; 3], [0xFFFF; 3]]);

        let half = get!(WORLD, MPI_Comm_split(WORLD, rank / 2, 0));
        let inter = get!(WORLD, MPI_Intercomm_create(half, 0, WORLD, if rank < 2 { 2 } else { 0 }, 0));
        let mut value = [rank + 5];
        MPI_Bcast(to(&mut value), 1, MPI_INT, [MPI_PROC_NULL, MPI_ROOT, 1][rank as usize], inter)?;
        assert_eq!(value, [[5, 6, 6][rank as usize]]);
        Ok(())
    });
}

#[test]
fn communicators_groups_and_topologies() {
    testing::run(&[2], |mpi| unsafe {
        let rank = mpi.world().rank();
        let node = get!(WORLD, MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL));
        assert_eq!(get!(WORLD, MPI_Comm_split_type(WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL)), MPI_COMM_NULL);
        let backwards = get!(WORLD, MPI_Comm_split(WORLD, 0, -rank));
        let compared = [WORLD, node, backwards, MPI_COMM_SELF].map(|comm| get!(0, MPI_Comm_compare(WORLD, comm)));
        assert_eq!(compared, [MPI_IDENT, MPI_CONGRUENT, MPI_SIMILAR, MPI_UNEQUAL]);

        let mut all = get!(MPI_GROUP_NULL, MPI_Comm_group(WORLD));
        let second = get!(MPI_GROUP_NULL, MPI_Group_incl(all, 1, &1));
        assert_eq!(get!(MPI_GROUP_NULL, MPI_Group_difference(second, all)), MPI_GROUP_EMPTY);
        let mut ranks = [9; 3];
        MPI_Group_translate_ranks(all, 3, [0, 1, MPI_PROC_NULL].as_ptr(), second, ranks.as_mut_ptr())?;
        MPI_Group_free(&mut all)?;
        assert_eq!((ranks, all), ([MPI_UNDEFINED, 0, MPI_PROC_NULL], MPI_GROUP_NULL));

        let line = get!(WORLD, MPI_Cart_create(WORLD, 1, &2, &0, 0));
        let mut left = 9;
        let right = get!(9, MPI_Cart_shift(line, 0, 1, &mut left));
        assert_eq!([left, right], [[MPI_PROC_NULL, 1], [0, MPI_PROC_NULL]][rank as usize]);
        let peer = 1 - rank;
        let none = MPI_UNWEIGHTED();
        let graph =
            get!(WORLD, MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, none, 1, &peer, none, MPI_INFO_NULL, 0));
        assert_eq!(get!(9, MPI_Dist_graph_neighbors_count(graph, &mut 0, &mut 0)), 0);
        assert_eq!(
            [line, graph, WORLD].map(|comm| get!(0, MPI_Topo_test(comm))),
            [MPI_CART, MPI_DIST_GRAPH, MPI_UNDEFINED]
        );
        let mut arrived = [9];
        MPI_Neighbor_alltoallw(from(&[rank]), &1, &0, &MPI_INT, to(&mut arrived), &1, &0, &MPI_INT, graph)?;
        assert_eq!(arrived, [peer]);

        // Rank 0 sends to both and gets one message, with one array of datatypes for either direction.
        let (degree, types) = (2 - 2 * rank, [MPI_INT; 2]);
        let fan = get!(
            WORLD,
            MPI_Dist_graph_create_adjacent(WORLD, 1, &0, none, degree, [0, 1].as_ptr(), none, MPI_INFO_NULL, 0)
        );
        if !library::Defect::NeighborDegrees.is_present() {
            let (send, counts, displs, types) = ([1000, 2000], [1; 2], [0, 4], types.as_ptr());
            let (counts, displs) = (counts.as_ptr(), displs.as_ptr());
            let mut request = MPI_REQUEST_NULL;
            MPI_Ineighbor_alltoallw(
                from(&send),
                counts,
                displs,
                types,
                to(&mut arrived),
                counts,
                displs,
                types,
                fan,
                &mut request,
            )?;
            MPI_Wait(&mut request, MPI_STATUS_IGNORE)?;
            assert_eq!(arrived, [send[rank as usize]]);
        }
        Ok(())
    });
}

#[test]
fn datatypes_give_back_what_made_them() {
    testing::run(&[1], |_| unsafe {
        let contents = |datatype| {
            let mut integers = vec![0; 16];
            let mut lens = [0; 3];
            let [a, b, c] = &mut lens;
            let combiner = get!(0, MPI_Type_get_envelope(datatype, a, b, c));
            let mut types = [MPI_DATATYPE_NULL; 2];
            let mut addresses = [0; 2];
            MPI_Type_get_contents(
                datatype,
                *a,
                *b,
                *c,
                integers.as_mut_ptr(),
                addresses.as_mut_ptr(),
                types.as_mut_ptr(),
            )
            .unwrap();
            integers.truncate(*a as usize);
            (combiner, integers, types)
        };
        let members = [MPI_DOUBLE, MPI_CHAR];
        let record = get!(MPI_INT, MPI_Type_create_struct(2, [1, 3].as_ptr(), [0, 8].as_ptr(), members.as_ptr()));
        assert_eq!(contents(record), (MPI_COMBINER_STRUCT, vec![2, 1, 3], members));
        let one_int = [MPI_INT, MPI_DATATYPE_NULL];
        let part = get!(MPI_INT, MPI_Type_create_subarray(1, &9, &4, &2, MPI_ORDER_FORTRAN, MPI_INT));
        assert_eq!(contents(part), (MPI_COMBINER_SUBARRAY, vec![1, 9, 4, 2, MPI_ORDER_FORTRAN], one_int));

        let ways = [MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC];
        let blocks = [MPI_DISTRIBUTE_DFLT_DARG, 2];
        let (sizes, grid) = ([6, 5], [2, 2]);
        let mut spread = MPI_INT;
        MPI_Type_create_darray(
            4,
            0,
            2,
            sizes.as_ptr(),
            ways.as_ptr(),
            blocks.as_ptr(),
            grid.as_ptr(),
            MPI_ORDER_C,
            MPI_INT,
            &mut spread,
        )?;
        let integers = [&[4, 0, 2][..], &sizes, &ways, &blocks, &grid, &[MPI_ORDER_C]].concat();
        assert_eq!(contents(spread), (MPI_COMBINER_DARRAY, integers, one_int));
        assert_eq!(get!(0, MPI_Type_size_c(spread)), 3 * 3 * 4);
        MPI_Type_free(&mut spread)?;
        assert_eq!(spread, MPI_DATATYPE_NULL);

        assert_eq!(get!(0, MPI_Type_size(get!(MPI_INT, MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16)))), 16);
        let mut position: Count = 4;
        let mut packed = [0; 3];
        MPI_Pack_c(from(&[77]), 1, MPI_INT, to(&mut packed), 12, &mut position, WORLD)?;
        assert_eq!((position, packed), (8, [0, 77, 0]));
        Ok(())
    });
}

#[test]
fn error_classes_and_handlers() {
    static SEEN: AtomicI32 = AtomicI32::new(0);
    unsafe extern "C" fn handler(comm: *mut MPI_Comm, code: *mut c_int) {
        unsafe { SEEN.store(if *comm == MPI_COMM_SELF { get!(0, MPI_Error_class(*code)) } else { -1 }, SeqCst) }
    }
    testing::run(&[1], |_| unsafe {
        assert_eq!(class_of(MPI_Bcast(null_mut(), 0, MPI_INT, 7, WORLD)), MPI_ERR_ROOT);
        assert_eq!(class_of(MPI_Send(null(), 0, MPI_INT, 0, MPI_ANY_TAG, WORLD)), MPI_ERR_TAG);
        assert_eq!(class_of(MPI_Send(null(), 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD)), MPI_ERR_RANK);
        assert_eq!(class_of(MPI_Allreduce(MPI_IN_PLACE, to(&mut [0]), 1, MPI_INT, MPI_OP_NULL, WORLD)), MPI_ERR_OP);

        let class = get!(0, MPI_Add_error_class());
        let code = get!(0, MPI_Add_error_code(class));
        MPI_Add_error_string(code, c"ours".as_ptr())?;
        let mut text = [0_u8; MPI_MAX_ERROR_STRING as usize];
        MPI_Error_string(code, text.as_mut_ptr().cast(), &mut 0)?;
        assert_eq!((get!(0, MPI_Error_class(code)), &text[..5]), (class, &b"ours\0"[..]));
        assert!(class > MPI_ERR_LASTCODE);
        assert!(attribute(|value, flag| MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, value, flag)) >= class);

        assert_eq!(get!(MPI_ERRHANDLER_NULL, MPI_Comm_get_errhandler(WORLD)), MPI_ERRORS_RETURN);
        // Rust cannot define a function with C's dots.
        let handler: MPI_Comm_errhandler_function = std::mem::transmute(handler as *const ());
        MPI_Comm_set_errhandler(MPI_COMM_SELF, get!(MPI_ERRHANDLER_NULL, MPI_Comm_create_errhandler(handler)))?;
        let _ = MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_WIN);
        assert_eq!(SEEN.load(SeqCst), MPI_ERR_WIN);
        Ok(())
    });
}

#[test]
fn reductions_attributes_and_generalized_requests_call_back() {
    static DELETED: AtomicI32 = AtomicI32::new(0);
    unsafe extern "C" fn add<const EXTRA: i32>(
        a: *mut c_void,
        b: *mut c_void,
        _: *mut c_int,
        datatype: *mut MPI_Datatype,
    ) {
        unsafe { *b.cast::<i32>() += if *datatype == MPI_INT { *a.cast::<i32>() + EXTRA } else { -99 } }
    }
    unsafe extern "C" fn delete(comm: MPI_Comm, key: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        DELETED.store(if comm == WORLD { key } else { -1 }, SeqCst);
        MPI_SUCCESS
    }
    unsafe extern "C" fn query(_: *mut c_void, status: *mut MPI_Status) -> c_int {
        unsafe {
            MPI_Status_set_elements(status, MPI_INT, 3).and(MPI_Status_set_cancelled(status, 0)).unwrap();
            (*status).MPI_SOURCE = MPI_PROC_NULL;
            (*status).MPI_TAG = 4;
        }
        MPI_SUCCESS
    }
    unsafe extern "C" fn free(_: *mut c_void) -> c_int {
        MPI_SUCCESS
    }
    unsafe extern "C" fn cancel(_: *mut c_void, _: c_int) -> c_int {
        MPI_SUCCESS
    }
    testing::run(&[2], |_| unsafe {
        let functions: [MPI_User_function; 2] = [Some(add::<0>), Some(add::<100>)];
        let sums = functions.map(|function| {
            let mut sum = [1];
            MPI_Allreduce(MPI_IN_PLACE, to(&mut sum), 1, MPI_INT, get!(MPI_OP_NULL, MPI_Op_create(function, 1)), WORLD)
                .unwrap();
            sum[0]
        });
        assert_eq!(sums, [2, 102]);

        let mut key = MPI_KEYVAL_INVALID;
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, Some(delete), &mut key, null_mut())?;
        let value = [31];
        MPI_Comm_set_attr(WORLD, key, from(&value).cast_mut())?;
        let copy = get!(WORLD, MPI_Comm_dup(WORLD));
        assert_eq!(attribute(|value, flag| MPI_Comm_get_attr(copy, key, value, flag)), 31);
        MPI_Comm_delete_attr(WORLD, key)?;
        assert_eq!(DELETED.load(SeqCst), key);
        MPI_Comm_free_keyval(&mut key)?;
        assert_eq!(key, MPI_KEYVAL_INVALID);
        assert!(attribute(|value, flag| MPI_Comm_get_attr(WORLD, MPI_TAG_UB, value, flag)) >= 32_767);
        assert_eq!(attribute(|value, flag| MPI_Comm_get_attr(WORLD, MPI_IO, value, flag)), MPI_ANY_SOURCE);

        let mut request = get!(MPI_REQUEST_NULL, MPI_Grequest_start(Some(query), Some(free), Some(cancel), null_mut()));
        MPI_Grequest_complete(request)?;
        let status = get!(MPI_Status::default(), MPI_Wait(&mut request));
        assert_eq!(
            (status.MPI_SOURCE, status.MPI_TAG, get!(0, MPI_Get_count(&status, MPI_INT))),
            (MPI_PROC_NULL, 4, 3)
        );
        Ok(())
    });
}

#[test]
fn files() {
    testing::run(&[1], |_| unsafe {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("data");
        let name = CString::new(path.to_str().unwrap())?;
        let mut file = MPI_FILE_NULL;
        let absent = MPI_File_open(WORLD, name.as_ptr(), MPI_MODE_RDONLY, MPI_INFO_NULL, &mut file);
        assert_eq!(class_of(absent), MPI_ERR_NO_SUCH_FILE);

        let mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR;
        MPI_File_open(WORLD, name.as_ptr(), mode, MPI_INFO_NULL, &mut file)?;
        assert_eq!(get!(0, MPI_File_get_amode(file)), mode);
        MPI_File_set_view(file, 2, MPI_INT16_T, MPI_INT16_T, c"native".as_ptr(), MPI_INFO_NULL)?;
        let status = get!(MPI_Status::default(), MPI_File_write_all_c(file, from(b"aabbcc"), 3, MPI_INT16_T));
        assert_eq!(get!(0, MPI_Get_count(&status, MPI_INT16_T)), 3);
        for (offset, whence, position) in [(1, MPI_SEEK_SET, 1), (1, MPI_SEEK_CUR, 2), (-3, MPI_SEEK_END, 0)] {
            MPI_File_seek(file, offset, whence)?;
            assert_eq!(get!(-1, MPI_File_get_position(file)), position);
        }
        MPI_File_close(&mut file)?;
        assert_eq!((file, &std::fs::read(&path)?[..]), (MPI_FILE_NULL, &b"\0\0aabbcc"[..]));
        Ok(())
    });
}

#[test]
fn windows() {
    testing::run(&[2], |mpi| unsafe {
        let rank = mpi.world().rank();
        let mut base: *mut i32 = null_mut();
        let mut window =
            get!(MPI_WIN_NULL, MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, WORLD, (&raw mut base).cast()));
        assert_eq!(
            attribute(|value, flag| MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, value, flag)),
            MPI_WIN_FLAVOR_SHARED
        );
        assert_eq!(attribute(|value, flag| MPI_Win_get_attr(window, MPI_WIN_MODEL, value, flag)), MPI_WIN_UNIFIED);
        assert_eq!(attribute(|value, flag| MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, value, flag)), 4);

        let mine = [rank + 10];
        MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, window)?;
        MPI_Put(from(&mine), 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window)?;
        MPI_Put(from(&mine), 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window)?;
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window)?;
        assert_eq!(*base, 11 - rank);
        MPI_Barrier(WORLD)?;

        // It has twelve arguments, and so handles on the stack.
        let mut before = [0];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window)?;
        MPI_Get_accumulate(from(&[100]), 1, MPI_INT, to(&mut before), 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window)?;
        MPI_Win_unlock(0, window)?;
        assert_eq!(mpi.world().allreduce_scalar(before[0], cobre_mpi::ReduceOp::Sum)?, 11 + 111);
        MPI_Win_free(&mut window)?;
        assert_eq!(window, MPI_WIN_NULL);
        Ok(())
    });
}

#[test]
fn infos_buffers_and_the_tool_interface() {
    testing::run(&[1], |_| unsafe {
        let mut info = get!(MPI_INFO_NULL, MPI_Info_create());
        MPI_Info_set(info, c"key".as_ptr(), c"value".as_ptr())?;
        assert_eq!(get!(0, MPI_Info_get_nkeys(info)), 1);
        MPI_Info_free(&mut info)?;
        assert_eq!(info, MPI_INFO_NULL);

        let mut room = [0_u8; 4096];
        let mut buffers = vec![(to(&mut room), 4096)];
        if has("MPI_Buffer_flush") {
            buffers.push((MPI_BUFFER_AUTOMATIC, 0));
        }
        for (buffer, size) in buffers {
            MPI_Buffer_attach(buffer, size)?;
            let mut detached: *mut c_void = null_mut();
            MPI_Buffer_detach_c((&raw mut detached).cast(), &mut 0)?;
            assert_eq!(detached, buffer);
        }

        assert!(get!(-1, MPI_T_init_thread(MPI_THREAD_SINGLE)) >= MPI_THREAD_SINGLE);
        let describe = |index| {
            let (mut verbosity, mut datatype, mut binding, mut scope) = (-1, MPI_DATATYPE_NULL, -1, -1);
            let mut choices = MPI_T_ENUM_NULL;
            let text = null_mut();
            MPI_T_cvar_get_info(
                index,
                text,
                &mut 0,
                &mut verbosity,
                &mut datatype,
                &mut choices,
                text,
                &mut 0,
                &mut binding,
                &mut scope,
            )?;
            let verbosities = MPI_T_VERBOSITY_USER_BASIC..=MPI_T_VERBOSITY_MPIDEV_ALL;
            assert!(verbosities.contains(&verbosity) && (MPI_T_SCOPE_CONSTANT..=MPI_T_SCOPE_ALL_EQ).contains(&scope));
            Ok::<_, Error>((datatype, binding))
        };
        assert!((0..get!(0, MPI_T_cvar_get_num())).any(|index| describe(index) == Ok((MPI_INT, MPI_T_BIND_NO_OBJECT))));
        assert!(describe(1 << 20).is_err());
        Ok(MPI_T_finalize()?)
    });
}
