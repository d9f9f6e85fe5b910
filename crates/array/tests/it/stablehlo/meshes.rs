//! Shardings and collectives.

use tanjit_array::Array;
use tanjit_array::stablehlo::import;
use tanjit_core::Result;

use super::{on_each_backend, program};

const SUM: &str = "({ ^bb0(%a: <i32>, %b: <i32>):
    %c = stablehlo.add %a, %b : <i32>
    stablehlo.return %c : <i32> })";
const PAIRS: &str = "replica_groups = dense<[[0, 2], [1, 3]]> : <2x2xi64>,
    channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>";

/// Runs `body` on the pairs of 0 to 7, which `mesh` deals out by `cut`, and joins its results of
/// `width` elements each.
fn on_mesh(mesh: &str, cut: &str, width: usize, body: &str) -> Result<Vec<i32>> {
    let length = 4 * width;
    let text = format!(
        r#"module {{
          sdy.mesh @mesh = <{mesh}>
          func.func @main(%whole: <8xi32>) -> <{length}xi32> {{
            %0 = sdy.manual_computation(%whole) in_shardings=[<@mesh, [{cut}]>]
                out_shardings=[<@mesh, [{{"x", "y"}}]>] manual_axes={{"x", "y"}} (%x: <2xi32>) {{
              {body}
              sdy.return %y : <{width}xi32>
            }} : (<8xi32>) -> <{length}xi32>
            return %0 : <{length}xi32>
          }}
        }}"#
    );
    let text = program(&text).replace("= tensor<[", "= <[");
    Ok(import(&text)?.call(&[Array::from([0, 1, 2, 3, 4, 5, 6, 7])])?[0].to_vec())
}

const MESH: &str = r#"["x"=2, "y"=2]"#;
const IN_ORDER: &str = r#"{"x", "y"}"#;

#[test]
fn collectives_work_within_their_groups() {
    let global = "use_global_device_ids";
    let cases: [(&str, &str, String, &[i32]); 6] = [
        ("all_reduce", SUM, format!("{PAIRS}, {global}"), &[4, 6, 8, 10, 4, 6, 8, 10]),
        (
            "reduce_scatter",
            SUM,
            format!("{PAIRS}, {global}, scatter_dimension = 0"),
            &[4, 8, 6, 10],
        ),
        (
            "all_gather",
            "",
            format!("{PAIRS}, {global}, all_gather_dim = 0"),
            &[0, 1, 4, 5, 2, 3, 6, 7, 0, 1, 4, 5, 2, 3, 6, 7],
        ),
        (
            "all_to_all",
            "",
            format!("{PAIRS}, split_dimension = 0, concat_dimension = 0, split_count = 2"),
            &[0, 4, 2, 6, 1, 5, 3, 7],
        ),
        ("collective_broadcast", "", PAIRS.into(), &[0, 1, 2, 3, 0, 1, 2, 3]),
        (
            "collective_permute",
            "",
            PAIRS.replace("replica_groups", "source_target_pairs"),
            &[0, 0, 0, 0, 0, 1, 2, 3],
        ),
    ];
    on_each_backend(|| {
        for (name, region, attributes, expected) in &cases {
            let width = expected.len() / 4;
            let body = format!(
                r#"%y = "stablehlo.{name}"(%x) {region} {{{attributes}}} : (<2xi32>) -> <{width}xi32>"#
            );
            assert_eq!(on_mesh(MESH, IN_ORDER, width, &body).unwrap(), *expected, "{name}");
        }
    });
}

#[test]
fn each_device_gets_its_tile_and_its_number() {
    let body = "%n = stablehlo.partition_id : <ui32>
        %m = stablehlo.convert %n : (<ui32>) -> <i32>
        %k = stablehlo.reshape %m : (<i32>) -> <1xi32>
        %y = stablehlo.concatenate %k, %x, dim = 0 : (<1xi32>, <2xi32>) -> <3xi32>";
    let run = |mesh: &str, cut| on_mesh(mesh, cut, 3, body).unwrap();
    assert_eq!(run(MESH, IN_ORDER), [0, 0, 1, 1, 2, 3, 2, 4, 5, 3, 6, 7]);
    assert_eq!(run(MESH, r#"{"y", "x"}"#), [0, 0, 1, 1, 4, 5, 2, 2, 3, 3, 6, 7]);
    let reversed = format!("{MESH}, device_ids=[3, 2, 1, 0]");
    assert_eq!(run(&reversed, IN_ORDER), [3, 0, 1, 2, 2, 3, 1, 4, 5, 0, 6, 7]);
}

#[test]
fn a_bad_mesh_or_sharding_is_named() {
    let cases = [
        (MESH, r#"{"z"}"#, "no axis \"z\""),
        (MESH, r#"{"x", "x"}"#, "at most once"),
        (MESH, r#"{"x":(1)3}"#, "factors of 2"),
        (r#"["x"=2, "y"=2], device_ids=[0, 0, 1, 2]"#, IN_ORDER, "each of 4 devices once"),
        (r#"["x"=65536, "y"=65536]"#, IN_ORDER, "a mesh of 1 to 65536 devices"),
        (r#"["x"=3, "y"=1]"#, IN_ORDER, "cannot cut"),
    ];
    for (mesh, cut, cause) in cases {
        let error = on_mesh(mesh, cut, 2, "%y = stablehlo.abs %x : <2xi32>").unwrap_err();
        assert!(error.message().contains(cause), "{mesh} {cut}: {error}");
    }
}
