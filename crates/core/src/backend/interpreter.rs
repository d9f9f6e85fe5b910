//! The reference interpreter: each primitive's `EvalRule`, one after the other.

use std::sync::Arc;

use tanjit_math::{FloatSettings, Scalar};

use crate::fork::Lazy;
use crate::{
    ArrayType, Backend, Equation, EvalRule, Executable, Graph, Result, Type, Types, Value, Values,
    check_memory, check_types, with_backend,
};

/// The backend that the others are tested against: slow, and obviously right.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

impl Backend for Interpreter {
    fn name(&self) -> &str {
        "interpreter"
    }

    fn compile(&self, graph: &Graph) -> Result<Arc<dyn Executable>> {
        Ok(Arc::new(Interpreted(graph.clone())))
    }
}

struct Interpreted(Graph);

impl Executable for Interpreted {
    fn run(&self, arguments: Values) -> Result<Values> {
        crate::blocking(|| Interpreter::run(&self.0, &arguments))
    }
}

impl Interpreter {
    /// Runs a graph that is fit for a backend. An [`EvalRule`] calls this on a small nested graph,
    /// such as the combiner of a reduction.
    pub fn run(graph: &Graph, arguments: &[Value]) -> Result<Values> {
        static SHARED: Lazy<Arc<dyn Backend>> = Lazy::new(|| Arc::new(Interpreter));
        graph.check_arguments(arguments)?;
        let arguments = arguments.iter().map(Value::to_host).collect::<Result<Values>>()?;
        // Whatever a rule computes by binding or calling must be interpreted too.
        let outputs = with_backend(&SHARED, || {
            let apply = |equation: &Equation, inputs: &[Value]| {
                // A rule may hold all of its largest array as a list of scalars.
                let outputs = equation.outputs().iter().map(|&var| graph.var_type(var));
                let arrays = inputs.iter().map(Value::ty).chain(outputs).filter_map(Type::as_array);
                let largest = arrays.map(ArrayType::size).max().unwrap_or(0);
                check_memory(largest * size_of::<Scalar>()).map_err(|e| e.at(equation.source()))?;
                evaluate(graph, equation, inputs)
            };
            graph
                .with_stack(|| graph.interpret(arguments, |literal| literal.value().clone(), apply))
        })?;
        let typed = outputs.into_iter().zip(graph.output_types());
        Ok(typed.map(|(output, ty)| output.relabel(ty)).collect())
    }
}

/// Applies the `EvalRule` of one equation of `graph` to values on the host.
pub(super) fn evaluate(graph: &Graph, equation: &Equation, inputs: &[Value]) -> Result<Values> {
    let _floats = FloatSettings::standard();
    equation.in_scope(|| {
        let primitive = equation.primitive();
        let types: Types = equation.outputs().iter().map(|&v| graph.var_type(v).clone()).collect();
        let outputs = primitive.require::<dyn EvalRule>("evaluation")?.eval(inputs, &types)?;
        check_types("output", &types, outputs.iter().map(Value::ty))
            .map_err(|error| error.context(format!("evaluating `{}`", primitive.name())))?;
        Ok(outputs)
    })
}
