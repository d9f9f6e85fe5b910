//! One row for each of the 44 kinds: built, printed, compared, hashed, evaluated and mutated.

use tanjit_expr::UnchangedOr::{Changed, Unchanged};
use tanjit_expr::*;

use crate::common::{assert_valid, hash_of, index};

struct Symbols {
    x: [Var; 2],
    globals: [GlobalVar; 2],
    table: Buffer,
}

/// A node of `kind` that depends on `n`, with its text and its lanes for `n` = 7.
fn row(kind: ExprKind, n: i64, s: &Symbols) -> (Expr, &'static str, &'static [f64]) {
    let (k, pick) = (index(n), usize::from(n != 7));
    let (nan, truth) = (PrimExpr::float(DType::F32, f64::NAN), k.equals(7));
    let pair = Expr::tuple([Expr::string("s"), k.clone().into()]);
    let prim = |expr: PrimExpr, text, lanes: &'static [f64]| (Expr::from(expr), text, lanes);
    match kind {
        ExprKind::OpaqueExpr => (Expr::opaque(n), "opaque(7)", &[]),
        ExprKind::Tuple => (pair, "(\"s\", 7)", &[]),
        ExprKind::TupleGetItem => (Expr::tuple_get_item(pair, 1).unwrap(), "(\"s\", 7).1", &[7.0]),
        ExprKind::TensorRegion => {
            (Expr::tensor_region(s.table.clone(), [index(1)], [k]).unwrap(), "t[1 +: 7]", &[])
        }
        ExprKind::Var => (s.x[pick].clone().into(), "x", &[5.0]),
        ExprKind::GlobalVar => (s.globals[pick].clone().into(), "@f", &[]),
        ExprKind::Call => prim(intrinsics::popcount(k), "popcount(7)", &[3.0]),
        ExprKind::GenericConst => {
            (Expr::generic_const(DType::U8, [1, n as u8]).unwrap(), "table<u8[2]>", &[])
        }
        ExprKind::DataTypeImm => (Expr::data_type([DType::F16, DType::I8][pick]), "f16", &[]),
        ExprKind::Op => (Expr::op(Intrinsic::ALL[pick].op()), "op(fma)", &[]),
        ExprKind::StringImm => (Expr::string(format!("a\"{n}")), "\"a\\\"7\"", &[]),
        ExprKind::TensorLoad => prim(s.table.load([k]), "t[7]", &[49.0]),
        ExprKind::IntImm => prim(PrimExpr::int(DType::U8, n), "7u8", &[7.0]),
        ExprKind::FloatImm => prim(PrimExpr::float(DType::F32, n as f64 / 2.0), "3.5f32", &[3.5]),
        ExprKind::Cast => prim((k * 40).cast(DType::I8), "i8(7 * 40)", &[24.0]),
        ExprKind::Add => prim(k + 2, "7 + 2", &[9.0]),
        ExprKind::Sub => prim(1 - (k - 2), "1 - (7 - 2)", &[-4.0]),
        ExprKind::Mul => prim((k + 1) * 2, "(7 + 1) * 2", &[16.0]),
        ExprKind::Div => prim(k / -2, "7 / -2", &[-3.0]),
        ExprKind::Mod => prim(k % -2, "7 % -2", &[1.0]),
        ExprKind::FloorDiv => prim(k.floor_div(-2), "floor_div(7, -2)", &[-4.0]),
        ExprKind::FloorMod => prim(k.floor_mod(-2), "floor_mod(7, -2)", &[-1.0]),
        ExprKind::Min => prim(k.min(2), "min(7, 2)", &[2.0]),
        ExprKind::Max => prim(k.max(2), "max(7, 2)", &[7.0]),
        ExprKind::LShift => prim(k << 2, "7 << 2", &[28.0]),
        ExprKind::RShift => prim(-512 >> k, "-512 >> 7", &[-4.0]),
        ExprKind::BitwiseAnd => prim(k & 12, "7 & 12", &[4.0]),
        ExprKind::BitwiseOr => prim(k | 12, "7 | 12", &[15.0]),
        ExprKind::BitwiseXor => prim(k ^ 12, "7 ^ 12", &[11.0]),
        ExprKind::BitwiseNot => prim(!k, "~7", &[-8.0]),
        ExprKind::Eq => prim(truth, "7 == 7", &[1.0]),
        ExprKind::Ne => prim(nan.not_equals(n), "NaNf32 != 7.0f32", &[1.0]),
        ExprKind::Lt => prim(k.lt(7), "7 < 7", &[0.0]),
        ExprKind::Le => prim(k.le(7), "7 <= 7", &[1.0]),
        ExprKind::Gt => prim(k.gt(6), "7 > 6", &[1.0]),
        ExprKind::Ge => prim(nan.ge(n), "NaNf32 >= 7.0f32", &[0.0]),
        ExprKind::And => prim(truth & PrimExpr::bool(false), "7 == 7 && false", &[0.0]),
        ExprKind::Or => prim(truth | PrimExpr::bool(false), "7 == 7 || false", &[1.0]),
        ExprKind::Not => prim(!truth, "!(7 == 7)", &[0.0]),
        ExprKind::Select => prim(PrimExpr::select(truth, 1, 2), "select(7 == 7, 1, 2)", &[1.0]),
        ExprKind::Let => {
            let y = Var::new("y", DType::I64);
            prim(PrimExpr::let_in(&y, k, &y * &y), "let y = 7 in y * y", &[49.0])
        }
        ExprKind::Ramp => prim(PrimExpr::ramp(k, -2, 3), "ramp(7, -2, 3)", &[7.0, 5.0, 3.0]),
        ExprKind::Broadcast => prim(k.broadcast(2), "broadcast(7, 2)", &[7.0, 7.0]),
        ExprKind::Shuffle => prim(
            PrimExpr::shuffle([PrimExpr::ramp(0, 1, 2), k], [2, 0, 1]),
            "shuffle(ramp(0, 1, 2), 7, [2, 0, 1])",
            &[7.0, 0.0, 1.0],
        ),
        _ => panic!("{kind:?} needs a row"),
    }
}

fn symbols() -> Symbols {
    Symbols {
        x: [(); 2].map(|()| Var::new("x", DType::I64)),
        globals: [(); 2].map(|()| GlobalVar::new("f")),
        table: Buffer::table("t", DType::U8, (0..9).map(|k| k * k).collect::<Vec<u8>>()).unwrap(),
    }
}

#[test]
fn every_kind_is_built_printed_compared_and_hashed() {
    assert_eq!(ExprKind::ALL.len(), 44);
    let s = symbols();
    for &kind in ExprKind::ALL {
        let [(expr, text, _), (twin, ..), (other, ..)] = [7, 7, 8].map(|n| row(kind, n, &s));
        assert_eq!(expr.kind().name(), Some(kind));
        assert_eq!(expr.to_string(), text);
        assert!(expr == twin && hash_of(&expr) == hash_of(&twin), "{kind:?}");
        assert!(expr != other && hash_of(&expr) != hash_of(&other), "{kind:?}");
        let equals = ExprKind::ALL.iter().filter(|&&kind| row(kind, 7, &s).0 == expr);
        assert_eq!(equals.count(), 1, "{kind:?}");
    }
}

#[test]
fn every_primitive_kind_is_evaluated() {
    let s = symbols();
    let mut evaluator = Evaluator::default();
    evaluator.bind(&s.x[0], [5i64]).unwrap();
    let mut evaluated = 0;
    for &kind in ExprKind::ALL {
        let (expr, _, expected) = row(kind, 7, &s);
        let Some(expr) = expr.as_prim() else { continue };
        let lanes = evaluator.eval(expr).unwrap();
        assert!(lanes.iter().all(|lane| lane.dtype() == expr.dtype()), "{kind:?}");
        assert_eq!(lanes.iter().map(|lane| lane.to_f64()).collect::<Vec<_>>(), expected, "{expr}");
        evaluated += 1;
    }
    // The 33, and a `Var`, a `Call` and a `TupleGetItem` of primitive type.
    assert_eq!(evaluated, 36);
}

#[test]
fn every_kind_with_children_is_mutated_structurally() {
    let s = symbols();
    for &kind in ExprKind::ALL {
        for mode in [InplaceMode::Disallow, InplaceMode::Allow] {
            let [mut expr, expected] = [8, 9].map(|n| row(kind, n, &s).0);
            let mut pass = Hooks::default();
            assert_eq!(pass.apply(&mut expr, mode).unwrap(), expr.height() > 0, "{kind:?}");
            assert_eq!(pass.called.first(), Some(&kind));
            assert!(expr.height() == 0 || expr == expected, "{expr} is not {expected}");
            assert_valid(&expr);
        }
    }
}

/// Records which hooks run, and below the root turns each 8 into 9.
#[derive(Default)]
struct Hooks {
    state: MutatorState,
    called: Vec<ExprKind>,
}

macro_rules! hooks {
    ($($part:ty => $result:ty: $($hook:ident $kind:ident),*;)*) => {$($(
        fn $hook(&mut self, node: &mut Node<'_, $part>) -> Mutated<$result> {
            self.called.push(ExprKind::$kind);
            self.mutate_children(node)
        }
    )*)*};
}

impl ExprMutator for Hooks {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        let is_root = self.called.is_empty();
        let nine = match node.as_literal() {
            Some(value) if !is_root && value.to_f64() == 8.0 && node.height() == 0 => {
                Changed(PrimExpr::int(value.dtype(), 9).into())
            }
            _ => Unchanged,
        };
        Ok(nine.or(self.dispatch(node)?))
    }

    hooks! {
        OpaqueExpr => Expr: mutate_opaque OpaqueExpr;
        Tuple => Expr: mutate_tuple Tuple;
        TupleGetItem => Expr: mutate_tuple_get_item TupleGetItem;
        TensorRegion => Expr: mutate_tensor_region TensorRegion;
        Var => Expr: mutate_var Var;
        GlobalVar => Expr: mutate_global_var GlobalVar;
        Call => Expr: mutate_call Call;
        GenericConst => Expr: mutate_generic_const GenericConst;
        DType => Expr: mutate_data_type_imm DataTypeImm;
        Op => Expr: mutate_op Op;
        str => Expr: mutate_string_imm StringImm;
        TensorLoad => PrimExpr: mutate_tensor_load TensorLoad;
        Scalar => PrimExpr: mutate_int_imm IntImm, mutate_float_imm FloatImm;
        Cast => PrimExpr: mutate_cast Cast;
        Unary => PrimExpr: mutate_not Not, mutate_bitwise_not BitwiseNot;
        Select => PrimExpr: mutate_select Select;
        Let => PrimExpr: mutate_let Let;
        Ramp => PrimExpr: mutate_ramp Ramp;
        Broadcast => PrimExpr: mutate_broadcast Broadcast;
        Shuffle => PrimExpr: mutate_shuffle Shuffle;
        Binary => PrimExpr: mutate_add Add, mutate_sub Sub, mutate_mul Mul, mutate_div Div,
            mutate_mod Mod, mutate_floor_div FloorDiv, mutate_floor_mod FloorMod, mutate_min Min,
            mutate_max Max, mutate_lshift LShift, mutate_rshift RShift,
            mutate_bitwise_and BitwiseAnd, mutate_bitwise_or BitwiseOr,
            mutate_bitwise_xor BitwiseXor, mutate_eq Eq, mutate_ne Ne, mutate_lt Lt, mutate_le Le,
            mutate_gt Gt, mutate_ge Ge, mutate_and And, mutate_or Or;
    }
}

#[test]
fn equality_ignores_the_choice_of_a_bound_variable_only() {
    let [x, y, z] = crate::common::index_vars(["x", "y", "z"]);
    let bind = |var, body| PrimExpr::let_in(var, 1, body);
    assert_eq!(bind(&x, &x + &z), bind(&y, &y + &z));
    assert_eq!(hash_of(&bind(&x, &x + &z)), hash_of(&bind(&y, &y + &z)));
    assert_ne!(bind(&x, &x + &z), bind(&y, &z + &y));
    assert_eq!(bind(&x, bind(&y, &x - &y)), bind(&y, bind(&x, &y - &x)));
    // The same body, but `x` is free on one side.
    let body = &x + &z;
    assert_ne!(bind(&x, body.clone()), bind(&y, body));
}

#[test]
fn literals_and_modes_are_compared_exactly() {
    let float = |value| PrimExpr::float(DType::F32, value);
    assert_ne!(float(0.0), float(-0.0));
    assert_eq!(float(f64::NAN), float(f64::NAN));
    let add = |x: PrimExpr, mode| PrimExpr::binary(BinaryKind::Add, x.clone(), x, mode).unwrap();
    assert_ne!(add(float(1.0), Mode::NSZ), add(float(1.0), Mode::NONE));
    assert_eq!(add(index(1), Mode::NSZ), add(index(1), Mode::NONE));
    assert_eq!(add(float(1.0), Mode::NSZ).to_string(), "1.0f32 +{nsz} 1.0f32");
}

#[test]
fn printing_tells_names_apart_and_labels_shared_nodes() {
    let [a, b, odd] = crate::common::index_vars(["i", "i", "x\n}"]);
    assert_eq!((&a + &b * &a + &odd).to_string(), "i + i_1 * i + \"x\\n}\"");
    let shared = ((&a + 1) * 2) >> 3;
    assert_eq!((&shared * &shared).to_string(), "#1=((i + 1) * 2 >> 3) * #1");
}
