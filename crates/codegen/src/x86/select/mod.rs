//! Instruction selection: a function of the kernel language to machine instructions.
//!
//! An expression is [`Parts`]: as many registers as its lanes need, each holding one [`Unit`].
//! Operations are written for one unit and applied to each part in turn.

mod affine;
mod calls;
mod compare;
mod convert;
mod divide;
mod expr;
mod float;
mod integer;
mod load;
mod mask;
mod memory;
mod shuffle;
mod stmt;
mod store;
mod unit;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tanjit_expr::{self as kernel, Expr, Module, Stmt, Var};

use self::affine::Affine;
use self::stmt::Join;
use self::unit::{Parts, Unit};
use super::builder::Builder;
use super::ir::{Address, Function, Inst, Op, Value};
use crate::{Error, Isa, Result};

/// What the functions of a module have in common.
pub struct Shared {
    /// The position of each function in the module, by the id of its name.
    functions: FxHashMap<u64, i32>,
    /// The tables that the code refers to, by the address of their node.
    tables: FxHashMap<usize, Expr>,
}

impl Shared {
    pub fn new(module: &Module) -> Self {
        let functions = module.functions.iter().map(|function| function.global.id()).zip(0..);
        Self { functions: functions.collect(), tables: FxHashMap::default() }
    }

    pub fn into_tables(self) -> Vec<Expr> {
        self.tables.into_values().collect()
    }
}

/// The instructions of `function`, and their order.
pub fn select(
    function: &kernel::Function,
    shared: &mut Shared,
    isa: Isa,
) -> Result<(Function, Vec<u32>)> {
    let statements = count_statements(&function.body);
    let mut selector = Selector {
        b: Builder::new(2 * statements + 128),
        isa,
        shared,
        locals: Vec::with_capacity(statements),
        scope: FxHashMap::with_capacity_and_hasher(statements, FxBuildHasher),
        memo: FxHashMap::default(),
        memo_order: Vec::new(),
        let_bound: FxHashMap::default(),
        statements: 0,
        exits: Vec::new(),
        mask_width: 4,
        never_negative_zero: FxHashSet::default(),
    };
    let base = selector.b.pinned(Inst::special(Op::Arguments));
    for (parameter, displacement) in function.params.iter().zip((0..).step_by(8)) {
        let dtype = crate::language::parameter_dtype(parameter)?;
        let value = selector.parameter(dtype, Address { base, displacement, ..Address::default() });
        selector.declare(parameter, Lowered::Parts(value));
    }
    if selector.statement(&function.body)? {
        let zero = selector.b.integer(0);
        selector.b.effect(Inst::special(Op::Return).rm(zero));
    }
    Ok(selector.b.finish())
}

fn count_statements(body: &Stmt) -> usize {
    let mut count = 0;
    stmt::for_each_nested([body], |_| count += 1);
    count
}

/// What an expression has become.
#[derive(Clone)]
enum Lowered {
    Parts(Parts),
    /// An i64 that is left as a formula, since an address may absorb it.
    Affine(Affine),
}

/// A variable in scope.
struct Local {
    id: u64,
    value: Lowered,
    /// For a mutable variable, the family of its first part; the others follow.
    family: u32,
    /// The local that the variable named before.
    shadowed: Option<usize>,
}

struct Selector<'a> {
    b: Builder,
    isa: Isa,
    shared: &'a mut Shared,
    locals: Vec<Local>,
    /// The local of each variable, by id.
    scope: FxHashMap<u64, usize>,
    /// The shared nodes that the current statement has met, by address.
    memo: FxHashMap<usize, Lowered>,
    memo_order: Vec<usize>,
    /// The latest statement in which a `Let` expression bound each variable.
    let_bound: FxHashMap<u64, u32>,
    statements: u32,
    /// Where `Break` leads from each open `Loop`.
    exits: Vec<Join>,
    /// The width of the latest floats: the best guess for a mask that has no width of its own.
    mask_width: u8,
    /// Sums that are known not to be -0 in any lane of a unit.
    never_negative_zero: FxHashSet<(Value, Unit)>,
}

impl Selector<'_> {
    fn is_avx512(&self) -> bool {
        self.isa == Isa::Avx512
    }

    fn declare(&mut self, var: &Var, mut value: Lowered) {
        let mut family = 0;
        if var.is_mutable() {
            let parts = self.storable(value, var.dtype());
            family = self.b.families(parts.values.len());
            value = Lowered::Parts(parts);
        }
        let shadowed = self.scope.insert(var.id(), self.locals.len());
        self.locals.push(Local { id: var.id(), value, family, shadowed });
    }

    /// Ends the scope of all locals but the first `count`.
    fn forget_locals(&mut self, count: usize) {
        for local in self.locals.drain(count..).rev() {
            match local.shadowed {
                Some(index) => self.scope.insert(local.id, index),
                None => self.scope.remove(&local.id),
            };
        }
    }

    fn local(&self, var: &Var) -> Result<usize> {
        let index = self.scope.get(&var.id()).copied();
        index.ok_or_else(|| Error::Malformed(format!("the variable {var} is not in scope")))
    }

    /// Drops all of the memo but its first `count` entries.
    fn forget_memo(&mut self, count: usize) {
        for address in self.memo_order.drain(count..) {
            self.memo.remove(&address);
        }
    }
}
