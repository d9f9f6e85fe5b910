//! The intrinsics that branch or call.

use cranelift_codegen::ir::{
    BlockArg, ExtFuncData, ExternalName, InstBuilder, UserExternalName, Value, types,
};
use tanjit_expr::intrinsics::Routine;
use tanjit_expr::{DType, Expr, GlobalVar, Intrinsic, Kind, PrimType};

use super::Translator;
use super::lanes::{Lanes, Values};
use super::memory::{Access, FLAGS};
use crate::language::prim;
use crate::walk::Walk;
use crate::{Error, Result};

impl Translator<'_> {
    pub(super) fn intrinsic(
        &mut self,
        op: Intrinsic,
        args: &[Expr],
        ty: PrimType,
    ) -> Result<Lanes> {
        match op {
            Intrinsic::Call => return self.call(args),
            Intrinsic::IfThenElse => return self.if_then_else(args, ty.lanes),
            Intrinsic::Rarely => return self.rarely(args),
            _ => {}
        }
        let x = args
            .iter()
            .filter_map(Expr::as_prim)
            .map(|x| self.lanes(x))
            .collect::<Result<Vec<_>>>()?;
        match op {
            Intrinsic::Any | Intrinsic::All => {
                Ok(Lanes::scalar(DType::BOOL, self.vote(&x[0], op == Intrinsic::All)))
            }
            Intrinsic::Patch => {
                self.patch(Routine::of(&args[2]).expect("the type rule asks for a routine"), &x)
            }
            _ => self.lanewise(op, ty.dtype, &x),
        }
    }

    /// The value of `side(true)` if `condition` holds, and else that of `side(false)`.
    pub(super) fn fork(
        &mut self,
        condition: Value,
        is_rare: bool,
        mut side: impl FnMut(&mut Self, bool) -> Result<Option<Lanes>>,
    ) -> Result<Option<Lanes>> {
        let [then, otherwise, join] = [(); 3].map(|()| self.b.create_block());
        self.b.ins().brif(condition, then, &[], otherwise, &[]);
        if is_rare {
            self.b.set_cold_block(then);
        }
        let mut result = None;
        for (block, holds) in [(then, true), (otherwise, false)] {
            self.enter(block);
            result = self.scoped(|this| side(this, holds))?.map(|x| self.usual(x));
            let parts = Vec::from_iter(
                result.iter().flat_map(|x| &x.parts).map(|&part| BlockArg::from(part)),
            );
            self.b.ins().jump(join, &parts);
        }
        for part in result.iter_mut().flat_map(|x| &mut x.parts) {
            *part = self.b.append_block_param(join, self.type_of(*part));
        }
        self.enter(join);
        Ok(result)
    }

    /// A [`fork`](Self::fork) whose sides have values.
    pub(super) fn either(
        &mut self,
        condition: Value,
        is_rare: bool,
        mut side: impl FnMut(&mut Self, bool) -> Result<Lanes>,
    ) -> Result<Lanes> {
        let value = self.fork(condition, is_rare, |this, holds| side(this, holds).map(Some))?;
        Ok(value.expect("both sides have one"))
    }

    fn if_then_else(&mut self, args: &[Expr], count: usize) -> Result<Lanes> {
        if prim(&args[0]).lanes() > 1 {
            return Err(Error::NotLowered("if_then_else on a vector condition".into()));
        }
        let condition = self.scalar(prim(&args[0]))?;
        self.either(condition, false, |this, holds| {
            this.lanes(prim(&args[if holds { 1 } else { 2 }])).map(|x| this.spread(x, count))
        })
    }

    fn rarely(&mut self, args: &[Expr]) -> Result<Lanes> {
        let (mask, usual) = (self.lanes(prim(&args[0]))?, self.lanes(prim(&args[2]))?);
        let is_needed = self.vote(&mask, false);
        self.either(is_needed, true, |this, holds| match holds {
            true => this
                .lanes(prim(&args[1]))
                .map(|rare| this.select(mask.clone(), rare, usual.clone())),
            false => Ok(usual.clone()),
        })
    }

    fn call(&mut self, args: &[Expr]) -> Result<Lanes> {
        let values = args.iter().map(|arg| self.argument(arg)).collect::<Result<Values>>()?;
        let slots = self.area(8 * values.len());
        Ok(Lanes::scalar(DType::U64, self.call_with(values[0], slots, &values[1..])))
    }

    /// Calls `target` on `slots`, after putting `values` in the first of them.
    fn call_with(&mut self, target: Value, slots: Value, values: &[Value]) -> Value {
        for (&value, offset) in values.iter().zip((0..).step_by(8)) {
            self.b.ins().store(FLAGS, value, slots, offset);
        }
        let call = self.b.ins().call_indirect(self.signature, target, &[slots]);
        self.b.inst_results(call)[0]
    }

    /// What an argument of a call puts in its slot.
    fn argument(&mut self, arg: &Expr) -> Result<Value> {
        match arg.kind() {
            Kind::GlobalVar(global) => self.function_address(global),
            Kind::TensorRegion(region) => Ok(self.access(&region.buffer, &region.starts, 1)?.first),
            _ => Ok(self.lanes(prim(arg)).and_then(|x| self.raw_bits(x))?.parts[0]),
        }
    }

    fn function_address(&mut self, global: &GlobalVar) -> Result<Value> {
        let number = self.module.functions.iter().position(|function| function.global == *global);
        let number = number
            .ok_or_else(|| Error::Malformed(format!("no function is named {}", global.name())))?;
        let name =
            self.b.func.declare_imported_user_function(UserExternalName::new(0, number as u32));
        let (name, signature) = (ExternalName::user(name), self.signature);
        let function = self.b.import_function(ExtFuncData {
            name,
            signature,
            colocated: false,
            patchable: false,
        });
        Ok(self.b.ins().func_addr(types::I64, function))
    }

    pub(super) fn parameter(&mut self, dtype: DType, slots: Value, offset: i32) -> Lanes {
        let bits = Lanes::scalar(DType::U64, self.b.ins().load(types::I64, FLAGS, slots, offset));
        self.with_raw_bits(bits, dtype)
    }

    /// Hands the mask, the value and the operands to [`patch_lanes`], if any lane is set.
    fn patch(&mut self, routine: Routine, x: &[Lanes]) -> Result<Lanes> {
        let (count, is_needed) = (x[0].count, self.vote(&x[0], false));
        self.either(is_needed, true, |this, holds| {
            if !holds {
                return Ok(x[1].clone());
            }
            let slots = this.area(8 * (2 + 4 * count));
            let row = |this: &mut Self, row: usize| {
                let first = this.plus(slots, 8 * (2 + row * count) as i64);
                Access { dtype: DType::U64, count, first, stride: 1, scattered: None }
            };
            for number in 0..4 {
                let bits = match x.get(number) {
                    Some(x) => this.raw_bits(x.clone())?,
                    None => this.literal(0u64.into(), count),
                };
                let row = row(this, number);
                this.write(&row, &bits, None);
            }
            let addresses =
                [(patch_lanes as *const ()).expose_provenance(), routine.address(), count];
            let [target, head @ ..] = addresses.map(|value| this.index(value as i64));
            this.call_with(target, slots, &head);
            let values = row(this, 1);
            let bits = this.read(&values, None);
            Ok(this.with_raw_bits(bits, x[1].dtype))
        })
    }
}

/// Replaces each value whose mask is set by what a routine makes of its two operands.
///
/// # Safety
/// The slots are a [`Routine`], a number of lanes, and that many masks, values, first operands and
/// second operands.
unsafe extern "C" fn patch_lanes(slots: *mut u64) -> u64 {
    // SAFETY: the caller filled the slots as described, and nothing else uses them meanwhile.
    let (routine, count, rows) = unsafe {
        let routine = slots.cast::<extern "C" fn(u64, u64) -> u64>().read();
        let count = slots.add(1).read() as usize;
        (routine, count, std::slice::from_raw_parts_mut(slots.add(2), 4 * count))
    };
    for k in 0..count {
        if rows[k] != 0 {
            rows[count + k] = routine(rows[2 * count + k], rows[3 * count + k]);
        }
    }
    0
}
