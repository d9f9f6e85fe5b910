//! StableHLO text: it is parsed, printed and imported, or refused.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tanjit::stablehlo::{Module, describe};

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for part in Module::parse_parts(&text) {
        match part {
            Err(error) => drop(describe(&error, "input", &text)),
            Ok(module) => {
                drop(module.to_string());
                module.function_names().for_each(|name| drop(module.import(name)));
            }
        }
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    tanjit_fuzz::mutate(data, size, most, seed)
});
