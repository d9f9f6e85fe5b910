//! Legalization: a function of the kernel language to the IR, in one walk.
//!
//! An expression becomes [`Parts`]: as many of the target's registers as its lanes need, each
//! holding one [`Unit`]. Operations are written for one unit and applied to each part in turn, and
//! one that the target lacks is made of others that it has.

mod affine;
mod calls;
mod columns;
mod compare;
mod convert;
mod divide;
mod dot;
mod expr;
mod float;
mod fork;
mod half;
mod integer;
mod language;
mod load;
mod mask;
mod math;
mod memory;
mod parts;
mod patch;
mod scope;
mod shuffle;
mod stmt;
mod store;

use rustc_hash::{FxHashMap, FxHashSet};

use self::affine::Affine;
use self::columns::Provenance;
use self::math::Instances;
use self::parts::Parts;
use self::scope::Scope;
use self::stmt::Join;
use crate::Result;
use crate::ir::{Address, Builder, Function, Inst, Op, Unit, Value};
use crate::target::Target;

/// The IR of `function`, with only such operations as `target` has.
pub fn legalize(function: &tanjit_expr::Function, target: &dyn Target) -> Result<Function> {
    let statements = function.body.walk().count();
    let mut legalizer = Legalizer {
        b: Builder::new(4 * statements + 128, target.mask_registers() > 0),
        target,
        vector_bytes: target.vector_bytes(),
        scope: Scope::with_capacity(statements),
        buffers: FxHashMap::default(),
        provenance: Provenance::default(),
        instances: Instances::default(),
        exits: Vec::new(),
        mask_width: 4,
        never_negative_zero: FxHashSet::default(),
    };
    let base = legalizer.b.pinned(Inst::new(Op::Arguments, Unit::INDEX, []));
    let slots = Address { base, buffer: legalizer.b.new_buffer(), ..Address::default() };
    for (parameter, offset) in function.params.iter().zip((0..).step_by(8)) {
        let value = legalizer.parameter(language::parameter_dtype(parameter)?, slots.plus(offset));
        legalizer.declare(parameter, Lowered::Parts(value));
    }
    if legalizer.body(&function.body)? {
        let zero = legalizer.b.integer(0);
        legalizer.b.effect(Inst::new(Op::Return, Unit::INDEX, [zero]));
    }
    Ok(legalizer.b.finish())
}

/// What an expression has become.
#[derive(Clone)]
enum Lowered {
    Parts(Parts),
    /// An i64 that is left as a formula, since an address may absorb it.
    Affine(Affine),
}

struct Legalizer<'a> {
    b: Builder,
    target: &'a dyn Target,
    vector_bytes: usize,
    scope: Scope,
    /// The IR's number for each buffer, by id.
    buffers: FxHashMap<u64, u32>,
    provenance: Provenance,
    instances: Instances,
    /// Where `Break` leads from each open `Loop`.
    exits: Vec<Join>,
    /// The width of the latest floats: the best guess for a mask that has no width of its own.
    mask_width: u8,
    /// Sums that are known not to be -0 in any lane of a unit.
    never_negative_zero: FxHashSet<(Value, Unit)>,
}

impl Legalizer<'_> {
    fn has_mask_registers(&self) -> bool {
        self.target.mask_registers() > 0
    }
}
