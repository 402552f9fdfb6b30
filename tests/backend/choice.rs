use cobre_mpi::backend::{BackendError, BackendKind, CommBackend, available_backends};

use crate::conformance;

#[test]
fn names_parse_in_any_case_and_with_blanks() {
    for (name, kind) in [(" MPI\t", BackendKind::Mpi), ("Local ", BackendKind::Local), ("aUto", BackendKind::Auto)] {
        assert_eq!(name.parse::<BackendKind>().unwrap(), kind);
    }
    let Err(BackendError::InvalidBackend { requested, available }) = " TCP ".parse::<BackendKind>() else { panic!() };
    assert_eq!((requested.as_str(), available), ("TCP", available_backends()));
}

#[test]
fn the_local_choice_conforms() {
    conformance::check(&CommBackend::new(BackendKind::Local).unwrap(), 1);
}

#[cfg(not(feature = "any-mpi"))]
#[test]
fn a_build_without_mpi_says_so() {
    let Err(BackendError::BackendNotAvailable { requested, available }) = CommBackend::new(BackendKind::Mpi) else {
        panic!()
    };
    assert_eq!((requested, available), ("mpi".into(), vec!["local".into()]));
}

#[cfg(not(feature = "any-mpi"))]
#[test]
fn a_build_without_mpi_does_not_run_as_copies_of_itself_unless_that_is_meant() {
    if std::env::var_os("IS_LAUNCHED").is_some() {
        cobre_mpi::backend::create_communicator().unwrap();
        return;
    }
    let runs_with = |name: &str, value: &str| {
        let mut process = std::process::Command::new(std::env::current_exe().unwrap());
        process.arg("a_build_without_mpi_does_not_run").env("IS_LAUNCHED", "1").env("PMI_SIZE", "2").env(name, value);
        process.output().unwrap().status.success()
    };
    assert!(!runs_with("COBRE_COMM_BACKEND", "auto"));
    assert!(runs_with("COBRE_COMM_BACKEND", "local"));
    assert!(runs_with("PMI_SIZE", "1"));
}

#[cfg(feature = "any-mpi")]
mod with_mpi {
    use cobre_mpi::Mpi;
    use cobre_mpi::backend::{TopologyProvider, create_communicator};
    use cobre_mpi::testing::Job;

    use super::*;

    #[test]
    fn a_launcher_selects_mpi() {
        assert_eq!(available_backends(), ["mpi", "local"]);
        Job::on(&[2]).env("COBRE_COMM_BACKEND", "").run_uninitialized(|| {
            let comm = create_communicator()?;
            assert_eq!(comm.topology().backend, BackendKind::Mpi);
            conformance::check(&comm, 2);
            Ok(())
        });
    }

    #[test]
    fn the_variable_outranks_the_launcher_or_its_absence() {
        Job::on(&[2]).env("COBRE_COMM_BACKEND", " LOCAL ").run_uninitialized(|| {
            assert!(matches!(create_communicator()?, CommBackend::Local(_)));
            Ok(Mpi::init().map(drop)?)
        });
        Job::without_launcher().env("COBRE_COMM_BACKEND", "Mpi").run_uninitialized(|| {
            assert!(matches!(create_communicator()?, CommBackend::Mpi(_)));
            Ok(())
        });
    }
}
