//! The shape of the code for AArch64, which any host can list.

use tanjit_codegen::Isa;
use tanjit_expr::intrinsics::{call, fma};
use tanjit_expr::{
    DType, ForKind, Function, GlobalVar, PrimExpr, PrimType, Scalar, Stmt, Var, passes,
};

use crate::harness::*;
use crate::shape::{inner_loop, mnemonics, repeat};

#[test]
fn one_scalar_load_feeds_a_row_of_a_register_tile() {
    let lines = inner_loop(Isa::Neon, 3, |x, _| {
        let rows = [0, 1].map(|_| Var::mutable("row", PrimType::new(DType::F32, 8)));
        let add = repeat(|k| {
            Stmt::block((0..).zip(&rows).map(|(r, row)| {
                let (a, b) = (x[0].load([k + r * 1000]), x[1].load(run_of(k * 2, 8)));
                Stmt::assign(row, fma(a.broadcast(8), b, row))
            }))
        });
        let [first, second] = [0, 1].map(|r| Stmt::bind(&rows[r], 0.0));
        Stmt::block([first, second, add, Stmt::store(&x[2], run_of(0, 8), &rows[0] + &rows[1])])
    });
    let expected = "ldr add ldp fmla fmla add ldr fmla fmla add cmp b.lt";
    assert_eq!(mnemonics(&lines), expected, "{lines:#?}");
    assert_eq!(lines.iter().filter(|line| line.ends_with(".s[0]")).count(), 4, "{lines:#?}");
}

#[test]
fn the_scalars_of_a_packed_panel_are_the_lanes_of_one_load() {
    for (dtype, rows) in [(DType::F32, 4), (DType::F64, 2)] {
        // A store among the loads, or a use of another kind, keeps them apart.
        for (is_written, is_added) in [(false, false), (true, false), (false, true)] {
            let mut program = Program::default();
            let [a, b] = [1, 2].map(|seed| program.array(&Random(seed).scalars(dtype, 100)));
            let (k, sum) =
                (Var::new("k", DType::I64), Var::mutable("sum", PrimType::new(dtype, 4)));
            let element = |row: i64| [&k * rows + row];
            let column = b.load(run_of(&k * 7, 4));
            let add =
                |row| Stmt::assign(&sum, fma(a.load(element(row)).broadcast(4), &column, &sum));
            let mut step: Vec<_> = (0..rows).map(add).collect();
            if is_written {
                step.insert(1, Stmt::store(&a, element(1), 0.5));
            } else if is_added {
                step.push(Stmt::store(&b, [k.expr()], a.load(element(1)) + 1.0));
            }
            let body = Stmt::block([
                Stmt::bind(&sum, 0.0),
                Stmt::for_loop(&k, 0, 9, ForKind::Serial, Stmt::block(step)),
                program.observe("the sum".into(), sum.expr()),
            ]);
            let text = program.disassemble(body.clone(), Isa::Neon);
            assert_eq!(text.contains("[1]"), !is_written && !is_added, "{text}");
            assert!(text.contains("madd") && !text.contains("mul "), "{text}");
            program.check([body]);
        }
    }
}

#[test]
fn a_large_bound_is_kept_in_a_register() {
    let lines = inner_loop(Isa::Neon, 1, |x, _| {
        let i = Var::new("i", DType::I64);
        let body = Stmt::store(&x[0], [i.expr()], x[0].load([i.expr()]) * 3.0);
        Stmt::for_loop(&i, 0, 1_000_001, ForKind::Serial, body)
    });
    assert_eq!(mnemonics(&lines), "ldr fmul str add cmp b.lt", "{lines:#?}");
}

#[test]
fn halves_are_converted_and_widened_by_single_instructions() {
    let lines = inner_loop(Isa::Neon, 2, |x, _| {
        repeat(|i| {
            let halves = x[0].reinterpret(DType::F16, &[2]).load(run_of(i, 4));
            let doubles = halves.cast(DType::F32).cast(DType::F64);
            Stmt::store(&x[1].reinterpret(DType::F64, &[1]), run_of(i, 4), doubles)
        })
    });
    assert!(mnemonics(&lines).contains("ldr fcvtl fcvtl fcvtl2 stp"), "{lines:#?}");
}

/// Sums the columns of a matrix. With `is_changed`, a store parts its loads from their shuffles.
fn sum_of_columns(program: &mut Program, columns: usize, is_changed: bool) -> Stmt {
    let matrix = program.array(&Random(5).scalars(DType::F32, 4 * columns));
    let rows: Vec<_> = (0..columns).map(|_| Var::new("x", PrimType::new(DType::F32, 4))).collect();
    let mut body: Vec<_> =
        (0..).zip(&rows).map(|(k, row)| Stmt::bind(row, matrix.load(run_of(4 * k, 4)))).collect();
    body.extend(is_changed.then(|| Stmt::store(&matrix, [PrimExpr::index(5)], 7.0)));
    let column =
        |k| PrimExpr::shuffle(rows.iter().map(Var::expr), (k..4 * columns).step_by(columns));
    let sum = (0..columns).map(column).reduce(|a, b| a * 2.0 + b).unwrap();
    body.push(program.observe("the sum".into(), sum));
    Stmt::block(body)
}

#[test]
fn columns_are_one_load_unless_their_memory_has_changed() {
    for (columns, is_changed) in [(3, false), (3, true), (4, false), (4, true)] {
        let mut program = Program::default();
        let body = sum_of_columns(&mut program, columns, is_changed);
        let text = program.disassemble(body.clone(), Isa::Neon);
        assert_eq!(text.matches(&format!("ld{columns}")).count(), (!is_changed).into(), "{text}");
        program.check([body]);
    }
}

#[test]
fn columns_are_loaded_while_every_register_is_taken() {
    for columns in [3, 4] {
        let mut program = Program::default();
        let points = program.array(&Random(2).scalars(DType::F32, 64 * columns as usize));
        let [x, y, z] = [0, 1, columns - 1].map(|k| points.load([PrimExpr::ramp(k, columns, 64)]));
        let body = program.observe("the result".into(), (&x + &y) * &z - x * y);
        let rewritten = passes::interleave(&body, 16).unwrap();
        let text = program.disassemble(rewritten.clone(), Isa::Neon);
        assert_eq!(text.matches(&format!("ld{columns}")).count(), 16, "{text}");
        assert!(text.contains("str q"), "nothing is spilled in {text}");
        program.check_rewrite(body, rewritten);
    }
}

#[test]
fn two_columns_take_a_shuffle_each() {
    let lines = inner_loop(Isa::Neon, 2, |x, _| {
        let sum = repeat(|i| {
            let [re, im] = [0, 1].map(|k| x[0].load([PrimExpr::ramp(i * 8 + k, 2, 4)]));
            Stmt::store(&x[1], run_of(i * 4, 4), re + im)
        });
        passes::interleave(&sum, 16).unwrap()
    });
    assert!(mnemonics(&lines).contains("ldp uzp1 uzp2 fadd"), "{lines:#?}");
}

#[test]
fn a_function_saves_just_the_registers_of_its_caller_that_it_takes() {
    let listing = |values: i64| {
        let (mut program, global) = (Program::default(), GlobalVar::new("helper"));
        let body = Stmt::return_value(PrimExpr::int(DType::U64, 0));
        program.helpers.push(Function { global: global.clone(), params: Vec::new(), body });
        let floats = program.array(&[Scalar::from(0f32)]);
        let mut body = vec![Stmt::evaluate(call(global, []))];
        for array in [floats.clone(), floats.reinterpret(DType::I32, &[1])] {
            let vars: Vec<_> = (0..values).map(|_| Var::new("x", array.dtype())).collect();
            let at = |k: i64| [PrimExpr::index(k)];
            body.extend((0..).zip(&vars).map(|(k, var)| Stmt::bind(var, array.load(at(k)))));
            body.extend((1..).zip(&vars).map(|(k, var)| Stmt::store(&array, at(k), var)));
        }
        program.disassemble(Stmt::block(body), Isa::Neon)
    };
    let (small, large) = (listing(2), listing(50));
    assert!(!small.contains("d8") && !small.contains("x21"), "{small}");
    let integers = (19..29).step_by(2).map(|n| format!("p x{n}, x{}, [x29", n + 1));
    for pair in integers.chain((8..16).step_by(2).map(|n| format!("p d{n}, d{}, [x29", n + 1))) {
        assert!(large.contains(&format!("st{pair}")) && large.contains(&format!("ld{pair}")));
    }
    assert!(
        large.contains(" w28") && !large.contains(" w18") && !large.contains(" x18"),
        "{large}"
    );
}
