//! The examples of the safe layer, against serial references.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cobre_mpi::testing::{self, Job};

use crate::{ROOT, c_program, library, program};

#[allow(dead_code)]
#[cfg(feature = "serde")]
#[path = "../../examples/bfs.rs"]
mod bfs;
#[allow(dead_code)]
#[path = "../../examples/cg.rs"]
mod cg;
#[allow(dead_code)]
#[path = "../../examples/hash_table.rs"]
mod hash_table;
#[allow(dead_code)]
#[cfg(feature = "ndarray")]
#[path = "../../examples/heat.rs"]
mod heat;
#[allow(dead_code)]
#[path = "../../examples/mismatch.rs"]
mod mismatch;
#[allow(dead_code)]
#[path = "../../examples/particles.rs"]
mod particles;
#[allow(dead_code)]
#[path = "../../examples/sample_sort.rs"]
mod sample_sort;

#[cfg(feature = "ndarray")]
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
        let number = |[x, y, z]: [usize; 3]| (x * N + y) * N + z;
        let grid = cobre_mpi::grid::Grid::new(&mpi.world(), [N; 3]).periodic([true; 3]).ghosts(1).build()?;
        let mut array = grid.array(|cell| first(number(cell)));
        let mut next = grid.zeros();
        (0..4).try_for_each(|_| heat::step(&mut array, &mut next))?;
        assert!(array.indexed().all(|(cell, heat)| heat == block[number(cell)]));
        assert_eq!(mpi.world().allreduce_scalar(array.indexed().count(), cobre_mpi::ReduceOp::Sum)?, block.len());
        Ok(())
    });
}

#[cfg(feature = "ndarray")]
#[test]
fn the_heat_example_restarts_on_other_ranks_with_the_bits_of_an_unbroken_run() {
    let heat = program("heat");
    let folder = tempfile::tempdir().unwrap();
    let run = |ranks, steps, file: &Path| Job::on(&[ranks]).run_program([heat.as_str(), steps, file.to_str().unwrap()]);
    let [unbroken, halfway, restarted] = ["unbroken", "halfway", "restarted"].map(|name| folder.path().join(name));
    let expected = run(2, "5", &unbroken);
    run(4, "3", &halfway);
    for ranks in [3, 1] {
        fs::copy(&halfway, &restarted).unwrap();
        assert_eq!(run(ranks, "2", &restarted), expected);
        assert!(fs::read(&restarted).unwrap() == fs::read(&unbroken).unwrap());
    }
    // The released example wrote only the cells.
    let with_header = fs::read(&halfway).unwrap();
    fs::write(&restarted, &with_header[with_header.len() - 64 * 64 * 64 * 8..]).unwrap();
    assert_eq!(run(2, "2", &restarted), expected);
    assert!(fs::read(&halfway).unwrap() != fs::read(&unbroken).unwrap());
}

/// The line that an example prints and the file that it saves, which are the same on all those numbers of ranks.
#[cfg(all(feature = "ndarray", feature = "num-complex"))]
fn alike_on(ranks: &[usize], command: &[&str]) -> (String, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let built = program(command[0]);
    let mut results = ranks.iter().map(|ranks| {
        let file = folder.path().join(ranks.to_string()).display().to_string();
        let printed = Job::on(&[*ranks]).run_program([&[built.as_str()], &command[1..], &[&file]].concat());
        (printed.concat(), fs::read(file).unwrap())
    });
    let first = results.next().unwrap();
    assert!(results.all(|other| other == first));
    first
}

#[cfg(all(feature = "ndarray", feature = "num-complex"))]
#[test]
fn the_spectral_solver_has_the_same_bits_on_any_ranks() {
    let (printed, _) = alike_on(&[1, 4], &["spectral"]);
    // NumPy finds this energy.
    let energy: f64 = printed.trim().strip_prefix("The energy is ").unwrap().parse().unwrap();
    assert!((energy - 35.024_745_619_644_6).abs() < 1e-9, "{printed}");
}

#[cfg(all(feature = "ndarray", feature = "num-complex"))]
#[test]
#[ignore = "takes twelve launches, so scripts/matrix and scripts/hosts run it"]
fn on_one_to_six_ranks_and_across_hosts_the_grids_examples_have_the_same_bits() {
    let ranks = [1, 2, 3, 4, 5, 6];
    assert_eq!(alike_on(&ranks, &["heat", "3"]).0, "The total heat is 26300, and cell 7 is the hottest, at 8.59375\n");
    assert!(alike_on(&ranks, &["spectral"]).0.starts_with("The energy is "));
}

#[cfg(all(feature = "ndarray", feature = "num-complex"))]
#[test]
#[ignore = "needs mpi4py, which scripts/matrix installs"]
fn numpy_beside_mpi4py_agrees_with_the_spectral_solver() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("potential.npy");
    Job::on(&[4]).run_program([program("spectral"), file.display().to_string()]);
    run_numpy("check", &file);
}

#[cfg(all(feature = "ndarray", feature = "num-complex"))]
fn run_numpy(action: &str, path: &Path) {
    let mut python = std::process::Command::new(format!("{ROOT}/.mpi/mpi4py/bin/python"));
    assert!(python.arg(format!("{ROOT}/tests/systems/arrays.py")).arg(action).arg(path).status().unwrap().success());
}

#[cfg(all(feature = "ndarray", feature = "num-complex"))]
#[test]
#[ignore = "needs mpi4py, which scripts/matrix installs"]
fn numpy_beside_mpi4py_writes_files_that_are_read_right_or_refused() {
    use cobre_mpi::grid::Grid;

    testing::run(&[3], |mpi| {
        let folder = Path::new(crate::SCRATCH).join("numpy");
        if mpi.world().rank() == 0 {
            fs::create_dir_all(&folder)?;
            run_numpy("write", &folder);
        }
        let grid = Grid::new(&mpi.world(), [5, 4, 3]).ghosts(1).build()?;
        let expected = grid.array(|[x, y, z]| ((x * 4 + y) * 3 + z) as f64);
        for name in ["plain", "fortran", "big", "big-fortran", "version-1", "version-2", "version-3"] {
            let mut array = grid.zeros::<f64>();
            array.load(folder.join(format!("{name}.npy")))?;
            assert_eq!(array.with_ghosts(), expected.with_ghosts(), "{name}");
        }
        let mut complex = grid.zeros::<num_complex::Complex32>();
        complex.load(folder.join("complex.npy"))?;
        assert_eq!(complex.view().map(|value| [value.re, value.im]), expected.view().map(|value| [*value as f32, 1.0]));
        for (name, cause) in [("stored.npz", ".npz"), ("compressed.npz", ".npz"), ("fields.npy", "[('a', '<f8')]")] {
            let error = grid.zeros::<f64>().load(folder.join(name)).unwrap_err();
            assert!(error.to_string().split_once(": ").unwrap().1.contains(cause), "{error}");
        }
        Ok(())
    });
}

#[cfg(feature = "ndarray")]
#[test]
#[ignore = "needs mpi4py, which scripts/matrix installs"]
fn numpy_reads_a_checkpoint_and_mpi4py_writes_one() {
    let Some((python, _alias)) = with_mpi4py(Job::on(&[3])) else { return };
    let heat = program("heat");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.bin").display().to_string();
    let script = |action| {
        [format!("{ROOT}/.mpi/mpi4py/bin/python"), format!("{ROOT}/tests/systems/checkpoint.py"), action, file.clone()]
    };
    Job::on(&[4]).run_program([heat.as_str(), "0", &file]);
    assert_eq!(python.clone().run_program(script("read".into())), ["as expected\n"]);
    fs::remove_file(&file).unwrap();
    python.run_program(script("write".into()));
    // Python gives each cell its own number, and 0 + 1 + ... + 262,143 is 34,359,607,296.
    let expected = "The total heat is 34359607296, and cell 262143 is the hottest, at 262143\n";
    assert_eq!(Job::on(&[4]).run_program([heat.as_str(), "0", &file]), [expected]);
}

#[test]
fn the_hash_table_has_what_a_serial_map_has() {
    testing::run(&[1, 4], |mpi| {
        let world = mpi.world();
        let keys_of = |rank: i32| {
            let mut random = fastrand::Rng::with_seed(rank as u64);
            Vec::from_iter((0..150).map(|_| random.u64(1..=100)))
        };
        let mut serial = BTreeMap::<u64, u64>::new();
        let mut histogram = vec![0; hash_table::BINS];
        for key in (0..world.size()).flat_map(keys_of) {
            *serial.entry(key).or_default() += 1;
            histogram[(hash_table::collatz_steps(key) / hash_table::BIN_WIDTH) as usize] += 1;
        }
        assert_eq!(hash_table::collatz_steps(27), 111);

        let mut table = hash_table::Table::new(&world, 128 / world.size() as usize)?;
        table.count(&keys_of(world.rank()))?;
        let mut entries = world.allgatherv_vec(&table.own_entries())?;
        entries.sort();
        assert_eq!(
            entries,
            Vec::from_iter(serial.into_iter().map(|(key, count)| [key, count, hash_table::collatz_steps(key)]))
        );
        assert_eq!(table.histogram()?, if world.rank() == 0 { histogram } else { Vec::new() });
        Ok(())
    });
}

#[test]
fn the_managers_workers_find_pi_where_the_library_can_spawn() {
    let job = crate::spawning::able_to_spawn(Job::on(&[2]));
    if crate::spawning::library_can_spawn() {
        assert_eq!(job.run_program([program("manager")]), ["3 workers of 5 processes find that pi is 3.141592654\n"]);
    } else {
        job.expect_failure("not supported: spawn").run_program([program("manager")]);
    }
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
    let Some((job, _alias)) = with_mpi4py(Job::on(&[2])) else { return };
    let command =
        [format!("{ROOT}/.mpi/mpi4py/bin/python"), format!("{ROOT}/examples/embedded/host.py"), library("embedded")];
    assert_eq!(job.run_program(command), [TOTALS.repeat(2)]);
}

/// Has mpi4py load our library, and not the system's. The folder must outlive the job.
fn with_mpi4py(job: Job) -> Option<(Job, tempfile::TempDir)> {
    let ours = cobre_mpi::library::loaded().file().unwrap().canonicalize().unwrap();
    let ours = ours.to_str().unwrap();
    if ours.contains("libmpi_abi") {
        testing::skip("mpi4py's wheel has no build for the standard ABI");
        return None;
    }
    // Its wheel asks for MPICH's usual name, which Debian's MPICH and MVAPICH do not have.
    let alias = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(ours, alias.path().join("libmpi.so.12")).unwrap();
    let folders = format!("{}:{}", alias.path().display(), std::env::var("LD_LIBRARY_PATH").unwrap());
    let job = job.env("MPI4PY_LIBMPI", ours).env("LD_LIBRARY_PATH", folders).env("COBRE_MPI_LIBRARY", "");
    Some((job, alias))
}

#[test]
fn migrating_particles_end_as_serial_ones_do_each_on_its_own_rank() {
    testing::run(&[1, 4, 6], |mpi| {
        let world = mpi.world();
        let mut serial = Vec::from_iter((0..500).map(particles::Particle::new));
        let mut tile = particles::Tile::new(&world, serial.len())?;
        let mut migrations = 0;
        for _ in 0..10 {
            serial.iter_mut().for_each(particles::Particle::advance);
            migrations += tile.step()?;
        }
        assert!(tile.particles.iter().all(|particle| tile.owner(particle) == world.rank()));
        assert_eq!(world.any(migrations > 0)?, world.size() > 1);
        let mut all = world.allgatherv_vec(&tile.particles)?;
        all.sort_by_key(|particle| particle.id);
        assert!(all == serial);
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn the_sweep_reports_its_failed_cases_and_finishes_the_rest() {
    for output in Job::on(&[1, 3]).run_program([&program("sweep"), "", "7"]) {
        // The rates go from 2 to 4.1 in steps of 0.35.
        let expected =
            ["period 1,", "period 1,", "period 1,", "period 2,", "period 2,", "no cycle", "panicked: the pop"];
        let mut lines = Vec::from_iter(output.lines());
        lines.sort();
        assert_eq!(lines.len(), expected.len(), "{output}");
        assert!(lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{output}");
    }
}

/// Runs an example with ever longer time limits, until it has done some of its work. It gives how much that is.
#[cfg(feature = "serde")]
fn stop_early(command: &[&str]) -> usize {
    for seconds in [1, 2, 4, 8, 16] {
        let job = Job::on(&[2]).env("COBRE_MPI_TIME_LIMIT", format!("{seconds}s"));
        let printed = job.expect_output("its time limit is near").run_program(command).remove(0);
        let done = printed.strip_prefix("Stopped after ").unwrap().split(' ').next().unwrap().parse().unwrap();
        if done > 0 {
            return done;
        }
    }
    panic!("it does no work");
}

#[cfg(all(feature = "ndarray", feature = "serde"))]
#[test]
fn the_heat_example_stops_in_time_and_goes_on_with_the_bits_of_an_unbroken_run() {
    let heat = program("heat");
    let folder = tempfile::tempdir().unwrap();
    let [broken, unbroken] = ["a b.npy", "whole"].map(|name| folder.path().join(name).display().to_string());
    let steps = (stop_early(&[&heat, "1000000", &broken]) + 2).to_string();
    let resumed = Job::on(&[3]).run_program([&heat, &steps, &broken]);
    assert_eq!(resumed, Job::on(&[2]).run_program([&heat, &steps, &unbroken]));
    assert!(fs::read(broken).unwrap() == fs::read(unbroken).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[cfg(feature = "serde")]
#[test]
fn the_sweep_example_stops_in_time_and_then_does_only_what_is_missing() {
    let sweep = program("sweep");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("results").display().to_string();
    let numbers = || {
        let text = fs::read_to_string(&path).unwrap();
        Vec::from_iter(text.lines().map(|line| line[5..].split(',').next().unwrap().parse::<usize>().unwrap()))
    };
    assert_eq!(stop_early(&[&sweep, &path, "10000000"]), numbers().len());

    let saved = "case 0, rate 2.0000000: as it was\ncase 3, rate 3.0500000: as it was\n";
    fs::write(&path, format!("{saved}case 1, ra")).unwrap();
    Job::on(&[3]).expect_output("7 of 7 cases are done").run_program([&sweep, &path, "7"]);
    let mut all = numbers();
    all.sort();
    assert_eq!(all, [0, 1, 2, 3, 4, 5, 6]);
    let text = fs::read_to_string(&path).unwrap();
    // The logistic map has a fixed point below the rate 3, and a cycle of two from there to 3.449.
    assert!(
        text.starts_with(saved) && text.contains("2.3500000: period 1,") && text.contains("3.4000000: period 2,"),
        "{text}"
    );
}
