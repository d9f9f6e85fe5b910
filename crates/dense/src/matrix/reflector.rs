//! Single Householder reflectors `1 - tau v v^H`, whose `v` starts with a 1.

use std::ops::Range;

use faer::prelude::*;
use faer::traits::math_utils::{abs2, conj, from_real, imag, one, real, zero};

use super::number::{Number, exponent, greatest, scale};
use super::storage::Matrix;

/// Finds the reflector whose adjoint leaves of `x` only a real first element, as LAPACK's `larfg`
/// does. It gives tau, and replaces `x` by that element and the rest of `v`.
pub(super) fn reflect<T: Number>(x: &mut [T]) -> T {
    if imag(&x[0]) == 0.0 && x[1..].iter().all(|&x| x == zero()) {
        return zero();
    }
    let squared_length = |x: &[T]| match x.len() {
        ..8 => x.iter().map(abs2).sum(),
        _ => ColRef::from_slice(x).squared_norm_l2(),
    };
    let (mut square, mut excess) = (squared_length(x), 0);
    if !(1e-280..1e300).contains(&square) {
        excess = exponent(greatest(x));
        scale(x, -excess);
        square = squared_length(x);
    }
    let alpha = x[0];
    let beta = from_real::<T>(&-square.sqrt().copysign(real(&alpha)));
    let factor = one::<T>().over(alpha - beta);
    x[1..].iter_mut().for_each(|x| *x *= factor);
    x[0] = beta.ldexp(excess);
    (beta - alpha).over(beta)
}

/// A reflector that acts on the rows or columns from `first` on.
#[derive(Clone, Copy)]
pub(super) struct Reflector<'a, T> {
    first: usize,
    tau: T,
    /// `v` without its 1.
    tail: &'a [T],
}

impl<'a, T: Number> Reflector<'a, T> {
    /// The reflector that [`reflect`] finds for `x`, and the element that it leaves.
    pub fn of(x: &'a mut [T], first: usize) -> (Self, T) {
        let tau = reflect(x);
        (Self { first, tau, tail: &x[1..] }, x[0])
    }

    /// The same for a matrix that starts `offset` rows and columns later.
    pub fn within(self, offset: usize) -> Self {
        Self { first: self.first - offset, ..self }
    }

    /// Multiplies some `columns` of `a` by the adjoint, from the left.
    pub fn on_left(&self, a: &mut Matrix<'_, T>, columns: Range<usize>) {
        let (top, tau) = (self.first, conj(&self.tau));
        // The QR algorithm spends its time on reflectors of three elements.
        if let [v1, v2] = *self.tail {
            let (c1, c2) = (conj(&v1), conj(&v2));
            for j in columns {
                let x = &mut a.column_mut(j)[top..top + 3];
                let weight = tau * (x[0] + c1 * x[1] + c2 * x[2]);
                (x[0], x[1], x[2]) = (x[0] - weight, x[1] - weight * v1, x[2] - weight * v2);
            }
            return;
        }
        for j in columns {
            let (head, tail) = a.column_mut(j)[top..].split_at_mut(1);
            let sum = self.tail.iter().zip(&*tail).fold(head[0], |sum, (v, &x)| sum + conj(v) * x);
            let weight = tau * sum;
            head[0] -= weight;
            self.tail.iter().zip(tail).for_each(|(&v, x)| *x -= weight * v);
        }
    }

    /// Multiplies some `rows` of `a` by the reflector, from the right.
    pub fn on_right(&self, a: &mut Matrix<'_, T>, rows: Range<usize>) {
        let (left, tau) = (self.first, self.tau);
        if let [v1, v2] = *self.tail {
            let (c1, c2) = (conj(&v1), conj(&v2));
            let [x, y, z] = a.columns_mut([left, left + 1, left + 2]).map(|x| &mut x[rows.clone()]);
            for i in 0..x.len().min(y.len()).min(z.len()) {
                let weight = tau * (x[i] + v1 * y[i] + v2 * z[i]);
                (x[i], y[i], z[i]) = (x[i] - weight, y[i] - weight * c1, z[i] - weight * c2);
            }
            return;
        }
        for i in rows {
            let others = || self.tail.iter().zip(left + 1..);
            let weight = tau * others().fold(a[(i, left)], |sum, (&v, j)| sum + v * a[(i, j)]);
            a[(i, left)] -= weight;
            others().for_each(|(v, j)| a[(i, j)] -= weight * conj(v));
        }
    }
}
