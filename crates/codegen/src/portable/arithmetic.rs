//! Operations on each lane.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use tanjit_expr::{BinaryKind, DType, Intrinsic, Mode, Scalar};

use super::Translator;
use super::lanes::Lanes;
use crate::Result;
use crate::language::not_lowered;

impl Translator<'_> {
    pub(super) fn and(&mut self, x: Value, bits: i64) -> Value {
        let bits = self.like(x, bits);
        self.b.ins().band(x, bits)
    }

    pub(super) fn plus(&mut self, x: Value, term: i64) -> Value {
        let term = self.like(x, term);
        self.b.ins().iadd(x, term)
    }

    pub(super) fn times(&mut self, x: Value, factor: i64) -> Value {
        let factor = self.like(x, factor);
        self.b.ins().imul(x, factor)
    }

    /// A signed comparison.
    pub(super) fn is_below(&mut self, x: Value, bound: i64) -> Value {
        let bound = self.like(x, bound);
        self.b.ins().icmp(IntCC::SignedLessThan, x, bound)
    }

    pub(super) fn shift_right(&mut self, dtype: DType, x: Value, amount: Value) -> Value {
        if dtype.is_signed_int() {
            self.b.ins().sshr(x, amount)
        } else {
            self.b.ins().ushr(x, amount)
        }
    }

    pub(super) fn not(&mut self, x: Lanes) -> Lanes {
        let ones = if x.dtype.is_bool() && x.count == 1 { 1 } else { -1 };
        let flipped = self.by_part(x.dtype, [&x], |this, [part]| {
            let ones = this.like(part, ones);
            this.b.ins().bxor(part, ones)
        });
        if x.dtype.is_bool() { flipped } else { self.wrap(flipped) }
    }

    pub(super) fn select(&mut self, mask: Lanes, a: Lanes, b: Lanes) -> Lanes {
        let b = if a.dtype.is_bool() { self.mask_for(b, &a) } else { b };
        let mask = self.mask_for(mask, &a);
        self.by_part(a.dtype, [&mask, &a, &b], |this, [mask, a, b]| this.choose(mask, a, b))
    }

    /// Whether any lane is set, or with `all` every lane.
    pub(super) fn vote(&mut self, mask: &Lanes, all: bool) -> Value {
        let (per_part, mut parts) = (self.per_part(mask), mask.parts.clone());
        let mut joined = parts.pop().expect("there is a lane");
        if mask.count == 1 {
            return joined;
        }
        // The spare lanes repeat the last real one.
        joined = self.pick(joined, joined, 16 / per_part, |k| k.min((mask.count - 1) % per_part));
        for part in parts {
            joined =
                if all { self.b.ins().band(joined, part) } else { self.b.ins().bor(joined, part) };
        }
        if all { self.b.ins().vall_true(joined) } else { self.b.ins().vany_true(joined) }
    }

    pub(super) fn binary(
        &mut self,
        kind: BinaryKind,
        mode: Mode,
        a: Lanes,
        b: Lanes,
    ) -> Result<Lanes> {
        use BinaryKind::*;
        let dtype = a.dtype;
        Ok(match (dtype, kind) {
            (DType::F16, _) | (DType::Float(_), Mod | FloorDiv | FloorMod) => {
                return Err(not_lowered(kind, dtype));
            }
            (DType::Bool, _) => self.logic(kind, a, b),
            (_, Eq | Ne | Lt | Le | Gt | Ge) => {
                self.by_part(DType::BOOL, [&a, &b], |this, [a, b]| this.compare(kind, dtype, a, b))
            }
            (DType::Float(_), Min | Max) if mode.contains(Mode::NNAN.union(Mode::NSZ)) => {
                self.extremum(kind == Max, &a, &b)
            }
            (DType::Float(_), _) => self.by_part(dtype, [&a, &b], |this, [a, b]| match kind {
                Add => this.b.ins().fadd(a, b),
                Sub => this.b.ins().fsub(a, b),
                Mul => this.b.ins().fmul(a, b),
                Div => this.b.ins().fdiv(a, b),
                Min => this.b.ins().fmin(a, b),
                _ => this.b.ins().fmax(a, b),
            }),
            _ if dtype.bits() < 32 => return Err(not_lowered(kind, dtype)),
            (_, Min | Max) => self.extremum(kind == Max, &a, &b),
            (_, Div | Mod | FloorDiv | FloorMod) => {
                self.by_lane(dtype, [&a, &b], |this, [a, b]| this.divide(kind, dtype, a, b))
            }
            (_, LShift | RShift) => {
                let shift = |this: &mut Self, [a, b]: [Value; 2]| this.shift(kind, dtype, a, b);
                match b.parts.iter().all(|&part| self.uniform(part).is_some()) {
                    true => self.by_part(dtype, [&a, &b], shift),
                    false => self.by_lane(dtype, [&a, &b], shift),
                }
            }
            _ => self.by_part(dtype, [&a, &b], |this, [a, b]| match kind {
                Add => this.b.ins().iadd(a, b),
                Sub => this.b.ins().isub(a, b),
                Mul => this.b.ins().imul(a, b),
                BitwiseAnd => this.b.ins().band(a, b),
                BitwiseOr => this.b.ins().bor(a, b),
                _ => this.b.ins().bxor(a, b),
            }),
        })
    }

    fn logic(&mut self, kind: BinaryKind, a: Lanes, b: Lanes) -> Lanes {
        use BinaryKind::*;
        let b = self.mask_for(b, &a);
        let (a, b) = match kind {
            Eq | Lt | Le => (self.not(a), b),
            Gt | Ge => (a, self.not(b)),
            _ => (a, b),
        };
        self.by_part(DType::BOOL, [&a, &b], |this, [a, b]| match kind {
            And | BitwiseAnd | Mul | Min | Lt | Gt => this.b.ins().band(a, b),
            Or | BitwiseOr | Add | Max | Le | Ge => this.b.ins().bor(a, b),
            _ => this.b.ins().bxor(a, b),
        })
    }

    fn compare(&mut self, kind: BinaryKind, dtype: DType, a: Value, b: Value) -> Value {
        let (float, signed) = match kind {
            BinaryKind::Eq => (FloatCC::Equal, IntCC::Equal),
            BinaryKind::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            BinaryKind::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            BinaryKind::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            BinaryKind::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            _ => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        match dtype {
            DType::Float(_) => self.b.ins().fcmp(float, a, b),
            _ if dtype.is_signed_int() => self.b.ins().icmp(signed, a, b),
            _ => self.b.ins().icmp(signed.unsigned(), a, b),
        }
    }

    /// `a` where it is the greater or the lesser, and else `b`.
    fn extremum(&mut self, is_max: bool, a: &Lanes, b: &Lanes) -> Lanes {
        let dtype = a.dtype;
        self.by_part(dtype, [a, b], |this, [a, b]| match (dtype.is_signed_int(), is_max) {
            _ if dtype.is_float() => {
                let (low, high) = if is_max { (b, a) } else { (a, b) };
                let wins = this.b.ins().fcmp(FloatCC::LessThan, low, high);
                this.choose(wins, a, b)
            }
            (true, true) => this.b.ins().smax(a, b),
            (true, false) => this.b.ins().smin(a, b),
            (false, true) => this.b.ins().umax(a, b),
            (false, false) => this.b.ins().umin(a, b),
        })
    }

    /// Shifts by an amount that is the same in all lanes. Cranelift takes it modulo the width, but
    /// here a larger one shifts everything out.
    fn shift(&mut self, kind: BinaryKind, dtype: DType, x: Value, amount: Value) -> Value {
        let amount = self.uniform(amount).expect("the caller checked");
        let most = self.like(amount, i64::from(dtype.bits()) - 1);
        let shift = |this: &mut Self, x, amount| match kind {
            BinaryKind::LShift => this.b.ins().ishl(x, amount),
            _ => this.shift_right(dtype, x, amount),
        };
        if self.known(amount).is_some_and(|known| (0..dtype.bits().into()).contains(&known)) {
            return shift(self, x, amount);
        }
        let is_beyond = self.b.ins().icmp(IntCC::UnsignedGreaterThan, amount, most);
        let amount = self.b.ins().umin(amount, most);
        let (shifted, once_more) =
            (shift(self, x, amount), self.b.ins().uextend(types::I32, is_beyond));
        shift(self, shifted, once_more)
    }

    /// Divides scalars, and never traps.
    fn divide(&mut self, kind: BinaryKind, dtype: DType, a: Value, b: Value) -> Value {
        let (is_signed, wants_quotient) =
            (dtype.is_signed_int(), matches!(kind, BinaryKind::Div | BinaryKind::FloorDiv));
        let [zero, one, minus_one] = [0, 1, -1].map(|value| self.like(a, value));
        let is_safe = self.known(b).is_some_and(|b| b != 0 && b != -1);
        let (mut dividend, mut divisor) = (a, b);
        if !is_safe {
            divisor = self.b.ins().select(b, b, one);
            if is_signed {
                let (negates, negated) =
                    (self.b.ins().icmp(IntCC::Equal, b, minus_one), self.b.ins().ineg(a));
                dividend = self.b.ins().select(negates, negated, a);
                divisor = self.b.ins().select(negates, one, divisor);
            }
        }
        let quotient = if is_signed {
            self.b.ins().sdiv(dividend, divisor)
        } else {
            self.b.ins().udiv(dividend, divisor)
        };
        let multiple = self.b.ins().imul(quotient, divisor);
        let rest = self.b.ins().isub(dividend, multiple);
        let mut result = if wants_quotient { quotient } else { rest };
        if is_signed && matches!(kind, BinaryKind::FloorDiv | BinaryKind::FloorMod) {
            let signs = self.b.ins().bxor(rest, divisor);
            let signs = self.b.ins().select(rest, signs, zero);
            let is_too_high = self.is_below(signs, 0);
            let step = self.b.ins().select(
                is_too_high,
                if wants_quotient { minus_one } else { divisor },
                zero,
            );
            result = self.b.ins().iadd(result, step);
        }
        if is_safe {
            result
        } else {
            self.b.ins().select(b, result, if wants_quotient { minus_one } else { a })
        }
    }

    /// An intrinsic that is a function of each lane, with a result of `dtype`.
    pub(super) fn lanewise(&mut self, op: Intrinsic, dtype: DType, x: &[Lanes]) -> Result<Lanes> {
        use Intrinsic::*;
        Ok(match op {
            Bitcast => self.bitcast(x[0].clone(), dtype),
            _ if x[0].dtype.size() < 4 => return Err(not_lowered(op, x[0].dtype)),
            RawConvert => self.float_to_integer(x[0].clone(), dtype),
            RawMin | RawMax => self.extremum(op == RawMax, &x[0], &x[1]),
            Fma => self
                .by_part(dtype, [&x[0], &x[1], &x[2]], |this, [a, b, c]| this.b.ins().fma(a, b, c)),
            MulHigh => {
                self.by_lane(dtype, [&x[0], &x[1]], |this, [a, b]| match dtype.is_signed_int() {
                    true => this.b.ins().smulhi(a, b),
                    false => this.b.ins().umulhi(a, b),
                })
            }
            Popcount => self.by_lane(dtype, [&x[0]], |this, [x]| this.b.ins().popcnt(x)),
            CountLeadingZeros => self.by_lane(dtype, [&x[0]], |this, [x]| this.b.ins().clz(x)),
            RcpEstimate | RsqrtEstimate => {
                let one = self.literal(Scalar::one(dtype), x[0].count);
                let divisor =
                    if op == RcpEstimate { x[0].clone() } else { self.lanewise(Sqrt, dtype, x)? };
                self.binary(BinaryKind::Div, Mode::NONE, one, divisor)?
            }
            _ => self.by_part(dtype, [&x[0]], |this, [x]| match op {
                Abs if dtype.is_unsigned_int() => x,
                Abs if dtype.is_int() => this.b.ins().iabs(x),
                Neg if dtype.is_int() => this.b.ins().ineg(x),
                Abs => this.b.ins().fabs(x),
                Neg => this.b.ins().fneg(x),
                Sqrt => this.b.ins().sqrt(x),
                Floor => this.b.ins().floor(x),
                Ceil => this.b.ins().ceil(x),
                Trunc => this.b.ins().trunc(x),
                RoundEven => this.b.ins().nearest(x),
                _ => unreachable!("{op:?} is no function of one lane"),
            }),
        })
    }
}
