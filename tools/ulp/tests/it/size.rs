//! What makes a routine cheaper does so, counted in operations.

use std::collections::HashSet;

use tanjit_expr::{Intrinsic, Kind, PrimExpr, Var, Walk, for_each_expr, passes};
use tanjit_math::{DType, Mode};
use tanjit_ulp::{FUNCTIONS, Function};

fn call(name: &str, a: &PrimExpr, b: &PrimExpr, mode: Mode) -> PrimExpr {
    Function::named(name).unwrap().operation.call(a, b, mode)
}

/// The distinct operations in the expansion of `expr`.
fn operations(expr: &PrimExpr) -> usize {
    let mut seen = HashSet::new();
    for_each_expr(&passes::expand_math(expr).unwrap(), |node| {
        let is_free = node.children().next().is_none()
            || matches!(node.kind(), Kind::Let(_))
            || node.as_call().is_some_and(|call| call.intrinsic() == Some(Intrinsic::Bitcast));
        if !is_free {
            seen.insert(node.clone());
        }
        Walk::Descend
    });
    seen.len()
}

fn variables() -> [PrimExpr; 2] {
    ["x", "y"].map(|name| Var::new(name, DType::F64).expr())
}

#[test]
fn sine_and_cosine_share_nearly_everything() {
    let [x, _] = variables();
    let [sin, cos] = ["sin", "cos"].map(|name| call(name, &x, &x, Mode::NONE));
    assert!(operations(&(&sin + &cos)) <= operations(&sin) + 7);
}

#[test]
fn a_slope_shares_nearly_everything_with_its_function() {
    let [x, _] = variables();
    let size = |names: &[&str]| {
        let calls = names.iter().map(|name| call(name, &x, &x, Mode::NONE));
        operations(&calls.reduce(|sum, term| sum + term).unwrap())
    };
    assert!(size(&["logistic", "logistic_slope"]) <= size(&["logistic"]) + 3);
    // The exponential is in a branch that only the far tails take.
    assert!(size(&["tanh", "tanh_slope"]) <= size(&["tanh"]) + size(&["exp"]) + 10);
}

#[test]
fn a_common_literal_exponent_takes_a_few_operations() {
    let [x, _] = variables();
    for (y, most) in [(2.0, 1), (3.0, 2), (-1.0, 1), (-2.0, 2), (0.5, 4)] {
        assert!(operations(&call("pow", &x, &x.like(y), Mode::NONE)) <= most, "x^{y}");
    }
}

#[test]
fn afn_shortens_every_polynomial() {
    let [x, y] = variables();
    for name in FUNCTIONS.iter().map(|function| function.operation.name()) {
        let size = |mode| operations(&call(name, &x, &y, mode));
        assert_eq!(size(Mode::AFN) < size(Mode::NONE), name != "hypot", "{name}");
    }
}

#[test]
fn nnan_and_ninf_drop_special_cases() {
    let [x, y] = variables();
    for name in ["log", "log1p", "pow", "hypot", "atanh", "erf_inv", "digamma"] {
        let size = |mode| operations(&call(name, &x, &y, mode));
        assert!(size(Mode::NNAN).max(size(Mode::NINF)) < size(Mode::NONE), "{name}");
    }
}
