//! What the native backend makes of large programs: their structure, and that their values hold.

mod batched;
mod in_place;
mod kernels;
mod random;
mod schedules;
mod sharing;

use std::sync::{Arc, LazyLock};

use tanjit::backend::{Backend, with_backend};
use tanjit::prelude::*;
use tanjit_cpu::{Isa, Native, Statistics};

use crate::support::{assert_within, sample};

/// For each instruction set here, the backend with 1, 2 and 7 threads.
static NATIVES: LazyLock<Vec<[Arc<dyn Backend>; 3]>> = LazyLock::new(|| {
    let with =
        |isa, threads| Arc::new(Native::with_isa(isa).unwrap().threads(threads).unwrap()) as _;
    let supported = Isa::ALL.iter().filter(|isa| isa.is_supported());
    supported.map(|isa| [1, 2, 7].map(|threads| with(*isa, threads))).collect()
});

/// Checks the fused program against its operations run one by one, and that the number of threads
/// changes no bit.
#[track_caller]
fn compiled(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: Vec<Array>) -> Statistics {
    let (expected, function) = (f(&inputs), jit(|inputs: Vec<Array>| f(&inputs)));
    for backends in &*NATIVES {
        let [one, two, seven] =
            backends.each_ref().map(|backend| with_backend(backend, || function.call(&inputs)));
        assert_within(&one, &expected, if inputs[0].dtype().is_int() { 0.0 } else { 1e-9 });
        assert!(one == two && one == seven, "the result depends on the number of threads");
    }
    let graph = function.lower(&inputs).unwrap().expand().unwrap().pruned().graph;
    Native::new().unwrap().statistics(&graph).unwrap()
}

fn samples(shapes: &[&[usize]]) -> Vec<Array> {
    shapes.iter().zip(1..).map(|(shape, k)| (sample(shape) * k).sin()).collect()
}
