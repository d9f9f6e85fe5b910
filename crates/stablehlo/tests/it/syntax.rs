//! Every spelling of a program gives the same module, and printing it loses nothing.

use tanjit_stablehlo::{Position, parse, parse_parts};

pub const PRETTY: &str = r#"module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  sdy.mesh @mesh = <["i"=1]>
  func.func public @main(%x: tensor<2x3xf32> {mhlo.layout_mode = "default"}, %i: tensor<i32>)
      -> (tensor<f32> {jax.result_info = "result[0]"}) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %0 = stablehlo.slice %x [0:2, 0:3:2] : (tensor<2x3xf32>) -> tensor<2x2xf32>
    %1 = stablehlo.dot_general %0, %0, batching_dims = [0] x [0], contracting_dims = [1] x [1],
        precision = [DEFAULT, HIGHEST] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
    %2 = stablehlo.pad %1, %zero, low = [-1], high = [2], interior = [0]
        : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
    %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [0]
        : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
    %4:2 = stablehlo.while(%n = %i, %y = %3) : tensor<i32>, tensor<f32>
     cond {
      %5 = stablehlo.compare  LT, %y, %zero,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %5 : tensor<i1>
    } do {
      %5 = chlo.erf %y : tensor<f32> -> tensor<f32>
      %6 = func.call @"g h"(%5) : (tensor<f32>) -> tensor<f32>
      stablehlo.return %n, %6 : tensor<i32>, tensor<f32>
    }
    return %4#1 : tensor<f32>
  }
  func.func private @"g h"(%x: tensor<f32>) -> tensor<f32> {
    %0 = stablehlo.reduce_precision %x, format = e5m10 : tensor<f32>
    return %0 : tensor<f32>
  }
}
"#;

pub const GENERIC: &str = r#"!scalar = tensor<f32>
#less = #stablehlo<comparison_direction LT>
#loc1 = loc("a > b (c"("f.py":3:4 to :9))
"builtin.module"() <{sym_name = "jit_f"}> ({
  "sdy.mesh"() <{mesh = #sdy.mesh<["i"=1]>, sym_name = "mesh"}> : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>, tensor<i32>) -> !scalar, sym_name = "main",
      arg_attrs = [{mhlo.layout_mode = "default"}, {}], res_attrs = [{jax.result_info = "result[0]"}]}> ({
  ^bb0(%a: tensor<2x3xf32> loc("x"), %b: tensor<i32> loc(unknown)):
    %c = "stablehlo.constant"() <{value = dense<"0x00000000"> : tensor<f32>}> : () -> tensor<f32>
    %d = "stablehlo.slice"(%a) {start_indices = array<i64: 0, 0>, limit_indices = array<i64: 2, 3>,
        strides = array<i64: 1, 2>} : (tensor<2x3xf32>) -> tensor<2x2xf32> loc(#loc1)
    %e = "stablehlo.dot_general"(%d, %d) <{dot_dimension_numbers = #stablehlo.dot<
        lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], // a comment with a } in it
        lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>,
        precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision HIGHEST>]}>
        : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
    %f = "stablehlo.pad"(%e, %c) <{edge_padding_low = array<i64: -1>,
        edge_padding_high = array<i64: 2>, interior_padding = array<i64: 0>}>
        : (tensor<2xf32>, !scalar) -> tensor<3xf32>
    %g = "stablehlo.reduce"(%f, %c) <{dimensions = array<i64: 0>}> ({
    ^bb0(%l: !scalar, %r: !scalar):
      %s = "stablehlo.add"(%l, %r) : (!scalar, !scalar) -> !scalar
      "stablehlo.return"(%s) : (!scalar) -> ()
    }) : (tensor<3xf32>, !scalar) -> !scalar
    %h, %j = "stablehlo.while"(%b, %g) ({
    ^bb0(%n: tensor<i32>, %y: !scalar):
      %p = "stablehlo.compare"(%y, %c) <{comparison_direction = #less,
          compare_type = #stablehlo<comparison_type FLOAT>}> : (!scalar, !scalar) -> tensor<i1>
      "stablehlo.return"(%p) : (tensor<i1>) -> ()
    }, {
    ^bb0(%n: tensor<i32>, %y: !scalar):
      %p = "chlo.erf"(%y) : (!scalar) -> !scalar
      %q = "func.call"(%p) <{callee = @"g\20h"}> : (!scalar) -> !scalar
      "stablehlo.return"(%n, %q) : (tensor<i32>, !scalar) -> ()
    }) : (tensor<i32>, !scalar) -> (tensor<i32>, !scalar) loc(callsite(#loc1 at #loc2))
    "func.return"(%j) : (!scalar) -> ()
  }) : () -> () loc(#loc2)
  "func.func"() ({
  ^bb0(%x: !scalar):
    %0 = "stablehlo.reduce_precision"(%x) {exponent_bits = 5 : i32, mantissa_bits = 10 : i32}
        : (!scalar) -> !scalar
    "func.return"(%0) : (!scalar) -> ()
  }) {function_type = (!scalar) -> !scalar, sym_name = "g h", sym_visibility = "private"} : () -> ()
}) {mhlo.num_partitions = 1 : i32} : () -> ()
#loc2 = loc(unknown)
"#;

fn printed(text: &str) -> String {
    parse(text).unwrap().to_string()
}

#[test]
fn the_pretty_and_the_generic_syntax_agree() {
    let text = printed(PRETTY);
    assert_eq!(text, printed(GENERIC));
    assert!(
        text.contains("stablehlo.pad %4, %2, low = [-1], high = [2], interior = [0]"),
        "{text}"
    );
}

#[test]
fn printed_text_reads_back() {
    let text = printed(PRETTY);
    assert_eq!(printed(&text), text);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let windows = format!("\u{feff}{}", PRETTY.replace('\n', "\r\n"));
    assert_eq!(printed(&windows), printed(PRETTY));
    let module = parse(&windows).unwrap();
    assert_eq!(module.functions[0].body.operations[1].position, Position { line: 6, column: 10 });
}

#[test]
fn a_reducer_takes_all_left_parameters_first() {
    let text =
        "func.func @f(%x: tensor<3xf32>, %y: tensor<3xi8>, %a: tensor<f32>, %b: tensor<i8>) {
      %0:2 = stablehlo.reduce(%x init: %a), (%y init: %b) across dimensions = [0]
        : (tensor<3xf32>, tensor<3xi8>, tensor<f32>, tensor<i8>) -> (tensor<f32>, tensor<i8>)
       reducer(%p: tensor<f32>, %q: tensor<f32>) (%r: tensor<i8>, %s: tensor<i8>) {
        stablehlo.return %q, %r : tensor<f32>, tensor<i8>
      }
      return
    }";
    let module = parse(text).unwrap();
    let reducer = &module.functions[0].body.operations[0].regions[0];
    assert_eq!(reducer.results[..], [reducer.parameters[2], reducer.parameters[1]]);
}

#[test]
fn convolution_layouts_become_dimension_numbers() {
    let text = "func.func @f(%x: tensor<1x4x5x1xf32>) {
      %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, 1, 0, f]x[o, i, 0, 1]->[f, 0, 1, b],
        window = {stride = [2, 1], pad = [[1, -2], [3, 4]], reverse = [false, true]}
        {feature_group_count = 1 : i64}
        : (tensor<1x4x5x1xf32>, tensor<1x4x5x1xf32>) -> tensor<1x1x1x1xf32>
      return
    }";
    for text in [text, &printed(text)] {
        let module = parse(text).unwrap();
        let attributes = &module.functions[0].body.operations[0].attributes;
        let numbers: &tanjit_stablehlo::Attributes = attributes.get("dimension_numbers").unwrap();
        assert_eq!(numbers.get("input_spatial_dimensions"), Ok(vec![2usize, 1]));
        assert_eq!(numbers.get("kernel_input_feature_dimension"), Ok(1usize));
        assert_eq!(numbers.get("output_batch_dimension"), Ok(3usize));
        assert_eq!(attributes.get("padding"), Ok(vec![(1, -2), (3, 4)]));
        assert_eq!(attributes.get("window_reversal"), Ok(vec![false, true]));
    }
}

#[test]
fn names_stay_text_when_printed() {
    let mut module = parse("func.func @f() { return }").unwrap();
    let name = "a\"() {\n\\ é";
    module.functions[0].name = name.into();
    assert_eq!(parse(&module.to_string()).unwrap().functions[0].name, name);
}

#[test]
fn parts_are_parsed_alone_with_the_lines_of_the_file() {
    let parts = parse_parts(
        "func.func @f() { return }\n// -----\n\nnonsense\n// -----\n\nfunc.func @f() { return }",
    );
    assert_eq!(parts[0].as_ref().unwrap().functions[0].position.line, 1);
    assert_eq!(parts[1].as_ref().unwrap_err().position().line, 4);
    assert_eq!(parts[2].as_ref().unwrap().functions[0].position.line, 7);
}
