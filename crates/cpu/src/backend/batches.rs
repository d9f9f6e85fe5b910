//! Compiles the functions of a large program in batches, which threads share out.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tanjit_codegen::{Code, Entry};
use tanjit_core::Result;
use tanjit_expr::{
    Buffer, Expr, ExprMutator, Flags, Function, GlobalVar, Kind, Module, Mutated, MutatorState,
    Node, PrimExpr,
};
use tanjit_math::{DType, Scalar};

use super::Native;
use tanjit_loops::ill_formed;
use tanjit_runtime::{Pool, Threads};

/// The operations in a full batch: a millisecond or two of compiling, which repays its pages of
/// code and the waking of a thread, and whose passes work within the cache.
const BATCH_OPERATIONS: usize = 600;

/// The machine code of a program.
pub(crate) struct Linked {
    pub(crate) batches: Vec<Code>,
    pub(crate) main: Entry,
    /// The address of each function, through which batches call each other.
    _addresses: Vec<AtomicU64>,
}

impl Native {
    /// Compiles functions that have about `sizes` operations. The last is the main one.
    pub(super) fn link(&self, module: Module, sizes: &[usize]) -> Result<Linked> {
        let globals: Vec<_> = module.functions.iter().map(|f| f.global.clone()).collect();
        let full = self.audit.scaled(BATCH_OPERATIONS);
        let mut batches: Vec<(usize, Vec<Function>, Option<Result<Code>>)> = Vec::new();
        for (function, size) in module.functions.into_iter().zip(sizes) {
            match batches
                .last_mut()
                .filter(|(total, ..)| (*total).min(*size) < full / 2 && *total < full)
            {
                Some((total, functions, _)) => {
                    *total += size;
                    functions.push(function);
                }
                None => batches.push((*size, vec![function], None)),
            }
        }

        let numbers: FxHashMap<_, _> = globals.iter().map(GlobalVar::id).zip(0..).collect();
        let addresses: Vec<_> = globals.iter().map(|_| AtomicU64::new(0)).collect();
        let start = PrimExpr::literal(Scalar::from(addresses.as_ptr().expose_provenance() as u64));
        let table = Buffer::new("functions", DType::U64, &[globals.len()], start, 0);
        let is_alone = batches.len() == 1;
        Threads(Pool::shared(self.threads)).for_each(&mut batches, |(_, functions, code)| {
            let mut module = Module { functions: std::mem::take(functions) };
            let compile = || {
                self.rewrite_scalar_loops(&mut module)?;
                for Function { body, .. } in module.functions.iter_mut().filter(|_| !is_alone) {
                    let state = MutatorState::only(Flags::HAS_EFFECT);
                    *body = Indirect { state, table: &table, numbers: &numbers }
                        .rewrite(body)
                        .map_err(ill_formed)?;
                }
                self.assemble(module)
            };
            *code = Some(compile());
        });

        let batches: Vec<_> =
            batches.into_iter().filter_map(|(.., code)| code).collect::<Result<_>>()?;
        for (global, range) in batches.iter().flat_map(Code::functions) {
            addresses[numbers[&global.id()]].store(range.start as u64, Relaxed);
        }
        let main = batches[batches.len() - 1].entry(&globals[globals.len() - 1]);
        Ok(Linked { batches, main, _addresses: addresses })
    }
}

/// Replaces the name of a function by a load of its address.
struct Indirect<'a> {
    state: MutatorState,
    table: &'a Buffer,
    numbers: &'a FxHashMap<u64, usize>,
}

impl ExprMutator for Indirect<'_> {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_call(&mut self, node: &mut Node<'_, tanjit_expr::Call>) -> Mutated<Expr> {
        let indirect = |argument: &Expr| match argument.kind() {
            Kind::GlobalVar(global) => {
                self.table.load([PrimExpr::index(self.numbers[&global.id()] as i64)]).into()
            }
            _ => argument.clone(),
        };
        Ok(Some(node.op.call(node.args.iter().map(indirect), node.mode)?).into())
    }
}
