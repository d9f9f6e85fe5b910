//! Compiled arithmetic in any format rounds as the reference does, which is tested against an
//! independent soft-float library on operands from the same generator.

#[path = "../../../math/tests/it/random.rs"]
mod random;

use tanjit::extend::math::{BinaryOp, UnaryOp};
use tanjit::prelude::*;
use tanjit::{FloatFormat, Scalar, lax};

use crate::support::on_every_backend;
use random::Random;

/// Not a multiple of any vector length, so that tails are tested too.
const COUNT: usize = 1501;

fn array(values: &[Scalar]) -> Array {
    let dtype = values[0].dtype();
    let mut bytes = vec![0; values.len() * dtype.size()];
    values.iter().zip(bytes.chunks_mut(dtype.size())).for_each(|(value, at)| value.write(at));
    Array::from_bytes(dtype, &[values.len()], &bytes).unwrap()
}

/// Checks `kernel` against `reference`, bit for bit, on each row of `operands`.
fn check<const N: usize>(
    name: &str,
    operands: [&[Scalar]; N],
    kernel: impl Fn([&Array; N]) -> tanjit::Result<Array> + Sync,
    reference: impl Fn([Scalar; N]) -> Scalar,
) {
    let row = |k: usize| operands.map(|operand| operand[k]);
    let expected: Vec<_> = (0..operands[0].len()).map(row).map(reference).collect();
    let compiled = jit(|arrays: Vec<Array>| kernel(std::array::from_fn(|k| &arrays[k])).unwrap());
    on_every_backend(|| {
        let results = compiled(operands.map(array).to_vec());
        for (k, (found, &expected)) in results.scalars().zip(&expected).enumerate() {
            let agree = found == expected || found.is_nan() && expected.is_nan();
            assert!(agree, "{name}{:?}: expected {expected}, found {found}", row(k));
        }
    });
}

fn check_format(format: FloatFormat) {
    let (dtype, mut random) = (DType::Float(format), Random(format.bits().into()));
    let [a, b, c] = [(); 3].map(|()| {
        (0..COUNT).map(|_| Scalar::from_bits(dtype, random.encoding(format))).collect::<Vec<_>>()
    });
    use BinaryOp::*;
    for op in [Add, Sub, Mul, Div] {
        check(op.name(), [&a, &b], |[a, b]| lax::binary(op, a, b), |[a, b]| op.eval(a, b));
    }
    check("sqrt", [&a], |[a]| Ok(a.sqrt()), |[a]| UnaryOp::Sqrt.eval(a));
    let fused = |[a, b, c]: [Scalar; 3]| tanjit::extend::math::fma(a, b, c);
    check("fma", [&a, &b, &c], |[a, b, c]| Ok(fma(a, b, c)), fused);
    // Each step of a fused chain rounds, and a NaN from any of them survives the next.
    let chain = |[a, b, c]: [Scalar; 3]| Add.eval(Max.eval(Mul.eval(a, b), c), Div.eval(c, a));
    check("chain", [&a, &b, &c], |[a, b, c]| Ok(maximum(a * b, c) + c / a), chain);

    let near_ties = a.iter().enumerate().map(|(k, &a)| {
        let tie = a.to_f64().midpoint(NextAfter.eval(a, Scalar::highest(dtype)).to_f64());
        Scalar::from([tie, tie.next_up(), tie.next_down(), f64::from_bits(random.pattern())][k % 4])
    });
    let doubles: Vec<_> = near_ties.collect();
    let singles: Vec<_> = doubles.iter().map(|x| x.cast(DType::F32)).collect();
    let integers = [DType::I32, DType::I64, DType::U64].map(|int| {
        let mut integer = || random.pattern() >> (random.next() % 64) | random.next() << 63;
        (0..COUNT).map(|_| Scalar::from_bits(int, integer().into())).collect::<Vec<_>>()
    });
    for source in [&doubles, &singles].into_iter().chain(&integers) {
        check("convert", [source], |[x]| lax::convert(x, dtype), |[x]| x.cast(dtype));
    }
    for to in [DType::F32, DType::BF16, DType::I8] {
        check("convert", [&a], |[x]| lax::convert(x, to), |[x]| x.cast(to));
    }
}

#[test]
fn named_formats_round_correctly() {
    FloatFormat::NAMED.iter().copied().for_each(check_format);
}

#[test]
fn other_formats_round_correctly() {
    // One for each way in which a format can relate to the type that carries it.
    let formats = [(1, 2), (10, 7), (9, 8), (23, 5), (24, 10), (26, 8), (4, 11), (20, 11)];
    let nearly_f64 = [(50, 11), (51, 11), (51, 5), (52, 4), (52, 10)];
    for (p, e) in formats.into_iter().chain(nearly_f64) {
        check_format(FloatFormat::new(p, e).unwrap());
    }
}

#[test]
fn next_after_moves_by_exactly_one_encoding() {
    on_every_backend(|| {
        for dtype in [DType::F16, DType::BF16, DType::NVTF32, DType::AMDFP24, DType::F32] {
            let x = Array::from([0.0, 1.0, 1.5, 1000.0]).astype(dtype);
            let bits = |x: &Array| x.scalars().map(Scalar::to_bits).collect::<Vec<_>>();
            let up = x.next_after(f64::INFINITY);
            assert_eq!(bits(&up), bits(&x).iter().map(|bits| bits + 1).collect::<Vec<_>>());
            assert_eq!(bits(&up.next_after(0.0)), bits(&x));
        }
    });
}
