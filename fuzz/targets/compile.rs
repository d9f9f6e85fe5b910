//! What the importer accepts is compiled or refused. Nothing runs, since a program may not end.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tanjit::backend::current_backend;
use tanjit::stablehlo;

fuzz_target!(|text: &str| {
    if let Ok(function) = stablehlo::import(text) {
        drop(function.closure().compile(&current_backend().unwrap()));
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    tanjit_fuzz::mutate(data, size, most, seed)
});
