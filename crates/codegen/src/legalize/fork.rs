//! Branches inside an expression.

use tanjit_expr::DType;

use super::{Legalizer, Lowered, Parts};
use crate::Result;
use crate::ir::Op;

impl Legalizer<'_> {
    /// `usual`, with the lanes that `mask` sets from `rare`, which runs only if there are any.
    pub(super) fn rarely(
        &mut self,
        dtype: DType,
        mask: Parts,
        usual: Parts,
        rare: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let condition = self.any(mask.clone());
        let mended = |this: &mut Self| {
            let rare = rare(this)?;
            Ok(this.select_any(dtype, mask, rare, usual.clone()))
        };
        self.fork_for(dtype, &condition, true, mended, |_| Ok(usual.clone()))
    }

    /// As [`fork`](Self::fork), for values that may be bools, whose masks must be made alike.
    pub(super) fn fork_for(
        &mut self,
        dtype: DType,
        condition: &Parts,
        is_rare: bool,
        then: impl FnOnce(&mut Self) -> Result<Parts>,
        otherwise: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let unit = std::cell::Cell::new(None);
        let alike = |this: &mut Self, parts| {
            let parts = this.storable(Lowered::Parts(parts), dtype);
            match unit.replace(Some(parts.unit)) {
                Some(unit) if dtype == DType::BOOL => this.mask_for(parts, unit),
                _ => parts,
            }
        };
        self.fork(
            condition,
            is_rare,
            |this| then(this).map(|parts| alike(this, parts)),
            |this| otherwise(this).map(|parts| alike(this, parts)),
        )
    }

    /// The value of `then` if the scalar `condition` holds, and else that of `otherwise`.
    pub(super) fn fork(
        &mut self,
        condition: &Parts,
        is_rare: bool,
        then: impl FnOnce(&mut Self) -> Result<Parts>,
        otherwise: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let (taken, join) = (self.b.label(), self.b.label());
        self.b.function.labels[taken].rare_until = is_rare.then_some(join);
        let test = self.test_of(condition.unit, condition.values[0]);
        self.b.effect(test.branch(taken));
        // The usual side comes first, so that it decides where values are at the join.
        let shape = self.side(join, otherwise)?;
        self.b.bind(taken);
        self.side(join, then)?;
        self.b.bind(join);
        let family = self.b.families(shape.values.len());
        Ok(self.parameters(join, shape, family))
    }

    fn side(
        &mut self,
        join: usize,
        code: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        self.b.open_arm();
        let parts = code(self)?;
        self.b.edge(Op::Jump, join, parts.values.clone());
        self.b.close_scope();
        Ok(parts)
    }
}
