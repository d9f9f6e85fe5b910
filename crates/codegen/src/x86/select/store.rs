//! Stores. None touches memory outside the lanes that it is asked for.

use tanjit_expr::{DType, Kind, PrimExpr, Store};

use super::memory::{Access, Spacing};
use super::{Parts, Selector, Unit};
use crate::Result;
use crate::x86::ir::{Address, Inst, Op, Value};
use crate::x86::opcodes::*;

impl Selector<'_> {
    pub(super) fn store(&mut self, store: &Store) -> Result<()> {
        let mut access = self.access(&store.buffer, &store.indices, store.value.lanes())?;
        let mut value = self.stored_value(&store.value)?;
        let mut mask = self.access_mask(&store.buffer, store.mask.as_ref())?;
        if store.value.dtype() == DType::BOOL {
            value = self.mask_to_number(value, DType::U8);
        }
        let (unit, size) = (value.unit, access.size);
        if let Some(lanes) = mask.as_ref().and_then(|mask| self.known_prefix(mask)) {
            (access.lanes, mask) = (lanes, None);
        }
        let (lanes, can_mask) = (access.lanes, size >= 4 || self.is_avx512());
        match (access.step(), &mask) {
            _ if lanes <= 1 => self.store_each(&access, &value, mask.as_ref()),
            (Some(1), _) if can_mask || mask.is_none() => self.store_runs(&access, &value, mask),
            (Some(-1), None) => {
                let reversed = self.rearrange(unit, lanes, |lane| value.locate(lanes - 1 - lane));
                let lowest = self.lane_address(&access, lanes - 1);
                self.store_runs(&Access::contiguous(lowest, size, lanes), &reversed, None);
            }
            // On AVX2 a masked store pays only where it saves testing a mask lane by lane.
            (Some(step), _)
                if can_mask
                    && (self.is_avx512() || mask.is_some())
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
            (_, Some(_)) if size >= 4 && self.is_avx512() => self.scatter(&access, &value, mask),
            _ => self.store_each(&access, &value, mask.as_ref()),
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
        // On AVX2 a masked store is slower than a few plain ones.
        if mask.is_none() && (count.is_power_of_two() || !self.is_avx512()) {
            if size < 4 {
                value = self.pack(unit, value, size);
            }
            return self.store_bytes(value, count * size, address);
        }
        let mask = self.part_mask(unit, mask, first, count);
        let inst = match size {
            1 | 2 => Inst::new([VPMOVDB, VPMOVDW][size - 1], unit.len()).mask(mask),
            _ if self.is_avx512() => Inst::new(VMOVUP_STORE.of(unit.width), unit.len()).mask(mask),
            _ => Inst::new(VMASKMOV_STORE.of(unit.width), unit.len()).vvvv(mask),
        };
        self.b.effect(inst.reg(value).at(address));
    }

    /// Stores the first `bytes` of a vector register, in pieces that are powers of two.
    fn store_bytes(&mut self, value: Value, bytes: usize, address: Address) {
        let mut done = 0;
        while done < bytes {
            let piece = 1 << (bytes - done).ilog2();
            self.store_piece(value, done, piece, address.plus(done as i32));
            done += piece;
        }
    }

    /// Stores `bytes` of a vector register, from an offset that is a multiple of that.
    fn store_piece(&mut self, value: Value, offset: usize, bytes: usize, address: Address) {
        let len = bytes.max(16);
        let block = self.block(value, len as u8, offset / len);
        let (bytes, index) = (bytes as u8, (offset % len / bytes) as i32);
        let opcode = match (bytes, index) {
            (1, _) => VPEXTRB_STORE,
            (2, _) => VPEXTRW_STORE,
            (4 | 8, 0) => VMOVS_STORE.of(bytes),
            (4, _) => VPEXTR.of(4),
            (8, _) => VMOVHPS.plus(1),
            _ => VMOVUP_STORE.of(4),
        };
        self.b.effect(Inst::new(opcode, len as u8).reg(block).at(address).imm(index));
    }

    /// Stores lane by lane.
    fn store_each(&mut self, access: &Access, parts: &Parts, mask: Option<&Parts>) {
        let (unit, size) = (parts.unit, access.size);
        for lane in 0..access.lanes {
            let address = self.guarded_address(access, mask, lane);
            let (value, lane) = parts.locate(lane);
            if unit.is_general() {
                let opcode =
                    [MOV_STORE_8, MOV_STORE_16, MOV_STORE, MOV_STORE][size.ilog2() as usize];
                self.b.effect(Inst::new(opcode, unit.width).reg(value).at(address));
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
            let inst = Inst::new(VSCATTER.of(unit.width), wide.len()).op(Op::Indexed).mask(mask);
            let address = Address { index: indices.locate(first).0, ..address };
            self.b.effect(inst.reg(parts.locate(first).0).at(address));
        }
    }
}
