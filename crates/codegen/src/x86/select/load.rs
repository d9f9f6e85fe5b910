//! Loads. None touches memory outside the lanes that it is asked for.

use smallvec::SmallVec;
use tanjit_expr::{BinaryKind, DType, PrimType, TensorLoad};

use super::convert::{extension, scalar_extension};
use super::memory::{Access, Spacing};
use super::{Parts, Selector, Unit};
use crate::Result;
use crate::x86::ir::{Address, Inst, Op, Value};
use crate::x86::opcode::ZEROING;
use crate::x86::opcodes::*;

impl Selector<'_> {
    pub(super) fn load(&mut self, load: &TensorLoad, ty: PrimType) -> Result<Parts> {
        let access = self.access(&load.buffer, &load.indices, ty.lanes)?;
        let mask = self.access_mask(&load.buffer, load.mask.as_ref())?;
        let parts = self.load_lanes(self.unit(ty), &access, mask);
        Ok(if ty.dtype == DType::BOOL { self.number_to_mask(parts) } else { parts })
    }

    /// A parameter, from the low bits of its slot.
    pub(super) fn parameter(&mut self, dtype: DType, slot: Address) -> Parts {
        let unit = self.unit(dtype.into());
        let parts = Parts::scalar(unit, self.load_scalar(unit, dtype.size(), slot));
        if dtype == DType::BOOL { self.low_bit(parts) } else { parts }
    }

    fn load_lanes(&mut self, unit: Unit, access: &Access, mask: Option<Parts>) -> Parts {
        let Access { size, lanes, .. } = *access;
        let is_whole_lane = size >= 4;
        let can_mask = is_whole_lane || self.is_avx512();
        match (access.step(), &mask) {
            (Some(0), None) => {
                // From an integer register, a broadcast could not absorb the load.
                let scalar = Unit { is_float: is_whole_lane, ..unit.scalar() };
                let scalar = Parts::scalar(scalar, self.load_scalar(scalar, size, access.address));
                self.broadcast_parts(&scalar, lanes).retyped(unit)
            }
            _ if lanes == 1 => self.load_each(unit, access, mask),
            (Some(1), _) if can_mask || mask.is_none() => {
                let mask = mask.map(|mask| self.mask_for(mask, unit));
                Parts::from_fn(unit, lanes, |first, count| {
                    let address = self.lane_address(access, first);
                    self.load_run(
                        unit,
                        size,
                        address,
                        count,
                        mask.as_ref().map(|mask| (mask, first)),
                    )
                })
            }
            (Some(step), None) if self.is_short_step(unit, step) => {
                self.load_around(unit, access, step)
            }
            (Some(step), Some(_)) if can_mask && self.is_short_step(unit, step) => {
                let (span, mask) = self.spread_out(unit, access, step, mask);
                let all =
                    self.load_lanes(self.fitted(unit, unit.width, span.lanes), &span, Some(mask));
                self.rearrange(unit, lanes, |lane| {
                    all.locate(Spacing { step, lanes }.element_of(lane))
                })
            }
            // Without a mask to test for each lane, plain loads are faster than a gather.
            (_, Some(_)) if is_whole_lane => self.gather(unit, access, mask),
            _ => self.load_each(unit, access, mask),
        }
    }

    fn load_scalar(&mut self, unit: Unit, size: usize, address: Address) -> Value {
        let inst = match size {
            1 | 2 => Inst::new(scalar_extension(size, unit.is_signed), 4),
            _ if unit.is_general() => Inst::new(MOV, unit.width).op(Op::Load),
            _ => Inst::new(VMOVS.of(unit.width), 8).op(Op::Load),
        };
        self.b.pure(inst.at(address))
    }

    /// Loads `bytes`, a power of two from four up, into a vector register.
    fn load_bytes(&mut self, bytes: usize, address: Address) -> Value {
        let inst = match bytes as u8 {
            bytes @ (4 | 8) => Inst::new(VMOVS.of(bytes), 8),
            bytes => Inst::new(VMOVUP.of(4), bytes),
        };
        self.b.pure(inst.op(Op::Load).at(address))
    }

    /// Loads `count` neighbours into one register, under the part of a mask from a given lane.
    fn load_run(
        &mut self,
        unit: Unit,
        size: usize,
        address: Address,
        count: usize,
        mask: Option<(&Parts, usize)>,
    ) -> Value {
        let (bytes, len) = (count * size, unit.len());
        let extension = (size < 4).then(|| extension(size, unit.is_signed));
        if mask.is_none() && bytes.is_power_of_two() && bytes >= 4 {
            let loaded = self.load_bytes(bytes, address);
            return extension.map_or(loaded, |opcode| self.b.unary(opcode, len, loaded));
        } else if extension.is_some() && !self.is_avx512() {
            return self.load_each(unit, &Access::contiguous(address, size, count), None).values[0];
        }
        let (mask, first) = mask.unzip();
        let mut mask = self.part_mask(unit, mask, first.unwrap_or(0), count);
        if !self.is_avx512() {
            return self.b.pure(Inst::new(VMASKMOV.of(unit.width), len).vvvv(mask).at(address));
        }
        let Some(extension) = extension else {
            let inst = Inst::new(VMOVUP.of(unit.width).with(ZEROING), len);
            return self.b.pure(inst.mask(mask).at(address));
        };
        // The shortest register holds more small elements than the unit has lanes.
        let packed_len = (len / 4 * size as u8).max(16);
        if first.is_some() && count * size < packed_len.into() {
            let existing = self.constant_mask(unit, (1 << count) - 1);
            mask = self.mask_binary(BinaryKind::And, unit, mask, existing);
        }
        let inst = Inst::new([VMOVDQU8, VMOVDQU16][size - 1].with(ZEROING), packed_len);
        let packed = self.b.pure(inst.mask(mask).at(address));
        self.b.unary(extension, len, packed)
    }

    /// Loads all that lies from the lowest lane to the highest, and picks the lanes from that.
    fn load_around(&mut self, unit: Unit, access: &Access, step: i64) -> Parts {
        let (size, per_register) = (access.size, usize::from(unit.lanes));
        Parts::from_fn(unit, access.lanes, |first, count| {
            let lowest =
                self.lane_address(access, if step < 0 { first + count - 1 } else { first });
            let spacing = Spacing { step, lanes: count };
            let span = spacing.span();
            let each = per_register.min(span);
            // The last register overlaps the one before, so as not to read past the end.
            let start = |register: usize| (register * each).min(span - each);
            let registers = (0..span.div_ceil(each)).map(|register| {
                let address = self.offset(lowest, (start(register) * size) as i64);
                self.load_run(unit, size, address, each, None)
            });
            let registers: SmallVec<[Value; 4]> = registers.collect();
            let picked = self.rearrange(unit, count, |lane| {
                let element = spacing.element_of(lane);
                (registers[element / each], element - start(element / each))
            });
            picked.values[0]
        })
    }

    fn gather(&mut self, unit: Unit, access: &Access, mask: Option<Parts>) -> Parts {
        let (address, indices) = self.as_indexed(access);
        let wide = indices.unit;
        let mask = mask.map(|mask| self.mask_for(mask, wide));
        let zero = self.constant(wide, 0);
        let gathered = Parts::from_fn(wide, access.lanes, |first, count| {
            let mut mask = self.part_mask(wide, mask.as_ref(), first, count);
            let inst = Inst::new(VGATHER.of(unit.width), wide.len()).op(Op::Indexed).reg(zero);
            let inst = inst.at(Address { index: indices.locate(first).0, ..address });
            if self.is_avx512() {
                return self.b.pure(inst.mask(mask));
            } else if unit.width == 4 {
                let (half, lanes) = (Unit { width: 4, ..wide }, wide.lanes.into());
                mask = self.rearrange(half, lanes, |lane| (mask, 2 * lane)).values[0];
            }
            self.b.pure(inst.vvvv(mask))
        });
        self.rearrange(unit, access.lanes, |lane| gathered.locate(lane))
    }

    /// Loads an element into `lane` of a block of 16 bytes. The first lane starts a new block.
    fn load_into_lane(
        &mut self,
        block: Value,
        size: usize,
        lane: usize,
        address: Address,
    ) -> Value {
        let (opcode, immediate) = match size {
            4 | 8 if lane == 0 => return self.load_bytes(size, address),
            1 => (VPINSRB, lane),
            2 => (VPINSRW, lane),
            4 => (VINSERTPS, lane << 4),
            _ => (VMOVHPS, 0),
        };
        let block = if lane == 0 { self.b.vector(16, 8, |_| 0) } else { block };
        self.b.pure(Inst::new(opcode, 16).vvvv(block).at(address).imm(immediate as i32))
    }

    /// Loads lane by lane. Each block of a register is filled before the next one's addresses are
    /// computed, which keeps few of them alive.
    fn load_each(&mut self, unit: Unit, access: &Access, mask: Option<Parts>) -> Parts {
        let size = access.size;
        let address = |this: &mut Self, lane| this.guarded_address(access, mask.as_ref(), lane);
        let loaded = Parts::from_fn(unit, access.lanes, |first, count| {
            if unit.lanes == 1 {
                let address = address(self, first);
                return self.load_scalar(unit, size, address);
            }
            let blocks = (first..first + count).step_by(16 / size).map(|start| {
                let lanes = start..(start + 16 / size).min(first + count);
                lanes.fold(Value::NONE, |block, lane| {
                    let address = address(self, lane);
                    self.load_into_lane(block, size, lane - start, address)
                })
            });
            let blocks: SmallVec<[Value; 4]> = blocks.collect();
            match (size, self.join_blocks(&blocks)) {
                (1 | 2, packed) => {
                    self.b.unary(extension(size, unit.is_signed), unit.len(), packed)
                }
                (_, vector) => vector,
            }
        });
        let Some(mask) = mask else { return loaded };
        let zero = self.constant(unit, 0);
        let zeros = loaded.clone().map(|_| zero);
        self.select_parts(mask, loaded, &zeros)
    }
}
