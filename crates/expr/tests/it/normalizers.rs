//! The math plugin's rewrites: that each fires under its flags, and that none changes a value.

use std::collections::{HashMap, HashSet};

use tanjit_expr::passes::{contract, expand_math, lower_complex, lower_narrow};
use tanjit_expr::{DType, Evaluator, Expr, Lanes, Mode, Op, PrimExpr, PrimType, Scalar, Var};
use tanjit_expr::{intrinsics, math};
use tanjit_math::BinaryOp::{self, *};
use tanjit_math::{Complex64, FloatFormat, Predicate, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operation {
    Arithmetic(BinaryOp),
    Comparison(Predicate),
}

impl Operation {
    fn build(self, a: &PrimExpr, b: &PrimExpr, mode: Mode) -> PrimExpr {
        match self {
            Self::Arithmetic(op) => math::binary(op, a, b, mode).unwrap(),
            Self::Comparison(predicate) => math::compare(predicate, a, b, mode).unwrap(),
        }
    }

    fn eval(self, a: Scalar, b: Scalar) -> Scalar {
        match self {
            Self::Arithmetic(op) => op.eval(a, b),
            Self::Comparison(predicate) => predicate.eval(a, b),
        }
    }
}

/// The structure of an expression without its modes, which the evaluator ignores.
fn outline(expr: &Expr) -> String {
    let head = match (expr.as_literal(), expr.as_var(), expr.as_call()) {
        (Some(value), ..) => return value.to_bits().to_string(),
        (_, Some(var), _) => var.name().to_owned(),
        (.., Some(call)) => call.op.to_string(),
        _ => format!("{:?}", expr.kind().name()),
    };
    expr.children().fold(head + "(", |text, child| text + &outline(child) + ",") + ")"
}

/// Checks `op` in every mode on two operands whose lanes `evaluator` knows.
fn prove(op: Operation, a: &PrimExpr, b: &PrimExpr, evaluator: &mut Evaluator) {
    let (left, right) = (evaluator.eval(a).unwrap(), evaluator.eval(b).unwrap());
    let exact: Vec<_> = left.iter().zip(&right).map(|(&x, &y)| [x, y, op.eval(x, y)]).collect();
    let mut differences: HashMap<String, Vec<([Scalar; 3], Scalar)>> = HashMap::new();
    let mut proved = HashSet::new();
    for mode in Mode::all() {
        if op == Operation::Arithmetic(Div) && mode.contains(Mode::ARCP) {
            continue;
        }
        let built = op.build(a, b, mode);
        let shape = outline(&built);
        if !proved.insert((shape.clone(), mode & (Mode::FINITE | Mode::NSZ))) {
            continue;
        }
        let differences = differences.entry(shape).or_insert_with(|| {
            let found = exact.iter().copied().zip(evaluator.eval(&built).unwrap());
            found.filter(|([.., z], found)| z != found && !(z.is_nan() && found.is_nan())).collect()
        });
        for (case, found) in differences {
            let excused = mode.contains(Mode::NNAN) && case.iter().any(|x| x.is_nan())
                || mode.contains(Mode::NINF) && case.iter().any(|x| x.to_f64().is_infinite())
                || mode.contains(Mode::NSZ) && case[2].is_zero() && found.is_zero();
            assert!(excused, "{op:?} under {mode} became {built}: {case:?} against {found}");
        }
    }
}

#[test]
fn every_rewrite_keeps_every_permitted_value_of_a_tiny_format() {
    let dtype = DType::Float(FloatFormat::new(3, 3).unwrap());
    let value = |bits: u128| Scalar::from_bits(dtype, bits);
    let mut evaluator = Evaluator::default();
    let mut variable = |name, lanes: Lanes| {
        let var = Var::new(name, PrimType::new(dtype, lanes.len()));
        evaluator.bind(&var, lanes).unwrap();
        var.expr()
    };
    let x = variable("x", (0..128).map(value).collect());
    let rows = variable("rows", (0..128 * 128).map(|k| value(k / 128)).collect());
    let columns = variable("columns", (0..128 * 128).map(|k| value(k % 128)).collect());

    let arithmetic = [Add, Sub, Mul, Div, Rem, Min, Max].map(Operation::Arithmetic);
    for op in arithmetic.into_iter().chain(Predicate::ALL.map(Operation::Comparison)) {
        prove(op, &x, &x, &mut evaluator);
        prove(op, &rows, &columns, &mut evaluator);
        // A comparison does not look at the value of a literal, so a few stand for all.
        let step = if arithmetic.contains(&op) { 1 } else { 30 };
        for literal in (0..128).step_by(step).map(|bits| x.like(value(bits))) {
            prove(op, &literal, &x, &mut evaluator);
            prove(op, &x, &literal, &mut evaluator);
        }
    }
}

#[test]
fn each_rewrite_fires_exactly_under_its_flags() {
    use Operation::{Arithmetic as A, Comparison as C};
    let [a, b] = ["a", "b"].map(|name| Var::new(name, DType::F32).expr());
    let [zero, minus_zero, one, two, three] = [0.0, -0.0, 1.0, 2.0, 3.0].map(|x| a.like(x));
    let strict = |op: Operation, a, b| op.build(a, b, Mode::NONE);
    let (nothing, nnan) = (Mode::NONE, Mode::NNAN);
    let rows = [
        (A(Mul), &b, &one, nothing, b.clone()),
        (A(Div), &a, &one, nothing, a.clone()),
        (A(Sub), &a, &zero, nothing, a.clone()),
        (A(Add), &minus_zero, &b, nothing, b.clone()),
        (A(Add), &a, &a, nothing, 2.0 * &a),
        (A(Add), &a, &three, nothing, 3.0 + &a),
        (A(Div), &a, &two, nothing, 0.5 * &a),
        (C(Predicate::False), &a, &b, nothing, PrimExpr::bool(false)),
        (C(Predicate::True), &a, &b, nothing, PrimExpr::bool(true)),
        (A(Add), &zero, &b, Mode::NSZ, b.clone()),
        (A(Sub), &a, &a, nnan, zero.clone()),
        (A(Div), &a, &a, nnan, one.clone()),
        (A(Rem), &zero, &b, nnan, zero.clone()),
        (A(Min), &a, &b, nnan, strict(A(FMin), &a, &b)),
        (A(Max), &a, &b, nnan, strict(A(FMax), &a, &b)),
        (C(Predicate::Ult), &a, &b, nnan, a.lt(&b)),
        (C(Predicate::Ne), &a, &b, nnan, a.not_equals(&b)),
        (C(Predicate::Unordered), &a, &b, nnan, PrimExpr::bool(false)),
        (A(Mul), &zero, &b, nnan | Mode::NSZ, zero.clone()),
        (A(Div), &zero, &b, nnan | Mode::NSZ, zero.clone()),
        (A(Div), &a, &three, Mode::ARCP, (1.0 / 3.0) * &a),
        (A(Div), &a, &b, Mode::ARCP, 1.0 / &b * &a),
    ];
    for (op, x, y, needs, expected) in rows {
        for mode in Mode::all() {
            let fired = outline(&op.build(x, y, mode)) == outline(&expected);
            assert_eq!(fired, mode.contains(needs), "{op:?}({x}, {y}) under {mode}");
        }
    }
    assert!(math::convert(&a, DType::F32, nothing).unwrap().same_as(&a));
}

#[test]
fn a_rewrite_across_operations_needs_its_flag_on_all() {
    let [a, b] = ["a", "b"].map(|name| Var::new(name, DType::F64).expr());
    for flagged in 0..8 {
        let mode =
            |k: u8, flag| if flagged >> k & 1 == 1 { flag } else { Mode::FAST.without(flag) };
        for (op, expected) in [(Add, 8.0 + (&a + &b)), (Mul, 15.0 * (&a * &b))] {
            let build = |x, y, k| math::binary(op, x, y, mode(k, Mode::REASSOC)).unwrap();
            let (three, five) = (a.like(3.0), a.like(5.0));
            let (left, right) = (build(&a, &three, 0), build(&five, &b, 1));
            assert_eq!(outline(&build(&left, &right, 2)) == outline(&expected), flagged == 7);
        }
        let product = math::binary(Mul, &a, &b, mode(0, Mode::CONTRACT)).unwrap();
        for (op, x, y, expected) in [
            (Add, &product, &a, intrinsics::fma(&a, &b, &a)),
            (Sub, &product, &a, intrinsics::fma(&a, &b, -&a)),
            (Sub, &a, &product, intrinsics::fma(-&a, &b, &a)),
            (Sub, &a, &-&product, intrinsics::fma(&a, &b, &a)),
        ] {
            let sum = math::binary(op, x, y, mode(1, Mode::CONTRACT)).unwrap();
            assert_eq!(contract(&sum).unwrap(), if flagged & 3 == 3 { expected } else { sum });
        }
        let build = |op, x: &_, y: &_, k| {
            math::binary(op, x, y, mode(k, Mode::REASSOC) | Mode::CONTRACT).unwrap()
        };
        let pair = build(Sub, &build(Mul, &a, &a, 2), &build(Mul, &a, &b, 2), 0);
        let chained = intrinsics::fma(-&a, &b, intrinsics::fma(&a, &a, &b));
        assert_eq!(contract(&build(Add, &b, &pair, 1)).unwrap() == chained, flagged & 3 == 3);
    }
}

#[test]
fn a_dropped_operand_keeps_its_effect() {
    let effect = intrinsics::call(PrimExpr::int(DType::U64, 8), []).cast(DType::F32);
    let product = math::binary(Mul, &effect.like(0.0), &effect, Mode::FAST).unwrap();
    let calls = std::cell::Cell::new(0);
    let mut evaluator = Evaluator::default();
    evaluator.define_host(8, |_, _| Ok(calls.replace(calls.get() + 1)));
    assert_eq!((evaluator.eval(&product).unwrap()[0], calls.get()), (0.0f32.into(), 1));
}

#[test]
fn folding_gives_the_bits_of_the_kernel() {
    for dtype in [DType::BF16, DType::PXR24, DType::F32, DType::F64, DType::C64, DType::I8] {
        for op in UnaryOp::ALL.iter().copied().filter(|op| op.accepts(dtype)) {
            for value in
                [0.3, -1.7, 2.9].map(|x| Scalar::from_complex(dtype, Complex64::new(x, 0.4)))
            {
                let folded =
                    math::unary(op, &value.into(), Mode::NONE).unwrap().as_literal().unwrap();
                let hidden = PrimExpr::select(PrimExpr::bool(true), value, value);
                let call = lower_complex(&math::unary(op, &hidden, Mode::NONE).unwrap()).unwrap();
                let kernel = expand_math(&lower_narrow(&call).unwrap()).unwrap();
                let computed = Evaluator::default().eval(&kernel).unwrap()[0].cast(folded.dtype());
                assert!(
                    folded == computed || folded.is_nan() && computed.is_nan(),
                    "{op}({value:?})"
                );
            }
        }
    }
}

#[test]
fn operations_are_registered_and_checked() {
    let [x, i] = [DType::F32, DType::I32].map(|dtype| Var::new("x", dtype).expr());
    let named = |name| Op::get(name).unwrap();
    assert_eq!(named("math.cmp.l").call_prim([&x, &x], Mode::NONE).unwrap(), x.lt(&x));
    let error = |name, args: &[&PrimExpr]| {
        named(name).call(args.iter().copied(), Mode::NONE).unwrap_err().to_string()
    };
    assert_eq!(error("math.exp", &[&i]), "math.exp is not defined on i32");
    assert_eq!(
        error("math.add", &[&x, &i]),
        "math.add expects 2 numbers of one type, found (f32, i32)"
    );
}

#[test]
fn a_literal_gives_a_mode() {
    assert_eq!(math::mode_of(&PrimExpr::index(3)), Ok(Mode::FINITE));
    for bad in [PrimExpr::index(128), PrimExpr::index(-1), PrimExpr::float(DType::F32, 3.0)] {
        assert!(math::mode_of(&bad).is_err());
    }
}
