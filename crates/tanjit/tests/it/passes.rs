//! What the example `custom_pass` shows.

#[path = "../../examples/custom_pass.rs"]
mod example;

use tanjit::backend::{Isa, Native};
use tanjit::extend::expr::Error;
use tanjit::prelude::*;

use self::example::{compile_and_run, square_repeatedly};

#[test]
fn an_installed_pass_changes_the_machine_code_and_no_value() {
    example::main().unwrap();
    let expected = Array::from_fn(&[1024], |index| (index[0] as i32 - 3).wrapping_pow(17));
    for &isa in Isa::ALL.iter().filter(|isa| isa.is_supported()) {
        let native = Native::with_isa(isa).unwrap();
        // SAFETY: the pass only regroups products.
        let with_pass = unsafe { native.clone().pass(square_repeatedly) };
        let [before, after] = [native, with_pass].map(|backend| {
            let (values, products) = compile_and_run(backend).unwrap();
            assert_eq!(values, expected);
            products.len()
        });
        // The loop's body holds several vectors.
        assert!(after > 0 && 16 * after == 5 * before, "{before} products became {after}");
    }
}

#[test]
fn the_error_of_a_pass_reaches_the_caller() {
    // SAFETY: the pass returns no code.
    let refusing = unsafe { Native::new().unwrap().pass(|_| Err(Error::new("not today"))) };
    let error = compile_and_run(refusing).unwrap_err();
    assert!(error.message().contains("not today"), "{error}");
}
