//! Named arrays in files, for `tanjit.files`.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tanjit::files::{Archive, Bundle, Format};
use tanjit_core::blocking;

use crate::convert::{from_value, to_value};
use crate::error::{Fault, Result, class_name, guard, type_error, value_error};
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
    let message = format!("the leaf {name:?}: {}", crate::interrupt::text(exception.value(py)));
    PyErr::from_type(exception.get_type(py), message).into()
}

/// A Python file as a reader.
struct Stream<'py> {
    read: Bound<'py, PyAny>,
    /// What it raised, to be raised again as it is.
    exception: Option<PyErr>,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut read = || {
            self.read.py().check_signals()?;
            let chunk = self.read.call1((buffer.len(),))?;
            let Ok(bytes) = chunk.extract::<PyBackedBytes>() else {
                let found = class_name(&chunk);
                let why =
                    format!("expected a file that reads bytes, found `{found}`; use mode 'rb'");
                return Err(type_error(why).into());
            };
            // This fails if the file gave more than it was asked for.
            (&mut *buffer).write_all(&bytes)?;
            Ok(bytes.len())
        };
        read().map_err(|exception| {
            self.exception = Some(exception);
            io::ErrorKind::Other.into()
        })
    }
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

    /// The next file in a binary `stream`.
    #[staticmethod]
    fn of_stream(stream: &Bound<'_, PyAny>) -> Result<Self> {
        guard(stream.py(), || {
            let mut reader = Stream { read: stream.getattr("read")?, exception: None };
            let archive = Archive::read(&mut reader);
            reader.exception.map_or(Ok(()), Err)?;
            Ok(Self(archive?))
        })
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
