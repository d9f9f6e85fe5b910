//! The backend for any processor, through Cranelift.
//!
//! A vector of the kernel language is [`Lanes`](lanes::Lanes): as many 128-bit values as it needs.
//! An operation for which not every target has a vector form is applied to each lane.

mod arithmetic;
mod calls;
mod convert;
mod expr;
mod lanes;
mod link;
mod memory;
mod stmt;

use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{
    self, AbiParam, Block, InstBuilder, SigRef, Signature, StackSlot, types,
};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use tanjit_expr::{Function, Module};

use self::expr::{Local, Lowered};
use crate::code::Image;
use crate::language::parameter_dtype;
use crate::system::PROBE_BYTES;
use crate::walk::{Scope, Walk};
use crate::{Error, Result};

/// This processor, with the extensions that it has.
static TARGET: LazyLock<Option<OwnedTargetIsa>> = LazyLock::new(|| target(true));

fn target(has_extensions: bool) -> Option<OwnedTargetIsa> {
    // Cranelift's other targets lack some of the vector instructions, or are big-endian.
    if !cfg!(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_endian = "little")) {
        return None;
    }
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", "false"),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("probestack_size_log2", &PROBE_BYTES.ilog2().to_string()),
    ] {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let processor = cranelift_native::builder_with_options(has_extensions).ok()?;
    processor.finish(settings::Flags::new(flags)).ok()
}

pub fn is_supported() -> bool {
    TARGET.is_some()
}

pub fn compile(module: &Module) -> Result<Image> {
    translate(module, &TARGET, None)
}

/// The instructions of a module that compiles.
pub fn list(module: &Module) -> String {
    let mut listing = String::new();
    translate(module, &TARGET, Some(&mut listing))
        .map_or_else(|error| error.to_string(), |_| listing)
}

/// Compiles `module`, and appends its instructions to `listing` if there is one.
fn translate(
    module: &Module,
    target: &Option<OwnedTargetIsa>,
    mut listing: Option<&mut String>,
) -> Result<Image> {
    let target = target.as_deref().ok_or(Error::UnsupportedMachine)?;
    let mut signature = Signature::new(target.default_call_conv());
    signature.params.push(AbiParam::new(types::I64));
    signature.returns.push(AbiParam::new(types::I64));

    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    let mut linker = link::Linker::default();
    for function in &module.functions {
        context.clear();
        context.func.signature = signature.clone();
        let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
        let mut translator = Translator {
            signature: b.import_signature(signature.clone()),
            b,
            module,
            scope: Scope::with_capacity(0),
            exits: Vec::new(),
            area: None,
        };
        translator.function(function)?;
        translator.b.finalize(target.frontend_config());

        context.set_disasm(listing.is_some());
        let compiled = context.compile(target, &mut ControlPlane::default());
        compiled.map_err(|error| Error::Cranelift(format!("{:?}", error.inner)))?;
        let compiled = context.compiled_code().expect("it was just compiled");
        linker.add(compiled, &context.func)?;
        if let Some((listing, text)) = listing.as_mut().zip(compiled.vcode.as_ref()) {
            listing.extend(function.global.name().escape_debug());
            listing.extend([":\n", text]);
        }
    }
    Ok(linker.finish(module.clone()))
}

/// Writes one function in Cranelift's language.
struct Translator<'a> {
    b: FunctionBuilder<'a>,
    module: &'a Module,
    /// That of every function, ours or the host's.
    signature: SigRef,
    scope: Scope<Local, Lowered>,
    /// Where `Break` leads from each open `Loop`, once there is one.
    exits: Vec<Option<Block>>,
    /// Holds the arguments of one call at a time, and takes the stores that are masked off.
    area: Option<StackSlot>,
}

impl Translator<'_> {
    fn function(&mut self, function: &Function) -> Result<()> {
        let entry = self.b.create_block();
        let slots = self.b.append_block_param(entry, types::I64);
        self.enter(entry);
        for (parameter, offset) in function.params.iter().zip((0..).step_by(8)) {
            let value = self.parameter(parameter_dtype(parameter)?, slots, offset);
            self.declare(parameter, Lowered::Lanes(value));
        }
        if self.body(&function.body)? {
            let zero = self.index(0);
            self.b.ins().return_(&[zero]);
        }
        Ok(())
    }

    /// Continues in `block`, to which no further edge will lead.
    fn enter(&mut self, block: Block) {
        self.b.switch_to_block(block);
        self.b.seal_block(block);
    }

    /// The address of so many bytes on the stack, which the next use may overwrite.
    fn area(&mut self, bytes: usize) -> ir::Value {
        let empty = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 0, 4);
        let slot = *self.area.get_or_insert_with(|| self.b.create_sized_stack_slot(empty));
        let size = &mut self.b.func.sized_stack_slots[slot].size;
        *size = (bytes as u32).max(*size);
        self.b.ins().stack_addr(types::I64, slot, 0)
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use tanjit_expr::testing::{Generator, Options};
    use tanjit_expr::{Buffer, DType, GlobalVar, PrimExpr, Stmt, Var, intrinsics};

    use super::*;
    use crate::Code;

    #[test]
    fn sse2_alone_compares_floats_at_any_address() {
        let (address, global) = (Var::new("address", DType::U64), GlobalVar::new("main"));
        let x = Buffer::new("x", DType::F32, &[4], &address, 0).load([PrimExpr::ramp(0, 1, 4)]);
        let body = Stmt::return_value(intrinsics::all(x.gt(0.0)).cast(DType::U64));
        let function = Function { global: global.clone(), params: vec![address], body };
        let module = Module { functions: vec![function] };
        let code = Code::load(&module, translate(&module, &target(false), None).unwrap()).unwrap();
        let found = [0.0f32, 1.0, 2.0, 3.0, 4.0].windows(4).map(|lanes| {
            // SAFETY: the one parameter is the address of four floats.
            unsafe { code.entry(&global)([lanes.as_ptr() as u64].as_ptr()) }
        });
        assert!(found.eq([0, 1]));
    }

    /// Virtual machines often show no more of their processor than this.
    #[test]
    fn sse2_alone_runs_random_programs() {
        let (oldest, mut listing) = (target(false), String::new());
        for seed in 0..30 {
            let program = Generator::new(seed, Options::lowered()).program();
            let module = Module { functions: vec![program.function.clone()] };
            let image = translate(&module, &oldest, Some(&mut listing)).unwrap();
            let code = Code::load(&module, image).unwrap();
            let mut memory = program.memory.clone();
            let slots = program.slots(memory.as_mut_ptr() as u64);
            // SAFETY: a generated program stays within its memory.
            unsafe { code.entry(&program.function.global)(slots.as_ptr()) };
            program.check_memory(&memory).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
        assert!(listing.contains("X86Pshufb"), "no shuffle needed a routine");
    }
}
