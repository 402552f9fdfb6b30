//! Messages from and into `ndarray`'s views.

use cobre_mpi::{MpiErrorClass, testing};
use ndarray::{Array, Array3, ArrayViewMut3, Axis, s};

use crate::assert_refused;

fn numbered(first: i32) -> Array3<i32> {
    Array::from_iter(first..first + 120).into_shape_with_order((4, 5, 6)).unwrap()
}

/// Slices, reverses and transposes at random.
fn some_view(array: &mut Array3<i32>, seed: u64) -> ArrayViewMut3<'_, i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut view = array.view_mut();
    for axis in 0..3 {
        let step = *random.choice(&[1, 1, 1, 2, -1, -3]).unwrap();
        view.slice_axis_inplace(Axis(axis), ndarray::Slice::new(*random.choice(&[0, 0, 0, 1, 4]).unwrap(), None, step));
    }
    view.swap_axes(random.usize(..3), random.usize(..3));
    view
}

#[test]
fn any_view_is_sent_in_its_logical_order_and_nothing_beside_one_is_written() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        for seed in 0..100 {
            let mut own = numbered(1000 * world.rank());
            let mut theirs = numbered(1000 * peer);
            let mut expected = numbered(-500);
            some_view(&mut expected, seed).assign(&some_view(&mut theirs, seed));
            let mut got = numbered(-500);
            world.sendrecv_array(&some_view(&mut own, seed), peer, 0, some_view(&mut got, seed), peer, 0)?;
            assert_eq!(got, expected);
            if world.rank() == 0 {
                world.send_array(&some_view(&mut own, seed), peer, 1)?;
            } else {
                assert!(world.recv_vec::<i32>(peer, 1)?.0.iter().eq(&some_view(&mut theirs, seed)));
            }
        }
        Ok(())
    });
}

#[test]
fn a_short_message_fills_the_first_elements_and_a_long_one_is_an_error() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut array = Array::from_elem((3, 2), 9);
        world.bsend(&[1, 2], 0, 0)?;
        assert_eq!(world.recv_array(array.column_mut(1), 0, 0)?.count, 2);
        assert_eq!(array, ndarray::array![[9, 1], [9, 2], [9, 9]]);
        world.bsend(&[0; 4], 0, 0)?;
        assert_refused(world.recv_array(array.slice_mut(s![.., 0]), 0, 0), MpiErrorClass::Truncate, "recv");
        world.bsend(&[0; 6], 0, 0)?;
        world.recv_array(&mut array, 0, 0)?;
        assert_eq!(array.sum(), 0);
        Ok(())
    });
}
