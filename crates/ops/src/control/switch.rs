//! The `switch` primitive: runs one of several graphs.

use std::sync::Arc;

use tanjit_core::{
    ArrayType, BatchRule, Batched, Batches, Closure, EvalRule, Graph, JointJvpRule, Operand,
    Primitive, PruneRule, Pruned, Result, Rules, Split, SplitRule, Tangents, TransposeRule, Type,
    Types, Value, Values, bind, check_types, ensure, error, masked, merge, presence, stop_gradient,
    trace, unmasked, unpack,
};
use tanjit_cpu::{Builder, Lowering, Tensor, Tensors};
use tanjit_math::{DType, Predicate};

use super::nested::{
    batchedness, can_speculate, choose, count, forwarded, known_values, lane_by_lane, leading,
    marked_cotangents, not, offer_all, second_half, settle, to_leading, trace_lane, with_tangents,
};
use crate::{Array, lax};

/// Its operands are an `i32` index, which is clamped to the range of the branches, and the inputs
/// that all the branches take.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Switch {
    pub branches: Vec<Graph>,
}

/// Binds `switch`: applies the branch at `index`, a scalar `i32` that is clamped, to `operands`.
#[track_caller]
pub fn bind_switch(index: &Value, branches: Vec<Closure>, operands: &[Value]) -> Result<Values> {
    let mut inputs = Values::from(operands);
    let mut position = |value: &Value| {
        inputs.iter().position(|input| input.is(value)).unwrap_or_else(|| {
            inputs.push(value.clone());
            inputs.len() - 1
        })
    };
    let reads: Vec<Vec<usize>> = branches
        .iter()
        .map(|branch| branch.captured.iter().map(&mut position).chain(0..operands.len()).collect())
        .collect();
    // Every branch gets the same inputs: the operands, and all that any of them captured.
    let widen = |(branch, reads): (Closure, Vec<usize>)| {
        let call = |all: &[Value]| {
            branch.graph.call(&Values::from_iter(reads.iter().map(|&at| all[at].clone())))
        };
        Ok(trace("switch", inputs.iter().map(Value::ty), call)?.graph)
    };
    let branches = branches.into_iter().zip(reads).map(widen).collect::<Result<_>>()?;
    bind(Switch { branches }, [index].into_iter().chain(&inputs))
}

impl Switch {
    fn outputs(&self) -> usize {
        self.branches[0].outputs().len()
    }

    /// Traces `f` on each branch, as a function of nothing but what it captures.
    fn each(&self, mut f: impl FnMut(&Graph) -> Result<Values>) -> Result<Vec<Closure>> {
        self.branches.iter().map(|branch| trace("switch", [], |_| f(branch))).collect()
    }
}

impl Primitive for Switch {
    fn name(&self) -> &str {
        "switch"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        let first = self.branches.first().ok_or_else(|| error!(Value, "expected a branch"))?;
        let (index, expected) = (inputs[0], ArrayType::scalar(DType::I32).into());
        ensure!(index.matches(&expected), Type, "expected an index of {expected}, found {index}");
        let mut types: Types = first.output_types().cloned().collect();
        for (number, branch) in self.branches.iter().enumerate() {
            check_types("operand", branch.input_types(), inputs[1..].iter().copied())?;
            check_types("result", &types, branch.output_types())
                .map_err(|error| error.context(format!("branch {number} differs from branch 0")))?;
            // A result is weak only if it is so in every branch.
            for (ty, other) in types.iter_mut().zip(branch.output_types()) {
                if ty.as_array().is_some_and(ArrayType::is_weak) {
                    ty.clone_from(other);
                }
            }
        }
        Ok(types)
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        offer_all(self, rules);
    }

    fn parameters(&self) -> String {
        String::new()
    }

    fn graphs(&self) -> &[Graph] {
        &self.branches
    }

    fn bind_with(&self, graphs: Vec<Closure>, inputs: &[Value]) -> Result<Values> {
        bind_switch(&inputs[0], graphs, &inputs[1..])
    }
}

impl EvalRule for Switch {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        let index = usize::try_from(inputs[0].element(0).to_i64()).unwrap_or(0);
        self.branches[index.min(self.branches.len() - 1)].call(&inputs[1..])
    }
}

impl Lowering for Switch {
    fn lower(&self, b: &mut Builder, inputs: &[Tensor], _: &[&ArrayType]) -> Result<Tensors> {
        b.switch(&inputs[0], self.branches.len(), |b, taken| {
            b.call(&self.branches[taken], &inputs[1..])
        })
    }
}

impl JointJvpRule for Switch {
    fn jvp(&self, inputs: &[Value], tangents: &[Option<Value>]) -> Result<(Values, Tangents)> {
        let (branches, nonzero) = settle(vec![false; self.outputs()], |nonzero, found| {
            self.each(|branch| {
                let (outputs, tangents) = branch.jvp(&inputs[1..], &tangents[1..])?;
                found.mark(presence(&tangents));
                with_tangents(&outputs, &tangents, nonzero)
            })
        })?;
        Ok(unpack(bind_switch(&inputs[0], branches, &[])?, &nonzero))
    }
}

impl SplitRule for Switch {
    fn split(&self, inputs: &[Operand]) -> Result<Split> {
        let Some(index) = inputs[0].known().cloned() else {
            let (whole, known) = (self.clone(), known_values(inputs));
            let rest = move |unknown: &[Value]| bind(whole, &merge(known, unknown.into()));
            return Ok(Split { known: vec![None; self.outputs()].into(), rest: Box::new(rest) });
        };

        // Each first half returns its known outputs, and then the residuals of its second half.
        let ((firsts, seconds), unknown) =
            settle(vec![false; self.outputs()], |unknown, found| {
                let mut seconds = Vec::new();
                let firsts = self.each(|branch| {
                    let split = branch.split(&inputs[1..])?;
                    found.mark(not(&presence(&split.known)));
                    let known: Values =
                        masked(&split.known, &not(unknown)).flatten().cloned().collect();
                    let second = second_half(split, &inputs[1..], unknown)?;
                    seconds.push(second.graph);
                    Ok(known.into_iter().chain(second.captured).collect())
                })?;
                Ok((firsts, seconds))
            })?;

        // A residual from outside the branch goes straight to the second half. Each of the others
        // has a result of its own, for which the other branches give zero.
        let shared = count(&not(&unknown));
        let outside = |first: &Closure| -> Tangents {
            let input = |position| Some(first.captured[forwarded(&first.graph, position)?].clone());
            (shared..first.graph.outputs().len()).map(input).collect()
        };
        let outside: Vec<_> = firsts.iter().map(outside).collect();
        let inside: Vec<_> = outside.iter().map(|values| not(&presence(values))).collect();
        let pad = |(taken, first): (usize, &Closure)| {
            trace("switch", [], |_| {
                let own = first.call(&[])?;
                let mut results = Values::from(&own[..shared]);
                for (other, (first, inside)) in firsts.iter().zip(&inside).enumerate() {
                    for (at, ty) in
                        masked(first.graph.output_types().enumerate().skip(shared), inside)
                    {
                        results.push(if other == taken { own[at].clone() } else { ty.zero()? });
                    }
                }
                Ok(results)
            })
        };
        let padded = firsts.iter().enumerate().map(pad).collect::<Result<_>>()?;
        let mut results = bind_switch(&index, padded, &[])?.into_iter();

        let known = unmasked(results.by_ref(), &not(&unknown));
        let second = |((graph, outside), inside): ((Graph, Tangents), Vec<bool>)| {
            let inside = results.by_ref().take(count(&inside)).collect();
            Closure { graph, captured: merge(outside, inside).into_vec() }
        };
        let seconds = seconds.into_iter().zip(outside).zip(inside).map(second).collect();
        Ok(Split { known, rest: Box::new(move |unknown| bind_switch(&index, seconds, unknown)) })
    }
}

impl TransposeRule for Switch {
    fn transpose(&self, inputs: &[Operand], cotangents: &[Option<Value>]) -> Result<Tangents> {
        let index = inputs[0].known();
        let index = index.ok_or_else(|| error!(Type, "`switch` is not linear in its index"))?;
        let operands = &inputs[1..];
        let (branches, nonzero) = settle(vec![false; operands.len()], |nonzero, found| {
            self.each(|branch| {
                let results = branch.transpose(operands, cotangents)?;
                found.mark(presence(&results));
                marked_cotangents(branch.input_types(), &results, nonzero)
            })
        })?;
        Ok(unmasked(bind_switch(index, branches, &[])?, &[&[false], &nonzero[..]].concat()))
    }
}

impl BatchRule for Switch {
    fn batch(&self, size: usize, inputs: &[Batched]) -> Result<Batches> {
        if inputs[0].axis.is_some() {
            if !self.branches.iter().all(can_speculate) {
                return lane_by_lane(self.clone(), size, inputs);
            }
            return trace_lane(inputs, |lane| self.select_among_all(lane, inputs))?
                .batch(size, inputs);
        }
        let (branches, batched) = settle(vec![false; self.outputs()], |batched, found| {
            self.each(|branch| {
                let outputs = branch.batch(size, &inputs[1..])?;
                found.mark(batchedness(&outputs));
                to_leading(&outputs, size, batched)
            })
        })?;
        Ok(leading(bind_switch(&inputs[0].value, branches, &[])?, &batched))
    }
}

impl Switch {
    /// Runs every branch for one `lane` of the batch `inputs`, and keeps the results of one.
    fn select_among_all(&self, lane: &[Value], inputs: &[Batched]) -> Result<Values> {
        let (index, last) = (Array::try_from(lane[0].clone())?, self.branches.len() - 1);
        let mut results = Values::new();
        for (number, branch) in self.branches.iter().enumerate() {
            let predicate = match number {
                _ if last == 0 => return branch.call(&lane[1..]),
                0 => Predicate::Le,
                _ if number == last => Predicate::Ge,
                _ => Predicate::Eq,
            };
            let taken = lax::compare(predicate, &index, &Array::scalar(number as i32))?;
            // A branch that is not taken gets a zero cotangent, but zero times its infinite slope
            // would be NaN. So its derivative is cut off at its inputs too.
            let guard = |(value, input): (&Value, &Batched)| {
                let ty = value.ty();
                match input.value.is_traced()
                    && ty.tangent().is_some()
                    && ty.representation().is_some()
                {
                    true => choose(&taken, value, &stop_gradient(value)),
                    false => Ok(value.clone()),
                }
            };
            let operands =
                lane.iter().zip(inputs).skip(1).map(guard).collect::<Result<Values>>()?;
            let outputs = branch.call(&operands)?;
            results = match number {
                0 => outputs,
                _ => outputs
                    .iter()
                    .zip(&results)
                    .map(|(new, old)| choose(&taken, new, old))
                    .collect::<Result<_>>()?,
            };
        }
        Ok(results)
    }
}

impl PruneRule for Switch {
    fn prune(&self, used: &[bool]) -> Option<Pruned> {
        let (branches, reads): (Vec<_>, Vec<_>) =
            self.branches.iter().map(|branch| branch.prune(used)).unzip();
        let read: Vec<_> =
            (0..reads[0].len()).map(|at| reads.iter().any(|read| read[at])).collect();
        let branches =
            branches.iter().map(|branch| branch.select_inputs(masked(0.., &read))).collect();
        let (smaller, inputs) = (Self { branches }, [&[true], &read[..]].concat());
        (smaller != *self).then(|| Pruned {
            primitive: Arc::new(smaller),
            inputs,
            outputs: used.to_vec(),
        })
    }
}
