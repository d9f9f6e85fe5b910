//! `debug_nans` and `log_compiles`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use tanjit::extend::Source;
use tanjit::prelude::*;
use tanjit::{ErrorKind, catch, debug, debug_nans, log_compiles, special, with_mode};

use crate::support::{assert_close, number, on_every_backend};

/// Asserts that `f` is stopped with this `message`, at a line of this file that holds `code`.
#[track_caller]
fn assert_blames<T>(message: &str, code: &str, f: impl FnOnce() -> T) {
    let Err(error) = debug_nans(true, || catch(f)) else { panic!("expected {message}") };
    assert_eq!((error.kind(), error.message()), (ErrorKind::Nan, message));
    let Some(Source::Rust(place)) = error.location() else { panic!("{error} has no line") };
    assert_eq!(place.file(), file!());
    let line = include_str!("debugging.rs").lines().nth(place.line() as usize - 1).unwrap();
    assert!(line.contains(code), "{line}");
}

fn two_faults(x: Array) -> Array {
    let harmless = where_(x.gt(0.0), x.sqrt(), 0.0);
    let harmful = (harmless - 1.0).log();
    harmful.acos().sum()
}

#[test]
fn blames_the_first_operation_whose_nan_reaches_a_result() {
    on_every_backend(|| {
        let (f, x) = (jit(two_faults), Array::from([-1.0, 4.0]));
        assert!(f.call(&x).item::<f64>().is_nan());
        assert_blames("`log(f64[2])` made a NaN", "let harmful", || f.call(&x));
        assert_blames("`sqrt(f64[2])` made a NaN", "let harmless", || two_faults(x.clone()));
        assert!(debug_nans(true, || debug_nans(false, || f.call(&x))).item::<f64>().is_nan());
    });
}

#[test]
fn a_nan_that_is_selected_away_is_no_fault() {
    on_every_backend(|| {
        let f = jit(|x: Array| where_(x.gt(0.0), x.sqrt(), 0.0));
        assert_eq!(debug_nans(true, || f(Array::from([-1.0, 4.0]))), Array::from([0.0, 2.0]));
    });
}

#[test]
fn a_function_of_the_library_is_judged_by_its_result() {
    on_every_backend(|| {
        let (x, none) = (Array::from([-1.0, 0.0]), Array::from([f64::NEG_INFINITY; 2]));
        debug_nans(true, || {
            assert_eq!(logaddexp(&none, &none), none);
            assert_eq!(special::entr(&x), Array::from([f64::NEG_INFINITY, 0.0]));
            assert_eq!(special::gammainc(0.5, f64::INFINITY).item::<f64>(), 1.0);
        });
        assert_blames("`log(f64[2])` made a NaN", "xlogy(2.0", || special::xlogy(2.0, &x));
    });
}

#[test]
fn finds_nans_in_the_backward_pass() {
    on_every_backend(|| {
        let length = |x: &Array| {
            let squares = (x * x).sum();
            squares.sqrt()
        };
        let same_elsewhere = |y: &Array| (y * y).sum().sqrt();
        let zero = Array::from([0.0, 0.0]);
        let message = "`mul(f64[2], f64[2])` made a NaN, in the derivative of this line";
        assert_blames(message, "let squares", || jit(grad(length))(&zero));
        assert_blames(message, "let squares", || grad(length)(&zero));
        assert_blames(message, "let same_elsewhere", || grad(same_elsewhere)(&zero));
    });
}

#[test]
fn finds_nans_in_loops_and_branches() {
    on_every_backend(|| {
        let step = |y: Array, x: Array| {
            let next = cond(x.gt(0.0), || y.log(), || y.clone());
            (next.clone(), next.sqrt())
        };
        let xs = Array::from([1.0f32, 0.0, 1.0, 1.0]);
        let last = jit(|y: Array| scan(step, y, &xs).0);
        let rows = jit(|y: Array| scan(step, y, &xs).1);
        assert_blames("`log(f32[])` made a NaN", "let next", || last(Array::scalar(2f32)));
        assert_blames("`sqrt(f32[])` made a NaN", "next.sqrt()", || rows(Array::scalar(2f32)));

        let falling = jit(|y: Array| while_loop(|y| y.gt(-9.0), |y: Array| y.log(), y));
        assert_blames("`log(f64[])` made a NaN", "let falling", || falling(number(20.0)));
    });
}

#[test]
fn tells_a_given_nan_from_one_that_was_made() {
    on_every_backend(|| {
        let f = jit(|(x, y): (Array, Array)| {
            let first = x.exp();
            first + y.log()
        });
        let passed = "`exp(f64[])` passed on a NaN that was an argument or a constant";
        assert_blames(passed, "let first", || f((number(f64::NAN), number(1.0))));
        assert_blames("`log(f64[])` made a NaN", "y.log()", || f((number(f64::NAN), number(-1.0))));
        assert!(debug_nans(true, || number(f64::NAN).exp()).item::<f64>().is_nan());
    });
}

#[test]
fn checks_every_inexact_type_and_mode() {
    on_every_backend(|| {
        for dtype in [DType::BF16, DType::F16, DType::F32, DType::C64] {
            let x = number(f64::INFINITY).astype(dtype);
            let f = jit(|(x, y): (Array, Array)| x - y);
            let message = format!("`sub({dtype}[], {dtype}[])` made a NaN");
            assert_blames(&message, "x - y", || with_mode(Mode::FAST, || f.call((&x, &x))));
        }
    });
}

#[test]
fn an_effect_is_not_repeated() {
    on_every_backend(|| {
        let calls = Arc::new(AtomicUsize::new(0));
        let f = jit(|x: Array| {
            let calls = calls.clone();
            debug::inspect((), move |()| _ = calls.fetch_add(1, Ordering::Relaxed));
            x.log()
        });
        assert_close(debug_nans(true, || f(number(1.0))), number(0.0));
        assert_blames("`log(f64[])` made a NaN", "x.log()", || f(number(-1.0)));
        assert_eq!(calls.load(Ordering::Relaxed), 2);
    });
}

#[derive(Tree, Clone)]
struct Model {
    layers: Vec<Array>,
    extras: BTreeMap<&'static str, Array>,
    #[tree(static)]
    steps: usize,
}

#[test]
fn the_log_names_what_changed() {
    let (f, line) = (jit(|(_, x): (Model, Array)| x), line!());
    let logged = |model: &Model, x: &Array| {
        let (sender, receiver) = mpsc::channel();
        log_compiles(move |line| sender.send(line.to_owned()).unwrap(), || f.call((model, x)));
        let start = format!("compiling the function at {}:{line} ", file!());
        Vec::from_iter(receiver.iter().map(|line| line.strip_prefix(&start).unwrap().to_owned()))
    };
    let (x, long) = (number(1.0), Array::from([1.0, 2.0]));
    let model = Model { layers: vec![x.clone(); 2], extras: BTreeMap::new(), steps: 3 };
    assert_eq!(logged(&model, &x), ["for the first time"]);
    assert!(logged(&model, &x).is_empty());
    assert_eq!(
        logged(&model, &Array::from(1.0)),
        ["again: argument.1 changed from f64[] to ~f64[]"]
    );

    let wide = Model { layers: vec![x.clone(), long], ..model.clone() };
    assert_eq!(logged(&wide, &x), ["again: argument.0.layers.1 changed from f64[] to f64[2]"]);
    let longer = Model { steps: 4, ..model.clone() };
    assert_eq!(logged(&longer, &x), ["again: static value 1 changed from 3 to 4"]);
    let biased = Model { extras: [("bias", x.clone())].into(), ..model.clone() };
    assert_eq!(
        logged(&biased, &x),
        [r#"again: argument.0.extras.bias is new; static value 0 changed from [] to ["bias"]"#]
    );
    let fast = with_mode(Mode::FAST, || logged(&model, &x));
    assert_eq!(fast, ["again: the mode changed from none to fast"]);
}
