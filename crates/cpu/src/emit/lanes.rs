//! Chooses how many iterations of a loop run at once.

use tanjit_expr::{Flags, ForKind};

use super::Emitter;
use crate::schedule::{Item, Nest, Scope};
use tanjit_loops::program::{Role, Stage, Step};

/// The most lanes that the code generator takes.
pub(super) const MOST_LANES: usize = 64;
/// The most that all iterations of a scalar loop may cost for it to be unrolled.
const UNROLLED: usize = 32;

impl Emitter<'_> {
    pub(super) fn kind(&self, scope: Scope<'_>, nest: &Nest) -> ForKind {
        let steps = || nest.members.iter().map(|member| &scope.steps[*member]);
        let cost: usize = steps().map(|step| step.uses.cost).sum();
        let trips: usize = scope.extents(nest).product();
        let is_innermost = nest.items.iter().all(|item| matches!(item, Item::Step(_)));
        if !nest.is_vectorized {
            let is_short = is_innermost && trips.saturating_mul(cost) <= UNROLLED;
            return if is_short { ForKind::Unrolled } else { ForKind::Serial };
        }
        let widest = steps().map(|step| step.uses.widest).max().unwrap_or(0);
        let is_tiled = |step: &Step| step.stage().is_some_and(Stage::is_tiled);
        let is_narrow = |step: &Step| {
            step.stage().is_some_and(|stage| stage.points[0].values.flags().contains(Flags::NARROW))
        };
        let is_carried = |member: &&usize| {
            scope.stage(**member).axes.last().is_some_and(|axis| axis.role != Role::Independent)
        };
        let carried = || nest.members.iter().filter(is_carried);
        let is_light = carried().all(|member| scope.steps[*member].uses.cost <= 4);
        // Several registers at a time hide the latency of a sum, or of a long chain.
        let registers = match (carried().count(), cost) {
            (1, ..=16) if is_light && !is_innermost => 8,
            (1, ..=64) if is_light && !is_innermost => 4,
            _ if steps().any(is_tiled) => 4,
            // Rounding after each operation makes a chain several times longer than it looks.
            (0, ..=100) if steps().any(is_narrow) => 4,
            // Each register is one more to fold at the end, which a short sum does not repay.
            (1 | 2, ..=12) if trips / self.lanes(widest, 1) >= 16 || !is_innermost => 4,
            (_, ..=300) => 2,
            _ => 1,
        };
        ForKind::Vectorized(self.lanes(widest, registers))
    }

    /// The lanes of `widest` bytes in so many registers.
    pub(super) fn lanes(&self, widest: usize, registers: usize) -> usize {
        (registers * self.vector_bytes / widest.max(4)).min(MOST_LANES * 4 / widest.clamp(4, 8))
    }
}
