//! Continues arrays beyond their ends: padding, and the convolution of signals.

use tanjit_core::{Result, Shape, ensure};

use super::promote::{function, method};
use crate::define::DTypes;
use crate::primitives::slice::slice_axis;
use crate::{Array, Windows, lax};

/// How [`Array::pad_with`] continues an axis, shown for `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Border {
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

impl Border {
    /// The `width` slices that follow `x` along `axis`.
    fn after(self, x: &Array, axis: usize, width: usize) -> Result<Array> {
        let (n, mirrored) = (x.shape()[axis], || lax::reverse(x, &[axis]));
        let mut period = match self {
            Self::Wrap => vec![x.clone()],
            Self::Symmetric => vec![mirrored()?, x.clone()],
            Self::Reflect if n > 1 => {
                vec![slice_axis(&mirrored()?, axis, 1..n)?, slice_axis(x, axis, 1..n)?]
            }
            Self::Edge | Self::Reflect => vec![slice_axis(x, axis, n - 1..n)?],
        };
        if width <= period[0].shape()[axis] {
            period.truncate(1);
        }
        let period = lax::concatenate(&period, axis)?;
        let mut counts = Shape::from_elem(1, x.ndim());
        counts[axis] = width.div_ceil(period.shape()[axis]);
        slice_axis(&period.tile(&counts), axis, 0..width)
    }
}

/// Which shifts of two signals a [convolution](Array::convolve) gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overlap {
    /// All at which they meet.
    Full,
    /// As many of the middle ones as the longer signal has elements.
    Same,
    /// Those at which one lies wholly inside the other.
    Valid,
}

impl Array {
    /// As [`pad`](Self::pad), with elements of the array itself.
    ///
    /// ```
    /// # use tanjit::{Array, Border};
    /// let ring = Array::from([1, 2, 3]).pad_with(&[(1, 1)], Border::Wrap);
    /// assert_eq!(ring, Array::from([3, 1, 2, 3, 1]));
    /// ```
    #[track_caller]
    pub fn pad_with(&self, widths: &[(usize, usize)], border: Border) -> Array {
        method("pad_with", self, || {
            let (rank, found) = (self.ndim(), widths.len());
            ensure!(found == rank, Value, "expected {rank} pairs of widths, found {found}");
            let mut padded = widths.iter().enumerate().filter(|(_, widths)| **widths != (0, 0));
            padded.try_fold(self.clone(), |x, (axis, &(low, high))| {
                ensure!(x.shape()[axis] > 0, Value, "cannot continue an empty axis");
                let backwards = border.after(&lax::reverse(&x, &[axis])?, axis, low)?;
                let (before, after) =
                    (lax::reverse(&backwards, &[axis])?, border.after(&x, axis, high)?);
                lax::concatenate(&[before, x, after], axis)
            })
        })
    }

    /// The convolution of two vectors, which is the product of the polynomials that they list.
    ///
    /// ```
    /// # use tanjit::{Array, Overlap};
    /// let square = Array::from([1, 2]).convolve([1, 2], Overlap::Full);
    /// assert_eq!(square, Array::from([1, 4, 4]));
    /// ```
    #[track_caller]
    pub fn convolve(&self, other: impl Into<Array>, overlap: Overlap) -> Array {
        function("convolve", DTypes::NUMBER, [self.clone(), other.into()], |[a, b]| {
            let (long, short) = if a.size() < b.size() { (b, a) } else { (a, b) };
            slide(long, &short.flip(..), overlap)
        })
    }

    /// The sums of `self[k + shift] * conj(other[k])` for ascending shifts, as NumPy's `correlate`.
    #[track_caller]
    pub fn correlate(&self, other: impl Into<Array>, overlap: Overlap) -> Array {
        function("correlate", DTypes::NUMBER, [self.clone(), other.into()], |[a, b]| {
            match a.size() < b.size() {
                true => Ok(slide(&b.conj(), a, overlap)?.flip(0)),
                false => slide(a, &b.conj(), overlap),
            }
        })
    }
}

/// The inner products of `short` with the stretches of `long`.
fn slide(long: &Array, short: &Array, overlap: Overlap) -> Result<Array> {
    let n = short.size();
    ensure!(
        long.ndim() == 1 && short.ndim() == 1 && n > 0,
        Value,
        "expected vectors with elements"
    );
    let padding = match overlap {
        Overlap::Full => (n - 1, n - 1),
        Overlap::Same => (n / 2, (n - 1) / 2),
        Overlap::Valid => (0, 0),
    };
    let [signal, kernel] = [long, short].map(|x| x.reshape(&[1, 1, x.size()]));
    Ok(signal.conv(kernel, &Windows::new().padding(&[padding])).flatten())
}
