use std::collections::HashSet;
use std::ptr::null_mut;

use cobre_mpi::api::*;
use cobre_mpi::{library, testing};

fn provision(name: &str) -> Provision {
    library::procedures().iter().find(|procedure| procedure.name == name).unwrap().provision
}

#[test]
fn the_table_has_all_of_mpi_5() {
    let names: HashSet<&str> = PROCEDURES.iter().map(|procedure| procedure.name).collect();
    assert_eq!((PROCEDURES.len(), names.len()), (690, 690));
    assert_eq!(names.iter().filter(|name| name.ends_with("_c")).count(), 159);
    let since = |name| PROCEDURES.iter().find(|entry| entry.name == name).unwrap().min_version().map(|v| v.to_string());
    assert_eq!(since("MPI_Comm_c2f"), None);
    assert_eq!(since("MPI_Send_c").unwrap(), "4.0.0");
    assert_eq!(since("MPI_Buffer_flush").unwrap(), "4.1.0");
    assert_eq!(since("MPI_Comm_toint").unwrap(), "5.0.0");
}

#[test]
fn each_known_library_provides_what_it_exports() {
    use Provision::*;
    let name = library::loaded().to_string();
    let is_capped = option_env!("COBRE_MPI_MAX_VERSION") == Some("3.1");
    let (large, persistent, sessions) = if is_capped {
        (false, Missing, Missing)
    } else {
        match name.as_str() {
            "Open MPI 4.1.4" => (false, Extension, Missing),
            "Open MPI 5.0.11" => (false, Native, Native),
            "MPICH 3.4.3" => (false, Missing, Missing),
            "Intel MPI 2021.11" => (false, Missing, Native),
            "MPICH 4.0.2" | "MPICH 5.0.2" | "MVAPICH 4.1" | "Intel MPI 2021.17" => (true, Native, Native),
            _ => return testing::skip(&format!("what {name} exports is not on record")),
        }
    };
    assert_eq!((library::has_large_counts(), provision("MPI_Allreduce_init")), (large, persistent));
    assert_eq!(provision("MPI_Session_init"), sessions);
    assert_eq!(provision("MPI_Send_c"), if large { Native } else { Narrowed });
    assert_eq!(provision("MPI_Op_create_c"), if large { Native } else { Missing });
    assert_eq!(HAS_LARGE_COUNT, large || cfg!(portable));
    assert_eq!(size_of::<Count>(), if HAS_LARGE_COUNT { 8 } else { 4 });
    assert_eq!(library::stand_in_constants().contains(&"MPI_SESSION_NULL"), sessions == Missing);
    assert!(!library::stand_in_constants().contains(&"MPI_COMM_WORLD"));
    if name == "MPICH 4.0.2" {
        assert_eq!(provision("MPI_Status_c2f08"), Missing, "declared, but not exported");
    }
}

#[test]
fn large_count_procedures_work_or_refuse_to_truncate() {
    testing::run(&[2], |mpi| unsafe {
        let mine = [mpi.world().rank() + 1, 10];
        let mut sums = [0; 2];
        MPI_Allreduce_c(mine.as_ptr().cast(), sums.as_mut_ptr().cast(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD)?;
        assert_eq!(sums, [3, 20]);
        let counts: [Count; 2] = [1, 1];
        let displs: [Displ; 2] = [1, 0];
        let send = mine.as_ptr().cast();
        let recv = sums.as_mut_ptr().cast();
        MPI_Allgatherv_c(send, 1, MPI_INT, recv, counts.as_ptr(), displs.as_ptr(), MPI_INT, MPI_COMM_WORLD)?;
        assert_eq!(sums, [2, 1]);

        let value = (1 << 32) + 1;
        let mut datatype = MPI_DATATYPE_NULL;
        let mut size = 0;
        let created = MPI_Type_contiguous_c(value, MPI_BYTE, &mut datatype);
        if library::has_large_counts() {
            MPI_Type_size_x(datatype, &mut size)?;
            assert_eq!(size, value);
            MPI_Type_free(&mut datatype)?;
        } else {
            assert_eq!(created, Err(Error::CountOverflow { procedure: "MPI_Type_contiguous_c", value }));
        }

        MPI_Type_vector_c(3, 2, 5, MPI_INT, &mut datatype)?;
        let mut lower: TypeDispl = -1;
        let mut extent: TypeDispl = -1;
        MPI_Type_get_extent_c(datatype, &mut lower, &mut extent)?;
        assert_eq!((lower, extent), (0, 48));
        let mut integers = -1;
        let mut addresses = -1;
        let mut large = -1;
        let mut types = -1;
        let mut combiner = 0;
        MPI_Type_get_envelope_c(datatype, &mut integers, &mut addresses, &mut large, &mut types, &mut combiner)?;
        assert_eq!((integers + large, addresses, types, combiner), (3, 0, 1, MPI_COMBINER_VECTOR));
        Ok(MPI_Type_free(&mut datatype)?)
    });
}

#[test]
fn a_persistent_allreduce_works_or_names_mpi_4() {
    testing::run(&[2], |_| unsafe {
        let mut value = 0;
        let mut request = MPI_REQUEST_NULL;
        let data = &raw mut value;
        let created = MPI_Allreduce_init(
            MPI_IN_PLACE,
            data.cast(),
            1,
            MPI_INT,
            MPI_SUM,
            MPI_COMM_WORLD,
            MPI_INFO_NULL,
            &mut request,
        );
        if provision("MPI_Allreduce_init") == Provision::Missing {
            let Err(Error::FeatureLevel(error)) = created else { panic!("a missing procedure gave {created:?}") };
            assert_eq!(request, MPI_REQUEST_NULL);
            assert_eq!((error.procedure(), error.min_version().unwrap().major), ("MPI_Allreduce_init", 4));
            let message = error.to_string();
            let version = library::loaded().version();
            assert!(message.contains("MPI_Allreduce_init needs MPI 4.0"), "{message}");
            let library = if cfg!(portable) { "libmpi".into() } else { format!("{}.{}", version.major, version.minor) };
            assert!(message.contains(&library), "{message}");
        } else {
            created?;
            assert_ne!(request, MPI_REQUEST_NULL);
            for round in 1..4 {
                *data = round;
                MPI_Start(&mut request)?;
                MPI_Wait(&mut request, MPI_STATUS_IGNORE)?;
                assert_eq!(*data, 2 * round);
            }
            MPI_Request_free(&mut request)?;
        }
        Ok(())
    });
}

#[test]
fn macros_variables_statuses_and_codes_behave_as_in_c() {
    testing::run(&[1], |_| unsafe {
        assert_eq!((MPI_Aint_add(40, 2)?, MPI_Aint_diff(40, 2)?), (42, 38));
        assert!(MPI_Wtime()? <= MPI_Wtime()? && MPI_Wtick()? > 0.0);
        assert_ne!(MPI_UNWEIGHTED(), MPI_WEIGHTS_EMPTY());
        match MPI_Comm_c2f(MPI_COMM_SELF) {
            Ok(handle) => assert_eq!(MPI_Comm_f2c(handle)?, MPI_COMM_SELF),
            Err(_) => assert_eq!(MPI_Comm_fromint(MPI_Comm_toint(MPI_COMM_SELF)?)?, MPI_COMM_SELF),
        }

        // Two statuses side by side show a wrong size, and the count a wrong layout.
        let mut room = [[0_u8; 8]; 2];
        let mut requests = [MPI_REQUEST_NULL; 2];
        let mut statuses = [MPI_Status::default(); 2];
        for (room, request) in room.iter_mut().zip(&mut requests) {
            MPI_Irecv(room.as_mut_ptr().cast(), 8, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, request)?;
        }
        for tag in [3, 5] {
            MPI_Send(b"hello".as_ptr().cast(), tag, MPI_BYTE, 0, tag, MPI_COMM_SELF)?;
        }
        MPI_Waitall(2, requests.as_mut_ptr(), statuses.as_mut_ptr())?;
        let mut count = 0;
        MPI_Get_count(&statuses[1], MPI_BYTE, &mut count)?;
        assert_eq!((statuses.map(|status| (status.MPI_SOURCE, status.MPI_TAG)), count), ([(0, 3), (0, 5)], 5));

        let failure = MPI_Send(null_mut(), 0, MPI_BYTE, 9, 0, MPI_COMM_WORLD).unwrap_err();
        assert!(matches!(failure, Error::Mpi { procedure: "MPI_Send", .. }));
        let cobre_mpi::Error::Mpi { class, message, .. } = failure.into() else { panic!("not an error of MPI's") };
        assert!(class == cobre_mpi::MpiErrorClass::Rank && message.contains("MPI_Send: "), "{class}: {message}");
        Ok(())
    });
}
