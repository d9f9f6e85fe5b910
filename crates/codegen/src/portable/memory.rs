//! Loads and stores: a register at a time where lanes are adjacent, and else a lane at a time.

use std::ops::Range;

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use tanjit_expr::{BinaryKind, Buffer, DType, Kind, Mode, PrimExpr, Store, TensorLoad};

use super::Translator;
use super::expr::Lowered;
use super::lanes::{Lanes, part_type};
use crate::Result;
use crate::language::check_dtype;
use crate::walk::Walk;

/// An access never faults, and may be unaligned.
pub const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

/// What a lane that is masked off reads.
static ZERO: u64 = 0;

/// Lane `k` is `k * stride + scattered[k]` elements after the address `first`.
pub struct Access {
    pub dtype: DType,
    pub count: usize,
    pub first: Value,
    pub stride: i64,
    pub scattered: Option<Lanes>,
}

impl Access {
    fn is_adjacent(&self) -> bool {
        self.count > 1 && self.scattered.is_none() && matches!(self.stride, 1 | -1)
    }

    /// The dtype of the elements as they are moved.
    fn held(&self) -> DType {
        if self.dtype.is_bool() { DType::U8 } else { self.dtype }
    }

    /// The lanes of each part, with whether the part can be moved at once.
    fn parts(&self, is_masked: bool) -> impl Iterator<Item = (Range<usize>, bool)> {
        let per_part = part_type(self.held(), self.count).lane_count() as usize;
        (0..self.count).step_by(per_part).map(move |first| {
            let lanes = first..self.count.min(first + per_part);
            let is_whole = lanes.len() == per_part && self.is_adjacent() && !is_masked;
            (lanes, is_whole)
        })
    }
}

impl Translator<'_> {
    pub(super) fn access(
        &mut self,
        buffer: &Buffer,
        indices: &[PrimExpr],
        count: usize,
    ) -> Result<Access> {
        let base = match (buffer.base().kind(), buffer.base().as_prim()) {
            (_, Some(base)) => self.scalar(base)?,
            (Kind::GenericConst(table), _) => {
                self.index(table.bytes.as_ptr().expose_provenance() as i64)
            }
            _ => unreachable!("the type rule asks for an address or a table"),
        };
        let (dtype, first) = (buffer.dtype(), self.plus(base, buffer.offset() as i64));
        let mut access = Access { dtype, count, first, stride: 0, scattered: None };
        for (index, step) in indices.iter().zip(buffer.strides()) {
            let (first, stride) = match self.lower(index)? {
                Lowered::Steps { first, stride, .. } => (first, stride),
                Lowered::Lanes(x) if x.count == 1 => (x.parts[0], 0),
                Lowered::Lanes(mut x) => {
                    if step != 1 {
                        x = self.by_part(DType::I64, [&x], |this, [part]| {
                            this.times(part, step as i64)
                        });
                    }
                    if let Some(sum) = access.scattered.take() {
                        x = self.binary(BinaryKind::Add, Mode::NONE, sum, x)?;
                    }
                    access.scattered = Some(x);
                    continue;
                }
            };
            let bytes = self.times(first, step.wrapping_mul(dtype.size()) as i64);
            access.first = self.b.ins().iadd(access.first, bytes);
            access.stride = access.stride.wrapping_add(stride.wrapping_mul(step as i64));
        }
        Ok(access)
    }

    /// The address of lane `k`, or where `mask` leaves that lane out, the one that comes with it.
    fn address(&mut self, access: &Access, k: usize, mask: Option<(&Lanes, Value)>) -> Value {
        let size = access.dtype.size() as i64;
        let mut address = self.plus(access.first, access.stride.wrapping_mul(k as i64 * size));
        if let Some(scattered) = &access.scattered {
            let index = self.lane(scattered, k);
            let bytes = self.times(index, size);
            address = self.b.ins().iadd(address, bytes);
        }
        let Some((mask, elsewhere)) = mask else { return address };
        let is_set = self.lane(mask, k);
        self.b.ins().select(is_set, address, elsewhere)
    }

    /// The lowest address of adjacent `lanes`.
    fn lowest(&mut self, access: &Access, lanes: &Range<usize>) -> Value {
        self.address(access, if access.stride > 0 { lanes.start } else { lanes.end - 1 }, None)
    }

    /// Turns a part from the order of its addresses to that of its lanes, or back.
    fn oriented(&mut self, access: &Access, part: Value) -> Value {
        let count = self.type_of(part).lane_count() as usize;
        self.pick(part, part, 16 / count, |k| if access.stride > 0 { k } else { count - 1 - k })
    }

    pub(super) fn load(&mut self, load: &TensorLoad, count: usize) -> Result<Lanes> {
        let access = self.access(&load.buffer, &load.indices, count)?;
        let mask = load.mask.as_ref().map(|mask| self.lanes(mask)).transpose()?;
        match &mask {
            // Most masks leave out only the lanes at the edge of an array.
            Some(mask) if access.is_adjacent() => {
                let is_full = self.vote(mask, true);
                self.either(is_full, false, |this, is_full| {
                    Ok(this.read(&access, (!is_full).then_some(mask)))
                })
            }
            None if access.stride == 0 && access.scattered.is_none() => {
                let scalar = self.read(&Access { count: 1, ..access }, None);
                Ok(self.spread(scalar, count))
            }
            _ => Ok(self.read(&access, mask.as_ref())),
        }
    }

    pub(super) fn read(&mut self, access: &Access, mask: Option<&Lanes>) -> Lanes {
        let (dtype, count) = (access.held(), access.count);
        let mask =
            mask.map(|mask| (mask, self.index((&raw const ZERO).expose_provenance() as i64)));
        let part = |(lanes, is_whole): (Range<usize>, bool)| {
            if !is_whole {
                return self.gather(lanes, count, |this, k| {
                    let address = this.address(access, k, mask);
                    this.read_lane(dtype, address)
                });
            }
            let address = self.lowest(access, &lanes);
            let part = self.read_part(dtype, address);
            self.oriented(access, part)
        };
        let x = Lanes { dtype, count, parts: access.parts(mask.is_some()).map(part).collect() };
        if access.dtype.is_bool() { self.is_set(&x) } else { x }
    }

    fn read_lane(&mut self, dtype: DType, address: Value) -> Value {
        let (ins, ty) = (self.b.ins(), part_type(dtype, 1));
        match dtype {
            DType::I8 => ins.sload8(ty, FLAGS, address, 0),
            DType::U8 => ins.uload8(ty, FLAGS, address, 0),
            DType::I16 => ins.sload16(ty, FLAGS, address, 0),
            DType::U16 | DType::F16 => ins.uload16(ty, FLAGS, address, 0),
            _ => ins.load(ty, FLAGS, address, 0),
        }
    }

    fn read_part(&mut self, dtype: DType, address: Value) -> Value {
        match dtype {
            DType::I8 | DType::U8 => {
                let word = self.b.ins().load(types::I32, FLAGS, address, 0);
                let word = self.b.ins().scalar_to_vector(types::I32X4, word);
                let bytes = self.reinterpret(types::I8X16, word);
                (0..2).fold(bytes, |x, _| {
                    if dtype == DType::I8 {
                        self.b.ins().swiden_low(x)
                    } else {
                        self.b.ins().uwiden_low(x)
                    }
                })
            }
            DType::I16 => self.b.ins().sload16x4(FLAGS, address, 0),
            DType::U16 | DType::F16 => self.b.ins().uload16x4(FLAGS, address, 0),
            // As bytes, or Cranelift makes the load an operand of `cmpps`, which without AVX
            // faults on an address that is not aligned.
            _ => {
                let bytes = self.b.ins().load(types::I8X16, FLAGS, address, 0);
                self.reinterpret(part_type(dtype, 2), bytes)
            }
        }
    }

    pub(super) fn store(
        &mut self,
        Store { buffer, indices, value, mask, .. }: &Store,
    ) -> Result<()> {
        check_dtype(buffer.dtype())?;
        let access = self.access(buffer, indices, value.lanes())?;
        let mask = mask.as_ref().map(|mask| self.lanes(mask)).transpose()?;
        let value = self.lanes(value).and_then(|value| self.cast(value, access.held()))?;
        match &mask {
            Some(mask) if access.is_adjacent() => {
                let is_full = self.vote(mask, true);
                self.fork(is_full, false, |this, is_full| {
                    this.write(&access, &value, (!is_full).then_some(mask));
                    Ok(None)
                })?;
            }
            _ => self.write(&access, &value, mask.as_ref()),
        }
        Ok(())
    }

    pub(super) fn write(&mut self, access: &Access, value: &Lanes, mask: Option<&Lanes>) {
        let size = access.dtype.size();
        let mask = mask.map(|mask| (mask, self.area(8)));
        for ((lanes, is_whole), &part) in access.parts(mask.is_some()).zip(&value.parts) {
            if is_whole {
                let (address, mut part) =
                    (self.lowest(access, &lanes), self.oriented(access, part));
                if size < 4 {
                    let packed = self.pick(part, part, size, |k| k % 4 * (4 / size));
                    let words = self
                        .reinterpret(if size == 1 { types::I32X4 } else { types::I64X2 }, packed);
                    part = self.b.ins().extractlane(words, 0);
                }
                self.b.ins().store(FLAGS, part, address, 0);
                continue;
            }
            for k in lanes {
                let (address, lane) = (self.address(access, k, mask), self.lane(value, k));
                match size {
                    1 => self.b.ins().istore8(FLAGS, lane, address, 0),
                    2 => self.b.ins().istore16(FLAGS, lane, address, 0),
                    _ => self.b.ins().store(FLAGS, lane, address, 0),
                };
            }
        }
    }
}
