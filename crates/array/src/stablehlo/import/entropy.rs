//! The `entropy` primitive: a new random key each time that control reaches it.

use std::hash::{BuildHasher, RandomState};

use tanjit_core::{ArrayType, EvalRule, Primitive, Result, Rules, Type, Types, Value, Values};
use tanjit_core::{bind_one, operands};
use tanjit_loops::{Builder, Lowering, Tensor, Tensors};
use tanjit_math::{DType, Scalar};
use tanjit_runtime::{Library, LibraryCall};

use crate::Array;
use crate::stablehlo::{Attribute, Attributes, Emitter, Ssa, StableHloRule};

/// A key for [`random`](crate::random). Drawing it is an effect, so no pass merges two draws, moves
/// one out of a loop or computes it ahead of time.
pub(super) fn fresh_key() -> Result<Array> {
    bind_one(Entropy, []).map(Array::from_value)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Entropy;

fn draw() -> [u8; 8] {
    // Each `RandomState` has new keys. A forked child has the same ones, but another id.
    RandomState::new().hash_one(std::process::id()).to_ne_bytes()
}

impl Primitive for Entropy {
    fn name(&self) -> &str {
        "entropy"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        let [] = operands(inputs)?;
        Ok([ArrayType::new(DType::U32, &[2]).into()].into())
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules.offer::<dyn EvalRule>(self).offer::<dyn Lowering>(self);
        rules.offer::<dyn StableHloRule>(self);
    }

    fn has_effect(&self) -> bool {
        true
    }

    fn runs_on_host(&self) -> bool {
        false
    }
}

impl EvalRule for Entropy {
    fn eval(&self, _: &[Value], _: &[Type]) -> Result<Values> {
        Ok([Array::from_bytes(DType::U32, &[2], &draw())?.into_value()][..].into())
    }
}

impl Lowering for Entropy {
    fn lower(&self, b: &mut Builder, _: &[Tensor], outputs: &[&ArrayType]) -> Result<Tensors> {
        b.effect(Self, &[], outputs)
    }
}

impl Library for Entropy {
    fn name(&self) -> &str {
        "entropy"
    }

    fn call(&self, call: LibraryCall<'_, '_>) -> Result<()> {
        call.outputs[0].copy_from_slice(&draw());
        Ok(())
    }
}

impl StableHloRule for Entropy {
    fn name(&self) -> &str {
        "stablehlo.rng"
    }

    fn emit(&self, e: &mut Emitter, _: &[Ssa], outputs: &[Type]) -> Result<Vec<Ssa>> {
        let (low, high) = (e.constant(Scalar::from(0u32))?, e.constant(Scalar::from(u32::MAX))?);
        let shape = e.constant_array(Array::from([2i64]).value())?;
        let uniform = Attribute::Enum { kind: "rng_distribution", case: "UNIFORM" };
        let attributes = Attributes::default().with("rng_distribution", uniform);
        e.op("stablehlo.rng", &[low, high, shape], attributes, outputs)
    }
}
