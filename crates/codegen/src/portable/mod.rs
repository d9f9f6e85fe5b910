//! The backend for any processor, through Cranelift.
//!
//! It translates the vector IR one instruction at a time, for vectors of 16 bytes.

mod control;
mod link;
mod operations;
mod values;

use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{
    self as clif, AbiParam, Signature, StackSlotData, StackSlotKind, types,
};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

use crate::ir::*;
use crate::object::Object;
use crate::system::PROBE_BYTES;
use crate::target::{Pick, Target};
use crate::{Error, Result};

/// A processor, as Cranelift knows it.
pub struct Cranelift(OwnedTargetIsa);

impl Cranelift {
    /// This processor, with the extensions that it has.
    pub fn host() -> Result<&'static Self> {
        static HOST: LazyLock<Option<Cranelift>> = LazyLock::new(|| Cranelift::new(true));
        HOST.as_ref().ok_or(Error::UnsupportedMachine)
    }

    fn new(has_extensions: bool) -> Option<Self> {
        // Cranelift's other targets lack some of the vector instructions, or are big-endian.
        if !cfg!(all(
            any(target_arch = "x86_64", target_arch = "aarch64"),
            target_endian = "little"
        )) {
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
        processor.finish(settings::Flags::new(flags)).ok().map(Self)
    }

    /// Compiles `function`, and appends its instructions to `listing` if there is one.
    pub fn compile(&self, function: &Function, listing: Option<&mut String>) -> Result<Object> {
        let mut signature = Signature::new(self.0.default_call_conv());
        signature.params.push(AbiParam::new(types::I64));
        signature.returns.push(AbiParam::new(types::I64));
        let mut context = Context::new();
        let func = &mut context.func;
        func.signature = signature.clone();
        let scratch = StackSlotData::new(StackSlotKind::ExplicitSlot, function.scratch_bytes, 4);
        Translator {
            function,
            values: PerValue::new(function, None),
            signature: func.import_signature(signature),
            scratch: func.create_sized_stack_slot(scratch),
            blocks: Vec::new(),
            b: FuncCursor::new(func),
        }
        .body();

        context.set_disasm(listing.is_some());
        let compiled = context.compile(&*self.0, &mut ControlPlane::default());
        compiled.map_err(|error| Error::Cranelift(format!("{:?}", error.inner)))?;
        let compiled = context.compiled_code().expect("it was just compiled");
        if let Some((listing, text)) = listing.zip(compiled.vcode.as_ref()) {
            listing.push_str(text);
        }
        link::object(compiled, &context.func, &function.symbols)
    }
}

impl Target for Cranelift {
    fn vector_bytes(&self) -> usize {
        16
    }

    fn has(&self, op: Op, unit: Unit) -> bool {
        use Op::*;
        match op {
            Min | Max => !unit.is_float,
            Convert(from, to) => {
                matches!((from, to), (Element::I32, Element::F32) | (Element::F32, Element::I32))
            }
            Mul | Neg | Abs | Minimum | Maximum | ShiftBy(_) | Compare(_) | Pack(_) => true,
            Fma(_) | SplatInteger | AnyLane => true,
            _ => false,
        }
    }

    /// Its one native instruction takes bytes from two vectors, in the order of a constant third.
    fn shuffle(&self, b: &mut Builder, [x, y]: [Value; 2], picks: &[Pick]) -> Option<Value> {
        let order = b.vector(16, 1, |byte| {
            let (source, word) = picks[byte / 4].unwrap_or((x, byte / 4));
            (16 * usize::from(source != x) + 4 * word + byte % 4) as u64
        });
        Some(b.op(Op::Native(0), Unit::words(16), [x, y, order]))
    }
}

/// Writes one function in Cranelift's language.
struct Translator<'a> {
    function: &'a Function,
    b: FuncCursor<'a>,
    values: PerValue<Option<clif::Value>>,
    /// For each label its block, and the one that follows it if it is a counted loop.
    blocks: Vec<[clif::Block; 2]>,
    /// That of every function, ours or the host's.
    signature: clif::SigRef,
    scratch: clif::StackSlot,
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use tanjit_expr::testing::{Generator, Options};
    use tanjit_expr::{Buffer, DType, Function, GlobalVar, PrimExpr, Stmt, Var, intrinsics};

    use super::Cranelift;
    use crate::{Code, legalize, link};

    fn for_sse2(function: &Function, listing: Option<&mut String>) -> Code {
        let oldest = Cranelift::new(false).unwrap();
        let object = oldest.compile(&legalize(function, &oldest).unwrap(), listing).unwrap();
        link(&[(function.global.clone(), object)], |_| None).unwrap()
    }

    #[test]
    fn sse2_alone_compares_floats_at_any_address() {
        let (address, global) = (Var::new("address", DType::U64), GlobalVar::new("main"));
        let x = Buffer::new("x", DType::F32, &[4], &address, 0).load([PrimExpr::ramp(0, 1, 4)]);
        let body = Stmt::return_value(intrinsics::all(x.gt(0.0)).cast(DType::U64));
        let function = Function { global: global.clone(), params: vec![address], body };
        let code = for_sse2(&function, None);
        let found = [0.0f32, 1.0, 2.0, 3.0, 4.0].windows(4).map(|lanes| {
            // SAFETY: the one parameter is the address of four floats.
            unsafe { code.entry(&global)([lanes.as_ptr() as u64].as_ptr()) }
        });
        assert!(found.eq([0, 1]));
    }

    /// Virtual machines often show no more of their processor than this.
    #[test]
    fn sse2_alone_runs_random_programs() {
        let mut listing = String::new();
        for seed in 0..30 {
            let program = Generator::new(seed, Options::lowered()).program();
            let code = for_sse2(&program.function, Some(&mut listing));
            let mut memory = program.memory.clone();
            let slots = program.slots(memory.as_mut_ptr() as u64);
            // SAFETY: a generated program stays within its memory.
            unsafe { code.entry(&program.function.global)(slots.as_ptr()) };
            program.check_memory(&memory).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
        assert!(listing.contains("X86Pshufb"), "no shuffle needed a routine");
    }
}
