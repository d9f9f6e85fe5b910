//! Cuts a transposing stage into strips, so that it uses each cache line that it reads in full.

use tanjit_expr::Result;

use crate::program::{Axis, Role, Stage, Symbols};
use crate::resolve::{Forms, resolve};
use crate::uses::Uses;

/// The length of a strip: this many lines of the transposed array are in use at a time.
const STRIP: usize = 32;
/// An array of fewer elements stays in cache however it is read.
const CACHED: usize = 1 << 15;

/// Rewrites a stage whose axes are all independent, if it reads a large array across its rows.
pub(super) fn cut_into_strips(
    stage: &mut Stage,
    uses: &mut Uses,
    symbols: &mut Symbols,
) -> Result<()> {
    let Some((last, outer)) = stage.axes.split_last().filter(|(last, _)| last.extent > 4 * STRIP)
    else {
        return Ok(());
    };
    let mut large = uses.loads.iter().filter(|load| {
        symbols.size(load.array).min(stage.iterations()) > symbols.audit.scaled(CACHED)
    });
    let along_rows = large.find_map(|load| {
        let address = symbols.address(&load.node().buffer, load.index());
        let is_contiguous =
            |axis: &Axis| axis.extent >= STRIP && address.factor(&axis.var).unsigned_abs() == 1;
        outer
            .iter()
            .position(is_contiguous)
            .filter(|_| address.factor(&last.var).unsigned_abs() >= STRIP as u64)
    });
    let Some(along_rows) = along_rows.filter(|_| stage.axes.len() < 62) else { return Ok(()) };

    let [strip, within] =
        [(0, last.extent.div_ceil(STRIP)), (1, STRIP)].map(|(number, extent)| Axis {
            var: symbols.axis(stage.axes.len() + number, extent),
            extent,
            role: Role::Independent,
        });
    // The last strip overlaps the one before it, and writes some of the same values again.
    let index = [(&strip.var * STRIP as i64).min((last.extent - STRIP) as i64) + &within.var];
    let (from, none) = ([last.var.clone()], Forms::default());
    for point in &mut stage.points {
        point.index = resolve(&point.index, &from, &index, symbols, &none)?;
        point.values = resolve(&point.values, &from, &index, symbols, &none)?;
    }
    stage.axes.pop();
    let along_rows = stage.axes.remove(along_rows);
    stage.axes.extend([strip, along_rows, within]);
    *uses = Uses::of_stage(stage, symbols);
    Ok(())
}
