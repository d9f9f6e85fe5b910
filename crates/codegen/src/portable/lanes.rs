//! How the lanes of a value are held in registers, and how they move between them.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value, types,
};
use smallvec::{SmallVec, smallvec};
use tanjit_expr::DType;

use super::Translator;

pub type Values = SmallVec<[Value; 4]>;

/// A scalar in one value, or a vector in 128-bit values whose spare lanes hold anything.
///
/// Integers narrower than 32 bits are extended to that by their signedness, and so are the bits of
/// an f16, with zeros. A scalar bool is a byte that is 0 or 1. In a vector, a bool has all its 32 or
/// 64 bits equal.
#[derive(Clone)]
pub struct Lanes {
    pub dtype: DType,
    pub count: usize,
    pub parts: Values,
}

impl Lanes {
    pub fn scalar(dtype: DType, value: Value) -> Self {
        Self { dtype, count: 1, parts: smallvec![value] }
    }

    /// The same registers as another dtype.
    pub fn relabelled(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }
}

/// The type of each value that holds `count` lanes of `dtype`.
pub fn part_type(dtype: DType, count: usize) -> Type {
    let lane = match dtype {
        DType::Bool if count == 1 => types::I8,
        DType::F32 => types::F32,
        DType::F64 => types::F64,
        DType::I64 | DType::U64 => types::I64,
        _ => types::I32,
    };
    if count == 1 { lane } else { vector_of(lane) }
}

pub fn vector_of(lane: Type) -> Type {
    lane.by(128 / lane.bits()).expect("every lane type has a vector of 128 bits")
}

impl Translator<'_> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.b.func.dfg.value_type(value)
    }

    /// The number of lanes in each part of `x`.
    pub(super) fn per_part(&self, x: &Lanes) -> usize {
        self.type_of(x.parts[0]).lane_count() as usize
    }

    pub(super) fn index(&mut self, value: i64) -> Value {
        self.b.ins().iconst(types::I64, value)
    }

    /// A value with the low bits of `bits` in each lane.
    pub(super) fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let lane = match ty.lane_type() {
            types::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.b.ins().f64const(Ieee64::with_bits(bits as u64)),
            int => self.b.ins().iconst(int, bits & (u64::MAX >> (64 - int.bits())) as i64),
        };
        if ty.is_vector() { self.b.ins().splat(ty, lane) } else { lane }
    }

    /// A [`constant`](Self::constant) of the type of `value`.
    pub(super) fn like(&mut self, value: Value, bits: i64) -> Value {
        self.constant(self.type_of(value), bits)
    }

    /// A vector of integers that has `lane(k)` in lane `k`.
    pub(super) fn series(&mut self, ty: Type, lane: impl Fn(usize) -> i64) -> Value {
        let width = ty.lane_type().bytes() as usize;
        let bytes = Vec::from_iter((0..16).map(|at| lane(at / width).to_le_bytes()[at % width]));
        let constant = self.b.func.dfg.constants.insert(bytes.into());
        self.b.ins().vconst(ty, constant)
    }

    fn definition(&self, value: Value) -> Option<InstructionData> {
        self.b.func.dfg.value_def(value).inst().map(|inst| self.b.func.dfg.insts[inst])
    }

    /// The scalar in every lane of `value`, if it is known to have only one.
    pub(super) fn uniform(&self, value: Value) -> Option<Value> {
        match self.definition(value) {
            Some(InstructionData::Unary { opcode: Opcode::Splat, arg }) => Some(arg),
            _ => (!self.type_of(value).is_vector()).then_some(value),
        }
    }

    /// The integer in every lane of `value`, extended by its sign, if it is a constant.
    pub(super) fn known(&self, value: Value) -> Option<i64> {
        let spare = 64 - self.type_of(value).lane_bits();
        match self.definition(self.uniform(value)?)? {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => {
                Some(imm.bits() << spare >> spare)
            }
            _ => None,
        }
    }

    pub(super) fn reinterpret(&mut self, ty: Type, value: Value) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.b.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// `a` in the lanes where `mask`, which is as wide, is set, and `b` in the others.
    pub(super) fn choose(&mut self, mask: Value, a: Value, b: Value) -> Value {
        if !self.type_of(mask).is_vector() {
            return self.b.ins().select(mask, a, b);
        }
        let mask = self.reinterpret(self.type_of(a), mask);
        self.b.ins().bitselect(mask, a, b)
    }

    /// Applies `f` to the parts of operands that are held alike.
    pub(super) fn by_part<const N: usize>(
        &mut self,
        dtype: DType,
        operands: [&Lanes; N],
        mut f: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Lanes {
        let parts = (0..operands[0].parts.len()).map(|k| f(self, operands.map(|x| x.parts[k])));
        Lanes { dtype, count: operands[0].count, parts: parts.collect() }
    }

    /// Applies `f` to each lane of the operands as scalars.
    pub(super) fn by_lane<const N: usize>(
        &mut self,
        dtype: DType,
        operands: [&Lanes; N],
        mut f: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Lanes {
        let count = operands[0].count;
        let per_part = part_type(dtype, count).lane_count() as usize;
        let part = |first: usize| {
            self.gather(first..count.min(first + per_part), count, |this, k| {
                let lanes = operands.map(|x| this.lane(x, k));
                f(this, lanes)
            })
        };
        Lanes { dtype, count, parts: (0..count).step_by(per_part).map(part).collect() }
    }

    /// The part, of a value of `count` lanes, that holds these of its lanes.
    pub(super) fn gather(
        &mut self,
        lanes: std::ops::Range<usize>,
        count: usize,
        mut lane: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let first = lane(self, lanes.start);
        if count == 1 {
            return first;
        }
        let ty = vector_of(self.type_of(first));
        let vector = self.b.ins().scalar_to_vector(ty, first);
        lanes.zip(0..).skip(1).fold(vector, |vector, (k, place)| {
            let value = lane(self, k);
            self.b.ins().insertlane(vector, value, place)
        })
    }

    /// Lane `k` as a scalar. That of a bool is 0 or not, at any width.
    pub(super) fn lane(&mut self, x: &Lanes, k: usize) -> Value {
        let per_part = self.per_part(x);
        let part = x.parts[k / per_part];
        self.uniform(part).unwrap_or_else(|| self.b.ins().extractlane(part, (k % per_part) as u8))
    }

    /// `x` in `count` lanes, if it is a scalar.
    pub(super) fn spread(&mut self, x: Lanes, count: usize) -> Lanes {
        if x.count == count {
            return x;
        }
        let (ty, mut lane) = (part_type(x.dtype, count), x.parts[0]);
        if x.dtype.is_bool() {
            lane = self.b.ins().bmask(types::I32, lane);
        }
        let part = self.b.ins().splat(ty, lane);
        Lanes { count, parts: smallvec![part; count.div_ceil(ty.lane_count() as usize)], ..x }
    }

    /// A vector of the type of `a`, whose lane `k` of `width` bytes is lane `from(k)` of `a` and
    /// `b` together.
    pub(super) fn pick(
        &mut self,
        a: Value,
        b: Value,
        width: usize,
        from: impl Fn(usize) -> usize,
    ) -> Value {
        let bytes = Vec::from_iter((0..16).map(|at| (from(at / width) * width + at % width) as u8));
        if bytes.iter().copied().eq(0..16) {
            return a;
        }
        let (ty, order) = (self.type_of(a), self.b.func.dfg.immediates.push(bytes.into()));
        let [a, b] = [a, b].map(|value| self.reinterpret(types::I8X16, value));
        let picked = self.b.ins().shuffle(a, b, order);
        self.reinterpret(ty, picked)
    }

    /// The lanes at `indices` of `vectors` end to end.
    pub(super) fn shuffle(&mut self, vectors: Vec<Lanes>, indices: &[usize]) -> Lanes {
        let (dtype, count) = (vectors[0].dtype, indices.len());
        let per_part = part_type(dtype, 2).lane_count() as usize;
        let mut sources = Vec::new();
        for x in vectors {
            let (lanes, x) = (x.count, self.usual(x));
            let x = self.spread(x, lanes.max(2));
            sources.extend((0..lanes).map(|k| (x.parts[k / per_part], k % per_part)));
        }
        if let [index] = *indices {
            let (part, k) = sources[index];
            let lane = self.lane(&Lanes { dtype, count: per_part, parts: smallvec![part] }, k);
            return if dtype.is_bool() {
                self.is_set(&Lanes::scalar(DType::I32, lane))
            } else {
                Lanes::scalar(dtype, lane)
            };
        }
        let part = |indices: &[usize]| {
            let mut wanted = Vec::from_iter(indices.iter().map(|&index| sources[index]));
            // Each round merges one more source into the first.
            loop {
                let first = wanted[0].0;
                let second = wanted.iter().map(|(part, _)| *part).find(|&part| part != first);
                let merged = self.pick(first, second.unwrap_or(first), 16 / per_part, |k| {
                    match wanted.get(k) {
                        Some(&(part, lane)) if part == first => lane,
                        Some(&(part, lane)) if Some(part) == second => per_part + lane,
                        _ => k,
                    }
                });
                for (k, source) in wanted.iter_mut().enumerate() {
                    if source.0 == first || Some(source.0) == second {
                        *source = (merged, k);
                    }
                }
                if wanted.iter().all(|(part, _)| *part == merged) {
                    break merged;
                }
            }
        };
        Lanes { dtype, count, parts: indices.chunks(per_part).map(part).collect() }
    }

    /// Integers or masks in lanes of `bits`, cut or extended.
    pub(super) fn resize(&mut self, x: Lanes, bits: u32) -> Lanes {
        let (from, is_signed) =
            (self.type_of(x.parts[0]), x.dtype.is_signed_int() || x.dtype.is_bool());
        let parts = match (from, bits) {
            (types::I32, 64) if is_signed => {
                smallvec![self.b.ins().sextend(types::I64, x.parts[0])]
            }
            (types::I32, 64) => smallvec![self.b.ins().uextend(types::I64, x.parts[0])],
            (types::I64, 32) => smallvec![self.b.ins().ireduce(types::I32, x.parts[0])],
            (types::I32X4, 64) => {
                let half = |k: usize| match (self.b.ins(), x.parts[k / 2], k % 2, is_signed) {
                    (ins, part, 0, true) => ins.swiden_low(part),
                    (ins, part, _, true) => ins.swiden_high(part),
                    (ins, part, 0, false) => ins.uwiden_low(part),
                    (ins, part, _, false) => ins.uwiden_high(part),
                };
                (0..x.count.div_ceil(2)).map(half).collect()
            }
            (types::I64X2, 32) => {
                let joined = |pair: &[Value]| {
                    let lows = self.pick(pair[0], pair[pair.len() - 1], 4, |k| 2 * k);
                    self.reinterpret(types::I32X4, lows)
                };
                x.parts.chunks(2).map(joined).collect()
            }
            _ => return x,
        };
        Lanes { parts, ..x }
    }

    /// `x` with the [`part_type`] of its dtype, which a mask may lack.
    pub(super) fn usual(&mut self, x: Lanes) -> Lanes {
        if x.dtype.is_bool() { self.resize(x, 32) } else { x }
    }

    /// `mask` with lanes as wide as those of `x`.
    pub(super) fn mask_for(&mut self, mask: Lanes, x: &Lanes) -> Lanes {
        self.resize(mask, self.type_of(x.parts[0]).lane_bits())
    }
}
