//! No result depends on the floating-point settings of the calling thread.
#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::asm;
use std::sync::{Arc, Mutex};

use tanjit::backend::{Backend, Native, with_backend};
use tanjit::prelude::*;

use crate::support::on_every_backend;

#[cfg(target_arch = "x86_64")]
mod register {
    pub const STANDARD: u64 = 0x1f80;
    pub const FLUSH: u64 = STANDARD | 0x8040;
    pub const DOWNWARD: u64 = STANDARD | 0x2000;

    pub fn replace(settings: u64) -> u64 {
        let (mut old, new) = (0_u32, settings as u32);
        // SAFETY: both operands have four bytes, and the new settings are valid.
        unsafe { super::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        u64::from(old) & !0x3f
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    pub const STANDARD: u64 = 0;
    pub const FLUSH: u64 = 1 << 24;
    pub const DOWNWARD: u64 = 2 << 22;

    pub fn replace(settings: u64) -> u64 {
        let old;
        // SAFETY: the new settings are valid.
        unsafe { super::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) settings) };
        old
    }
}

use register::{DOWNWARD, FLUSH, STANDARD, replace};

/// Runs `f` under `settings`, which it must leave as they are.
fn under<T>(settings: u64, f: impl FnOnce() -> T) -> T {
    replace(settings);
    let result = f();
    assert_eq!(replace(STANDARD), settings);
    result
}

fn bits(x: &Array) -> Vec<u128> {
    x.scalars().map(|element| element.to_bits()).collect()
}

#[test]
fn kernels_routines_and_constants_ignore_the_callers_settings() {
    let x = Array::from([1e-30_f32, 3e-41, 0.7, 1e-39]);
    let tiny = Array::from([5e-41_f32, 3e-41, 1e-44, 1e-39]);
    let compute = || {
        let folded = jit(|x: Array| x * 0.0 + Array::scalar(1e-30_f32) * 1e-10 / 3.0);
        [
            jit(|x: Array| x * 1e-10 / 3.0)(x.clone()),
            folded(x.clone()),
            &x * 0.1 + 1e-40,
            tiny.sort(0),
            jit(|x: Array| x.astype(DType::F64))(tiny.clone()),
            Array::scalar(tiny.at(1).item::<f64>()),
        ]
        .map(|y| bits(&y))
    };
    on_every_backend(|| {
        // Eager programs are cached, so the unusual settings come first.
        let found = [FLUSH, DOWNWARD].map(|settings| under(settings, compute));
        assert_eq!(found, [compute(), compute()]);
    });
}

#[test]
fn workers_do_not_keep_the_settings_of_the_thread_that_started_them() {
    // No other test has a pool of this size.
    let native: Arc<dyn Backend> = Arc::new(Native::new().unwrap().threads(11).unwrap());
    let x = Array::from(vec![1e-30_f32; 1 << 20]);
    let scale = jit(|x: Array| x * 1e-10);
    with_backend(&native, || {
        for settings in [FLUSH, STANDARD, STANDARD, FLUSH] {
            let y = under(settings, || scale.call(&x));
            assert!(y.min().item::<f64>() > 0.0);
        }
    });
}

#[test]
fn a_callback_has_the_callers_settings_and_cannot_change_the_programs() {
    on_every_backend(|| {
        for settings in [STANDARD, DOWNWARD] {
            let seen = Arc::new(Mutex::new(Vec::new()));
            let step = |_, x: Array| {
                let seen = seen.clone();
                tanjit::debug::inspect(&x, move |_| seen.lock().unwrap().push(replace(FLUSH)));
                x * 0.5
            };
            let halve = jit(|x: Array| fori_loop(0, 2, step, x));
            let y = under(settings, || halve(Array::scalar(f32::from_bits(400))));
            assert_eq!(bits(&y), [100]);
            assert_eq!(*seen.lock().unwrap(), [settings; 2]);
        }
    });
}
