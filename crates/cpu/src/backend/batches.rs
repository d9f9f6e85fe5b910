//! Compiles the functions of a large program in batches, which threads share out.

use std::io;

use tanjit_codegen::{Code, Entry, Object, compile_function};
use tanjit_core::{Error, Result, error};
use tanjit_expr::{Function, GlobalVar, Module};
use tanjit_runtime::{Pool, Threads};

use super::Native;
use crate::host::Host;

/// The operations in a full batch: a millisecond or two of compiling, which repays the
/// waking of a thread, and whose passes work within the cache.
const BATCH_OPERATIONS: usize = 600;

/// The machine code of a program.
pub(crate) struct Linked {
    pub(crate) code: Code,
    pub(crate) main: Entry,
}

impl Native {
    /// Compiles functions that have about `sizes` operations. The last is the main one.
    pub(super) fn link(
        &self,
        module: Module,
        sizes: &[usize],
        data: &[(GlobalVar, usize)],
    ) -> Result<Linked> {
        let globals: Vec<_> = module.functions.iter().map(|f| f.global.clone()).collect();
        let full = self.audit.scaled(BATCH_OPERATIONS);
        let mut batches: Vec<(usize, Vec<Function>, Result<Vec<Object>>)> = Vec::new();
        for (function, size) in module.functions.into_iter().zip(sizes) {
            match batches
                .last_mut()
                .filter(|(total, ..)| (*total).min(*size) < full / 2 && *total < full)
            {
                Some((total, functions, _)) => {
                    *total += size;
                    functions.push(function);
                }
                None => batches.push((*size, vec![function], Ok(Vec::new()))),
            }
        }

        Threads(Pool::shared(self.threads)).for_each(&mut batches, |(_, functions, objects)| {
            *objects = self.compile_batch(Module { functions: std::mem::take(functions) });
        });

        let objects =
            batches.into_iter().map(|(.., objects)| objects).collect::<Result<Vec<_>>>()?;
        let named: Vec<_> = globals.into_iter().zip(objects.into_iter().flatten()).collect();
        let address = |symbol: &GlobalVar| {
            let datum = data.iter().find(|(own, _)| own == symbol).map(|&(_, address)| address);
            datum.or_else(|| Host::address(symbol))
        };
        let code = tanjit_codegen::link(&named, address).map_err(codegen_error)?;
        Ok(Linked { main: code.entry(&named[named.len() - 1].0), code })
    }

    fn compile_batch(&self, mut module: Module) -> Result<Vec<Object>> {
        self.rewrite_scalar_loops(&mut module)?;
        self.lower_to_vectors(&mut module)?;
        let compile = |function| compile_function(function, self.isa).map_err(codegen_error);
        module.functions.iter().map(compile).collect()
    }
}

pub(super) fn codegen_error(cause: tanjit_codegen::Error) -> Error {
    match &cause {
        tanjit_codegen::Error::Memory(why) if why.kind() == io::ErrorKind::OutOfMemory => {
            error!(OutOfMemory, "{cause}")
        }
        _ => error!(Backend, "{cause}"),
    }
}
