//! What `testing` shows of a test that hangs.

use std::panic;
use std::time::Duration;

use cobre_mpi::testing::Job;

use crate::Printed;

#[test]
fn a_test_that_hangs_fails_with_the_report() {
    let failure = panic::catch_unwind(|| {
        Job::on(&[2]).env("COBRE_MPI_CHECK", "0").shorten_waits().time_limit(Duration::from_secs(8)).run(|mpi| {
            let world = mpi.world();
            world.recv(&mut [0], 1 - world.rank(), 3)?; // recv
            Ok(())
        });
    });
    Printed(*failure.unwrap_err().downcast().unwrap())
        .has("the job of 2 rank(s) was killed after 8s")
        .has("a second run, with COBRE_MPI_CHECK=1")
        .has("ranks 0-1: recv at {recv} from ranks 1, 0 in turn, tag 3");
}
