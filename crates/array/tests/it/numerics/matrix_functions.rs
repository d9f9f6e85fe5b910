//! Linear algebra that is built on the decompositions.

use tanjit::linalg::{self, MatrixNorm};
use tanjit_array::harness::{check_close, check_grads};
use tanjit_array::{Array, complex, cross, kron, lax, stack, where_};
use tanjit_core::{grad, jit, jvp};
use tanjit_math::DType;

use super::scattered;
use crate::common::{near, same};

#[test]
fn the_pseudo_inverse_has_a_derivative_where_singular_values_repeat() {
    let (a, b) = (Array::shifted_eye(3, 2, 0, DType::F64), scattered(&[3]));
    let both = jit(|(a, b): (Array, Array)| {
        (linalg::pinv(&a.t(), None), linalg::lstsq(&a, &b, None).solution)
    });
    check_grads(|x| both.call(x), (a, b), 2).unwrap();
}

#[test]
fn a_matrix_of_low_rank_gets_the_shortest_solution() {
    let a = Array::from([[1.0, 1.0], [2.0, 2.0]]);
    let found = linalg::lstsq(&a, &[4.0, 3.0].into(), None);
    near(found.solution, [1.0, 1.0]);
    near(found.residuals, [5.0]);
    same(stack([found.rank, linalg::matrix_rank(&a, None)], 0), [1i64, 1]);
    same(linalg::condition_number(&a, MatrixNorm::MaxRow), Array::scalar(f64::INFINITY));
}

#[test]
fn the_exponential_of_each_matrix_is_scaled_on_its_own() {
    let (angles, turn) = (Array::from([0.0, 0.3, 40.0]), Array::from([[0.0, 1.0], [-1.0, 0.0]]));
    let exponential =
        jit(move |angles: Array| linalg::expm(&(angles.reshape(&[3, 1, 1]) * &turn), 4));
    near(exponential.call(&angles).at((.., 0)), stack([angles.cos(), angles.sin()], 1));
    check_grads(|x| exponential.call(x), &angles / 4 + 0.1, 1).unwrap();
    same(linalg::expm(&[[1e3]].into(), 2), [[f64::NAN]]);
    near(linalg::matrix_power(&[[1.0, 1.0], [0.0, 1.0]].into(), -5), [[1.0, -5.0], [0.0, 1.0]]);
}

#[test]
fn the_exponential_keeps_the_digits_of_each_element() {
    let exponential = jit(|a: Array| linalg::expm(&a, None));
    let ([slow, fast], (sin, cos)) = ([-1f64, -2.0].map(f64::exp), 1f64.sin_cos());
    let turn =
        |unit: f64| ([[0.0, unit], [-1.0 / unit, 0.0]], [[cos, unit * sin], [-sin / unit, cos]]);
    let decay =
        |unit: f64| ([[-1.0, unit], [0.0, -2.0]], [[slow, unit * (slow - fast)], [0.0, fast]]);
    let stiff = |rate: f64| {
        ([[-rate, rate], [0.0, -1.0]], [[0.0, slow * rate / (rate - 1.0)], [0.0, slow]])
    };
    let faint = ([[-50.0, 0.0], [0.0, 1e-3]], [[(-50f64).exp(), 0.0], [0.0, 1e-3f64.exp()]]);
    for (dtype, most, tolerance) in [(DType::F64, 1e300, 1e-13), (DType::F32, 1e36, 1e-5)] {
        for (a, expected) in
            [turn(1e12), turn(most), decay(1e6), decay(most), stiff(1e10), stiff(most), faint]
        {
            let found = exponential.call(Array::from(a).astype(dtype));
            assert!(found.is_close(expected, tolerance, 0).all().item::<bool>(), "{a:?}: {found}");
        }
    }
    // The corner is `a[0][1]` times the mean of the exponential between the diagonal elements.
    let slopes = grad(|a: &Array| exponential.call(a).at((0, 1)))(&decay(1e20).0.into());
    near(slopes.at(0) / [1e20, 1.0], [fast, slow - fast]);
    assert!(exponential.call(Array::from([[f64::INFINITY]])).is_nan().item::<bool>());
}

/// The derivative of the determinant along all `directions`: each takes the place of another row.
fn by_rows(a: &Array, directions: &[Array], free: &[usize]) -> f64 {
    let [first, others @ ..] = directions else { return linalg::det(a).item() };
    let with_row = |&i: &usize| {
        let free = Vec::from_iter(free.iter().copied().filter(|&j| j != i));
        let is_own = Array::arange(a.shape()[0], DType::I64).expand_dims(1).equal(i);
        by_rows(&where_(is_own, first, a), others, &free)
    };
    free.iter().map(with_row).sum()
}

#[test]
fn the_determinant_has_all_derivatives_at_any_rank() {
    fn along(a: &Array, directions: &[Array]) -> Array {
        let [first, others @ ..] = directions else { return linalg::det(a) };
        match others.len() % 2 {
            0 => jvp(|a: &Array| along(a, others), a, first).1,
            _ => (grad(|a: &Array| along(a, others))(a) * first).sum(),
        }
    }
    for n in [3, 4] {
        let (basis, all) = (scattered(&[2, n, n]), Vec::from_iter(0..n));
        let of_rank = |rank: usize| basis.at((0, .., ..rank)).matmul(basis.at((1, ..rank)));
        let graded = basis.at(0) * (Array::arange(n, DType::F64) * -40).exp2();
        let matrices = stack(Vec::from_iter((0..=n).map(of_rank).chain([graded * 1e12])), 0);
        for order in 1..=3 {
            let directions = Vec::from_iter((0..order).map(|k| scattered(&[3, n, n]).at(k)));
            let derivative = jit(|(a, directions): (Array, Vec<Array>)| along(&a, &directions));
            for a in (0..n + 2).map(|k| matrices.at(k)) {
                let found: f64 = derivative.call((a.clone(), directions.clone())).item();
                let expected = by_rows(&a, &directions, &all);
                assert!(
                    (found - expected).abs() < 1e-13 * expected.abs().max(1.0),
                    "{order} at {a}"
                );
            }
        }
    }
}

#[test]
fn a_truncated_pseudo_inverse_has_its_own_derivative() {
    let a = scattered(&[3, 2]) * 0.2 + [[3.0, 0.0], [0.0, 1.0], [0.0, 0.0]];
    let both = jit(|a: Array| {
        let solution = linalg::lstsq(&a, &scattered(&[3]), Some(0.6.into())).solution;
        (linalg::pinv(&a, Some(0.6.into())), solution)
    });
    check_grads(|a| both.call(a), a, 1).unwrap();
}

#[test]
fn the_derivative_of_least_squares_does_not_square_the_condition() {
    let a = scattered(&[3, 3])
        .matmul(Array::from([1.0, 1e-3, 1e-7]).diag())
        .matmul(scattered(&[3, 4]).at((.., 1..)));
    let b = a.sum_over(1);
    let found = grad(|a: &Array| linalg::lstsq(a, &b, None).solution.at(0))(&a);
    let expected = grad(|a: &Array| linalg::solve(a, &b).at(0))(&a);
    assert!((&found - &expected).norm().lt(1e-6 * expected.norm()).item::<bool>(), "{found}");
}

#[test]
fn eigenvectors_satisfy_their_equation() {
    let real = scattered(&[2, 30, 30]);
    for a in [complex(&real, real.flip(1)), real, Array::from([[[3.0]]])] {
        let (w, v) = linalg::eig(&a);
        check_close(&[a.matmul(&v)], &[&v * w.expand_dims(-2)], 1e-12).unwrap();
        near(v.norm_over(-2), w.real().ones_like());
    }
    // Without balancing, the great corner would swamp the eigenvalues.
    let scales = Array::from([1.0, 1e12, 1e24]);
    let a = Array::from([[2.0, 1.0, 1.0], [1.0, 2.0, 1.0], [1.0, 1.0, 2.0]]);
    near(linalg::eigvals(&(a * &scales / scales.expand_dims(1))).real().sort(0), [1.0, 1.0, 4.0]);
    assert!(linalg::eigvals(&[[f64::NAN]].into()).is_nan().item::<bool>());
}

#[test]
fn eigenvectors_survive_balancing_and_rounding() {
    let nearly_triangular = Array::from([[1.0, 1.0, 0.0], [0.0, 2.0, 1.0], [1e-48, 0.0, 3.0]]);
    let defective = (Array::eye(6, DType::F32) + Array::shifted_eye(6, 6, 1, DType::F32)).t();
    for a in [nearly_triangular, defective.t(), defective] {
        let (w, v) = linalg::eig(&a);
        assert!((a.matmul(&v) - &v * w).abs().max().item::<f64>() < 1e-6, "{a}");
    }
}

#[test]
fn results_in_range_need_no_steps_in_range() {
    let close = |found, expected: Array| check_close(&[found], &[expected], 1e-6).unwrap();
    close(linalg::det(&Array::from([1e30f32, 1e30, 1e-30, 1e-30]).diag()), 1f32.into());
    near(linalg::det(&Array::from([1e200, 1e200, 1e-200, 1e-200]).diag()), 1.0);
    near(grad(linalg::det)(&Array::from([1e200; 2]).diag()) / 1e200, Array::eye(2, DType::F64));
    let polar = grad(|a: &Array| linalg::svd(a).0.matmul(linalg::svd(a).2).at((0, 1)));
    let a = Array::from([[2f32, 1.0], [0.5, 3.0]]);
    for scale in [1e25, 1e-25] {
        close(polar(&(&a * scale)) * scale, polar(&a));
        close((&a * scale).corrcoef(), [[1f32, -1.0], [-1.0, 1.0]].into());
        for (order, norm) in [(3.0, 9f32.cbrt()), (-2.0, 0.8f32.sqrt())] {
            close(linalg::vector_norm(&(a.at(0) * scale), order, 0) / scale, norm.into());
        }
    }
}

#[test]
fn a_norm_of_a_small_order_keeps_its_small_elements() {
    let found = linalg::vector_norm(&Array::from([1e-300, 1e200]), 0.005, 0) / 1e200;
    near(found, (1.0 + 10f64.powf(-2.5)).powi(200));
}

#[test]
fn a_zero_has_no_slope_in_any_norm() {
    for (order, slope) in [(0.5, 1.0), (3.0, 1.0), (-1.0, 0.0)] {
        let slopes = grad(|x: &Array| linalg::vector_norm(x, order, 1).sum());
        near(slopes(&[[0.0, 2.0], [0.0, 0.0]].into()), [[0.0, slope], [0.0, 0.0]]);
    }
}

#[test]
fn factors_solve_systems() {
    let (a, b) = (complex(scattered(&[4, 4]), scattered(&[4, 4]).t()), scattered(&[2, 4, 3]));
    let [factors, swaps, _] = lax::lu(&a).unwrap();
    near(linalg::lu_solve(&factors, &swaps, &b, false), linalg::solve(&a, &b));
    near(linalg::lu_solve(&factors, &swaps, &b, true), linalg::solve(&a.t(), &b));
    let gram = a.matmul(a.t().conj()) + Array::eye(4, DType::F64);
    near(linalg::cholesky_solve(&linalg::cholesky(&gram), &b), linalg::solve(&gram, &b));
}

#[test]
fn norms_and_products_have_their_definitions() {
    let a = Array::from([[3.0, 0.0], [4.0, -5.0]]);
    use MatrixNorm::*;
    let norms =
        [Frobenius, Spectral, Nuclear, MaxColumn, MinRow].map(|norm| linalg::matrix_norm(&a, norm));
    near(stack(norms, 0), [50f64.sqrt(), 45f64.sqrt(), 80f64.sqrt(), 7.0, 3.0]);
    let orders = [0.0, 3.0, f64::NEG_INFINITY].map(|order| linalg::vector_norm(&a, order, ..));
    near(stack(orders, 0), [3.0, 6.0, 0.0]);
    same(kron([1, 10], [[1], [2]]), [[1, 10], [2, 20]]);
    same(cross([[1, 2, 3]], [4, 5, 6]), [[-3, 6, -3]]);
    same(linalg::toeplitz(&[1, 2].into(), &[9, 3, 4].into()), [[1, 3, 4], [2, 1, 3]]);
}
