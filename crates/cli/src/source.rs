//! The text of a program, and errors that point into it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tanjit::stablehlo::{Function, Module, describe};

use crate::{Failure, Result};

/// The longest text, in bytes. Positions within it must fit 32 bits.
const MAX_LENGTH: u64 = u32::MAX as u64;

/// How many bytes at the start of a file tell whether it is text.
const SIGNATURE: usize = 16;

pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let from_stdin = path.as_os_str() == "-";
        let name = if from_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        let fail = |cause: &dyn std::fmt::Display| Failure::Error(format!("{name}: {cause}"));
        let bytes = if from_stdin { read_bounded(io::stdin().lock(), 0) } else { read_file(path) };
        let bytes = bytes.map_err(|error| fail(&error))?;
        if let Some(found) = other_format(&bytes) {
            return Err(fail(&format_args!("expected StableHLO text, found {found}")));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            Failure::Error(format!("{name}:{line}: expected text in UTF-8, found other bytes"))
        })?;
        Ok(Self { name, text })
    }

    pub fn parse(&self) -> Result<Module<'_>> {
        Module::parse(&self.text).map_err(|error| self.blame(error))
    }

    /// Imports the function `entry` of the parsed text. With `as_printed` it is its operations and
    /// nothing else, and without that a call which guards against their derivative.
    pub fn import(&self, module: Module<'_>, entry: &str, as_printed: bool) -> Result<Function> {
        let function = module.import(entry).map_err(|error| self.blame(error))?;
        Ok(if as_printed { function.differentiate_as_printed() } else { function })
    }

    pub fn blame(&self, error: tanjit::Error) -> Failure {
        Failure::Error(self.describe(&error))
    }

    /// An error of this program, at its line if it has one.
    pub fn describe(&self, error: &tanjit::Error) -> String {
        describe(error, &self.name, &self.text)
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    read_bounded(file, length)
}

/// Stops early at what is not text, which may have no end.
fn read_bounded(mut reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_LENGTH {
        reader.by_ref().take(SIGNATURE as u64).read_to_end(&mut bytes)?;
        if other_format(&bytes).is_none() {
            bytes.try_reserve_exact(expected as usize)?;
            reader.take(MAX_LENGTH).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 <= MAX_LENGTH {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("the text is over 4 GiB; pass large constants as arguments instead"))
}

/// What a file is, if its first bytes show that it is not text in UTF-8.
fn other_format(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'M', b'L', 0xEF, b'R', ..] => {
            "MLIR bytecode; in JAX, use `lowered.as_text()` or `exported.mlir_module()`"
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] | [b'P', b'K', 3, 4, ..] => {
            "a file of arrays; pass arrays with `--input`"
        }
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "UTF-16; save the file as UTF-8",
        _ if bytes.iter().take(SIGNATURE).any(|&byte| byte == 0) => "binary data",
        _ => return None,
    })
}
