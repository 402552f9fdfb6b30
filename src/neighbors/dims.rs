//! Choosing the shape of a grid. Libraries choose differently, so none is asked.

use super::cartesian::bad_dims;
use crate::Result;

/// Fills the zeros in `dims` so that the product of all is `ranks`. It needs no running MPI.
///
/// The new lengths descend. The first is as small as it can be, then the second, and so on.
/// It is an error if the lengths that are given do not divide `ranks`.
///
/// ```
/// let mut dims = [0, 2, 0];
/// cobre_mpi::dims_create(144, &mut dims)?;
/// assert_eq!(dims, [9, 2, 8]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias = "MPI_Dims_create")]
pub fn dims_create(ranks: i32, dims: &mut [i32]) -> Result<()> {
    let divide = |rest: i32, &len: &i32| (len > 0 && rest % len == 0).then(|| rest / len);
    let rest = dims.iter().filter(|len| **len != 0).try_fold(ranks, divide).filter(|rest| *rest > 0);
    let free = dims.iter().filter(|len| **len == 0).count();
    let Some(mut lengths) = rest.and_then(|rest| factors(rest, free, &divisors(rest))) else {
        return Err(bad_dims("dims_create", format_args!("{ranks} ranks make no grid of the shape {dims:?}")));
    };
    dims.iter_mut().filter(|len| **len == 0).for_each(|len| *len = lengths.pop().unwrap_or(1));
    Ok(())
}

/// Ascending, and without 1.
fn divisors(number: i32) -> Vec<i32> {
    let small = (1..=number.isqrt()).filter(|small| number % small == 0);
    let mut all = Vec::from_iter(small.flat_map(|small| [small, number / small]).filter(|each| *each > 1));
    all.sort_unstable();
    all.dedup();
    all
}

/// At most `count` ascending factors of `number`, taken from `choices`.
fn factors(number: i32, count: usize, choices: &[i32]) -> Option<Vec<i32>> {
    if number == 1 {
        return Some(Vec::new());
    }
    let choices = Vec::from_iter(choices.iter().copied().filter(|choice| number % choice == 0));
    let may_be_largest = |choice: i32| choice.saturating_pow(count.min(31) as u32) >= number;
    // Without this, a large prime would be found missing only after every way of splitting the rest.
    let reach = choices.iter().fold(number, |rest, choice| {
        (0..31).fold(rest, |rest, _| if rest % choice == 0 { rest / choice } else { rest })
    });
    (0..choices.len()).filter(|index| reach == 1 && may_be_largest(choices[*index])).find_map(|index| {
        let mut found = factors(number / choices[index], count - 1, &choices[..=index])?;
        found.push(choices[index]);
        Some(found)
    })
}
