//! Refuses a program that would be too deep or too large once its calls are inlined.

use rustc_hash::FxHashMap;
use tanjit_core::{MAX_OPERATIONS, Result, ensure};
use tanjit_stablehlo::{Function, Region};

use super::{Importer, calls, locate};

/// How deep calls and regions may nest in one another.
const MAX_CALL_DEPTH: usize = 128;

#[derive(Clone, Copy, Default)]
struct Extent {
    operations: usize,
    depth: usize,
}

struct Survey<'s> {
    importer: &'s Importer<'s>,
    /// `None` for a function that is being measured.
    extents: FxHashMap<&'s str, Option<Extent>>,
}

/// Takes time linear in the text, however much inlining would multiply it.
pub(super) fn check<'s>(importer: &'s Importer<'s>, function: &'s Function<'s>) -> Result<()> {
    Survey { importer, extents: FxHashMap::default() }.function(function, 0).map(drop)
}

impl<'s> Survey<'s> {
    fn function(&mut self, function: &'s Function<'s>, level: usize) -> Result<Extent> {
        let name = &*function.name;
        if let Some(&known) = self.extents.get(name) {
            ensure!(
                known.is_some(),
                Unsupported,
                "`@{name}` calls itself, and recursion is not supported; use `stablehlo.while`"
            );
            let extent = known.unwrap_or_default();
            return check_depth(level + extent.depth).map(|()| extent);
        }
        self.extents.insert(name, None);
        let extent = self.region(&function.body, level)?;
        self.extents.insert(name, Some(extent));
        Ok(extent)
    }

    fn region(&mut self, region: &'s Region<'s>, level: usize) -> Result<Extent> {
        check_depth(level + 1)?;
        let mut total = Extent { operations: region.operations.len(), depth: 1 };
        for operation in &region.operations {
            let mut add = |inner: Result<Extent>| {
                let inner = inner?;
                total.operations += inner.operations;
                total.depth = total.depth.max(inner.depth + 1);
                ensure!(
                    total.operations <= MAX_OPERATIONS,
                    Unsupported,
                    "with its calls inlined, the program has over {MAX_OPERATIONS} operations; \
                     roll the repeated part into a loop"
                );
                Ok(())
            };
            let at_operation = |error| locate(error, operation.position.line);
            for nested in &operation.regions {
                add(self.region(nested, level + 1)).map_err(at_operation)?;
            }
            if let Some(name) = calls::callee(operation) {
                let callee = self.importer.function(name);
                add(callee.and_then(|f| self.function(f, level + 1))).map_err(at_operation)?;
            }
        }
        Ok(total)
    }
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(
        depth <= MAX_CALL_DEPTH,
        TooDeep,
        "calls and regions nest deeper than the limit of {MAX_CALL_DEPTH} levels"
    );
    Ok(())
}
