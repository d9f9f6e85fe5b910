//! Splits a kernel into chunks that threads share out.
//!
//! The chunks follow from the shapes alone, and a reduction across them combines their partial
//! results in order, so no result depends on the number of threads.

use std::mem::replace;

use tanjit_expr::{Buffer, ForKind, Function, GlobalVar, PrimExpr, Result, Stmt, Var};
use tanjit_math::DType;

use super::arena::{ALIGNMENT, Extent};
use super::control::POLL_WORK;
use super::fold::declare;
use super::free::free_variables;
use super::lanes::MOST_LANES;
use super::memory::Home;
use super::nest::{Position, Stretch};
use super::{Detail, Emitter};
use crate::Optimization;
use crate::schedule::{Nest, Scope};
use tanjit_loops::program::{Role, StageKind, Step};
use tanjit_runtime as runtime;

/// The least work in a chunk, in vector instructions: a few microseconds.
const CHUNK_WORK: usize = 1 << 14;
/// With less work than this many chunks, waking a thread costs more than it gives.
const FEWEST_CHUNKS: usize = 4;
const MOST_CHUNKS: usize = 128;
/// A chunk combines at least this many values into each of its partial results.
const FEWEST_TERMS: usize = 32;

/// The results of one fold, for each chunk.
struct Partials<'a> {
    step: &'a Step,
    buffers: Vec<Buffer>,
    /// The elements from one chunk's results to the next one's.
    pitch: usize,
    /// The homes that the fold's arrays return to.
    homes: Vec<Home>,
}

impl Emitter<'_> {
    /// An outermost loop: in place, or as a function of the chunk that the runtime calls.
    pub(super) fn kernel(
        &mut self,
        scope: Scope<'_>,
        nest: &Nest,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        self.statistics.kernels += usize::from(!self.in_tile);
        let whole = Stretch::whole(scope, nest);
        let extent = whole.most;
        let length = self.chunk_length(scope, nest, extent);
        let size = nest.members.iter().map(|member| scope.steps[*member].size()).sum();
        if length >= extent {
            self.size += size;
            return self.nest(scope, nest, whole, &mut Position::default(), code);
        }
        self.statistics.parallel_kernels += 1;
        self.symbols.audit.note(Optimization::Chunks);
        let (chunk, chunks) = (Var::new("chunk", DType::I64), extent.div_ceil(length));
        let mut extents = Vec::new();
        let partials: Vec<_> = reductions(scope, nest)
            .map(|step| self.divert(step, &chunk, chunks, &mut extents))
            .collect();

        // The clamp changes nothing, but gives the passes the bounds of the loop.
        let part = whole.part(&chunk.expr().min(chunks as i64 - 1).max(0), length);
        let mut body = Vec::new();
        self.nest(scope, nest, part, &mut Position::default(), &mut body)?;
        let work = nest.members.iter().map(|member| scope.steps[*member].work());
        body.extend((work.fold(0, usize::saturating_add) >= POLL_WORK).then(|| self.poll()));
        self.outline(&chunk, chunks, (Stmt::block(body), size), &mut extents, code);
        for partials in partials {
            code.push(self.combine(partials, chunks)?);
        }
        extents.into_iter().for_each(|extent| self.memory.free(extent));
        Ok(())
    }

    /// The tiles of a batched loop, which are the chunks of one kernel.
    pub(super) fn tiles(
        &mut self,
        counter: &Var,
        count: usize,
        steps: &[Step],
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let (outside, size) = (self.memory.enter_tile(), self.size);
        let (work, detail) =
            (replace(&mut self.work, 0), replace(&mut self.detail, Detail::Nothing));
        self.in_tile = true;
        let body = Stmt::block(self.block(steps, &[])?);
        let own = self.work.saturating_mul(count);
        let poll = (own >= POLL_WORK).then(|| self.poll());
        let body = Stmt::block([self.memory.leave_tile(outside), body].into_iter().chain(poll));
        (self.in_tile, self.work, self.detail) = (false, work.saturating_add(own), detail);

        self.statistics.kernels += 1;
        if own / self.symbols.audit.scaled(CHUNK_WORK) < FEWEST_CHUNKS {
            code.push(Stmt::for_loop(counter, 0, count as i64, ForKind::Serial, body));
            return Ok(());
        }
        self.statistics.parallel_kernels += 1;
        let (own, mut extents) = (replace(&mut self.size, size) - size, Vec::new());
        self.outline(counter, count, (body, own), &mut extents, code);
        extents.into_iter().for_each(|extent| self.memory.free(extent));
        Ok(())
    }

    fn chunk_length(&self, scope: Scope<'_>, nest: &Nest, extent: usize) -> usize {
        let work = nest.members.iter().map(|member| scope.steps[*member].work());
        let chunks = work.fold(0, usize::saturating_add) / self.symbols.audit.scaled(CHUNK_WORK);
        if nest.is_ordered || self.in_tile || chunks < FEWEST_CHUNKS {
            return extent;
        }
        let allowed = |step: &Step| {
            step.stage().map_or(0, |stage| stage.iterations())
                / self.symbols.size(step.defines[0])
                / self.symbols.audit.scaled(FEWEST_TERMS)
        };
        let chunks =
            reductions(scope, nest).map(allowed).fold(chunks, usize::min).clamp(1, MOST_CHUNKS);
        // A power of two divides evenly among most numbers of cores.
        let length = extent.div_ceil(1 << chunks.ilog2());
        if nest.is_vectorized { length.next_multiple_of(MOST_LANES) } else { length }
    }

    /// Has a fold write the running chunk's partial results in place of its own.
    fn divert<'a>(
        &mut self,
        step: &'a Step,
        chunk: &Var,
        chunks: usize,
        extents: &mut Vec<Extent>,
    ) -> Partials<'a> {
        // Chunks share no cache line, whatever the dtype.
        let pitch = self
            .symbols
            .size(step.defines[0])
            .next_multiple_of(ALIGNMENT / step.uses.widest.clamp(1, 4));
        let mut partials = Partials { step, buffers: Vec::new(), pitch, homes: Vec::new() };
        for array in &step.defines {
            let (buffer, extent) =
                self.memory.temporary(self.symbols.buffer(*array).dtype(), chunks * pitch);
            let home = Home {
                buffer: Some(buffer.clone()),
                start: Some(chunk * pitch as i64),
                ..Home::default()
            };
            partials.homes.push(replace(self.memory.home_mut(*array), home));
            partials.buffers.push(buffer);
            extents.push(extent);
        }
        partials
    }

    fn combine(&mut self, partials: Partials<'_>, chunks: usize) -> Result<Stmt> {
        let Partials { step, buffers, pitch, homes } = partials;
        step.defines
            .iter()
            .zip(homes)
            .for_each(|(array, home)| *self.memory.home_mut(*array) = home);
        let Some(StageKind::Fold { combiner, .. }) = step.stage().map(|stage| &stage.kind) else {
            unreachable!("only folds have partial results");
        };
        let combiner = self.memory.address(&**combiner, &[], &[])?;
        let (i, chunk) = (Var::new("i", DType::I64), Var::new("chunk", DType::I64));
        let mut body = Vec::new();
        let totals = declare("total", &combiner.identity, &mut body);
        let values =
            buffers.iter().map(|buffer| buffer.load([&chunk * pitch as i64 + &i])).collect();
        body.push(Stmt::for_loop(
            &chunk,
            0,
            chunks as i64,
            ForKind::Serial,
            Stmt::reduce(totals.clone(), values, combiner),
        ));
        body.extend(
            step.defines
                .iter()
                .zip(&totals)
                .map(|(array, total)| Stmt::store(self.memory.buffer(*array), [i.expr()], total)),
        );
        let (size, lanes) = (self.symbols.size(step.defines[0]), self.lanes(step.uses.widest, 2));
        Ok(Stmt::for_loop(&i, 0, size as i64, ForKind::Vectorized(lanes), Stmt::block(body)))
    }

    /// Makes `body`, which has about `size` operations, a function of its own, and calls it for each chunk.
    fn outline(
        &mut self,
        chunk: &Var,
        chunks: usize,
        (body, size): (Stmt, usize),
        extents: &mut Vec<Extent>,
        code: &mut Vec<Stmt>,
    ) {
        let slots = Var::new("captured", DType::U64);
        let params = vec![chunk.clone(), self.memory.scratch.0.clone(), slots.clone()];
        let free = free_variables(&body, &params);
        let (mut prelude, mut captured) = (Vec::new(), Vec::new());
        // Indices and addresses travel as arguments, and all other scalars through memory.
        let (direct, others): (Vec<_>, Vec<_>) =
            free.into_iter().partition(|var| matches!(var.dtype(), DType::I64 | DType::U64));
        captured.extend(direct);
        for var in others {
            let (cell, extent) = self.memory.temporary(var.dtype(), 1);
            code.push(Stmt::store(&cell, [PrimExpr::index(0)], &var));
            prelude.push(Stmt::bind(&var, cell.load([PrimExpr::index(0)])));
            captured.extend(cell.base().as_var().filter(|base| !captured.contains(base)).cloned());
            extents.push(extent);
        }
        let global = GlobalVar::new(format!("kernel_{}", self.statistics.kernels));
        self.outlined = Some(global.clone());

        let arguments = [global.as_expr().clone()]
            .into_iter()
            .chain([PrimExpr::index(chunks as i64).into()])
            .chain(captured.iter().map(|var| var.as_expr().clone()));
        code.push(self.try_host(runtime::run_chunks, arguments));
        let fetch = |(slot, var): (usize, &Var)| {
            let slots = Buffer::new("captured", var.dtype(), &[captured.len()], &slots, 0);
            Stmt::bind(var, slots.load([PrimExpr::index(slot as i64)]))
        };
        let body = captured.iter().enumerate().map(fetch).chain(prelude).chain([body]);
        self.define(Function { global, params, body: Stmt::block(body) }, size);
    }
}

/// The folds that combine across the outermost loop.
fn reductions<'a>(scope: Scope<'a>, nest: &Nest) -> impl Iterator<Item = &'a Step> {
    let crosses = move |member: &&usize| scope.stage(**member).axes[0].role == Role::Reduced;
    nest.members.iter().filter(crosses).map(move |member| &scope.steps[*member])
}
