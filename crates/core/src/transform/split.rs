//! Partial evaluation: computes what the known inputs determine, and defers the rest.

use super::memo;
use crate::{
    Atom, Closure, Graph, Operand, Rest, Result, Split, SplitRule, Tangents, Type, Value, Values,
    Var, error, masked, pack, trace, unmasked,
};

/// The value of each variable that has one so far.
pub(super) struct Environment(Vec<Option<Value>>);

impl Environment {
    pub fn new(graph: &Graph, inputs: &[Operand]) -> Self {
        let mut values = vec![None; graph.var_count()];
        for (var, input) in graph.inputs().iter().zip(inputs) {
            values[var.index()] = input.known().cloned();
        }
        Self(values)
    }

    fn get(&self, atom: &Atom) -> Option<Value> {
        match atom {
            Atom::Var(var) => self.0[var.index()].clone(),
            Atom::Literal(literal) => Some(literal.value().clone()),
        }
    }

    pub fn operands(&self, graph: &Graph, atoms: &[Atom]) -> Vec<Operand> {
        let unknown = |atom| Operand::Linear(graph.atom_type(atom).clone());
        atoms
            .iter()
            .map(|atom| self.get(atom).map_or_else(|| unknown(atom), Operand::Known))
            .collect()
    }

    fn all<'a>(&self, atoms: impl IntoIterator<Item = &'a Atom>) -> Option<Values> {
        atoms.into_iter().map(|atom| self.get(atom)).collect()
    }

    fn set(&mut self, vars: &[Var], values: Values) {
        vars.iter().zip(values).for_each(|(var, value)| self.0[var.index()] = Some(value));
    }
}

enum Deferred {
    /// The equation at this position.
    Whole(usize),
    /// The second half of an equation that had a [`SplitRule`].
    Half { position: usize, rest: Rest, inputs: Vec<Atom>, outputs: Vec<Var> },
}

impl Graph {
    /// Binds now what the known inputs determine. Trace [`Split::rest`] to get the other half as a
    /// function: what it captures are the residuals.
    pub fn split(&self, inputs: &[Operand]) -> Result<Split> {
        let mut values = Environment::new(self, inputs);
        let mut deferred = Vec::new();
        for (position, equation) in self.equations().iter().enumerate() {
            if let Some(inputs) = values.all(equation.inputs()) {
                values.set(equation.outputs(), equation.rebind(&inputs)?);
            } else if let Some(rule) = equation.primitive().rule::<dyn SplitRule>() {
                let operands = values.operands(self, equation.inputs());
                let Split { known, rest } =
                    equation.in_scope(|| memo::split(equation, &operands, |x| rule.split(x)))?;
                let inputs = equation.inputs().iter().filter(|atom| values.get(atom).is_none());
                let (inputs, mut outputs) = (inputs.cloned().collect(), Vec::new());
                for (&var, value) in equation.outputs().iter().zip(known) {
                    outputs.extend(value.is_none().then_some(var));
                    values.0[var.index()] = value;
                }
                deferred.push(Deferred::Half { position, rest, inputs, outputs });
            } else {
                deferred.push(Deferred::Whole(position));
            }
        }

        let known: Tangents = self.outputs().iter().map(|atom| values.get(atom)).collect();
        let unknown = |var: &Var| values.0[var.index()].is_none();
        let inputs: Vec<Var> = self.inputs().iter().copied().filter(unknown).collect();
        let outputs = self.outputs().iter().filter(|atom| values.get(atom).is_none());
        let (outputs, graph): (Vec<Atom>, _) = (outputs.cloned().collect(), self.clone());
        let rest = move |unknown: &[Value]| {
            const SET: &str = "every variable is known by now";
            values.set(&inputs, unknown.into());
            for step in deferred {
                match step {
                    Deferred::Whole(position) => {
                        let equation = &graph.equations()[position];
                        let results =
                            equation.rebind(&values.all(equation.inputs()).expect(SET))?;
                        values.set(equation.outputs(), results);
                    }
                    Deferred::Half { position, rest, inputs, outputs } => {
                        let inputs = values.all(&inputs).expect(SET);
                        values
                            .set(&outputs, graph.equations()[position].in_scope(|| rest(&inputs))?);
                    }
                }
            }
            Ok(values.all(&outputs).expect(SET))
        };
        Ok(Split { known, rest: Box::new(rest) })
    }

    /// Binds the outputs at `inputs`, and returns them with the linear function that maps the
    /// tangents of the inputs marked in `wanted` to the tangents of the outputs. The list tells
    /// which outputs that function has a result for; the tangents of the others are zero.
    pub fn linearize(
        &self,
        inputs: &[Value],
        wanted: &[bool],
    ) -> Result<(Values, Closure, Vec<bool>)> {
        let types = masked(inputs, wanted).map(|input| input.ty().require_tangent());
        let types = types.collect::<Result<Vec<Type>>>()?;
        let mut nonzero = Vec::new();
        let jvp = trace("linearize", &types, |tangents| {
            Ok(pack(self.jvp(inputs, &unmasked(tangents.to_vec(), wanted))?, &mut nonzero))
        })?;

        let Split { mut known, rest } = jvp.graph.split(&jvp.operands())?;
        let outputs = known.drain(..self.outputs().len()).collect::<Option<Values>>();
        let outputs = outputs.ok_or_else(|| {
            error!(Type, "a derivative rule computed a function's value from its tangents")
        })?;
        let linear = trace("linearize", &types, |tangents| Ok(merge(known, rest(tangents)?)))?;
        Ok((outputs, linear.pruned(), nonzero))
    }
}

/// All the outputs of a [`Split`] in order, given the results of its second half.
pub fn merge(known: Tangents, rest: Values) -> Values {
    let mut rest = rest.into_iter();
    known.into_iter().filter_map(|known| known.or_else(|| rest.next())).collect()
}

impl Closure {
    /// The inputs of the graph, with the captured values known and the arguments not.
    pub fn operands(&self) -> Vec<Operand> {
        let known = self.captured.iter().cloned().map(Operand::Known);
        known.chain(self.argument_types().cloned().map(Operand::Linear)).collect()
    }
}
