//! The six binary operations: promotion, broadcasting, special values and derivatives.

use tanjit_array::harness::{check_close, check_grads};
use tanjit_array::transforms::hessian;
use tanjit_array::{Array, add, complex, div, matmul, mul, pow, stack, sub};
use tanjit_core::{grad, jit, jvp, vjp};
use tanjit_math::{Complex32, Complex64, DType, FloatFormat};

use crate::common::{everywhere, fails, near, same, sample};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

#[test]
fn operators_take_values_references_and_numbers() {
    everywhere(|| {
        let x = Array::from([1.0, 4.0]);
        same((1.0 - &x).abs() * x.clone() / 2 + 3 * &x, [3.0, 18.0]);
        same(Complex64::I * &x, [Complex64::I, 4.0 * Complex64::I]);
        let mut n = Array::from([5, -5]);
        n <<= 1;
        same(!(&n % 3) & 0xF, [14, 13]);
        same([&x, &x, &x].into_iter().sum(), [3.0, 12.0]);
    });
}

#[test]
fn arrays_can_be_shared_between_threads() {
    let x = Array::from([1, 2]);
    let doubled = std::thread::scope(|scope| scope.spawn(|| &x * 2).join().unwrap());
    same(doubled, [2, 4]);
}

#[test]
fn plain_numbers_are_weak() {
    let of = |dtype| Array::ones(&[1], dtype);
    assert_eq!((of(DType::F32) * 2.0).dtype(), DType::F32);
    assert_eq!((of(DType::U8) + 1).dtype(), DType::U8);
    assert_eq!((of(DType::I32) * 0.5 * of(DType::BF16)).dtype(), DType::BF16);
    assert_eq!((of(DType::F32) * Complex64::I).dtype(), DType::C64);
    assert_eq!((of(DType::F32) * Array::scalar(2.0)).dtype(), DType::F64);
    assert_eq!((of(DType::U8) + of(DType::I8)).dtype(), DType::I16);
    assert_eq!((of(DType::F16) + of(DType::BF16)).dtype(), DType::F32);
    assert_eq!((of(DType::I32) / of(DType::I32)).dtype(), DType::F32);
    assert_eq!(of(DType::I64).sin().dtype(), DType::F64);
    let decay = jit(|(x, rate): (Array, Array)| x * (1 - rate));
    same(decay((Array::from([4f32, 8.0]), 0.25.into())), [3f32, 6.0]);
    fails(&["300", "u8", "astype"], || of(DType::U8) + 300);
}

#[test]
fn any_float_format_is_a_dtype() {
    everywhere(|| {
        let tiny = FloatFormat::new(3, 3).unwrap();
        let x = Array::from([1.3, 9.0]).astype(tiny);
        same((&x * &x).astype(DType::F64), [1.5, INF]);
        same(grad(|x: &Array| (x * x).at(0))(&x).astype(DType::F64), [2.5, 0.0]);
    });
}

#[test]
fn shapes_broadcast() {
    everywhere(|| {
        same(add([[10], [20]], [1, 2, 3]), [[11, 12, 13], [21, 22, 23]]);
        assert_eq!((sample(&[0, 1]) * sample(&[3])).shape(), [0, 3]);
    });
    fails(&["add(f64[2], f64[3,3])", "2 meets 3"], || sample(&[2]) + sample(&[3, 3]));
    fails(&["and(f64[2], f64[2])", "bool or integer"], || sample(&[2]) & sample(&[2]));
}

#[test]
fn gradients_have_the_shape_and_dtype_of_their_operands() {
    everywhere(|| {
        let operands = (Array::from([[1f32], [2.0]]), Array::from([3.0, 4.0, 5.0]));
        let (a, b) = grad(|(a, b): &(Array, Array)| (a * b).sum())(&operands);
        same(a, [[12f32], [12.0]]);
        same(b, [3.0; 3]);
        let real = grad(|x: &Array| (x * Complex64::new(2.0, 5.0)).imag())(&Array::scalar(1f32));
        same(real, 5f32);
    });
}

#[test]
fn all_six_have_derivatives_of_every_order() {
    type Operation = fn(Array, Array) -> Array;
    let operations: [Operation; 6] = [add, sub, mul, div, pow, matmul];
    let (a, b) = (sample(&[2, 1, 2]) + 2.0, sample(&[2, 2]) + 2.0);
    tanjit_core::with_backend(&tanjit_array::harness::backends()[0], || {
        for operation in operations {
            let f = |(a, b): &(Array, Array)| operation(a.clone(), b.clone());
            check_grads(f, (&a, &b), 3).unwrap();
            check_grads(f, (complex(&a, a.cos()), &b), 2).unwrap();
            check_grads(f, (&a, complex(&b, b.cos())), 2).unwrap();
        }
    });
}

#[test]
fn division_follows_ieee_and_does_not_overflow() {
    everywhere(|| {
        same(div([1.0, -1.0, 0.0, 1.0], [0.0, 0.0, 0.0, -0.0]), [INF, -INF, NAN, -INF]);
        let scale = Array::from([2f32.powi(100), 2f32.powi(-100)]);
        let quotient = (&scale * Complex32::new(7.0, 4.0)) / (&scale * Complex32::new(2.0, -1.0));
        check_close(&[quotient], &[[Complex32::new(2.0, 3.0); 2].into()], 1e-6).unwrap();
    });
}

#[test]
fn integer_division_floors_or_truncates() {
    everywhere(|| {
        let (a, b) = (Array::from([-9, 9, i32::MAX, i32::MIN]), Array::from([4, -4, -10, -1]));
        same(a.floor_div(&b), [-3, -3, -214748365, i32::MIN]);
        same(&a % &b, [3, -3, -3, 0]);
        same(a.trunc_div(&b), [-2, -2, -214748364, i32::MIN]);
        same(a.fmod(&b), [-1, 1, 7, 0]);
        same(Array::from([-8i8]).shift_right_logical(1), [124i8]);
    });
}

#[test]
fn pow_has_the_special_values_of_ieee() {
    everywhere(|| {
        let x = [0.0, 1.0, NAN, -8.0, -2.0, -0.0, -0.0, -1.0];
        let y = [0.0, NAN, 0.0, 0.5, 3.0, 3.0, -3.0, INF];
        same(pow(x, y), [1.0, 1.0, 1.0, NAN, -8.0, -0.0, -INF, 1.0]);
        same(pow([-0.0, -INF], 0.5), [0.0, INF]);
        same(pow([2, -3], 3), [8, -27]);
        same(pow([2f32], 2.0), [4f32]);
        let exponents = [3.0.into(), Complex64::new(2.0, -5.0), Complex64::ZERO];
        near(pow(Complex64::ZERO, exponents), [Complex64::ZERO, Complex64::ZERO, Complex64::ONE]);
    });
}

/// The derivative of this order of an elementwise function, by forward and reverse mode in turn.
fn derivative(f: &dyn Fn(&Array) -> Array, order: usize, x: &Array) -> Array {
    match order {
        0 => f(x),
        _ if order % 2 == 1 => vjp(|x| derivative(f, order - 1, x), x).1(&x.ones_like()),
        _ => jvp(|x| derivative(f, order - 1, x), x, x.ones_like()).1,
    }
}

#[test]
fn whole_powers_are_smooth_at_zero() {
    everywhere(|| {
        let exponents = Array::from([0.0, 1.0, 2.0, 3.0, 4.0]);
        for (order, factorial) in [1.0, 1.0, 2.0, 6.0, 24.0].into_iter().enumerate() {
            let expected = Array::from_fn(&[5], |n| if n[0] == order { factorial } else { 0.0 });
            let by_array = jit(|x: Array| derivative(&|x| x.pow(&exponents), order, &x));
            near(by_array(Array::from([0.0; 5])), &expected);
            near(by_array(Array::from([1e-200; 5])), &expected);
            let each = |x: Array| stack((0..5).map(|n| derivative(&|x| x.pow(n), order, &x)), 0);
            near(jit(each)(Array::scalar(0.0)), expected);
        }
    });
}

#[test]
fn pow_has_finite_derivatives_where_the_limits_are() {
    everywhere(|| {
        near(derivative(&|x| x.pow([2.0]), 1, &[-3.0].into()), [-6.0]);
        for order in 1..4 {
            near(derivative(&|y| pow(0.0, y), order, &[0.5, 2.0].into()), [0.0; 2]);
        }
        let (second, log) = (hessian(|p: &Array| p.at(0).pow(p.at(1))), 5f64.ln());
        near(second(&[5.0, 0.0].into()), [[0.0, 0.2], [0.2, log * log]]);
        near(second(&[0.0, 2.0].into()), [[2.0, 0.0], [0.0, 0.0]]);
    });
}

/// `matmul` from elementwise products, for operands of rank 2 or more.
fn multiplied_out(a: &Array, b: &Array) -> Array {
    (a.expand_dims(-1) * b.expand_dims(-3)).sum_over(-2)
}

#[test]
fn matmul_broadcasts_its_batch_axes() {
    let shapes: [[&[usize]; 2]; 7] = [
        [&[2, 3], &[3, 4]],
        [&[5, 2, 3], &[3, 4]],
        [&[2, 3], &[5, 3, 4]],
        [&[5, 1, 2, 3], &[6, 3, 4]],
        [&[1, 5, 2, 3], &[1, 5, 3, 1]],
        [&[1, 2, 3], &[0, 3, 4]],
        [&[40, 33], &[33, 17]],
    ];
    everywhere(|| {
        for [a, b] in shapes.map(|pair| pair.map(sample)) {
            near(a.matmul(&b), multiplied_out(&a, &b));
        }
    });
}

#[test]
fn matmul_takes_vectors_as_rows_and_columns() {
    everywhere(|| {
        let (v, stack) = (sample(&[3]), sample(&[2, 3, 3]));
        near(v.matmul(&v), (&v * &v).sum());
        near(stack.matmul(&v), (&stack * &v).sum_over(-1));
        near(v.matmul(&stack), (&stack * v.expand_dims(1)).sum_over(1));
    });
    fails(&["matmul(f64[2,3], f64[2,3])", "3 is not 2"], || {
        matmul(sample(&[2, 3]), sample(&[2, 3]))
    });
    fails(&["matmul", "broadcast"], || matmul(sample(&[2, 3, 3]), sample(&[4, 3, 3])));
    fails(&["matmul", "vectors or matrices"], || matmul(2.0, sample(&[3])));
}
