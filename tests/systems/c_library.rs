//! C code in the same process, which is linked to the same MPI.

use std::ffi::{CStr, CString, c_int};
use std::{env, mem};

use cobre_mpi::api::{self, MPI_Comm};
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, ReduceOp};

use crate::{ROOT, SCRATCH, compile_c};

/// Builds `c_library.c`, unless this is a rank of the test's job, and gives the library's path.
fn shared_library(name: &str, options: &[&str]) -> String {
    let path = format!("{SCRATCH}/lib{name}.so");
    if env::var_os("IS_A_RANK").is_none() {
        compile_c(
            &[&["-shared", "-fPIC", "-o", &path, &format!("{ROOT}/tests/systems/c_library.c")], options].concat(),
        );
    }
    path
}

unsafe fn function<F>(library: &str, name: &CStr) -> F {
    unsafe {
        let address = libc::dlsym(libc::dlopen(CString::new(library).unwrap().as_ptr(), libc::RTLD_NOW), name.as_ptr());
        assert!(!address.is_null());
        mem::transmute_copy(&address)
    }
}

#[test]
fn a_c_library_takes_and_gives_communicators_by_value() {
    let library = shared_library("c_library", &[]);
    Job::on(&[3]).env("IS_A_RANK", "1").run(|mpi| unsafe {
        let is_world: extern "C" fn(MPI_Comm) -> c_int = function(&library, c"is_world");
        let sum_over: extern "C" fn(MPI_Comm, c_int) -> c_int = function(&library, c"sum_over");
        let its_world: extern "C" fn() -> MPI_Comm = function(&library, c"its_world");
        let reversed: extern "C" fn(MPI_Comm) -> MPI_Comm = function(&library, c"reversed");

        let world = mpi.world();
        let rank = world.rank();
        let half = world.split(rank % 2, 0)?.unwrap();
        assert_eq!([is_world(world.as_raw()), is_world(half.as_raw())], [1, 0]);
        assert_eq!(sum_over(world.as_raw(), rank + 1), 6);
        assert_eq!(sum_over(half.as_raw(), rank + 1), [4, 2, 4][rank as usize]);
        assert_eq!([its_world(), world.as_raw()], [api::MPI_COMM_WORLD; 2]);
        assert!(Communicator::adopt_raw(its_world()).is_err());

        let theirs = Communicator::adopt_raw(reversed(world.as_raw()))?;
        assert_eq!((theirs.rank(), theirs.allreduce_scalar(1, ReduceOp::Sum)?), (2 - rank, 3));
        Ok(())
    });
}

#[test]
fn a_preloaded_profiler_counts_our_calls() {
    let profiler = shared_library("profiler", &["-DPROFILER"]);
    let program = env::current_exe().unwrap();
    if env::var_os("IS_A_RANK").is_some() {
        let mpi = cobre_mpi::Mpi::init().unwrap();
        for _ in 0..7 {
            assert_eq!(mpi.world().allreduce_scalar(1.0, ReduceOp::Sum), Ok(2.0));
        }
        return;
    }
    let preload = format!("LD_PRELOAD={profiler}");
    let name = "c_library::a_preloaded_profiler_counts_our_calls";
    let command = ["env", &preload, "IS_A_RANK=1", program.to_str().unwrap(), "--exact", name];
    let output = Job::on(&[2]).run_program(command).remove(0);
    assert_eq!(output.matches("the profiler counted 7").count(), 2, "{output}");
}
