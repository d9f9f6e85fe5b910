//! Making, rearranging and slicing arrays.

use tanjit_array::{Array, Ellipsis, NewAxis, Span, concatenate, lax, stack};
use tanjit_core::{grad, jit};
use tanjit_math::DType;

use crate::common::{everywhere, fails, same, sample};

fn matrix() -> Array {
    Array::from([[1, 2, 3], [4, 5, 6]])
}

#[test]
fn data_goes_in_and_comes_back() {
    let x = matrix();
    assert_eq!(x.as_slice::<i32>(), Some(&[1, 2, 3, 4, 5, 6][..]));
    assert_eq!(x.as_slice::<f32>(), None);
    assert_eq!(x.to_vec::<f64>()[4], 5.0);
    same(Array::from_bytes(DType::I32, &[2, 3], &x.to_bytes()).unwrap(), &x);
    assert_eq!(Array::from_bytes(DType::BOOL, &[2], &[0, 7]).unwrap().to_bytes(), [0, 1]);
    fails(&["expected 4 elements", "found 3"], || Array::from_slice(&[1, 2, 3], &[2, 2]));
    fails(&["one element", "i32[2,3]"], || x.item::<i32>());
    fails(&["too large"], || Array::zeros(&[usize::MAX, 2], DType::F32));
}

#[test]
fn constructors() {
    everywhere(|| {
        same(Array::arange(3, DType::U8), [0u8, 1, 2]);
        same(Array::eye(2, DType::F32), [[1f32, 0.0], [0.0, 1.0]]);
        same(Array::full(&[2, 2], [1, 2]), [[1, 2], [1, 2]]);
        same(Array::linspace(0.1, 0.3, 4).at(-1), 0.3);
        same(Array::linspace(2f32, 3, 1), [2f32]);
        same(Array::linspace([0.0, 4.0], 2, 3), [[0.0, 4.0], [1.0, 3.0], [2.0, 2.0]]);
        same(Array::from([1, 2]).diag(), [[1, 0], [0, 2]]);
        same(matrix().tril(0), [[1, 0, 0], [4, 5, 0]]);
        same(matrix().triu(1), [[0, 2, 3], [0, 0, 6]]);
    });
}

#[test]
fn rearranging() {
    everywhere(|| {
        let x = matrix();
        same(x.reshape(&[-1, 2]), [[1, 2], [3, 4], [5, 6]]);
        same(x.t(), [[1, 4], [2, 5], [3, 6]]);
        same(x.expand_dims(-2).swapaxes(0, 2).squeeze(1), x.t());
        assert_eq!(sample(&[2, 3, 4]).moveaxis(0, -1).shape(), [3, 4, 2]);
        same(x.flip(..), [[6, 5, 4], [3, 2, 1]]);
        same(x.roll(-4, 1), [[2, 3, 1], [5, 6, 4]]);
        same(x.at(0).tile(&[2, 2]), [[1, 2, 3, 1, 2, 3]; 2]);
        same(x.repeat(2, 0), [[1, 2, 3], [1, 2, 3], [4, 5, 6], [4, 5, 6]]);
        same(x.pad(&[(0, 0), (1, 2)], 9).at(1), [9, 4, 5, 6, 9, 9]);
        same(x.diff(-1), [[1, 1]; 2]);
        same(x.diagonal(), [1, 5]);
        same(x.t().trace(), 6);
    });
    fails(&["cannot reshape i32[2,3]", "[-1, 4]"], || matrix().reshape(&[-1, 4]));
    fails(&["squeeze", "extent 1"], || matrix().squeeze(0));
    fails(&["cannot broadcast i32[2,3] to [3]"], || matrix().broadcast_to(&[3]));
}

#[test]
fn every_reshape_keeps_the_order() {
    let shapes: [&[usize]; 6] =
        [&[120], &[6, 20], &[4, 1, 30], &[2, 3, 4, 5], &[10, 12, 1], &[6, 4, 5]];
    let elements = Vec::from_iter(0..120);
    everywhere(|| {
        for from in shapes {
            let reshape_to_all = jit(|x: Array| Vec::from(shapes.map(|to| x.reshape(to))));
            for (found, to) in
                reshape_to_all(Array::from_slice(&elements, from)).into_iter().zip(shapes)
            {
                same(found, Array::from_slice(&elements, to));
            }
        }
    });
}

#[test]
fn joining_and_splitting() {
    everywhere(|| {
        let x = matrix();
        same(concatenate(x.split(3, -1), 1), &x);
        same(concatenate(x.split_at(&[1, 1], 1), 1), &x);
        same(stack(x.unstack(1), 1), &x);
        same(stack([Array::scalar(1f32), 2.into()], 0), [1f32, 2.0]);
    });
    fails(&["stack", "f64[2]", "f64[3]"], || stack([sample(&[2]), sample(&[3])], 0));
    fails(&["at least one"], || concatenate(Vec::<Array>::new(), 0));
    fails(&["3 elements", "2 equal parts"], || matrix().split(2, 1));
}

/// Python's `range(n)[start:stop:step]`, by walking.
fn walk(n: i64, start: Option<i64>, stop: Option<i64>, step: i64) -> Vec<i64> {
    let from_start = |bound: i64| if bound < 0 { bound + n } else { bound };
    let (start, stop) = (start.map(from_start), stop.map(from_start));
    let inside: Vec<i64> = match step > 0 {
        true => (0..n).filter(|&i| i >= start.unwrap_or(0) && i < stop.unwrap_or(n)).collect(),
        false => {
            (0..n).rev().filter(|&i| i <= start.unwrap_or(n) && i > stop.unwrap_or(-1)).collect()
        }
    };
    inside.into_iter().step_by(step.unsigned_abs() as usize).collect()
}

#[test]
fn spans_are_python_slices() {
    let bounds = [None, Some(-9), Some(-5), Some(-2), Some(0), Some(3), Some(5), Some(9)];
    tanjit_core::with_backend(&tanjit_array::harness::backends()[0], || {
        let x = Array::from_iter(0..5i64);
        for (start, stop) in bounds.iter().flat_map(|&a| bounds.map(|b| (a, b))) {
            for step in [-7, -2, -1, 1, 3] {
                let found = x.at(Span::new(start, stop).step(step)).to_vec::<i64>();
                assert_eq!(found, walk(5, start, stop, step as i64), "{start:?}:{stop:?}:{step}");
            }
        }
    });
}

#[test]
fn positions_new_axes_and_ellipses() {
    everywhere(|| {
        let x = matrix();
        same(x.at((-1, -2..=-1)), [5, 6]);
        same(x.at((NewAxis, Ellipsis, 2)), [[3, 6]]);
        let column = jit(|k: Array| x.at((.., k)));
        same(column((-1).into()), [3, 6]);
        same(column(Array::scalar(1u8)), [2, 5]);
        same(grad(|x: &Array| x.at(Span::ALL.step(-2)).at(0))(&sample(&[3])), [0.0, 0.0, 1.0]);
    });
    fails(&["i32[2,3]", "-3..3", "found 3"], || matrix().at((0, 3)));
    fails(&["at most 2 indices"], || matrix().at((0, 0, 0)));
}

#[test]
fn primitives_refuse_bad_parameters() {
    let (x, zero) = (matrix(), Array::scalar(0));
    let refusals = [
        lax::broadcast_in_dim(&x, &[3, 2], &[0, 1]),
        lax::transpose(&x, &[0, 0]),
        lax::reverse(&x, &[2]),
        lax::slice(&x, &[0, 2], &[2, 4], &[1, 1]),
        lax::slice(&x, &[0, 0], &[2, 2], &[1, 0]),
        lax::pad(&x, &zero, &[-3, 0], &[0, 0], &[0, 0]),
        lax::pad(&x, &zero, &[isize::MIN, 0], &[isize::MAX, 0], &[usize::MAX, 0]),
        lax::concatenate(&[x.clone(), x.t()], 0),
        lax::dynamic_slice(&x, &[zero.clone(), zero.clone()], &[3, 1]),
        lax::dynamic_update_slice(&x, &x, std::slice::from_ref(&zero)),
        lax::select(&x, &x, &x),
        lax::iota(DType::F32, &[2], 1),
    ];
    for (k, refusal) in refusals.into_iter().enumerate() {
        assert!(refusal.is_err(), "call {k}");
    }
}
