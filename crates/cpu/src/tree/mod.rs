//! Arranges the stages of a block into a tree of loops, and decides how each loop runs.

mod access;
mod collapse;
mod fuse;
mod groups;
mod partition;
mod print;
mod runs;
mod tasks;
mod verify;
mod width;

use std::ops::Range;

use tanjit_expr::{ForKind, Result};
use tanjit_loops::program::{Stage, Step, Symbols};

pub(crate) use self::access::{ArrayAxis, accesses};
pub(crate) use self::partition::{Facts, Part};
pub(crate) use self::runs::{POLL_WORK, Runs};
pub(crate) use self::tasks::MIN_TASKS;
use crate::optimize::Aliases;
use crate::target::Target;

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
    pub(crate) kind: ForKind,
    /// How many of its iterations a task has, if threads share them.
    pub(crate) task_length: Option<usize>,
    pub(crate) runs: Runs,
    /// The parts that it is partitioned into, if it is.
    pub(crate) parts: Option<Vec<Part>>,
}

impl Item {
    pub(crate) fn members(&self) -> &[usize] {
        match self {
            Self::Step(number) => std::slice::from_ref(number),
            Self::Loop(nest) => &nest.members,
        }
    }
}

impl Nest {
    pub(crate) fn is_innermost(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Step(_)))
    }

    /// This loop, and each that is alone in the one before it.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::successors(Some(self), |nest| match &nest.items[..] {
            [Item::Loop(inner)] => Some(inner),
            _ => None,
        })
    }
}

/// A block, with what it takes to understand its steps.
#[derive(Clone, Copy)]
pub(crate) struct BlockView<'a> {
    pub(crate) steps: &'a [Step],
    pub(crate) symbols: &'a Symbols,
    pub(crate) aliases: &'a Aliases,
    pub(crate) target: &'a Target,
}

impl<'a> BlockView<'a> {
    /// The stage of a step that is in a loop.
    pub(crate) fn stage(self, member: usize) -> &'a Stage {
        self.steps[member].stage().expect("only stages have axes")
    }

    pub(crate) fn members(self, nest: &Nest) -> impl Iterator<Item = &'a Step> + Clone {
        nest.members.iter().map(move |member| &self.steps[*member])
    }

    pub(crate) fn trips(self, nest: &Nest) -> usize {
        self.stage(nest.members[0]).axes[nest.levels.clone()]
            .iter()
            .map(|axis| axis.extent)
            .product()
    }

    /// An estimate of the vector instructions in all runs of a loop.
    pub(crate) fn work(self, nest: &Nest) -> usize {
        self.members(nest).map(Step::work).fold(0, usize::saturating_add)
    }

    /// The whole block as items in the order they run.
    pub(crate) fn tree(self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in self.fuse(&Vec::from_iter(0..self.steps.len()), 0) {
            match item {
                Item::Loop(nest) => self.kernels(nest, &mut items),
                step => items.push(step),
            }
        }
        self.refine(&mut items, 0)?;
        debug_assert_eq!(self.verify(&items), Ok(()));
        Ok(items)
    }

    /// Decides the rest for each loop. `lanes` has a bit for each enclosing axis that is vectorized.
    fn refine(self, items: &mut [Item], lanes: u64) -> Result<()> {
        for item in items {
            let Item::Loop(nest) = item else { continue };
            nest.kind = self.kind(nest);
            nest.runs = self.runs(nest, lanes != 0);
            nest.parts = self.partition(nest, lanes)?;
            let own = nest.levels.clone().filter(|_| nest.is_vectorized).map(|level| 1 << level);
            let lanes = lanes | own.sum::<u64>();
            self.refine(&mut nest.items, lanes)?;
        }
        Ok(())
    }
}
