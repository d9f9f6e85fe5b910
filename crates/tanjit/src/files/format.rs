//! The file formats, and how to tell them apart.

use std::path::Path;

use tanjit_core::{ArrayType, Error, Result, error};

use super::safetensors;
use crate::npy;

/// A format of files that hold arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// One array, as `numpy.save` writes it.
    Npy,
    /// Named arrays, as `numpy.savez` writes them.
    Npz,
    /// Named arrays, as `numpy.savez_compressed` writes them.
    CompressedNpz,
    /// Named arrays, as the safetensors package writes them.
    Safetensors,
}

/// How many bytes at the start of a file tell its format.
pub(super) const SIGNATURE: usize = 16;

impl Format {
    /// The format that the extension of `path` names, in either case.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Ok(Self::Npy),
            Some("npz") => Ok(Self::Npz),
            Some("safetensors") => Ok(Self::Safetensors),
            _ => Err(error!(
                Value,
                "{}: expected a name that ends in .npy, .npz or .safetensors",
                path.display()
            )),
        }
    }

    /// The format of a file that starts with these bytes. Each entry of an `.npz` file says for
    /// itself whether it is compressed.
    pub(crate) fn of_contents(start: &[u8]) -> Option<Self> {
        match start {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Self::Safetensors),
            _ => None,
        }
    }

    /// The array that holds one of type `ty` in a file of this format.
    pub(super) fn stored_type(self, ty: &ArrayType) -> ArrayType {
        match self {
            Self::Safetensors => safetensors::stored_type(ty),
            _ => ty.with_dtype(npy::stored_dtype(ty.dtype())),
        }
    }
}

/// The error for a file that starts with these bytes, which are not those of what was `expected`.
pub(crate) fn mistaken(expected: &str, start: &[u8]) -> Error {
    let found = match start {
        _ if Format::of_contents(start) == Some(Format::Safetensors) => {
            "a safetensors file; read it with `tanjit::files`"
        }
        [] => "an empty file",
        [b'P', b'K', ..] => "a zip archive such as `.npz`; read it with `tanjit::files`",
        [0x80, 2..=5, ..] => "a pickle; save the arrays with `numpy.save` or `numpy.savez`",
        [0x1F, 0x8B, ..] => "a gzip file; unpack it first",
        [0x89, b'H', b'D', b'F', ..] => "an HDF5 file; save the arrays with `numpy.savez`",
        _ if start.starts_with(b"version ") => "a Git LFS pointer; fetch it with `git lfs pull`",
        _ if is_text(start) => "text; read it with `numpy.loadtxt`, then `numpy.save` it",
        _ if start.len() < 8 => "a truncated file",
        _ => "another kind of file",
    };
    error!(Io, "expected {expected}, found {found}")
}

fn is_text(start: &[u8]) -> bool {
    let is_printed = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    // The last character may be cut short.
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    start.starts_with(&[0xFF, 0xFE]) || is_utf8 && start.iter().all(is_printed)
}
