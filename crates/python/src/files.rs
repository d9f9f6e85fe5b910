//! Named arrays in files, for `tanjit.files`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tanjit::files::{Archive, Bundle, Format};
use tanjit_core::blocking;

use crate::convert::{from_value, to_value};
use crate::error::{Fault, Result, guard, value_error};
use crate::spec::stand_in;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module, save_arrays);
    module.add_class::<PyArchive>()
}

/// Replaces the file at `path` by these leaves.
#[pyfunction]
fn save_arrays(
    py: Python<'_>,
    path: PathBuf,
    leaves: Vec<(String, Bound<'_, PyAny>)>,
    metadata: BTreeMap<String, String>,
    compressed: bool,
) -> Result {
    guard(py, || {
        let format = match (Format::of_path(&path)?, compressed) {
            (format, false) => format,
            (Format::Npz, true) => Format::CompressedNpz,
            _ => return Err(value_error("only an .npz file can be compressed")),
        };
        let mut bundle = Bundle::new();
        for (name, leaf) in &leaves {
            bundle.insert(name, to_value(leaf).map_err(|fault| at_leaf(py, name, fault))?)?;
        }
        for (key, text) in metadata {
            bundle.metadata(key, text);
        }
        Ok(blocking(|| bundle.save_as(&path, format))?)
    })
}

/// An exception of the same class, which names the leaf.
fn at_leaf(py: Python<'_>, name: &str, fault: Fault) -> Fault {
    let exception = PyErr::from(fault);
    let message = format!("the leaf {name:?}: {}", exception.value(py));
    PyErr::from_type(exception.get_type(py), message).into()
}

/// An open file of arrays.
#[pyclass(name = "Archive", module = "tanjit._native", frozen)]
struct PyArchive(Archive);

#[pymethods]
impl PyArchive {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> Result<Self> {
        guard(py, || Ok(Self(blocking(|| Archive::open(path))?)))
    }

    /// The archive whose file has these contents.
    #[staticmethod]
    fn of_bytes(py: Python<'_>, contents: &[u8]) -> Result<Self> {
        guard(py, || Ok(Self(Archive::read(contents)?)))
    }

    fn is_npy(&self) -> bool {
        self.0.format() == Format::Npy
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata().clone()
    }

    fn check_names(&self, names: Vec<String>) -> Result {
        Ok(self.0.check_names(&names)?)
    }

    /// The array called `name`, which must have the type of `like` if that is given.
    #[pyo3(signature = (name, like=None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        like: Option<Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyAny>> {
        guard(py, || {
            let like = like.as_ref().map(stand_in).transpose();
            let like = like.map_err(|fault| at_leaf(py, name, fault))?;
            let value = blocking(|| match like {
                Some(like) => self.0.tree(name, like),
                None => self.0.array(name).map(Into::into),
            });
            from_value(py, value?)
        })
    }
}
