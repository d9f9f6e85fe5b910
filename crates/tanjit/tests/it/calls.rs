//! How a compiled program is called: on slices, with donated arguments, and until it is stopped.

use std::cell::Cell;
use std::sync::Arc;

use tanjit::backend::{Backend, Native, with_backend};
use tanjit::prelude::*;
use tanjit::{Error, ErrorKind, with_interrupt};

use crate::support::{assert_close, on_every_backend, sample};

fn address(x: &Array) -> *const f64 {
    x.as_slice().unwrap().as_ptr()
}

/// For each result, the argument whose memory it got. The values are checked against a call that
/// only borrows the arguments, which must stay as they were.
#[track_caller]
fn donors(f: impl Fn(&[Array]) -> Vec<Array> + Sync, shapes: &[&[usize]]) -> Vec<Option<usize>> {
    let make = || Vec::from_iter(shapes.iter().zip(1..).map(|(shape, k)| sample(shape) * k));
    let (function, lent, given) = (jit(|x: Vec<Array>| f(&x)), make(), make());
    let addresses: Vec<_> = given.iter().map(address).collect();
    let (expected, found) = (function.call(&lent), function.call(given));
    assert_eq!((&lent, &found), (&make(), &expected));
    assert_close(&found, f(&lent));
    found.iter().map(|y| addresses.iter().position(|x| *x == address(y))).collect()
}

#[test]
fn an_update_and_an_elementwise_step_reuse_their_arguments() {
    let row = |x: &[Array]| vec![x[0].update((.., 7)).set(&x[1])];
    assert_eq!(donors(row, &[&[30, 100], &[30]]), [Some(0)]);
    let steps = |x: &[Array]| vec![&x[1] * 0.9 + &x[2], &x[0] - x[2].sin()];
    assert_eq!(donors(steps, &[&[70_001], &[70_001], &[]]), [Some(1), Some(0)]);
    assert_eq!(donors(|x| vec![&x[0] - &x[1]], &[&[99], &[99]]), [Some(0)]);
    let looped = |x: &[Array]| vec![fori_loop(0, 9, |i, t: Array| t.update(i).add(1.0), &x[0])];
    assert_eq!(donors(looped, &[&[500]]), [Some(0)]);
    assert_eq!(donors(|x| vec![x[0].clone(), x[0].clone()], &[&[500]]), [Some(0), None]);
}

#[test]
fn an_argument_that_is_still_to_be_read_is_not_reused() {
    assert_eq!(donors(|x| vec![x[0].flip(0) * 2.0], &[&[300, 300]]), [None]);
    assert_eq!(donors(|x| vec![&x[0] + x[0].t()], &[&[300, 300]]), [None]);
    for shape in [&[40, 40][..], &[5, 5], &[3, 3], &[2, 2]] {
        donors(|x| vec![x[0].flip(0), &x[1] + x[1].t()], &[shape, shape]);
        donors(|x| vec![x[0].matmul(&x[1]), x[0].exp(), &x[0] + &x[1]], &[shape, shape]);
        donors(|x| vec![x[0].update(1).set(0.0), x[0].update(1).add(2.0)], &[shape]);
        donors(|x| vec![x[1].clone(), x[0].clone(), &x[1] + x[0].t()], &[shape, shape]);
        let changed = |x: &[Array]| x[0].update(0).set(5.0);
        donors(|x| vec![changed(x), changed(x).sum() * &x[0]], &[shape]);
    }
}

#[test]
fn slices_are_read_and_written_from_many_threads() {
    on_every_backend(|| {
        let weights = Array::from([1.0, 2.0, 3.0]);
        let f = jit(|(x, k): (Array, Array)| ((&x * &weights).sum(), x.gt(k)));
        let compiled = f.lower((&weights, Array::scalar(0))).unwrap().compile().unwrap();
        std::thread::scope(|scope| {
            for k in 0..4 {
                let compiled = &compiled;
                scope.spawn(move || {
                    let (x, mut sum, mut above) = (vec![f64::from(k), 1.5, 2.5], [0.0], [false; 3]);
                    let results = &mut [(&mut sum).into(), (&mut above).into()];
                    compiled.call_into(&[(&x).into(), (&[k]).into()], results).unwrap();
                    assert_eq!((sum[0], above), (10.5 + x[0], [false, k < 2, k < 3]));
                });
            }
        });
    });
}

#[test]
fn a_call_on_slices_runs_at_once_inside_a_trace() {
    on_every_backend(|| {
        let doubled = jit(|x: Array| fori_loop(0, 3, |_, y| 2 * y, x));
        let compiled = doubled.lower(sample(&[1])).unwrap().compile().unwrap();
        let outer = jit(|(): ()| {
            let mut y = [0.0];
            compiled.call_into(&[(&[1.5]).into()], &mut [(&mut y).into()]).unwrap();
            assert_eq!(y, [12.0]);
        });
        assert!(outer.lower(()).unwrap().graph.equations().is_empty());
    });
}

#[test]
fn a_slice_that_does_not_fit_is_named() {
    on_every_backend(|| {
        let compiled = jit(|x: Array| x.sum()).lower(sample(&[2])).unwrap().compile().unwrap();
        let message = |x: tanjit::Input<'_>, y: &mut [f64]| {
            compiled.call_into(&[x], &mut [y.into()]).unwrap_err().message().to_owned()
        };
        let expected = "argument 0: expected the elements of f64[2], found";
        assert_eq!(message((&[1.0; 3]).into(), &mut [0.0]), format!("{expected} 3 of f64"));
        assert_eq!(message((&[1i64; 2]).into(), &mut [0.0]), format!("{expected} 2 of i64"));
        assert!(message((&[1.0; 2]).into(), &mut []).starts_with("result 0: "));
        assert_eq!(compiled.call_into(&[], &mut []).unwrap_err().kind(), ErrorKind::Type);
    });
}

#[test]
fn long_loops_can_be_stopped() {
    let endless = |x: Array| while_loop(|x: &Array| x.gt(0.0), |x| x + 1.0, x);
    let short = |x: Array| while_loop(|x: &Array| x.gt(2.0), |x| x - 1.0, x + 3.0);
    let long = |x: Array| fori_loop(0, 1i64 << 50, |_, x: Array| x + 1.0, x);
    let nested = |x: Array| while_loop(|x: &Array| x.gt(0.0), short, x);
    on_every_backend(|| {
        for f in [&endless as &(dyn Fn(Array) -> Array + Sync), &long, &nested] {
            let polls = Cell::new(0);
            let check = || match polls.replace(polls.get() + 1) {
                0 | 1 => Ok(()),
                _ => Err(Error::new(ErrorKind::Interrupted, "enough")),
            };
            let outcome = with_interrupt(check, || jit(f).try_call(Array::from(1.0)));
            assert_eq!((outcome.unwrap_err().message(), polls.get()), ("enough", 3));
        }
    });
}

#[test]
fn a_long_kernel_can_be_stopped() {
    // Each would take hours, and none needs memory.
    fn count(extent: usize, x: &Array) -> Array {
        Array::arange(extent, DType::F64) + x
    }
    fn outer(rows: usize, columns: usize, x: &Array) -> Array {
        (count(rows, x).reshape(&[rows, 1]) * count(columns, x)).sin()
    }
    let kernels: [fn(Array) -> Array; 4] = [
        |x| count(1 << 44, &x).sin().sum(),
        |x| count(1 << 44, &x).sin().max(),
        |x| outer(1 << 22, 1 << 22, &x).sum_over(1).max(),
        |x| outer(1 << 22, 1 << 22, &x).max_over(0).sum(),
    ];
    let stop = || Err(Error::new(ErrorKind::Interrupted, "enough"));
    let native: Arc<dyn Backend> = Arc::new(Native::new().unwrap());
    for kernel in kernels {
        let run = || with_backend(&native, || jit(kernel).try_call(Array::from(1.0)));
        assert_eq!(with_interrupt(stop, run).unwrap_err().kind(), ErrorKind::Interrupted);
    }
}

#[test]
fn a_long_batch_of_decompositions_can_be_stopped() {
    let stop = || Err(Error::new(ErrorKind::Interrupted, "enough"));
    let native: Arc<dyn Backend> = Arc::new(Native::new().unwrap());
    with_backend(&native, || {
        let x = Array::eye(32, DType::F64).broadcast_to(&[2000, 32, 32]);
        let values = jit(|x: Array| tanjit::linalg::svdvals(&x));
        let outcome = with_interrupt(stop, || values.try_call(&x));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
        assert_eq!(values.call(&x), Array::ones(&[2000, 32], DType::F64));
    });
}

#[test]
fn a_kernel_that_polls_misses_no_element() {
    const COUNT: i64 = 100_000_007;
    let total = jit(|x: Array| (Array::arange(COUNT as usize, DType::I64) + x).sum());
    let native: Arc<dyn Backend> = Arc::new(Native::new().unwrap());
    let found = with_backend(&native, || total(Array::scalar(1i64)));
    assert_eq!(found.item::<i64>(), COUNT * (COUNT + 1) / 2);
}

#[test]
fn a_tile_on_another_thread_can_be_stopped() {
    let endless = |x: &Array| while_loop(|x: &Array| x.gt(0.0), |x| x.sin().abs() + 1.0, x);
    let stop = || Err(Error::new(ErrorKind::Interrupted, "enough"));
    for lane in [0, 4095] {
        let x = Array::zeros(&[4096], DType::F64).update(lane).set(1.0);
        let outcome = with_interrupt(stop, || jit(vmap(endless)).try_call(&x));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
    }
}

#[test]
fn a_loop_that_polls_misses_no_step() {
    const STEPS: i64 = 20_000_003;
    let counted = jit(|x: Array| fori_loop(0, STEPS, |i, x: Array| x + i, x));
    assert_eq!(counted(Array::scalar(0i64)).item::<i64>(), STEPS * (STEPS - 1) / 2);
    let open = jit(|x: Array| while_loop(|x: &Array| (x * x).lt(STEPS * STEPS), |x| x + 1, x));
    assert_eq!(open(Array::scalar(0i64)).item::<i64>(), STEPS);
}
