//! The operands and the results of a call.

use tanjit_core::{ArrayType, Result, ensure};

/// The types that a target is told of, with tuples flattened. `None` is a token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// What it reads.
    pub operands: Vec<Option<ArrayType>>,
    /// What it writes.
    pub results: Vec<Option<ArrayType>>,
    /// The positions of each operand and result that are one buffer.
    pub aliases: Vec<(usize, usize)>,
    /// Whether the results are in a tuple, as several always are.
    pub has_tuple_result: bool,
}

/// The memory of a call: its inputs, and then its outputs.
pub(super) struct Regions {
    pub inputs: usize,
    /// The bytes of each region.
    pub lengths: Vec<usize>,
    /// The region of each operand and then of each result. A token has none.
    pub of_buffers: Vec<Option<usize>>,
}

impl Signature {
    /// The result whose buffer holds the operand at `position` when the call begins.
    pub fn result_over(&self, position: usize) -> Option<usize> {
        self.aliases.iter().find(|alias| alias.0 == position).map(|alias| alias.1)
    }

    pub(super) fn regions(&self) -> Result<Regions> {
        for (count, &(operand, result)) in self.aliases.iter().enumerate() {
            let (a, b) = (self.operands.get(operand), self.results.get(result));
            ensure!(
                a.is_some() && a == b,
                Type,
                "expected an operand {operand} and a result {result} of one type, since they alias"
            );
            let is_new = self.aliases[..count].iter().all(|x| x.0 != operand && x.1 != result);
            ensure!(is_new, Value, "operand {operand} or result {result} has two aliases");
        }
        let mut lengths = Vec::new();
        let mut add = |ty: Option<&ArrayType>| {
            let Some(ty) = ty else { return Ok(None) };
            lengths.push(ty.bytes()?);
            Ok(Some(lengths.len() - 1))
        };
        let own = |(position, ty): (usize, &Option<_>)| {
            add(ty.as_ref().filter(|_| self.result_over(position).is_none()))
        };
        let mut of_buffers: Vec<_> =
            self.operands.iter().enumerate().map(own).collect::<Result<_>>()?;
        let inputs = of_buffers.iter().flatten().count();
        for ty in &self.results {
            of_buffers.push(add(ty.as_ref())?);
        }
        for &(operand, result) in &self.aliases {
            of_buffers[operand] = of_buffers[self.operands.len() + result];
        }
        Ok(Regions { inputs, lengths, of_buffers })
    }
}
