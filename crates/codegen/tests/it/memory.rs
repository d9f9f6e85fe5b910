//! Loads and stores of every element size and pattern. Each array lies against a guard page.

use tanjit_expr::{Buffer, DType, ForKind, PrimExpr, Scalar, Stmt, Var};

use crate::harness::*;

const SIZES: [DType; 7] =
    [DType::BOOL, DType::I8, DType::U16, DType::I32, DType::F32, DType::U64, DType::F64];

/// Checks a load and a store at the indices that `access` gives for each lane count, with their
/// mask and the length of an array that just holds the lanes in use.
fn check(name: &str, access: impl Fn(&mut Program, usize) -> (PrimExpr, Option<PrimExpr>, usize)) {
    for dtype in SIZES {
        let mut program = Program::default();
        let mut random = Random(7);
        let body = LANES.map(|lanes| {
            let (index, mask, length) = access(&mut program, lanes);
            let source = program.array(&random.scalars(dtype, length));
            let loaded = PrimExpr::try_load(source, [index.clone()], mask.clone()).unwrap();
            let values = program.array(&random.scalars(dtype, lanes)).load(run_of(0, lanes));
            let target =
                program.output(format!("a {name} store of {dtype}x{lanes}"), dtype, length);
            let load = program.observe(format!("a {name} load of {dtype}x{lanes}"), loaded);
            Stmt::block([load, Stmt::store_masked(&target, [index], values, mask)])
        });
        program.check(body);
    }
}

/// A vector that the compiler cannot see into.
fn hidden(program: &mut Program, values: impl IntoIterator<Item: Into<Scalar>>) -> PrimExpr {
    let values: Vec<Scalar> = values.into_iter().map(Into::into).collect();
    program.array(&values).load(run_of(0, values.len()))
}

#[test]
fn constant_strides() {
    for stride in [1i64, -1, 0, 2, -2, 3, 4, -4, 5, 8, 33] {
        check(&format!("stride {stride}"), |program, lanes| {
            let span = (lanes as i64 - 1) * stride.abs();
            let first = hidden(program, [if stride < 0 { span } else { 0 }]);
            (PrimExpr::ramp(first, stride, lanes), None, span as usize + 1)
        });
    }
}

#[test]
fn masked_lanes_touch_no_memory() {
    for stride in [1i64, -1, 2, -3, 9] {
        for is_known in [false, true] {
            // The lanes from `skipped` up to `kept` are inside the array.
            for (skipped, kept) in [(0, 1), (0, 5), (2, 11), (0, 64)] {
                check(&format!("masked stride {stride}"), |program, lanes| {
                    let kept = kept.min(lanes as i64);
                    let span = (kept - skipped - 1).max(0) * stride.abs();
                    let first = if stride < 0 { span } else { 0 } - skipped * stride;
                    let lane = PrimExpr::ramp(0, 1, lanes);
                    let end =
                        if is_known { PrimExpr::index(kept) } else { hidden(program, [kept]) };
                    let mask =
                        if skipped == 0 { lane.lt(end) } else { lane.lt(end) & lane.ge(skipped) };
                    (PrimExpr::ramp(first, stride, lanes), Some(mask), span as usize + 1)
                });
            }
        }
    }
}

#[test]
fn gathers_and_scatters_go_in_lane_order() {
    check("indexed", |program, lanes| {
        let mut random = Random(lanes as u64);
        (hidden(program, (0..lanes).map(|_| random.below(9) as i64)), None, 9)
    });
    for narrow in [DType::I32, DType::U32] {
        check("widened indexed", |program, lanes| {
            let mut random = Random(lanes as u64);
            let indices = (0..lanes).map(|_| Scalar::from_int(narrow, random.below(9) as i128));
            (hidden(program, indices).cast(DType::I64), None, 9)
        });
    }
    check("masked indexed", |program, lanes| {
        let mut random = Random(lanes as u64);
        let index = hidden(program, (0..lanes).map(|_| random.below(15) as i32 - 3));
        (index.cast(DType::I64), Some(index.ge(0) & index.lt(9)), 9)
    });
    check("variable stride", |program, lanes| {
        (PrimExpr::ramp(0, hidden(program, [2i64]), lanes), None, 2 * lanes - 1)
    });
}

#[test]
fn several_axes_with_an_offset() {
    let mut program = Program::default();
    let flat = program.array(&Random(1).scalars(DType::F32, 2 + 3 * 5 * 7));
    let cube = Buffer::new("cube", DType::F32, &[3, 5, 7], flat.base(), 8);
    let output =
        program.output("sums".into(), DType::F32, 3 * 2 * 5).reinterpret(DType::F32, &[3, 2, 5]);
    let picked = hidden(&mut program, [4i64, 0, 2, 2, 1]);
    let [i, j] = ["i", "j"].map(|name| Var::new(name, DType::I64));
    let lane = PrimExpr::ramp(0, 1, 5);
    let sum = cube.load([i.expr(), lane.clone(), 6 - &j])
        + cube.load([2 - &i, &j * 2 + 1, &lane + &j])
        + cube.load([i.expr(), picked.clone(), lane.clone()])
        + cube.load([j.expr(), picked.clone(), picked]);
    let store = Stmt::store(&output, [i.expr(), j.expr(), lane], sum);
    let inner = Stmt::for_loop(&j, 0, 2, ForKind::Serial, store);
    program.check([Stmt::for_loop(&i, 0, 3, ForKind::Serial, inner)]);
}

#[test]
fn displacements_beyond_32_bits() {
    let mut program = Program::default();
    let input = program.array(&Random(1).scalars(DType::F64, 12));
    let body = [1i64 << 28, (1 << 28) - 9, -(1 << 28), 1 << 40].map(|far| {
        let back = hidden(&mut program, [-far]);
        program.observe(format!("a load at {far}"), input.load(run_of(back + far, 12)))
    });
    program.check(body);
}

#[test]
fn tables_outlive_their_module() {
    let table =
        Buffer::table("table", DType::U32, [7u32, 11, 13].map(u32::to_le_bytes).concat()).unwrap();
    let mut program = Program::default();
    let index = hidden(&mut program, [2i64, 0, 1, 1, 2]);
    let body = program.observe("entries".into(), table.load([index]));
    program.check([body]);

    let global = tanjit_expr::GlobalVar::new("last");
    let body = Stmt::return_value(table.load([PrimExpr::index(2)]).cast(DType::U64));
    let functions = vec![tanjit_expr::Function { global: global.clone(), params: vec![], body }];
    let isa = tanjit_codegen::Isa::detect().unwrap();
    let code = tanjit_codegen::compile(&tanjit_expr::Module { functions }, isa).unwrap();
    drop(table);
    // This takes the place of the table if that was freed.
    let _reuse = std::hint::black_box(Box::new([0xFFu8; 12]));
    // SAFETY: the function has no parameters and reads only its table.
    assert_eq!(unsafe { code.entry(&global)([].as_ptr()) }, 13);
}

#[test]
fn a_load_sees_the_stores_before_it_and_none_after() {
    let mut program = Program::default();
    let cell = program.array(&[Scalar::from(1f32); 8]);
    let before = Var::new("before", tanjit_expr::PrimType::new(DType::F32, 8));
    let load = || cell.load(run_of(0, 8));
    let body = [
        Stmt::bind(&before, load()),
        Stmt::store(&cell, run_of(0, 8), 5.0),
        program.observe("the difference".into(), load() - &before),
    ];
    program.check(body);
}

#[test]
fn widened_indices_keep_their_sign() {
    let mut program = Program::default();
    let flat = program.array(&Random(1).scalars(DType::F32, 16));
    let body = [(DType::I32, -8i64), (DType::U32, 1 << 31)].map(|(narrow, first)| {
        let indices = (0..16).map(|k| Scalar::from_int(narrow, (first + 15 - k).into()));
        let indices = hidden(&mut program, indices).cast(DType::I64);
        program.observe(format!("a load by {narrow}"), flat.load([indices - first]))
    });
    program.check(body);
}
