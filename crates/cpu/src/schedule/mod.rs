//! Arranges the stages of a block into a tree of loops.

mod access;
mod axes;
mod collapse;
mod fuse;
mod groups;

use std::ops::Range;

pub(crate) use self::access::{Slot, accesses};
pub(crate) use self::axes::order_axes;
use crate::optimize::Aliases;
use tanjit_loops::program::{Stage, Step, Symbols};

/// A long sum of floats is added in runs of this many terms in each lane.
pub(crate) const RUN_TERMS: usize = 128;

/// What runs at one level of a loop nest.
pub(crate) enum Item {
    /// The step of this number, all of whose axes are loops around it.
    Step(usize),
    Loop(Nest),
}

/// One loop that several stages share.
pub(crate) struct Nest {
    /// The positions of the members' axes that it runs over; several if loops were collapsed.
    pub(crate) levels: Range<usize>,
    /// The numbers of the steps inside, in program order.
    pub(crate) members: Vec<usize>,
    pub(crate) is_vectorized: bool,
    pub(crate) is_ordered: bool,
    pub(crate) items: Vec<Item>,
}

impl Item {
    pub(crate) fn members(&self) -> &[usize] {
        match self {
            Self::Step(number) => std::slice::from_ref(number),
            Self::Loop(nest) => &nest.members,
        }
    }
}

/// A block, with what it takes to understand its steps.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) steps: &'a [Step],
    pub(crate) symbols: &'a Symbols,
    pub(crate) aliases: &'a Aliases,
}

impl<'a> Scope<'a> {
    /// The stage of a step that is in a loop.
    pub(crate) fn stage(self, member: usize) -> &'a Stage {
        self.steps[member].stage().expect("only stages have axes")
    }

    pub(crate) fn extents(self, nest: &Nest) -> impl Iterator<Item = usize> + Clone {
        self.stage(nest.members[0]).axes[nest.levels.clone()].iter().map(|axis| axis.extent)
    }

    /// The whole block as items in the order they run.
    pub(crate) fn schedule(self) -> Vec<Item> {
        self.fuse(&(0..self.steps.len()).collect::<Vec<_>>(), 0)
    }
}
