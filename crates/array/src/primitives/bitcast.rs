//! Changes the dtype of an array, keeping its bits.

use tanjit_core::{Result, Shape, ensure, error, operands};
use tanjit_expr::intrinsics;
use tanjit_math::{BinaryOp, DType, IntType, Scalar, bf16};

use crate::define::{DTypes, Defined, Definition};
use crate::harness::Case;
use crate::lax::{self, Reduction};
use crate::{Array, stack};

pub static BITCAST: Defined<DType> = Defined::new(|| {
    Definition::unary("bitcast", "The value of another dtype with the same bits.", DTypes::REAL)
        .types(|&to: &DType, x| {
            let [x] = operands(x)?;
            DTypes::REAL.check(x.dtype()).and(DTypes::REAL.check(to))?;
            ensure!(x.dtype().bits() == to.bits(), Type, "expected a dtype as wide as {to}");
            Ok(x.with_dtype(to).with_weak(false))
        })
        .scalar(|&to, x| x[0].bitcast(to))
        .expression(|&to, x, _| Ok(intrinsics::bitcast(&x[0], to)))
        .flat()
        .stablehlo("stablehlo.bitcast_convert")
        .cases(|_| {
            let to = |dtype| Case::new(move |x| bitcast(&x[0], dtype));
            [
                Case::new(|x| to_bits(&x[0])).dtypes(DTypes::INT).elementwise(),
                to(DType::I64).on([[1.0, -0.0]]).gives([0x3FF << 52, i64::MIN]),
                to(DType::U16).on([[bf16::NEG_ONE]]).gives([0xBF80u16]),
                to(DType::F32).on([[0xC000_0000u32]]).gives([-2f32]),
                to(DType::U8).on([[1f32]]).gives([[0u8, 0, 0x80, 0x3F]]),
                to(DType::BF16).on([[[0x80u8, 0x3F]]]).gives([bf16::ONE]),
            ]
        })
});

/// The array of `dtype` with the bits of `x`. If `dtype` is narrower, the pieces of each element
/// form a new last axis, lowest first; if it is wider, the last axis is joined in that way.
#[track_caller]
pub fn bitcast(x: &Array, dtype: DType) -> Result<Array> {
    let (from, to) = (x.dtype(), dtype);
    match (from, to) {
        _ if from == to => Ok(x.clone()),
        (DType::Complex(_), _) | (_, DType::Complex(_)) => bitcast_complex(x, to),
        _ if from.bits() == to.bits() => BITCAST.bind(to, [x]),
        _ if from.bits() > to.bits() => bitcast(&split(&to_bits(x)?, to)?, to),
        _ => bitcast(&join(&to_bits(x)?, to)?, to),
    }
}

fn unsigned(like: DType) -> Result<DType> {
    match IntType::new(like.bits(), false) {
        Ok(int) => Ok(int.into()),
        Err(_) if like.is_bool() => Ok(like),
        Err(_) => Err(error!(Type, "bitcast: {like} is no whole part of an integer")),
    }
}

fn to_bits(x: &Array) -> Result<Array> {
    bitcast(x, unsigned(x.dtype())?)
}

/// For each of the pieces in `shape`'s last axis, the position of its lowest bit in a `whole`.
fn shifts(shape: &[usize], whole: DType, piece: DType) -> Result<Array> {
    Ok(lax::iota(whole, shape, shape.len() - 1)? * piece.bits() as usize)
}

fn split(bits: &Array, piece: DType) -> Result<Array> {
    let mut shape = Shape::from_slice(bits.shape());
    shape.push((bits.dtype().bits() / piece.bits()) as usize);
    let mask = Scalar::from_bits(bits.dtype(), (1 << piece.bits()) - 1);
    let pieces = (bits.expand_dims(-1) >> shifts(&shape, bits.dtype(), piece)?) & mask;
    lax::convert(&pieces, unsigned(piece)?)
}

fn join(pieces: &Array, whole: DType) -> Result<Array> {
    check_last_axis(pieces, (whole.bits() / pieces.dtype().bits()) as usize, whole)?;
    let bits = unsigned(whole)?;
    let placed = lax::convert(pieces, bits)? << shifts(pieces.shape(), bits, pieces.dtype())?;
    lax::reduce(Reduction::Or, &placed, &[pieces.ndim() - 1])
}

/// A complex number counts as its real part followed by its imaginary part.
fn bitcast_complex(x: &Array, to: DType) -> Result<Array> {
    let from = x.dtype();
    let parts = if from.is_complex() { stack([x.real(), x.imag()], -1) } else { x.clone() };
    let mut shape = Shape::from_slice(x.shape());
    if from.bits() < to.bits() {
        check_last_axis(x, (to.bits() / from.bits()) as usize, to)?;
        shape.pop();
    } else if from.bits() > to.bits() {
        shape.push((from.bits() / to.bits()) as usize);
    }
    let joined = (to.real().bits() / from.real().bits()) as usize;
    let parts =
        if joined > 1 { lax::reshape(&parts, &[parts.size() / joined, joined])? } else { parts };
    let parts = bitcast(&parts, to.real())?;
    if !to.is_complex() {
        return lax::reshape(&parts, &shape);
    }
    shape.push(2);
    let pairs = lax::reshape(&parts, &shape)?.moveaxis(-1, 0);
    lax::binary(BinaryOp::Complex, &pairs.at(0), &pairs.at(1))
}

fn check_last_axis(x: &Array, pieces: usize, whole: DType) -> Result<()> {
    ensure!(
        x.shape().last() == Some(&pieces),
        Type,
        "bitcast: expected a last axis of length {pieces} to make {whole}, found {}",
        x.ty()
    );
    Ok(())
}
