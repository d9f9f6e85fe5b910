//! Batch normalization, by the formulas of the specification.

use tanjit_core::{Result, Shape, ensure};
use tanjit_math::BinaryOp::{Add, Div, Mul, Sub};
use tanjit_math::UnaryOp;

use super::Op;
use super::constants::like;
use crate::Array;
use crate::lax::{self, Reduction, binary};

/// The axis of an operand that runs over its features.
struct Features<'x> {
    x: &'x Array,
    axis: usize,
    epsilon: f64,
}

impl<'x> Features<'x> {
    fn new(op: &Op<'_>, x: &'x Array) -> Result<Self> {
        let (axis, rank) = (op.get("feature_index")?, x.shape().len());
        ensure!(axis < rank, Value, "expected a `feature_index` below {rank}, found {axis}");
        Ok(Self { x, axis, epsilon: op.get("epsilon")? })
    }

    /// One value for each feature, in the shape of the operand.
    fn spread(&self, values: &Array) -> Result<Array> {
        lax::broadcast_in_dim(values, self.x.shape(), &[self.axis])
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.x.shape().len()).filter(|&axis| axis != self.axis)
    }

    fn sum(&self, values: &Array) -> Result<Array> {
        lax::reduce(Reduction::Sum, values, &Shape::from_iter(self.others()))
    }

    fn average(&self, sum: &Array) -> Result<Array> {
        let count: usize = self.others().map(|axis| self.x.shape()[axis]).product();
        binary(Div, sum, &like(sum, count as f64))
    }

    fn deviation(&self, variance: &Array) -> Result<Array> {
        lax::unary(UnaryOp::Sqrt, &binary(Add, variance, &like(variance, self.epsilon))?)
    }

    fn standardized(&self, mean: &Array, variance: &Array) -> Result<Array> {
        let centred = binary(Sub, self.x, &self.spread(mean)?)?;
        binary(Div, &centred, &self.spread(&self.deviation(variance)?)?)
    }

    fn normalized(&self, [scale, offset, mean, variance]: [&Array; 4]) -> Result<Array> {
        let scaled = binary(Mul, &self.spread(scale)?, &self.standardized(mean, variance)?)?;
        binary(Add, &scaled, &self.spread(offset)?)
    }
}

pub(super) fn inference(op: &Op<'_>) -> Result<Array> {
    let [x, scale, offset, mean, variance] = op.operands()?;
    Features::new(op, &x)?.normalized([&scale, &offset, &mean, &variance])
}

pub(super) fn training(op: &Op<'_>) -> Result<Vec<Array>> {
    let [x, scale, offset] = op.operands()?;
    let features = Features::new(op, &x)?;
    let mean = features.average(&features.sum(&x)?)?;
    let centred = binary(Sub, &x, &features.spread(&mean)?)?;
    let variance = features.average(&features.sum(&binary(Mul, &centred, &centred)?)?)?;
    Ok(vec![features.normalized([&scale, &offset, &mean, &variance])?, mean, variance])
}

pub(super) fn gradient(op: &Op<'_>) -> Result<Vec<Array>> {
    let [x, scale, mean, variance, cotangent] = op.operands()?;
    let features = Features::new(op, &x)?;
    let standardized = features.standardized(&mean, &variance)?;
    let of_offset = features.sum(&cotangent)?;
    let of_scale = features.sum(&binary(Mul, &cotangent, &standardized)?)?;
    let through_mean = features.spread(&features.average(&of_offset)?)?;
    let through_variance =
        binary(Mul, &standardized, &features.spread(&features.average(&of_scale)?)?)?;
    let direct = binary(Sub, &binary(Sub, &cotangent, &through_mean)?, &through_variance)?;
    let gain = features.spread(&binary(Div, &scale, &features.deviation(&variance)?)?)?;
    Ok(vec![binary(Mul, &gain, &direct)?, of_scale, of_offset])
}
