//! Scatters that add floats, with an error that does not grow with the updates to one element.
//!
//! The totals are held in [`Accumulator`]s. Where the updates far outnumber the elements, the
//! whole array is converted. Elsewhere that would cost more than the scatter, and would rule out
//! an update in place. So the program first counts how often each place is hit, and takes the
//! slower way only if some place is hit often.

use tanjit_core::{Result, Shape};
use tanjit_expr::{BinaryKind, PrimExpr};
use tanjit_math::{DType, Mode, Scalar};

use super::Update;
use crate::audit::Optimization;
use crate::lower::accumulator::Accumulator;
use crate::lower::reduce::joining;
use crate::lower::{Builder, Tensor, Tensors, ill_formed};
use crate::program::{Axes, Role};
use crate::uses::axes_in;

/// An element may get this many updates in its own dtype.
const PLAIN_TERMS: usize = 1024;
/// From this many updates for each element, converting all elements costs little beside them.
const DENSE_UPDATES_PER_ELEMENT: usize = 4;
/// The updates are counted in a hash table, whose mean count is [`PLAIN_TERMS`] over this.
const COUNT_HEADROOM: usize = 16;
/// 2^64 over the golden ratio, which spreads evenly spaced addresses over the table.
const FIBONACCI_HASH: u64 = 0x9E37_79B9_7F4A_7C15;

impl Builder {
    /// A [`scatter`](Self::scatter) that adds its updates to `base`. No element gets more than
    /// `most_terms` of them.
    pub fn scatter_add(
        &mut self,
        base: &Tensor,
        domain: &[usize],
        most_terms: usize,
        update: impl FnOnce(&[PrimExpr]) -> tanjit_expr::Result<Update>,
    ) -> Result<Tensor> {
        let (dtype, shape) = (base.dtype(), base.shape());
        if domain.contains(&0) || shape.contains(&0) {
            return Ok(base.clone());
        }
        let at = self.extend_axes(&mut Axes::new(), domain, Role::Independent)?;
        let update = update(&at).map_err(ill_formed)?;
        let add = if dtype == DType::BOOL { BinaryKind::Or } else { BinaryKind::Add };
        let add = joining(add, Scalar::zero(dtype), self.mode)?;
        let plainly = |b: &mut Self| {
            b.scatter(std::slice::from_ref(base), domain, Some(&add), |_| Ok(update.clone()))
        };
        if !dtype.is_inexact() || most_terms <= self.symbols.audit.scaled(PLAIN_TERMS) {
            return Ok(plainly(self)?.remove(0));
        }

        let accumulator = Accumulator::new(dtype);
        let size = |shape: &[usize]| shape.iter().product::<usize>();
        let total = |parts: &[Tensor], index: &[PrimExpr]| {
            accumulator.total(&Vec::from_iter(parts.iter().map(|part| part.at(index))))
        };
        let with = |values| Ok(Update { values, ..update.clone() });
        let accumulate = |b: &mut Self, parts: &[Tensor]| {
            let terms = accumulator.parts(&update.values[0]);
            b.scatter(parts, domain, Some(&accumulator.combiner()), |_| with(terms))
        };
        let first = accumulator.parts(&base.at(&update.index));
        if size(domain) / DENSE_UPDATES_PER_ELEMENT >= size(shape) {
            self.symbols.audit.note(Optimization::WidenedScatter);
            let part = |k| self.element(shape, |i| Ok(accumulator.parts(&base.at(i)).remove(k)));
            let parts = (0..first.len()).map(part).collect::<Result<Tensors>>()?;
            let parts = accumulate(self, &parts)?;
            return self.element(shape, |index| total(&parts, index));
        }

        self.symbols.audit.note(Optimization::CountedScatter);
        let is_crowded = self.is_crowded(shape, domain, &at, &update)?;
        let branch = |b: &mut Self, is_crowded| {
            if is_crowded == 0 {
                return plainly(b);
            }
            // Only the places that are hit are converted, there and back.
            let parts = first.iter().map(|part| Tensor::undefined(part.dtype(), shape));
            let parts =
                b.scatter(&Tensors::from_iter(parts), domain, None, |_| with(first.clone()))?;
            let parts = accumulate(b, &parts)?;
            let write = |_: &[PrimExpr]| with(vec![total(&parts, &update.index)?]);
            b.scatter(std::slice::from_ref(base), domain, None, write)
        };
        Ok(self.switch(&is_crowded, 2, branch)?.remove(0))
    }

    /// A bool that is true if some element gets more than [`PLAIN_TERMS`] updates, and seldom else.
    fn is_crowded(
        &mut self,
        shape: &[usize],
        domain: &[usize],
        at: &[PrimExpr],
        update: &Update,
    ) -> Result<Tensor> {
        let place = self.resolve(&(update.index.clone(), update.guard.clone()), &[], &[])?;
        // Along an axis that only runs through a row, every element is hit as often as the first.
        let extent = |(var, extent): (&PrimExpr, &usize)| {
            let bit = axes_in(std::slice::from_ref(var), &self.symbols);
            let others = place.0.iter().filter(|entry| *entry != var).chain(&place.1);
            let is_row = axes_in(&Vec::from_iter(others.cloned()), &self.symbols) & bit == 0;
            if is_row && place.0.contains(var) { 1 } else { *extent }
        };
        let counted: Shape = at.iter().zip(domain).map(extent).collect();
        let to = self.extend_axes(&mut Axes::new(), &counted, Role::Independent)?;
        let (index, guard) = self.resolve(&place, at, &to)?;

        let most = self.symbols.audit.scaled(PLAIN_TERMS);
        let buckets = counted.iter().product::<usize>() / most.div_ceil(COUNT_HEADROOM);
        let buckets = buckets.next_power_of_two().max(2);
        let address = (index.iter().zip(shape))
            .fold(PrimExpr::index(0), |outer, (entry, extent)| outer * *extent as i64 + entry);
        let hash = address.cast(DType::U64) * Scalar::from(FIBONACCI_HASH);
        let bucket = (hash >> i64::from(u64::BITS - buckets.ilog2())).cast(DType::I64);

        let add = joining(BinaryKind::Add, Scalar::zero(DType::I64), Mode::NONE)?;
        let count = Update { index: vec![bucket], values: vec![PrimExpr::index(1)], guard };
        let zeros = Tensor::uniform(&[buckets], PrimExpr::index(0));
        let counts = self.scatter(&[zeros], &counted, Some(&add), |_| Ok(count))?.remove(0);
        let any = joining(BinaryKind::Or, Scalar::zero(DType::BOOL), Mode::NONE)?;
        let exceeds =
            |_: &[PrimExpr], bucket: &[PrimExpr]| Ok(vec![counts.at(bucket).gt(most as i64)]);
        Ok(self.reduce(&[], &[buckets], &any, exceeds)?.remove(0))
    }
}
