//! What a call allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use tanjit::backend::{Backend, Native, with_backend};
use tanjit::prelude::*;
use tanjit::{Input, Output};

use crate::support::sample;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The allocations of this thread in a second call of `f`.
fn allocations(mut f: impl FnMut()) -> usize {
    f();
    let before = COUNT.get();
    f();
    COUNT.get() - before
}

fn native() -> Arc<dyn Backend> {
    Arc::new(Native::new().unwrap().threads(1).unwrap())
}

#[test]
fn a_call_on_slices_allocates_nothing() {
    // Many arguments, a captured array, a workspace, and kernels that are split into chunks.
    const LEN: usize = 20_000;
    let weights = sample(&[LEN]);
    let f = jit(|xs: Vec<Array>| {
        let total = xs.iter().fold(weights.clone(), |total, x| total + x).tanh();
        (total.flip(0) * total.sum(), total.max())
    });
    let compiled = (*f.lower(vec![weights.clone(); 40]).unwrap()).compile(&native()).unwrap();
    let (x, mut y, mut largest) = (vec![0.01; LEN], vec![0.0; LEN], [0.0]);
    let arguments = [Input::from(&x); 40];
    let mut results: [Output<'_>; 2] = [(&mut y).into(), (&mut largest).into()];
    assert_eq!(allocations(|| compiled.call_into(&arguments, &mut results).unwrap()), 0);
    assert!((0.9..1.0).contains(&largest[0]), "{largest:?}");
}

#[test]
fn a_cached_call_allocates_only_its_result() {
    with_backend(&native(), || {
        let (f, x) = (jit(|x: Array| x.flip(0) * x.exp().sum()), sample(&[100]));
        // The elements, and the value that holds them.
        assert_eq!(allocations(|| drop(f.call(&x))), 2);
    });
}

#[test]
fn an_eager_reduction_stores_no_widened_copy() {
    // More than the compiler asks for when it checks that there is memory.
    const LEN: usize = 50_000_003;
    let reductions: [fn(&Array) -> Array; 7] = [
        |x| x.argmax(),
        |x| x.argmin_over(0),
        |x| x.sum(),
        |x| x.prod(),
        |x| x.mean(),
        |x| x.var(),
        |x| x.any(),
    ];
    with_backend(&native(), || {
        for dtype in [DType::I8, DType::F16] {
            let x = Array::ones(&[LEN], dtype);
            for (number, reduce) in reductions.iter().enumerate() {
                LARGEST.set(0);
                drop(reduce(&x));
                assert!(LARGEST.get() < LEN, "reduction {number} of {dtype}: {}", LARGEST.get());
            }
        }
    });
}
