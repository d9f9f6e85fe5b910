//! Distributions that draw until a number is accepted.

use tanjit_core::{Result, custom_jvp, ensure, stop_gradient, vmap};
use tanjit_math::DType;

use super::{exponential, float, normal, parts, split, uniform};
use crate::control::while_loop;
use crate::numpy::promote::{broadcast_to, method};
use crate::special::gamma_quantile_slope;
use crate::{Array, where_};

/// Numbers with the density `x^(a - 1) e^-x / gamma(a)`, for shapes `a` that are broadcast to
/// `shape`. Each moves with `a` as its quantile does, which makes gradients of means unbiased.
#[track_caller]
pub fn gamma(key: &Array, a: impl Into<Array>, shape: &[usize], dtype: DType) -> Array {
    method("gamma", key, || Ok(unrounded(key, a.into(), shape, dtype)?.exp().astype(dtype)))
}

/// The logarithms of the numbers of [`gamma`], which do not underflow for a small `a`.
#[track_caller]
pub fn log_gamma(key: &Array, a: impl Into<Array>, shape: &[usize], dtype: DType) -> Array {
    method("log_gamma", key, || Ok(unrounded(key, a.into(), shape, dtype)?.astype(dtype)))
}

/// [`log_gamma`] in at least f32. What is made of it must be rounded to `dtype` only at the end.
fn unrounded(key: &Array, a: Array, shape: &[usize], dtype: DType) -> Result<Array> {
    let a = broadcast_to(&a.astype(float(dtype)?.to_native()), shape)?.flatten();
    Ok(log_gammas(&(split(key, a.size()), a)).reshape(shape))
}

/// A number for each row of keys and each shape.
fn log_gammas(keys_and_shapes: &(Array, Array)) -> Array {
    let rule = |both: &(Array, Array), (_, t): &(Array, Array)| {
        let (log, a) = (log_gammas(both), both.1.astype(DType::F64));
        let x = log.astype(DType::F64).exp().maximum(f64::MIN_POSITIVE);
        // Where the number underflows, the slope of its logarithm is still linear in that.
        let slope = gamma_quantile_slope(&a, &x) / &x + (x.log() - &log) / a;
        (log, t * slope.astype(t.dtype()))
    };
    custom_jvp(vmap(|(key, a): &(Array, Array)| one_log_gamma(key, a)), rule)(keys_and_shapes)
}

/// Marsaglia and Tsang's method. A shape below 1 is raised by 1, and the number scaled back down.
fn one_log_gamma(key: &Array, a: &Array) -> Array {
    let (dtype, is_small) = (a.dtype(), a.lt(1));
    let d = where_(&is_small, a + 1, a) - 1.0 / 3.0;
    let c = 1.0 / 3.0 / d.sqrt();
    let attempt = |(key, _, _): (Array, Array, Array)| {
        let [key, for_normal, for_uniform] = parts(&key);
        let draw = |(key, _): (Array, Array)| {
            let [key, own] = parts(&key);
            (key, normal(&own, &[], dtype))
        };
        let start = (for_normal, a.full_like(f64::NEG_INFINITY));
        let x = while_loop(|(_, x)| (1 + x * &c).le(0), draw, start).1;
        let (cube, square) = ((1 + &x * &c).powi(3), x.square());
        let bound = 0.5 * square + &d * (1 - &cube + cube.log());
        (key, cube, uniform(&for_uniform, &[], dtype).log().ge(bound))
    };
    let [key, for_scale] = parts(key);
    let cube =
        while_loop(|state| state.2.clone(), attempt, (key, a.ones_like(), Array::from(true))).1;
    let scale = where_(is_small, -exponential(&for_scale, &[], dtype) / a, 0);
    where_(a.ge(0), d.log() + cube.log() + scale, f64::NAN)
}

/// Numbers with a density in proportion to `x^(a - 1) (1 - x)^(b - 1)`. The parameters are
/// broadcast to `shape`.
#[track_caller]
pub fn beta(
    key: &Array,
    a: impl Into<Array>,
    b: impl Into<Array>,
    shape: &[usize],
    dtype: DType,
) -> Array {
    method("beta", key, || {
        let [first, second] = parts(key);
        let own = unrounded(&first, a.into(), shape, dtype)?;
        Ok((own - unrounded(&second, b.into(), shape, dtype)?).sigmoid().astype(dtype))
    })
}

/// Vectors that sum to 1, with the concentrations along the last axis of `alpha`. Its other axes
/// are broadcast to `shape`.
#[track_caller]
pub fn dirichlet(key: &Array, alpha: &Array, shape: &[usize], dtype: DType) -> Array {
    method("dirichlet", alpha, || {
        ensure!(alpha.ndim() > 0, Type, "expected an axis of concentrations");
        let shape = [shape, &alpha.shape()[alpha.ndim() - 1..]].concat();
        Ok(unrounded(key, alpha.clone(), &shape, dtype)?.softmax(-1).astype(dtype))
    })
}

/// Numbers from Student's distribution, with degrees of `freedom` that are broadcast to `shape`.
#[track_caller]
pub fn student_t(key: &Array, freedom: impl Into<Array>, shape: &[usize], dtype: DType) -> Array {
    let ([first, second], half) = (parts(key), freedom.into().astype(dtype) / 2);
    normal(&first, shape, dtype) * (&half / gamma(&second, &half, shape, dtype)).sqrt()
}

/// Counts, as i64, of events that happen at these mean rates, which are broadcast to `shape`. A
/// rate that is negative or not finite gives -1.
#[track_caller]
pub fn poisson(key: &Array, rate: impl Into<Array>, shape: &[usize]) -> Array {
    let rate = rate.into();
    method("poisson", key, || {
        let rate = broadcast_to(&stop_gradient(rate).astype(DType::F64), shape)?;
        let is_large = rate.ge(10) & rate.is_finite();
        let small = count_arrivals(key, &where_(rate.lt(10), &rate, 0));
        let large = reject_counts(key, &where_(&is_large, &rate, 1e5));
        Ok(where_(is_large, large.astype(DType::I64), where_(rate.equal(0), 0, small)))
    })
}

/// Knuth's method: how many exponential waits fit into `rate`.
fn count_arrivals(key: &Array, rate: &Array) -> Array {
    let step = |(key, count, time): (Array, Array, Array)| {
        let [key, own] = parts(&key);
        let wait = -uniform(&own, rate.shape(), DType::F32).log();
        (key, count + time.lt(rate), time + wait)
    };
    let start = (key.clone(), Array::full(rate.shape(), Array::scalar(-1i64)), rate.zeros_like());
    while_loop(|(_, _, time)| time.lt(rate).any(), step, start).1
}

/// Hörmann's transformed rejection, for rates of at least 10.
fn reject_counts(key: &Array, rate: &Array) -> Array {
    let b = 0.931 + 2.53 * rate.sqrt();
    let (a, hat) = (0.02483 * &b - 0.059, 1.1239 + 1.1328 / (&b - 3.4));
    let step = |(key, counts): (Array, Array)| {
        let [key, first, second] = parts(&key);
        let [u, v] =
            [first, second].map(|key| uniform(&key, rate.shape(), DType::F32).astype(DType::F64));
        let (u, margin) = (&u - 0.5, 0.5 - (&u - 0.5).abs());
        let k = ((2 * &a / &margin + &b) * u + rate + 0.43).floor();
        let is_sure = margin.ge(0.07) & v.le(0.9277 - 3.6224 / (&b - 2));
        let is_hopeless = k.lt(0) | (margin.lt(0.013) & v.gt(&margin));
        let height = (v * &hat / (&a / margin.square() + &b)).log();
        let is_under = height.le(&k * rate.log() - rate - (&k + 1).lgamma());
        (key, where_(counts.lt(0) & (is_sure | (is_under & !is_hopeless)), k, counts))
    };
    while_loop(|(_, counts)| counts.lt(0).any(), step, (key.clone(), rate.full_like(-1))).1
}
