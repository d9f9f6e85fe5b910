//! The rules that all elementwise primitives share.

use tanjit_core::{ArrayType, Result, Value, ensure};
use tanjit_expr::{PrimExpr, math};
use tanjit_math::{BinaryOp, DType, Mode, Scalar, UnaryOp};

use super::{Batch, DTypes, Definition, List, OneOrMany, Parameters, Shared, common_type, emit_as};
use crate::Array;
use crate::harness::Case;
use crate::numpy::promote::{common_operand_type, describing, unify, wrapper};
use crate::stablehlo::Attributes;

impl<P: Parameters> Definition<P> {
    /// An elementwise primitive, complete with its type and batching rules. Its `arity` operands
    /// and its result have one dtype and one shape, but any operand may have rank 0 instead.
    pub fn elementwise(
        name: &'static str,
        meaning: &'static str,
        dtypes: DTypes,
        arity: usize,
    ) -> Self {
        let mut definition = Self::new(name, meaning, dtypes);
        definition.arity = Some(arity);
        definition.batch = Some(Box::new(|this, p, xs| {
            let shape = xs.iter().map(|x| x.shape()).max_by_key(|shape| shape.len());
            let whole = |x: &Batch| match x.array().ndim() {
                0 => Ok(x.array().clone()),
                _ => x.mapped_to(shape.unwrap_or_default()),
            };
            let operands = xs.iter().map(whole).collect::<Result<List<_>>>()?;
            Ok(this.bind(p.clone(), &operands)?.into_list())
        }));
        definition.result_dtype(|_, dtype| dtype)
    }

    /// An [`elementwise`](Self::elementwise) primitive of one operand.
    pub fn unary(name: &'static str, meaning: &'static str, dtypes: DTypes) -> Self {
        Self::elementwise(name, meaning, dtypes, 1)
    }

    /// An [`elementwise`](Self::elementwise) primitive of two operands.
    pub fn binary(name: &'static str, meaning: &'static str, dtypes: DTypes) -> Self {
        Self::elementwise(name, meaning, dtypes, 2)
    }

    /// A [`binary`](Self::binary) primitive whose result is bool. It needs no derivative.
    pub fn comparison(name: &'static str, meaning: &'static str, dtypes: DTypes) -> Self {
        Self::binary(name, meaning, dtypes).result_dtype(|_, _| DType::BOOL)
    }

    /// The dtype of an elementwise primitive's result, from that of its operands.
    pub fn result_dtype(self, rule: impl Fn(&P, DType) -> DType + Shared) -> Self {
        let (dtypes, arity) = (self.dtypes, self.arity.unwrap_or_default());
        self.types(move |p, xs| {
            ensure!(xs.len() == arity, Type, "expected {arity} operands, found {}", xs.len());
            let operand = common_type(xs)?;
            dtypes.check(operand.dtype())?;
            let dtype = rule(p, operand.dtype());
            let weak = operand.is_weak() && matches!(dtype, DType::I64 | DType::F64 | DType::C128);
            Ok(ArrayType::new(dtype, elementwise_shape(xs)?).with_weak(weak))
        })
    }

    /// The [`reference`](Self::reference) value of one element, from one element of each operand.
    pub fn scalar(self, rule: impl Fn(&P, &[Scalar]) -> Scalar + Shared) -> Self {
        self.reference(move |p, xs, types| {
            let mut elements = Vec::new();
            let element = |position| {
                elements.clear();
                let of = |x: &Array| x.value().element(if x.ndim() == 0 { 0 } else { position });
                elements.extend(xs.iter().map(of));
                rule(p, &elements)
            };
            Array::try_from(Value::from_fn(types[0].clone(), element)?)
        })
    }

    /// The [`kernel`](Self::kernel) for one element, from one element of each operand.
    pub fn expression(
        self,
        rule: impl Fn(&P, &[PrimExpr], Mode) -> tanjit_expr::Result<PrimExpr> + Shared,
    ) -> Self {
        self.kernel(move |p, b, xs, ys| {
            let mode = b.mode();
            b.element(ys[0].shape(), |index| {
                let elements: List<_> =
                    xs.iter().map(|x| x.at(&index[..x.shape().len()])).collect();
                rule(p, &elements, mode)
            })
        })
    }

    /// The primitive is the StableHLO operation `name`, except on the dtypes that it `lacks`: for
    /// those it is stated with other array operations.
    pub fn stablehlo_or(
        self,
        name: &'static str,
        lacks: fn(DType) -> bool,
        otherwise: impl Fn(&[Array]) -> Array + Shared,
    ) -> Self {
        self.stablehlo_with(name, move |_, e, xs, ys| match lacks(e.dtype(xs[0])) {
            true => emit_as(e, xs, |xs| Ok(otherwise(xs))),
            false => e.elementwise(name, xs, Attributes::default(), ys),
        })
    }

    /// The derivative of `y = f(x)`: `rule(t, x, y)` is the tangent of `y` if `t` is that of `x`.
    pub fn derivative(self, rule: impl Fn(&Array, &Array, &Array) -> Array + Shared) -> Self {
        self.jvp(move |_, xs, ys, ts| Ok(ts[0].as_ref().map(|t| rule(t, &xs[0], &ys[0]))))
    }

    /// The derivative of `y = f(a, b)`. `in_a(t, a, b, y)` is the tangent of `y` if `t` is that of
    /// `a` and `b` is constant, and `in_b` likewise.
    pub fn partials(
        self,
        in_a: impl Fn(&Array, &Array, &Array, &Array) -> Array + Shared,
        in_b: impl Fn(&Array, &Array, &Array, &Array) -> Array + Shared,
    ) -> Self {
        self.jvp(move |_, xs, ys, ts| {
            let from_a = ts[0].as_ref().map(|t| in_a(t, &xs[0], &xs[1], &ys[0]));
            let from_b = ts[1].as_ref().map(|t| in_b(t, &xs[0], &xs[1], &ys[0]));
            Ok(total([from_a, from_b]))
        })
    }

    /// The derivative of a step function: zero, also at the steps.
    pub fn flat(self) -> Self {
        self.jvp(|_, _, _, _| Ok(None))
    }

    /// A test case that binds the primitive with these parameters: on operands of every shape,
    /// and on the boundary values of every dtype, if it is elementwise; otherwise on one operand.
    pub fn case(&'static self, parameters: P) -> Case {
        let case = Case::new(move |xs| self.bind_many(parameters.clone(), xs));
        match self.arity {
            Some(arity) => case.operands(arity).elementwise(),
            None => case,
        }
    }
}

impl Definition {
    /// The function that users call for an elementwise primitive: it promotes the operands to a
    /// dtype that the primitive accepts, broadcasts them, and panics at the user's line.
    #[track_caller]
    pub fn apply<const N: usize>(&'static self, operands: [Array; N]) -> Array {
        self.apply_in(self.dtypes, operands)
    }

    /// [`apply`](Self::apply) with the operands promoted to one of `dtypes`.
    #[track_caller]
    pub(crate) fn apply_in<const N: usize>(&'static self, dtypes: DTypes, xs: [Array; N]) -> Array {
        wrapper(|| {
            let unified = unify(&xs, common_operand_type(&xs, dtypes));
            self.bind((), &unified.map_err(describing(self.name, &xs))?)
        })
    }

    /// The primitive of a unary operation of the math plugin, with its reference value and kernel.
    pub(crate) fn math_unary(op: UnaryOp, meaning: &'static str) -> Self {
        Self::unary(op.name(), meaning, DTypes::accepted_by(|dtype| op.accepts(dtype)))
            .result_dtype(move |_, dtype| op.result_dtype(dtype).unwrap_or(dtype))
            .scalar(move |_, x| op.eval(x[0]))
            .expression(move |_, x, mode| math::unary(op, &x[0], mode))
    }

    /// The primitive of a binary operation of the math plugin, with its reference value and kernel.
    pub(crate) fn math_binary(op: BinaryOp, meaning: &'static str) -> Self {
        Self::binary(op.name(), meaning, DTypes::accepted_by(|dtype| op.accepts(dtype)))
            .result_dtype(move |_, dtype| op.result_dtype(dtype).unwrap_or(dtype))
            .scalar(move |_, x| op.eval(x[0], x[1]))
            .expression(move |_, x, mode| math::binary(op, &x[0], &x[1], mode))
    }
}

/// The shape of all operands that do not have rank 0.
pub(crate) fn elementwise_shape<'a>(operands: &[&'a ArrayType]) -> Result<&'a [usize]> {
    let mut shapes = operands.iter().map(|x| x.shape()).filter(|shape| !shape.is_empty());
    let shape = shapes.next().unwrap_or_default();
    for other in shapes {
        ensure!(other == shape, Type, "expected one shape, found {shape:?} and {other:?}");
    }
    Ok(shape)
}

/// The sum of the tangents that are not zero.
pub fn total(tangents: impl IntoIterator<Item = Option<Array>>) -> Option<Array> {
    tangents.into_iter().flatten().reduce(|sum, tangent| sum + tangent)
}
