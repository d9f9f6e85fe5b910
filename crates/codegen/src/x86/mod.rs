//! The backend for x86-64.
//!
//! | stage | job |
//! | --- | --- |
//! | [`select`] | statements to instructions on values, through the [`builder`] |
//! | [`prune`] | drops what is not needed, and turns loads into memory operands |
//! | [`allocate`] | gives values registers and slots |
//! | [`emit`] | lays out the frame, the moves and the jumps, through the [`encode`]r |

mod abi;
mod allocate;
mod builder;
mod emit;
mod encode;
mod ir;
mod opcode;
mod opcodes;
mod prune;
mod select;

use std::fmt::Write;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FastFormatter};
use tanjit_expr::Module;

use crate::code::Image;
use crate::{Isa, Result};

pub fn compile(module: &Module, isa: Isa) -> Result<Image> {
    let mut output = emit::Output::new(module.functions.len(), isa);
    let mut shared = select::Shared::new(module);
    for function in &module.functions {
        let (mut function, order) = select::select(function, &mut shared, isa)?;
        prune::prune(&mut function, &order, isa);
        let allocation = allocate::allocate(&mut function, isa);
        output.function(&function, &allocation);
    }
    Ok(output.finish(shared.into_tables()))
}

pub fn is_supported(isa: Isa) -> bool {
    macro_rules! has {
        ($($feature:tt),*) => {{
            #[cfg(target_arch = "x86_64")]
            let has = $(std::arch::is_x86_feature_detected!($feature))&&*;
            #[cfg(not(target_arch = "x86_64"))]
            let has = false;
            has
        }};
    }
    crate::system::IS_SYSTEM_V
        && has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt")
        && (isa == Isa::Avx2 || has!("avx512f", "avx512vl", "avx512dq", "avx512bw"))
}

/// Appends a line for each instruction in `range` of `image`.
pub fn disassemble(image: &[u8], range: Range<usize>, text: &mut String) {
    let mut formatter = FastFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_use_hex_prefix(true);
    options.set_uppercase_hex(false);
    let start = range.start as u64;
    for instruction in Decoder::with_ip(64, &image[range], start, DecoderOptions::NONE) {
        write!(text, "{:6x}  ", instruction.ip()).expect("a string accepts any text");
        formatter.format(&instruction, text);
        text.push('\n');
    }
}
