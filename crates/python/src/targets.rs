//! The targets of custom calls that JAX has, as Python hands them over: in capsules.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::NonNull;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tanjit::stablehlo::Targets;
use tanjit_pjrt::custom_call::{Handlers, StateType, Target};

use crate::error::Result;

type Capsule<'py> = Bound<'py, PyCapsule>;

/// What `tanjit._jax.targets.lookup` returns for a name that is registered.
#[derive(FromPyObject)]
enum Registered<'py> {
    Untyped(Capsule<'py>),
    /// The handler of each stage, and the id and the info of each type of state.
    Ffi(HashMap<String, Capsule<'py>>, Vec<(Capsule<'py>, Capsule<'py>)>),
}

/// The targets that the Python function `lookup` finds.
pub fn python_targets(lookup: Py<PyAny>) -> Targets {
    Targets::new(move |name| {
        Ok(Python::attach(|py| -> Result<_> {
            let found: Option<Registered<'_>> = lookup.bind(py).call1((name,))?.extract()?;
            found.map(target).transpose()
        })?)
    })
}

fn target(registered: Registered<'_>) -> Result<Target> {
    let (stages, capsules) = match registered {
        Registered::Untyped(function) => {
            // SAFETY: a library has registered it with JAX, and so vouches for it as it does to XLA.
            return Ok(unsafe { Target::untyped(address(&function)?) });
        }
        Registered::Ffi(stages, types) => (stages, types),
    };
    let stage = |name: &str| stages.get(name).map(address).transpose();
    let handlers = Handlers {
        instantiate: stage("instantiate")?,
        prepare: stage("prepare")?,
        initialize: stage("initialize")?,
        execute: stage("execute")?
            .ok_or_else(|| PyValueError::new_err("the target has no `execute` stage"))?,
    };
    let mut types = Vec::new();
    for (id, info) in &capsules {
        // SAFETY: XLA has accepted these two as a type, and assigned its id.
        types.extend(unsafe { StateType::new(address(id)?, address(info)?) });
    }
    // SAFETY: a library has registered them with JAX, and Python never unloads an extension.
    Ok(unsafe { Target::ffi(handlers, types) }?)
}

/// What a capsule points to, whatever its name.
fn address(capsule: &Capsule<'_>) -> PyResult<NonNull<c_void>> {
    let (py, raw) = (capsule.py(), capsule.as_ptr());
    // SAFETY: it is a live capsule, and this thread is attached.
    let pointer =
        unsafe { pyo3::ffi::PyCapsule_GetPointer(raw, pyo3::ffi::PyCapsule_GetName(raw)) };
    NonNull::new(pointer).ok_or_else(|| PyErr::fetch(py))
}
