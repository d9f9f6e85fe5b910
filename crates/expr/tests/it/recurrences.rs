//! What `simplify`, `split_index_sets` and `forward_stores` make of scalar loops over memory.

use tanjit_expr::passes::{forward_stores, simplify, split_index_sets};
use tanjit_expr::testing::{Generator, Options};
use tanjit_expr::*;

use crate::common::*;

const LENGTH: i64 = 40;

/// An array of integers, a loop's variable, and its bounds, which only the evaluator knows.
struct Setting {
    x: Buffer,
    i: Var,
    bounds: [Var; 2],
    address: Var,
}

impl Setting {
    fn new() -> Self {
        let (address, [i, m, n]) = (Var::new("p", DType::U64), index_vars(["i", "m", "n"]));
        let x = Buffer::new("x", DType::I64, &[LENGTH as usize], &address, 0);
        Self { x, i, bounds: [m, n], address }
    }

    fn serial(
        &self,
        start: impl Operand,
        end: impl Operand,
        body: impl IntoIterator<Item = Stmt>,
    ) -> Stmt {
        Stmt::for_loop(&self.i, start, end, ForKind::Serial, Stmt::block(body))
    }

    /// The statements that give `index` the meaning that NumPy does, by way of an i32, and its
    /// value.
    fn wrapped(&self, index: PrimExpr) -> ([Stmt; 3], PrimExpr) {
        let [narrow, wrapped] = ["narrow", "wrapped"].map(|name| Var::new(name, DType::I32));
        let is_negative = Var::new("is_negative", DType::BOOL);
        let code = [
            Stmt::bind(&narrow, index.cast(DType::I32)),
            Stmt::bind(&is_negative, narrow.expr().lt(0)),
            Stmt::bind(&wrapped, PrimExpr::select(&is_negative, &narrow + LENGTH, &narrow)),
        ];
        (code, wrapped.expr().cast(DType::I64))
    }

    /// `x[to] = 3 * x[from] + 1`, where the read is clamped and the write is dropped outside `x`.
    fn update(&self, to: PrimExpr, from: PrimExpr) -> Stmt {
        let ((first, to), (second, from)) = (self.wrapped(to), self.wrapped(from));
        let store =
            Stmt::store(&self.x, [to.clone()], self.x.load([from.max(0).min(LENGTH - 1)]) * 3 + 1);
        let guarded = Stmt::branch(to.ge(0) & to.lt(LENGTH), store, None);
        Stmt::block(first.into_iter().chain(second).chain([guarded]))
    }

    fn run(&self, stmt: &Stmt, bounds: [i64; 2]) -> Vec<Scalar> {
        let mut evaluator = Evaluator::default();
        let bytes: Vec<u8> = (0..LENGTH).flat_map(|k| (k * k + 1).to_le_bytes()).collect();
        let address = evaluator.memory.allocate(bytes);
        evaluator.bind(&self.address, [address]).unwrap();
        self.bounds.iter().zip(bounds).for_each(|(var, n)| evaluator.bind(var, [n]).unwrap());
        evaluator.run(stmt).unwrap_or_else(|error| panic!("{error} in\n{stmt}"));
        evaluator.memory.values(address, DType::I64, LENGTH as usize).unwrap()
    }
}

fn optimize(stmt: &Stmt) -> Stmt {
    forward_stores(&split_index_sets(&simplify(stmt).unwrap()).unwrap()).unwrap()
}

#[test]
fn known_bounds_leave_no_wrap_clamp_or_guard() {
    let s = Setting::new();
    let looped = s.serial(2, LENGTH, [s.update(s.i.expr(), &s.i - 2)]);
    let expected = "for i in 2..40 { | x[i] = x[i + -2] * 3 + 1 | }";
    assert_eq!(one_line(&simplify(&looped).unwrap()), expected);
}

#[test]
fn a_wrapped_index_needs_no_clamp() {
    let s = Setting::new();
    let text = one_line(&simplify(&s.serial(0, LENGTH, [s.update(s.i.expr(), -&s.i)])).unwrap());
    assert!(text.contains("select") && !text.contains("min") && !text.contains("max"), "{text}");
}

#[test]
fn a_branch_bounds_what_it_tests() {
    let Setting { x, bounds: [n, _], .. } = Setting::new();
    let clamped = Stmt::store(&x, [n.expr().max(0).min(9)], 1);
    let branch = Stmt::branch(n.expr().ge(0) & n.expr().le(9), clamped.clone(), Some(clamped));
    assert_eq!(
        one_line(&simplify(&branch).unwrap()),
        "if m >= 0 && m <= 9 { | x[m] = 1 | } else { | x[min(max(m, 0), 9)] = 1 | }"
    );
}

#[test]
fn an_unknown_end_gets_a_loop_without_clamps_that_carries_its_value() {
    let s = Setting::new();
    let text = one_line(&optimize(&s.serial(1, &s.bounds[1], [s.update(s.i.expr(), &s.i - 1)])));
    let expected = "if 1 < min(n, 40) { | let mut carry: i64 = x[0] | for i in 1..min(n, 40) { \
                    | let v: i64 = carry * 3 + 1 | x[i] = v | carry = v | } | } \
                    | for i_1 in 40..n {";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_cell_that_accumulates_is_loaded_once() {
    let s = Setting::new();
    let cell = [s.bounds[0].expr()];
    let least = Stmt::store(&s.x, cell.clone(), s.x.load(cell).min(s.x.load([s.i.expr()])));
    assert_eq!(
        one_line(&optimize(&s.serial(0, LENGTH, [least]))),
        "let mut carry: i64 = x[m] | for i in 0..40 { | let v: i64 = min(carry, x[i]) \
         | x[m] = v | carry = v | }"
    );
}

#[test]
fn random_recurrences_keep_their_results() {
    let (s, mut carried) = (Setting::new(), 0);
    for seed in seeds().flat_map(|seed| 4 * seed..4 * seed + 4) {
        let mut random = Generator::new(seed, Options::lowered());
        let mut below = |bound: i64| random.scalar(DType::U32).to_i64() / 3 % bound;
        let (slope, count) = ([1, 1, -1, 2, 0][below(5) as usize], 1 + below(3));
        let mut index = || {
            let slope = if below(10) == 9 { 1 - slope } else { slope };
            &s.i * slope + if slope < 0 { 30 } else { 0 } + below(6) - 1
        };
        let body: Vec<_> = (0..count).map(|_| s.update(index(), index())).collect();
        let forward = s.serial(&s.bounds[0], &s.bounds[1], body.clone());
        let backward = For::new(
            s.i.clone(),
            PrimExpr::index(15),
            s.bounds[0].expr().max(1),
            -2,
            Stmt::block(body),
        );
        for original in [forward, Stmt::new(StmtKind::For(backward)).unwrap()] {
            let optimized = optimize(&original);
            carried += u64::from(optimized.to_string().contains("carry"));
            for bounds in
                [[-50, 50], [3, 4], [9, 9], [13, 2], [38, 44], [(1 << 32) - 3, (1 << 32) + 9]]
            {
                let expected = s.run(&original, bounds);
                assert_eq!(s.run(&optimized, bounds), expected, "{original}became\n{optimized}");
            }
        }
    }
    assert!(carried >= seeds().end, "only {carried} loops carry a value");
}
