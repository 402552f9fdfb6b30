//! The examples of the safe layer, against serial references.

use cobre_mpi::testing::{self, Job};

use crate::{ROOT, c_program, library};

#[allow(dead_code)]
#[cfg(feature = "serde")]
#[path = "../../examples/bfs.rs"]
mod bfs;
#[allow(dead_code)]
#[path = "../../examples/cg.rs"]
mod cg;
#[allow(dead_code)]
#[path = "../../examples/heat.rs"]
mod heat;
#[allow(dead_code)]
#[path = "../../examples/mismatch.rs"]
mod mismatch;
#[allow(dead_code)]
#[path = "../../examples/sample_sort.rs"]
mod sample_sort;

#[test]
fn the_heat_solver_has_a_serial_ones_bits() {
    const N: usize = 7;
    testing::run(&[1, 3, 8], |mpi| {
        let first = |cell: usize| (cell * cell % 101) as f64 / 7.0;
        let mut block = Vec::from_iter((0..N * N * N).map(first));
        for _ in 0..4 {
            let next_to = |cell: usize, stride: usize, by: usize| {
                block[cell - cell / stride % N * stride + (cell / stride + by) % N * stride]
            };
            let around = |cell| {
                [N * N, N, 1].into_iter().flat_map(|stride| [N - 1, 1].map(|by| next_to(cell, stride, by))).sum::<f64>()
            };
            block =
                (0..block.len()).map(|cell| block[cell] + heat::RATE * (around(cell) - 6.0 * block[cell])).collect();
        }
        let cells = heat::simulate(&mpi.world(), N, 4, first)?;
        assert!(cells.iter().all(|(cell, heat)| *heat == block[*cell]));
        assert_eq!(mpi.world().allreduce_scalar(cells.len(), cobre_mpi::ReduceOp::Sum)?, block.len());
        Ok(())
    });
}

#[test]
fn conjugate_gradients_find_the_vector_that_the_right_side_was_made_from() {
    const N: usize = 11;
    testing::run(&[3], |mpi| {
        let known = |row: usize| row as f64 - 4.5;
        let solver = cg::Solver::new(mpi.world().accelerated()?, N);
        let product = |row| (0..N).map(|column| cg::entry(row, column) * known(column)).sum();
        let solution = solver.solve(&Vec::from_iter(solver.own.clone().map(product)))?;
        assert_eq!(solution.len(), [4, 4, 3][mpi.world().rank() as usize]);
        assert!(solver.own.clone().zip(solution).all(|(row, found)| (found - known(row)).abs() < 1e-10));
        Ok(())
    });
}

#[test]
fn the_sample_sort_sorts() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let mut random = fastrand::Rng::with_seed(world.rank() as u64);
        for len in [0, world.rank() as u32, 500] {
            let records = Vec::from_iter((0..len).map(|id| sample_sort::Record { key: random.u32(..40), id }));
            let mut all = world.allgatherv_vec(&records)?;
            let descents = all.windows(2).filter(|pair| pair[0] > pair[1]).count();
            assert_eq!(sample_sort::inspect(&world, &records)?, (all.len() as u64, descents as u64));
            all.sort();
            assert_eq!(world.allgatherv_vec(&sample_sort::sort(&world, records)?)?, all);
        }
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn the_search_finds_the_distances_in_a_lattice() {
    testing::run(&[1, 3], |mpi| {
        let edges = |vertex: usize| {
            let mut targets = Vec::new();
            if vertex % 5 < 4 {
                targets.push(vertex + 1);
            }
            if vertex < 20 {
                targets.push(vertex + 5);
            }
            targets.push(6);
            targets
        };
        let own = (6..25)
            .filter(|vertex| vertex % 5 > 0 && vertex % mpi.world().size() as usize == mpi.world().rank() as usize);
        assert_eq!(
            bfs::search(&mpi.world(), 6, edges)?,
            own.map(|vertex| (vertex, (vertex / 5 + vertex % 5 - 2) as u32)).collect()
        );
        Ok(())
    });
}

#[test]
fn checked_mode_names_the_mismatch() {
    let job =
        Job::on(&[2]).env("COBRE_MPI_CHECK", "1").expect_failure("rank 0 called barrier, rank 1 called allreduce");
    job.run(|mpi| Ok(mismatch::report(&mpi.world(), &vec![1.5; mpi.world().rank() as usize])?));
}

const TOTALS: &str = "2 ranks on the node have the total 2\n";

#[test]
fn a_c_host_calls_the_embedded_library() {
    assert_eq!(Job::on(&[2]).run_program([c_program("embedded/host.c", "embedded")]), [TOTALS.repeat(2)]);
}

#[test]
#[ignore = "needs mpi4py, which scripts/matrix installs"]
fn and_so_does_python_with_mpi4py() {
    let command =
        [format!("{ROOT}/.mpi/mpi4py/bin/python"), format!("{ROOT}/examples/embedded/host.py"), library("embedded")];
    // Left alone, mpi4py would load the system's MPI.
    let ours = cobre_mpi::library::loaded().file().unwrap().canonicalize().unwrap();
    let ours = ours.to_str().unwrap();
    if ours.contains("libmpi_abi") {
        return cobre_mpi::testing::skip("mpi4py's wheel has no build for the standard ABI");
    }
    // Its wheel asks for MPICH's usual name, which Debian's MPICH and MVAPICH do not have.
    let alias = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(ours, alias.path().join("libmpi.so.12")).unwrap();
    let folders = format!("{}:{}", alias.path().display(), std::env::var("LD_LIBRARY_PATH").unwrap());
    let job = Job::on(&[2]).env("MPI4PY_LIBMPI", ours).env("LD_LIBRARY_PATH", folders).env("COBRE_MPI_LIBRARY", "");
    assert_eq!(job.run_program(command), [TOTALS.repeat(2)]);
}
