//! Expressions, by kind.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_frontend::Variable;
use smallvec::SmallVec;
use tanjit_expr::{Binary, BinaryKind, DType, Kind, PrimExpr, PrimType, Ramp, Stmt, Var};

use super::Translator;
use super::lanes::{Lanes, part_type};
use crate::Result;
use crate::language::{field, foreign};
use crate::walk::{Scope, Walk};

/// What an expression has become.
#[derive(Clone)]
pub enum Lowered {
    Lanes(Lanes),
    /// Evenly spaced i64s, left as a formula because they are mostly the indices of an access.
    Steps {
        first: Value,
        stride: i64,
        count: usize,
    },
}

/// A variable in scope.
#[derive(Clone)]
pub enum Local {
    Fixed(Lowered),
    /// One of Cranelift's variables for each part.
    Mutable(SmallVec<[Variable; 4]>),
}

impl Walk for Translator<'_> {
    type Value = Lowered;
    type Local = Local;

    fn scope(&mut self) -> &mut Scope<Local, Lowered> {
        &mut self.scope
    }

    fn new_local(&mut self, var: &Var, value: Lowered) -> Local {
        if !var.is_mutable() {
            return Local::Fixed(value);
        }
        let x = self.materialize(value);
        let x = self.usual(x);
        let declare = |&part: &Value| {
            let variable = self.b.declare_var(part_type(x.dtype, x.count));
            self.b.def_var(variable, part);
            variable
        };
        Local::Mutable(x.parts.iter().map(declare).collect())
    }

    fn lower_node(&mut self, expr: &PrimExpr) -> Result<Lowered> {
        self.node(expr)
    }

    fn lower_stmt(&mut self, stmt: &Stmt) -> Result<bool> {
        self.statement(stmt)
    }
}

impl Translator<'_> {
    pub(super) fn local(&self, var: &Var) -> Result<Local> {
        Ok(self.scope[self.scope.find(var)?].clone())
    }

    pub(super) fn lanes(&mut self, expr: &PrimExpr) -> Result<Lanes> {
        let value = self.lower(expr)?;
        Ok(self.materialize(value))
    }

    pub(super) fn scalar(&mut self, expr: &PrimExpr) -> Result<Value> {
        Ok(self.lanes(expr)?.parts[0])
    }

    fn node(&mut self, expr: &PrimExpr) -> Result<Lowered> {
        if let Some(binary) = expr.as_binary() {
            return self.lower_binary(binary);
        }
        let PrimType { dtype, lanes: count } = expr.ty();
        Ok(Lowered::Lanes(match expr.kind() {
            Kind::Var(var) => match self.local(var)? {
                Local::Fixed(value) => return Ok(value),
                Local::Mutable(variables) => Lanes {
                    dtype,
                    count,
                    parts: variables.iter().map(|&part| self.b.use_var(part)).collect(),
                },
            },
            Kind::Let(binding) => return self.let_in(binding),
            Kind::TupleGetItem(_) => return self.lower(field(expr)?),
            Kind::Ramp(ramp) => return self.ramp(ramp),
            Kind::Broadcast(broadcast) if dtype == DType::I64 => {
                return Ok(Lowered::Steps {
                    first: self.scalar(&broadcast.value)?,
                    stride: 0,
                    count,
                });
            }
            Kind::Broadcast(broadcast) => {
                self.lanes(&broadcast.value).map(|x| self.spread(x, count))?
            }
            Kind::IntImm(value) | Kind::FloatImm(value) => self.literal(*value, 1),
            Kind::Cast(cast) => self.lanes(&cast.value).and_then(|x| self.cast(x, dtype))?,
            Kind::Not(not) | Kind::BitwiseNot(not) => {
                self.lanes(&not.value).map(|x| self.not(x))?
            }
            Kind::Select(select) => {
                let mask = self.lanes(&select.condition)?;
                let (then, otherwise) = (self.lanes(&select.then)?, self.lanes(&select.otherwise)?);
                self.select(mask, then, otherwise)
            }
            Kind::Shuffle(shuffle) => {
                let vectors =
                    shuffle.vectors.iter().map(|x| self.lanes(x)).collect::<Result<_>>()?;
                self.shuffle(vectors, &shuffle.indices)
            }
            Kind::TensorLoad(load) => self.load(load, count)?,
            Kind::Call(call) => self.intrinsic(
                call.intrinsic().ok_or_else(|| foreign(expr))?,
                &call.args,
                expr.ty(),
            )?,
            _ => return Err(foreign(expr)),
        }))
    }

    fn lower_binary(
        &mut self,
        &Binary { kind, mode, ref a, ref b, .. }: &Binary,
    ) -> Result<Lowered> {
        let (a, b) = (self.lower(a)?, self.lower(b)?);
        if let (
            &Lowered::Steps { first: a, stride: s, count },
            &Lowered::Steps { first: b, stride: t, .. },
        ) = (&a, &b)
        {
            let stride = match (kind, s, t) {
                (_, 0, 0) if kind.predicate().is_none() => Some(0),
                (BinaryKind::Add, ..) => Some(s.wrapping_add(t)),
                (BinaryKind::Sub, ..) => Some(s.wrapping_sub(t)),
                (BinaryKind::Mul, _, 0) => self.known(b).map(|factor| factor.wrapping_mul(s)),
                (BinaryKind::Mul, 0, _) => self.known(a).map(|factor| factor.wrapping_mul(t)),
                _ => None,
            };
            if let Some(stride) = stride {
                let [a, b] = [a, b].map(|first| Lanes::scalar(DType::I64, first));
                return Ok(Lowered::Steps {
                    first: self.binary(kind, mode, a, b)?.parts[0],
                    stride,
                    count,
                });
            }
        }
        let (a, b) = (self.materialize(a), self.materialize(b));
        self.binary(kind, mode, a, b).map(Lowered::Lanes)
    }

    pub(super) fn materialize(&mut self, value: Lowered) -> Lanes {
        let (first, stride, count) = match value {
            Lowered::Lanes(lanes) => return lanes,
            Lowered::Steps { first, stride, count } => (first, stride, count),
        };
        let mut x = self.spread(Lanes::scalar(DType::I64, first), count);
        for (number, part) in x.parts.iter_mut().enumerate().filter(|_| stride != 0 && count > 1) {
            let offsets =
                self.series(types::I64X2, |k| stride.wrapping_mul((2 * number + k) as i64));
            *part = self.b.ins().iadd(*part, offsets);
        }
        x
    }

    fn ramp(&mut self, ramp: &Ramp) -> Result<Lowered> {
        let (dtype, count) = (ramp.base.dtype(), ramp.lanes);
        let (base, stride) = (self.lanes(&ramp.base)?, self.lanes(&ramp.stride)?);
        if count == 1 {
            return Ok(Lowered::Lanes(base));
        } else if let Some(stride) = self.known(stride.parts[0]).filter(|_| dtype == DType::I64) {
            return Ok(Lowered::Steps { first: base.parts[0], stride, count });
        }
        let (base, stride, ty) =
            (self.spread(base, count), self.spread(stride, count), part_type(dtype, count));
        let mut firsts = (0..).step_by(ty.lane_count() as usize);
        let sum = self.by_part(dtype, [&base, &stride], |this, [base, stride]| {
            let (first, known) = (firsts.next().unwrap_or_default(), this.known(stride));
            let mut offsets =
                this.series(ty, |k| known.unwrap_or(1).wrapping_mul((first + k) as i64));
            if known.is_none() {
                offsets = this.b.ins().imul(offsets, stride);
            }
            this.b.ins().iadd(base, offsets)
        });
        Ok(Lowered::Lanes(self.wrap(sum)))
    }
}
