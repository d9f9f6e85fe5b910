//! The values of the IR, which are bits in a register, as Cranelift's, which have types.

use cranelift_codegen::ir::{
    self as clif, Endianness, ExtFuncData, ExternalName, InstBuilder, MemFlagsData, Type,
    UserExternalName, types,
};

use super::Translator;
use crate::ir::*;

/// The type of a lane of `bytes`.
pub fn lane_type(bytes: u8, is_float: bool) -> Type {
    match is_float {
        true if bytes == 4 => types::F32,
        true => types::F64,
        false => Type::int_with_byte_size(bytes.into()).expect("a lane has one to eight bytes"),
    }
}

/// The vector that is full of such lanes.
pub fn vector_of(lane: Type) -> Type {
    lane.by(16 / lane.bytes()).expect("the count is a power of two")
}

pub fn type_of(unit: Unit) -> Type {
    let lane = lane_type(unit.width, unit.is_float);
    if unit.lanes == 1 { lane } else { vector_of(lane) }
}

impl Translator<'_> {
    /// The type that holds all of `value`, whatever it is used as.
    pub(super) fn whole_type(&self, value: Value) -> Type {
        match self.function.values[value] {
            ValueInfo { class: Class::Integer, .. } => types::I64,
            _ => types::I8X16,
        }
    }

    /// The low bits of `value` as a `ty`.
    pub(super) fn get(&mut self, value: Value, ty: Type) -> clif::Value {
        let own = match self.function.values[value].origin {
            Origin::Inst(_) | Origin::Parameter { .. } => {
                self.values[value].expect("a value is defined before its uses")
            }
            Origin::Splat(bits) if self.whole_type(value) == types::I64 => {
                self.b.ins().iconst(types::I64, bits as i64)
            }
            Origin::Splat(bits) if ty == types::F64 => self.b.ins().f64const(f64::from_bits(bits)),
            Origin::Splat(bits) if ty == types::F32 => {
                self.b.ins().f32const(f32::from_bits(bits as u32))
            }
            Origin::Splat(_) | Origin::Vector(_) => {
                let bytes = self.constant_bytes(value);
                let constant = self.b.func.dfg.constants.insert(bytes[..].into());
                self.b.ins().vconst(if ty.is_vector() { ty } else { vector_of(ty) }, constant)
            }
            Origin::Symbol(index) => {
                let name = UserExternalName { namespace: 0, index };
                let name = ExternalName::User(self.b.func.declare_imported_user_function(name));
                let signature = self.signature;
                let data = ExtFuncData { name, signature, colocated: false, patchable: false };
                let function = self.b.func.import_function(data);
                self.b.ins().func_addr(types::I64, function)
            }
        };
        self.retype(own, ty)
    }

    pub(super) fn constant_bytes(&self, value: Value) -> [u8; 16] {
        let byte = |at| self.function.constant_lane(value, 1, at).expect("it is a constant") as u8;
        std::array::from_fn(byte)
    }

    /// The same register as another type. A scalar float is the first lane of a vector.
    fn retype(&mut self, mut value: clif::Value, to: Type) -> clif::Value {
        let from = self.b.func.dfg.value_type(value);
        if from == to {
            return value;
        } else if from.is_int() {
            let (ins, is_wider) = (self.b.ins(), to.bits() > from.bits());
            return if is_wider { ins.uextend(to, value) } else { ins.ireduce(to, value) };
        } else if !from.is_vector() {
            value = self.b.ins().scalar_to_vector(vector_of(from), value);
        }
        let vector = if to.is_vector() { to } else { vector_of(to) };
        if self.b.func.dfg.value_type(value) != vector {
            let flags = MemFlagsData::new().with_endianness(Endianness::Little);
            value = self.b.ins().bitcast(vector, flags, value);
        }
        if to.is_vector() { value } else { self.b.ins().extractlane(value, 0) }
    }

    /// The address that `inst` names.
    pub(super) fn address(&mut self, inst: &Inst) -> clif::Value {
        let Address { base, index, scale, displacement, .. } = inst.address();
        let mut sum = match base.is_some() {
            true => self.get(base, types::I64),
            false => self.b.ins().stack_addr(types::I64, self.scratch, 0),
        };
        if index.is_some() {
            let index = self.get(index, types::I64);
            let shift = self.b.ins().iconst(types::I64, i64::from(scale.ilog2()));
            let scaled = self.b.ins().ishl(index, shift);
            sum = self.b.ins().iadd(sum, scaled);
        }
        let displacement = self.b.ins().iconst(types::I64, i64::from(displacement));
        self.b.ins().iadd(sum, displacement)
    }
}
