//! Conversions between dtypes.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use tanjit_expr::{DType, Scalar};

use super::Translator;
use super::lanes::{Lanes, part_type};
use crate::Result;
use crate::language::{not_lowered, unsigned};

impl Translator<'_> {
    pub(super) fn literal(&mut self, value: Scalar, count: usize) -> Lanes {
        let dtype = value.dtype();
        let bits = if dtype.is_int() { value.to_i128() as i64 } else { value.to_bits() as i64 };
        let scalar = Lanes::scalar(dtype, self.constant(part_type(dtype, 1), bits));
        self.spread(scalar, count)
    }

    pub(super) fn cast(&mut self, x: Lanes, to: DType) -> Result<Lanes> {
        Ok(match (x.dtype, to) {
            (from, _) if from == to => x,
            (DType::F16, DType::F32) => {
                self.by_part(to, [&x], |this, [half]| this.decode_half(half))
            }
            (DType::F32, DType::F16) => self.by_part(to, [&x], |this, [x]| this.encode_half(x)),
            (from @ DType::F16, _) | (from, DType::F16) => {
                return Err(not_lowered(format_args!("a cast to {to}"), from));
            }
            (_, DType::Bool) => self.is_set(&x),
            (DType::Bool, _) => {
                let [one, zero] =
                    [Scalar::one(to), Scalar::zero(to)].map(|value| self.literal(value, x.count));
                self.select(x, one, zero)
            }
            (DType::Int(_), DType::Int(_)) => self.integer_cast(x, to),
            (DType::Int(_), _) => self.integer_to_float(x, to),
            (_, DType::Int(_)) => self.float_to_integer(x, to),
            _ => self.float_cast(x, to),
        })
    }

    /// Whether each lane differs from zero.
    pub(super) fn is_set(&mut self, x: &Lanes) -> Lanes {
        self.by_part(DType::BOOL, [x], |this, [part]| match (this.like(part, 0), x.dtype) {
            (zero, DType::Float(_)) => this.b.ins().fcmp(FloatCC::NotEqual, part, zero),
            (zero, _) => this.b.ins().icmp(IntCC::NotEqual, part, zero),
        })
    }

    pub(super) fn integer_cast(&mut self, x: Lanes, to: DType) -> Lanes {
        let resized = self.resize(x, to.bits().max(32));
        self.wrap(resized.relabelled(to))
    }

    /// Integers with the bits above those of their dtype set right.
    pub(super) fn wrap(&mut self, x: Lanes) -> Lanes {
        let spare @ 1.. = i64::from(32u32.saturating_sub(x.dtype.bits())) else { return x };
        self.by_part(x.dtype, [&x], |this, [part]| {
            let amount = this.constant(types::I32, spare);
            let high = this.b.ins().ishl(part, amount);
            this.shift_right(x.dtype, high, amount)
        })
    }

    pub(super) fn bitcast(&mut self, x: Lanes, to: DType) -> Lanes {
        let ty = part_type(to, x.count);
        let same = self.by_part(to, [&x], |this, [part]| this.reinterpret(ty, part));
        self.wrap(same)
    }

    /// The bits of each lane, extended with zeros to a u64.
    pub(super) fn raw_bits(&mut self, x: Lanes) -> Result<Lanes> {
        let dtype = x.dtype;
        let bits = if dtype.is_bool() { x } else { self.bitcast(x, unsigned(dtype)) };
        self.cast(bits, DType::U64)
    }

    /// The values of `dtype` in the low bits of u64s.
    pub(super) fn with_raw_bits(&mut self, bits: Lanes, dtype: DType) -> Lanes {
        if dtype.is_bool() {
            let lowest = self.by_part(DType::U64, [&bits], |this, [part]| this.and(part, 1));
            return self.is_set(&lowest);
        }
        let low = self.resize(bits, dtype.bits().max(32));
        self.bitcast(low, dtype)
    }

    fn integer_to_float(&mut self, x: Lanes, to: DType) -> Lanes {
        let fits_signed = x.dtype.is_signed_int() || x.dtype.bits() < to.bits();
        let convert = |this: &mut Self, [value]: [Value; 1]| {
            let ty = part_type(to, this.type_of(value).lane_count() as usize);
            if fits_signed {
                this.b.ins().fcvt_from_sint(ty, value)
            } else {
                this.b.ins().fcvt_from_uint(ty, value)
            }
        };
        // Going through an f64 would round twice.
        if x.dtype.bits() > to.bits() {
            return self.by_lane(to, [&x], convert);
        }
        let x = self.resize(x, to.bits());
        self.by_part(to, [&x], convert)
    }

    /// Truncates and saturates; NaN gives 0.
    pub(super) fn float_to_integer(&mut self, x: Lanes, to: DType) -> Lanes {
        let int = to.int_type().expect("the result is an integer");
        let convert = |this: &mut Self, [value]: [Value; 1]| {
            let ty = part_type(to, this.type_of(value).lane_count() as usize);
            if !int.is_signed() && int.bits() >= 32 {
                return this.b.ins().fcvt_to_uint_sat(ty, value);
            }
            let wide = this.b.ins().fcvt_to_sint_sat(ty, value);
            if int.bits() >= 32 {
                return wide;
            }
            let [low, high] = [int.min(), int.max()].map(|bound| this.constant(ty, bound as i64));
            let raised = this.b.ins().smax(wide, low);
            this.b.ins().smin(raised, high)
        };
        match x.dtype == DType::F32 && int.bits() <= 32 {
            true => self.by_part(to, [&x], convert),
            false => self.by_lane(to, [&x], convert),
        }
    }

    fn float_cast(&mut self, x: Lanes, to: DType) -> Lanes {
        let parts = match (to, x.count) {
            (DType::F64, 1) => [self.b.ins().fpromote(types::F64, x.parts[0])][..].into(),
            (_, 1) => [self.b.ins().fdemote(types::F32, x.parts[0])][..].into(),
            (DType::F64, _) => {
                let half = |k: usize| {
                    let low = self.pick(x.parts[k / 2], x.parts[k / 2], 8, |lane| lane.max(k % 2));
                    self.b.ins().fvpromote_low(low)
                };
                (0..x.count.div_ceil(2)).map(half).collect()
            }
            _ => {
                let joined = |pair: &[Value]| {
                    let [a, b] =
                        [pair[0], pair[pair.len() - 1]].map(|part| self.b.ins().fvdemote(part));
                    self.pick(a, b, 8, |lane| 2 * lane)
                };
                x.parts.chunks(2).map(joined).collect()
            }
        };
        Lanes { dtype: to, count: x.count, parts }
    }

    /// Moves the fields to their places in an f32, where a product mends the exponent's bias and
    /// normalizes a subnormal.
    fn decode_half(&mut self, half: Value) -> Value {
        let int = self.type_of(half);
        let float = part_type(DType::F32, int.lane_count() as usize);
        let [by_13, by_16] = [13, 16].map(|amount| self.constant(types::I32, amount));
        let (magnitude, sign) = (self.and(half, 0x7FFF), self.and(half, 0x8000));
        let moved = self.b.ins().ishl(magnitude, by_13);
        let (small, scale) =
            (self.reinterpret(float, moved), self.constant(float, (127 + 112) << 23));
        let finite = self.b.ins().fmul(small, scale);
        let (finite, top) = (self.reinterpret(int, finite), self.constant(int, 0xFF << 23));
        let (is_finite, special) = (self.is_below(magnitude, 0x7C00), self.b.ins().bor(moved, top));
        let (magnitude, sign) =
            (self.choose(is_finite, finite, special), self.b.ins().ishl(sign, by_16));
        let bits = self.b.ins().bor(magnitude, sign);
        self.reinterpret(float, bits)
    }

    fn encode_half(&mut self, x: Value) -> Value {
        const ONE_HALF: i64 = 126 << 23;
        let (float, int) = (self.type_of(x), self.type_of(x).as_int());
        let [by_13, by_16] = [13, 16].map(|amount| self.constant(types::I32, amount));
        let bits = self.reinterpret(int, x);
        let magnitude = self.and(bits, 0x7FFF_FFFF);

        // The last place of 1/2 is that of a subnormal f16, so the sum does the rounding.
        let (positive, half) = (self.reinterpret(float, magnitude), self.constant(float, ONE_HALF));
        let sum = self.b.ins().fadd(positive, half);
        let sum = self.reinterpret(int, sum);
        let subnormal = self.plus(sum, -ONE_HALF);

        let kept = self.b.ins().ushr(magnitude, by_13);
        let (is_odd, rebiased) = (self.and(kept, 1), self.plus(magnitude, 0xFFF - (112 << 23)));
        let rounded = self.b.ins().iadd(rebiased, is_odd);
        let normal = self.b.ins().ushr(rounded, by_13);

        let [infinity, nan] = [0x7C00, 0x7E00].map(|bits| self.constant(int, bits));
        let ranges = [
            ((0xFF << 23) + 1, infinity),
            ((127 + 16) << 23, normal),
            ((127 - 14) << 23, subnormal),
        ];
        let magnitude = ranges.into_iter().fold(nan, |above, (end, below)| {
            let is_below = self.is_below(magnitude, end);
            self.choose(is_below, below, above)
        });
        let high = self.b.ins().ushr(bits, by_16);
        let sign = self.and(high, 0x8000);
        self.b.ins().bor(magnitude, sign)
    }
}
