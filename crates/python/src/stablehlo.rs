//! Imported StableHLO functions.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tanjit::Array;
use tanjit::extend::Source;
use tanjit::stablehlo::{Externals, Function, Module};

use crate::callback::python_callback;
use crate::convert::{Operand, PyArray, settled};
use crate::error::{Result, guard_transform};
use crate::source::interned;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<StableHloFunction>()
}

/// The `@main` of a text, as a function from arrays to a tuple of arrays.
#[pyclass(module = "tanjit._native", frozen)]
pub struct StableHloFunction(Function);

#[pymethods]
impl StableHloFunction {
    /// Imports `text`, linked to what it refers to. `sources` has a file and a line, or `None`, for
    /// each line of the text. With `as_printed`, its derivative is that of its operations.
    #[new]
    #[pyo3(signature = (text, constants=Vec::new(), callbacks=Vec::new(), sources=None, as_printed=false))]
    fn new(
        py: Python<'_>,
        text: &str,
        constants: Vec<Operand>,
        callbacks: Vec<Py<PyAny>>,
        sources: Option<Vec<Option<(String, u32)>>>,
        as_printed: bool,
    ) -> Result<Self> {
        let source = |(file, line): (String, u32)| Source::Script { file: interned(&file), line };
        let mut externals = Externals::default();
        externals.constants = constants.into_iter().map(|constant| constant.0).collect();
        externals.callbacks = callbacks.into_iter().map(python_callback).collect();
        externals.sources = sources.map(|all| all.into_iter().map(|x| x.map(source)).collect());
        guard_transform(py, || {
            let function = Module::parse(text)?.import_with("main", &externals)?;
            Ok(Self(if as_printed { function.differentiate_as_printed() } else { function }))
        })
    }

    #[pyo3(signature = (*arguments))]
    fn __call__<'py>(
        &self,
        py: Python<'py>,
        arguments: Vec<Operand>,
    ) -> Result<Bound<'py, PyTuple>> {
        guard_transform(py, || {
            let mut arguments: Vec<Array> = arguments.into_iter().map(|x| x.0).collect();
            for (argument, ty) in arguments.iter_mut().zip(self.0.argument_types()) {
                *argument = settled(argument.clone(), ty.dtype());
            }
            Ok(PyTuple::new(py, self.0.call(&arguments)?.into_iter().map(PyArray::from))?)
        })
    }
}
