//! Where the lanes of a load or a store are.

use tanjit_expr::{Buffer, Kind, PrimExpr};

use super::{Affine, Parts, Selector, Unit};
use crate::Result;
use crate::language::check_dtype;
use crate::walk::Walk;
use crate::x86::ir::{Address, Inst, Value};
use crate::x86::opcode::Condition;
use crate::x86::opcodes::{CMOV, TEST_IMM};

/// Lane `k` is at `address + k * stride + indices[k] * size`.
pub struct Access {
    pub address: Address,
    pub stride: i64,
    pub indices: Option<Parts>,
    /// The bytes of an element.
    pub size: usize,
    pub lanes: usize,
}

impl Access {
    /// The distance between lanes in elements, if it is constant.
    pub fn step(&self) -> Option<i64> {
        match self.indices {
            Some(_) => None,
            None if self.lanes == 1 => Some(1),
            None => Some(self.stride / self.size as i64),
        }
    }
}

impl Selector<'_> {
    pub(super) fn access(
        &mut self,
        buffer: &Buffer,
        indices: &[PrimExpr],
        lanes: usize,
    ) -> Result<Access> {
        let base = match (buffer.base().kind(), buffer.base().as_prim()) {
            (_, Some(base)) => self.scalar(base)?,
            (Kind::GenericConst(table), _) => {
                let node = buffer.base();
                self.shared.tables.entry(node.address()).or_insert_with(|| node.clone());
                self.b.integer(table.bytes.as_ptr().expose_provenance() as i64)
            }
            _ => unreachable!("the type rule asks for an address or a table"),
        };
        let size = buffer.dtype().size();
        let mut bytes = Affine::constant(buffer.offset() as i64);
        let mut scattered: Option<Parts> = None;
        for (index, stride) in indices.iter().zip(buffer.strides()) {
            let index = self.lower(index)?;
            if let Some(affine) = self.affine(&index) {
                bytes.add(&affine, stride.wrapping_mul(size) as i64);
                continue;
            }
            let index = self.parts(index);
            let unit = index.unit;
            let stride = self.constant(unit, stride as u64);
            let term = index.map(|index| self.multiply(unit, index, stride));
            scattered = Some(match scattered {
                Some(sum) => sum.zip(&term, |a, b| self.add(unit, a, b)),
                None => term,
            });
        }
        let address = self.address(base, &bytes);
        Ok(Access { address, stride: bytes.stride, indices: scattered, size, lanes })
    }

    /// The mask of an access, unless it has none or one that leaves out no lane.
    pub(super) fn access_mask(
        &mut self,
        buffer: &Buffer,
        mask: Option<&PrimExpr>,
    ) -> Result<Option<Parts>> {
        check_dtype(buffer.dtype())?;
        let mask = mask.map(|mask| self.lower_parts(mask)).transpose()?;
        Ok(mask.filter(|mask| self.known_prefix(mask) != Some(mask.lanes)))
    }

    /// How many lanes are set, if `mask` is a constant that sets only the first ones.
    pub(super) fn known_prefix(&self, mask: &Parts) -> Option<usize> {
        let mut prefix = 0;
        for lane in 0..mask.lanes {
            let (value, bit) = mask.locate(lane);
            match self.known_mask(mask.unit, value)? >> bit & 1 {
                0 => {}
                _ if prefix == lane => prefix += 1,
                _ => return None,
            }
        }
        Some(prefix)
    }

    /// The mask for the `count` lanes from `first`, of which `mask` may leave out some.
    pub(super) fn part_mask(
        &mut self,
        unit: Unit,
        mask: Option<&Parts>,
        first: usize,
        count: usize,
    ) -> Value {
        let existing = self.constant_mask(unit, (1 << count) - 1);
        match mask.map(|mask| mask.locate(first).0) {
            Some(mask) if count == usize::from(unit.len() / unit.width) => mask,
            Some(mask) => self.mask_binary(tanjit_expr::BinaryKind::And, unit, mask, existing),
            None => existing,
        }
    }

    /// A base and a vector of indices that reach every lane, for a gather or a scatter.
    pub(super) fn as_indexed(&mut self, access: &Access) -> (Address, Parts) {
        let steps = Affine {
            stride: access.stride / access.size as i64,
            lanes: access.lanes,
            ..Affine::constant(0)
        };
        let mut indices = self.materialize(&steps, 8);
        if let Some(scattered) = &access.indices {
            let unit = indices.unit;
            indices = indices.zip(scattered, |a, b| self.add(unit, a, b));
        }
        (self.without_index(access), indices)
    }

    /// The first address of `access`, ready to take an index of elements.
    fn without_index(&mut self, access: &Access) -> Address {
        let base = self.pointer(Address { displacement: 0, ..access.address });
        Address { base, index: Value::NONE, scale: access.size as u8, ..access.address }
    }

    /// The address of one lane.
    pub(super) fn lane_address(&mut self, access: &Access, lane: usize) -> Address {
        let address = match &access.indices {
            Some(indices) => {
                let (value, lane) = indices.locate(lane);
                let index = self.extract(indices.unit, value, lane);
                Address { index, ..self.without_index(access) }
            }
            None => access.address,
        };
        self.offset(address, access.stride.wrapping_mul(lane as i64))
    }

    /// The address of one lane, or where `mask` leaves that lane out, of the scratch area.
    pub(super) fn guarded_address(
        &mut self,
        access: &Access,
        mask: Option<&Parts>,
        lane: usize,
    ) -> Address {
        let address = self.lane_address(access, lane);
        let Some(mask) = mask else { return address };
        let (value, bit) = mask.locate(lane);
        self.b.reserve_scratch(8);
        let (real, scratch) = (self.pointer(address), self.pointer(Address::scratch(0)));
        let bits = self.mask_bits(mask.unit, value, mask.unit.lanes.into());
        let flags = self.b.pinned(Inst::new(TEST_IMM, 4).rm(bits).imm(1 << bit));
        let choice = Inst::new(CMOV.plus(Condition::EQUAL.0), 8);
        Address {
            base: self.b.pinned(choice.reg(real).rm(scratch).extra(flags)),
            ..Address::default()
        }
    }
}
