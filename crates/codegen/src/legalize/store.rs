//! Stores. None touches memory outside the lanes that it is asked for.

use tanjit_expr::{DType, Kind, PrimExpr, Store};

use super::memory::{Access, Spacing, pieces};
use super::{Legalizer, Parts};
use crate::Result;
use crate::ir::*;

impl Legalizer<'_> {
    pub(super) fn store(&mut self, store: &Store) -> Result<()> {
        let access = self.access(&store.buffer, &store.indices, store.value.lanes())?;
        let mut value = self.stored_value(&store.value)?;
        let mask = self.access_mask(&store.buffer, store.mask.as_ref())?;
        if store.value.dtype() == DType::BOOL {
            value = self.mask_to_number(value, DType::U8);
        }
        self.store_lanes(access, &value, mask)
    }

    pub(super) fn store_lanes(
        &mut self,
        mut access: Access,
        value: &Parts,
        mut mask: Option<Parts>,
    ) -> Result<()> {
        let (unit, size) = (value.unit, access.size as u8);
        if let Some(lanes) = mask.as_ref().and_then(|mask| self.known_prefix(mask)) {
            (access.lanes, mask) = (lanes, None);
        }
        let (lanes, can_mask) = (access.lanes, self.target.has(Op::StoreMasked(size), unit));
        match (access.step(), &mask) {
            _ if lanes <= 1 => self.store_each(&access, value, mask.as_ref()),
            (Some(1), _) if can_mask || mask.is_none() => self.store_runs(&access, value, mask),
            (Some(-1), None) => {
                let reversed = self.rearrange(unit, lanes, |lane| value.locate(lanes - 1 - lane));
                let lowest = self.lane_address(&access, lanes - 1);
                self.store_runs(&Access::contiguous(lowest, access.size, lanes), &reversed, None);
            }
            (Some(1 | -1), Some(mask)) if !can_mask => {
                let is_partial = self.any_missing(mask.clone());
                let some = |this: &mut Self| {
                    this.store_each(&access, value, Some(mask));
                    Ok(Parts::none())
                };
                let all = |this: &mut Self| {
                    this.store_lanes(access.clone(), value, None).map(|()| Parts::none())
                };
                self.fork(&is_partial, true, some, all)?;
            }
            // Under a vector mask, a masked store pays only where it saves testing each lane.
            (Some(step), _)
                if can_mask
                    && (self.has_mask_registers() || mask.is_some())
                    && self.is_short_step(unit, step) =>
            {
                let (span, mask) = self.spread_out(unit, &access, step, mask);
                let (spacing, distance) = (Spacing { step, lanes }, step.unsigned_abs() as usize);
                let lane =
                    |at: usize| spacing.lane_at(at - at % distance).expect("a lane is there");
                let wide = self.fitted(unit, unit.width, span.lanes);
                let spread = self.rearrange(wide, span.lanes, |at| value.locate(lane(at)));
                self.store_runs(&span, &spread, Some(mask));
            }
            (_, Some(_)) if self.target.has(Op::Scatter(size), unit) => {
                self.scatter(&access, value, mask);
            }
            _ => self.store_each(&access, value, mask.as_ref()),
        }
        Ok(())
    }

    /// A value of which only the bytes that are stored need be right.
    fn stored_value(&mut self, value: &PrimExpr) -> Result<Parts> {
        match value.kind() {
            Kind::Cast(cast)
                if cast.dtype.is_int() && cast.dtype.size() < 4 && cast.value.dtype().is_int() =>
            {
                let whole = self.lower_parts(&cast.value)?;
                Ok(self.resize(whole, 4))
            }
            _ => self.lower_parts(value),
        }
    }

    fn store_runs(&mut self, access: &Access, parts: &Parts, mask: Option<Parts>) {
        let mask = mask.map(|mask| self.mask_for(mask, parts.unit));
        for first in (0..access.lanes).step_by(parts.unit.lanes.into()) {
            self.store_run(access, parts, mask.as_ref(), first);
        }
    }

    /// Stores the register that starts at lane `first` to neighbouring elements.
    fn store_run(&mut self, access: &Access, parts: &Parts, mask: Option<&Parts>, first: usize) {
        let (unit, size, mut value) = (parts.unit, access.size, parts.locate(first).0);
        let count = (access.lanes - first).min(unit.lanes.into());
        let address = self.lane_address(access, first);
        // Under a vector mask, a masked store is slower than a few plain ones.
        if mask.is_none() && (count.is_power_of_two() || !self.has_mask_registers()) {
            if size < 4 {
                value = self.pack(unit, value, size);
            }
            return pieces(count * size).for_each(|(offset, piece)| {
                self.store_piece(value, offset, piece, address.plus(offset as i32));
            });
        }
        let mask = self.part_mask(unit, mask, first, count);
        self.write(Inst::new(Op::StoreMasked(size as u8), unit, [mask, value]), address);
    }

    pub(super) fn write(&mut self, inst: Inst, address: Address) {
        let inst = self.at(inst, address);
        self.b.effect(inst);
    }

    /// Stores `bytes` of a vector register, from an offset that is a multiple of that.
    fn store_piece(&mut self, value: Value, offset: usize, bytes: usize, address: Address) {
        let len = bytes.max(16);
        let (block, lane) = (self.block(value, len as u8, offset / len), offset % len / bytes);
        let op = if lane == 0 && bytes >= 4 { Op::Store } else { Op::StoreLane };
        let inst = Inst::new(op(bytes as u8), Unit::words(len as u8), [block]);
        self.write(inst.imm(lane as i32), address);
    }

    /// Stores lane by lane.
    fn store_each(&mut self, access: &Access, parts: &Parts, mask: Option<&Parts>) {
        let (unit, size) = (parts.unit, access.size);
        for lane in 0..access.lanes {
            let address = self.guarded_address(access, mask, lane);
            let (value, lane) = parts.locate(lane);
            if unit.is_general() {
                self.write(Inst::new(Op::Store(size as u8), unit, [value]), address);
            } else {
                self.store_piece(value, lane * usize::from(unit.width), size, address);
            }
        }
    }

    fn scatter(&mut self, access: &Access, parts: &Parts, mask: Option<Parts>) {
        let (address, indices) = self.as_indexed(access);
        let wide = indices.unit;
        let mask = mask.map(|mask| self.mask_for(mask, wide));
        let unit = Unit { lanes: wide.lanes, ..parts.unit };
        let parts = self.rearrange(unit, parts.lanes, |lane| parts.locate(lane));
        for first in (0..parts.lanes).step_by(wide.lanes.into()) {
            let count = (parts.lanes - first).min(wide.lanes.into());
            let mask = self.part_mask(wide, mask.as_ref(), first, count);
            let inst = Inst::new(Op::Scatter(unit.width), wide, [mask, parts.locate(first).0]);
            self.write(inst, Address { index: indices.locate(first).0, ..address });
        }
    }
}
