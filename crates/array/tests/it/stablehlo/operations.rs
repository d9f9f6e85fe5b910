//! The meaning of each operation, with values worked out from the specification.

use std::collections::HashSet;

use tanjit_array::Array;
use tanjit_array::stablehlo::{CheckReport, Function, Module, export, import, operations};
use tanjit_math::DType;

use super::{on_each_backend, program};

fn run(text: &str) -> CheckReport {
    Module::parse(&program(text)).unwrap().check(None).unwrap()
}

#[test]
fn operations_have_their_specified_values() {
    let text = include_str!("operations.mlir");
    on_each_backend(|| {
        let report = Module::parse(text).unwrap().check(None).unwrap();
        assert_eq!(report.failures, []);
        assert_eq!(report.checks, text.matches("check.expect").count());
    });
}

#[test]
fn rng_has_the_range_and_the_moments_of_its_distribution() {
    let draw = |distribution, dtype, a, b| {
        let text = program(&format!(
            "func.func @main() -> <4000x{dtype}> {{
              %a = stablehlo.constant dense<{a}> : <{dtype}>
              %b = stablehlo.constant dense<{b}> : <{dtype}>
              %shape = stablehlo.constant dense<4000> : <1xi64>
              %0 = stablehlo.rng %a, %b, %shape, distribution = {distribution}
                : (<{dtype}>, <{dtype}>, <1xi64>) -> <4000x{dtype}>
              return %0 : <4000x{dtype}>
            }}"
        ));
        import(&text).unwrap().call(&[]).unwrap()[0].astype(DType::F64).to_vec::<f64>()
    };
    // The numbers, their bounds, their mean and their variance.
    let cases = [
        (draw("UNIFORM", "f32", 2, 8), 2.0..8.0, 5.0, 3.0),
        (draw("UNIFORM", "i32", -1, 4), -1.0..4.0, 1.0, 2.0),
        (draw("NORMAL", "f64", 10, 3), -8.0..28.0, 10.0, 9.0),
    ];
    // Rounding would take many of these to the end of the range.
    assert!(draw("UNIFORM", "bf16", 128, 130).iter().all(|x| [128.0, 129.0].contains(x)));
    for (numbers, range, mean, variance) in cases {
        assert!(numbers.iter().all(|x| range.contains(x)), "{range:?}");
        let moment = |k| numbers.iter().map(|x| f64::powi(x - mean, k)).sum::<f64>() / 4000.0;
        assert!(moment(1).abs() < 0.07 * f64::sqrt(variance), "{mean}: off by {}", moment(1));
        assert!(f64::abs(moment(2) / variance - 1.0) < 0.1, "{variance}: found {}", moment(2));
    }
}

#[test]
fn rng_draws_anew_in_each_call_step_and_element() {
    let text = program(
        "func.func private @draw() -> <f64> {
          %a = stablehlo.constant dense<0.0> : <f64>
          %b = stablehlo.constant dense<1.0> : <f64>
          %shape = stablehlo.constant dense<> : <0xi64>
          %0 = stablehlo.rng %a, %b, %shape, distribution = UNIFORM : (<f64>, <f64>, <0xi64>) -> <f64>
          return %0 : <f64>
        }
        func.func @main(%x: <3xf64>) -> (<f64>, <f64>, <3xf64>, <3xf64>) {
          %first = call @draw() : () -> <f64>
          %second = call @draw() : () -> <f64>
          %zero = stablehlo.constant dense<0> : <i32>
          %steps:2 = stablehlo.while(%i = %zero, %ys = %x) : <i32>, <3xf64> cond {
            %three = stablehlo.constant dense<3> : <i32>
            %more = stablehlo.compare LT, %i, %three : (<i32>, <i32>) -> <i1>
            stablehlo.return %more : <i1>
          } do {
            %y = func.call @draw() : () -> <f64>
            %row = stablehlo.reshape %y : (<f64>) -> <1xf64>
            %zs = stablehlo.dynamic_update_slice %ys, %row, %i : (<3xf64>, <1xf64>, <i32>) -> <3xf64>
            %one = stablehlo.constant dense<1> : <i32>
            %next = stablehlo.add %i, %one : <i32>
            stablehlo.return %next, %zs : <i32>, <3xf64>
          }
          %each = \"stablehlo.map\"(%x) ({ ^bb0(%element: <f64>):
            %y = func.call @draw() : () -> <f64>
            stablehlo.return %y : <f64>
          }) {dimensions = array<i64: 0>} : (<3xf64>) -> <3xf64>
          return %first, %second, %steps#1, %each : <f64>, <f64>, <3xf64>, <3xf64>
        }",
    );
    let function = import(&text).unwrap();
    let exported = import(&export(function.closure()).unwrap()).unwrap();
    on_each_backend(|| {
        let results = [&function, &function, &exported, &exported]
            .map(|f| f.call(&[Array::zeros(&[3], DType::F64)]).unwrap());
        let numbers = results.iter().flatten().flat_map(Array::to_vec::<f64>);
        assert_eq!(HashSet::<u64>::from_iter(numbers.map(f64::to_bits)).len(), 32);
    });
}

#[test]
fn a_status_that_is_only_compared_with_zero_is_not_computed() {
    let text = program(
        "func.func @main(%a: <9x9xf32>) -> <i1> {
          %0:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a) {mhlo.backend_config = {uplo = 76}}
            : (<9x9xf32>) -> (<9x9xf32>, <i32>)
          %zero = stablehlo.constant dense<0> : <i32>
          %ok = stablehlo.compare EQ, %0#1, %zero : (<i32>, <i32>) -> <i1>
          return %ok : <i1>
        }",
    );
    let function = import(&text).unwrap();
    assert!(!function.closure().pruned().graph.to_string().contains("while"));
    let eye = Array::eye(9, DType::F32);
    for (a, is_definite) in [(-&eye, false), (eye, true)] {
        assert_eq!(function.call(&[a]).unwrap()[0].item::<bool>(), is_definite);
    }
}

/// JAX's search along the rows of a 4 x 3 array, which numbers its elements along `numbered`.
fn search(dtype: &str, beats: &str, worst: &str, numbered: usize) -> Function {
    let text = format!(
        "func.func @main(%x: <4x3x{dtype}>) -> <4xi32> {{
          %n = stablehlo.iota dim = {numbered} : <4x3xi32>
          %worst = stablehlo.constant dense<{worst}> : <{dtype}>
          %zero = stablehlo.constant dense<0> : <i32>
          %r:2 = stablehlo.reduce(%x init: %worst), (%n init: %zero) across dimensions = [1]
            : (<4x3x{dtype}>, <4x3xi32>, <{dtype}>, <i32>) -> (<4x{dtype}>, <4xi32>)
           reducer(%a: <{dtype}>, %b: <{dtype}>) (%i: <i32>, %j: <i32>) {{
            %0 = stablehlo.compare {beats}, %a, %b : (<{dtype}>, <{dtype}>) -> <i1>
            %1 = stablehlo.compare NE, %a, %a : (<{dtype}>, <{dtype}>) -> <i1>
            %2 = stablehlo.or %0, %1 : <i1>
            %3 = stablehlo.compare EQ, %a, %b : (<{dtype}>, <{dtype}>) -> <i1>
            %4 = stablehlo.compare LT, %i, %j : (<i32>, <i32>) -> <i1>
            %5 = stablehlo.and %3, %4 : <i1>
            %6 = stablehlo.or %2, %5 : <i1>
            %7 = stablehlo.select %2, %a, %b : <i1>, <{dtype}>
            %8 = stablehlo.select %6, %i, %j : <i1>, <i32>
            stablehlo.return %7, %8 : <{dtype}>, <i32>
          }}
          return %r#1 : <4xi32>
        }}"
    );
    import(&program(&text)).unwrap()
}

#[test]
fn only_jaxs_argmax_and_argmin_are_freed_of_their_order() {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let floats = Array::from([[1.0, nan, nan], [-1.0, -0.0, 0.0], [-inf; 3], [inf, 2.0, 2.0]]);
    let ints = Array::from([[1i8, 5, 5], [-128; 3], [127; 3], [3, 0, 0]]);
    let cases = [
        (search("f32", "GT", "0xFF800000", 1), &floats, [1, 1, 0, 0], true),
        (search("f32", "LT", "0x7F800000", 1), &floats, [1, 0, 0, 1], true),
        (search("i8", "LT", "127", 1), &ints, [0, 0, 0, 1], true),
        (search("i1", "GT", "false", 1), &ints.gt(3), [1, 0, 0, 0], true),
        (search("i8", "GT", "-128", 0), &ints, [0, 0, 2, 3], false),
        (search("i8", "GE", "-128", 1), &ints, [1, 0, 0, 0], false),
        (search("f32", "GT", "0.5", 1), &floats, [1, 0, 0, 0], false),
    ];
    for (function, x, expected, is_free) in cases {
        let graph = function.closure().pruned().graph.to_string();
        assert_eq!(!graph.contains("any_order: false"), is_free, "{graph}");
        on_each_backend(|| {
            assert_eq!(
                function.call(std::slice::from_ref(x)).unwrap()[0].to_vec::<i32>(),
                expected
            );
        });
    }
}

#[test]
fn each_check_holds_up_to_its_bound_and_no_further() {
    let call = |name| format!("stablehlo.custom_call @check.{name}(%a, %b) : (<f32>, <f32>) -> ()");
    let (eq, near) = ("check.expect_eq %a, %b : <f32>", "check.expect_almost_eq %a, %b : <f32>");
    let wide = "check.expect_almost_eq %a, %b, tolerance = 0.1 : <f32>";
    let close =
        "check.expect_close %a, %b, max_ulp_difference = 4, min_ulp_difference = 2 : <f32>, <f32>";
    let apart =
        "check.expect_close %a, %b, max_ulp_difference = 18446744073709551614 : <f32>, <f32>";
    // The check, `%a`, then a `%b` for which it holds and one for which it does not.
    let cases = [
        (eq, "1.0", "1.0", "0x3F800001"),
        (near, "1.0", "1.00009", "1.00011"),
        (near, "0x7FC00000", "0xFFC00001", "1.0"),
        (near, "0x7F800000", "0x7F800000", "0xFF800000"),
        (wide, "1.0", "1.09", "1.11"),
        (close, "1.0", "0x3F800004", "0x3F800005"),
        (close, "1.0", "0x3F800002", "0x3F800001"),
        (close, "0x80000002", "0x00000002", "0x00000003"),
        (apart, "0x7F7FFFFF", "0xFF7FFFFF", "0x7F800000"),
        (&call("expect_almost_eq"), "1.0", "1.0009", "1.0011"),
        (&call("expect_close"), "1.0", "0x3F800003", "0x3F800004"),
    ];
    for (line, a, good, bad) in cases {
        for (b, failures) in [(good, 0), (bad, 1)] {
            let report = run(&format!(
                "func.func @main() {{
                  %a = stablehlo.constant dense<{a}> : <f32>
                  %b = stablehlo.constant dense<{b}> : <f32>
                  {line}
                  return
                }}"
            ));
            assert_eq!((report.checks, report.failures.len()), (1, failures), "{line}: {a}, {b}");
        }
    }
}

#[test]
fn the_manual_lists_every_operation() {
    let manual = include_str!("../../../../../docs/stablehlo.md");
    let (operations, custom_calls) = operations();
    for name in operations.iter().chain(custom_calls) {
        let short = name.trim_start_matches("stablehlo.").trim_start_matches("chlo.");
        let listed = [name, short].iter().any(|name| manual.contains(&format!("`{name}`")));
        assert!(listed || short.starts_with("broadcast_") || name.starts_with("lapack_"), "{name}");
    }
}

#[test]
fn a_sort_in_the_usual_order_of_floats_needs_no_positions() {
    let side = |x: &str| {
        format!(
            "%{x}1 = stablehlo.compare EQ, %{x}, %zero, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
             %{x}2 = stablehlo.select %{x}1, %zero, %{x} : tensor<i1>, tensor<f32>
             %{x}3 = stablehlo.compare NE, %{x}, %{x}, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
             %{x}4 = stablehlo.select %{x}3, %nan, %{x}2 : tensor<i1>, tensor<f32>"
        )
    };
    // With a negative NaN, the same spelling puts NaN first.
    for (nan, is_usual) in [("0x7FC00000", true), ("0xFFC00000", false)] {
        let text = format!(
            r#"func.func @main(%x: tensor<20xf32>) -> tensor<20xf32> {{
              %y = "stablehlo.sort"(%x) <{{dimension = 0 : i64}}> ({{
              ^bb0(%a: tensor<f32>, %b: tensor<f32>):
                %zero = stablehlo.constant dense<0.0> : tensor<f32>
                %nan = stablehlo.constant dense<{nan}> : tensor<f32>
                {}
                {}
                %less = stablehlo.compare LT, %a4, %b4, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
                stablehlo.return %less : tensor<i1>
              }}) : (tensor<20xf32>) -> tensor<20xf32>
              return %y : tensor<20xf32>
            }}"#,
            side("a"),
            side("b")
        );
        let graph = import(&text).unwrap().closure().graph.to_string();
        assert_eq!(graph.contains("sorted"), is_usual, "{graph}");
    }
}
