//! One number for each of several matrices.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};

/// How many matrices are decomposed side by side.
pub const LANES: usize = 8;

/// Each operation is one loop over the lanes, which compiles to vector instructions.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lanes(pub [f64; LANES]);

// SAFETY: it is a transparent wrapper of floats, for which all bits are valid.
unsafe impl Zeroable for Lanes {}
// SAFETY: as above.
unsafe impl Pod for Lanes {}

impl Lanes {
    pub const ZERO: Self = Self::all(0.0);
    pub const ONE: Self = Self::all(1.0);

    #[inline(always)]
    pub const fn all(x: f64) -> Self {
        Self([x; LANES])
    }

    #[inline(always)]
    pub fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        let mut result = Self::ZERO;
        for (k, x) in result.0.iter_mut().enumerate() {
            *x = lane(k);
        }
        result
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_fn(|k| self.0[k].abs())
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::from_fn(|k| self.0[k].sqrt())
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.if_above(other, self, other)
    }

    /// `then` in the lanes where it is above `bound`, and `otherwise` in the others.
    #[inline(always)]
    pub fn if_above(self, bound: Self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|k| if self.0[k] > bound.0[k] { then.0[k] } else { otherwise.0[k] })
    }

    #[inline(always)]
    pub fn is_any_above(self, bound: Self) -> bool {
        (0..LANES).fold(false, |any, k| any | (self.0[k] > bound.0[k]))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|k| self.0[k].$method(other.0[k]))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Lanes {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_fn(|k| -self.0[k])
    }
}
