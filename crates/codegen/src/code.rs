//! Executable pages, which are never writable at the same time.

use std::fmt;
use std::ops::Range;

use tanjit_expr::{Expr, GlobalVar, Module};

use crate::Result;
use crate::system::Pages;

/// A compiled function. Parameter `k` is read from the low bits of slot `k` of the array.
///
/// The caller promises that the machine supports the instruction set, that the [`Code`] is still
/// alive, that the array is long enough, and that every access of the function stays within
/// memory that it may use.
pub type Entry = unsafe extern "C" fn(*const u64) -> u64;

/// What a backend produces: code for any address, right after the constants that it reads.
pub(crate) struct Image {
    pub constants: Vec<u8>,
    pub code: Vec<u8>,
    /// The place of each function in `code`.
    pub ranges: Vec<Range<usize>>,
    /// Places in `code`, each with the number of the function whose address belongs there.
    pub references: Vec<(usize, usize)>,
    pub source: Source,
}

/// What is kept of a module: at least the tables whose addresses the code holds.
pub(crate) enum Source {
    Tables {
        _held: Vec<Expr>,
    },
    /// All of it, since Cranelift lists instructions only while it compiles them.
    #[cfg(portable)]
    Module(Module),
}

/// The machine code of a module. Dropping it frees its pages.
pub struct Code {
    pages: Pages,
    /// Where in the pages the instructions are, and those of each function.
    text: Range<usize>,
    functions: Vec<(GlobalVar, Range<usize>)>,
    source: Source,
}

impl Code {
    pub(crate) fn load(module: &Module, image: Image) -> Result<Self> {
        let Image { constants, code, ranges, references, source } = image;
        let text = constants.len()..constants.len() + code.len();
        let pages = Pages::new(text.end, |pages| {
            let (front, back) = pages.split_at_mut(text.start);
            front.copy_from_slice(&constants);
            back.copy_from_slice(&code);
            for (place, function) in references {
                let address = back[ranges[function].clone()].as_ptr().expose_provenance() as u64;
                back[place..place + 8].copy_from_slice(&address.to_le_bytes());
            }
        })?;
        let globals = module.functions.iter().map(|function| function.global.clone());
        let ranges = ranges.into_iter().map(|r| text.start + r.start..text.start + r.end);
        let functions = globals.zip(ranges).collect();
        Ok(Self { pages, text, functions, source })
    }

    /// The function of this name.
    ///
    /// # Panics
    /// If the module had none.
    #[track_caller]
    pub fn entry(&self, global: &GlobalVar) -> Entry {
        let Some((_, range)) = self.functions.iter().find(|(name, _)| name == global) else {
            panic!("the module has no function named {}", global.name());
        };
        // SAFETY: the pages are executable, and a function of this signature starts there.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.pages[range.clone()].as_ptr()) }
    }

    /// Each function with the addresses of its instructions, in the order of the module.
    pub fn functions(&self) -> impl Iterator<Item = (&GlobalVar, Range<usize>)> {
        let base = self.pages.as_ptr().addr();
        self.functions.iter().map(move |(global, r)| (global, base + r.start..base + r.end))
    }

    /// The instructions in Intel's syntax, with addresses counted from the first constant. Those of
    /// [`Isa::Portable`](crate::Isa::Portable) are as Cranelift lists them.
    pub fn disassemble(&self) -> String {
        match &self.source {
            Source::Tables { .. } => self.decode(),
            #[cfg(portable)]
            Source::Module(module) => crate::portable::list(module),
        }
    }

    fn decode(&self) -> String {
        let mut text = String::new();
        let mut end = self.text.start;
        for (global, range) in &self.functions {
            text.extend(global.name().escape_debug());
            text.push_str(":\n");
            crate::x86::disassemble(&self.pages, range.clone(), &mut text);
            end = range.end;
        }
        if end < self.text.end {
            text.push_str("(slow paths):\n");
            crate::x86::disassemble(&self.pages, end..self.text.end, &mut text);
        }
        text
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.functions().map(|(global, at)| (global.name(), at))).finish()
    }
}
