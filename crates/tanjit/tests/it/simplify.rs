//! The simplifier: what it makes of a graph, and that the results keep their bits.

mod accumulation;
mod guards;

use std::sync::Arc;

use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::extend::Graph;
use tanjit::lax;
use tanjit::prelude::*;

use crate::support::{BACKENDS, count, sample};

/// The simplified graph of `f`, once each backend has given the interpreter's bits for it.
#[track_caller]
fn simplified(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: &[Array]) -> Graph {
    let function = jit(|inputs: Vec<Array>| f(&inputs));
    let on = |backend: &Arc<dyn Backend>| with_backend(backend, || function.call(inputs.to_vec()));
    let expected = on(&(Arc::new(Interpreter) as _));
    for backend in &BACKENDS[1..] {
        for (found, expected) in on(backend).iter().zip(&expected) {
            assert_eq!(found.ty(), expected.ty());
            let same =
                |(a, b): (tanjit::Scalar, tanjit::Scalar)| a == b || a.is_nan() && b.is_nan();
            let differs = found.scalars().zip(expected.scalars()).position(|pair| !same(pair));
            assert_eq!(differs, None, "found {found}, expected {expected}");
        }
    }
    function.lower(inputs.to_vec()).unwrap().expand().unwrap().graph.simplified().unwrap()
}

/// The primitives that compute a whole array of `size` floats in the body of a loop. An update does
/// not, nor does a view.
fn whole_passes(graph: &Graph, size: usize) -> Vec<String> {
    fn find(graph: &Graph, size: usize, is_repeated: bool) -> Vec<String> {
        let free =
            ["scatter", "dynamic_update_slice", "reshape", "transpose", "scan", "while", "switch"];
        let mut found = Vec::new();
        for equation in graph.equations() {
            let (name, nested) = (equation.primitive().name(), equation.primitive().graphs());
            let mut types = equation.outputs().iter().map(|&y| graph.var_type(y).array().unwrap());
            let is_whole = types.any(|ty| ty.size() == size && !ty.dtype().is_bool());
            found.extend(
                (is_repeated && is_whole && !free.contains(&name)).then(|| name.to_owned()),
            );
            found
                .extend(nested.iter().flat_map(|g| find(g, size, is_repeated || name != "switch")));
        }
        found
    }
    find(graph, size, false)
}

/// Small whole numbers, whose sums are the same in any order, with zeros of both signs.
fn whole_numbers(shape: &[usize]) -> Array {
    ((sample(shape) - 0.7) * 6.0).trunc()
}

/// Positions below `bound`, with repeats.
fn positions(shape: &[usize], bound: usize) -> Array {
    (sample(shape).square() * 1000.0).astype(DType::I32) % bound.min(7) * (bound / 7).max(1)
}

#[test]
fn equal_equations_merge_and_integers_fold() {
    let f = |x: &[Array]| {
        let is_negative = (Array::scalar(3) - 1).lt(0);
        vec![where_(is_negative, &x[1], &x[0]).floor() + x[0].floor()]
    };
    let graph = simplified(f, &[sample(&[3]), sample(&[3])]);
    let expected = "graph(%0: f64[3], %1: f64[3]) {
  %2: f64[3] = floor(%0)
  %3: f64[3] = add(%2, %2)
  return %3
}";
    assert_eq!(graph.to_string(), expected);
}

#[test]
fn equal_loops_merge() {
    let f = |x: &[Array]| {
        let doubled = || while_loop(|y: &Array| y.max().lt(100), |y| y * 2 + &x[1], &x[0]);
        vec![doubled() + 1, doubled() * 2]
    };
    assert_eq!(count(&simplified(f, &[sample(&[5]), sample(&[5])]), "while"), 1);
}

#[test]
fn constants_reach_nested_graphs() {
    let f = |x: &[Array]| {
        let (yes, zeros) = (Array::scalar(1).gt(0), x[0].zeros_like());
        let step = |_, y: Array| cond(&yes, || y.maximum(&zeros) * 2, || y.sin());
        vec![fori_loop(0, 20, step, &x[0])]
    };
    let graph = simplified(f, &[sample(&[5])]);
    assert_eq!((count(&graph, "switch"), count(&graph, "sin")), (0, 0), "{graph}");
    assert_eq!(graph.equations().len(), 1, "{graph}");
}

#[test]
fn a_graph_that_is_simple_is_not_copied() {
    let f = jit(|x: Array| fori_loop(0, 20, |_, y: Array| y.sin() + &x, x.exp()));
    let graph = f.lower(sample(&[5])).unwrap().expand().unwrap().graph;
    assert!(std::ptr::eq(graph.simplified().unwrap().equations(), graph.equations()));
}

#[test]
fn results_stay_weak() {
    let f = |x: &[Array]| vec![x[0].astype(DType::F64), where_(true, &x[0], Array::scalar(2.0))];
    simplified(f, &[Array::from(1.5)]);
}

#[test]
fn an_update_of_everything_is_its_values() {
    let f = |x: &[Array]| {
        let block = lax::dynamic_update_slice(&x[0], &x[1], &[x[2].clone(), x[2].clone()]).unwrap();
        vec![x[0].update(..).set(&x[1]), block]
    };
    let graph = simplified(f, &[sample(&[3, 4]), whole_numbers(&[3, 4]), Array::scalar(2)]);
    assert!(graph.equations().is_empty(), "{graph}");

    // This one is dropped, unless the index is 0.
    let f = |x: &[Array]| vec![x[0].update(&x[2]).set(&x[1])];
    simplified(f, &[sample(&[1, 4]), whole_numbers(&[4]), Array::scalar(2)]);
}

#[test]
fn explain_shows_the_simplified_graph() {
    let lowered = jit(|x: Array| x.sin() + x.sin()).lower(sample(&[3])).unwrap();
    let sines = |stage| lowered.explain(stage).unwrap().matches("sin").count();
    with_backend(&BACKENDS[1], || {
        assert_eq!([tanjit::Stage::Graph, tanjit::Stage::Simplified].map(sines), [2, 1]);
    });
}
