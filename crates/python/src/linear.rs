//! `linearize` and `vjp`, and the linear functions that they return.

use std::hash::BuildHasher;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rustc_hash::FxBuildHasher;
use tanjit::extend::{Closure, Graph, Type, Types, Value, trace};

use crate::callable::{arguments, call_on};
use crate::convert::settle;
use crate::error::{OrRaise, Result, guard, guard_transform, type_error};
use crate::transforms::with_aux;
use crate::tree::{PyTree, TreeDef};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module, linearize, vjp);
    module.add_class::<LinearMap>()?;
    module.add_class::<LinearGraph>()
}

type Object<'py> = Bound<'py, PyAny>;

/// The result of `function`, and the map from a tangent of `x` to its tangent.
#[pyfunction]
fn linearize<'py>(function: &Object<'py>, x: &Object<'py>) -> Result<(Object<'py>, LinearMap)> {
    guard_transform(x.py(), || {
        let primal = PyTree::new(x)?;
        let (value, map) = tanjit::linearize(|x| call_on(function, x).or_raise(), &primal);
        Ok((value.into_python(x.py())?, LinearMap::new(map, &primal, Type::tangent)))
    })
}

/// The first result of `function`, the map from its cotangent to that of `x`, and the second result.
#[pyfunction]
fn vjp<'py>(
    function: &Object<'py>,
    x: &Object<'py>,
) -> Result<(Object<'py>, LinearMap, Object<'py>)> {
    let py = x.py();
    guard_transform(py, || {
        let (primal, map, aux) =
            tanjit::vjp_with_aux(|x| with_aux(function, x).or_raise(), PyTree::new(x)?);
        Ok((
            primal.to_python(py)?,
            LinearMap::new(map, &primal, Type::cotangent),
            aux.into_python(py)?,
        ))
    })
}

/// A derivative at a point, as a function of one tree. It is itself a tree, whose leaves are the
/// values that it has saved, so a transformed function can return it and take it.
#[pyclass(module = "tanjit._native", frozen)]
struct LinearMap(Form);

enum Form {
    Whole {
        map: tanjit::LinearMap<PyTree, PyTree>,
        input: TreeDef,
        types: Types,
    },
    /// As it comes out of a tree.
    Parts {
        saved: Py<PyTuple>,
        rest: LinearGraph,
    },
}

impl LinearMap {
    /// `map` takes a `derivative` of `primal`.
    fn new(
        map: tanjit::LinearMap<PyTree, PyTree>,
        primal: &PyTree,
        derivative: fn(&Type) -> Option<Type>,
    ) -> Self {
        let types = primal
            .leaves
            .iter()
            .map(Value::ty)
            .map(|ty| derivative(ty).unwrap_or_else(|| ty.clone()));
        Self(Form::Whole { map, input: primal.def.clone(), types: types.collect() })
    }
}

#[pymethods]
impl LinearMap {
    #[pyo3(signature = (derivative, /))]
    fn __call__<'py>(&self, derivative: &Object<'py>) -> Result<Object<'py>> {
        let py = derivative.py();
        guard_transform(py, || {
            let mut tree = PyTree::new(derivative)?;
            let (saved, LinearGraph { graph, input, output }) = match &self.0 {
                Form::Whole { map, types, .. } => {
                    settle(&mut tree.leaves, types);
                    return map(&tree).into_python(py);
                }
                Form::Parts { saved, rest } => (PyTree::new(saved.bind(py))?.leaves, rest),
            };
            if tree.def != *input {
                return Err(type_error(format!(
                    "expected a tree like {input:?}, found {:?}",
                    tree.def
                )));
            }
            settle(&mut tree.leaves, graph.input_types().skip(saved.len()));
            let leaves = graph.call(&[saved, tree.leaves].concat())?;
            PyTree { leaves, def: output.clone() }.into_python(py)
        })
    }

    /// The saved values, and all the rest.
    fn _flatten<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyTuple>, LinearGraph)> {
        let (map, input, types) = match &self.0 {
            Form::Whole { map, input, types } => (map, input, types),
            Form::Parts { saved, rest } => return Ok((saved.bind(py).clone(), rest.clone())),
        };
        guard_transform(py, || {
            let mut output = None;
            let Closure { graph, captured } = trace("vjp", types, |leaves| {
                let result = map(&PyTree { leaves: leaves.into(), def: input.clone() });
                output = Some(result.def);
                Ok(result.leaves)
            })?;
            let output = output.expect("the traced function has run");
            Ok((arguments(py, &captured)?, LinearGraph { graph, input: input.clone(), output }))
        })
    }

    /// The inverse of `_flatten`.
    #[staticmethod]
    fn _unflatten(rest: &LinearGraph, saved: Py<PyTuple>) -> Self {
        Self(Form::Parts { saved, rest: rest.clone() })
    }
}

/// A `LinearMap` without the values that it has saved, which are the first inputs of the graph.
#[pyclass(module = "tanjit._native", frozen)]
#[derive(Clone, PartialEq, Hash)]
struct LinearGraph {
    graph: Graph,
    input: TreeDef,
    output: TreeDef,
}

#[pymethods]
impl LinearGraph {
    fn __eq__(&self, py: Python<'_>, other: &Self) -> Result<bool> {
        guard(py, || Ok(self == other))
    }

    fn __hash__(&self) -> u64 {
        FxBuildHasher.hash_one(self)
    }
}
