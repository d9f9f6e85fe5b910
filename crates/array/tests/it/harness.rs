//! The harness passes sound primitives from outside the crate, and fails each kind of fault.

use tanjit_array::define::{DTypes, Defined, Definition, Over};
use tanjit_array::harness::{Case, check};
use tanjit_array::{Array, keep, lax, where_};
use tanjit_core::{ErrorKind, catch, grad, jit, operands};
use tanjit_math::{BinaryOp, Scalar};

use crate::common::{everywhere, near};

/// A primitive with only the rules that are required.
fn square() -> Definition {
    Definition::unary("square", "`x * x`.", DTypes::NUMBER)
        .stablehlo_as("multiply", |_, x| Ok(&x[0] * &x[0]))
        .derivative(|t, x, _| t * (2 * x))
        .cases(|op| [op.case(())])
}

/// The fault that the harness finds in a definition.
macro_rules! fault {
    ($definition:expr) => {{
        static DEFINED: Defined = Defined::new(|| $definition);
        check(&DEFINED).expect_err("the harness must fail").to_string()
    }};
}

#[track_caller]
fn mentions(fault: String, words: &str) {
    assert!(fault.contains("`square`") && fault.contains(words), "{fault}");
}

#[test]
fn the_required_rules_are_enough() {
    static SQUARE: Defined = Defined::new(square);
    check(&SQUARE).unwrap();
}

#[test]
fn a_reverse_rule_gives_forward_mode_and_a_loop_gives_vmap() {
    static NORM: Defined = Defined::new(|| {
        Definition::new("squared_norm", "The sum of the squares.", DTypes::FLOAT)
            .types(|_, x| operands(x).map(|[x]| x.with_shape(&[])))
            .stablehlo_as("multiply, reduce", |_, x| Ok((&x[0] * &x[0]).sum()))
            .vjp(|_, x, _, ct| Ok(2 * &x[0] * &ct[0]))
            .cases(|op| [op.case(())])
    });
    check(&NORM).unwrap();
}

#[test]
fn comparisons_and_reductions_are_short() {
    static CLOSE: Defined = Defined::new(|| {
        Definition::comparison("close", "Whether `abs(a - b) < 1`.", DTypes::FLOAT)
            .stablehlo_as("subtract, abs, compare", |_, x| Ok((&x[0] - &x[1]).abs().lt(1)))
            .cases(|op| [op.case(())])
    });
    static LENGTH: Defined<Over> = Defined::new(|| {
        let meaning = "The 2-norm, without overflow.";
        Definition::reduction("length", meaning, DTypes::FLOAT, Scalar::zero, |a, b| Ok(a.hypot(b)))
            .jvp(|p, x, y, t| {
                let moved =
                    t[0].as_ref().map(|t| lax::reduce(lax::Reduction::Sum, &(t * &x[0]), &p.axes));
                Ok(moved.transpose()?.map(|moved| moved / where_(y[0].equal(0), 1, &y[0])))
            })
            .cases(|op| op.axis_cases().map(|case| case.within(0.5..2.0)))
    });
    check(&CLOSE).unwrap();
    check(&LENGTH).unwrap();
    everywhere(|| near(LENGTH.apply_over(&[[3e200, 4e200]].into(), keep(-1)), [[5e200]]));
}

#[test]
fn missing_cases_are_found() {
    mentions(fault!(square().cases(|_| [])), "no test cases");
    mentions(fault!(square().cases(|_| [Case::new(|x| Ok(&x[0] * &x[0]))])), "binds");
    mentions(fault!(square().cases(|op| [op.case(()).dtypes(DTypes::INT)])), "float operand");
    mentions(fault!(square().cases(|op| [op.case(()).kinked()])), "tests the derivative");
}

#[test]
fn wrong_derivatives_are_found() {
    mentions(fault!(square().derivative(|t, x, _| t * (2.001 * x))), "finite differences");
    mentions(fault!(square().derivative(|t, x, _| t * (2 * x.conj()))), "c128");
    let first_order_only =
        fault!(square().derivative(|t, x, _| t * 2 * tanjit_core::stop_gradient(x)));
    mentions(first_order_only, "derivative of the jvp");
    mentions(fault!(square().derivative(|t, _, _| t * t)), "not linear");
    let doubling =
        fault!(square().stablehlo_as("add", |_, x| Ok(2 * &x[0])).linear(|_, ct, _, _| Ok(3 * ct)));
    mentions(doubling, "not the transpose");
    let stated = fault!(square().cases(|op| [op.case(()).on([3.0]).gradient(9.0)]));
    mentions(stated, "stated gradients");
}

#[test]
fn other_wrong_rules_are_found() {
    mentions(fault!(square().expression(|_, x, _| Ok(&x[0] + &x[0]))), "native backend");
    mentions(fault!(square().batch(|_, x| Ok(x[0].array().square().flip(0)))), "vmap");
    mentions(fault!(square().cases(|op| [op.case(()).on([3.0]).gives(6.0)])), "stated values");
    static EXPORTED_WRONG: Defined = Defined::new(|| {
        let reference = square().scalar(|_, x| BinaryOp::Mul.eval(x[0], x[0]));
        reference.expression(|_, x, _| Ok(&x[0] * &x[0])).stablehlo("stablehlo.negate")
    });
    mentions(check(&EXPORTED_WRONG).unwrap_err().to_string(), "StableHLO rule");
}

#[test]
fn a_missing_rule_is_named() {
    static BARE: Defined = Defined::new(|| Definition::unary("bare", "Nothing.", DTypes::FLOAT));
    let bare = |x: &Array| BARE.apply([x.clone()]);
    let error = catch(|| jit(grad(bare))(&Array::scalar(1.0))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingRule);
    assert!(
        error.message().contains("`bare`") && error.message().contains("derivative"),
        "{error}"
    );
    everywhere(|| {
        let error = catch(|| bare(&Array::scalar(1.0))).unwrap_err();
        assert!(error.message().contains("`bare` has no"), "{error}");
    });
}
