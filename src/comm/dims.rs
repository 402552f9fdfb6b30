//! Choosing the shape of a grid. Libraries choose differently, so none is asked.

use super::grid::bad_dims;
use crate::error::Result;

/// Fills the zeros in `dims` so that the product of all the lengths is `ranks`, like `MPI_Dims_create`.
///
/// The new lengths descend. The first is as small as it can be, then the second, and so on. This makes no MPI call, so
/// the shape is the same on every library, and MPI need not be running.
///
/// ```
/// let mut dims = [0, 2, 0];
/// cobre_mpi::dims_create(144, &mut dims)?;
/// assert_eq!(dims, [9, 2, 8]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// # Errors
/// Class `Dims` if no such grid exists, as when the lengths that are given do not divide `ranks`.
#[doc(alias = "MPI_Dims_create")]
#[inline]
pub fn dims_create(ranks: i32, dims: &mut [i32]) -> Result<()> {
    let Some(mut lengths) = free_lengths(ranks, dims) else {
        return Err(bad_dims("dims_create", format_args!("{ranks} ranks make no grid of the shape {dims:?}")));
    };
    for len in dims.iter_mut().filter(|len| **len == 0) {
        *len = lengths.pop().unwrap_or(1);
    }
    Ok(())
}

/// The lengths above 1 for the zeros in `dims`, ascending.
#[inline]
fn free_lengths(ranks: i32, dims: &[i32]) -> Option<Vec<i32>> {
    if ranks <= 0 {
        return None;
    }
    let mut rest = ranks;
    let mut free = 0;
    for &len in dims {
        if len == 0 {
            free += 1;
        } else if len > 0 && rest % len == 0 {
            rest /= len;
        } else {
            return None;
        }
    }
    factors(rest, free, &divisors(rest))
}

/// Ascending, and without 1.
#[inline]
fn divisors(number: i32) -> Vec<i32> {
    let small = (1..=number.isqrt()).filter(|small| number % small == 0);
    let mut all = Vec::from_iter(small.flat_map(|small| [small, number / small]).filter(|each| *each > 1));
    all.sort_unstable();
    all.dedup();
    all
}

/// At most `count` ascending factors of `number`, taken from `choices`, of which the largest is as small as can be.
#[inline]
fn factors(number: i32, count: usize, choices: &[i32]) -> Option<Vec<i32>> {
    if number == 1 {
        return Some(Vec::new());
    }
    let choices = Vec::from_iter(choices.iter().copied().filter(|choice| number % choice == 0));
    // Without this, a large prime would be found missing only after every way of splitting the rest.
    if !has_every_prime(&choices, number) {
        return None;
    }
    for (index, &largest) in choices.iter().enumerate() {
        let is_large_enough = largest.saturating_pow(count.min(31) as u32) >= number;
        if is_large_enough && let Some(mut found) = factors(number / largest, count - 1, &choices[..=index]) {
            found.push(largest);
            return Some(found);
        }
    }
    None
}

/// Whether the ascending `choices` have each prime factor of `number`.
#[inline]
fn has_every_prime(choices: &[i32], mut number: i32) -> bool {
    for choice in choices {
        while number % choice == 0 {
            number /= choice;
        }
    }
    number == 1
}
