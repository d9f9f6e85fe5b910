//! Puts compiled functions together, and fills in the addresses that they refer to.

use std::ops::Range;
#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::__m128i, mem::transmute};

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, Function, LibCall};
use cranelift_codegen::{CompiledCode, FinalizedRelocTarget};
use tanjit_expr::Module;

use crate::code::{Image, Source};
use crate::{Error, Result};

/// Enough for the constants that follow a function's instructions.
const ALIGNMENT: usize = 64;

#[derive(Default)]
pub struct Linker {
    code: Vec<u8>,
    ranges: Vec<Range<usize>>,
    /// Places in `code`, each with the number of the function whose address belongs there.
    references: Vec<(usize, usize)>,
}

impl Linker {
    pub fn add(&mut self, compiled: &CompiledCode, function: &Function) -> Result<()> {
        let start = self.code.len().next_multiple_of(ALIGNMENT);
        self.code.resize(start, 0);
        self.code.extend_from_slice(compiled.code_buffer());
        self.ranges.push(start..self.code.len());
        for reference in compiled.buffer.relocs() {
            let place = start + reference.offset as usize;
            let unknown = || Error::Cranelift(format!("cannot link {reference:?}"));
            let (Reloc::Abs8, 0, FinalizedRelocTarget::ExternalName(name)) =
                (reference.kind, reference.addend, &reference.target)
            else {
                return Err(unknown());
            };
            match *name {
                ExternalName::User(name) => {
                    let number = function.params.user_named_funcs()[name].index;
                    self.references.push((place, number as usize));
                }
                ExternalName::LibCall(call) => {
                    let address = routine(call).ok_or_else(unknown)?.expose_provenance();
                    self.code[place..place + 8].copy_from_slice(&(address as u64).to_le_bytes());
                }
                _ => return Err(unknown()),
            }
        }
        Ok(())
    }

    pub fn finish(self, module: Module) -> Image {
        let Self { code, ranges, references } = self;
        Image { constants: Vec::new(), code, ranges, references, source: Source::Module(module) }
    }
}

/// What stands in for an instruction that an old x86-64 lacks. The math routines count on an `fma`
/// that rounds once, so a product and a sum would not do.
fn routine(call: LibCall) -> Option<*const ()> {
    macro_rules! routines {
        ($($call:ident $float:ident::$method:ident($($x:ident),*);)*) => {
            match call {
                $(LibCall::$call => {
                    extern "C" fn routine($($x: $float),*) -> $float {
                        $float::$method($($x),*)
                    }
                    Some(routine as *const ())
                })*
                #[cfg(target_arch = "x86_64")]
                LibCall::X86Pshufb => Some(shuffle_bytes as *const ()),
                _ => None,
            }
        };
    }
    routines! {
        FmaF32 f32::mul_add(a, b, c);
        FmaF64 f64::mul_add(a, b, c);
        FloorF32 f32::floor(x);
        FloorF64 f64::floor(x);
        CeilF32 f32::ceil(x);
        CeilF64 f64::ceil(x);
        TruncF32 f32::trunc(x);
        TruncF64 f64::trunc(x);
        NearestF32 f32::round_ties_even(x);
        NearestF64 f64::round_ties_even(x);
    }
}

/// `pshufb`: each byte of `order` names a byte of `bytes`, or with its top bit asks for zero.
#[cfg(target_arch = "x86_64")]
#[expect(improper_ctypes_definitions, reason = "Cranelift passes vectors as C does")]
extern "C" fn shuffle_bytes(bytes: __m128i, order: __m128i) -> __m128i {
    // SAFETY: both types are sixteen bytes, and any bytes are a value of each.
    unsafe {
        let [bytes, order] = [bytes, order].map(|x| transmute::<__m128i, [u8; 16]>(x));
        let picked = order.map(|at| if at < 128 { bytes[usize::from(at % 16)] } else { 0 });
        transmute::<[u8; 16], __m128i>(picked)
    }
}
