//! Tests of the vector math routines as compiled kernels.

mod bounds;
mod exact;
mod measure;
mod size;

use fastrand::Rng;
use tanjit_codegen::Isa;
use tanjit_math::{Element, Scalar};
use tanjit_ulp::{Float, Function, operands, special_values};

/// The instruction sets that this processor has.
fn isas() -> impl Iterator<Item = Isa> {
    Isa::ALL.iter().copied().filter(|isa| isa.is_supported())
}

/// Every pair of special values, then `count` pairs from all over the domain of `function`.
fn pairs<T: Float>(function: &Function, count: usize) -> (Vec<T>, Vec<T>) {
    let specials = special_values::<T>();
    let mut random = Rng::with_seed(1);
    let grid = specials.iter().flat_map(|&a| specials.iter().map(move |&b| (a, b)));
    grid.chain((0..count).map(|_| operands(function, &mut random))).unzip()
}

/// Whether two values have the same bits, or are both NaN.
fn same<T: Element>(a: T, b: impl Into<Scalar>) -> bool {
    let (a, b): (Scalar, Scalar) = (a.into(), b.into());
    a == b || (a.is_nan() && b.is_nan())
}

/// Runs a generic check for f32 and for f64, on each instruction set.
macro_rules! everywhere {
    ($check:ident) => {
        for isa in crate::isas() {
            $check::<f32>(isa);
            $check::<f64>(isa);
        }
    };
}
use everywhere;
