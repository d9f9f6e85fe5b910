//! Random numbers, against what JAX 0.12 gives for the same seeds.

use tanjit::random::{self, Resolution};
use tanjit_array::Array;
use tanjit_core::{grad, jit, vmap};
use tanjit_math::DType;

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
    let half = |dtype| random::truncated_normal(&key, -INF, 0, &[1000], dtype);
    assert_eq!(half(DType::BF16), half(DType::F32).astype(DType::BF16));
    let draw =
        |dtype| [random::gamma(&key, 100, &[9], dtype), random::beta(&key, 900, 900, &[9], dtype)];
    assert_eq!(draw(DType::BF16), draw(DType::F32).map(|x| x.astype(DType::BF16)));
}

#[test]
fn higher_resolutions_are_those_of_jax() {
    let draw = |x: &[Array]| {
        let (key, logits) = (&x[0], Array::from([0.0, 1.0, 0.5, 2.0]));
        [
            random::bernoulli_with(key, 0.5f32, Resolution::High, &[6]),
            random::gumbel_with(key, Resolution::High, &[2], DType::F32),
            random::gumbel_with(key, Resolution::Highest, &[2], DType::F32),
            random::categorical_with(key, &logits, 0, true, Resolution::High, &[6]),
            random::categorical_with(key, &logits, 0, false, Resolution::Low, &[3]),
        ]
    };
    let expected = [
        [true, false, false, false, true, false].into(),
        [0.399258f32, -0.12997562f32].into(),
        [0.3992578f32, -0.12997583f32].into(),
        [1i64, 3, 3, 3, 0, 1].into(),
        [3i64, 2, 0].into(),
    ];
    assert_gives(&[&[0u32, 42].into()], draw, expected, 1e-6);
}

#[test]
fn narrow_draws_are_rounded_from_those_in_f32() {
    let key = random::key(3);
    let draw = |dtype| {
        let samplers = [random::normal, random::exponential, random::gumbel, random::laplace];
        let numbers = samplers.map(|sampler| sampler(&key, &[50], dtype).astype(DType::BF16));
        let weights = Array::from([2f32.powi(-10), 0.5, 0.25]).astype(dtype);
        let choices = [
            random::bernoulli(&key, weights.at(0), &[2000]),
            random::categorical(&key, &weights, 0, &[500]),
            random::choice(&key, 3, Some(weights.clone()), true, &[500]),
        ];
        (numbers, choices)
    };
    assert_eq!(draw(DType::BF16), draw(DType::F32));
}

#[test]
fn a_uniform_number_stays_below_its_upper_bound() {
    let key = random::key(0);
    assert_eq!(random::uniform_in(&key, 100, 101, &[200], DType::BF16).max().item::<f64>(), 100.5);
    let vast = random::uniform_in(&key, -3e38, 3e38, &[200], DType::F32);
    assert!((vast.lt(0).mean().item::<f64>() - 0.5).abs() < 0.1);
}

#[test]
fn huge_parameters_keep_the_variance() {
    let key = random::key(5);
    for rate in [1e16, 1e18] {
        let excess = random::poisson(&key, rate, &[8000]) - rate as i64;
        assert!(
            (excess.astype(DType::F64).square().mean().item::<f64>() / rate - 1.0).abs() < 0.06
        );
        assert!(((excess & 1).mean().item::<f64>() - 0.5).abs() < 0.03);
    }
    assert_eq!(random::poisson(&key, 1e30, &[]).item::<i64>(), i64::MAX);
    let a = 2f64.powi(40);
    let excess = random::gamma(&key, a, &[8000], DType::F32).astype(DType::F64) - a;
    assert!((excess.square().mean().item::<f64>() / a - 1.0).abs() < 0.06);
}

#[test]
fn gamma_numbers_have_second_derivatives_in_reverse_mode() {
    // The mean of the logarithm is `digamma(a)`, whose second derivative at 2 is `2 - 2 zeta(3)`.
    let mean = |a: &Array| random::log_gamma(&random::key(1), a, &[4000], DType::F64).mean();
    let curvature = jit(move |a: Array| grad(grad(mean))(&a)).call(Array::from(2.0));
    assert!((curvature.item::<f64>() / -0.404_113_806 - 1.0).abs() < 0.05);
}
