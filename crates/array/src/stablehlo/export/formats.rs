//! The float formats that StableHLO lacks: their values are held in `f64` and rounded after each
//! primitive.

use tanjit_core::{Result, Type, error};
use tanjit_math::{DType, FloatFormat, Scalar};
use tanjit_stablehlo::{Attribute, Attributes, element_type_name};

use super::{Emitter, Ssa};

/// The dtype that exported text takes and gives for `dtype`.
pub(crate) fn boundary_dtype(dtype: DType) -> Result<DType> {
    match dtype {
        _ if element_type_name(dtype).is_some() => Ok(dtype),
        DType::Float(format) => Ok(format.to_native().into()),
        _ => Err(error!(Unsupported, "StableHLO has no {dtype}; convert to c64 or c128")),
    }
}

impl Emitter {
    /// The format of `dtype`, if it is one that the text cannot have.
    pub(super) fn emulated(&self, dtype: DType) -> Option<FloatFormat> {
        dtype.format().filter(|_| self.portable && element_type_name(dtype).is_none())
    }

    /// The element type that holds values of `dtype` in the text.
    pub(super) fn container(&self, dtype: DType) -> Result<DType> {
        if self.emulated(dtype).is_none() {
            return Ok(dtype);
        }
        boundary_dtype(dtype).map(|_| DType::F64)
    }

    /// The type that a caller passes or receives for `ty`.
    pub(super) fn boundary_type(&self, ty: &Type) -> Result<Type> {
        let ty = ty.array()?;
        let dtype = if self.portable { boundary_dtype(ty.dtype())? } else { ty.dtype() };
        Ok(ty.with_dtype(dtype).into())
    }

    /// An argument, as a value of its own type `ty`.
    pub(super) fn enter(&mut self, x: Ssa, ty: &Type) -> Result<Ssa> {
        let x = self.convert(x, ty)?;
        self.round(x)
    }

    /// A result, as the caller receives it.
    pub(super) fn leave(&mut self, x: Ssa) -> Result<Ssa> {
        self.convert(x, &self.boundary_type(&self.ty(x))?)
    }

    pub(super) fn convert(&mut self, x: Ssa, ty: &Type) -> Result<Ssa> {
        if self.ty(x).matches(ty) {
            return Ok(x);
        }
        Ok(self.op("stablehlo.convert", &[x], Attributes::default(), std::slice::from_ref(ty))?[0])
    }

    /// Rounds the container of `x` to the values of its format.
    pub(super) fn round(&mut self, x: Ssa) -> Result<Ssa> {
        let Some(format) = self.emulated(self.dtype(x)) else { return Ok(x) };
        let ty = [self.ty(x)];
        let apply = |e: &mut Self, name, operands: &[Ssa], attributes| {
            e.elementwise(name, operands, attributes, &ty).map(|results| results[0])
        };
        let plain = Attributes::default;
        let bits = plain()
            .with("exponent_bits", format.e() as i32)
            .with("mantissa_bits", format.p() as i32);
        let normal = apply(self, "stablehlo.reduce_precision", &[x], bits)?;
        if format.e() == FloatFormat::F64.e() {
            return Ok(normal);
        }
        // `reduce_precision` gives 0 below the normal range, where the values are the multiples
        // of the least subnormal.
        let limits = format.finfo();
        let step = self.constant(Scalar::from(limits.smallest_subnormal))?;
        let steps = apply(self, "stablehlo.divide", &[x, step], plain())?;
        let steps = apply(self, "stablehlo.round_nearest_even", &[steps], plain())?;
        let subnormal = apply(self, "stablehlo.multiply", &[steps, step], plain())?;

        let magnitude = apply(self, "stablehlo.abs", &[x], plain())?;
        let least_normal = self.constant(Scalar::from(limits.smallest_normal))?;
        let less = Attribute::Enum { kind: "comparison_direction", case: "LT" };
        let small = self.elementwise(
            "stablehlo.compare",
            &[magnitude, least_normal],
            plain().with("comparison_direction", less),
            &[ty[0].array()?.with_dtype(DType::BOOL).into()],
        )?;
        apply(self, "stablehlo.select", &[small[0], subnormal, normal], plain())
    }
}
