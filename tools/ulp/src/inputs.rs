//! Operands that go where routines go wrong: the ends of ranges, seams, zeros and poles.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;
use tanjit_math::BinaryOp;

use crate::{Float, Function, Operation};

/// Zeros, infinities, NaN, the ends of the format, and small integers and halves, with both signs.
pub fn special_values<T: Float>() -> Vec<T> {
    let (tiny, huge) = (T::LEAST_NORMAL, 1.0 / T::EPSILON);
    let ends = [0.0, tiny * T::EPSILON, tiny / 2.0, tiny, T::MAX, f64::INFINITY, f64::NAN];
    let small = [0.5, 1.0 - T::EPSILON / 2.0, 1.0, 1.0 + T::EPSILON, 1.5, 2.0, 2.5, 3.0, 4.0];
    let large = [0.5 - T::EPSILON / 4.0, 1000.0, huge / 2.0 + 0.5, huge + 1.0, 2.0 * huge];
    let magnitudes = ends.into_iter().chain(small).chain(large);
    magnitudes.flat_map(|x| [x, -x]).map(T::nearest).collect()
}

/// A number drawn evenly from where the everyday operands of `function` lie.
pub fn usual_operand(function: &Function, random: &mut Rng) -> f64 {
    function.usual.start + (function.usual.end - function.usual.start) * random.f64()
}

/// A number of either sign whose logarithm to base 2 is drawn evenly.
fn spread(low: f64, high: f64, random: &mut Rng) -> f64 {
    (low + (high - low) * random.f64()).exp2() * if random.bool() { 1.0 } else { -1.0 }
}

fn operand<T: Float>(function: &Function, random: &mut Rng) -> T {
    let precision = T::EPSILON.log2();
    T::nearest(match random.u8(..8) {
        0 => return T::decode(random.u64(..)),
        1..=3 => usual_operand(function, random),
        4 => spread(precision - 4.0, 4.0 - precision, random),
        5 => spread(-3.0, 10.0, random),
        // Where an exponential overflows, or passes through the subnormals.
        6 if random.bool() => {
            let base = [1.0, LN_2, 2.0_f64.log10()][random.usize(..3)];
            let top = T::MAX.log2() + 1.0 - 3.0 * random.f64();
            let bottom = T::LEAST_NORMAL.log2() + (precision - 3.0) * random.f64();
            base * if random.bool() { top } else { bottom }
        }
        // Beside a multiple of what some routine reduces by.
        _ => {
            let step = [0.25, 1.0, FRAC_PI_2, FRAC_PI_2 / 2.0, LN_2 / 2.0][random.usize(..5)];
            let reach = [3.0, 8.0, 32.0][random.usize(..3)];
            spread(0.0, reach, random).round() * step + spread(precision - 8.0, -3.0, random)
        }
    })
}

/// A pair of operands from all over the domain of `function`.
pub fn operands<T: Float>(function: &Function, random: &mut Rng) -> (T, T) {
    let first = operand::<T>(function, random);
    let x: f64 = first.into();
    let second = match (function.operation, random.u8(..4)) {
        (Operation::Unary(_), _) => return (first, T::default()),
        (_, 0) => return (first, operand(function, random)),
        // A power that is neither 0 nor infinite, or only just.
        (Operation::Binary(BinaryOp::Pow), choice) => {
            let y = (2.4 * random.f64() - 1.3) * T::MAX.log2() / x.abs().log2();
            if choice == 1 { y.round() } else { y }
        }
        _ => x * spread(-4.0, 4.0, random),
    };
    (first, T::nearest(second))
}
