//! Export: a traced function as StableHLO text.

mod control;
mod derivative;
mod emitter;
mod encoding;
mod formats;
mod ties;

use std::fmt::{self, Write};

use tanjit_core::{Closure, Result, Type, check_memory, current_mode, error};
use tanjit_math::Mode;
use tanjit_stablehlo::{Attribute, Attributes, Module};

pub(super) use self::derivative::DIFFERENTIABLE;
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
/// all of its values, and otherwise as `f64`. If the printed operations have the derivative of
/// `function`, the text says so, and can be differentiated after an import.
pub fn export(function: &Closure) -> Result<String> {
    let (mut module, mut text) = (export_module(function)?, Text::default());
    if function.graph.with_stack(|| Ok(derivative::survives_export(&function.graph)))? {
        module.functions[0].attributes.push(DIFFERENTIABLE, true);
    }
    match write!(text, "{module}") {
        Ok(()) => Ok(text.0),
        Err(_) => Err(error!(OutOfMemory, "memory is short: cannot allocate the text")),
    }
}

/// A string that fails to grow where `String` would abort.
#[derive(Default)]
struct Text(String);

impl Write for Text {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.0.try_reserve(part.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(part)
    }
}

/// What [`export`] prints.
pub(crate) fn export_module(function: &Closure) -> Result<Module<'static>> {
    /// About what an operation takes as syntax and as text.
    const OPERATION_BYTES: usize = 2 << 10;
    check_memory(function.graph.operations() * OPERATION_BYTES)?;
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
    Ok(Module { name: Some("tanjit".into()), functions: vec![main], ..Module::default() })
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
