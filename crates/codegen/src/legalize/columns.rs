//! De-interleaving loads, for a shuffle that takes every third word of three loads.
//!
//! ```text
//! a = load [p]
//! b = load [p + 16]                          x = loadcolumns(3) [p]
//! c = load [p + 32]                    =>    y = column x #1
//! y = (a[1], b[0], b[3], c[2])               z = column x #2
//! ```
//!
//! Two or four columns take as few shuffles as such a load does, and so do lanes of eight bytes.

use super::Legalizer;
use crate::ir::*;
use crate::target::{Pick, wanted};

const COLUMNS: u8 = 3;

impl Legalizer<'_> {
    /// Notes where a whole vector was loaded from, as it was before the target's addressing modes
    /// had their say.
    pub(super) fn note_row(&mut self, value: Value, unit: Unit, address: Address) {
        if self.target.has(Op::LoadColumns(COLUMNS), unit) {
            self.rows.insert(value, address);
        }
    }

    /// The column that `picks` takes from `sources`, if it is one and their memory is unchanged.
    pub(super) fn column(&mut self, sources: &[Value], picks: &[Pick]) -> Option<Value> {
        let (words, first) = (picks.len(), *self.rows.get(&sources[0])?);
        let is_row = |(source, row): (&Value, usize)| {
            self.rows.get(source) == Some(&first.plus((4 * words * row) as i32))
                && self.b.is_current(*source)
        };
        if sources.len() != usize::from(COLUMNS) || !sources.iter().zip(0..).all(is_row) {
            return None;
        }
        let is_column = |&column: &usize| {
            wanted(picks).all(|(at, source, word)| {
                let element = at * sources.len() + column;
                (source, word) == (sources[element / words], element % words)
            })
        };
        let column = (0..sources.len()).find(is_column)?;
        let load = Inst::new(Op::LoadColumns(COLUMNS), Unit::words(4 * words as u8), []);
        let load = self.at(load, first);
        Some(self.b.load_column(load, column))
    }
}
