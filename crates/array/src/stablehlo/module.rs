//! A parsed text, whose errors point into it.

use std::error::Error as _;
use std::fmt;

use tanjit_core::{Error, ErrorKind, Result, Source};
use tanjit_stablehlo::{self as syntax, Diagnostic, Fault, Position};

use super::export::DIFFERENTIABLE;
use super::import::{Importer, locate};
use super::{Externals, Function};

/// Reads the function `@main` from StableHLO text. An error has its line as its location.
pub fn import(text: &str) -> Result<Function> {
    Module::parse(text)?.import("main")
}

/// The functions of a StableHLO text. `Display` prints them without their locations.
///
/// ```
/// use tanjit::stablehlo::{Module, describe};
///
/// let text = "func.func @same(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }";
/// assert_eq!(Module::parse(text)?.import("same")?.argument_types().count(), 1);
///
/// let text = text.replace("return %x", "return %y");
/// let error = Module::parse(&text).unwrap_err();
/// assert!(describe(&error, "f.mlir", &text).starts_with("f.mlir:1:58: `%y` is not defined"));
/// # Ok::<(), tanjit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module<'a>(pub(super) syntax::Module<'a>);

impl<'a> Module<'a> {
    /// Reads a module, or a sequence of functions, in the pretty or the generic syntax.
    pub fn parse(text: &'a str) -> Result<Self> {
        syntax::parse(text).map(Self).map_err(to_error)
    }

    /// Reads a test file, whose parts are separated by lines that start with `// -----`. Each part
    /// is parsed on its own, and its lines count from the start of the file.
    pub fn parse_parts(text: &'a str) -> Vec<Result<Self>> {
        let parts = syntax::parse_parts(text).into_iter();
        parts.map(|part| part.map(Self).map_err(to_error)).collect()
    }

    /// The text as it was parsed.
    #[doc(hidden)]
    pub fn syntax(&self) -> &syntax::Module<'a> {
        &self.0
    }

    /// The names of the functions, without their `@`, in the order of the text.
    pub fn function_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.functions.iter().map(|function| &*function.name)
    }

    /// Imports the function `name`. What it calls is inlined.
    pub fn import(&self, name: &str) -> Result<Function> {
        self.import_with(name, Externals::none())
    }

    /// [`import`](Self::import) for a text that refers to things outside itself.
    pub fn import_with(&self, name: &str, externals: &Externals) -> Result<Function> {
        let importer = Importer::new(&self.0, externals);
        let function = importer.function(name)?;
        let is_differentiable = function.attributes.get(DIFFERENTIABLE) == Ok(true);
        Function::new(importer.trace(function)?, is_differentiable)
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An `error` of the program in `text`, as `FILE:LINE:COLUMN: cause` and an excerpt of that line.
/// What is not known of its place is left out.
pub fn describe(error: &Error, file: &str, text: &str) -> String {
    let diagnostic = error.source().and_then(|cause| cause.downcast_ref::<Diagnostic>());
    let position = match (diagnostic, error.location()) {
        (Some(diagnostic), _) => diagnostic.position(),
        (None, Some(Source::Line(line))) => Position { line, column: 0 },
        (None, _) => Position::default(),
    };
    Diagnostic::new(position, error.message()).render(file, text)
}

/// The diagnostic stays as the cause, since a location has no column.
pub(super) fn to_error(diagnostic: Diagnostic) -> Error {
    let kind = match diagnostic.fault() {
        Fault::Content => ErrorKind::Value,
        Fault::Depth => ErrorKind::TooDeep,
        Fault::Memory => ErrorKind::OutOfMemory,
    };
    locate(Error::new(kind, diagnostic.message()), diagnostic.position().line).caused_by(diagnostic)
}
