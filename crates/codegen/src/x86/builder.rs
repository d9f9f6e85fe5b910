//! Appends instructions to a function, sharing equal ones and lifting invariant ones out of loops.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ir::*;
use super::opcode::{COMMUTES, Condition, Opcode};
use super::opcodes::LEA;

/// The body of a function, of a loop or of one arm of a branch.
struct Scope {
    id: u32,
    is_loop: bool,
    /// Its instructions so far. Those of an inner scope join them when that one closes, so an
    /// instruction that is added meanwhile comes before the inner scope.
    order: Vec<u32>,
}

pub struct Builder {
    pub function: Function,
    open: Vec<Scope>,
    /// The place of each scope in `open`, or `CLOSED`.
    depths: Vec<u32>,
    /// The latest instruction with each hash.
    known: FxHashMap<u32, u32>,
    splats: FxHashMap<(u64, u8, u8), Value>,
    vectors: FxHashMap<([u8; 64], u8), Value>,
    /// Loads before this instruction may no longer give what they gave.
    fresh_memory: u32,
}

const CLOSED: u32 = u32::MAX;

impl Builder {
    /// A builder with room for `expected` instructions.
    pub fn new(expected: usize) -> Self {
        let none = ValueInfo {
            origin: Origin::Splat(0),
            class: Class::Flags,
            bytes: 0,
            scope: 0,
            family: 0,
        };
        let mut values = Vec::with_capacity(expected);
        values.push(none);
        Self {
            function: Function {
                insts: Vec::with_capacity(expected),
                values: PerValue(values),
                labels: Vec::new(),
                vectors: Vec::new(),
                routines: Vec::new(),
                families: 1,
                scratch_bytes: 0,
            },
            open: vec![Scope { id: 0, is_loop: false, order: Vec::new() }],
            depths: vec![0],
            known: FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher),
            splats: FxHashMap::default(),
            vectors: FxHashMap::default(),
            fresh_memory: 0,
        }
    }

    /// The function, and the order of its instructions.
    pub fn finish(mut self) -> (Function, Vec<u32>) {
        (self.function, self.open.swap_remove(0).order)
    }

    pub fn info(&self, value: Value) -> &ValueInfo {
        &self.function.values[value]
    }

    /// How many scopes enclose the definition of `value`.
    pub fn depth(&self, value: Value) -> u32 {
        self.depths[self.info(value).scope as usize]
    }

    /// Whether `value` is defined in the innermost open scope.
    pub fn is_local(&self, value: Value) -> bool {
        self.depth(value) as usize == self.open.len() - 1
    }

    /// The instruction that defines `value`.
    pub fn definition(&self, value: Value) -> Option<&Inst> {
        match self.info(value).origin {
            Origin::Inst(index) => Some(&self.function.insts[index as usize]),
            _ => None,
        }
    }

    fn value(&mut self, origin: Origin, class: Class, bytes: u8, scope: u32) -> Value {
        let values = &mut self.function.values.0;
        values.push(ValueInfo { origin, class, bytes, scope, family: 0 });
        Value(values.len() as u32 - 1)
    }

    /// The constant that repeats `bits`.
    pub fn splat(&mut self, class: Class, bytes: u8, bits: u64) -> Value {
        let key = (bits, class as u8, bytes);
        if let Some(&value) = self.splats.get(&key) {
            return value;
        }
        let value = self.value(Origin::Splat(bits), class, bytes, 0);
        self.splats.insert(key, value);
        value
    }

    pub fn integer(&mut self, value: i64) -> Value {
        self.splat(Class::Integer, 8, value as u64)
    }

    /// The constant vector of `len` bytes whose lanes of `width` bytes are given by `lane`.
    pub fn vector(&mut self, len: u8, width: u8, lane: impl Fn(usize) -> u64) -> Value {
        let mut data = [0; 64];
        let used = &mut data[..usize::from(len)];
        for (index, bytes) in used.chunks_exact_mut(usize::from(width)).enumerate() {
            bytes.copy_from_slice(&lane(index).to_le_bytes()[..usize::from(width)]);
        }
        let (words, _) = used.as_chunks::<8>();
        if words.iter().all(|word| *word == words[0]) {
            return self.splat(Class::Vector, len, u64::from_le_bytes(words[0]));
        }
        if let Some(&value) = self.vectors.get(&(data, len)) {
            return value;
        }
        let origin = Origin::Vector(self.function.vectors.len() as u32);
        self.function.vectors.push(data);
        let value = self.value(origin, Class::Vector, len, 0);
        self.vectors.insert((data, len), value);
        value
    }

    /// The eight bytes that `value` repeats, if it is such a constant.
    pub fn splat_bits(&self, value: Value) -> Option<u64> {
        match self.info(value).origin {
            Origin::Splat(bits) => Some(bits),
            _ => None,
        }
    }

    /// A lane of `value`, if that is constant.
    pub fn constant_lane(&self, value: Value, width: u8, lane: usize) -> Option<u64> {
        let offset = lane * usize::from(width);
        let word = match self.info(value).origin {
            Origin::Splat(bits) => bits,
            Origin::Vector(index) => {
                u64::from_le_bytes(self.function.vectors[index as usize].as_chunks().0[offset / 8])
            }
            _ => return None,
        };
        Some(word >> (offset % 8 * 8) & u64::MAX >> (64 - 8 * width))
    }

    /// The result of an instruction that has no effect.
    pub fn pure(&mut self, mut inst: Inst) -> Value {
        if inst.opcode.has(COMMUTES) && inst.access == Access::Value {
            let other = inst.interchangeable()[0];
            if inst[other] > inst[Field::Rm] {
                inst.swap(other, Field::Rm);
            }
        }
        let reads_memory = inst.access != Access::Value && inst.opcode != LEA;
        let hash = hash(&inst);
        if let Some(index) = self.known.insert(hash, self.function.insts.len() as u32) {
            let earlier = &self.function.insts[index as usize];
            if *earlier == (Inst { output: earlier.output, ..inst })
                && self.depth(earlier.output) != CLOSED
                && (!reads_memory || index >= self.fresh_memory)
            {
                self.known.insert(hash, index);
                return earlier.output;
            }
        }
        let depth = if reads_memory { self.open.len() - 1 } else { self.lifted_depth(&inst) };
        self.define(inst, depth)
    }

    /// The scope just outside the outermost loop in which no input of `inst` changes.
    fn lifted_depth(&self, inst: &Inst) -> usize {
        let inputs = inst.inputs.iter().filter(|value| value.is_some());
        let needed = inputs.map(|&value| self.depth(value) as usize).max().unwrap_or(0);
        let inner = &self.open[needed + 1..];
        needed + inner.iter().position(|scope| scope.is_loop).unwrap_or(inner.len())
    }

    /// The result of an instruction that must stand right here: a comparison or a call.
    pub fn pinned(&mut self, inst: Inst) -> Value {
        if inst.op == Op::Call {
            self.fresh_memory = self.function.insts.len() as u32;
        }
        self.define(inst, self.open.len() - 1)
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, inst: Inst) {
        self.append(inst, self.open.len() - 1);
        if !matches!(inst.op, Op::Branch(_) | Op::Jump | Op::Bind) {
            self.fresh_memory = self.function.insts.len() as u32;
        }
    }

    fn define(&mut self, inst: Inst, depth: usize) -> Value {
        let class = inst.opcode.class;
        let bytes = if class == Class::Vector { inst.len.max(8) } else { 8 };
        let origin = Origin::Inst(self.function.insts.len() as u32);
        let output = self.value(origin, class, bytes, self.open[depth].id);
        self.append(Inst { output, ..inst }, depth);
        output
    }

    fn append(&mut self, inst: Inst, depth: usize) {
        self.open[depth].order.push(self.function.insts.len() as u32);
        self.function.insts.push(inst);
    }

    /// `opcode` on one input.
    pub fn unary(&mut self, opcode: Opcode, len: u8, a: Value) -> Value {
        self.unary_imm(opcode, len, a, 0)
    }

    /// `opcode` on one input and an immediate. An instruction that writes `rm` without reading
    /// it takes its input in `reg`.
    pub fn unary_imm(&mut self, opcode: Opcode, len: u8, a: Value, immediate: i32) -> Value {
        let extracts = opcode.output == Field::Rm && !opcode.has(super::opcode::SIZED);
        let field = if extracts { Field::Reg } else { Field::Rm };
        self.pure(Inst::new(opcode, len).input(field, a).imm(immediate))
    }

    /// A VEX or EVEX `opcode` on two inputs.
    pub fn binary(&mut self, opcode: Opcode, len: u8, a: Value, b: Value) -> Value {
        self.binary_imm(opcode, len, a, b, 0)
    }

    pub fn binary_imm(&mut self, opcode: Opcode, len: u8, a: Value, b: Value, imm: i32) -> Value {
        self.pure(Inst::new(opcode, len).vvvv(a).rm(b).imm(imm))
    }

    pub fn reserve_scratch(&mut self, bytes: u32) {
        self.function.scratch_bytes = self.function.scratch_bytes.max(bytes);
    }

    pub fn open_scope(&mut self, is_loop: bool) {
        let id = self.depths.len() as u32;
        self.depths.push(self.open.len() as u32);
        self.open.push(Scope { id, is_loop, order: Vec::new() });
    }

    pub fn close_scope(&mut self) {
        let scope = self.open.pop().expect("a scope is open");
        self.depths[scope.id as usize] = CLOSED;
        self.open.last_mut().expect("the function's scope stays open").order.extend(scope.order);
    }

    pub fn label(&mut self) -> usize {
        self.function.labels.push(Label::default());
        self.function.labels.len() - 1
    }

    /// The first of `count` new families.
    pub fn families(&mut self, count: usize) -> u32 {
        self.function.families += count as u32;
        self.function.families - count as u32
    }

    /// Adds a parameter to `label`, defined in the current scope.
    pub fn parameter(&mut self, label: usize, class: Class, bytes: u8, family: u32) -> Value {
        let index = self.function.labels[label].parameters.len() as u32;
        let origin = Origin::Parameter { label: label as u32, index };
        let value = self.value(origin, class, bytes, self.open[self.open.len() - 1].id);
        self.function.values[value].family = family;
        self.function.labels[label].parameters.push(value);
        value
    }

    /// Defines the results of the counted loop at `label` in the current scope.
    pub fn results(&mut self, label: usize) -> Values {
        let scope = self.open[self.open.len() - 1].id;
        let mut results = self.function.labels[label].parameters.clone();
        for result in &mut results {
            let values = &mut self.function.values;
            values.0.push(ValueInfo { scope, ..values[*result] });
            *result = Value(values.0.len() as u32 - 1);
        }
        self.function.labels[label].results.clone_from(&results);
        results
    }

    /// Appends a `Jump`, an `Enter` or a `Repeat`.
    pub fn edge(&mut self, op: Op, label: usize, arguments: Values) {
        let edges = &mut self.function.labels[label].edges;
        let displacement = edges.len() as i32;
        edges.push(arguments);
        self.effect(Inst { displacement, ..Inst::special(op).imm(label as i32) });
    }

    pub fn branch(&mut self, condition: Condition, flags: Value, label: usize) {
        self.effect(Inst::special(Op::Branch(condition)).extra(flags).imm(label as i32));
    }

    pub fn bind(&mut self, label: usize) {
        self.effect(Inst::special(Op::Bind).imm(label as i32));
    }
}

fn hash(inst: &Inst) -> u32 {
    let pair = |a: Value, b: Value| u64::from(a.0) << 32 | u64::from(b.0);
    let [reg, vvvv, rm, extra, mask, base, index] = inst.inputs;
    let Opcode { byte, digit, prefix, flags, .. } = inst.opcode;
    let kind = u32::from_le_bytes([byte, digit << 2 | prefix as u8, inst.len, inst.scale]);
    FxBuildHasher.hash_one((
        pair(reg, vvvv),
        pair(rm, extra),
        pair(base, index),
        pair(mask, Value(kind)),
        pair(
            Value(inst.displacement as u32),
            Value(inst.immediate as u32 ^ u32::from(flags) << 16),
        ),
    )) as u32
}
