//! What several test modules use.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use tanjit_expr::UnchangedOr::Unchanged;
use tanjit_expr::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The number of allocations that `body` makes, and its result.
pub fn allocations<T>(body: impl FnOnce() -> T) -> (usize, T) {
    let before = ALLOCATIONS.get();
    let result = body();
    (ALLOCATIONS.get() - before, result)
}

/// `TANJIT_SEEDS` asks for a longer run.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TANJIT_SEEDS").map_or(100, |count| count.parse().expect("a number of seeds"))
}

pub fn hash_of(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub fn index(value: i64) -> PrimExpr {
    PrimExpr::index(value)
}

pub fn index_vars<const N: usize>(names: [&'static str; N]) -> [Var; N] {
    names.map(|name| Var::new(name, DType::I64))
}

/// f32 buffers of 64 elements, one after the other at a variable `p`.
pub fn buffers<const N: usize>(names: [&'static str; N]) -> [Buffer; N] {
    let base = Var::new("p", DType::U64);
    std::array::from_fn(|k| Buffer::new(names[k], DType::F32, &[64], &base, 256 * k))
}

/// The text of a statement on one line.
pub fn one_line(stmt: &Stmt) -> String {
    stmt.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" | ")
}

/// A pass whose only hook replaces i64 literals.
pub struct Literals<F>(MutatorState, F);

pub fn literals<F: FnMut(i64) -> Mutated<PrimExpr>>(hook: F) -> Literals<F> {
    Literals(MutatorState::default(), hook)
}

/// A pass that replaces one i64 literal.
pub fn replace(from: i64, to: PrimExpr) -> impl ExprMutator {
    literals(move |value| Ok((value == from).then(|| to.clone()).into()))
}

impl<F: FnMut(i64) -> Mutated<PrimExpr>> ExprMutator for Literals<F> {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_int_imm(&mut self, node: &mut Node<'_, Scalar>) -> Mutated<PrimExpr> {
        if node.dtype() == DType::I64 { self.1(node.to_i64()) } else { Ok(Unchanged) }
    }
}

/// Checks that every cached type, hash and flag in `expr` is what building it anew gives.
pub fn assert_valid(expr: &Expr) {
    let rebuilt = structural_map(expr, Order::Post, |node| {
        Ok((node.height() == 0).then(|| node.clone()).into())
    });
    let rebuilt = rebuilt.expect("the expression is well typed");
    assert_eq!(*expr, rebuilt);
    assert_eq!(
        (expr.ty(), expr.flags(), expr.height(), hash_of(expr)),
        (rebuilt.ty(), rebuilt.flags(), rebuilt.height(), hash_of(&rebuilt))
    );
}
