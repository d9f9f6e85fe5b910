//! The sums over all steps that reverse mode makes of the cotangents of a scan's constants.
//!
//! Added one by one, their error would grow with the length of the scan. So a long scan has a few
//! levels of totals: each term goes to the first, and after each run of steps a total is moved up
//! to the next level. All of this is linear, so it can be transposed again.

use tanjit_core::{OrRaise, Result, Value, Values};
use tanjit_math::DType;

use crate::Array;
use crate::control::cond;
use crate::primitives::convert::cast;
use crate::primitives::reduce::accumulator;

/// A level takes so many terms before it is moved up.
const RUN_TERMS: usize = 128;
/// A scan of up to so many steps has one level...
const PLAIN_STEPS: usize = 1 << 10;
/// ...or of so many, if all its sums are in double precision.
const PLAIN_DOUBLE_STEPS: usize = 1 << 14;

/// The carries of the sums are one for each sum, and then the further levels of those of floats.
pub(super) struct Totals {
    zeros: Values,
    /// The positions of the sums that are arrays of floats.
    inexact: Vec<usize>,
    further_levels: usize,
    length: usize,
}

impl Totals {
    /// For sums that start from `zeros`, and have `length` terms.
    pub fn new(zeros: Values, length: usize) -> Self {
        let dtype = |k: usize| zeros[k].ty().as_array().map(|ty| ty.dtype());
        let inexact =
            Vec::from_iter((0..zeros.len()).filter(|k| dtype(*k).is_some_and(DType::is_inexact)));
        let is_double = inexact.iter().all(|k| dtype(*k).map(DType::real) == Some(DType::F64));
        let plain = if is_double { PLAIN_DOUBLE_STEPS } else { PLAIN_STEPS };
        let further_levels = match length <= plain || inexact.is_empty() {
            true => 0,
            false => (length / 2).ilog(RUN_TERMS) as usize,
        };
        Self { zeros, inexact, further_levels, length }
    }

    /// The first carries.
    pub fn start(&self) -> Result<Values> {
        let mut carries = self.zeros.clone();
        for &k in &self.inexact {
            carries[k] = widened(&carries[k])?;
        }
        let level = Values::from_iter(self.inexact.iter().map(|k| carries[*k].clone()));
        (0..self.further_levels).for_each(|_| carries.extend(level.iter().cloned()));
        Ok(carries)
    }

    /// The numbers of the steps, if [`add`](Self::add) needs them.
    pub fn steps(&self) -> Option<Value> {
        (self.further_levels > 0).then(|| Array::arange(self.length, DType::I64).into_value())
    }

    /// The carries after a `step` that has these `terms`.
    pub fn add<'a>(
        &self,
        carries: &[Value],
        terms: impl Iterator<Item = &'a Option<Value>>,
        step: Option<&Value>,
    ) -> Result<Values> {
        let mut next = Values::from(carries);
        for (k, term) in terms.enumerate() {
            let Some(term) = term else { continue };
            let term = if self.inexact.contains(&k) { widened(term)? } else { term.clone() };
            next[k] = next[k].ty().aval().accumulate(&term, &next[k])?;
        }
        if let Some(step) = step {
            let places =
                Vec::from_iter(self.inexact.iter().copied().chain(self.zeros.len()..next.len()));
            let levels = Vec::from_iter(places.iter().map(|k| Array::from_value(next[*k].clone())));
            let moved = self.moved_up(&levels, &Array::from_value(step.clone()));
            places.into_iter().zip(moved).for_each(|(k, total)| next[k] = total.into_value());
        }
        Ok(next)
    }

    /// `levels`, with the first added to the second if `count` ends a run, and so on.
    fn moved_up(&self, levels: &[Array], count: &Array) -> Vec<Array> {
        let (first, further) = levels.split_at(self.inexact.len());
        if further.is_empty() {
            return levels.to_vec();
        }
        let moved = || {
            let mut further = further.to_vec();
            further.iter_mut().zip(first).for_each(|(total, part)| *total += part);
            let zero = |x: &Array| Array::from_value(x.value().ty().aval().zero().or_raise());
            let further = self.moved_up(&further, &(count >> RUN_TERMS.ilog2() as usize));
            (further, Vec::from_iter(first.iter().map(zero)))
        };
        // The first level is cleared last, once it has been read, so that all happens in place.
        let (further, first) =
            cond((count & (RUN_TERMS - 1)).equal(0), moved, || (further.to_vec(), first.to_vec()));
        [first, further].concat()
    }

    /// Replaces the last carries, with which `results` begin, by the sums.
    pub fn finish(&self, results: &mut Values) -> Result<()> {
        let further = self.zeros.len()..self.zeros.len() + self.further_levels * self.inexact.len();
        let further = Values::from_iter(results.drain(further));
        for (&k, total) in self.inexact.iter().cycle().zip(&further) {
            results[k] = total.ty().aval().accumulate(&results[k], total)?;
        }
        for &k in &self.inexact {
            results[k] = converted(&results[k], self.zeros[k].ty().array()?.dtype())?;
        }
        Ok(())
    }
}

/// Narrow floats are added in f32.
fn widened(x: &Value) -> Result<Value> {
    converted(x, accumulator(x.ty().array()?.dtype()))
}

fn converted(x: &Value, dtype: DType) -> Result<Value> {
    let x = Array::try_from(x.clone())?;
    Ok(if x.dtype() == dtype { x } else { cast(&x, dtype)? }.into_value())
}
