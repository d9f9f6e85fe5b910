//! Files that hold several arguments or results.

use tanjit::Array;
use tanjit::files::{self, Archive, Bundle};

use crate::Folder;
use crate::bad_input::assert_refused;

const X: [f32; 3] = [1.0, 2.0, 3.0];
const Y: [f32; 3] = [1.0, 10.0, 100.0];
const RESULTS: &str = "941.0\n[2. 4. 6.]\n";

fn save<const N: usize>(folder: &Folder, file: &str, arrays: [(&str, Array); N]) {
    let mut bundle = Bundle::new();
    for (name, array) in arrays {
        bundle.insert(name, array).unwrap();
    }
    bundle.save(folder.path(file)).unwrap();
}

#[test]
fn one_file_gives_several_arguments_and_takes_all_results() {
    let folder = Folder::new();
    for file in ["a.npz", "a.safetensors"] {
        files::save(folder.path(file), (Array::from(X), Array::from(Y))).unwrap();
        assert_eq!(folder.output(&format!("run f.mlir --input {file}")), RESULTS);
        assert_eq!(folder.output(&format!("run f.mlir --input {file}:0 --input y.npy")), RESULTS);
        assert_eq!(folder.output(&format!("run f.mlir --input {file} --output {file}")), "");
        let results = Archive::open(folder.path(file)).unwrap();
        assert!(results.names().eq(["0", "1"]));
        assert_eq!(results.array("1").unwrap(), Array::from([2.0f32, 4.0, 6.0]));
    }
    assert_refused(&folder, "run f.mlir --input x.npy --input y.npy -o a.csv", "ends in .npy,");
}

#[test]
fn a_name_picks_a_subtree() {
    let folder = Folder::new();
    let arrays = [("p.0", X.into()), ("p.1", Y.into()), ("pq", Array::from(1.0))];
    save(&folder, "a.safetensors", arrays);
    assert_eq!(folder.output("run f.mlir --input a.safetensors:p"), RESULTS);
    assert_refused(&folder, "run f.mlir --input a.safetensors", "`--input` gives 3");
    save(&folder, "b.safetensors", [("p.9", X.into()), ("p.10", Y.into())]);
    assert_eq!(folder.output("run f.mlir --input b.safetensors:p --input-order name"), RESULTS);
    assert_refused(
        &folder,
        "run f.mlir --input x.npy --input a.safetensors:q",
        r#"argument 1 of `@main`: a.safetensors: expected an array named "q", found "p.0", "#,
    );
    assert_refused(
        &folder,
        "run f.mlir --input x.npy --input a.safetensors:pq",
        r#"argument 1 of `@main`: a.safetensors: "pq": expected f32[3], found f64[]"#,
    );
}

#[test]
fn the_order_is_never_guessed() {
    let folder = Folder::new();
    save(&folder, "xw.npz", [("x", X.into()), ("w", Y.into())]);
    save(&folder, "yx.npz", [("y", Y.into()), ("x", X.into())]);
    assert_refused(&folder, "run f.mlir --input xw.npz", r#"it could be "x" or "w","#);
    assert_eq!(folder.output("run f.mlir --input xw.npz --input-order file"), RESULTS);
    assert_eq!(folder.output("run f.mlir --input yx.npz --input-order name"), RESULTS);

    // JAX flattens a list by index, and a dictionary with such keys as text.
    save(&folder, "p.safetensors", [("p.10", Y.into()), ("p.9", X.into())]);
    save(&folder, "p.npz", [("p.9", Y.into()), ("p.10", X.into())]);
    for (file, order) in [("p.safetensors", "name"), ("p.npz", "text")] {
        assert_refused(&folder, &format!("run f.mlir --input {file}"), "as two orders fit");
        let chosen = format!("run f.mlir --input {file} --input-order {order}");
        assert_eq!(folder.output(&chosen), RESULTS);
    }
    save(&folder, "tuple.npz", [("arr_9", X.into()), ("arr_10", Y.into())]);
    assert_eq!(folder.output("run f.mlir --input tuple.npz"), RESULTS);

    let types = "(%a: tensor<3xf32>, %b: tensor<f64>) -> tensor<f64>";
    folder.write("g.mlir", format!("func.func @main{types} {{ return %b : tensor<f64> }}"));
    save(&folder, "file.npz", [("z", X.into()), ("b", 5.0.into())]);
    save(&folder, "name.npz", [("b", 5.0.into()), ("a", X.into())]);
    for file in ["file.npz", "name.npz"] {
        assert_eq!(folder.output(&format!("run g.mlir --input {file}")), "5.0\n");
    }
}
