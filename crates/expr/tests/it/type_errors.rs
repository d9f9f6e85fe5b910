//! Each constructor refuses operands that do not fit, and says why.

use tanjit_expr::*;

use crate::common::{buffers, index};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Type, message));
}

#[test]
fn expressions() {
    use PrimExpr as P;
    let (i, x, yes) = (|| index(1), || P::float(DType::F32, 1.0), || P::bool(true));
    let binary = |kind, a, b| P::binary(kind, a, b, Mode::NONE);
    let [a] = buffers(["a"]);
    refused(
        binary(BinaryKind::Add, i(), x()),
        "Add expects operands of one type, found i64 and f32",
    );
    refused(
        binary(BinaryKind::Lt, i().broadcast(2), i().broadcast(4)),
        "Lt expects operands of one type, found i64x2 and i64x4",
    );
    refused(binary(BinaryKind::LShift, x(), x()), "LShift is not defined on f32");
    refused(binary(BinaryKind::And, i(), i()), "And is not defined on i64");
    refused(binary(BinaryKind::Mul, yes(), yes()), "Mul is not defined on bool");
    refused(P::try_not(i()), "Not expects bool, found i64");
    refused(P::try_bitwise_not(x()), "BitwiseNot expects an integer or bool, found f32");
    refused(
        P::try_select(i(), x(), x()),
        "Select expects a bool and two values of one dtype, found i64, f32 and f32",
    );
    refused(
        P::try_let(Var::new("v", DType::F32), i(), i()),
        "v is of type f32, but its value is of type i64",
    );
    refused(
        P::try_ramp(x(), x(), 4),
        "Ramp expects two scalar integers of one dtype, found f32 and f32",
    );
    refused(P::try_ramp(i(), i(), 0), "a vector needs at least one lane, found i64x0");
    refused(P::try_broadcast(i().broadcast(2), 4), "Broadcast expects a scalar, found i64x2");
    refused(P::try_shuffle([i(), i()], [2]), "Shuffle expects lanes below 2, found 2");
    refused(P::try_shuffle([i(), x()], [0]), "Shuffle expects one dtype, found i64 and f32");
    refused(P::try_load(a.clone(), [i(), i()], None), "a has 1 axes, but 2 indices were given");
    refused(
        P::try_load(a.clone(), [x()], None),
        "an index of a must be an i64, scalar or with the lanes of the access, found f32",
    );
    refused(P::try_load(a.clone(), [i()], Some(i())), "a mask must be bool, found i64");
    refused(
        P::try_load(a.with_base(x()), [i()], None),
        "the base of a must be a u64 or a table, found f32",
    );
    refused(
        Expr::tensor_region(a, [i()], []),
        "TensorRegion expects 1 starts and extents, found 1 and 0",
    );
    refused(
        Expr::tuple_get_item(Expr::tuple([i().into()]), 1),
        "TupleGetItem expects a tuple with a field 1, found (i64)",
    );
    refused(Expr::generic_const(DType::F32, [0; 6]), "a table of f32 needs 4 bytes each, found 6");
    refused(
        Intrinsic::Fma.op().call([x(), x(), i()], Mode::NONE),
        "fma expects three floats of one type, found (f32, f32, i64)",
    );
    refused(P::try_from(Expr::string("s")), "expected a scalar or a vector, found a string");
}

#[test]
fn every_intrinsic_checks_its_arguments() {
    for intrinsic in Intrinsic::ALL {
        assert_eq!(Op::get(intrinsic.op().name()), Some(intrinsic.op()));
        for count in 0..6 {
            let error = intrinsic.op().call(vec![Expr::string(""); count], Mode::NONE).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Type);
        }
    }
}

#[test]
fn statements() {
    let (v, [a]) = (Var::new("v", DType::I64), buffers(["a"]));
    let store = |buffer, value| Store::new(buffer, [index(0)], value, None);
    refused(
        Stmt::new(StmtKind::Assign(Assign { vars: vec![v.clone()], values: vec![index(1)] })),
        "v is immutable; declare it with Var::mutable to write it",
    );
    refused(Stmt::new(StmtKind::Store(store(a, index(1)))), "a holds f32, found i64");
    refused(
        Stmt::new(StmtKind::Store(store(
            Buffer::table("t", DType::I64, [0; 8]).unwrap(),
            index(1),
        ))),
        "t is a constant table and cannot be stored to",
    );
    let (start, end, body) = (index(0), index(1), Stmt::block([]));
    refused(
        Stmt::new(StmtKind::For(For::new(v, start, end, 0, body))),
        "the step of the loop over v must not be 0",
    );
    refused(Stmt::new(StmtKind::Return(index(0))), "a returned value must be u64, found i64");
}

#[test]
#[should_panic(expected = "Mul expects operands of one type, found i64 and f64")]
fn a_float_is_not_rounded_to_fit_an_integer() {
    let _ = index(4) * 0.5;
}
