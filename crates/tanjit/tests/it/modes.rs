//! Each flag of a mode changes the generated code, and the other flags do not make that change.

use tanjit::Stage;
use tanjit::backend::with_backend;
use tanjit::prelude::*;

use crate::support::BACKENDS;

/// Asserts that `flag` alone lowers the number of operations of the IR that start with `name`,
/// and that all the other flags together leave more of them than all seven do.
#[track_caller]
fn assert_saves(flag: Mode, name: &str, f: impl Fn(&Array, &Array) -> Array + Sync) {
    let x = Array::from_fn(&[256], |index| index[0] as f32);
    for backend in BACKENDS.iter().filter(|backend| backend.name() != "interpreter") {
        let count = |mode| {
            let compiled = jit(|(a, b): (Array, Array)| with_mode(mode, || f(&a, &b)));
            let lower = || compiled.lower((&x, &x)).unwrap().explain(Stage::Ir).unwrap();
            let code = with_backend(backend, lower);
            code.split_whitespace().filter(|word| word.starts_with(name)).count()
        };
        let counts = [Mode::NONE, flag, Mode::FAST.without(flag), Mode::FAST].map(count);
        let [strict, alone, others, all] = counts;
        assert!(alone < strict && all < others, "{flag} and {name}: {counts:?}");
    }
}

#[test]
fn nnan_drops_the_care_for_nan() {
    assert_saves(Mode::NNAN, "compare(", |a, b| fmax(a, b));
}

#[test]
fn ninf_drops_the_care_for_overflow() {
    assert_saves(Mode::NINF, "min", |a, _| a.exp());
    // Targets differ in the operations that round, so this counts them all.
    assert_saves(Mode::NINF, "=", |a, b| {
        (a.astype(DType::PXR24) * b.astype(DType::PXR24)).astype(DType::F32)
    });
}

#[test]
fn nsz_drops_a_sum_with_zero() {
    assert_saves(Mode::NSZ, "add.f", |a, _| a.abs() + 0.0);
}

#[test]
fn arcp_shares_a_division() {
    assert_saves(Mode::ARCP, "div.f", |a, _| a / 3.0);
    assert_saves(Mode::ARCP, "div.f", |a, b| a / b + a.sqrt() / b);
}

#[test]
fn contract_fuses_a_product() {
    assert_saves(Mode::CONTRACT, "mul.f", |a, b| a * b + a);
}

#[test]
fn afn_shortens_a_polynomial() {
    assert_saves(Mode::AFN, "fma(", |a, _| a.exp());
}

#[test]
fn reassoc_gathers_constants() {
    assert_saves(Mode::REASSOC, "add.f", |a, b| (a + 1.0) + (b + 2.0));
}
