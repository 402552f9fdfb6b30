//! What errors say, and where they are fatal.

use std::{fmt, io};

use cobre_mpi::backend::{CommError, SharedMemoryProvider};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, FerrompiBackend, Info, MpiErrorClass, api};

use crate::assert_refused;

#[test]
fn an_error_from_api_has_its_classs_name_and_the_librarys_text() {
    testing::run(&[1], |_| {
        let mut file = api::MPI_FILE_NULL;
        let path = c"/no/such/file".as_ptr();
        let opened = unsafe {
            api::MPI_File_open(api::MPI_COMM_SELF, path, api::MPI_MODE_RDONLY, api::MPI_INFO_NULL, &mut file)
        };
        let text = Error::from(opened.unwrap_err()).to_string();
        assert!(text.contains("(ERR_NO_SUCH_FILE, code ") && !text.contains("MPI error code"), "{text}");
        Ok(())
    });
}

#[derive(Debug)]
struct WithContext(io::Error);

impl fmt::Display for WithContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("reading the inflows")
    }
}

impl std::error::Error for WithContext {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

#[test]
fn the_harness_prints_an_errors_causes() {
    let job = Job::on(&[1, 2]).expect_failure("reading the inflows: the disk is gone");
    job.run(|_| Err(WithContext(io::Error::other("the disk is gone")).into()));
}

#[test]
fn the_backend_says_when_ranks_disagree_on_a_size() {
    let refused = CommError::InvalidBufferSize { operation: "broadcast", expected: 5, actual: 5 };
    assert!(refused.to_string().starts_with("broadcast: MPI refused a buffer of 5 elements"));
    testing::run(&[2], |mpi| {
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        let error = backend.create_shared_region::<u8>(mpi.world().rank() as usize).unwrap_err();
        assert_eq!(error.to_string(), "create_shared_region: the ranks ask for different sizes, from 0 to 1 elements");
        Ok(())
    });
}

#[test]
fn a_nul_in_an_info_is_the_callers_error() {
    testing::run(&[1], |_| {
        assert_refused(Info::new()?.set("a\0b", "c"), MpiErrorClass::Info, "the key \"a\\0b\" holds a NUL");
        assert_refused(Info::null().get("a"), MpiErrorClass::Info, "the null Info has no keys");
        Ok(())
    });
}

#[test]
fn c_code_can_be_lent_a_communicator_on_which_errors_are_fatal() {
    Job::on(&[2]).expect_failure("the original returned its error").run(|mpi| {
        let world = mpi.world();
        let fatal = world.duplicate_with_fatal_errors()?;
        let send_to_no_rank = |comm| unsafe { api::MPI_Send([0_u8].as_ptr().cast(), 1, api::MPI_BYTE, 7, 0, comm) };
        if send_to_no_rank(world.as_raw()).is_err() {
            println!("the original returned its error");
        }
        // Like most C code, this goes on to succeed unless the library stops it.
        let _ = send_to_no_rank(fatal.as_raw());
        Ok(())
    });
}
