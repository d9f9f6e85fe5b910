//! Keeps account of the regions of the code, for reports and profiles.

use tanjit_expr::{Buffer, PrimExpr, Stmt, Var};
use tanjit_math::DType;

use super::Emitter;
use crate::program::Action;
use crate::report::{Region, RegionKind};
use crate::schedule::{Item, Scope};

/// How much is recorded about the code.
#[derive(Clone, Copy)]
pub(crate) enum Detail<'a> {
    Nothing,
    Regions,
    /// Each region also announces itself in the u64s at this address, as `report::sample` expects.
    Counters(&'a Var),
}

impl Emitter<'_> {
    /// Records an item whose code begins at `start`. `previous` is the one before it in its block.
    pub(super) fn record(
        &mut self,
        scope: Scope<'_>,
        (previous, item): (Option<&Item>, &Item),
        code: &mut Vec<Stmt>,
        start: usize,
    ) {
        let Some(kind) = self.kind_of(scope, item) else { return };
        let is_scalar = |kind: Option<&RegionKind>| matches!(kind, Some(RegionKind::Scalars));
        let before = previous.and_then(|item| self.kind_of(scope, item));
        if !(is_scalar(Some(&kind)) && is_scalar(before.as_ref())) {
            self.regions.push(Region::new(kind));
            if let Detail::Counters(address) = self.detail {
                let number = self.regions.len();
                let counters = Buffer::new("counters", DType::I64, &[number + 1], address, 0);
                let [running, own] = [0, number].map(|k| [PrimExpr::index(k as i64)]);
                let count = counters.load(own.clone()) + 1;
                let announce = Stmt::store(&counters, running, own[0].clone());
                code.splice(start..start, [announce, Stmt::store(&counters, own, count)]);
            }
        }
        let region = self.regions.last_mut().expect("the item is in a region");
        region.add(scope, item.members(), |array| self.memory.is_stored(array));
    }

    /// Nothing for a loop or a switch, whose blocks have regions of their own.
    fn kind_of(&self, scope: Scope<'_>, item: &Item) -> Option<RegionKind> {
        match (self.detail, item, &scope.steps[item.members()[0]].action) {
            (Detail::Nothing, ..) | (.., Action::Loop(_) | Action::Switch(_)) => None,
            (_, Item::Loop(_), _) => Some(RegionKind::Kernel {
                number: self.statistics.kernels,
                function: self.outlined.clone(),
            }),
            (.., Action::Library(call)) => Some(RegionKind::Library(call.library.name().into())),
            _ => Some(RegionKind::Scalars),
        }
    }
}
