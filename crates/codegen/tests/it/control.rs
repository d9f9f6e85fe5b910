//! Loops, branches, calls, and modules that are large or malformed.

use tanjit_codegen::{Code, Error, Isa, compile, compile_function};
use tanjit_expr::intrinsics::{call, if_then_else};
use tanjit_expr::{
    Buffer, DType, Expr, For, ForKind, Function, GlobalVar, Module, PrimExpr, PrimType, Scalar,
    Stmt, StmtKind, Var,
};

use crate::harness::*;

fn compile_one(params: &[Var], body: Stmt, isa: Isa) -> Result<(Code, GlobalVar), Error> {
    let global = GlobalVar::new("main");
    let function = Function { global: global.clone(), params: params.to_vec(), body };
    Ok((compile(&Module { functions: vec![function] }, isa)?, global))
}

/// What `body`, which touches no memory but what `slots` point to, returns on each instruction set.
fn assert_returns(params: &[Var], body: &Stmt, slots: &[u64], expected: u64) {
    for &isa in Isa::ALL.iter().filter(|isa| isa.is_supported()) {
        let (code, main) = compile_one(params, body.clone(), isa).unwrap();
        // SAFETY: there is a slot for each parameter, and the callers' addresses are valid.
        assert_eq!(unsafe { code.entry(&main)(slots.as_ptr()) }, expected, "on {isa}");
    }
}

#[test]
fn counted_loops_in_both_directions() {
    let cases = [
        (0, 5, 1),
        (3, 3, 1),
        (4, 1, 2),
        (1, 10, 4),
        (5, 0, -1),
        (5, -4, -3),
        (0, 2, -1),
        (0, 1 << 35, 1 << 33),
    ];
    for (start, end, step) in cases {
        let mut program = Program::default();
        let bounds = program.array(&[start, end].map(Scalar::from));
        let known = [start, end].map(PrimExpr::index);
        let body = [known, [0, 1].map(|k| bounds.load(run_of(k, 1)))].map(|[start, end]| {
            let (var, hash) = (Var::new("i", DType::I64), Var::mutable("hash", DType::I64));
            let body = Stmt::assign(&hash, &hash * 31 + &var);
            let counted = For::new(var, start, end, step, body);
            let counted = Stmt::new(StmtKind::For(counted)).unwrap();
            Stmt::block([
                Stmt::bind(&hash, 7),
                counted,
                program.observe("hash".into(), hash.expr()),
            ])
        });
        program.check(body);
    }
}

#[test]
fn simultaneous_assignment_rotates_any_number_of_variables() {
    for ty in [
        PrimType::INDEX,
        PrimType::new(DType::F64, 1),
        PrimType::new(DType::F32, 16),
        PrimType::new(DType::BOOL, 8),
    ] {
        for count in [2, 3, 16, 40] {
            let mut program = Program::default();
            let input = program.array(&Random(1).scalars(ty.dtype, count + ty.lanes));
            let vars: Vec<_> = (0..count).map(|_| Var::mutable("x", ty)).collect();
            let mut body: Vec<_> = (0..)
                .zip(&vars)
                .map(|(k, var)| Stmt::bind(var, input.load(run_of(k, ty.lanes))))
                .collect();
            let rotate = Stmt::assign_all(
                (0..count).map(|k| (vars[k].clone(), vars[(k + 1) % count].expr())),
            );
            body.push(Stmt::for_loop(&Var::new("i", DType::I64), 0, 5, ForKind::Serial, rotate));
            body.extend(
                vars.iter().map(|var| program.observe(format!("{count} of {ty}"), var.expr())),
            );
            program.check(body);
        }
    }
}

#[test]
fn parameters_come_from_the_low_bits_of_their_slots() {
    let slot = 0xFEDC_BA98_4321_F681_u64;
    for dtype in dtypes().filter(|dtype| !dtype.is_bool()) {
        let (unused, x) = (Var::new("unused", DType::F64), Var::new("x", dtype));
        let value = Scalar::read(dtype, &slot.to_le_bytes()[..dtype.size()]);
        let body = Stmt::return_value(x.expr().cast(DType::I64).cast(DType::U64));
        assert_returns(&[unused, x], &body, &[0, slot], value.cast(DType::I64).to_i64() as u64);
    }
}

#[test]
fn the_host_gets_bits_regions_and_functions() {
    extern "C" fn host(slots: *const u64) -> u64 {
        /// Its alignment shows that of the stack.
        #[repr(align(16))]
        struct Aligned(#[expect(dead_code)] u8);
        let aligned = Aligned(0);
        // SAFETY: the call below has five arguments, of which the last is a compiled function.
        let (slots, callback) = unsafe {
            let slots = std::slice::from_raw_parts(slots, 5);
            (slots, std::mem::transmute::<u64, extern "C" fn(*const u64) -> u64>(slots[4]))
        };
        let is_aligned = std::hint::black_box(&raw const aligned).addr().is_multiple_of(16);
        let is_right = slots[..4] == [0xFE, 1.5f32.to_bits().into(), 1, 1000 + 16 + 4 * 7];
        if is_aligned && is_right { callback([20].as_ptr()) } else { 0 }
    }
    let (n, address) = (Var::new("n", DType::U64), Var::new("address", DType::U64));
    let [double, main] = ["double", "main"].map(GlobalVar::new);
    let matrix = Buffer::new("matrix", DType::F32, &[3, 5], &address, 16);
    let region =
        Expr::tensor_region(matrix, [1, 2].map(PrimExpr::index), [1, 1].map(PrimExpr::index));
    let scalars =
        [PrimExpr::int(DType::I8, -2), PrimExpr::float(DType::F32, 1.5), address.expr().gt(5)];
    let arguments = scalars.map(Expr::from).into_iter().chain([region.unwrap(), (&double).into()]);
    let target = PrimExpr::int(DType::U64, host as *const () as i64);
    let functions = vec![
        Function {
            global: main.clone(),
            body: Stmt::return_value(call(target, arguments) + &address),
            params: vec![address],
        },
        Function { global: double, body: Stmt::return_value(&n * 2), params: vec![n] },
    ];
    for &isa in Isa::ALL.iter().filter(|isa| isa.is_supported()) {
        let code = compile(&Module { functions: functions.clone() }, isa).unwrap();
        // SAFETY: the address is passed on but never read from.
        assert_eq!(unsafe { code.entry(&main)([1000].as_ptr()) }, 1040);
        let ranges: Vec<_> = code.functions().map(|(_, range)| range).collect();
        assert_eq!(ranges[0].start, code.entry(&main) as usize);
        assert!(ranges[0].end <= ranges[1].start && !ranges[1].is_empty());
    }
}

#[test]
fn only_the_chosen_side_is_evaluated() {
    let mut program = Program::default();
    let input = program.array(&Random(1).scalars(DType::F64, 3));
    let output = program.output("a padded copy".into(), DType::F64, 10);
    let i = Var::new("i", DType::I64);
    let is_inside = i.expr().lt(3);
    let store =
        Stmt::store(&output, [i.expr()], if_then_else(is_inside, input.load([i.expr()]), -1.0));
    program.check([Stmt::for_loop(&i, 0, 10, ForKind::Serial, store)]);
}

#[test]
fn let_expressions_and_tuples() {
    let (x, y) = (Var::new("x", DType::U64), Var::new("y", DType::U64));
    let square = &y * &y;
    let inner = PrimExpr::let_in(&y, &y + 1, square.clone());
    let sum =
        PrimExpr::let_in(&y, &x, &square + inner + &square) + PrimExpr::let_in(&y, 10, square);
    let nested = Expr::tuple([Expr::string("unused"), Expr::tuple([x.expr().into(), sum.into()])]);
    let field = Expr::tuple_get_item(Expr::tuple_get_item(nested, 1).unwrap(), 1).unwrap();
    assert_returns(
        &[x],
        &Stmt::return_value(PrimExpr::try_from(field).unwrap()),
        &[3],
        9 + 16 + 9 + 100,
    );
}

#[test]
fn long_chains_and_shared_nodes() {
    let x = Var::new("x", DType::U64);
    let chain = (0..50_000).fold(x.expr(), |chain, _| chain + &x);
    let doubled = (0..40).fold(chain, |value, _| &value + &value);
    assert_returns(&[x], &Stmt::return_value(doubled), &[3], 150_003 << 40);
}

#[test]
fn a_frame_of_many_pages() {
    let mut program = Program::default();
    let input = program.array(&Random(1).scalars(DType::F32, 400));
    let vars: Vec<_> = (0..300).map(|_| Var::new("x", PrimType::new(DType::F32, 32))).collect();
    let mut body: Vec<_> =
        (0..).zip(&vars).map(|(k, var)| Stmt::bind(var, input.load(run_of(k, 32)) * 3.0)).collect();
    body.push(
        program.observe(
            "the sum".into(),
            vars.iter().rev().map(Var::expr).reduce(|a, b| a + b).unwrap(),
        ),
    );
    program.check(body);
}

/// On AArch64 a conditional branch and the load of a constant reach 1 MiB, and an offset 64 KiB.
#[test]
fn a_loop_of_over_a_mebibyte() {
    let mut program = Program::default();
    let input = program.array(&Random(1).scalars(DType::F64, 400));
    let choices = program.array(&[true, false, true].map(Scalar::from));
    let (i, sum) = (Var::new("i", DType::I64), Var::mutable("sum", PrimType::new(DType::F64, 64)));
    let vars: Vec<_> = (0..200).map(|_| Var::new("x", sum.prim_type())).collect();
    let first = |(k, var)| Stmt::bind(var, input.load(run_of(&i + k, 64)) + &sum);
    let step = |k: usize| Stmt::assign(&sum, (&sum + &vars[k % 200]) * (1.0 / (k + 2) as f64));
    let long = Stmt::block((0..).zip(&vars).map(first).chain((0..3000).map(step)));
    let body = Stmt::block([
        Stmt::bind(&sum, 1.0),
        Stmt::for_loop(
            &i,
            0,
            3,
            ForKind::Serial,
            Stmt::branch(choices.load([i.expr()]), long, None),
        ),
        program.observe("the sum".into(), sum.expr()),
    ]);
    let function = &program.module(body.clone()).0.functions[0];
    assert!(compile_function(function, Isa::Neon).unwrap().bytes().len() > 5 << 18);
    program.check([body]);
}

#[test]
fn what_cannot_compile_is_an_error() {
    Isa::ALL.iter().copied().for_each(check_errors);
    assert!("sse".parse::<Isa>().unwrap_err().to_string().contains("found `sse`"));
    assert_eq!(["neon", "aarch64"].map(|name| name.parse().ok()), [Some(Isa::Neon); 2]);
}

fn check_errors(isa: Isa) {
    let error = |body| compile_one(&[], body, isa).unwrap_err().to_string();
    let evaluate = |expr: PrimExpr| error(Stmt::evaluate(expr));
    let x = Var::new("x", DType::F32);
    assert!(evaluate(x.expr()).contains("is not in scope"));
    assert!(error(Stmt::break_loop()).contains("in no Loop"));
    assert!(evaluate(call(GlobalVar::new("absent"), [])).contains("no function is named absent"));
    assert!(evaluate(PrimExpr::float(DType::C64, 1.0)).contains("lower it first"));
    assert!(evaluate(PrimExpr::float(DType::F16, 1.0) % 2.0).contains("Mod on f16"));
    assert!(evaluate(PrimExpr::int(DType::I8, 1) + 2).contains("Add on i8"));
    let scoped = Stmt::branch(PrimExpr::bool(true), Stmt::bind(&x, 1.0), None);
    assert!(error(Stmt::block([scoped, Stmt::evaluate(x.expr())])).contains("is not in scope"));
}
