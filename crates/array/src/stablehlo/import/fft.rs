//! Fourier transforms.

use tanjit_core::{Result, error};

use super::Op;
use crate::primitives::fft::NAMES;
use crate::{Array, lax};

pub(super) fn fft(op: &Op<'_>) -> Result<Array> {
    let ([x], name): (_, &str) = (op.operands()?, op.get("fft_type")?);
    let known = NAMES.into_iter().find(|(_, known)| *known == name);
    let unknown = || error!(Value, "expected FFT, IFFT, RFFT or IRFFT, found {name}");
    lax::fft(&x, known.ok_or_else(unknown)?.0, &op.get::<Vec<usize>>("fft_length")?)
}
