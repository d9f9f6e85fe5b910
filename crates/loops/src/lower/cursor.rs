//! Where lowering stands in a graph, and what it can see ahead from there.

use std::cell::OnceCell;

use tanjit_core::{Equation, Graph};
use tanjit_expr::{Kind, PrimExpr};

use super::{Builder, Tensor};
use crate::program::{Axes, Role};

pub(super) struct Cursor {
    graph: Graph,
    /// How many equations have been begun.
    pub(super) begun: usize,
    /// For each variable, the position of the equation that reads it, unless there is another use.
    only_readers: OnceCell<Vec<Option<usize>>>,
}

impl Cursor {
    pub(super) fn new(graph: &Graph) -> Self {
        Self { graph: graph.clone(), begun: 0, only_readers: OnceCell::new() }
    }

    /// The one equation that reads the one result of the current equation, if that has `shape`.
    fn only_reader(&self, shape: &[usize]) -> Option<&Equation> {
        let (graph, equations) = (&self.graph, self.graph.equations());
        let readers = self.only_readers.get_or_init(|| {
            let (mut readers, mut is_read) =
                (vec![None; graph.var_count()], vec![false; graph.var_count()]);
            let operands = equations.iter().enumerate().map(|(at, e)| (Some(at), e.inputs()));
            for (position, atoms) in operands.chain([(None, graph.outputs())]) {
                for var in atoms.iter().filter_map(|atom| atom.var()) {
                    let was_read = std::mem::replace(&mut is_read[var.index()], true);
                    readers[var.index()] = position.filter(|_| !was_read);
                }
            }
            readers
        });
        let [result] = equations[self.begun - 1].outputs() else { return None };
        graph.var_type(*result).as_array().filter(|ty| ty.shape() == shape)?;
        Some(&equations[readers[result.index()]?])
    }
}

impl Builder {
    /// The axis of the current equation's result that comes last for its readers, if all that is
    /// done with it is to reorder its axes.
    ///
    /// This lowers the reader once more, on an array that nothing defines; pruning drops the steps.
    pub(super) fn axis_read_last(&mut self, shape: &[usize]) -> Option<usize> {
        let cursor = self.cursor.as_ref()?;
        let (graph, reader) = (cursor.graph.clone(), cursor.only_reader(shape)?.clone());
        let ([operand], [result]) = (reader.inputs(), reader.outputs()) else { return None };
        let [from, to] =
            [graph.atom_type(operand), graph.var_type(*result)].map(|ty| ty.as_array());
        let (dtype, to) = (from?.dtype(), to?.shape());
        if to.len() != shape.len() || reader.has_effect() || !reader.primitive().graphs().is_empty()
        {
            return None;
        }
        let stand_in = self.array(dtype, shape, self.depth());
        // The reader's rule must not look ahead in turn.
        let cursor = self.cursor.take();
        let view = self.equation(&graph, &reader, &[self.tensor(stand_in)]);
        self.cursor = cursor;
        let index = self.extend_axes(&mut Axes::new(), to, Role::Independent).ok()?;
        let read = self.resolve(&Tensor::at(view.ok()?.first()?, &index), &[], &[]).ok()?;
        let Kind::TensorLoad(load) = read.kind() else { return None };
        let is_last = |entry: &PrimExpr| entry.as_var().is_some() && Some(entry) == index.last();
        load.indices
            .iter()
            .position(is_last)
            .filter(|_| self.symbols.array(&load.buffer) == Some(stand_in))
    }
}
