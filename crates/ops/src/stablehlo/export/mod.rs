//! Export: a traced function as StableHLO text.

mod control;
mod emitter;
mod encoding;
mod formats;

use tanjit_core::{Closure, Result, Type, current_mode, error};
use tanjit_math::Mode;
use tanjit_stablehlo::{Attribute, Attributes, Module};

pub use self::emitter::{Emitter, Region, Ssa};
pub(crate) use self::formats::boundary_dtype;

/// How a primitive is written in StableHLO. One with an `ExpandRule` needs no such rule.
///
/// A rule need not think of the float formats that StableHLO lacks: the [`Emitter`] holds their
/// values in a wider type, and rounds the results of the rule.
pub trait StableHloRule {
    /// The operation that it becomes, or a few words on what it is composed of.
    fn name(&self) -> &str;

    /// Adds the operations that compute results of the types `outputs` from `inputs`.
    fn emit(&self, emitter: &mut Emitter, inputs: &[Ssa], outputs: &[Type]) -> Result<Vec<Ssa>>;
}

/// The text of a module whose `@main` computes `function`. What it captured becomes constants.
///
/// An argument or result in a float format that StableHLO lacks is passed as `f32` if that holds
/// all of its values, and otherwise as `f64`.
pub fn export(function: &Closure) -> Result<String> {
    Ok(export_module(function)?.to_string())
}

/// What [`export`] prints.
pub(crate) fn export_module(function: &Closure) -> Result<Module<'static>> {
    /// About what an operation takes as syntax and as text.
    const OPERATION_BYTES: usize = 2 << 10;
    let constants = function.captured.iter().filter_map(|value| value.ty().representation());
    // A constant is copied once, and its two digits a byte go to a string that doubles as it grows.
    let constants = constants.map(|ty| 5 * ty.size() * ty.dtype().size()).sum::<usize>();
    tanjit_core::check_memory(function.graph.operations() * OPERATION_BYTES + constants)?;
    function.graph.with_stack(|| module_of(function))
}

fn module_of(function: &Closure) -> Result<Module<'static>> {
    let function = function.expand()?;
    if let Some(equation) = function.graph.host_equation() {
        let name = equation.primitive().name();
        let error = error!(
            Unsupported,
            "`{name}` runs on the host, so it has no StableHLO form; export the part of the \
             program that works on arrays alone"
        );
        return Err(error.at(equation.source()));
    }
    let main = Emitter::portable().function(function.argument_types(), |emitter, arguments| {
        emitter.inline_closure(&function, arguments)
    })?;
    Ok(Module { name: Some("tanjit".into()), functions: vec![main] })
}

/// `attributes` with the precision of a product. By default a GPU would multiply `f32` with 10 bits
/// of significand, which only a mode with approximate functions allows.
pub(crate) fn precision(attributes: Attributes<'static>) -> Attributes<'static> {
    if current_mode().contains(Mode::AFN) {
        return attributes;
    }
    let highest = Attribute::Enum { kind: "precision", case: "HIGHEST" };
    attributes.with("precision_config", Attribute::List(vec![highest; 2]))
}
