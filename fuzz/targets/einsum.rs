//! The subscripts of `einsum`. Each line after them is a shape, with a byte for each extent.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tanjit::extend::{ArrayType, Type, smallvec, trace};
use tanjit::{Array, DType, catch, einsum};

fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let subscripts = lines.next().unwrap_or_default();
    let shapes = lines.map(|line| Vec::from_iter(line.bytes().map(|byte| usize::from(byte % 4))));
    let types: Vec<Type> = shapes.map(|shape| ArrayType::new(DType::F32, &shape).into()).collect();
    drop(trace("the fuzzer", &types, |operands| {
        let result = catch(|| einsum(subscripts, operands.iter().cloned().map(Array::from_value)))?;
        Ok(smallvec![result.into_value()])
    }));
});
