//! Givens rotations.

use crate::matrix::storage::Matrix;

#[derive(Clone, Copy)]
pub(super) struct Rotation {
    pub cos: f64,
    pub sin: f64,
}

impl Rotation {
    pub const NONE: Self = Self { cos: 1.0, sin: 0.0 };

    /// The rotation that turns `(x, y)` into `(r, 0)`, and that length `r`.
    #[inline]
    pub fn zeroing(x: f64, y: f64) -> (Self, f64) {
        let plain = |x: f64, y: f64| {
            let length = (x * x + y * y).sqrt();
            (Self { cos: x / length, sin: y / length }, length)
        };
        let unit = x.abs().max(y.abs());
        if (1e-140..1e140).contains(&unit) {
            return plain(x, y);
        }
        if unit == 0.0 {
            return (Self::NONE, 0.0);
        }
        let (rotation, length) = plain(x / unit, y / unit);
        (rotation, length * unit)
    }

    #[inline(always)]
    pub fn turn(self, x: f64, y: f64) -> (f64, f64) {
        (self.cos * x + self.sin * y, self.cos * y - self.sin * x)
    }

    /// Turns two columns of `a`.
    pub fn apply(self, a: &mut Matrix<'_, f64>, columns: [usize; 2]) {
        if a.rows > 0 {
            let [x, y] = a.columns_mut(columns);
            for i in 0..x.len().min(y.len()) {
                (x[i], y[i]) = self.turn(x[i], y[i]);
            }
        }
    }
}

/// `hypot`, at a fraction of its cost.
pub(super) fn length(x: f64, y: f64) -> f64 {
    Rotation::zeroing(x, y).1
}
