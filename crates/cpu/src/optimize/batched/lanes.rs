//! Finds the axis of each array along which a loop's lanes lie, and so proves that they never meet.

use rustc_hash::FxHashMap;
use tanjit_expr::PrimExpr;

use super::idle::stopping_steps;
use tanjit_loops::program::{
    Action, Block, Id, Loop, Role, Stage, StageKind, Step, Symbols, Trips,
};
use tanjit_loops::uses::Load;

/// A lane's share of an array is short up to this many elements.
const SHORT: usize = 32;
/// The most elements in a lane's share of a carry, for a tile to stay in the cache.
const LONGEST: usize = 512;

pub(super) struct Lanes {
    pub(super) count: usize,
    /// How many make a tile.
    pub(super) tile: usize,
    /// The axis of each array of the loop that has a part for each lane. The others are the same
    /// for all lanes, and each tile computes them again.
    pub(super) axes: FxHashMap<Id, usize>,
    /// The same for the results, which tiles write to.
    pub(super) results: FxHashMap<Id, usize>,
    /// Whether each lane has so little to do that vectors should run across lanes.
    pub(super) are_thin: bool,
    /// The work of an iteration for all lanes together, and what each tile must repeat.
    own_work: usize,
    shared_work: usize,
}

impl Lanes {
    /// The lanes of a loop whose carries `fillers` fill, unless they may meet.
    pub(super) fn find(
        [count, tile]: [usize; 2],
        fillers: &[&Step],
        looped: &Loop,
        symbols: &Symbols,
    ) -> Option<Self> {
        let (axes, results) = Default::default();
        let mut lanes =
            Self { count, tile, axes, results, are_thin: true, own_work: 0, shared_work: 0 };
        fillers.iter().try_for_each(|step| lanes.step(step, symbols))?;
        let is_small = |step: &&Step| symbols.size(step.defines[0]) / count <= LONGEST;
        fillers.iter().all(is_small).then_some(())?;
        lanes.repeat(looped, symbols).map(|()| lanes)
    }

    pub(super) fn pay(&self) -> bool {
        self.shared_work <= self.own_work.saturating_mul(self.tile) / self.count / 2
    }

    /// The variable of a stage that runs over the lanes.
    pub(super) fn variable<'a>(&self, step: &'a Step) -> Option<&'a PrimExpr> {
        let (array, index) = (step.defines.first()?, &step.stage()?.points[0].index);
        let written = self.axes.get(array).or(self.results.get(array)).map(|axis| &index[*axis]);
        let read = |load: &'a Load| Some(&load.index()[*self.axes.get(&load.array)?]);
        written.or_else(|| step.uses.loads.iter().find_map(read))
    }

    /// A shape or an index for a tile of an array, with `lane` for its entry at `axis`.
    pub(super) fn arrange<T: Clone>(&self, entries: &[T], axis: usize, lane: T) -> Vec<T> {
        let mut entries = entries.to_vec();
        entries[axis] = lane;
        if self.are_thin {
            entries[axis..].rotate_left(1);
        }
        entries
    }

    fn block(&mut self, block: &Block, symbols: &Symbols) -> Option<()> {
        block.iter().try_for_each(|step| self.step(step, symbols))
    }

    fn step(&mut self, step: &Step, symbols: &Symbols) -> Option<()> {
        match &step.action {
            Action::Stage(stage) => self.stage(step, stage, symbols),
            Action::Bind(..) => {
                self.shared_work += step.work();
                step.uses.ids().all(|id| !self.axes.contains_key(&id)).then_some(())
            }
            Action::Loop(looped) => self.repeat(looped, symbols),
            Action::Switch(switch) => {
                switch.branches.iter().try_for_each(|branch| self.block(&branch.block, symbols))?;
                switch.arrays.iter().enumerate().try_for_each(|(number, result)| {
                    self.inherit(*result, switch.branches[0].arrays[number]);
                    switch.branches.iter().try_for_each(|b| self.agree(*result, b.arrays[number]))
                })
            }
            Action::Yield => Some(()),
            Action::Library(_) => None,
        }
    }

    fn repeat(&mut self, looped: &Loop, symbols: &Symbols) -> Option<()> {
        for carry in &looped.arrays {
            // Nothing fills an array that collects a row in each iteration.
            if symbols.values[carry.first].is_undefined {
                let rows = &symbols.buffer(carry.first).shape()[1..];
                let axis = rows.iter().position(|extent| *extent == self.count);
                self.axes.extend(axis.map(|axis| (carry.first, axis + 1)));
            }
            self.inherit(carry.current, carry.first);
            self.inherit(carry.last, carry.first);
        }
        let stopping = match &looped.trips {
            Trips::While(condition) => stopping_steps(looped, condition, self, symbols),
            _ => None,
        };
        for (position, step) in looped.test.iter().enumerate() {
            if !stopping.is_some_and(|steps| steps.contains(&position)) {
                self.step(step, symbols)?;
            }
        }
        self.block(&looped.body, symbols)?;
        looped.arrays.iter().try_for_each(|carry| self.agree(carry.current, carry.next))?;
        // A lane's own flag must say when it stops.
        let flag = |[fold, _]: [usize; 2]| {
            let (step, var) = (&looped.test[fold], &looped.test[fold].stage()?.axes[0].var);
            self.reads_own_lane(step, var).then_some(())
        };
        stopping.map_or(Some(()), flag)
    }

    fn stage(&mut self, step: &Step, stage: &Stage, symbols: &Symbols) -> Option<()> {
        let is_free = |var: &&PrimExpr| {
            let axis = stage.axes.iter().find(|axis| axis.var == **var);
            axis.is_some_and(|axis| axis.extent == self.count && axis.role == Role::Independent)
        };
        let index = &stage.points[0].index;
        let is_scatter = matches!(stage.kind, StageKind::Scatter);
        // What reads no lanes yet may still be meant for them. A wrong guess fails further on.
        let guessed = index.iter().find(is_free).filter(|_| !is_scatter);
        let Some(var) = self.variable(step).or(guessed) else {
            self.shared_work = self.shared_work.saturating_add(step.work());
            return Some(());
        };
        let axis = index.iter().position(|entry| entry == var)?;
        let is_written_in_lane = |array: &Id| match self.axes.get(array) {
            Some(known) => *known == axis,
            None => !is_scatter && symbols.buffer(*array).shape()[axis] == self.count,
        };
        let is_apart = is_free(&var)
            && self.reads_own_lane(step, var)
            && stage.points.iter().all(|point| point.index[axis] == *var)
            && step.defines.iter().all(is_written_in_lane);
        self.axes.extend(step.defines.iter().map(|array| (*array, axis)));
        self.own_work = self.own_work.saturating_add(step.work());
        let is_history = !is_scatter && axis > 0 && matches!(stage.kind, StageKind::Copy);
        self.are_thin &= is_history
            || stage.axes.first().is_some_and(|first| first.var == *var)
                && !stage.is_tiled()
                && stage.iterations() / self.count <= SHORT;
        is_apart.then_some(())
    }

    fn reads_own_lane(&self, step: &Step, var: &PrimExpr) -> bool {
        let mut loads = step.uses.loads.iter();
        loads.all(|load| self.axes.get(&load.array).is_none_or(|axis| load.index()[*axis] == *var))
    }

    fn inherit(&mut self, array: Id, model: Id) {
        self.axes.extend(self.axes.get(&model).map(|axis| (array, *axis)));
    }

    fn agree(&self, a: Id, b: Id) -> Option<()> {
        (self.axes.get(&a) == self.axes.get(&b)).then_some(())
    }
}
