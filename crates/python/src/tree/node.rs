//! One level of a tree: how a container is opened, and how it is made again.

use std::fmt;
use std::hash::{Hash, Hasher};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::error::{OrRaise, Result, class_name, type_error, value_error};
use crate::extend::is_trace_type;

pub type Children<'py> = SmallVec<[Bound<'py, PyAny>; 8]>;

/// A Python object as part of a key. It equals those of its class that Python calls equal.
pub struct Static {
    object: Py<PyAny>,
    hash: isize,
}

impl Static {
    /// For an object that may lack a hash.
    pub fn new(object: Bound<'_, PyAny>) -> Self {
        Self { hash: lenient_hash(&object, 3), object: object.unbind() }
    }

    /// For an object that must have a hash, as the promise that it will not change.
    pub fn hashable(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self { hash: object.hash()?, object: object.clone().unbind() })
    }

    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.object.bind(py)
    }
}

/// The hash, or for a list or a dict one made from those of its items, `depth` levels down.
fn lenient_hash(object: &Bound<'_, PyAny>, depth: usize) -> isize {
    object.hash().unwrap_or_else(|_| {
        let items: Vec<_> = match (object.cast::<PyDict>(), object.try_iter()) {
            (Ok(dict), _) => dict.values().iter().collect(),
            (_, Ok(items)) if crate::convert::is_nested(object) => items.flatten().collect(),
            _ => Vec::new(),
        };
        let hashes = items.iter().filter(|_| depth > 0).map(|item| lenient_hash(item, depth - 1));
        hashes.fold(0, isize::wrapping_add)
    })
}

impl Clone for Static {
    fn clone(&self) -> Self {
        Self { object: Python::attach(|py| self.object.clone_ref(py)), hash: self.hash }
    }
}

/// An exception in `__eq__` unwinds to the guard.
impl PartialEq for Static {
    fn eq(&self, other: &Self) -> bool {
        let are_equal = |py: Python<'_>| {
            let (a, b) = (self.bind(py), other.bind(py));
            match (a.cast::<PyFloat>(), b.cast::<PyFloat>()) {
                _ if !a.get_type().is(b.get_type()) => false,
                // The two zeros give different results.
                (Ok(a), Ok(b)) => a.value().to_bits() == b.value().to_bits(),
                _ => a.eq(b).or_raise(),
            }
        };
        self.object.is(&other.object) || self.hash == other.hash && Python::attach(are_equal)
    }
}

impl Eq for Static {}

impl Hash for Static {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl fmt::Debug for Static {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Python::attach(|py| self.bind(py).fmt(f))
    }
}

/// What a node is, its children aside.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Leaf,
    None,
    Tuple,
    List,
    /// With the tuple of its keys, in order.
    Dict(Static),
    /// With its class.
    NamedTuple(Static),
    /// With its [`Registration`], and the data that is not among its children.
    Custom(Static, Static),
    /// A static argument.
    Fixed(Static),
}

/// How the instances of a class are taken apart.
#[pyclass(frozen)]
pub struct Registration {
    pub class: Py<PyType>,
    pub layout: Layout,
}

pub enum Layout {
    Functions {
        flatten: Py<PyAny>,
        unflatten: Py<PyAny>,
    },
    /// Attributes that are also the constructor's keywords.
    Fields {
        children: Vec<Py<PyString>>,
        data: Vec<Py<PyString>>,
    },
}

/// The [`Registration`] of each class that has one.
pub fn registry(py: Python<'_>) -> &Bound<'_, PyDict> {
    static REGISTRY: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    REGISTRY.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

impl Kind {
    /// The kind of `object`. Its children are appended to `children`.
    #[inline]
    pub fn open<'py>(object: &Bound<'py, PyAny>, children: &mut Children<'py>) -> Result<Self> {
        if object.is_exact_instance_of::<PyArray>() {
            return Ok(Self::Leaf);
        }
        Self::open_other(object, children)
    }

    fn open_other<'py>(object: &Bound<'py, PyAny>, children: &mut Children<'py>) -> Result<Self> {
        let py = object.py();
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            children.extend(tuple);
            return Ok(Self::Tuple);
        }
        if let Ok(list) = object.cast_exact::<PyList>() {
            children.extend(list);
            return Ok(Self::List);
        }
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            let keys = dict.keys();
            keys.sort().map_err(|error| {
                value_error(format!("the keys of a dict in a tree must have an order: {error}"))
            })?;
            for key in &keys {
                children.push(object.get_item(key)?);
            }
            return Ok(Self::Dict(Static::new(keys.to_tuple().into_any())));
        }
        if object.is_none() {
            return Ok(Self::None);
        }
        if let Some(registration) = registry(py).get_item(object.get_type())? {
            let data = registration.cast::<Registration>()?.get().open(object, children)?;
            return Ok(Self::Custom(Static::new(registration), Static::new(data)));
        }
        match object.cast::<PyTuple>() {
            Ok(tuple) if object.hasattr(intern!(py, "_fields"))? && !is_trace_type(object)? => {
                children.extend(tuple);
                Ok(Self::NamedTuple(Static::new(object.get_type().into_any())))
            }
            _ => Ok(Self::Leaf),
        }
    }

    /// The inverse of [`open`](Self::open), for anything but a leaf.
    pub fn close<'py>(
        &self,
        py: Python<'py>,
        children: Children<'py>,
    ) -> Result<Bound<'py, PyAny>> {
        Ok(match self {
            Self::Leaf | Self::None => py.None().into_bound(py),
            Self::Tuple => PyTuple::new(py, children)?.into_any(),
            Self::List => PyList::new(py, children)?.into_any(),
            Self::Dict(keys) => {
                let dict = PyDict::new(py);
                for (key, child) in keys.bind(py).cast::<PyTuple>()?.iter().zip(children) {
                    dict.set_item(key, child)?;
                }
                dict.into_any()
            }
            Self::NamedTuple(class) => class.bind(py).call1(PyTuple::new(py, children)?)?,
            Self::Custom(registration, data) => registration
                .bind(py)
                .cast::<Registration>()?
                .get()
                .close(data.bind(py), children)?,
            Self::Fixed(object) => object.bind(py).clone(),
        })
    }

    /// The class of the container, and its data.
    pub fn describe<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let none = py.None().into_bound(py);
        Ok(match self {
            Self::Leaf | Self::None => (none.get_type().into_any(), none),
            Self::Tuple => (py.get_type::<PyTuple>().into_any(), none),
            Self::List => (py.get_type::<PyList>().into_any(), none),
            Self::Dict(keys) => (py.get_type::<PyDict>().into_any(), keys.bind(py).clone()),
            Self::NamedTuple(class) => (class.bind(py).clone(), none),
            Self::Custom(registration, data) => {
                let class = registration.bind(py).cast::<Registration>()?.get().class.bind(py);
                (class.clone().into_any(), data.bind(py).clone())
            }
            Self::Fixed(object) => (object.bind(py).get_type().into_any(), object.bind(py).clone()),
        })
    }
}

impl Registration {
    fn open<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        found: &mut Children<'py>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = object.py();
        match &self.layout {
            Layout::Functions { flatten, .. } => {
                let parts = flatten.bind(py).call1((object,))?;
                let (children, data): (Bound<'py, PyAny>, _) = parts.extract().map_err(|_| {
                    let class = class_name(object);
                    type_error(format!(
                        "flattening a `{class}` must give (children, data), found {parts}"
                    ))
                })?;
                for child in children.try_iter()? {
                    found.push(child?);
                }
                Ok(data)
            }
            Layout::Fields { children, data } => {
                for name in children {
                    found.push(object.getattr(name)?);
                }
                let data: PyResult<Vec<_>> = data.iter().map(|name| object.getattr(name)).collect();
                Ok(PyTuple::new(py, data?)?.into_any())
            }
        }
    }

    fn close<'py>(
        &self,
        kept: &Bound<'py, PyAny>,
        found: Children<'py>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = kept.py();
        match &self.layout {
            Layout::Functions { unflatten, .. } => {
                Ok(unflatten.bind(py).call1((kept, PyTuple::new(py, found)?))?)
            }
            Layout::Fields { children, data } => {
                let (keywords, values) = (PyDict::new(py), found.into_iter());
                for (name, value) in
                    children.iter().chain(data).zip(values.chain(kept.cast::<PyTuple>()?))
                {
                    keywords.set_item(name, value)?;
                }
                Ok(self.class.bind(py).call((), Some(&keywords))?)
            }
        }
    }
}
