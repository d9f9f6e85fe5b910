//! The text form of a program.
//!
//! ```text
//! t1: f32[100] = fold {i0 < 100, i1 < 30 reduced}
//!   t1[i0] <- math.exp(t0[i0, i1])
//! ```

use std::fmt::{self, Write};

use tanjit_expr::{Buffer, Expr, Kind, Order, PrimExpr, Var, structural_map};

use super::{Action, Block, Id, Program, Role, Stage, StageKind, Step, Symbols, Trips, Variable};

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbols = &self.symbols;
        writeln!(f, "program({}) {{", symbols.declare(&self.inputs))?;
        symbols.write_block(f, &self.body, 1)?;
        writeln!(f, "  return {}\n}}", list(self.outputs.iter().map(|id| symbols.name(*id))))
    }
}

fn list(entries: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(entries).join(", ")
}

impl Symbols {
    /// `t3` for an array, and `s3` for a scalar.
    pub fn name(&self, id: Id) -> String {
        format!("{}{}", if self.is_array(id) { 't' } else { 's' }, id.number())
    }

    fn declare(&self, ids: &[Id]) -> String {
        list(ids.iter().map(|id| match self.is_array(*id) {
            true => {
                let buffer = self.buffer(*id);
                format!("{}: {}{:?}", self.name(*id), buffer.dtype(), buffer.shape())
            }
            false => self.name(*id),
        }))
    }

    /// `expr` with the names that the text form gives to arrays, scalars and axes.
    pub fn show(&self, expr: &PrimExpr) -> String {
        let mut names = rustc_hash::FxHashMap::<String, Var>::default();
        let mut buffers = rustc_hash::FxHashMap::<Id, Buffer>::default();
        let named = structural_map(expr, Order::Post, |expr| {
            let renamed = match expr.kind() {
                Kind::Var(var) => self.variable(var).map(|variable| {
                    let name = match variable {
                        Variable::Scalar(id) => self.name(id),
                        Variable::Axis(position) => format!("i{position}"),
                    };
                    names.entry(name.clone()).or_insert_with(|| Var::new(name, var.dtype())).expr()
                }),
                Kind::TensorLoad(load) => self.array(&load.buffer).map(|array| {
                    let old = &load.buffer;
                    let new =
                        || Buffer::new(self.name(array), old.dtype(), old.shape(), old.base(), 0);
                    buffers.entry(array).or_insert_with(new).load(load.indices.iter().cloned())
                }),
                _ => None,
            };
            Ok(renamed.map(Expr::from).into())
        });
        named.unwrap_or_else(|_| expr.clone()).to_string().replace('\n', " ")
    }

    fn write_block(&self, f: &mut dyn Write, block: &Block, depth: usize) -> fmt::Result {
        block.iter().try_for_each(|step| {
            self.write_step(f, step, depth, &|f, block| self.write_block(f, block, depth + 1))
        })
    }

    /// Writes a step, and its inner blocks through `inner`.
    pub fn write_step(
        &self,
        f: &mut dyn Write,
        step: &Step,
        depth: usize,
        inner: &dyn Fn(&mut dyn Write, &Block) -> fmt::Result,
    ) -> fmt::Result {
        let indent = "  ".repeat(depth);
        let names = |ids: &[Id]| list(ids.iter().map(|id| self.name(*id)));
        let results = |scalars: Vec<&PrimExpr>, arrays: &[Id]| {
            let scalars = scalars.into_iter().map(|value| self.show(value));
            list(scalars.chain(arrays.iter().map(|id| self.name(*id))))
        };
        if let Action::Yield = step.action {
            return writeln!(f, "{indent}yield {}", names(&step.uses.whole));
        }
        write!(f, "{indent}{} = ", self.declare(&step.defines))?;
        match &step.action {
            Action::Bind(_, value) => writeln!(f, "{}", self.show(value)),
            Action::Stage(stage) => {
                writeln!(f, "{}", header(stage))?;
                self.write_points(f, step, depth + 1)
            }
            Action::Library(call) => {
                writeln!(f, "call {:?}({})", call.library.name(), names(&step.uses.whole))
            }
            Action::Loop(looped) => {
                let show = |var: &Var| self.show(&var.expr());
                let trips = match &looped.trips {
                    Trips::Range { counter, start, end } => {
                        format!("for {} in {}..{}", show(counter), self.show(start), self.show(end))
                    }
                    Trips::Tiles(counter, count) => format!("tiles {} < {count}", show(counter)),
                    Trips::While(condition) => format!("while {}", self.show(condition)),
                };
                let scalars =
                    looped.scalars.iter().map(|c| (show(&c.current), self.show(&c.first)));
                let arrays =
                    looped.arrays.iter().map(|c| (self.name(c.current), self.name(c.first)));
                let carries = list(scalars.chain(arrays).map(|(a, b)| format!("{a} = {b}")));
                writeln!(f, "{trips} ({carries}) {{")?;
                inner(f, &looped.test)?;
                inner(f, &looped.body)?;
                let arrays = Vec::from_iter(looped.arrays.iter().map(|carry| carry.next));
                let next = results(looped.scalars.iter().map(|c| &c.next).collect(), &arrays);
                writeln!(f, "{indent}}} next ({next})")
            }
            Action::Switch(switch) => {
                writeln!(f, "switch {}", self.show(&switch.index))?;
                switch.branches.iter().try_for_each(|branch| {
                    writeln!(f, "{indent}{{")?;
                    inner(f, &branch.block)?;
                    let given = results(branch.scalars.iter().collect(), &branch.arrays);
                    writeln!(f, "{indent}}} gives ({given})")
                })
            }
            Action::Yield => Ok(()),
        }
    }

    /// Writes a line for each point of a stage.
    pub fn write_points(&self, f: &mut dyn Write, step: &Step, depth: usize) -> fmt::Result {
        let Some(stage) = step.stage() else { return Ok(()) };
        let names = list(step.defines.iter().map(|id| self.name(*id)));
        let sign = if matches!(stage.kind, StageKind::Fold { .. }) { "<-" } else { "=" };
        stage.points.iter().try_for_each(|point| {
            let index = list(point.index.iter().map(|entry| self.show(entry)));
            let values = list(point.values().map(|value| self.show(value)));
            let guard = point.guard.as_ref().map(|guard| format!(" if {}", self.show(guard)));
            let (indent, guard) = ("  ".repeat(depth), guard.unwrap_or_default());
            writeln!(f, "{indent}{names}[{index}] {sign} {values}{guard}")
        })
    }
}

/// The kind of a stage, and its axes.
fn header(stage: &Stage) -> String {
    let kind = match stage.kind {
        StageKind::Element => "element",
        StageKind::Copy | StageKind::Donatable => "copy",
        StageKind::Scatter => "scatter",
        StageKind::Fold { running: false, .. } => "fold",
        StageKind::Fold { running: true, .. } => "prefix",
    };
    let axes = stage.axes.iter().enumerate().map(|(position, axis)| {
        let role = match axis.role {
            Role::Independent => "",
            Role::Reduced => " reduced",
            Role::Ordered => " ordered",
        };
        let vector = if stage.vector == Some(position) { " vector" } else { "" };
        format!("i{position} < {}{role}{vector}", axis.extent)
    });
    format!("{kind} {{{}}}", list(axes))
}
