//! The approximations keep their bounds, their special cases and their bits.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use tanjit_codegen::Isa;
use tanjit_math::{BinaryOp, Mode};
use tanjit_ulp::{FUNCTIONS, Float, Function, Kernel, Miss, Operation, error, exhaust, sample};

use crate::{everywhere, isas, pairs, same};

const SAMPLES: usize = 8192;

fn worst<T: Float>(function: &Function, mode: Mode, isa: Isa) -> Miss {
    let kernel = Kernel::<T>::of(function.operation, mode, isa);
    sample(function, &kernel, SAMPLES).fold(Miss::default(), Miss::worse)
}

#[test]
fn the_default_mode_is_within_each_bound() {
    fn check<T: Float>(isa: Isa) {
        for function in FUNCTIONS {
            let miss = worst::<T>(function, Mode::NONE, isa);
            assert!(
                miss.error <= function.bound,
                "{:?} {}: {miss:?}",
                function.operation,
                T::DTYPE
            );
        }
    }
    everywhere!(check);
}

/// Here the series is at its slowest. Against `atan(1 + d) = pi/4 + d/2 - d^2/4 + ..` with a wide
/// `pi/4`, errors in f64 show their fraction too.
#[test]
fn atan_keeps_its_bound_beside_one() {
    const PI_4_LOW: f64 = 3.061_616_997_868_383e-17;
    let x: Vec<f64> = (0..200_000).map(|i| 1.0 + f64::from(i) * 1.234_567e-10).collect();
    for isa in isas() {
        let kernel = Kernel::of(Function::named("atan").unwrap().operation, Mode::NONE, isa);
        for (&x, found) in x.iter().zip(kernel.map(&x, &x)) {
            let d = x - 1.0;
            let excess = PI_4_LOW + d * (0.5 + d * (d / 12.0 - 0.25));
            assert!(((found - FRAC_PI_4) - excess).abs() <= f64::EPSILON, "atan({x}) = {found}");
        }
    }
}

#[test]
fn lgamma_overflows_where_its_exact_value_does() {
    let lgamma = Function::named("lgamma").unwrap();
    let edge = 4.085_003_4e36_f32.to_bits();
    for isa in isas() {
        let kernel = Kernel::of(lgamma.operation, Mode::NONE, isa);
        assert!(exhaust(lgamma, &kernel, edge - 100..=edge + 100).error <= lgamma.bound);
    }
}

#[test]
fn afn_is_within_its_bound() {
    fn check<T: Float>(isa: Isa) {
        for function in FUNCTIONS {
            let miss = worst::<T>(function, Mode::AFN, isa);
            assert!(miss.error <= T::AFN_BOUND, "{:?} {}: {miss:?}", function.operation, T::DTYPE);
        }
    }
    everywhere!(check);
}

/// A bound in ULP would let a tiny number pass for 0, and a neighbour of 1 for `tanh(inf)`.
#[test]
fn zeros_and_infinities_give_correctly_rounded_results() {
    fn check<T: Float>(isa: Isa) {
        for function in FUNCTIONS {
            let (a, b) = pairs::<T>(function, 0);
            let found = Kernel::of(function.operation, Mode::NONE, isa).map(&a, &b);
            for ((&a, &b), &found) in a.iter().zip(&b).zip(&found) {
                let (x, y): (f64, f64) = (a.into(), b.into());
                let is_binary = matches!(function.operation, Operation::Binary(_));
                let at_an_end = |x: f64| x == 0.0 || !x.is_finite();
                if at_an_end(x) || (is_binary && at_an_end(y)) {
                    let exact = T::nearest(function.exact(x, y));
                    assert!(
                        same(found, exact),
                        "{:?}({a:?}, {b:?}) = {found:?}",
                        function.operation
                    );
                }
            }
        }
    }
    everywhere!(check);
}

#[test]
fn a_lane_depends_on_neither_its_neighbours_nor_the_lane_count() {
    fn check<T: Float>(isa: Isa) {
        for function in FUNCTIONS {
            let operation = function.operation;
            let (a, b) = pairs::<T>(function, 1000);
            let [alone, odd, wide] = [1, 3, 32].map(|lanes| {
                Kernel::new(isa, lanes, |a, b| operation.call(a, b, Mode::NONE)).map(&a, &b)
            });
            for i in 0..a.len() {
                let agree = same(alone[i], odd[i]) && same(alone[i], wide[i]);
                assert!(agree, "{operation:?}({:?}, {:?})", a[i], b[i]);
            }
        }
    }
    everywhere!(check);
}

#[test]
fn a_kept_promise_changes_no_result() {
    fn check<T: Float>(isa: Isa) {
        for function in FUNCTIONS {
            let (a, b) = pairs::<T>(function, 1000);
            let run = |mode| Kernel::of(function.operation, mode, isa).map(&a, &b);
            let strict = run(Mode::NONE);
            for mode in [Mode::NNAN, Mode::NINF, Mode::FINITE] {
                let broken = |x: T| {
                    let x: f64 = x.into();
                    (x.is_nan() && mode.contains(Mode::NNAN))
                        || (x.is_infinite() && mode.contains(Mode::NINF))
                };
                for (i, found) in run(mode).into_iter().enumerate() {
                    let right =
                        [a[i], b[i], strict[i]].into_iter().any(broken) || same(found, strict[i]);
                    assert!(right, "{:?}({:?}, {:?}) under {mode}", function.operation, a[i], b[i]);
                }
            }
        }
    }
    everywhere!(check);
}

#[test]
fn a_literal_exponent_keeps_the_bound_and_the_special_cases() {
    fn check<T: Float>(isa: Isa) {
        let pow = Function::named("pow").unwrap();
        let (bases, _) = pairs::<T>(pow, 4000);
        for y in (-6..=10).map(|halves| f64::from(halves) / 2.0) {
            let power =
                |x: &_, _: &_| Operation::Binary(BinaryOp::Pow).call(x, &x.like(y), Mode::NONE);
            for (&x, found) in bases.iter().zip(Kernel::new(isa, 8, power).map(&bases, &bases)) {
                assert!(error(found, pow.exact(x.into(), y), 0.0) <= 2.0, "{x:?}^{y} = {found:?}");
            }
        }
    }
    everywhere!(check);
}

#[test]
fn results_that_people_know_by_heart_are_exact() {
    fn check<T: Float>(isa: Isa) {
        let expect = |name, cases: &mut dyn Iterator<Item = (f64, f64, f64)>| {
            let cases: Vec<_> =
                cases.filter(|case| case.2 == Into::<f64>::into(T::nearest(case.2))).collect();
            let (a, b): (Vec<_>, Vec<_>) =
                cases.iter().map(|&(a, b, _)| (T::nearest(a), T::nearest(b))).unzip();
            let operation = Function::named(name).unwrap().operation;
            for (case, found) in
                cases.iter().zip(Kernel::of(operation, Mode::NONE, isa).map(&a, &b))
            {
                assert!(same(found, T::nearest(case.2)), "{name} {case:?} gave {found:?}");
            }
        };
        let powers =
            |base: i32, count| (0..count).map(move |n| (f64::from(n), f64::from(base).powi(n)));
        let table = (-20..=20).flat_map(|x| powers(x, 12).map(move |(n, p)| (x.into(), n, p)));
        expect("pow", &mut { table });
        expect("exp2", &mut powers(2, 100).map(|(n, p)| (n, 0.0, p)));
        expect("log2", &mut powers(2, 100).map(|(n, p)| (p, 0.0, n)));
        expect("exp10", &mut powers(10, 23).map(|(n, p)| (n, 0.0, p)));
        expect("log10", &mut powers(10, 23).map(|(n, p)| (p, 0.0, n)));
        expect("cbrt", &mut (-255..256).map(f64::from).map(|n| (n * n * n, 0.0, n)));
        expect("rsqrt", &mut powers(2, 30).map(|(_, p)| (p * p, 0.0, 1.0 / p)));
        expect("hypot", &mut [(3.0, 4.0, 5.0), (5.0, -12.0, 13.0)].into_iter());
        let factorial = |n| (1..n).map(f64::from).product();
        expect("gamma", &mut (1..23).map(|n| (n.into(), 0.0, factorial(n))));
        expect("lgamma", &mut [(1.0, 0.0, 0.0), (2.0, 0.0, 0.0)].into_iter());
        expect("atan", &mut [(1.0, 0.0, T::nearest(FRAC_PI_4).into())].into_iter());
        expect("asin", &mut [(1.0, 0.0, T::nearest(FRAC_PI_2).into())].into_iter());
        expect("acos", &mut [(-1.0, 0.0, T::nearest(PI).into())].into_iter());
        for name in ["log", "acos", "acosh"] {
            expect(name, &mut [(1.0, 0.0, 0.0)].into_iter());
        }
    }
    everywhere!(check);
}
