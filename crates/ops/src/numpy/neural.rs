//! The functions that neural networks use.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tanjit_core::{Result, ensure};
use tanjit_math::DType;

use super::floats::formulas;
use super::promote::{formula, method};
use super::reduce::{Axes, with_unit_axes};
use super::statistics::{in_floats, log_of_sum, peak, sum};
use crate::define::DTypes;
use crate::special::ndtr;
use crate::{Array, lax, where_};

formulas! {
    /// `x * sigmoid(x)`.
    silu |x| x * x.sigmoid();
    /// `x` times the probability that a standard normal variable is below it.
    gelu |x| x * ndtr(x);
    /// The usual approximation of [`gelu`](Self::gelu) by `tanh`.
    gelu_tanh |x| {
        // Beyond 10 the `tanh` is level, and the cube could only overflow into its slope.
        let near = x.clip(-10, 10);
        0.5 * x * (1 + (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (&near + 0.044715 * near.powi(3))).tanh())
    };
    /// `log(sigmoid(x))`, accurate also where the sigmoid underflows.
    log_sigmoid |x| -(-x).softplus();
    /// `x * tanh(softplus(x))`.
    mish |x| x * x.softplus().tanh();
    /// `x / (1 + abs(x))`.
    soft_sign |x| x / (1 + x.abs());
    /// [`elu`](Self::elu), scaled so that layers keep a mean of 0 and a variance of 1.
    selu |x| 1.050_700_987_355_480_5 * x.elu(1.673_263_242_354_377_2);
    /// `relu6(x + 3) / 6`.
    hard_sigmoid |x| (x + 3).relu6() / 6;
    /// `x * hard_sigmoid(x)`.
    hard_silu |x| x * x.hard_sigmoid();
}

impl Array {
    /// `x` clipped to lie between 0 and 6, with slope 0 at both ends.
    #[track_caller]
    pub fn relu6(&self) -> Array {
        where_(self.ge(6), 6, self.relu())
    }

    /// `max(x, 0)`, with slope 0 at 0.
    #[track_caller]
    pub fn relu(&self) -> Array {
        where_(self.le(0), 0, self)
    }

    /// `log(1 + e^x)`, without overflow.
    #[track_caller]
    pub fn softplus(&self) -> Array {
        self.logaddexp(0)
    }

    /// `x` where it is not negative, and elsewhere `slope * x`.
    #[track_caller]
    pub fn leaky_relu(&self, slope: impl Into<Array>) -> Array {
        where_(self.ge(0), self, self * slope)
    }

    /// `x` where it is positive, and elsewhere `alpha * (e^x - 1)`.
    #[track_caller]
    pub fn elu(&self, alpha: impl Into<Array>) -> Array {
        formula("elu", DTypes::FLOAT, [self.clone(), alpha.into()], |[x, alpha]| {
            let positive = x.gt(0);
            where_(&positive, x, alpha * where_(&positive, 0, x).expm1())
        })
    }

    /// [`elu`](Self::elu) with `x / alpha` in the exponent, which makes its slope continuous.
    #[track_caller]
    pub fn celu(&self, alpha: impl Into<Array>) -> Array {
        formula("celu", DTypes::FLOAT, [self.clone(), alpha.into()], |[x, alpha]| {
            let positive = x.gt(0);
            where_(&positive, x, alpha * (where_(&positive, 0, x) / alpha).expm1())
        })
    }

    /// `(x + sqrt(x^2 + b)) / 2`, a smooth [`relu`](Self::relu) without an exponential.
    #[track_caller]
    pub fn squareplus(&self, b: impl Into<Array>) -> Array {
        formula("squareplus", DTypes::FLOAT, [self.clone(), b.into()], |[x, b]| {
            // Below 0 the sum would cancel; it is `b` over the sum for `-x`.
            let is_negative = x.lt(0);
            let half = 0.5 * where_(&is_negative, -x, x) + 0.5 * x.hypot(b.sqrt());
            where_(&is_negative, 0.25 * b / where_(&is_negative, &half, 1), half)
        })
    }

    /// The first half along `axis`, times the sigmoid of the second.
    #[track_caller]
    pub fn glu(&self, axis: isize) -> Array {
        formula("glu", DTypes::FLOAT, [self.clone()], |[x]| {
            let halves = x.split(2, axis);
            &halves[0] * halves[1].sigmoid()
        })
    }

    /// `exp(x)`, scaled to sum to 1 along `axes`.
    #[track_caller]
    pub fn softmax(&self, axes: impl Into<Axes>) -> Array {
        self.below_peak("softmax", axes.into(), |x, axes| {
            let exp = x.exp();
            Ok(&exp / with_unit_axes(&sum(&exp, axes)?, x, axes)?)
        })
    }

    /// The logarithm of [`softmax`](Self::softmax), accurate also where that underflows.
    #[track_caller]
    pub fn log_softmax(&self, axes: impl Into<Axes>) -> Array {
        self.below_peak("log_softmax", axes.into(), |x, axes| {
            Ok(x - with_unit_axes(&log_of_sum(x, axes)?, x, axes)?)
        })
    }

    /// Applies `f` to the elements less the greatest along `axes`.
    #[track_caller]
    fn below_peak(
        &self,
        name: &str,
        axes: Axes,
        f: fn(&Array, &[usize]) -> Result<Array>,
    ) -> Array {
        method(name, self, || {
            let axes = axes.resolve(self.ndim())?;
            in_floats(self, |x| f(&(x - with_unit_axes(&peak(x, &axes)?, x, &axes)?), &axes))
        })
    }

    /// For each integer `k`, along a new last axis of extent `classes`, a 1 at `k` among zeros.
    #[track_caller]
    pub fn one_hot(&self, classes: usize, dtype: DType) -> Array {
        method("one_hot", self, || {
            ensure!(self.dtype().is_int(), Type, "expected integer labels");
            let labels = self.astype(DType::I64).expand_dims(-1);
            lax::convert(&labels.equal(Array::arange(classes, DType::I64)), dtype)
        })
    }
}
