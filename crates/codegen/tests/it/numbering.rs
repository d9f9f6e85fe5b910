//! What the IR computes once or moves out of loops, and what it must not.

use tanjit_codegen::{Isa, compile_function, print_ir};
use tanjit_expr::intrinsics::{call, if_then_else};
use tanjit_expr::{
    Buffer, DType, ForKind, Function, GlobalVar, Mode, Operand, PrimExpr, Scalar, Stmt, Var, math,
};
use tanjit_math::UnaryOp;

use crate::harness::*;

/// Three arrays of floats, and a variable that is 0 but is not known to be.
struct Fixture {
    program: Program,
    x: [Buffer; 3],
    zero: Var,
    prelude: Stmt,
}

impl Fixture {
    fn new() -> Self {
        let mut program = Program::default();
        let x = [1, 2, 3].map(|seed| program.array(&Random(seed).scalars(DType::F32, 64)));
        let zero = Var::new("zero", DType::I64);
        let prelude = Stmt::bind(&zero, program.array(&[Scalar::from(0i64)]).load(at(0)));
        Self { program, x, zero, prelude }
    }

    fn ir(&self, body: impl IntoIterator<Item = Stmt>) -> String {
        let body = Stmt::block([self.prelude.clone()].into_iter().chain(body));
        if !body.flags().contains(tanjit_expr::Flags::HAS_EFFECT) {
            self.program.check([body.clone()]);
        }
        print_ir(&self.program.module(body).0, Isa::Avx2).unwrap()
    }

    /// For each instruction whose text has `what`, how many loops are around it. The code is also
    /// run against the evaluator.
    fn depths(&self, what: &str, body: impl IntoIterator<Item = Stmt>) -> Vec<usize> {
        let depth = |line: &str| (line.len() - line.trim_start().len()) / 2 - 1;
        self.ir(body).lines().filter(|line| line.contains(what)).map(depth).collect()
    }
}

const LOAD: &str = "load(4)";

fn at(index: i64) -> [PrimExpr; 1] {
    [PrimExpr::index(index)]
}

fn repeat<const N: usize>(end: impl Operand, body: impl FnOnce(&Var) -> [Stmt; N]) -> Stmt {
    let i = Var::new("i", DType::I64);
    Stmt::for_loop(&i, 0, end, ForKind::Serial, Stmt::block(body(&i)))
}

fn host_call() -> Stmt {
    Stmt::evaluate(call(GlobalVar::new("host"), []))
}

#[test]
fn the_text_of_a_loop() {
    let f = Fixture::new();
    let [a, b, _] = &f.x;
    let scaled = |i: &Var| a.load(at(0)).broadcast(8) * a.load(run_of(i * 8, 8));
    let text = f.ir([repeat(8, |i| [Stmt::store(b, run_of(i * 8, 8), scaled(i))])]);
    let expected = "\
main:
  v1 = arguments.u64
  v2 = load(8).u64 [v1]
  v3 = load(8).u64 [v1 + 8]
  v13 = load(4).f32x4 [v2]
  v14 = splat.f32x8 v13
  loop L0(v9) from (0) while Lt 8
    v11 = shiftby(left).u64 v9 #2
    v12 = load(32).f32x8 [v2 + v11 * 8]
    v15 = mul.f32x8 v12, v14
    store(32).f32x8 v15 [v3 + v11 * 8]
    v16 = address.u64 [v9 + 1]
  (v17) = repeat L0(v16)
  return.u64 0
";
    assert_eq!(text, expected);
}

#[test]
fn a_value_that_several_statements_use_is_computed_once() {
    let f = Fixture::new();
    let [a, b, c] = &f.x;
    let square = || a.load(at(1)) * a.load(at(1));
    let body =
        [Stmt::store(b, at(0), square()), Stmt::store(c, at(0), square().lt(1.0).cast(DType::F32))];
    assert_eq!(f.depths(LOAD, body.clone()), [0]);
    assert_eq!(f.depths("mul.", body), [0]);
}

#[test]
fn nothing_is_reused_after_a_write() {
    let (f, m) = (Fixture::new(), Var::mutable("m", DType::F32));
    let [a, b, _] = &f.x;
    let copy = || Stmt::store(b, at(0), a.load(at(0)));
    let write = Stmt::store(a, [f.zero.expr()], 5.0);
    assert_eq!(f.depths(LOAD, [copy(), write.clone(), copy()]), [0, 0]);
    assert_eq!(f.depths(LOAD, [copy(), host_call(), copy()]), [0, 0]);
    assert_eq!(f.depths(LOAD, [copy(), repeat(2, |_| [copy(), write])]), [0, 1]);
    let scale = Stmt::store(b, at(0), a.load(at(0)) * &m);
    let body = [Stmt::bind(&m, 3.0), scale.clone(), Stmt::assign(&m, 7.0), scale];
    assert_eq!((f.depths(LOAD, body.clone()).len(), f.depths("mul.", body).len()), (1, 2));
}

#[test]
fn buffers_that_change_places_are_read_again() {
    let f = Fixture::new();
    let [p, q] = ["p", "q"].map(|name| Var::mutable(name, DType::U64));
    let [current, next] = [&p, &q].map(|base| Buffer::new("state", DType::F32, &[1], base, 0));
    let step = Stmt::block([
        Stmt::store(&next, at(0), current.load(at(0)) + 1.0),
        Stmt::assign_all([(p.clone(), q.expr()), (q.clone(), p.expr())]),
    ]);
    let start = |var, array: &Buffer| Stmt::bind(var, array.base().as_prim().unwrap());
    let body = [start(&p, &f.x[0]), start(&q, &f.x[1]), step.clone(), step.clone(), step];
    assert_eq!(f.depths(LOAD, body), [0; 3]);
}

#[test]
fn calls_with_an_effect_are_never_merged() {
    let host = host_call();
    assert_eq!(Fixture::new().depths("call.", [host.clone(), host]), [0, 0]);
}

#[test]
fn a_value_does_not_leave_its_branch() {
    let f = Fixture::new();
    let ([a, b, _], never) = (&f.x, f.zero.expr().gt(0));
    let (load, store) = (a.load(at(0)), |value| Stmt::store(b, at(0), value));
    let [lazy, strict] = [if_then_else(&never, &load, 0.0), load].map(store);
    assert_eq!(f.depths(LOAD, [lazy.clone(), strict.clone()]), [0, 0]);
    assert_eq!(
        f.depths(LOAD, [Stmt::branch(&never, strict.clone(), None), strict.clone()]),
        [0, 0]
    );
    assert_eq!(f.depths(LOAD, [strict, lazy]), [0]);
}

#[test]
fn each_value_goes_before_the_outermost_loop_that_it_can() {
    let f = Fixture::new();
    let [a, b, _] = &f.x;
    let product = |i: &Var| a.load(at(0)) * a.load([i.expr()]);
    let nest = repeat(8, |i| [repeat(8, |j| [Stmt::store(b, [i * 8 + j], product(i))])]);
    assert_eq!(f.depths(LOAD, [nest.clone()]), [0, 1]);
    assert_eq!(f.depths("mul.f", [nest]), [1]);
}

#[test]
fn what_a_loop_writes_is_not_invariant() {
    let f = Fixture::new();
    let [a, b, _] = &f.x;
    let copy = |i: &Var| Stmt::store(b, [i.expr()], a.load(at(3)));
    assert_eq!(f.depths(LOAD, [repeat(8, |i| [copy(i), Stmt::store(a, [i.expr()], 1.0)])]), [1]);
    assert_eq!(f.depths(LOAD, [repeat(8, |i| [copy(i), host_call()])]), [1]);
}

#[test]
fn a_routine_with_a_rare_path_is_shared_and_moved_whole() {
    let f = Fixture::new();
    let [a, b, c] = &f.x;
    let log = || math::unary(UnaryOp::Log, &a.load(at(0)), Mode::NONE).unwrap();
    let stores = |i: &Var| [b, c].map(|to| Stmt::store(to, [i.expr()], log() * a.load([i.expr()])));
    assert_eq!(
        f.depths("rarely", [repeat(8, stores)]),
        f.depths("rarely", [Stmt::store(b, at(0), log())])
    );
}

#[test]
fn a_variable_that_is_bound_again_is_not_mistaken_for_the_outer_one() {
    let f = Fixture::new();
    let (n, square) = (&f.zero, &f.zero * &f.zero);
    let sum = |i: &Var| (&square + PrimExpr::let_in(n, i, &square) + &square).cast(DType::F32);
    let body = repeat(8, |i| [Stmt::store(&f.x[0], [i.expr()], sum(i))]);
    assert_eq!(f.depths("mul.", [body]), [0, 1]);
}

#[test]
fn no_load_reads_what_it_would_not_have() {
    let f = Fixture::new();
    let ([a, b, _], never) = (&f.x, |i: &Var| i.expr().lt(&f.zero));
    // Both sides of each array are tried against a page that faults.
    let outside = a.load([&f.zero + 64]) + a.load([&f.zero - 1]);
    let copy = |i: &Var| Stmt::store(b, [i.expr()], &outside);
    let lazy = |i: &Var| [Stmt::store(b, [i.expr()], if_then_else(never(i), &outside, 0.0))];
    let late = |i: &Var| [Stmt::branch(!&never(i), Stmt::return_value(0), None), copy(i)];
    assert_eq!(f.depths(LOAD, [repeat(8, |i| [Stmt::branch(never(i), copy(i), None)])]), [1, 1]);
    assert_eq!(f.depths(LOAD, [repeat(8, lazy)]), [1, 1]);
    assert_eq!(f.depths(LOAD, [repeat(8, late)]), [1, 1]);
    assert_eq!(f.depths(LOAD, [repeat(8, |_| [repeat(&f.zero, |i| [copy(i)])])]), [0, 0]);
}

#[test]
fn code_holds_no_address() {
    let build = || {
        let table = Buffer::table("table", DType::F32, vec![7u8; 8]).unwrap();
        let sine = math::unary(UnaryOp::Sin, &table.load(at(1)), Mode::NONE).unwrap();
        let callee = GlobalVar::new("callee");
        let body = Stmt::return_value(call(&callee, [sine.into()]));
        Function { global: GlobalVar::new("main"), params: Vec::new(), body }
    };
    let functions = [build(), build()];
    for &isa in Isa::ALL {
        let [one, other] = functions.each_ref().map(|f| compile_function(f, isa).unwrap());
        assert_eq!(one.bytes(), other.bytes());
        // The routines of the rare path have one address in a process, so look for any such.
        let page = (compile_function as *const () as u64 >> 24).to_le_bytes();
        assert!(page[2] == 0 || !one.bytes().windows(3).any(|bytes| *bytes == page[..3]), "{isa}");
    }
}
