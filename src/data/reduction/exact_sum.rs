//! Sums of `f64` that are rounded only once.

use bytemuck::{Pod, Zeroable};

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reducible};
use super::user;
use crate::error::Result;

const DIGIT_BITS: usize = 32;
/// Every finite `f64` is a multiple of 2^-1074 below 2^1024. This leaves room for 2^64 of them.
const DIGITS: usize = 68;
const LEAST_EXPONENT: i32 = -1074;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// What kinds of term there have been. A negative one has the next bit up.
const FINITE: u64 = 1;
const INFINITE: u64 = 1 << 2;
const NAN: u64 = 1 << 4;

/// The sign and the biased exponent of an `f64`, which are its highest bits.
#[derive(Clone, Copy)]
struct Scale(usize);

impl Scale {
    const COUNT: usize = 1 << (u64::BITS - FRACTION_BITS);
    const EXPONENTS: usize = Self::COUNT / 2;

    #[inline]
    fn of(term: f64) -> Self {
        Self((term.to_bits() >> FRACTION_BITS) as usize)
    }

    #[inline]
    fn is_negative(self) -> bool {
        self.0 >= Self::EXPONENTS
    }

    #[inline]
    fn exponent(self) -> usize {
        self.0 % Self::EXPONENTS
    }

    #[inline]
    fn is_finite(self) -> bool {
        self.exponent() < Self::EXPONENTS - 1
    }
}

/// The fraction of a term, with the leading bit that all but zeros and subnormal numbers have.
#[inline]
fn mantissa(term: f64) -> u64 {
    let size = term.abs().to_bits();
    let leading_bit = 1 << FRACTION_BITS;
    (size % leading_bit + leading_bit).min(size)
}

/// A sum of `f64` that holds every bit, so the order of its terms does not matter. Its methods make no MPI call.
///
/// [`ReduceOp::Sum`] reduces it, in any kind of reduction and any mode. For the sum of one slice on each rank, see
/// [`Communicator::reproducible_sum`](crate::Communicator::reproducible_sum).
///
/// ```
/// // A plain sum would lose the 1.
/// let sum: cobre_mpi::ExactSum = [1e100, 1.0, -1e100].into_iter().collect();
/// assert_eq!(sum.value(), 1.0);
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ExactSum {
    /// The least first. Each has room for 2^42 terms before its carry must be passed on.
    digits: [i128; DIGITS],
    /// The kinds of term that there have been.
    seen: u64,
    /// The number of terms since the carries were last passed on.
    terms: u64,
}

// SAFETY: integers, in a multiple of their greatest alignment.
unsafe impl Zeroable for ExactSum {}
// SAFETY: integers, in a multiple of their greatest alignment.
unsafe impl Pod for ExactSum {}

impl Default for ExactSum {
    #[inline]
    fn default() -> Self {
        Self::zeroed()
    }
}

impl ExactSum {
    /// Adds a term.
    #[inline]
    pub fn add(&mut self, term: f64) {
        let is_negative = term.is_sign_negative();
        if !term.is_finite() {
            self.seen |= if term.is_nan() { NAN } else { INFINITE << u8::from(is_negative) };
            return;
        }
        self.add_mantissa(Scale::of(term), mantissa(term));
    }

    /// Adds many terms, faster than [`Self::add`] would.
    ///
    /// Terms of the same sign and exponent are first added up as integers, as in Radford Neal's large superaccumulator.
    #[inline]
    pub(crate) fn add_all(&mut self, terms: &[f64]) {
        if terms.len() < Scale::COUNT {
            return self.extend(terms.iter().copied());
        }
        let mut long = Self::default();
        // Neighbouring terms often have the same scale. With a bin each, the second does not wait for the first.
        let mut bins: Box<[[u64; 2]; Scale::COUNT]> = bytemuck::zeroed_box();
        let (pairs, rest) = terms.as_chunks::<2>();
        for pair in pairs {
            for (side, &term) in pair.iter().enumerate() {
                let bin = &mut bins[Scale::of(term).0][side];
                let (sum, has_wrapped) = bin.overflowing_add(mantissa(term));
                *bin = sum;
                if has_wrapped {
                    long.add_bin(Scale::of(term), 1 << u64::BITS);
                }
            }
        }
        for (scale, [one, other]) in bins.iter().enumerate().filter(|(_, bin)| **bin != [0; 2]) {
            long.add_bin(Scale(scale), u128::from(*one) + u128::from(*other));
        }
        // The bins do not tell infinities from NaN, and zeros leave no trace of their signs there.
        if long.seen == 0 || long.seen & NAN != 0 {
            return self.extend(terms.iter().copied());
        }
        long.extend(rest.iter().copied());
        self.merge(&long);
    }

    #[cold]
    #[inline]
    fn add_bin(&mut self, scale: Scale, mut sum: u128) {
        if !scale.is_finite() {
            self.seen |= NAN;
            return;
        }
        // The sum fills a digit as much as this many terms do.
        self.terms += (sum >> FRACTION_BITS) as u64;
        if scale.is_negative() {
            sum = sum.wrapping_neg();
        }
        self.add_signed(scale, sum as i128);
    }

    #[inline]
    fn add_mantissa(&mut self, scale: Scale, mantissa: u64) {
        let mantissa = mantissa as i64;
        self.add_signed(scale, if scale.is_negative() { -mantissa } else { mantissa }.into());
    }

    #[inline]
    fn add_signed(&mut self, scale: Scale, signed: i128) {
        self.seen |= FINITE << u8::from(scale.is_negative());
        let shift = scale.exponent().saturating_sub(1);
        let digit = &mut self.digits[shift / DIGIT_BITS];
        *digit = digit.wrapping_add(signed * i128::from(1_i64 << (shift % DIGIT_BITS)));
        self.terms = self.terms.wrapping_add(1);
        if self.terms >= 1 << 41 {
            self.carry();
        }
    }

    /// Leaves every digit but the last below 2^32, and not negative.
    #[cold]
    #[inline]
    fn carry(&mut self) {
        for index in 0..DIGITS - 1 {
            self.digits[index + 1] = self.digits[index + 1].wrapping_add(self.digits[index] >> DIGIT_BITS);
            self.digits[index] &= (1 << DIGIT_BITS) - 1;
        }
        self.terms = 0;
    }

    /// Adds all the terms of another sum.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        for (own, more) in self.digits.iter_mut().zip(&other.digits) {
            *own = own.wrapping_add(*more);
        }
        self.seen |= other.seen;
        self.carry();
    }

    /// The `f64` that is nearest to the sum, the even one at a tie. It is NaN if a term is, or both infinities are
    /// among them, and -0 if all terms are.
    #[inline]
    pub fn value(&self) -> f64 {
        let has_positive_infinity = self.seen & INFINITE != 0;
        let has_negative_infinity = self.seen & (INFINITE << 1) != 0;
        if self.seen & NAN != 0 || (has_positive_infinity && has_negative_infinity) {
            return f64::NAN;
        }
        if has_positive_infinity {
            return f64::INFINITY;
        }
        if has_negative_infinity {
            return f64::NEG_INFINITY;
        }
        let mut sum = *self;
        sum.carry();
        let is_negative = sum.digits[DIGITS - 1] < 0 || self.seen == FINITE << 1;
        if is_negative {
            sum.digits = sum.digits.map(i128::wrapping_neg);
            sum.carry();
        }
        // Three digits have more bits than an `f64`. Their last bit stands for all below, so that rounding sees those.
        let first = sum.digits.iter().rposition(|digit| *digit != 0).unwrap_or(0).saturating_sub(2);
        let top = sum.digits[first..][..3].iter().rfold(0, |top, digit| top << DIGIT_BITS | digit);
        let rounded = (top | i128::from(sum.digits[..first].iter().any(|digit| *digit != 0))) as f64;
        let exponent = LEAST_EXPONENT + (first * DIGIT_BITS) as i32;
        let power_of_two = |exponent: i32| f64::from_bits(((exponent + f64::MAX_EXP - 1) as u64) << FRACTION_BITS);
        let size = rounded * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
        if is_negative { -size } else { size }
    }
}

impl Extend<f64> for ExactSum {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, terms: I) {
        for term in terms {
            self.add(term);
        }
    }
}

impl FromIterator<f64> for ExactSum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        sum.extend(terms);
        sum
    }
}

impl Reducible for ExactSum {
    type Scalar = ExactSum;

    #[inline]
    fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp> {
        if op != ReduceOp::Sum {
            return Err(user::is_not_for::<ExactSum>(op, operation));
        }
        user::built_in(op, |a: &ExactSum, b: &mut ExactSum| b.merge(a))
    }

    #[inline]
    fn identity(_: ReduceOp) -> Option<ExactSum> {
        Some(ExactSum::default())
    }
}
