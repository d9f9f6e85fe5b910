//! Interleaved access: strided loads and stores that lie side by side become contiguous ones.
//!
//! ```text
//! let re = z[ramp(b, 2, 4)]               let t = z[ramp(b, 1, 4)]
//! let im = z[ramp(b + 1, 2, 4)]     =>    let u = z[ramp(b + 4, 1, 4)]
//!                                         let re = shuffle(t, u; 0, 2, 4, 6)
//!                                         let im = shuffle(t, u; 1, 3, 5, 7)
//! ```
//!
//! The accesses of a group are the columns of a matrix whose rows lie a stride apart in memory, so
//! the work is a transpose: [`groups`] finds the matrices, and [`transpose`] moves them.

mod groups;
mod transpose;

use rustc_hash::FxHashMap;

use self::groups::{Group, Member, find_groups};
use self::transpose::Matrix;
use super::loads::replace_loads;
use crate::UnchangedOr::{Changed, Unchanged};
use crate::{
    DType, ExprMutator, Flags, Mutated, MutatorState, PrimExpr, PrimType, Result, Stmt, StmtKind,
    Var,
};

/// Replaces each group of unmasked vector loads, or stores, that have one constant stride and
/// neighbouring first elements by contiguous accesses and shuffles, for registers of
/// `vector_bytes`.
///
/// A group lies in straight-line code. Its loads move up to the first and its stores down to the
/// last, never across an access that they depend on. A load may also read elements that lie between
/// those that were asked for; a store writes no others. Lower complex and narrow values first.
///
/// ```
/// # use tanjit_expr::{Buffer, DType, Flags, PrimExpr, Stmt, Var, passes};
/// let p = Var::new("p", DType::U64);
/// let z = Buffer::new("z", DType::F32, &[16], &p, 0);
/// let norm = Buffer::new("norm", DType::F32, &[8], &p, 64);
/// let [re, im] = [0, 1].map(|part| z.load([PrimExpr::ramp(part, 2, 8)]));
/// let strided = Stmt::store(&norm, [PrimExpr::ramp(0, 1, 8)], &re * &re + &im * &im);
/// assert!(!passes::interleave(&strided, 32)?.flags().contains(Flags::STRIDED));
/// # Ok::<(), tanjit_expr::Error>(())
/// ```
pub fn interleave(stmt: &Stmt, vector_bytes: usize) -> Result<Stmt> {
    Interleave { state: MutatorState::only(Flags::STRIDED), vector_bytes }.rewrite(stmt)
}

struct Interleave {
    state: MutatorState,
    vector_bytes: usize,
}

impl ExprMutator for Interleave {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_stmt(&mut self, stmt: &Stmt) -> Mutated<Stmt> {
        let stmts = stmt.as_slice();
        let mut edits = Edits::default();
        for group in find_groups(stmts) {
            edits.replace(&group, self.vector_bytes);
        }
        let (mut code, mut is_changed) = (Vec::with_capacity(stmts.len()), !edits.0.is_empty());
        for (position, stmt) in stmts.iter().enumerate() {
            if let Some(edit) = edits.0.remove(&position) {
                edit.apply(stmt, &mut code)?;
            } else if stmt.height() > 0 && stmt.flags().contains(Flags::STRIDED) {
                let rebuilt = self.mutate_stmt_children(stmt)?;
                is_changed |= rebuilt.is_changed();
                code.push(rebuilt.or_clone(stmt));
            } else {
                code.push(stmt.clone());
            }
        }
        Ok(if is_changed { Changed(Stmt::block(code)) } else { Unchanged })
    }
}

/// The changes to a block, by the position of the statement.
#[derive(Default)]
struct Edits(FxHashMap<usize, Edit>);

#[derive(Default)]
struct Edit {
    before: Vec<Stmt>,
    /// What stands for each load, by the address of its node.
    loads: FxHashMap<usize, PrimExpr>,
    /// For a store that has moved down, the variable that keeps its value until then.
    stored: Option<Var>,
    after: Vec<Stmt>,
}

impl Edits {
    fn at(&mut self, position: usize) -> &mut Edit {
        self.0.entry(position).or_default()
    }

    /// Cuts `group` into matrices, and replaces the accesses of each.
    fn replace(&mut self, group: &Group, vector_bytes: usize) {
        let mut rest = &group.members[..];
        while !rest.is_empty() {
            let matrix = Matrix::leading(group, rest, vector_bytes);
            let members;
            (members, rest) = rest.split_at(matrix.as_ref().map_or(1, Matrix::members));
            match matrix {
                Some(matrix) if group.is_store => self.replace_stores(group, members, matrix),
                Some(matrix) => self.replace_loads(group, members, matrix),
                None => {}
            }
        }
    }

    fn replace_loads(&mut self, group: &Group, members: &[Member], matrix: Matrix<'_>) {
        let first = members.iter().map(|member| member.position).min().unwrap_or(0);
        let columns = matrix.load(&mut self.at(first).before);
        for member in members {
            let column = &columns[(member.offset - members[0].offset) as usize];
            self.at(member.position).loads.insert(member.node, column.cast(group.dtype));
        }
    }

    fn replace_stores(&mut self, group: &Group, members: &[Member], matrix: Matrix<'_>) {
        let ty = PrimType::new(group.pattern.buffer.dtype(), group.pattern.lanes);
        let keep =
            |member: &Member| self.at(member.position).stored.insert(Var::new("s", ty)).expr();
        let columns = members.iter().map(keep).collect();
        let last = members.iter().map(|member| member.position).max().unwrap_or(0);
        matrix.store(columns, &mut self.at(last).after);
    }
}

impl Edit {
    fn apply(self, stmt: &Stmt, code: &mut Vec<Stmt>) -> Result<()> {
        code.extend(self.before);
        code.push(match (self.stored, stmt.kind()) {
            (Some(var), StmtKind::Store(store)) => {
                Stmt::bind(&var, replace_loads(&store.value, &self.loads)?.cast(var.dtype()))
            }
            _ => replace_loads(stmt, &self.loads)?,
        });
        code.extend(self.after);
        Ok(())
    }
}

/// The dtype in which elements are shuffled. Bools in registers are masks, which shuffle badly.
fn movable(dtype: DType) -> DType {
    if dtype == DType::BOOL { DType::U8 } else { dtype }
}
