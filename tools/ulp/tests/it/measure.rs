//! The measurement itself sees the faults that it is meant to see.

use tanjit_expr::PrimExpr;
use tanjit_math::Mode;
use tanjit_ulp::{Function, Kernel, error, exhaust};

use crate::isas;

#[test]
fn errors_are_counted_in_last_places_of_the_exact_result() {
    assert_eq!(error(1.0_f32.next_up(), 1.0, 0.0), 1.0);
    assert_eq!(error(1.0_f32, 1.0 - 0.75 * f64::from(f32::EPSILON), 0.0), 1.5);
    assert_eq!(error(f64::from_bits(3), 0.0, 0.0), 3.0);
    assert_eq!(error(-f32::EPSILON, 0.0, 1.0), 1.0);
    assert_eq!(error(f32::INFINITY, 1e39, 0.0), 0.0);
    for (found, exact) in [(-0.0, 0.0), (f32::NAN, 1.0), (1.0, f64::NAN), (f32::MAX, 1e39)] {
        assert_eq!(error(found, exact, 0.0), f64::INFINITY);
    }
}

#[test]
fn the_exhaustive_search_finds_one_planted_error() {
    let exp = Function::named("exp").unwrap();
    let call = |x: &_| exp.operation.call(x, x, Mode::NONE);
    let start = 1.0_f32.to_bits();
    let planted = f64::from(f32::from_bits(start + 5001));
    for isa in isas() {
        let search = |kernel| exhaust(exp, &kernel, start..=start + 9000);
        assert!(search(Kernel::of(exp.operation, Mode::NONE, isa)).error < 1.0);
        let miss = search(Kernel::new(isa, 8, |x, _| {
            PrimExpr::select(x.equals(planted), call(x) * 1.000_000_5, call(x))
        }));
        assert!(miss.error > 3.0 && miss.operands[0] == planted, "{miss:?}");
    }
}
