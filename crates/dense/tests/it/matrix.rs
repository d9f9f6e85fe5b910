//! Plain complex matrices.

use std::ops::Index;

use num_complex::Complex64;

use crate::Random;

#[derive(Clone)]
pub struct Matrix {
    pub m: usize,
    pub n: usize,
    /// In row-major order.
    pub elements: Vec<Complex64>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex64;

    fn index(&self, (i, j): (usize, usize)) -> &Complex64 {
        &self.elements[i * self.n + j]
    }
}

impl Matrix {
    pub fn new<T: Into<Complex64>>(
        m: usize,
        n: usize,
        mut f: impl FnMut(usize, usize) -> T,
    ) -> Self {
        Self { m, n, elements: Vec::from_iter((0..m * n).map(|k| f(k / n, k % n).into())) }
    }

    pub fn random(m: usize, n: usize, complex: bool, random: &mut Random) -> Self {
        Self::new(m, n, |_, _| {
            Complex64::new(random.uniform(), f64::from(complex) * random.uniform())
        })
    }

    pub fn diagonal<T: Into<Complex64> + Copy>(m: usize, n: usize, values: &[T]) -> Self {
        Self::new(m, n, |i, j| if i == j { values[i].into() } else { Complex64::ZERO })
    }

    pub fn map<T: Into<Complex64>>(&self, mut f: impl FnMut(usize, usize, Complex64) -> T) -> Self {
        Self::new(self.m, self.n, |i, j| f(i, j, self[(i, j)]))
    }

    pub fn adjoint(&self) -> Self {
        Self::new(self.n, self.m, |i, j| self[(j, i)].conj())
    }

    pub fn times(&self, other: &Self) -> Self {
        assert_eq!(self.n, other.m);
        Self::new(self.m, other.n, |i, j| {
            (0..self.n).fold(Complex64::ZERO, |sum, k| sum + self[(i, k)] * other[(k, j)])
        })
    }

    /// `(1 - tau v v^H) self`, for a column `v`.
    pub fn reflected(&self, v: &Self, tau: Complex64) -> Self {
        let weights = v.adjoint().times(self);
        self.map(|i, j, x| x - tau * v[(i, 0)] * weights[(0, j)])
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.map(|i, j, x| x - other[(i, j)])
    }

    /// The greatest size of a real or imaginary part.
    pub fn greatest(&self) -> f64 {
        self.elements.iter().fold(0.0, |most, x| most.max(x.re.abs()).max(x.im.abs()))
    }

    /// Frobenius's norm. It is NaN if an element is.
    pub fn norm(&self) -> f64 {
        let unit = self.greatest().max(f64::MIN_POSITIVE);
        self.elements.iter().map(|x| (x / unit).norm_sqr()).sum::<f64>().sqrt() * unit
    }
}
