//! Each command on good input.

use tanjit::{Array, npy};

use crate::{Folder, PROGRAM};

const INPUTS: &str = "--input x.npy --input y.npy";

#[test]
fn run_prints_the_results() {
    let folder = Folder::new();
    folder.write("windows.mlir", format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n")));
    for how in [
        "f.mlir",
        "-",
        "windows.mlir",
        "f.mlir --backend interpreter",
        "f.mlir --threads 3 --math fast",
    ] {
        assert_eq!(folder.output(&format!("run {how} {INPUTS}")), "941.0\n[2. 4. 6.]\n", "{how}");
    }
    assert_eq!(folder.output(&format!("run f.mlir --entry loss {INPUTS}")), "941.0\n");
}

/// Each text is how that release prints this function, with its debug locations:
///
/// ```python
/// total, sums = lax.scan(lambda c, v: (c + v, c + v), jnp.float32(0), x * y)
/// return total, jnp.where(x > 1, sums[jnp.argsort(-x)], y)
/// ```
#[test]
fn old_and_new_jax_give_the_same_results() {
    let folder = Folder::new();
    for text in [include_str!("../jax/0.4.31.mlir"), include_str!("../jax/0.12.1.mlir")] {
        folder.write("f.mlir", text);
        folder.output(&format!("run f.mlir {INPUTS} --output-dir out"));
        assert_eq!(folder.load("out/0.npy"), [321.0]);
        assert_eq!(folder.load("out/1.npy"), [1.0, 21.0, 1.0]);
    }
}

#[test]
fn run_creates_the_folder_and_replaces_only_its_own_files() {
    let folder = Folder::new();
    assert_eq!(folder.output("run f.mlir --input y.npy --input y.npy --output-dir a/b"), "");
    folder.write("a/b/2.npy", "mine");
    folder.output(&format!("run f.mlir {INPUTS} --output-dir a/b"));
    assert_eq!(folder.list("a/b"), ["0.npy", "1.npy", "2.npy"]);
    assert_eq!(
        (folder.load("a/b/0.npy"), folder.load("a/b/1.npy")),
        (vec![941.0], vec![2.0, 4.0, 6.0])
    );
}

#[test]
fn dtypes_that_numpy_lacks_travel_as_f32() {
    let folder = Folder::new();
    folder.write("f.mlir", PROGRAM.replace("f32", "bf16"));
    npy::save(folder.path("x.npy"), &Array::from([1.001f32, 2.0, 3.0])).unwrap();
    folder.output(&format!("run f.mlir {INPUTS} --output-dir out"));
    assert_eq!(npy::load(folder.path("out/1.npy")).unwrap(), Array::from([2.0f32, 4.0, 6.0]));
}

#[test]
fn bench_ends_with_its_figures() {
    let folder = Folder::new();
    let output =
        folder.output(&format!("bench f.mlir {INPUTS} --seconds 0 --json --output-dir out"));
    let line = output.lines().last().unwrap();
    let figures = line.strip_prefix("{\"compile_s\": ").and_then(|rest| rest.strip_suffix('}'));
    let (compile, run) = figures.unwrap().split_once(", \"run_s\": ").unwrap();
    assert!(compile.parse::<f64>().unwrap() > 0.0 && run.parse::<f64>().unwrap() > 0.0);
    assert_eq!(folder.load("out/0.npy"), [941.0]);
}

#[test]
fn bench_profiles_before_its_figures() {
    let folder = Folder::new();
    let command = format!("bench f.mlir {INPUTS} --seconds 0.01 --profile --json --output-dir out");
    let output = folder.output(&command);
    assert!(output.contains("GFLOP/s") && output.contains("making the call"), "{output}");
    assert!(output.contains("by a model of these tasks: 1.0 on 16 cores, 1.0 on 64"), "{output}");
    let json = output.lines().last().unwrap();
    assert!(json.starts_with("{\"compile_s\"") && json.contains(r#""tasks": 1,"#), "{json}");
    assert!(json.ends_with(r#""modelled_speed_up": {"16": 1.00, "64": 1.00}}"#), "{json}");
    for phase in
        ["parse", "import", "lower", "schedule", "emit", "vectorize", "generate code", "link"]
    {
        let time = json.split(&format!("\"{phase}\": ")).nth(1).unwrap().split([',', '}']).next();
        assert!(time.unwrap().parse::<f64>().unwrap() > 0.0, "{json}");
        assert!(output.contains(&format!("s  {phase}\n")), "{output}");
    }
    let refused = folder.tanjit(&format!("{command} --backend interpreter"));
    assert!(refused.stderr.contains("--profile needs the native backend"), "{}", refused.stderr);
}

#[test]
fn explain_shows_each_stage() {
    let folder = Folder::new();
    assert!(folder.output("explain f.mlir --stage graph").contains("dot_general"));
    assert!(folder.output("explain f.mlir --stage asm").contains("ret"));
    assert!(folder.output("explain f.mlir --dot").starts_with("digraph {"));
    let kernels = folder.output("explain f.mlir --stage kernels");
    assert_eq!(folder.output("explain f.mlir"), kernels);
    assert_ne!(folder.output("explain f.mlir --backend interpreter"), kernels);
}

#[test]
fn the_environment_names_the_default_backend() {
    let folder = Folder::new();
    let (kernels, graph) =
        (folder.output("explain f.mlir"), folder.output("explain f.mlir --stage graph"));
    assert_eq!(folder.tanjit_on("interpreter", "explain f.mlir --threads 2").stdout, graph);
    assert_eq!(folder.tanjit_on("interpreter", "explain f.mlir --backend native").stdout, kernels);
    assert!(folder.tanjit_on("none", "explain f.mlir").stderr.contains("TANJIT_BACKEND: expected"));
}

#[test]
fn math_reaches_the_operations() {
    let folder = Folder::new();
    assert!(!folder.output("explain f.mlir --stage graph").contains("arcp"));
    assert!(folder.output("explain f.mlir --stage graph --math nsz,arcp").contains("arcp"));
}

#[test]
fn grad_prints_a_program_for_the_value_and_the_gradients() {
    let folder = Folder::new();
    folder.output("grad f.mlir --as-printed --entry loss --wrt 1,0 -o g.mlir");
    let written = std::fs::read_to_string(folder.path("g.mlir")).unwrap();
    assert_eq!(folder.output("grad f.mlir --as-printed --entry loss --wrt 1,0"), written);
    folder.output(&format!("run g.mlir {INPUTS} --output-dir out"));
    assert_eq!(folder.load("out/0.npy"), [941.0]);
    assert_eq!(folder.load("out/1.npy"), [1.0, 4.0, 9.0]);
    assert_eq!(folder.load("out/2.npy"), [2.0, 40.0, 600.0]);
}

#[test]
fn check_tells_a_wrong_value_from_a_wrong_file() {
    let part = |operation, expected| {
        format!(
            "func.func @test() {{
              %0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
              %1 = stablehlo.{operation} %0, %0 : tensor<2xi32>
              check.expect_eq_const %1, dense<[2, {expected}]> : tensor<2xi32>
              return
            }}\n// -----\n"
        )
    };
    let folder = Folder::new();
    let cases = [
        (part("add", 4), 0, ""),
        (
            part("add", 5),
            1,
            "t.mlir:11:15: check failed for 1 of 2 elements: at [1] found 4, expected 5",
        ),
        (part("nonsense", 4), 2, "t.mlir:10: `stablehlo.nonsense` is not supported"),
    ];
    for (second, status, message) in cases {
        folder.write("t.mlir", part("add", 4) + &second);
        for backend in ["native", "interpreter"] {
            let outcome = folder.tanjit(&format!("check t.mlir --backend {backend}"));
            assert_eq!(outcome.status, status);
            assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
        }
    }
}

#[test]
fn debug_nans_shows_the_line_that_made_one() {
    let folder = Folder::new();
    let text = "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
        %0 = stablehlo.negate %x : tensor<3xf32>
        %1 = stablehlo.sqrt %0 : tensor<3xf32>
        %2 = stablehlo.add %1, %x : tensor<3xf32>
        return %2 : tensor<3xf32>
    }";
    folder.write("nan.mlir", text);
    folder.output("run nan.mlir --input x.npy");
    folder.output("run f.mlir --input x.npy --input y.npy --debug-nans");
    let outcome = folder.tanjit("run nan.mlir --input x.npy --debug-nans");
    assert_eq!(outcome.status, 2);
    assert!(outcome.stderr.contains("nan.mlir:3: `sqrt(f32[3])` made a NaN"), "{}", outcome.stderr);
}
