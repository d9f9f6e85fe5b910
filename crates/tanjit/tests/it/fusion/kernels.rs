//! Which operations share a kernel, and what is stored between kernels.

use std::sync::Arc;

use tanjit::Stage;
use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::prelude::*;
use tanjit_cpu::Statistics;

use super::{NATIVES, compiled, samples};
use crate::support::{assert_within, sample};

#[test]
fn a_value_and_its_gradient_are_one_kernel() {
    let total = |x: &Array| (x * (x + 0.04 * x.powi(3)).tanh()).sum();
    let found =
        compiled(|x| <[_; 2]>::from(value_and_grad(total)(&x[0])).into(), samples(&[&[50_021]]));
    assert_eq!((found.kernels, found.parallel_kernels, found.scratch_bytes), (1, 1, 0));
    assert!(found.workspace_bytes < 1 << 14, "{found}");
}

#[test]
fn a_layer_norm_and_its_gradient_pass_over_the_rows_once() {
    let loss = |x: &Vec<Array>| {
        let centred = &x[0] - x[0].mean_over(keep(1));
        let scale = (centred.square().mean_over(keep(1)) + 1e-5).rsqrt();
        (centred * scale * &x[1] + &x[2]).powi(3).sum()
    };
    let found = compiled(|x| grad(loss)(&x.to_vec()), samples(&[&[301, 203], &[203], &[203]]));
    assert_eq!((found.kernels, found.parallel_kernels), (1, 1));
    assert!(found.workspace_bytes + found.scratch_bytes < 301 * 203, "{found}");
}

#[test]
fn pairs_of_points_are_never_stored() {
    let energy = |points: &Array| {
        let gaps = points.expand_dims(1) - points.expand_dims(0);
        (gaps.square().sum_over(2) + 1.0).recip().sum()
    };
    let found = compiled(|x| vec![grad(energy)(&x[0])], samples(&[&[203, 3]]));
    assert!(found.workspace_bytes + found.scratch_bytes < 203 * 203 * 2, "{found}");
}

#[test]
fn rearranging_costs_no_pass_over_memory() {
    let f = |x: &[Array]| vec![x[0].reshape(&[40, 60]).t().flip(0).at((1.., ..30)).exp()];
    let found = compiled(f, samples(&[&[4, 10, 60]]));
    assert_eq!((found.kernels, found.workspace_bytes), (1, 0));
}

#[test]
fn a_stencil_of_stencils_does_not_blow_up() {
    let blur = |x: Array, _| (x.at(2..) + x.at(..-2) + x.at(1..).at(..-1)) / 3.0;
    let found = compiled(|x| vec![(0..30).fold(x[0].clone(), blur)], samples(&[&[1000]]));
    // Two rows, and a cache line for what passes between the program's functions.
    assert!(found.kernels <= 30 && found.workspace_bytes <= 2 * 8000 + 64, "{found}");
}

#[test]
fn a_product_s_reader_may_repeat_an_operand_along_any_axis() {
    for columns in [6, 8, 16, 32] {
        for bias in [&[columns][..], &[6, 1], &[6, 1, 1], &[6, 1, columns]] {
            let layer = |x: &[Array]| vec![einsum("ik,kjl->ijl", &x[..2]) + &x[2]];
            compiled(layer, samples(&[&[6, 7], &[7, 6, columns], bias]));
        }
    }
}

#[test]
fn a_long_program_is_cut_into_functions() {
    let f = |x: &[Array]| {
        let step = |(a, b): (Array, Array), _| ((&a * &x[0]).tanh() + &b, a);
        let unrolled = |state| (0..400).fold(state, step);
        let (a, b) =
            fori_loop(0, 2, |_, state| unrolled(state), unrolled((x[1].clone(), x[0].clone())));
        vec![a * &x[2], b]
    };
    let inputs = samples(&[&[], &[], &[50]]);
    compiled(f, inputs.clone());
    let lowered = jit(|x: Vec<Array>| f(&x)).lower(&inputs).unwrap();
    let text = (*lowered).explain(&NATIVES[0][0], tanjit::Stage::Kernels).unwrap();
    let longest = text.split("\nfn ").map(|function| function.lines().count()).max().unwrap();
    // In one function, each of the 800 steps would take two lines or more.
    assert!(longest < 400, "{longest} lines");
}

#[test]
fn tiled_products_match_the_interpreter_at_every_edge() {
    let reference: Arc<dyn Backend> = Arc::new(Interpreter);
    for (m, k, n) in
        [(2, 70, 9), (7, 5, 33), (13, 17, 6), (31, 9, 5), (25, 9, 70), (5, 11, 19), (2, 2100, 6)]
    {
        for dtype in
            [DType::I32, DType::I64, DType::F32, DType::F64, DType::C64, DType::C128, DType::BF16]
        {
            let whole = |x: &Array| {
                if dtype.is_complex() { complex(x, x.flip(-1)) } else { x.clone() }.astype(dtype)
            };
            let x: Vec<_> =
                samples(&[&[2, m, k], &[n, k]]).iter().map(|x| whole(&(x * 4.0).round())).collect();
            let product = jit(|x: Vec<Array>| {
                (x[0].matmul(x[1].t()), x[0].matmul(stack([x[1].t(), -x[1].t()], 0)))
            });
            let expected = with_backend(&reference, || product.call(&x));
            for [native, ..] in &*NATIVES {
                assert_within(with_backend(native, || product.call(&x)), &expected, 0.0);
            }
        }
    }
}

#[test]
fn a_long_row_is_cut_at_its_edges_and_its_middle_needs_no_masks() {
    let neighbours =
        jit(|x: Array| x.roll(1, 1) + x.roll(-2, 1) * x.pad(&[(0, 0), (7, 0)], 3).at((.., ..301)));
    let reference: Arc<dyn Backend> = Arc::new(Interpreter);
    for dtype in [DType::U8, DType::F16, DType::F64] {
        let x = (sample(&[5, 301]) * 9.0).astype(dtype);
        let expected = with_backend(&reference, || neighbours.call(&x));
        for [native, ..] in &*NATIVES {
            with_backend(native, || {
                assert_eq!(neighbours.call(&x), expected);
                let kernels = neighbours.lower(&x).unwrap().explain(Stage::Kernels).unwrap();
                let middle = kernels.split("in 7..299").nth(1).unwrap().split('}').next().unwrap();
                assert!(!middle.contains("if_then_else"), "{kernels}");
            });
        }
    }
}

#[test]
fn costly_elements_are_computed_in_lanes_before_a_serial_loop_takes_them() {
    let kernels = |f: fn(&Array) -> Array| {
        compiled(|x| vec![f(&x[0]).cumsum(0)], samples(&[&[1000]])).kernels
    };
    assert_eq!((kernels(|x| x * 2.0), kernels(Array::exp)), (1, 2));
}

#[test]
fn a_loop_over_tiny_arrays_needs_no_memory() {
    let f = |x: &[Array]| {
        let step = |y: Array, t: Array| (x[1].matmul(&y).tanh() + t, y);
        <[_; 2]>::from(scan(step, &x[0], &x[2])).into()
    };
    assert_eq!(compiled(f, samples(&[&[3], &[3, 3], &[500]])), Statistics::default());
}

#[test]
fn a_gather_from_computed_elements_takes_computed_indices() {
    let f = |x: &[Array]| {
        let k = Array::arange(40, DType::I32);
        let indices = [
            &k * 7 % 40,
            (x[1].abs() * 80.0).astype(DType::I32) % 40,
            k.reshape(&[5, 8]).t().flatten(),
        ];
        indices.into_iter().zip(2..).map(|(index, scale)| (&x[0] * scale).at(index)).collect()
    };
    compiled(f, samples(&[&[40], &[40]]));
}
