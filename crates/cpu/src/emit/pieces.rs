//! Cuts a long block into functions.
//!
//! Every later pass then works on what fits the cache, threads can share the compiling, and no
//! stack frame grows with the program. Scalars pass between the pieces through the workspace.

use rustc_hash::{FxHashMap, FxHashSet};
use tanjit_expr::{Buffer, Flags, Function, GlobalVar, PrimExpr, Stmt, StmtKind, Var, intrinsics};

use super::Emitter;
use super::free::free_variables;
use crate::Optimization;

/// The operations after which a piece ends.
const MAX_PIECE_OPERATIONS: usize = 2000;
/// The same for a piece that has enough work to hide the cost of a call: threads can then share the
/// compiling of a smaller program.
const MAX_BUSY_PIECE_OPERATIONS: usize = 500;
const BUSY_WORK: usize = 1 << 13;
/// The bytes of the largest scalar.
const CELL_BYTES: usize = 16;

/// Whole items of a block.
pub(super) struct Piece {
    pub(super) code: Vec<Stmt>,
    /// About how many operations it has.
    pub(super) size: usize,
}

impl Emitter<'_> {
    /// Whether a piece should end, which has this size and takes this work to run.
    pub(super) fn is_full(&self, size: usize, work: usize) -> bool {
        let most = if work >= BUSY_WORK { MAX_BUSY_PIECE_OPERATIONS } else { MAX_PIECE_OPERATIONS };
        size >= self.symbols.audit.scaled(most)
    }

    /// The code that runs `pieces` as functions, and then `rest` in place. What `results` mention
    /// is in scope after it.
    pub(super) fn call_pieces(
        &mut self,
        pieces: Vec<Piece>,
        rest: Vec<Stmt>,
        results: &[PrimExpr],
    ) -> Vec<Stmt> {
        if pieces.is_empty() {
            return rest;
        }
        self.symbols.audit.note(Optimization::Pieces);
        let params = vec![
            self.context.clone(),
            self.memory.workspace.clone(),
            self.memory.scratch.0.clone(),
        ];
        let own: FxHashSet<_> =
            pieces.iter().flat_map(|piece| bound(&piece.code)).cloned().collect();
        let taken: Vec<_> =
            pieces.iter().map(|piece| free_variables(&piece.code, &params)).collect();
        let mut returned = free_variables(&(rest.clone(), results.to_vec()), &params);
        returned.retain(|var| own.contains(var));

        let (mut passed, mut seen) = (taken.concat(), FxHashSet::default());
        passed.extend(returned.iter().cloned());
        passed.retain(|var| seen.insert(var.id()));
        let start = self.memory.arena.reserve(passed.len() * CELL_BYTES);
        let cell = |(number, var): (usize, &Var)| {
            let offset = start.saturating_add(number * CELL_BYTES);
            (var.id(), Buffer::new("cell", var.dtype(), &[1], &params[1], offset))
        };
        let cells: FxHashMap<_, _> = passed.iter().enumerate().map(cell).collect();
        let save = |var: &Var| Some(Stmt::store(cells.get(&var.id())?, [PrimExpr::index(0)], var));
        let fetch = |var: &Var| Stmt::bind(var, cells[&var.id()].load([PrimExpr::index(0)]));

        let mut code: Vec<_> =
            passed.iter().filter(|var| !own.contains(var)).filter_map(save).collect();
        for (Piece { code: piece, size }, taken) in pieces.into_iter().zip(taken) {
            let saves: Vec<_> = bound(&piece).filter_map(save).collect();
            let body = Stmt::block(taken.iter().map(fetch).chain(piece).chain(saves));
            let global = GlobalVar::new("piece");
            let call = intrinsics::call(
                global.as_expr().clone(),
                params.iter().map(|var| var.as_expr().clone()),
            );
            code.push(match body.flags().contains(Flags::JUMP) {
                true => Stmt::branch(call.not_equals(0), Stmt::return_value(1), None),
                false => Stmt::evaluate(call),
            });
            self.define(Function { global, params: params.clone(), body }, size);
        }
        code.extend(returned.iter().map(fetch).chain(rest));
        code
    }
}

/// The variables that are in scope after `code` and not before.
fn bound(code: &[Stmt]) -> impl Iterator<Item = &Var> {
    code.iter().filter_map(|stmt| match stmt.kind() {
        StmtKind::Let(binding) => Some(&binding.var),
        _ => None,
    })
}
