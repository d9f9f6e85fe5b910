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

use rustc_hash::{FxHashMap, FxHashSet};
use tanjit_expr::{self as kernel, Expr, Module, PrimExpr, Stmt, Var};

use self::affine::Affine;
use self::stmt::Join;
use self::unit::{Parts, Unit};
use super::builder::Builder;
use super::ir::{Address, Function, Inst, Op, Value};
use crate::walk::{Scope, Walk};
use crate::{Isa, Result};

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
    let statements = function.body.walk().count();
    let mut selector = Selector {
        b: Builder::new(2 * statements + 128),
        isa,
        shared,
        scope: Scope::with_capacity(statements),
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
    if selector.body(&function.body)? {
        let zero = selector.b.integer(0);
        selector.b.effect(Inst::special(Op::Return).rm(zero));
    }
    Ok(selector.b.finish())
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
    value: Lowered,
    /// For a mutable variable, the family of its first part; the others follow.
    family: u32,
}

struct Selector<'a> {
    b: Builder,
    isa: Isa,
    shared: &'a mut Shared,
    scope: Scope<Local, Lowered>,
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
}

impl Walk for Selector<'_> {
    type Value = Lowered;
    type Local = Local;

    fn scope(&mut self) -> &mut Scope<Local, Lowered> {
        &mut self.scope
    }

    fn new_local(&mut self, var: &Var, value: Lowered) -> Local {
        if !var.is_mutable() {
            return Local { value, family: 0 };
        }
        let parts = self.storable(value, var.dtype());
        Local { family: self.b.families(parts.values.len()), value: Lowered::Parts(parts) }
    }

    fn lower_node(&mut self, expr: &PrimExpr) -> Result<Lowered> {
        match expr.as_var() {
            Some(var) => Ok(self.scope[self.scope.find(var)?].value.clone()),
            None => self.node(expr),
        }
    }

    fn lower_stmt(&mut self, stmt: &Stmt) -> Result<bool> {
        self.statement(stmt)
    }
}
