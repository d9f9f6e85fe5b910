//! Checks that a tree of loops computes what its block says.

use rustc_hash::FxHashMap;
use tanjit_loops::program::{Id, Role};

use super::{ArrayAxis, BlockView, Item, accesses};

/// An access by the member of this number.
type Touch = (usize, bool, Option<ArrayAxis>);

impl BlockView<'_> {
    /// The first broken invariant, in words.
    pub(crate) fn verify(self, items: &[Item]) -> Result<(), String> {
        self.verify_level(&Vec::from_iter(0..self.steps.len()), items, 0)
    }

    fn verify_level(self, members: &[usize], items: &[Item], level: usize) -> Result<(), String> {
        let require = |holds: bool, step: usize, fault: &str| match holds {
            true => Ok(()),
            false => Err(format!("step {step} {fault} at level {level}")),
        };
        let mut placed = Vec::from_iter(items.iter().flat_map(Item::members).copied());
        placed.sort_unstable();
        require(
            placed == members,
            members.first().map_or(0, |first| *first),
            "or another is lost",
        )?;

        // For each memory, the latest step that an earlier item has read it in, and written it in.
        let mut latest = FxHashMap::<Id, [Option<usize>; 2]>::default();
        for item in items {
            let mut touches = FxHashMap::<Id, Vec<Touch>>::default();
            for &member in item.members() {
                for access in accesses(&self.steps[member], level, self.symbols, self.aliases) {
                    let [read, written] = latest.get(&access.memory).copied().unwrap_or_default();
                    let conflict = if access.writes { read.max(written) } else { written };
                    require(
                        conflict < Some(member),
                        member,
                        "runs after a step that depends on it",
                    )?;
                    touches.entry(access.memory).or_default().push((
                        member,
                        access.writes,
                        access.slot,
                    ));
                }
            }
            for (memory, touches) in touches {
                let is_shared = touches.len() > 1 && touches.iter().any(|(_, writes, _)| *writes);
                let is_aligned =
                    touches.iter().all(|touch| touch.2.is_some() && touch.2 == touches[0].2);
                require(
                    !is_shared || is_aligned,
                    touches[0].0,
                    "shares a loop across a dependence",
                )?;
                for (member, writes, _) in touches {
                    let entry = &mut latest.entry(memory).or_default()[usize::from(writes)];
                    *entry = Some(member).max(*entry);
                }
            }
            let Item::Loop(nest) = item else {
                let step = item.members()[0];
                let axes = self.steps[step].stage().map_or(0, |stage| stage.axes.len());
                require(axes == level, step, "is outside one of its loops")?;
                continue;
            };
            for &member in &nest.members {
                let [own, first] =
                    [member, nest.members[0]].map(|at| &self.stage(at).axes[nest.levels.clone()]);
                require(
                    own.iter().zip(first).all(|(a, b)| a.var == b.var),
                    member,
                    "has another extent",
                )?;
                let is_ordered = own.iter().any(|axis| axis.role == Role::Ordered);
                let is_concurrent = nest.task_length.is_some() || nest.is_vectorized;
                require(
                    !(is_ordered && is_concurrent),
                    member,
                    "runs an ordered loop out of order",
                )?;
            }
            self.verify_level(&nest.members, &nest.items, nest.levels.end)?;
        }
        Ok(())
    }
}
