//! What `simplify` makes of indices, and that it keeps their values out to the ends of an i64.

use tanjit_expr::passes::{simplify, vectorize};
use tanjit_expr::testing::{Generator, Options};
use tanjit_expr::*;

use crate::common::*;

/// Two loops around a `Store` of `value` to its own element of a buffer at `p`.
fn nest([i, j]: &[Var; 2], first: i64, value: PrimExpr, kind: ForKind, p: &Var) -> Stmt {
    let out = Buffer::new("out", DType::I64, &[5, 6], p, 0);
    let store = Stmt::store(&out, [i - first, j.expr()], value);
    Stmt::for_loop(i, first, first + 5, ForKind::Serial, Stmt::for_loop(j, 0, 6, kind, store))
}

#[test]
fn the_divisions_of_a_reshape_cancel() {
    let (vars, p) = (index_vars(["i", "j"]), Var::new("p", DType::U64));
    let (i, j) = (vars[0].expr(), vars[1].expr());
    let flat = &i * 6 + &j;
    for (value, expected) in [
        (flat.floor_div(6), "i"),
        (&flat % 6, "j"),
        (&flat / 12, "floor_div(i, 2)"),
        (flat.floor_div(4) * 4 + flat.floor_mod(4), "i * 6 + j"),
        (flat.max(0).min(29), "i * 6 + j"),
        // Below zero, rounding toward zero is not rounding down.
        ((&j - 1) / 6, "(j + -1) / 6"),
    ] {
        let text = one_line(&simplify(&nest(&vars, 0, value, ForKind::Serial, &p)).unwrap());
        assert!(text.contains(&format!("out[i, j] = {expected} |")), "{text}");
    }
}

/// Random index arithmetic on two variables.
fn random_index(random: &mut Generator, vars: &[Var; 2], depth: u32) -> PrimExpr {
    const LARGE: [i64; 7] = [1 << 31, -(1 << 31), 1 << 32, 1 << 62, 3 << 61, i64::MAX, i64::MIN];
    let mut below = |bound: usize| random.scalar(DType::U8).to_i64() as usize % bound;
    let constant = if below(4) == 3 { LARGE[below(7)] } else { [1, 2, 3, 4, 6, 12, -1][below(7)] };
    let choice = below(18);
    if depth == 0 {
        return vars[choice % 2].expr();
    }
    let [a, b] = [depth - 1, depth / 2].map(|depth| random_index(random, vars, depth));
    match choice {
        0 => a * constant + b,
        1 => a.floor_div(constant),
        2 => a.floor_mod(constant),
        3 => a - b + constant,
        4 => a / constant,
        5 => a % constant,
        6 => a.floor_div(constant) * constant + a.floor_mod(constant),
        7 => a.min(constant),
        8 => a.cast(DType::I32).cast(DType::I64),
        9 => a.cast(DType::U32).cast(DType::I64),
        10 => a.max(b),
        11 => (a.cast(DType::I32) * constant - b.cast(DType::I32)).cast(DType::I64),
        12 => PrimExpr::select(a.le(constant), &a + constant, &a),
        13 => (a & constant) >> 1,
        14 => a.cast(DType::U32).cast(DType::I64) - b,
        15 => a.cast(DType::I16).cast(DType::I64).min(constant) * 3,
        _ => PrimExpr::select(a.lt(constant), a, b),
    }
}

#[test]
fn indices_keep_their_values_where_they_wrap() {
    let (vars, p) = (index_vars(["i", "j"]), Var::new("p", DType::U64));
    let run = |stmt: &Stmt| {
        let mut evaluator = Evaluator::default();
        let address = evaluator.memory.allocate([0; 8 * 30]);
        evaluator.bind(&p, [address]).unwrap();
        evaluator.run(stmt).unwrap();
        evaluator.memory.values(address, DType::I64, 30).unwrap()
    };
    for seed in seeds() {
        let mut random = Generator::new(seed, Options::lowered());
        for first in [0, -3, (1 << 31) - 3, -(1 << 31) - 2, i64::MAX - 5, i64::MIN] {
            let value = random_index(&mut random, &vars, 4);
            let original = nest(&vars, first, value, ForKind::Vectorized(4), &p);
            let simple = simplify(&original).unwrap();
            let expected = run(&original);
            for result in [vectorize(&simple).unwrap(), simple] {
                assert_eq!(run(&result), expected, "{original}became\n{result}");
            }
        }
    }
}

/// The text of the vector code for `a[i] = value`, with `k` in `0..64`.
fn vectorized(value: impl Fn(&Buffer, &Var, &Var) -> PrimExpr) -> String {
    let ([a, b], [i, k]) = (buffers(["a", "b"]), index_vars(["i", "k"]));
    let store = Stmt::store(&a, [i.expr()], value(&b, &i, &k));
    let row = Stmt::for_loop(&i, 0, 64, ForKind::Vectorized(4), store);
    one_line(&vectorize(&Stmt::for_loop(&k, 0, 64, ForKind::Serial, row)).unwrap())
}

#[test]
fn a_clamped_i32_stays_narrow_in_vectors() {
    let text = vectorized(|b, i, k| {
        let index = b.load([i.expr()]).cast(DType::I32).cast(DType::I64);
        b.load([index.max(0).min(7) * 8 + k / 8])
    });
    assert!(text.contains("= b[i64(min(max(i32("), "{text}");
}

#[test]
fn a_load_that_may_lie_far_outside_its_buffer_is_skipped_there() {
    let shifted = |by: fn(&Var) -> PrimExpr| {
        vectorized(|b, i, k| intrinsics::if_then_else(i.expr().ge(by(k)), b.load([i - by(k)]), 0.0))
    };
    assert!(shifted(Var::expr).contains("any("));
    assert!(!shifted(|_| index(1)).contains("any("));
}

#[test]
fn the_digits_of_an_index_in_pieces_come_together_again() {
    use tanjit_expr::passes::{Linear, Ranges};
    use tanjit_expr::{DType, PrimExpr, Var};

    let (piece, within) = (Var::new("piece", DType::I64), Var::new("within", DType::I64));
    let mut ranges = Ranges::default();
    ranges.assume(&piece, 0..=5);
    ranges.assume(&within, 0..=47);
    let simple = |index: PrimExpr| ranges.simplify_root(&index).unwrap_or(index);
    let flat = &piece * 48 + &within;
    let digits =
        [simple(flat.floor_div(96)), simple(flat.floor_div(32).floor_mod(3)), flat.floor_mod(32)];
    let mut address = Linear::of(&(&digits[0] * 96 + &digits[1] * 32 + &digits[2]));
    ranges.recombine(&mut address);
    assert_eq!(
        (address.factor(&piece.expr()), address.factor(&within.expr()), address.terms().len()),
        (48, 1, 2)
    );
}
