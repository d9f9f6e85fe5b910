//! Rubin's eight schools: a hierarchical model whose posterior is known.
//!
//! The effect of coaching in each school is normal around a common mean, with a spread that is
//! unknown too. Each school has measured its effect, with a known error.

use tanjit::prelude::*;

const MEASURED: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

/// The scale of the normal prior of the mean, and of the half-Cauchy prior of the spread.
const SCALE: f64 = 5.0;

/// The length of a position: the mean, the log of the spread, and how many spreads each school is
/// from the mean. In these terms the posterior has no funnel.
pub const DIMENSION: usize = 2 + MEASURED.len();

/// What a position stands for: the mean, the spread, and the effect in each school.
pub fn quantities(position: &Array) -> Array {
    let (mean, spread) = (position.at(..1), position.at(1..2).exp());
    let effects = &mean + &spread * position.at(2..);
    concatenate([mean, spread, effects], 0)
}

/// The log of the posterior density, up to a constant.
pub fn log_density(position: &Array) -> Array {
    let all = quantities(position);
    let normal = |z: Array| -0.5 * z.square().sum();
    let of_spread = position.at(1) - (all.at(1) / SCALE).square().log1p();
    let misfit = (all.at(2..) - Array::from(MEASURED)) / Array::from(ERRORS);
    normal(all.at(0) / SCALE) + of_spread + normal(position.at(2..)) + normal(misfit)
}

/// The posterior mean and standard deviation of each of the [`quantities`], without tanjit. Given
/// the spread all else is normal, which leaves one integral, taken here over the log of the spread.
pub fn exact() -> Vec<(f64, f64)> {
    let (mut total, mut moments) = (0.0, [[0.0; 2]; DIMENSION]);
    for spread in (-2000..1000).map(|step| (0.01 * f64::from(step)).exp()) {
        let variances = ERRORS.map(|error| error * error + spread * spread);
        let schools = || MEASURED.into_iter().zip(variances);
        let precision = SCALE.powi(-2) + schools().map(|(_, v)| 1.0 / v).sum::<f64>();
        let mean = schools().map(|(y, v)| y / v).sum::<f64>() / precision;
        let deviance: f64 = schools().map(|(y, v)| v.ln() + y * y / v).sum();
        let likelihood = (-0.5 * (deviance - precision * mean * mean + precision.ln())).exp();
        let weight = likelihood * spread / (1.0 + (spread / SCALE).powi(2));

        let effects = schools().map(|(y, variance)| {
            let pooled = 1.0 - spread * spread / variance;
            (y + pooled * (mean - y), pooled * spread * spread + pooled * pooled / precision)
        });
        let conditional = [(mean, 1.0 / precision), (spread, 0.0)].into_iter().chain(effects);
        for ([first, second], (mean, variance)) in moments.iter_mut().zip(conditional) {
            *first += weight * mean;
            *second += weight * (variance + mean * mean);
        }
        total += weight;
    }
    let summary = |[first, second]: [f64; 2]| (first, (second - first * first).sqrt());
    moments.iter().map(|sums| summary(sums.map(|sum| sum / total))).collect()
}
