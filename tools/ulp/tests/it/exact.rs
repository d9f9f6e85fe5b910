//! The routines that approximate nothing give the bits of the reference.

use tanjit_codegen::Isa;
use tanjit_math::{BinaryOp, Element, Mode, Scalar, UnaryOp};
use tanjit_ulp::{Float, Function, Kernel, Operation};

use crate::{everywhere, isas, pairs, same};

fn assert_reference<T: Element + Default>(
    operation: Operation,
    kernel: &Kernel<T>,
    a: &[T],
    b: &[T],
) {
    for ((&a, &b), found) in a.iter().zip(b).zip(kernel.map(a, b)) {
        let expected = operation.eval(a, b);
        assert!(same(found, expected), "{operation:?}({a:?}, {b:?}) = {found:?}, not {expected}");
    }
}

#[test]
fn floats() {
    fn check<T: Float>(isa: Isa) {
        use BinaryOp::*;
        let (a, b) = pairs::<T>(Function::named("hypot").unwrap(), 5000);
        let unary = [UnaryOp::Sign, UnaryOp::Round].map(Operation::Unary);
        let binary = [Rem, FloorDiv, FloorMod, FMin, FMax, Copysign, NextAfter];
        for operation in unary.into_iter().chain(binary.map(Operation::Binary)) {
            assert_reference(operation, &Kernel::of(operation, Mode::NONE, isa), &a, &b);
        }
    }
    everywhere!(check);
}

#[test]
fn integers() {
    fn check<T: Element + Default>(isa: Isa) {
        let ends = [Scalar::lowest(T::DTYPE), Scalar::highest(T::DTYPE)];
        let small =
            (-4..=12).chain([31, 32, 63, 64, 65, 1000]).map(|n| Scalar::from_int(T::DTYPE, n));
        let values: Vec<T> = small.chain(ends).map(T::from_scalar).collect();
        let (a, b): (Vec<T>, Vec<T>) =
            values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
        let pow = Operation::Binary(BinaryOp::Pow);
        for operation in [Operation::Unary(UnaryOp::Sign), pow] {
            assert_reference(operation, &Kernel::of(operation, Mode::NONE, isa), &a, &b);
        }
        for &n in &values {
            let kernel = Kernel::new(isa, 4, |x, _| pow.call(x, &x.like(n.into()), Mode::NONE));
            assert_reference(pow, &kernel, &values, &vec![n; values.len()]);
        }
    }
    for isa in isas() {
        check::<i32>(isa);
        check::<u32>(isa);
        check::<i64>(isa);
        check::<u64>(isa);
    }
}
