//! The intrinsics.

use smallvec::SmallVec;
use tanjit_expr::intrinsics::Routine as KernelRoutine;
use tanjit_expr::{Call, DType, Expr, Intrinsic, Kind, OpTag, PrimType};

use super::{Lowered, Parts, Selector, Unit};
use crate::language::{not_lowered, prim, unsigned};
use crate::walk::Walk;
use crate::x86::emit::Output;
use crate::x86::ir::{Address, Inst, Op, Routine, Value};
use crate::x86::opcode::NO_MEMORY;
use crate::x86::opcodes::{CALL, MOV_STORE, VMOVAPS};
use crate::{Error, Result};

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, call: &Call, ty: PrimType) -> Result<Parts> {
        let OpTag::Intrinsic(intrinsic) = call.op.tag() else {
            return Err(Error::NotLowered(format!("a call of {}", call.op)));
        };
        match intrinsic {
            Intrinsic::Call => return self.call(&call.args),
            Intrinsic::IfThenElse => return self.if_then_else(&call.args, ty),
            Intrinsic::Rarely => return self.rarely(&call.args, ty),
            _ => {}
        }
        let mut operands: SmallVec<[Parts; 4]> = SmallVec::new();
        for operand in call.args.iter().filter_map(Expr::as_prim) {
            operands.push(self.lower_parts(operand)?);
        }
        self.apply(intrinsic, call, ty, &operands)
    }

    /// An intrinsic that evaluates all of its operands.
    fn apply(&mut self, op: Intrinsic, call: &Call, ty: PrimType, x: &[Parts]) -> Result<Parts> {
        let (first, from) = (x[0].clone(), prim(&call.args[0]).dtype());
        let unit = first.unit;
        Ok(match op {
            Intrinsic::Any => self.any(first),
            Intrinsic::All => {
                let missing = first.map(|mask| self.mask_not(unit, mask));
                let missing = self.any(missing);
                let unit = missing.unit;
                missing.map(|mask| self.mask_not(unit, mask))
            }
            Intrinsic::Patch => self.patch(call, x),
            Intrinsic::Bitcast => self.bitcast(first, ty.dtype),
            _ if from.size() < 4 => return Err(not_lowered(op, from)),
            Intrinsic::RawConvert => self.raw_convert(first, ty.dtype),
            Intrinsic::Fma => {
                let mut addends = x[2].values.iter();
                first.zip(&x[1], |a, b| self.fma(unit, a, b, *addends.next().expect("one shape")))
            }
            Intrinsic::RawMin | Intrinsic::RawMax => {
                first.zip(&x[1], |a, b| self.extremum(op == Intrinsic::RawMax, unit, a, b))
            }
            Intrinsic::MulHigh => first.zip(&x[1], |a, b| self.multiply_high(unit, a, b)),
            _ if unit.is_float => first.map(|value| self.float_unary(op, unit, value)),
            _ => first.map(|value| self.integer_unary(op, unit, value)),
        })
    }

    fn if_then_else(&mut self, args: &[Expr], ty: PrimType) -> Result<Parts> {
        let [condition, then, otherwise] = [0, 1, 2].map(|k| prim(&args[k]));
        if condition.lanes() > 1 {
            return Err(Error::NotLowered("if_then_else on a vector condition".into()));
        }
        let condition = self.lower_parts(condition)?;
        let side = |expr| move |this: &mut Self| this.spread(expr, ty.lanes);
        self.fork(&condition, ty.dtype, false, side(then), side(otherwise))
    }

    fn rarely(&mut self, args: &[Expr], ty: PrimType) -> Result<Parts> {
        let mask = self.lower_parts(prim(&args[0]))?;
        let usual = self.lower_parts(prim(&args[2]))?;
        let condition = self.any(mask.clone());
        let mended = |this: &mut Self| {
            let rare = this.lower_parts(prim(&args[1]))?;
            Ok(Lowered::Parts(this.select_any(ty.dtype, mask, rare, usual.clone())))
        };
        self.fork(&condition, ty.dtype, true, mended, |_| Ok(Lowered::Parts(usual.clone())))
    }

    /// The value of one of two pieces of code.
    fn fork(
        &mut self,
        condition: &Parts,
        dtype: DType,
        is_rare: bool,
        then: impl FnOnce(&mut Self) -> Result<Lowered>,
        otherwise: impl FnOnce(&mut Self) -> Result<Lowered>,
    ) -> Result<Parts> {
        let (taken, join) = (self.b.label(), self.b.label());
        self.b.function.labels[taken].rare_until = is_rare.then_some(join);
        let (holds, flags) = self.flags(condition);
        self.b.branch(holds, flags, taken);
        // The usual side comes first, so that it decides where values are at the join.
        let shape = self.side(dtype, None, join, otherwise)?;
        self.b.bind(taken);
        self.side(dtype, Some(shape.unit), join, then)?;
        self.b.bind(join);
        let family = self.b.families(shape.values.len());
        Ok(self.parameters(join, shape, family))
    }

    /// One side of a fork. A mask takes the unit of the other side's, if that is given.
    fn side(
        &mut self,
        dtype: DType,
        unit: Option<Unit>,
        join: usize,
        code: impl FnOnce(&mut Self) -> Result<Lowered>,
    ) -> Result<Parts> {
        self.b.open_scope(false);
        let value = self.scoped(code)?;
        let mut parts = self.storable(value, dtype);
        if let Some(unit) = unit.filter(|_| dtype == DType::BOOL) {
            parts = self.mask_for(parts, unit);
        }
        self.b.edge(Op::Jump, join, parts.values.clone());
        self.b.close_scope();
        Ok(parts)
    }

    fn call(&mut self, args: &[Expr]) -> Result<Parts> {
        let values = args.iter().map(|arg| self.argument(arg));
        let values = values.collect::<Result<SmallVec<[Value; 16]>>>()?;
        self.b.reserve_scratch(8 * values.len() as u32);
        for (&value, offset) in values[1..].iter().zip((0..).step_by(8)) {
            self.b.effect(Inst::new(MOV_STORE, 8).reg(value).at(Address::scratch(offset)));
        }
        let result = self.b.pinned(Inst::new(CALL, 8).op(Op::Call).rm(values[0]));
        Ok(Parts::scalar(Unit::INDEX.signed(false), result))
    }

    /// What an argument of a call puts in its slot.
    fn argument(&mut self, arg: &Expr) -> Result<Value> {
        match arg.kind() {
            Kind::GlobalVar(global) => match self.shared.functions.get(&global.id()) {
                Some(&index) => Ok(self.b.pure(Inst::special(Op::FunctionAddress).imm(index))),
                None => Err(Error::Malformed(format!("no function is named {}", global.name()))),
            },
            Kind::TensorRegion(region) => {
                let address = self.access(&region.buffer, &region.starts, 1)?.address;
                Ok(self.pointer(address))
            }
            _ => {
                let parts = self.lower_parts(prim(arg))?;
                Ok(self.raw_bits(parts, prim(arg).dtype(), 8).values[0])
            }
        }
    }

    /// The bits of each lane, extended with zeros to `width`.
    fn raw_bits(&mut self, parts: Parts, dtype: DType, width: u8) -> Parts {
        let bits = match dtype {
            DType::Bool => self.mask_to_number(parts, DType::U32),
            _ => self.bitcast(parts, unsigned(dtype)),
        };
        self.resize(bits, width)
    }

    fn patch(&mut self, call: &Call, x: &[Parts]) -> Parts {
        let routine = KernelRoutine::of(&call.args[2]).expect("the type rule asks for a routine");
        let data = call.args[1..].iter().filter_map(Expr::as_prim);
        let dtype = prim(&call.args[1]).dtype();
        let width = data.clone().map(|expr| expr.dtype().size()).fold(4, usize::max) as u8;
        let unit = self.fitted(Unit::INDEX.signed(false), width, x[0].lanes);
        let in_vectors = Unit { is_float: true, ..unit };
        let mut data = data.zip(&x[1..]).map(|(expr, parts)| match parts.unit.is_float {
            true if expr.dtype().size() == usize::from(width) => parts.clone(),
            _ => self.raw_bits(parts.clone(), expr.dtype(), width).map(|v| self.in_vector(unit, v)),
        });
        let (value, a, b) = (data.next(), data.next(), data.next());
        let (value, a) = value.zip(a).expect("the type rule asks for a value and an operand");
        let zero = self.constant(in_vectors, 0);

        let routine = Routine { address: routine.address() as u64, width };
        let routines = &mut self.b.function.routines;
        let index = routines.iter().position(|&known| known == routine).unwrap_or_else(|| {
            routines.push(routine);
            routines.len() - 1
        });
        self.b.reserve_scratch(Output::PATCH_BYTES);
        let mask = self.mask_for(x[0].clone(), if unit.lanes == 1 { Unit::BOOL } else { unit });
        let patched = Parts::from_fn(in_vectors, value.lanes, |first, count| {
            let bits = self.mask_bits(mask.unit, mask.locate(first).0, count);
            let inst = Inst::new(VMOVAPS.with(NO_MEMORY), in_vectors.len()).op(Op::Patch);
            let b = b.as_ref().map_or(zero, |b| b.locate(first).0);
            let inst = inst.reg(value.locate(first).0).vvvv(a.locate(first).0).extra(b);
            self.b.pure(inst.rm(bits).imm(index as i32))
        });
        if x[1].unit.is_float && dtype.size() == usize::from(width) {
            return patched;
        }
        let bits = self.bitcast(patched, if width == 8 { DType::U64 } else { DType::U32 });
        let bits = self.resize(bits, dtype.size().max(4) as u8);
        match dtype {
            DType::Bool => self.low_bit(bits),
            _ => self.bitcast(bits, dtype),
        }
    }
}
