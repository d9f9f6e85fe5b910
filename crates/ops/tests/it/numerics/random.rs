//! Random numbers, against what JAX 0.12 gives for the same seeds.

use tanjit_core::{grad, vmap};
use tanjit_math::DType;
use tanjit_ops::{Array, random};

use super::{assert_checks_hold, assert_gives};
use crate::common::fails;

const INF: f64 = f64::INFINITY;

#[test]
fn keys_bits_and_uniforms_are_those_of_jax() {
    let draw = |x: &[Array]| {
        let key = random::key(&x[0]);
        let uniform = |dtype| random::uniform(&key, &[2], dtype).astype(DType::F64);
        [
            random::key(-5),
            random::split(&key, 2),
            vmap(|step| random::fold_in(&key, step))(&Array::from([7])),
            random::bits(&key, &[3], DType::U8),
            random::bits(&key, &[2], DType::U32),
            random::bits(&key, &[2], DType::U64),
            uniform(DType::F16),
            uniform(DType::BF16),
            uniform(DType::F32),
            uniform(DType::F64),
        ]
    };
    let expected = [
        [4294967295u32, 4294967291].into(),
        [[1832780943u32, 270669613], [64467757, 2916123636]].into(),
        [[2547012911u32, 1371500959]].into(),
        [162u8, 217, 249].into(),
        [2098992034u32, 2919706841].into(),
        [7871734211187709741u64, 276886910877598708].into(),
        [0.076171875, 0.1904296875].into(),
        [0.6328125, 0.84375].into(),
        [0.48870956897735596, 0.6797971725463867].into(),
        [0.4267275666499091, 0.015010069515314584].into(),
    ];
    assert_gives(&[&42.into()], draw, expected, 0.0);
}

#[test]
fn distributions_are_those_of_jax() {
    let draw = |x: &[Array]| {
        let key = &x[0];
        [
            random::normal(key, &[2], DType::F64),
            random::bernoulli(key, 0.5, &[4]),
            random::randint(key, -5, 1000, &[4], DType::I32),
            random::randint(key, 0, 256, &[4], DType::U8),
            random::randint(key, 0, 1_000_000_000_000i64, &[2], DType::I64),
            random::categorical(key, &Array::from([0.0, 1.0, 0.5]), 0, &[8]),
            random::permutation(key, 7),
        ]
    };
    let expected = [
        [-0.18471174528191164, -2.1698245603977546].into(),
        [true, true, false, false].into(),
        [184, 514, 736, 539].into(),
        [196u8, 18, 183, 193].into(),
        [464050701877i64, 604979476158].into(),
        [2i64, 1, 1, 1, 1, 2, 1, 2].into(),
        [4i64, 2, 5, 3, 6, 0, 1].into(),
    ];
    assert_gives(&[&[0u32, 42].into()], draw, expected, 1e-14);
}

#[test]
fn the_bit_generators_are_those_of_xla() {
    let cases = [
        (
            "THREE_FRY",
            "3x3xui32",
            4,
            "[[2968789339, 188576916, 2862930057], [3784990900, 2901984476, 1798685940], [1973758215, 902882801, 2083461592]]",
        ),
        (
            "THREE_FRY",
            "3xui64",
            1,
            "[16256412134126395739, 12463928418108273812, 7725297290937948297]",
        ),
        (
            "PHILOX",
            "3x3xui32",
            1,
            "[[172511636, 1103493126, 3598856174], [948282324, 1105943027, 812877280], [1535849353, 2724394620, 1879495268]]",
        ),
        ("DEFAULT", "3xui64", 0, "[4739466887703318932, 4072841572553732078, 3491281334367377907]"),
    ];
    for (algorithm, ty, counter, bits) in cases {
        assert_checks_hold(&format!(
            "func.func @main() {{
               %state = stablehlo.constant dense<[0x123456789ABCDEF, 0xFFFFFFFFFFFFFFFE]> : tensor<2xui64>
               %next, %bits = stablehlo.rng_bit_generator %state, algorithm = {algorithm}
                 : (tensor<2xui64>) -> (tensor<2xui64>, tensor<{ty}>)
               check.expect_eq_const %next, dense<[0x123456789ABCDEF, {counter}]> : tensor<2xui64>
               check.expect_eq_const %bits, dense<{bits}> : tensor<{ty}>
               return
             }}"
        ));
    }
}

#[test]
fn mistakes_are_named() {
    let keys = Array::from([[0u32, 1], [2, 3]]);
    fails(&["take a row"], || random::uniform(&keys, &[1], DType::F32));
    fails(&["float"], || random::uniform(&keys.at(0), &[1], DType::I32));
    fails(&["expected an integer"], || random::key(0.5));
}

#[test]
fn derived_distributions_are_those_of_jax() {
    let draw = |x: &[Array]| {
        let (key, two, shapes) = (&x[0], &[2], Array::from([0.3, 4.0]));
        [
            random::exponential(key, two, DType::F64),
            random::laplace(key, two, DType::F64),
            random::logistic(key, two, DType::F64),
            random::cauchy(key, two, DType::F64),
            random::truncated_normal(key, -1, 2, two, DType::F64),
            random::gamma(key, &shapes, two, DType::F64),
            random::beta(key, 2, 0.5, two, DType::F64),
            random::student_t(key, 3, two, DType::F64),
            random::poisson(key, [0, 3, 3, 50, 50], &[5]),
            random::choice(key, 4, Some([0.1, 0.2, 0.3, 0.4].into()), true, &[5]),
            random::choice(key, 9, None, false, &[3]),
            grad(|a| random::gamma(key, a, two, DType::F64).sum())(&shapes),
        ]
    };
    let expected = [
        [0.5563942243855916, 0.015123860720489336].into(),
        [0.15846230602649014, 3.5058868215207473].into(),
        [-0.29521526220084393, -4.183910141360207].into(),
        [-0.23434604341667786, -21.19070234669309].into(),
        [0.01998452592513169, -0.9504476695340627].into(),
        [0.04064462722988022, 3.2964856614352445].into(),
        [0.7993467003516026, 0.929322012829492].into(),
        [-0.6930095592523876, -0.5820081154139339].into(),
        [0i64, 2, 2, 45, 40].into(),
        [2i64, 3, 2, 1, 2].into(),
        [7i64, 4, 2].into(),
        [0.42744182700490596, 0.9448142259432685].into(),
    ];
    assert_gives(&[&[0u32, 42].into()], draw, expected, 1e-11);
}

#[test]
fn a_truncated_normal_reaches_far_into_the_tail() {
    let x = random::truncated_normal(&random::key(1), 12, INF, &[2000], DType::F32);
    // The mean beyond `a` is close to `a + 1 / a`.
    assert!((x.mean().item::<f64>() - 12.082).abs() < 0.01 && x.min().item::<f64>() > 12.0);
    let beyond = |a: &Array| random::truncated_normal(&random::key(1), a, INF, &[2000], DType::F64);
    for a in [50.0, 1e5] {
        assert!(((beyond(&a.into()) - a).mean().item::<f64>() * a - 1.0).abs() < 0.1);
        assert!((grad(|a| beyond(a).mean())(&a.into()).item::<f64>() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn narrow_floats_do_not_spoil_a_distribution() {
    let key = random::key(0);
    let half = random::truncated_normal(&key, -INF, 0, &[1000], DType::BF16);
    assert!(half.min().item::<f64>() > -4.0);
    let draw =
        |dtype| [random::gamma(&key, 100, &[9], dtype), random::beta(&key, 900, 900, &[9], dtype)];
    assert_eq!(draw(DType::BF16), draw(DType::F32).map(|x| x.astype(DType::BF16)));
}
