//! StableHLO text: it is parsed, printed and imported, or refused.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tanjit::stablehlo;

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for part in stablehlo::parse_parts(&text) {
        match part {
            Err(fault) => drop(fault.render("input", &text)),
            Ok(module) => {
                drop(module.to_string());
                for function in &module.functions {
                    drop(stablehlo::import_function(&module, &function.name));
                }
            }
        }
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    tanjit_fuzz::mutate(data, size, most, seed)
});
