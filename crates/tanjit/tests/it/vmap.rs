//! `vmap` against loops.

use tanjit::prelude::*;
use tanjit::{ErrorKind, PerLeaf};

use crate::support::*;

fn model((w, x): &(Array, Array)) -> Array {
    (w.matmul(x) + x.sum()).tanh()
}

#[test]
fn any_axes_give_what_a_loop_gives() {
    on_every_backend(|| {
        let lane = |whole: &Array, axis: Option<isize>, i| {
            axis.map_or(whole.clone(), |a| whole.unstack(a).remove(i))
        };
        let ws = [
            (None, &[2, 3][..]),
            (Some(0), &[4, 2, 3]),
            (Some(1), &[2, 4, 3]),
            (Some(-1), &[2, 3, 4]),
        ];
        let xs = [(None, &[3][..]), (Some(0), &[4, 3]), (Some(1), &[3, 4])];
        for ((of_w, w), (of_x, x)) in ws.into_iter().flat_map(|w| xs.map(|x| (w, x))).skip(1) {
            let whole = (sample(w), sample(x));
            let lanes = (0..4).map(|i| model(&(lane(&whole.0, of_w, i), lane(&whole.1, of_x, i))));
            assert_close(vmap_axes(model, (of_w, of_x), -1)(&whole), stack(lanes, 1));
        }
    });
}

#[test]
fn nested_maps_keep_their_axes_apart() {
    on_every_backend(|| {
        let (a, b) = (sample(&[3]), sample(&[2]));
        assert_eq!(vmap(|a: &Array| vmap(|b: &Array| a - b)(&b))(&a), a.expand_dims(1) - &b);
    });
}

#[test]
fn a_shared_result_is_repeated_unless_its_axis_is_none() {
    on_every_backend(|| {
        let (x, constant) = (sample(&[3]), sample(&[2]));
        let f = |x: &Array| (x.clone(), constant.clone(), constant.clone());
        let expected = (x.clone(), constant.broadcast_to(&[3, 2]).t(), constant.clone());
        assert_eq!(vmap_axes(f, 0, (0, 1, None))(&x), expected);
        assert_eq!(vmap_axes(f, 0, PerLeaf(vec![Some(0), Some(-1), None]))(&x), expected);
    });
}

#[test]
fn an_empty_batch() {
    on_every_backend(|| {
        let f = vmap(grad(|x: &Array| x.sin().sum()));
        assert_eq!(f(&sample(&[0, 3])).shape(), [0, 3]);
        let at = Array::from([2, 0]);
        let indexed = |x: &Array| x.update(&at).add(x.take(&at, 0));
        assert_eq!(vmap(indexed)(&sample(&[0, 3])).shape(), [0, 3]);
        assert_eq!(grad(|x| vmap(indexed)(x).sum())(&sample(&[0, 3])).shape(), [0, 3]);
    });
}

#[test]
fn mistakes_name_the_leaves() {
    let (add, pair) = (|(a, b): &(Array, Array)| a + b, (sample(&[3]), sample(&[4])));
    assert_fails(ErrorKind::Type, &["3 in leaf 0", "4 in leaf 1"], || vmap(add)(&pair));
    assert_fails(ErrorKind::Value, &["axis -2", "f64[3]"], || vmap_axes(add, -2, 0)(&pair));
    assert_fails(ErrorKind::Value, &["axis 2"], || vmap_axes(add, (0, None), 2)(&pair));
    assert_fails(ErrorKind::Value, &["no leaf"], || vmap_axes(add, None, 0)(&pair));
    assert_fails(ErrorKind::Value, &["`None`"], || vmap_axes(add, (0, None), None)(&pair));
    assert_fails(ErrorKind::Value, &["axis 0", "f64[]"], || vmap(|x: &Array| -x)(&number(1.0)));
}

#[test]
fn a_loop_does_not_run_for_the_elements_that_never_reach_it() {
    // It does not end for a number that is not positive.
    let grow = |x: &Array| while_loop(|y| y.lt(10), |y| 2 * y, x);
    let in_scan = |x: &Array| fori_loop(0, 2, |_, y| cond(y.lt(10), || grow(&y), || y.clone()), x);
    let with_rule = custom_jvp(grow, move |x, t| (grow(x), t * grow(x) / x));
    let loops: [&dyn Fn(&Array) -> Array; 4] = [&grow, &in_scan, &with_rule, &checkpoint(grow)];
    on_every_backend(|| {
        let xs = Array::from([3.0, -1.0, 0.0, 20.0]);
        for grow in loops {
            let branch = |x: &Array| cond(x.gt(0), || grow(x), || x.clone());
            let (values, slopes) = jvp(vmap(branch), &xs, xs.ones_like());
            assert_eq!(values, Array::from([12.0, -1.0, 0.0, 20.0]));
            assert_eq!(slopes, Array::from([4.0, 1.0, 1.0, 1.0]));
            let shared = |x: &Array| cond(x.gt(50), || grow(&number(0.0)), || x.clone());
            assert_eq!(vmap(shared)(&xs), xs);
            let step = |x: &Array| while_loop(|x| x.gt(0), |x| &x - grow(&x), x);
            assert_eq!(vmap(step)(&xs), Array::from([-9.0, -1.0, 0.0, 0.0]));
        }
    });
}
