//! `x[index]`, iteration, and `x.at[index]`.

use pyo3::exceptions::{PyIndexError, PyNotImplementedError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyRange, PySlice, PyTuple};
use tanjit::{Array, DType, Index, Span};

use super::PyArray;
use crate::convert::{Operand, is_nested, to_array};
use crate::error::{Result, class_name, guard, type_error};

fn indices(key: &Bound<'_, PyAny>) -> Result<Vec<Index>> {
    match key.cast::<PyTuple>() {
        Ok(parts) => parts.iter().map(|part| index(&part)).collect(),
        Err(_) => Ok(vec![index(key)?]),
    }
}

fn index(part: &Bound<'_, PyAny>) -> Result<Index> {
    let py = part.py();
    if part.is_exact_instance_of::<PyInt>() {
        return Ok(Index::Position(saturated(part)?));
    }
    if part.is_instance_of::<PySlice>() {
        let bound = |name| {
            let bound = Some(part.getattr(name)?).filter(|bound| !bound.is_none());
            bound.as_ref().map(saturated).transpose()
        };
        let span = Span::new(bound(intern!(py, "start"))?, bound(intern!(py, "stop"))?);
        return Ok(span.step(bound(intern!(py, "step"))?.unwrap_or(1) as isize).into());
    }
    if part.is_none() {
        return Ok(Index::NewAxis);
    }
    if part.is(py.Ellipsis()) {
        return Ok(Index::Ellipsis);
    }
    let can_index = is_nested(part)
        || part.hasattr(intern!(py, "__array__"))?
        || part.is_instance_of::<PyInt>() && !part.is_instance_of::<PyBool>();
    if !can_index {
        return Err(PyIndexError::new_err(format!(
            "expected integers, slices, `...`, `None`, or arrays of integers or bools as indices, \
             found a `{}`",
            class_name(part)
        ))
        .into());
    }
    let array = to_array(part)?;
    Ok(if is_nested(part) && array.size() == 0 { array.astype(DType::I64) } else { array }.into())
}

/// An integer beyond 64 bits is as far out of range as the last one within them.
fn saturated(number: &Bound<'_, PyAny>) -> Result<i64> {
    match number.extract() {
        Err(_) if number.is_instance_of::<PyInt>() => {
            Ok(if number.gt(0)? { i64::MAX } else { -i64::MAX })
        }
        result => Ok(result?),
    }
}

#[pymethods]
impl PyArray {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        guard(key.py(), || Ok(self.array()?.at(indices(key)?).into()))
    }

    fn __setitem__(&self, _key: &Bound<'_, PyAny>, _value: &Bound<'_, PyAny>) -> Result {
        Err(type_error("an array is immutable: for `x[i] = y` write `x = x.at[i].set(y)`"))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        let positions = py.get_type::<PyRange>().call1((this.get().__len__()?,))?;
        let map = py.import(intern!(py, "builtins"))?.getattr(intern!(py, "map"))?;
        Ok(map.call1((this.getattr(intern!(py, "__getitem__"))?, positions))?)
    }

    /// Chooses elements to read or to change: `x.at[1:3].set(0)` is a copy of `x` with two zeros.
    #[getter]
    fn at(&self) -> Result<Indexer> {
        Ok(Indexer(self.array()?))
    }
}

/// `x.at`, which takes an index.
#[pyclass(module = "tanjit._native", frozen, mapping)]
pub struct Indexer(Array);

#[pymethods]
impl Indexer {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<Indexed> {
        guard(key.py(), || Ok(Indexed { array: self.0.clone(), indices: indices(key)? }))
    }
}

/// `x.at[index]`. An element that is chosen several times gets all of its values, and an update at
/// a computed index out of range is dropped. Compiled code updates in place where it can.
#[pyclass(module = "tanjit._native", frozen)]
pub struct Indexed {
    array: Array,
    indices: Vec<Index>,
}

/// Refuses a `mode` that asks for other behaviour out of range than `ours`.
fn check_mode(mode: Option<&str>, ours: &[&str]) -> Result {
    match mode {
        Some(mode) if mode != "promise_in_bounds" && !ours.contains(&mode) => {
            let message = format!("expected the mode `{}`, found `{mode}`", ours[0]);
            Err(PyNotImplementedError::new_err(message).into())
        }
        _ => Ok(()),
    }
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident |$x:ident, $at:ident, $values:ident| $body:expr;)+) => {
        #[pymethods]
        impl Indexed {
            /// The elements, as `x[index]` gives them.
            #[pyo3(signature = (*, indices_are_sorted=false, unique_indices=false, mode=None))]
            fn get(
                &self,
                py: Python<'_>,
                indices_are_sorted: bool,
                unique_indices: bool,
                mode: Option<&str>,
            ) -> Result<PyArray> {
                // They are promises that the compiler has no use for.
                _ = (indices_are_sorted, unique_indices);
                check_mode(mode, &["clip"])?;
                guard(py, || Ok(self.array.at(self.indices.clone()).into()))
            }

            $(
                $(#[$doc])*
                #[pyo3(signature = (values, *, indices_are_sorted=false, unique_indices=false, mode=None))]
                fn $name(
                    &self,
                    py: Python<'_>,
                    values: Operand,
                    indices_are_sorted: bool,
                    unique_indices: bool,
                    mode: Option<&str>,
                ) -> Result<PyArray> {
                    _ = (indices_are_sorted, unique_indices);
                    check_mode(mode, &["drop", "fill"])?;
                    let ($x, $at, $values) = (&self.array, self.indices.clone(), values.0);
                    guard(py, || Ok($body.into()))
                }
            )+
        }
    };
}

updates! {
    /// A copy with the elements replaced.
    set |x, at, values| x.update(at).set(values);
    /// A copy with `values` added to the elements.
    add |x, at, values| x.update(at).add(values);
    /// A copy with `values` subtracted from the elements.
    subtract |x, at, values| x.update(at).add(-values);
    /// A copy with the elements multiplied by `values`.
    multiply |x, at, values| x.update(at).mul(values);
    /// Another name for `multiply`.
    mul |x, at, values| x.update(at).mul(values);
    /// A copy with the elements divided by `values`.
    divide |x, at, values| (x / x.ones_like().update(at).mul(values));
    /// A copy with the elements raised to the power `values`.
    power |x, at, values| x.pow(x.ones_like().update(at).mul(values));
    /// A copy with the elements lowered to at most `values`.
    min |x, at, values| x.update(at).min(values);
    /// A copy with the elements raised to at least `values`.
    max |x, at, values| x.update(at).max(values);
}
