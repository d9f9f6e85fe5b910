//! Batching: runs a graph on many inputs at once.

use smallvec::smallvec;

use super::memo;
use crate::domain::arrays;
use crate::stack::{Stack, Unstack};
use crate::{
    BatchRule, Batched, Batches, Closure, Equation, Graph, Literal, Result, Type, Types, Value,
    Values, bind, bind_one, check_types, ensure, trace,
};

impl Graph {
    /// Applies the graph to each element of a batch of `size`. An output that depends on no
    /// batched input stays shared.
    pub fn batch(&self, size: usize, inputs: &[Batched]) -> Result<Batches> {
        let literal = |literal: &Literal| Batched::shared(literal.value().clone());
        let apply = |equation: &Equation, inputs: &[Batched]| {
            if inputs.iter().all(|input| input.axis.is_none()) {
                let values: Values = inputs.iter().map(|input| input.value.clone()).collect();
                return Ok(equation.rebind(&values)?.into_iter().map(Batched::shared).collect());
            }
            equation.in_scope(|| self.batch_equation(equation, size, inputs))
        };
        Ok(self.interpret(inputs.iter().cloned(), literal, apply)?.into())
    }

    fn batch_equation(
        &self,
        equation: &Equation,
        size: usize,
        inputs: &[Batched],
    ) -> Result<Batches> {
        let primitive = equation.primitive();
        let types = equation.outputs().iter().map(|&var| self.var_type(var));
        if let Some(rule) = primitive.rule::<dyn BatchRule>() {
            let outputs = memo::batch(equation, size, inputs, |inputs| rule.batch(size, inputs));
            let checked = outputs.and_then(|outputs| {
                let expected = types.zip(&outputs).map(|(ty, output)| match output.axis {
                    Some(axis) => ty.batched(size, axis),
                    None => Ok(ty.clone()),
                });
                let expected = expected.collect::<Result<Types>>()?;
                check_types("output", &expected, outputs.iter().map(|output| output.value.ty()))?;
                ensure!(outputs.len() == equation.outputs().len(), Type, "too few outputs");
                Ok(outputs)
            });
            return checked
                .map_err(|error| error.context(format!("batching `{}`", primitive.name())));
        }
        if let Some(expansion) = self.expansion(equation)? {
            return expansion.batch(size, inputs);
        }
        let element_types = equation.inputs().iter().map(|atom| self.atom_type(atom));
        let single = trace("vmap", element_types, |inputs| equation.rebind(inputs))?.graph;
        Ok(single.map(size, inputs)?.into_iter().map(|value| Batched::along(value, 0)).collect())
    }

    /// Batches without any rule, by applying the graph to one element after the other. The results
    /// run along axis 0.
    pub fn map(&self, size: usize, inputs: &[Batched]) -> Result<Values> {
        if self.input_types().chain(self.output_types()).all(|ty| ty.representation().is_some()) {
            return arrays()?.map(self, size, inputs);
        }
        // A compiled loop cannot index Rust objects, so this one is unrolled.
        let elements = inputs.iter().map(|input| match input.axis {
            Some(_) => bind(Unstack, [&input.to_axis(size, 0)?]),
            None => Ok(smallvec![input.value.clone(); size]),
        });
        let elements = elements.collect::<Result<Vec<_>>>()?;
        let call =
            |index: usize| self.call(&Values::from_iter(elements.iter().map(|e| e[index].clone())));
        let results = (0..size).map(call).collect::<Result<Vec<_>>>()?;
        let stack = |(position, ty): (usize, &Type)| {
            bind_one(Stack(ty.batched(size, 0)?), results.iter().map(|result| &result[position]))
        };
        self.output_types().enumerate().map(stack).collect()
    }
}

impl Closure {
    /// [`Graph::batch`], with the captured values shared.
    pub fn batch(&self, size: usize, arguments: &[Batched]) -> Result<Batches> {
        let captured = self.captured.iter().cloned().map(Batched::shared);
        self.graph.batch(size, &captured.chain(arguments.iter().cloned()).collect::<Batches>())
    }
}

impl Batched {
    /// A batch along `axis`.
    pub fn along(value: Value, axis: usize) -> Self {
        Self { value, axis: Some(axis) }
    }

    /// A value that every element of the batch shares.
    pub fn shared(value: Value) -> Self {
        Self { value, axis: None }
    }

    /// The type of one element of the batch.
    pub fn element_type(&self) -> Result<Type> {
        let ty = self.value.ty();
        self.axis.map_or_else(|| Ok(ty.clone()), |axis| Ok(ty.unbatched(axis)?.1))
    }

    /// The whole batch of `size` elements along `axis`. A shared value is repeated.
    pub fn to_axis(&self, size: usize, axis: usize) -> Result<Value> {
        if self.axis == Some(axis) {
            return Ok(self.value.clone());
        }
        let element = self.element_type()?;
        let ty = element.batched_in_array(size, axis)?;
        if ty.representation().is_none() {
            let first = axis == 0 && self.axis.is_none();
            ensure!(
                first,
                Unsupported,
                "{ty} is not held in an array, so its batch axis must be 0"
            );
            return bind_one(Stack(ty), vec![&self.value; size]);
        }
        let array = self.value.to_representation()?;
        let moved = match self.axis {
            Some(from) => {
                element.batched_in_array(size, from)?;
                arrays()?.move_axis(&array, from, axis)?
            }
            None => arrays()?.repeat(&array, size, axis)?,
        };
        moved.retype(&ty)
    }
}
