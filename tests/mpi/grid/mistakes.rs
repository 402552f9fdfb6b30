//! What a grid refuses.

use cobre_mpi::grid::Grid;
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Mpi, MpiErrorClass::*, catch_panic};

use crate::assert_refused;

#[test]
fn wrong_settings_and_calls_are_errors_on_every_rank() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let rank = world.rank_usize();
        assert_refused(Grid::new(&world, [4, 4]).ghosts(rank).build(), Arg, "the ranks' settings differ");
        assert_refused(Grid::new(&world, [4, 4]).ranks([3, 0]).build(), Dims, "2 ranks cannot be shared out as [3, 0]");
        assert_refused(Grid::new(&world, [4, 4]).whole(0).ranks([2, 1]).build(), Dims, "axis 0 is to stay whole");
        assert_eq!(Grid::new(&world, [9, 2]).whole(0).ranks([0, 0]).build()?.ranks(), [1, 2]);
        assert_refused(Grid::new(&world, [usize::MAX, 4]).build(), Dims, "too many cells");
        assert_refused(Grid::new(&world, [4, 4]).ghosts(usize::MAX).build(), Dims, "too many cells");

        let grid = Grid::new(&world, [4, 4]).ghosts(1).build()?;
        let [mut u, mut v] = [grid.zeros::<f64>(), grid.zeros()];
        let mut larger = Grid::new(&world, [4, 5]).build()?.zeros();
        let mut alone = Grid::new(&world.split(world.rank(), 0)?.unwrap(), [4, 4]).build()?.zeros();
        assert_refused(u.redistribute_into(&mut larger), Dims, "the shapes are [4, 4] and [4, 5]");
        assert_refused(u.redistribute_into(&mut alone), Comm, "not on the same ranks");
        assert_refused(u.stencil_into(&mut larger, |at| at[[0, 0]]), Arg, "different grids");
        assert_refused(grid.update_ghosts([&mut u, &mut larger]), Arg, "another grid");
        let of_two_types = if rank == 0 { u.update_ghosts() } else { grid.zeros::<f32>().update_ghosts() };
        assert_refused(of_two_types, Arg, "the ranks' calls differ");
        assert_refused(u.update_ghosts_while(|_| v.update_ghosts())?, Request, "another call on this grid");
        grid.update_ghosts([&mut u, &mut v])?;
        assert_refused(grid.update_ghosts([&mut u, &mut v].into_iter().skip(rank)), Count, "another number of arrays");
        u.update_ghosts()?;
        Ok(())
    });
}

fn panic_and_go_on(mpi: &Mpi) -> TestResult {
    let grid = Grid::new(&mpi.world(), [4, 4]).periodic([true; 2]).ghosts(1).build()?;
    let mut u = grid.array(|[x, _]| x);
    let mut new = grid.zeros();
    for (offset, advice) in [([0, -2], "`.ghosts(2)`"), ([1, 1], "`.corners()`")] {
        let error = catch_panic(|| u.stencil_into(&mut new, |at| at[offset])).unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
    for step in 1..=3 {
        catch_panic(|| u.update_ghosts_while(|_| panic!("in the middle of a round"))).unwrap_err();
        u.view_mut().map_inplace(|cell| *cell += 10);
        // With two arrays the grid needs a new plan.
        grid.update_ghosts([&mut u, &mut new].into_iter().take(step))?;
        let own = u.view();
        u.local_stencil_into(&mut new, |at| at[[1, 0]] + 100 * own[at.local()])?;
        assert!(new.indexed().all(|([x, _], found)| found == 10 * step + (x + 1) % 4 + 100 * (10 * step + x)));
    }
    Ok(())
}

#[test]
fn a_stencil_cannot_read_what_is_not_fetched_and_the_grid_works_after_a_panic() {
    Job::on(&[2]).run(panic_and_go_on);
    Job::on(&[2]).env("COBRE_MPI_ACCELERATE", "0").run(panic_and_go_on);
}

#[test]
fn an_update_is_completed_if_mpi_is_dropped_meanwhile() {
    Job::on(&[2]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let grid = Grid::new(&mpi.world(), [2]).periodic([true]).ghosts(1).build()?;
        assert_eq!(grid.ranks(), [2]);
        let rank = mpi.world().rank_usize();
        let mut u = grid.array(|[x]| x);
        u.update_ghosts_while(|_| drop(mpi))?;
        assert_eq!(u.with_ghosts().to_vec(), [1 - rank, rank, 1 - rank]);
        assert!(Mpi::is_finalized());
        Ok(())
    });
}
