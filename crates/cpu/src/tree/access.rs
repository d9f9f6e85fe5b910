//! How a step touches memory, as seen from one of its loops.

use smallvec::SmallVec;
use tanjit_expr::{Buffer, PrimExpr};

use crate::optimize::Aliases;
use tanjit_loops::program::{Id, Step, Symbols};

/// An axis of an array, named in a way that holds under every shape that its memory is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ArrayAxis {
    pub(crate) stride: usize,
    pub(crate) extent: usize,
}

impl ArrayAxis {
    /// The axis of an array along which `index` is just `var`.
    pub(crate) fn of(buffer: &Buffer, index: &[PrimExpr], var: &PrimExpr) -> Option<Self> {
        let (axis, shape) = (index.iter().position(|entry| entry.same_as(var))?, buffer.shape());
        Some(Self { stride: shape[axis + 1..].iter().product(), extent: shape[axis] })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) memory: Id,
    pub(crate) writes: bool,
    /// The axis along which iteration `i` of the loop touches position `i` and no other.
    pub(crate) slot: Option<ArrayAxis>,
}

/// One access for each memory or scalar that `step` touches, seen from its loop at `level`.
pub(crate) fn accesses(
    step: &Step,
    level: usize,
    symbols: &Symbols,
    aliases: &Aliases,
) -> SmallVec<[Access; 4]> {
    let var = step.stage().and_then(|stage| stage.axes.get(level)).map(|axis| &axis.var);
    let access = |id: Id, writes: bool, index: &[PrimExpr]| {
        let var = var.filter(|_| !index.is_empty());
        let slot = var.and_then(|var| ArrayAxis::of(symbols.buffer(id), index, var));
        Access { memory: aliases.memory(id), writes, slot }
    };
    let mut all = SmallVec::<[Access; 4]>::new();
    step.uses.loads.iter().for_each(|load| all.push(access(load.array, false, load.index())));
    step.uses.whole.iter().for_each(|id| all.push(access(*id, false, &[])));
    for id in &step.defines {
        match step.stage() {
            Some(stage) => {
                stage.points.iter().for_each(|point| all.push(access(*id, true, &point.index)))
            }
            None => all.push(access(*id, true, &[])),
        }
    }
    all.sort_unstable_by_key(|access| access.memory);
    all.dedup_by(|next, kept| {
        if next.memory == kept.memory {
            kept.writes |= next.writes;
            kept.slot = kept.slot.filter(|slot| next.slot == Some(*slot));
        }
        next.memory == kept.memory
    });
    all
}
