//! Integer arrays and masks as indices, and updates.

use tanjit_array::{Array, Ellipsis, NewAxis, Span, lax};
use tanjit_core::{grad, jit, vmap};
use tanjit_math::DType;

use super::assert_gives;
use crate::common::{fails, same};

fn digits() -> Array {
    Array::from_fn(&[2, 3, 4], |at| (100 * at[0] + 10 * at[1] + at[2]) as i32)
}

#[test]
fn the_axes_of_index_arrays_go_where_numpy_puts_them() {
    let read = |x: &[Array]| {
        let (x, i) = (&x[0], &x[1]);
        [
            x.at((.., i, 3)),
            x.at((1, 1.., i)),
            x.at((0, i, Ellipsis, NewAxis, i)),
            x.at((Span::ALL.step(-1), i.expand_dims(1), i)).at(0),
            x.at((1, Array::from([true, false, true]), ..1)),
        ]
    };
    let expected = [
        Array::from([[23, 3], [123, 103]]),
        Array::from([[113, 123], [110, 120]]),
        Array::from([[23], [0]]),
        Array::from([[123, 120], [103, 100]]),
        Array::from([[100], [120]]),
    ];
    assert_gives(&[&digits(), &Array::from([-1, 0])], read, expected, 0.0);
}

#[test]
fn a_mask_of_rank_zero_adds_an_axis() {
    let (x, yes, no) = (digits(), Array::from(true), Array::from(false));
    same(x.at(&yes), x.expand_dims(0));
    same(x.at((.., &yes, 1)), x.at((.., 1..2)));
    assert_eq!(x.at((.., &no)).shape(), [2, 0, 3, 4]);
    assert_eq!(x.at((&yes, .., Array::from([0, 2]))).shape(), [2, 2, 4]);
    same(x.update((0, &no)).set(7), &x);
    same(x.update(&yes).add(&x), &x * 2);
    same(vmap(|x: &Array| x.update(x.lt(0)).set(0))(&[-1, 2].into()), [0, 2]);
}

#[test]
fn index_arithmetic_does_not_wrap_in_the_type_of_the_indices() {
    let x = Array::arange(900, DType::I32).reshape(&[300, 3]);
    let (rows, columns, huge) = ([130u8, 255].into(), [2i8, -1].into(), [u64::MAX].into());
    let read = |x: &[Array]| [x[0].at((&x[1], &x[2])), x[0].at((&x[3], 0))];
    assert_gives(&[&x, &rows, &columns, &huge], read, [[392, 767].into(), [897].into()], 0.0);
}

#[test]
fn an_element_that_is_read_several_times_collects_every_cotangent() {
    let gradient = |x: &[Array]| [grad(|table: &Array| (table.at(&x[1]) * &x[2]).sum())(&x[0])];
    let (index, weights) =
        (Array::from([3, 0, -1, 9, -4]), Array::from([1.0, 2.0, 4.0, 8.0, 16.0]));
    assert_gives(
        &[&[0.0; 4].into(), &index, &weights],
        gradient,
        [[18.0, 0.0, 0.0, 13.0].into()],
        0.0,
    );
}

#[test]
fn updates_reach_slices_and_drop_what_is_out_of_range() {
    let update = |x: &[Array]| {
        let (x, i) = (&x[0], &x[1]);
        [
            x.update((.., Span::ALL.step(-2))).set([8, 9]),
            x.update((1, 1..)).mul(10),
            x.update((0, i)).add([10, 20, 30, 40]),
            x.update((.., i)).min(2),
            x.update(i.at(2)).max(9),
            x.update(..).set(7),
        ]
    };
    let expected = [
        [[9, 2, 8], [9, 5, 8]],
        [[1, 2, 3], [4, 50, 60]],
        [[1, 2, 33], [4, 5, 6]],
        [[1, 2, 2], [4, 5, 2]],
        [[1, 2, 3], [4, 5, 6]],
        [[7; 3]; 2],
    ];
    let operands = [&[[1, 2, 3], [4, 5, 6]].into(), &[2, -1, 3, -4].into()];
    assert_gives(&operands, update, expected.map(Array::from), 0.0);
}

#[test]
fn a_sum_of_many_narrow_updates_does_not_stall() {
    let count =
        |x: &[Array]| [Array::zeros(&[1], DType::BF16).update(&x[0]).add(1).astype(DType::I32)];
    assert_gives(&[&[0; 512].into()], count, [[512].into()], 0.0);
}

#[test]
fn each_element_of_a_batch_has_its_own_dynamic_slice() {
    let both = |x: &[Array]| {
        let one = |start: &Array| {
            let (start, zeros) = ([start.clone()], Array::from([0, 0]));
            (
                lax::dynamic_slice(&x[0], &start, &[2]).unwrap(),
                lax::dynamic_update_slice(&x[0], &zeros, &start).unwrap(),
            )
        };
        vmap(one)(&x[1]).into()
    };
    let expected = [[[1, 2], [2, 3]].into(), [[0, 0, 3], [1, 0, 0]].into()];
    assert_gives(&[&[1, 2, 3].into(), &[-4, 7].into()], both, expected, 0.0);
}

#[test]
fn subtracting_converts_before_it_negates() {
    assert_eq!(Array::from([5, 5]).update(0).sub(Array::from([1_u8])), Array::from([4, 5]));
    assert_eq!(Array::from([5_u8, 5]).update(0).sub(1), Array::from([4_u8, 5]));
}

#[test]
fn mistakes_are_named() {
    let x = digits();
    fails(&["expected an integer index"], || x.at(Array::from([0.5])));
    fails(&["expected a mask of shape [2]"], || x.at(Array::from([true])));
    fails(&["use `where_`"], || jit(|x: Array| x.at(x.gt(0))).call(&x));
    fails(&["cannot store"], || x.update(0).set(0.5));
    fails(&["expected an index in -2..2"], || x.update(2).set(0));
    fails(&["cannot broadcast"], || x.update(0).set([1, 2]));
    fails(&["empty axis"], || x.at(..0).take([0], 0));
}

#[test]
fn segments_drop_the_ids_that_are_out_of_range() {
    let reduce = |x: &[Array]| {
        let (data, ids) = (&x[0], &x[1]);
        [
            data.segment_sum(ids, 3),
            data.segment_prod(ids, 3),
            data.segment_max(ids, 3),
            data.segment_min(ids, 3),
            data.segment_sum(ids, 0),
        ]
    };
    let expected = [
        [[3], [0], [7]].into(),
        [[3], [1], [10]].into(),
        [[3], [i32::MIN], [5]].into(),
        [[3], [i32::MAX], [2]].into(),
        Array::zeros(&[0, 1], tanjit_math::DType::I32),
    ];
    let data = Array::from([[2], [3], [5], [7], [11]]);
    assert_gives(&[&data, &[2i8, 0, 2, -1, 3].into()], reduce, expected, 0.0);
    crate::common::fails(&["an integer id for each"], || data.segment_sum([0, 1], 2));
}
