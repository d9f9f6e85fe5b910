//! Loops with a constant trip count become scans, and keep their values.

use std::sync::{Arc, Mutex};

use tanjit_array::stablehlo::{Externals, Function, Module, import};
use tanjit_array::{Array, Callback};
use tanjit_core::{Equation, Graph, Values};

use super::{on_each_backend, program};

fn names(graph: &Graph) -> Vec<String> {
    let nested = |equation: &Equation| {
        let inner = equation.primitive().graphs().iter().flat_map(names);
        [equation.primitive().name().to_owned()].into_iter().chain(inner).collect::<Vec<_>>()
    };
    graph.equations().iter().flat_map(nested).collect()
}

fn count(function: &Function, name: &str) -> usize {
    names(&function.closure().pruned().graph).iter().filter(|found| *found == name).count()
}

#[test]
fn trip_counts_are_exact() {
    // The start, the test, the bound, the step, the trips, and whether the counter never wraps.
    let cases = [
        (0, "LT", 10, 3, 4, true),
        (0, "LE", 9, 3, 4, true),
        (5, "GT", -5, -2, 5, true),
        (5, "GE", -5, -2, 6, true),
        (1, "NE", 7, 2, 3, true),
        (7, "LT", 3, 1, 0, true),
        (0, "LT", 127, 1, 127, true),
        (100, "GT", 0, 10, 3, false),
        (120, "LT", 125, 10, 103, false),
        (0, "NE", 1, 3, 171, false),
    ];
    for (start, test, bound, step, trips, counted) in cases {
        let function = import(&program(&format!(
            "func.func @main(%zero: <i32>) -> <i32> {{
              %start = stablehlo.constant dense<{start}> : <i8>
              %0:2 = stablehlo.while(%i = %start, %n = %zero) : <i8>, <i32> cond {{
                %bound = stablehlo.constant dense<{bound}> : <i8>
                %more = stablehlo.compare {test}, %i, %bound : (<i8>, <i8>) -> <i1>
                stablehlo.return %more : <i1>
              }} do {{
                %step = stablehlo.constant dense<{step}> : <i8>
                %one = stablehlo.constant dense<1> : <i32>
                %j = stablehlo.add %step, %i : <i8>
                %m = stablehlo.add %n, %one : <i32>
                stablehlo.return %j, %m : <i8>, <i32>
              }}
              return %0#1 : <i32>
            }}"
        )))
        .unwrap();
        assert_eq!(count(&function, "while") == 0, counted, "{start} {test} {bound} by {step}");
        on_each_backend(|| {
            assert_eq!(function.call(&[Array::scalar(0)]).unwrap()[0].item::<i32>(), trips);
        });
    }
}

#[test]
fn a_counted_loop_keeps_the_effects_of_its_condition() {
    let text = program(
        "func.func @main() -> <i32> {
          %zero = stablehlo.constant dense<0> : <i32>
          %0 = stablehlo.while(%i = %zero) : <i32> cond {
            stablehlo.custom_call @xla_ffi_python_cpu_callback(%i)
              {has_side_effect = true, mhlo.backend_config = {index = 0}} : (<i32>) -> ()
            %two = stablehlo.constant dense<2> : <i32>
            %more = stablehlo.compare LT, %i, %two : (<i32>, <i32>) -> <i1>
            stablehlo.return %more : <i1>
          } do {
            %one = stablehlo.constant dense<1> : <i32>
            %next = stablehlo.add %i, %one : <i32>
            stablehlo.return %next : <i32>
          }
          return %0 : <i32>
        }",
    );
    let (seen, mut externals) = (Arc::new(Mutex::new(Vec::new())), Externals::default());
    let log = seen.clone();
    externals.callbacks.push(Callback::new(move |x| {
        log.lock().unwrap().push(x[0].element(0).to_i128());
        Ok(Values::new())
    }));
    Module::parse(&text).unwrap().import_with("main", &externals).unwrap().call(&[]).unwrap();
    assert_eq!(*seen.lock().unwrap(), [0, 1, 2]);
}

/// For `i` below `trips`: `sum += xs[read]; ys[write] = sum`, and a look at all of `peeked`.
/// The result has `ys` as its decimal digits.
fn running_sum(trips: usize, read: &str, write: &str, peeked: &str) -> String {
    program(&format!(
        "func.func @main(%input: <3xf64>) -> <f64> {{
          %zero = stablehlo.constant dense<0> : <i32>
          %one = stablehlo.constant dense<1> : <i32>
          %two = stablehlo.constant dense<2> : <i32>
          %none = stablehlo.constant dense<0.0> : <f64>
          %nines = stablehlo.constant dense<9.0> : <3xf64>
          %0:4 = stablehlo.while(%xs = %input, %i = %zero, %sum = %none, %ys = %nines)
              : <3xf64>, <i32>, <f64>, <3xf64> cond {{
            %trips = stablehlo.constant dense<{trips}> : <i32>
            %more = stablehlo.compare LT, %i, %trips : (<i32>, <i32>) -> <i1>
            stablehlo.return %more : <i1>
          }} do {{
            %back = stablehlo.subtract %two, %i : <i32>
            %next = stablehlo.add %i, %one : <i32>
            %negative = stablehlo.compare LT, %i, %zero : (<i32>, <i32>) -> <i1>
            %wrapped = stablehlo.select %negative, %back, %i : <i1>, <i32>
            %middle = stablehlo.compare EQ, %i, %one : (<i32>, <i32>) -> <i1>
            %jumpy = stablehlo.select %middle, %zero, %i : <i1>, <i32>
            %row = stablehlo.dynamic_slice %xs, {read}, sizes = [1] : (<3xf64>, <i32>) -> <1xf64>
            %x = stablehlo.reshape %row : (<1xf64>) -> <f64>
            %total = stablehlo.add %sum, %x : <f64>
            %y = stablehlo.reshape %total : (<f64>) -> <1xf64>
            %zs = stablehlo.dynamic_update_slice %ys, %y, {write} : (<3xf64>, <1xf64>, <i32>) -> <3xf64>
            %peek = stablehlo.reduce({peeked} init: %none) applies stablehlo.add across dimensions = [0]
              : (<3xf64>, <f64>) -> <f64>
            %kept = stablehlo.minimum %total, %peek : <f64>
            stablehlo.return %xs, %next, %kept, %zs : <3xf64>, <i32>, <f64>, <3xf64>
          }}
          %digits = stablehlo.constant dense<[100.0, 10.0, 1.0]> : <3xf64>
          %number = stablehlo.dot %0#3, %digits : (<3xf64>, <3xf64>) -> <f64>
          return %number : <f64>
        }}"
    ))
}

#[test]
fn only_full_walks_become_scanned_inputs_and_outputs() {
    // The last three columns: the slices and the updates that must remain, and the result.
    let cases = [
        (3, "%i", "%i", "%nines", 0, 0, 137.0),
        (3, "%wrapped", "%wrapped", "%nines", 0, 0, 137.0),
        (3, "%back", "%back", "%nines", 0, 0, 764.0),
        (3, "%i", "%back", "%nines", 0, 1, 731.0),
        (3, "%next", "%i", "%nines", 1, 0, 270.0),
        (3, "%jumpy", "%i", "%nines", 1, 0, 126.0),
        (2, "%i", "%i", "%nines", 1, 1, 139.0),
        (3, "%i", "%i", "%ys", 0, 1, 137.0),
        (3, "%i", "%i", "%zs", 0, 1, 137.0),
    ];
    for (trips, read, write, peeked, slices, updates, expected) in cases {
        let function = import(&running_sum(trips, read, write, peeked)).unwrap();
        let left =
            ["while", "dynamic_slice", "dynamic_update_slice"].map(|name| count(&function, name));
        assert_eq!(left, [0, slices, updates], "{trips} trips from {read} to {write}");
        on_each_backend(|| {
            let result = function.call(&[Array::from([1.0, 2.0, 4.0])]).unwrap();
            assert_eq!(result[0].item::<f64>(), expected, "{trips} trips from {read} to {write}");
        });
    }
}

#[test]
fn an_imported_loop_has_a_gradient_and_can_be_batched() {
    let function = import(&running_sum(3, "%back", "%back", "%nines")).unwrap();
    let gradient = function.clone().differentiate_as_printed().value_and_grad(&[0]).unwrap();
    on_each_backend(|| {
        let results = gradient.call(&[Array::from([1.0, 2.0, 4.0])]).unwrap();
        assert_eq!(results[1].to_vec::<f64>(), [100.0, 110.0, 111.0]);
        let batched = tanjit_core::vmap(|x: &Array| {
            function.call(std::slice::from_ref(x)).unwrap().remove(0)
        });
        let results = batched(&Array::from([[1.0, 2.0, 4.0], [0.0, 0.0, 1.0]]));
        assert_eq!(results.to_vec::<f64>(), [764.0, 111.0]);
    });
}
