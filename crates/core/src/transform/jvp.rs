//! Forward-mode differentiation.

use smallvec::SmallVec;

use super::{memo, tangents_from_pullback};
use crate::primitive::missing_rule;
use crate::scope::with_in_derivative;
use crate::{
    Closure, Equation, Graph, JointJvpRule, JvpRule, Literal, Result, Tangents, Type, Value,
    Values, VjpRule, check_types, ensure,
};

/// A value with its tangent.
type Dual = (Value, Option<Value>);

impl Graph {
    /// The outputs at `inputs`, and their derivatives in the direction of `tangents`.
    pub fn jvp(&self, inputs: &[Value], tangents: &[Option<Value>]) -> Result<(Values, Tangents)> {
        let duals = inputs.iter().cloned().zip(tangents.iter().cloned());
        let literal = |literal: &Literal| (literal.value().clone(), None);
        let apply = |equation: &Equation, duals: &[Dual]| -> Result<SmallVec<[Dual; 2]>> {
            let (inputs, tangents): (Values, Tangents) = duals.iter().cloned().unzip();
            let mut types = equation.outputs().iter().map(|&var| self.var_type(var));
            if tangents.iter().all(Option::is_none) || types.all(|ty| ty.tangent().is_none()) {
                return Ok(equation.rebind(&inputs)?.into_iter().map(|x| (x, None)).collect());
            }
            equation.in_scope(|| {
                let (outputs, tangents) =
                    with_in_derivative(true, || self.jvp_equation(equation, &inputs, &tangents))?;
                self.check_jvp(equation, outputs, tangents).map_err(|error| {
                    error.context(format!("the derivative of `{}`", equation.primitive().name()))
                })
            })
        };
        Ok(self.interpret(duals, literal, apply)?.into_iter().unzip())
    }

    fn jvp_equation(
        &self,
        equation: &Equation,
        inputs: &[Value],
        tangents: &[Option<Value>],
    ) -> Result<(Values, Tangents)> {
        let primitive = equation.primitive();
        if let Some(rule) = primitive.rule::<dyn JvpRule>() {
            let outputs = equation.rebind(inputs)?;
            let tangents = rule.jvp(inputs, &outputs, tangents)?;
            Ok((outputs, tangents))
        } else if let Some(rule) = primitive.rule::<dyn JointJvpRule>() {
            memo::jvp(equation, inputs, tangents, |inputs, tangents| rule.jvp(inputs, tangents))
        } else if let Some(rule) = primitive.rule::<dyn VjpRule>() {
            let outputs = equation.rebind(inputs)?;
            let pullback = |cotangents: &[Option<Value>]| rule.vjp(inputs, &outputs, cotangents);
            let tangents = tangents_from_pullback(primitive.name(), tangents, &outputs, pullback)?;
            Ok((outputs, tangents))
        } else if let Some(expansion) = self.expansion(equation)? {
            expansion.jvp(inputs, tangents)
        } else {
            Err(missing_rule(primitive.name(), "derivative (`JvpRule` or `VjpRule`)"))
        }
    }

    /// Pairs up what a rule returned, if it has the right types.
    fn check_jvp(
        &self,
        equation: &Equation,
        outputs: Values,
        tangents: Tangents,
    ) -> Result<SmallVec<[Dual; 2]>> {
        let types = equation.outputs().iter().map(|&var| self.var_type(var));
        check_types("output", types, outputs.iter().map(Value::ty))?;
        let (expected, found) = (outputs.len(), tangents.len());
        ensure!(expected == found, Type, "expected {expected} tangents, found {found}");
        let pair = |(output, tangent): Dual| {
            let tangent = checked_derivative("tangent", tangent, output.ty().tangent())?;
            Ok((output, tangent))
        };
        outputs.into_iter().zip(tangents).map(pair).collect()
    }
}

impl Closure {
    /// [`Graph::jvp`], with the captured values constant.
    pub fn jvp(
        &self,
        arguments: &[Value],
        tangents: &[Option<Value>],
    ) -> Result<(Values, Tangents)> {
        let tangents: Tangents =
            self.captured.iter().map(|_| None).chain(tangents.to_vec()).collect();
        self.graph.jvp(&self.inputs(arguments.to_vec()), &tangents)
    }
}

/// Checks the type of a tangent or cotangent, and drops one that belongs to a value with none.
pub(super) fn checked_derivative(
    what: &str,
    derivative: Option<Value>,
    expected: Option<Type>,
) -> Result<Option<Value>> {
    let Some((derivative, expected)) = derivative.zip(expected) else { return Ok(None) };
    let found = derivative.ty();
    ensure!(found.matches(&expected), Type, "expected a {what} of type {expected}, found {found}");
    Ok(Some(derivative))
}
