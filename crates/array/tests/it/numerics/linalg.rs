//! Decompositions by their residuals, at sizes that take the blocked paths.

use tanjit::linalg;
use tanjit_array::harness::check_close;
use tanjit_array::stablehlo::{export, import};
use tanjit_array::{Array, complex, lax, stack, where_};
use tanjit_core::{grad, jit, trace};
use tanjit_math::DType;

use super::{assert_gives, scattered};
use crate::common::{fails, near};

fn adjoint(x: &Array) -> Array {
    x.swapaxes(-1, -2).conj()
}

#[test]
fn factors_multiply_to_their_matrix() {
    let residuals = jit(|a: Array| {
        let gram = adjoint(&a).matmul(&a) + Array::eye(a.shape()[2], a.dtype());
        let ((order, l, u), (q, r), (w, v)) = (linalg::lu(&a), linalg::qr(&a), linalg::eigh(&gram));
        let ((left, s, right), root) = (linalg::svd(&a), linalg::cholesky(&gram));
        let differences = [
            l.matmul(u) - a.take_along_axis(order.expand_dims(-1), -2),
            q.matmul(r) - &a,
            (&v * w.expand_dims(-2)).matmul(adjoint(&v)) - &gram,
            (left * s.expand_dims(-2)).matmul(right) - &a,
            root.matmul(adjoint(&root)) - &gram,
            linalg::inv(&gram).matmul(&gram) - Array::eye(a.shape()[2], a.dtype()),
        ];
        differences.map(|x| x.abs().max()).to_vec()
    });
    let wide = scattered(&[2, 5, 9]);
    let dependent = scattered(&[2, 12, 2]).repeat(2, -1);
    for a in [scattered(&[2, 70, 67]), dependent, complex(&wide, wide.flip(-1).square())] {
        for (number, residual) in residuals.call(&a).iter().enumerate() {
            assert!(residual.item::<f64>() < 1e-11, "{number} on {}: {residual}", a.ty());
        }
    }
}

#[test]
fn singular_and_empty_matrices_have_determinants() {
    let all = |x: &[Array]| {
        let (sign, log) = linalg::slogdet(&x[0]);
        [sign, log, linalg::det(&x[0].at((.., ..0, ..0)))]
    };
    let matrices = Array::from([[[0, 2], [1, 0]], [[1, 2], [2, 4]]]).astype(DType::F64);
    let expected = [[-1.0, 0.0].into(), [2f64.ln(), f64::NEG_INFINITY].into(), [1.0; 2].into()];
    assert_gives(&[&matrices], all, expected, 1e-15);
}

#[test]
fn an_element_that_is_not_finite_spoils_only_its_own_matrix() {
    let values = |x: &[Array]| [linalg::eigvalsh(&x[0]), linalg::svdvals(&x[0])];
    let matrices = Array::from([[[f64::INFINITY, 0.0], [0.0, 1.0]], [[2.0, 0.0], [0.0, 2.0]]]);
    assert_gives(&[&matrices], values, [(); 2].map(|()| [[f64::NAN; 2], [2.0; 2]].into()), 1e-15);
}

#[test]
fn gradients_hold_at_the_identity() {
    let gradients = |x: &[Array]| {
        [
            grad(|a: &Array| linalg::qr(a).1.sum())(&x[0]),
            grad(|a: &Array| linalg::cholesky(a).sum())(&x[0]),
        ]
    };
    let expected = [[[1.0; 2]; 2].into(), [[0.5; 2]; 2].into()];
    assert_gives(&[&[[1.0, 0.0], [0.0, 1.0]].into()], gradients, expected, 1e-15);
}

#[test]
fn qr_has_a_derivative_where_a_column_is_triangular_already() {
    let text = "func.func @main(%a: tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<3x2xf64>) {
      %0:2 = stablehlo.custom_call @lapack_dgeqrf_ffi(%a) : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2xf64>)
      %1 = stablehlo.custom_call @lapack_dorgqr_ffi(%0#0, %0#1) : (tensor<3x2xf64>, tensor<2xf64>) -> tensor<3x2xf64>
      return %1, %0#0 : tensor<3x2xf64>, tensor<3x2xf64> }";
    let imported = import(text).unwrap().differentiate_as_printed();
    let score = |factors: &[Array]| {
        let (q, r) = (factors[0].at((.., ..2)), factors[1].at(..2).triu(0));
        (q * scattered(&[3, 2])).sum() + (r * scattered(&[2, 2])).sum()
    };
    let a = Array::from([[2.0, 1.0], [0.0, -3.0], [0.0, 0.0]]);
    let thin = grad(|a: &Array| score(&lax::qr(a, false).unwrap()))(&a);
    near(grad(|a: &Array| score(&imported.call(std::slice::from_ref(a)).unwrap()))(&a), &thin);
    near(grad(|a: &Array| score(&lax::qr(a, true).unwrap()))(&a), thin);
}

#[test]
fn a_zero_reflector_that_is_given_has_the_derivative_of_its_formula() {
    let text = "func.func @main(%v: tensor<2x1xf64>, %tau: tensor<1xf64>) -> tensor<2x1xf64> {
      %0 = stablehlo.custom_call @lapack_dorgqr_ffi(%v, %tau) : (tensor<2x1xf64>, tensor<1xf64>) -> tensor<2x1xf64>
      return %0 : tensor<2x1xf64> }";
    let imported = import(text).unwrap().differentiate_as_printed();
    // Q is [1 - tau, -tau v].
    let total = |x: &Vec<Array>| imported.call(x).unwrap()[0].sum();
    let slopes = grad(total)(&vec![Array::from([[1.0], [0.0]]), Array::from([0.0])]);
    near(slopes[0].clone(), [[0.0], [0.0]]);
    near(slopes[1].clone(), [-1.0]);
}

#[test]
fn elimination_neither_overflows_nor_underflows() {
    let turn = Array::from([[1.0, 1.0], [-1.0, 1.0]]);
    let sizes = [(DType::F64, 1e308), (DType::C128, 1e308), (DType::F32, 2f64.powi(127))];
    for (dtype, size) in sizes.into_iter().chain([(DType::F16, 32768.0)]) {
        let (a, wide) = ((&turn * size).astype(dtype), |x: Array| x.real().astype(DType::F64));
        near(wide(linalg::inv(&a)) * size, turn.t() / 2.0);
        near(wide(linalg::solve(&a, &a.at((.., 1)))), [0.0, 1.0]);
        let error = wide(linalg::slogdet(&a).1) / (2f64.ln() + 2.0 * size.ln()) - 1.0;
        assert!(error.abs().item::<f64>() <= dtype.format().unwrap().finfo().eps, "{error}");
    }
    let mixed = [[1e308, 1e308, 0.0], [-1e308, 1e308, 0.0], [0.0, 0.0, 1e-309]];
    near(linalg::det(&mixed.into()) / 1e307, 2.0);
    let tiny = Array::from([[3.0, 1.0], [1.0, 2.0]]) * 5e-324;
    near(linalg::solve(&tiny, &(Array::from([4.0, 3.0]) * 5e-324)), [1.0, 1.0]);
    near(linalg::slogdet(&tiny).1 / (5f64.ln() - 2148.0 * 2f64.ln()), 1.0);
}

#[test]
fn a_square_q_has_a_derivative_where_only_the_last_column_depends_on_the_others() {
    let corner = grad(|a: &Array| linalg::qr(a).0.at((1, 0)));
    near(corner(&[[2.0, 1.0], [0.0, 0.0]].into()), [[0.0, 0.0], [0.5, 0.0]]);
}

/// The results of `f` after its export and import, which turns the decompositions into loops.
fn exported(a: &Array, f: impl Fn(&Array) -> Vec<Array>) -> Vec<Array> {
    let results =
        |x: &[_]| f(&Array::from_value(Clone::clone(&x[0]))).into_iter().map(Array::into_value);
    let closure = trace("test", [a.value().ty()], |x| Ok(results(x).collect())).unwrap();
    import(&export(&closure).unwrap()).unwrap().call(std::slice::from_ref(a)).unwrap()
}

#[test]
fn exported_decompositions_hold_at_any_scale() {
    let (dense, eye) = (scattered(&[8, 8]).astype(DType::F32), Array::eye(8, DType::F32));
    let (jordan, units) = (
        &eye + Array::shifted_eye(8, 8, 1, DType::F32),
        (Array::arange(8, DType::F32) * 12).exp2(),
    );
    let matrices = [
        &dense * 1e30,
        &dense * 1e-30,
        &dense * &units,
        &dense * &units / units.expand_dims(1),
        jordan,
    ];
    let flawed = [f32::NAN, f32::INFINITY]
        .map(|flaw| where_(Array::shifted_eye(8, 8, -7, DType::Bool), flaw, &eye));
    let a = stack([&matrices[..], &flawed].concat(), 0);
    let found = exported(&a, |a| {
        let ((w, v), (h, q), (u, s, vh)) = (linalg::eig(a), linalg::eigh(a), linalg::svd(a));
        vec![w, h, s, v, q, u, vh]
    });
    assert!(found.iter().all(|x| x.at(5..).is_nan().all().item::<bool>()));
    let wide = |x: &Array| x.at(..5).astype(DType::C128);
    let ([w, h, s, v, q, u, vh], a) = (std::array::from_fn(|k| wide(&found[k])), wide(&a));
    let residuals = [
        a.matmul(&v) - &v * w.expand_dims(-2),
        (0.5 * (&a + adjoint(&a))).matmul(&q) - &q * h.expand_dims(-2),
        (u * s.expand_dims(-2)).matmul(vh) - &a,
    ];
    for residual in residuals {
        let errors = residual.norm_over([-2, -1]) / a.norm_over([-2, -1]);
        assert!(errors.lt(1e-5).all().item::<bool>(), "{errors}");
    }
    // A change of units leaves the eigenvalues as they are.
    check_close(&[w.at(3).abs().sort(0)], &[w.at(0).abs().sort(0) / 1e30], 1e-4).unwrap();
}

#[test]
fn mistakes_are_named() {
    fails(&["expected square matrices"], || linalg::inv(&scattered(&[2, 3])));
    fails(&["expected matrices"], || linalg::svd(&scattered(&[3])));
    fails(&["right-hand sides"], || linalg::solve(&scattered(&[2, 2]), &scattered(&[3])));
}
