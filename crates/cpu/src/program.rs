//! The program between lowering and emission: blocks of steps over arrays that have no address yet.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tanjit_expr::passes::{Linear, Ranges};
use tanjit_expr::{Buffer, Combiner, Expr, Indices, Kind, PrimExpr, Var};
use tanjit_math::DType;

use crate::Library;
use crate::report::Origin;
use crate::uses::Uses;

/// An array or a scalar that a step defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(u32);

pub(crate) type Ids = SmallVec<[Id; 2]>;

/// A `T` for each [`Id`].
pub(crate) struct Table<T>(Vec<T>);

impl<T> Table<T> {
    pub(crate) fn push(&mut self, entry: T) -> Id {
        self.0.push(entry);
        Id(self.0.len() as u32 - 1)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> + use<T> {
        (0..self.0.len() as u32).map(Id)
    }

    /// A table for the same ids.
    pub(crate) fn map<U>(&self, entry: impl FnMut(Id) -> U) -> Table<U> {
        Table(self.ids().map(entry).collect())
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Index<Id> for Table<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.0[id.0 as usize]
    }
}

impl<T> IndexMut<Id> for Table<T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.0[id.0 as usize]
    }
}

pub(crate) struct Program {
    pub(crate) symbols: Symbols,
    pub(crate) inputs: Vec<Id>,
    /// Each is written by a [`StageKind::Copy`] of its own.
    pub(crate) outputs: Vec<Id>,
    pub(crate) body: Block,
}

/// What the buffers and variables in a program's expressions stand for.
#[derive(Default)]
pub(crate) struct Symbols {
    pub(crate) values: Table<Value>,
    pub(crate) ranges: Ranges,
    /// A scalar that every step with an effect defines last, which keeps them in order.
    pub(crate) world: Option<Id>,
    pub(crate) audit: crate::Audit,
    buffers: FxHashMap<u64, Id>,
    vars: FxHashMap<u64, Variable>,
    axes: FxHashMap<(usize, usize), PrimExpr>,
}

pub(crate) struct Value {
    /// What loads name an array by; `None` for a scalar.
    buffer: Option<Buffer>,
    /// How many loops and branches enclose its definition.
    pub(crate) depth: usize,
    /// Whether a later step would like to write over it.
    pub(crate) superseded: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Scalar(Id),
    /// The loop at this position of a stage.
    Axis(usize),
}

impl Symbols {
    pub(crate) fn add_array(&mut self, buffer: Buffer, depth: usize) -> Id {
        let key = buffer.id();
        let id = self.values.push(Value { buffer: Some(buffer), depth, superseded: false });
        self.buffers.insert(key, id);
        id
    }

    /// A new array of `shape` with the dtype of `model`.
    pub(crate) fn add_like(&mut self, model: Id, shape: &[usize], depth: usize) -> Id {
        let model = self.buffer(model);
        self.add_array(Buffer::new("t", model.dtype(), shape, model.base().clone(), 0), depth)
    }

    pub(crate) fn add_scalar(&mut self, var: &Var, depth: usize) -> Id {
        let id = self.values.push(Value { buffer: None, depth, superseded: false });
        self.vars.insert(var.id(), Variable::Scalar(id));
        id
    }

    pub(crate) fn world(&mut self) -> Id {
        let value = Value { buffer: None, depth: 0, superseded: false };
        *self.world.get_or_insert_with(|| self.values.push(value))
    }

    /// The variable of the loop at `position` of a stage. All stages share it, so that equal
    /// elements are equal expressions and one stage's body can stand in another's unchanged.
    pub(crate) fn axis(&mut self, position: usize, extent: usize) -> PrimExpr {
        let make = || {
            let var = Var::new("i", DType::I64);
            self.ranges.assume(&var, 0..=extent as i64 - 1);
            self.vars.insert(var.id(), Variable::Axis(position));
            var.expr()
        };
        self.axes.entry((position, extent)).or_insert_with(make).clone()
    }

    /// The array that `buffer` names; `None` for a constant table.
    pub(crate) fn array(&self, buffer: &Buffer) -> Option<Id> {
        self.buffers.get(&buffer.id()).copied()
    }

    pub(crate) fn variable(&self, var: &Var) -> Option<Variable> {
        self.vars.get(&var.id()).copied()
    }

    pub(crate) fn is_array(&self, id: Id) -> bool {
        self.values[id].buffer.is_some()
    }

    pub(crate) fn buffer(&self, id: Id) -> &Buffer {
        self.values[id].buffer.as_ref().expect("the value is an array")
    }

    /// The number of elements of an array.
    pub(crate) fn size(&self, id: Id) -> usize {
        self.buffer(id).shape().iter().product()
    }

    /// The row-major position of `index` in `buffer`.
    pub(crate) fn address(&self, buffer: &Buffer, index: &[PrimExpr]) -> Linear {
        let mut sum = Linear::default();
        for ((entry, stride), extent) in index.iter().zip(buffer.strides()).zip(buffer.shape()) {
            if *extent > 1 {
                sum.add(entry, stride as i64);
            }
        }
        self.ranges.recombine(&mut sum);
        sum
    }

    /// Whether `part`, which reads `whole`, should be computed where it stands. Read any later, a
    /// small piece would force a copy of all of an array that is about to be updated in place.
    pub(crate) fn must_precede_update(&self, part: Id, whole: Id) -> bool {
        self.values[whole].superseded && self.size(part) <= self.size(whole) / 2
    }

    pub(crate) fn bytes(&self, id: Id) -> usize {
        self.size(id).saturating_mul(self.buffer(id).dtype().size())
    }
}

pub(crate) type Block = Vec<Step>;

pub(crate) struct Step {
    pub(crate) action: Action,
    /// What it writes, as seen from its own block.
    pub(crate) defines: Ids,
    /// What it reads. For a loop or a switch, pruning adds what the inner blocks read.
    pub(crate) uses: Uses,
    /// The equations that it computes, if a report is wanted.
    pub(crate) origins: Vec<Origin>,
}

pub(crate) enum Action {
    Bind(Var, PrimExpr),
    Stage(Stage),
    Library(Box<LibraryStep>),
    Loop(Box<Loop>),
    Switch(Box<Switch>),
}

impl Step {
    pub(crate) fn stage(&self) -> Option<&Stage> {
        match &self.action {
            Action::Stage(stage) => Some(stage),
            _ => None,
        }
    }

    /// An estimate of the vector instructions of a stage or a scalar.
    pub(crate) fn work(&self) -> usize {
        let Uses { cost, widest, .. } = self.uses;
        match self.stage().filter(|stage| !stage.axes.is_empty()) {
            Some(stage) => stage.iterations().saturating_mul((cost + 1) * widest.max(4)) / 32,
            None => cost,
        }
    }

    /// An estimate of the operations in its code, not counting inner blocks.
    pub(crate) fn size(&self) -> usize {
        // A loop has a tail, which repeats its body.
        match self.stage().is_some_and(|stage| !stage.axes.is_empty()) {
            true => 2 * self.uses.cost + 16,
            false => self.uses.cost + 1,
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> SmallVec<[&mut Block; 2]> {
        match &mut self.action {
            Action::Loop(looped) => [&mut looped.test, &mut looped.body].into(),
            Action::Switch(switch) => switch.branches.iter_mut().map(|b| &mut b.block).collect(),
            _ => SmallVec::new(),
        }
    }
}

/// A nest of loops that writes the arrays its step defines.
pub(crate) struct Stage {
    pub(crate) kind: StageKind,
    /// Outermost first.
    pub(crate) axes: Axes,
    /// The position of the axis that runs in lanes, once that is chosen.
    pub(crate) vector: Option<usize>,
    /// What one iteration writes, in order. There are several where short axes are unrolled.
    pub(crate) points: SmallVec<[Point; 1]>,
}

pub(crate) enum StageKind {
    /// Writes each element once. It may be computed where it is read instead.
    Element,
    /// Gives a scatter, a loop or the caller an array of its own. It is dropped where the array
    /// that it copies can be handed over.
    Copy,
    /// A copy of an input to an output, which is skipped if the caller has made them one.
    Inherit,
    /// Writes some elements of the arrays that the copies before it filled.
    Scatter,
    /// Combines the values along the axes that are not [`Role::Independent`], and writes the last
    /// result or, if `running`, each one.
    Fold { combiner: Box<Combiner>, running: bool },
}

pub(crate) type Axes = SmallVec<[Axis; 3]>;

#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) var: PrimExpr,
    pub(crate) extent: usize,
    pub(crate) role: Role,
}

/// What the iterations of an axis have to do with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Independent,
    /// They are combined, in any order.
    Reduced,
    /// They must run in order.
    Ordered,
}

pub(crate) struct Point {
    pub(crate) index: Indices,
    /// Nothing is evaluated or written where this is false.
    pub(crate) guard: Option<PrimExpr>,
    /// A tuple with a value for each array.
    pub(crate) values: Expr,
    /// For a fold of one array: what is written in place of the total, which the variable holds.
    pub(crate) finish: Option<(Var, PrimExpr)>,
}

impl Point {
    pub(crate) fn new(index: Indices, values: impl IntoIterator<Item = PrimExpr>) -> Self {
        let values = Expr::tuple(values.into_iter().map(Expr::from));
        Self { index, guard: None, values, finish: None }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &PrimExpr> {
        let Kind::Tuple(tuple) = self.values.kind() else { unreachable!("values are a tuple") };
        tuple.fields.iter().filter_map(Expr::as_prim)
    }
}

impl Stage {
    /// How many times the points are visited.
    pub(crate) fn iterations(&self) -> usize {
        self.axes.iter().fold(1, |total, axis| total.saturating_mul(axis.extent))
    }

    /// Whether it is a product in tiles, which comes with the order of its loops.
    pub(crate) fn is_tiled(&self) -> bool {
        matches!(self.kind, StageKind::Fold { .. }) && self.points.len() > 1
    }

    /// Whether it writes every element of its array, and reads none of them.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.kind, StageKind::Element | StageKind::Copy)
    }

    /// The index and the value, if the stage writes one array at one point.
    pub(crate) fn only_write(&self) -> Option<(&Indices, &PrimExpr)> {
        let [point] = &self.points[..] else { return None };
        let mut values = point.values();
        values.next().filter(|_| values.next().is_none()).map(|value| (&point.index, value))
    }
}

pub(crate) struct LibraryStep {
    pub(crate) library: Arc<dyn Library>,
    pub(crate) inputs: Vec<Span>,
}

/// Consecutive elements of an array.
pub(crate) struct Span {
    pub(crate) array: Id,
    pub(crate) start: PrimExpr,
    pub(crate) len: usize,
}

pub(crate) struct Loop {
    pub(crate) trips: Trips,
    pub(crate) scalars: Vec<ScalarCarry>,
    pub(crate) arrays: Vec<ArrayCarry>,
    /// What computes the condition of [`Trips::While`].
    pub(crate) test: Block,
    pub(crate) body: Block,
}

pub(crate) enum Trips {
    Count(Var, usize),
    While(PrimExpr),
}

/// A scalar that lives in the mutable `current` from one iteration to the next.
pub(crate) struct ScalarCarry {
    pub(crate) first: PrimExpr,
    pub(crate) current: Var,
    pub(crate) next: PrimExpr,
    pub(crate) last: Var,
}

/// An array that goes from one iteration to the next. Copies write `first` and `next`.
pub(crate) struct ArrayCarry {
    pub(crate) first: Id,
    pub(crate) current: Id,
    pub(crate) next: Id,
    pub(crate) last: Id,
}

pub(crate) struct Switch {
    /// An i64; one that is out of range takes the nearest branch.
    pub(crate) index: PrimExpr,
    pub(crate) branches: Vec<Branch>,
    pub(crate) scalars: Vec<Var>,
    pub(crate) arrays: Vec<Id>,
}

/// A block with its value for each result of the switch. Copies write the arrays.
pub(crate) struct Branch {
    pub(crate) block: Block,
    pub(crate) scalars: Vec<PrimExpr>,
    pub(crate) arrays: Vec<Id>,
}
