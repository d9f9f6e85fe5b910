//! Trees of arrays in `.npz` and safetensors files.
//!
//! Each leaf is stored under its path in the tree, such as `layers.0.weight`, so NumPy and the
//! safetensors package read these files as they read their own.
//!
//! ```
//! use tanjit::files;
//! use tanjit::prelude::*;
//!
//! #[derive(Tree)]
//! struct Layer {
//!     weight: Array,
//!     bias: Array,
//! }
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.safetensors");
//! let layers = vec![Layer { weight: Array::from([[1.0, 2.0]]), bias: Array::from([3.0]) }];
//! files::save(&path, &layers)?;
//! assert_eq!(files::load(&path, &layers)?[0].bias, layers[0].bias);
//! assert_eq!(files::Archive::open(&path)?.array("0.weight")?, layers[0].weight);
//! # Ok::<(), tanjit::Error>(())
//! ```

mod archive;
mod bundle;
pub(crate) mod elements;
pub(crate) mod format;
mod npz;
pub(crate) mod replace;
mod safetensors;
mod stream;

use std::io;
use std::path::Path;

use tanjit_core::{Error, ErrorKind, Flatten, Result};

pub use self::archive::Archive;
pub use self::bundle::Bundle;
pub use self::format::Format;
pub use self::replace::replace;

/// Writes `tree` in the format that the extension of `path` names. The file is replaced whole or
/// not at all. A [`Bundle`] adds metadata and compression.
pub fn save(path: impl AsRef<Path>, tree: impl Flatten) -> Result<()> {
    Bundle::new().insert("", tree)?.save(path)
}

/// Reads a tree with the structure, shapes and dtypes of `like`. It is an error for the file to
/// hold other arrays too: an [`Archive`] reads a part of one.
pub fn load<X: Flatten>(path: impl AsRef<Path>, like: X) -> Result<X::Tree> {
    let archive = Archive::open(path)?;
    archive.check_names(&like.leaf_names(""))?;
    archive.tree("", like)
}

pub(crate) fn io_error(error: io::Error) -> Error {
    let is_memory = error.kind() == io::ErrorKind::OutOfMemory;
    let kind = if is_memory { ErrorKind::OutOfMemory } else { ErrorKind::Io };
    Error::new(kind, error.to_string()).caused_by(error)
}

/// The name of a leaf in a file. A tree that is one array is stored as a tuple of one is.
fn stored_name(path: &str) -> &str {
    if path.is_empty() { "0" } else { path }
}

fn quoted(name: &str) -> String {
    format!("{name:?}")
}
