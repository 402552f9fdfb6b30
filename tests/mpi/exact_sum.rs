use cobre_mpi::ops::Allreduce;
use cobre_mpi::{ExactSum, ReduceOp, testing};

/// Terms, and their sum. The reference adds integers at one scale; pairs of any size cancel among them.
fn case(seed: u64) -> (Vec<f64>, f64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let scale = [-1074, -1030, 900, random.i32(-1074..900)][random.usize(..4)];
    let scaled =
        |integer: i128| (0..scale.abs()).fold(integer as f64, |value, _| value * if scale < 0 { 0.5 } else { 2.0 });
    let integers = Vec::from_iter(
        (0..random.usize(1..60)).map(|_| i128::from(random.i64(..) >> random.u32(11..64)) << random.u32(..64)),
    );
    let mut terms = Vec::from_iter(integers.iter().copied().map(scaled));
    for _ in 0..random.usize(..20) {
        let any = f64::from_bits(random.u64(..f64::INFINITY.to_bits()));
        terms.extend([any, -any]);
    }
    random.shuffle(&mut terms);
    (terms, scaled(integers.iter().sum()))
}

#[test]
fn it_is_the_exact_sum_rounded_once() {
    let sum = |terms: &[f64]| terms.iter().copied().collect::<ExactSum>().value();
    let half = f64::EPSILON / 2.0;
    for (terms, expected) in (0..1000).map(case) {
        assert_eq!(sum(&terms), expected, "{terms:?}");
    }
    let most = f64::MAX;
    let infinity = f64::INFINITY;
    let known: [(&[f64], f64); 13] = [
        (&[], 0.0),
        (&[-0.0, -0.0], -0.0),
        (&[-1.0, 1.0, -0.0], 0.0),
        (&[1.0, half], 1.0),
        (&[1.0, half, 5e-324], 1.0 + f64::EPSILON),
        (&[-1.0, -3.0 * half], -1.0 - 2.0 * f64::EPSILON),
        (&[most, most, -most], most),
        (&[most, 2_f64.powi(970)], infinity),
        (&[-most, -2_f64.powi(970), 5e-324], -most),
        (&[-infinity, most, most], -infinity),
        (&[infinity, 1.0], infinity),
        (&[infinity, -infinity], f64::NAN),
        (&[1.0, -f64::NAN], f64::NAN),
    ];
    for (terms, expected) in known {
        assert_eq!(sum(terms).to_bits(), expected.to_bits(), "{terms:?}");
    }
}

#[test]
fn any_split_over_any_number_of_ranks_gives_those_bits() {
    testing::run(&[1, 2, 3, 4], |mpi| {
        let world = mpi.world();
        let mut random = fastrand::Rng::with_seed(9);
        let specials = [(vec![f64::INFINITY, 1.0, f64::NEG_INFINITY], f64::NAN), (vec![-0.0], -0.0)];
        for (mut terms, expected) in (0..40).map(case).chain(specials) {
            terms.retain(|_| random.i32(0..world.size()) == world.rank());
            assert_eq!(world.reproducible_sum(&terms)?.to_bits(), expected.to_bits());
            let sums = world.start(Allreduce::in_place(vec![ExactSum::from_iter(terms); 3], ReduceOp::Sum))?.wait()?;
            assert_eq!(sums[2].value().to_bits(), expected.to_bits());
        }
        Ok(())
    });
}

/// From 4,096 terms on, they are first added up by sign and exponent.
#[test]
fn and_so_do_many_terms() {
    testing::run(&[1], |mpi| {
        let sum = |terms: &[f64]| mpi.world().reproducible_sum(terms).unwrap().to_bits();
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut terms, expected) = case(seed);
            // So many of one size overflow their integer.
            let common = f64::from_bits(random.u64(..f64::INFINITY.to_bits()));
            terms.extend([common, -common].repeat(random.usize(2048..9000)));
            random.shuffle(&mut terms);
            assert_eq!(sum(&terms), expected.to_bits(), "seed {seed}");
        }
        let among = |odd: &[f64], usual: f64| [&[usual; 5000], odd, &[usual; 5001]].concat();
        let known = [
            (among(&[], -1.5), -15_001.5),
            (among(&[], 5e-324), 10_001.0 * 5e-324),
            (among(&[], -0.0), -0.0),
            (among(&[0.0], -0.0), 0.0),
            (among(&[-1.0, 1.0], -0.0), 0.0),
            (among(&[], f64::MAX), f64::INFINITY),
            (among(&[f64::NEG_INFINITY], 1.0), f64::NEG_INFINITY),
            (among(&[f64::NEG_INFINITY], f64::INFINITY), f64::NAN),
            (among(&[f64::NAN], 1.0), f64::NAN),
        ];
        for (terms, expected) in known {
            assert_eq!(sum(&terms), expected.to_bits(), "{expected}");
        }
        Ok(())
    });
}
