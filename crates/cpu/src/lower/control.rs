//! The forms for loops and branches.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use tanjit_core::{Graph, Result, ensure};
use tanjit_expr::{PrimExpr, Var};
use tanjit_math::DType;

use super::element::looped_axes;
use super::repeated::repeated_flags;
use super::{Builder, Frame, Tensor, Tensors};
use crate::Optimization;
use crate::program::{
    Action, ArrayCarry, Block, Branch, Id, Ids, Loop, ScalarCarry, StageKind, Switch, Trips,
};
use crate::uses::Uses;

/// Tensors as they cross the border of a block: the tiny ones as scalars, the others as arrays.
struct Passed<S> {
    scalars: Vec<S>,
    arrays: Vec<Id>,
}

fn is_tiny(tensor: &Tensor) -> bool {
    looped_axes(tensor.shape()) == 0
}

impl Builder {
    /// What `body` leaves of `carries` after `count` iterations. It gets the number of the
    /// iteration, and must return tensors of the types that it is given.
    pub fn repeat(
        &mut self,
        count: usize,
        carries: &[Tensor],
        body: impl FnOnce(&mut Builder, &PrimExpr, &[Tensor]) -> Result<Tensors>,
    ) -> Result<Tensors> {
        if count == 0 {
            return Ok(carries.into());
        }
        let counter = Var::new("n", DType::I64);
        self.symbols.add_scalar(&counter, self.depth() + 1);
        self.symbols.ranges.assume(&counter, 0..=count as i64 - 1);
        let trips = |_: &mut Builder, _: &[Tensor]| Ok(Trips::Count(counter.clone(), count));
        self.iterate(carries, trips, |builder, carries| body(builder, &counter.expr(), carries))
    }

    /// What `body` leaves of `carries` once `condition`, a bool of rank 0, is false.
    pub fn while_loop(
        &mut self,
        carries: &[Tensor],
        condition: impl FnOnce(&mut Builder, &[Tensor]) -> Result<Tensor>,
        body: impl FnOnce(&mut Builder, &[Tensor]) -> Result<Tensors>,
    ) -> Result<Tensors> {
        let trips = |builder: &mut Builder, carries: &[Tensor]| {
            let condition = condition(builder, carries)?;
            Ok(Trips::While(builder.scalars(&condition)?.remove(0)))
        };
        self.iterate(carries, trips, body)
    }

    /// A [`while_loop`](Self::while_loop) of two graphs, each with the operands that it takes before
    /// the carries.
    ///
    /// A batched loop runs while any lane's flag is set, and its body computes the flags again to
    /// pick the lanes that move. How a value rounds depends on what it is fused with, so a lane
    /// could neither move nor finish. Here the body reads the test's flags instead.
    pub fn while_graphs(
        &mut self,
        carries: &[Tensor],
        test: (&Graph, &[Tensor]),
        body: (&Graph, &[Tensor]),
    ) -> Result<Tensors> {
        let repeated = repeated_flags(test, body);
        let wanted = FxHashSet::from_iter(repeated.values());
        let shared = RefCell::new(FxHashMap::default());
        let write = |builder: &mut Self, var, flags: &mut Tensor| {
            if wanted.contains(&var) {
                *flags = builder.share(flags)?;
                shared.borrow_mut().insert(var, flags.clone());
            }
            Ok(())
        };
        let read = |_: &mut Self, var, flags: &mut Tensor| {
            if let Some(first) = repeated.get(&var) {
                *flags = shared.borrow()[first].clone();
            }
            Ok(())
        };
        let results = self.while_loop(
            carries,
            |b, carries| {
                Ok(b.call_replacing(test.0, &[test.1, carries].concat(), write)?.remove(0))
            },
            |b, carries| b.call_replacing(body.0, &[body.1, carries].concat(), read),
        )?;
        // A block's arrays end with it, so these belong outside the loop. Had they been put there
        // at once, their readers would have left the loop too.
        let outside = self.depth();
        for array in shared.borrow().values().filter_map(Tensor::id) {
            let depth = &mut self.symbols.values[array].depth;
            *depth = outside.min(*depth);
        }
        Ok(results)
    }

    /// A `tensor` of a loop's test in a form that its body can read too.
    fn share(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let stage = self.transfer(StageKind::Share, tensor)?;
        let uses = Uses::of_stage(&stage, &self.symbols);
        if self.earliest(&uses) < self.depth() {
            return Ok(tensor.clone());
        }
        let array = self.array(tensor.dtype(), tensor.shape(), self.depth());
        self.symbols.audit.note(Optimization::SharedFlags);
        self.push(self.depth(), Action::Stage(stage), smallvec![array], uses);
        Ok(self.tensor(array))
    }

    fn iterate(
        &mut self,
        carries: &[Tensor],
        trips: impl FnOnce(&mut Builder, &[Tensor]) -> Result<Trips>,
        body: impl FnOnce(&mut Builder, &[Tensor]) -> Result<Tensors>,
    ) -> Result<Tensors> {
        let first = self.pass(carries, Self::overwritable)?;
        let current = self.declare(&first, self.depth() + 1, Var::mutable);
        let (test, trips) = self.block(false, |builder| {
            let carries = builder.receive(carries, &current)?;
            trips(builder, &carries)
        })?;
        let (body, next) = self.block(false, |builder| {
            let given = builder.receive(carries, &current)?;
            let results = body(builder, &given)?;
            check_alike(carries, &results)?;
            builder.pass(&results, Self::copy)
        })?;
        let last = self.declare(&first, self.depth(), Var::new);

        let mut uses = Uses::of(&first.scalars, &self.symbols);
        uses.whole.extend(first.arrays.iter().copied());
        let scalar = |k: usize| ScalarCarry {
            first: first.scalars[k].clone(),
            current: current.scalars[k].clone(),
            next: next.scalars[k].clone(),
            last: last.scalars[k].clone(),
        };
        let array = |k: usize| ArrayCarry {
            first: first.arrays[k],
            current: current.arrays[k],
            next: next.arrays[k],
            last: last.arrays[k],
        };
        let scalars = (0..first.scalars.len()).map(scalar).collect();
        let arrays = (0..first.arrays.len()).map(array).collect();
        let looped = Loop { trips, scalars, arrays, test, body };
        self.push(self.depth(), Action::Loop(Box::new(looped)), self.ids(&last), uses);
        self.receive(carries, &last)
    }

    /// The results of `branch(k)`, where `k` is the integer `index` clamped to `0..count`. All
    /// branches must give the same types.
    pub fn switch(
        &mut self,
        index: &Tensor,
        count: usize,
        mut branch: impl FnMut(&mut Builder, usize) -> Result<Tensors>,
    ) -> Result<Tensors> {
        ensure!(count > 0, Value, "a switch needs at least one branch");
        let index = self.scalars(index)?.remove(0);
        let index = match index.dtype() {
            DType::U64 => index.min(count as i64).cast(DType::I64),
            _ => index.cast(DType::I64),
        };
        if let Some(known) = self.resolve(&index, &[], &[])?.as_i64() {
            return branch(self, known.clamp(0, count as i64 - 1) as usize);
        }
        let (mut model, mut branches) = (None, Vec::new());
        for k in 0..count {
            let (block, passed) = self.block(true, |builder| {
                let results = branch(builder, k)?;
                check_alike(model.get_or_insert_with(|| results.clone()), &results)?;
                builder.pass(&results, Self::copy)
            })?;
            branches.push(Branch { block, scalars: passed.scalars, arrays: passed.arrays });
        }
        let first =
            Passed { scalars: branches[0].scalars.clone(), arrays: branches[0].arrays.clone() };
        let results = self.declare(&first, self.depth(), Var::new);
        let (uses, defines) = (Uses::of(&index, &self.symbols), self.ids(&results));
        let switch = Switch {
            index,
            branches,
            scalars: results.scalars.clone(),
            arrays: results.arrays.clone(),
        };
        self.push(self.depth(), Action::Switch(Box::new(switch)), defines, uses);
        self.receive(&model.unwrap_or_default(), &results)
    }

    fn block<T>(
        &mut self,
        is_conditional: bool,
        build: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Block, T)> {
        self.frames.push(Frame { is_conditional, ..Frame::default() });
        let result = build(self);
        let frame = self.frames.pop().expect("the block is open");
        Ok((frame.steps, result?))
    }

    fn pass(
        &mut self,
        tensors: &[Tensor],
        copy: fn(&mut Self, &Tensor) -> Result<Id>,
    ) -> Result<Passed<PrimExpr>> {
        let mut passed = Passed { scalars: Vec::new(), arrays: Vec::new() };
        for tensor in tensors {
            match is_tiny(tensor) {
                true => passed.scalars.extend(self.scalars(tensor)?),
                false => passed.arrays.push(copy(self, tensor)?),
            }
        }
        Ok(passed)
    }

    /// New variables and arrays of the types in `model`.
    fn declare(
        &mut self,
        model: &Passed<PrimExpr>,
        depth: usize,
        var: fn(&'static str, DType) -> Var,
    ) -> Passed<Var> {
        let scalars: Vec<_> = model.scalars.iter().map(|value| var("c", value.dtype())).collect();
        for var in &scalars {
            self.symbols.add_scalar(var, depth);
        }
        let mut array = |id: &Id| {
            let like = self.symbols.buffer(*id).clone();
            self.array(like.dtype(), like.shape(), depth)
        };
        Passed { scalars, arrays: model.arrays.iter().map(&mut array).collect() }
    }

    fn ids(&self, passed: &Passed<Var>) -> Ids {
        let scalars = Uses::of(&passed.scalars, &self.symbols).whole;
        scalars.into_iter().chain(passed.arrays.iter().copied()).collect()
    }

    /// Tensors of the shapes in `model`, put together from what was passed.
    fn receive(&mut self, model: &[Tensor], passed: &Passed<Var>) -> Result<Tensors> {
        let (mut scalars, mut arrays) = (passed.scalars.iter(), passed.arrays.iter());
        let mut receive = |like: &Tensor| match like.shape().iter().product() {
            0 => Ok(like.clone()),
            size if is_tiny(like) => {
                let parts = scalars.by_ref().take(size).map(|var| Tensor::uniform(&[], var.expr()));
                self.join(like.shape(), parts.collect())
            }
            _ => Ok(self.tensor(*arrays.next().expect("each array was passed"))),
        };
        model.iter().map(&mut receive).collect()
    }
}

fn check_alike(expected: &[Tensor], found: &[Tensor]) -> Result<()> {
    let types = |tensors: &[Tensor]| {
        tensors.iter().map(|t| (t.dtype(), t.shape().to_vec())).collect::<Vec<_>>()
    };
    let (expected, found) = (types(expected), types(found));
    ensure!(expected == found, Type, "expected a block to give {expected:?}, found {found:?}");
    Ok(())
}
