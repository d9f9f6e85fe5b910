//! Trees in `.npz` and safetensors files: ours, other programs', and damaged ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tanjit::extend::Flatten;
use tanjit::files::{self, Archive, Bundle, Format};
use tanjit::{Array, Complex64, DType, FloatFormat, Result, Tree, tree};

const FORMATS: [Format; 3] = [Format::Npz, Format::CompressedNpz, Format::Safetensors];

#[derive(Tree, Debug, PartialEq)]
struct Layer {
    weight: Array,
    bias: Option<Array>,
    #[tree(static)]
    label: &'static str,
}

#[derive(Tree, Debug, PartialEq)]
struct Model {
    layers: Vec<Layer>,
    r#type: (Array, Box<Array>),
    tables: BTreeMap<String, BTreeMap<u8, Array>>,
}

fn model() -> Model {
    let layer = |weight: Array, bias| Layer { weight, bias, label: "dense" };
    Model {
        layers: vec![
            layer([[1.0f32, 2.0], [3.0, 4.0]].into(), Some([true, false, true].into())),
            layer(Array::from([1.5, -2.0]).astype(DType::BF16), None),
        ],
        r#type: (Array::from([Complex64::new(1.0, -2.0)]), Box::new(Array::from(7))),
        tables: [("größe".into(), [(12, Array::from([-8, 7]).astype(DType::I4))].into())].into(),
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn written(tree: impl Flatten, format: Format) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Bundle::new().insert("", tree)?.metadata("step", "10").write(&mut bytes, format)?;
    Ok(bytes)
}

fn read_all(bytes: &[u8]) -> Result<Vec<Array>> {
    let archive = Archive::read(bytes)?;
    archive.names().map(|name| archive.array(name)).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.message().contains(cause), "{cause}: {error}");
}

/// Users keep their files, so these two must open in every version to come.
#[test]
fn the_pinned_files_open_and_are_what_is_written_today() {
    let names = "layers.0.weight layers.0.bias layers.1.weight type.0 type.1 tables.größe.12";
    for (file, format) in [("tree.npz", Format::Npz), ("tree.safetensors", Format::Safetensors)] {
        let (archive, bytes) = (Archive::open(fixture(file)).unwrap(), fs::read(fixture(file)));
        assert!(archive.names().eq(names.split(' ')), "{archive:?}");
        assert_eq!(*archive.metadata(), [("step".into(), "10".into())].into());
        let like = tree::map(model(), |leaf| leaf.zeros_like());
        assert_eq!(files::load(fixture(file), like).unwrap(), model());
        assert_eq!(read_all(bytes.as_ref().unwrap()).unwrap(), tree::leaves(model()));
        assert_eq!(written(model(), format).unwrap(), bytes.unwrap());
    }
}

#[test]
fn the_files_of_numpy_and_the_safetensors_package_open() {
    let weight = Array::from([[0f32, 1.0, 2.0], [3.0, 4.0, 5.0]]);
    for file in ["stored.npz", "deflated.npz", "zip64.npz", "package.safetensors"] {
        let archive = Archive::open(fixture(file)).unwrap();
        assert_eq!(archive.array("layer.weight").unwrap(), weight, "{file}");
        assert_eq!(archive.array("steps").unwrap(), Array::from(7), "{file}");
        assert_eq!(archive.array("mask").unwrap(), Array::from([true, false]), "{file}");
    }
    let brain = Array::from([1.5, -2.0]).astype(DType::BF16);
    let package = Archive::open(fixture("package.safetensors")).unwrap();
    assert_eq!(package.array("brain").unwrap(), brain);
    assert_eq!(package.metadata()["by"], "package");

    let unnamed = Archive::open(fixture("unnamed.npz")).unwrap();
    assert_eq!(unnamed.tree("", (&weight, &brain)).unwrap(), (weight, brain));
    assert_fails(unnamed.array("arr_1"), "found raw bytes");
    assert_fails(unnamed.array("config"), r#"unnamed.npz: "config": expected an array of numbers"#);
}

#[test]
fn every_dtype_and_shape_comes_back_as_it_was() {
    let others = "bool i2 u4 i8 u16 i32 u64 c64 c128 complex<bf16> complex<f16>".split(' ');
    let floats = FloatFormat::NAMED.iter().copied().chain(FloatFormat::new(40, 9));
    let mut arrays = Vec::new();
    for dtype in others.map(|name| name.parse().unwrap()).chain(floats.map(DType::Float)) {
        for shape in [&[][..], &[3], &[2, 0, 2], &[2, 1, 2]] {
            let ty = tanjit::extend::ArrayType::new(dtype, shape);
            let number = |index: &[usize]| Complex64::new(index.iter().sum::<usize>() as f64, 0.5);
            let element = |index: &[usize]| tanjit::Scalar::from_complex(dtype, number(index));
            arrays.push(Array::tabulate(&ty, element).unwrap());
        }
    }
    for format in FORMATS {
        let bytes = written(&arrays, format).unwrap();
        assert_eq!(read_all(&bytes).unwrap(), arrays);
        assert_eq!(Archive::read(&bytes[..]).unwrap().tree("", &arrays).unwrap(), arrays);
    }
}

#[test]
fn a_tree_that_does_not_fit_the_file_is_refused() {
    let path = fixture("tree.safetensors");
    let changed = |change: fn(&mut Model)| {
        let mut model = model();
        change(&mut model);
        files::load(&path, model)
    };
    assert!(changed(|_| ()).unwrap().r#type.1.ty().is_weak());
    assert_fails(changed(|m| m.layers[0].bias = None), r#"no place for "layers.0.bias""#);
    assert_fails(changed(|m| m.layers.swap(0, 1)), r#"expected an array named "layers.1.bias""#);
    assert_fails(
        changed(|m| m.layers[0].weight = [1f32].into()),
        r#"tree.safetensors: "layers.0.weight": expected f32[1], found f32[2,2]"#,
    );
    assert_fails(changed(|m| m.r#type.0 = [[1.0, 2.0]].into()), "found an array of c128");

    let wide = written(Array::from([8i8]), Format::Npz).unwrap();
    let narrow = Archive::read(&wide[..]).unwrap().tree("", Array::from([0]).astype(DType::I4));
    assert_fails(narrow, "from -8 to 7, found 8");
}

#[test]
fn names_stay_text_or_are_refused() {
    let named = |name: &str| BTreeMap::from([(name.to_owned(), Array::from([1.0]))]);
    for format in FORMATS {
        for name in ["a\"}, \\ \n", "../up", "c:/x", "x.npy", "params/ядро"] {
            let archive = Archive::read(&written(named(name), format).unwrap()[..]).unwrap();
            assert!(archive.names().eq([name]), "{archive:?}");
        }
        let twice = BTreeMap::from([("a", named("b.c")), ("a.b", named("c"))]);
        assert_fails(written(twice, format), r#"two leaves have the name "a.b.c""#);
    }
    assert_fails(written(named("__metadata__"), Format::Safetensors), "reserved");
    assert_fails(written(named("a\0b"), Format::Npz), "cannot hold this name");
}

#[test]
fn a_truncated_file_is_refused_and_a_changed_npz_file_gives_no_other_numbers() {
    let arrays = vec![Array::from([1.0, 2.0]), Array::from([3i8])];
    for format in FORMATS {
        let whole = written(&arrays, format).unwrap();
        for length in 9..whole.len() {
            assert_fails(read_all(&whole[..length]), "truncated");
        }
        for position in 0..whole.len() {
            let mut changed = whole.clone();
            changed[position] ^= 0x11;
            if let (Ok(read), false) = (read_all(&changed), format == Format::Safetensors) {
                assert!(read.iter().all(|array| arrays.contains(array)), "{position}");
            }
        }
    }
}

#[test]
fn a_header_that_lies_is_refused() {
    let file =
        |header: &str| [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 4]].concat();
    let entry = |dtype, shape, offsets| {
        format!(r#""x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}"#)
    };
    let cases = [
        (entry("F32", "[2]", "[0,4]"), "f32[2] takes 8 bytes, not 4"),
        (entry("F32", "[-1]", "[0,4]"), "does not describe an array"),
        (entry("F32", "[1]", "[4,0]"), "does not describe an array"),
        (entry("F32", "[4294967296,4294967296]", "[0,4]"), "too large"),
        (entry("U8", "[1000000000000]", "[0,1000000000000]"), "truncated"),
        (entry("U8", "[3]", "[1,4]"), "gaps"),
        (entry("F4", "[8]", "[0,4]"), r#"the dtype "F4" is not supported"#),
        (entry("U8", "[2]", "[0,2]") + "," + &entry("U8", "[2]", "[2,4]"), "two arrays named"),
        (format!(r#""x":{}"#, "[".repeat(100_000)), "recursion limit"),
    ];
    for (members, cause) in cases {
        assert_fails(read_all(&file(&format!("{{{members}}}"))), cause);
    }
    assert_fails(read_all(b"\x01\xE1\xF5\x05\0\0\0\0{}"), "over the limit of 100000000 bytes");
    assert_fails(read_all(b"version https://git-lfs"), "Git LFS pointer");
    assert_fails(Archive::read(std::io::repeat(0)), "another kind of file");
}

#[cfg(unix)]
#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file.npz"), folder.path().join("link.npz"));
    symlink("file.npz", &link).unwrap();
    files::save(&link, Array::from([1.0])).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    files::save(&link, Array::from([2.0])).unwrap();
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // The first leaf is written before the second is found to have no value.
    let save = tanjit::jit(move |x: Array| {
        assert!(files::save(&link, (Array::from([3.0]), &x)).is_err());
        x
    });
    save.call(Array::from([4.0]));
    assert_eq!(files::load(&file, Array::from([0.0])).unwrap(), Array::from([2.0]));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);

    // Only the superuser may write to a protected file.
    fs::set_permissions(&file, fs::Permissions::from_mode(0o400)).unwrap();
    let may_write = fs::File::options().write(true).open(&file).is_ok();
    assert_eq!(files::save(&file, Array::from([5.0])).is_ok(), may_write);
}

#[test]
fn a_value_that_its_expected_dtype_cannot_hold_is_refused() {
    let load = |x: f32, dtype: &str| {
        let like = Array::from([0.0]).astype(dtype.parse::<DType>().unwrap());
        let read = Archive::read(&written(Array::from([x]), Format::Npz)?[..])?.tree("", like)?;
        Ok(read.item::<f32>())
    };
    let rounded = [(460.0, "f8E4M3FN", 448.0), (6.9, "f4E2M1FN", 6.0), (1.001, "bf16", 1.0)];
    for (x, dtype, expected) in rounded {
        assert_eq!(load(x, dtype), Ok(expected));
    }
    assert_eq!(load(f32::INFINITY, "f8E5M2"), Ok(f32::INFINITY));
    assert!(load(f32::NAN, "f8E4M3FN").unwrap().is_nan());
    assert_fails(load(1000.0, "f8E4M3FN"), "from -448.0 to 448.0, found 1000");
    let lost = [
        (f32::INFINITY, "f8E4M3FN"),
        (-1e5, "f8E5M2"),
        (f32::MAX, "bf16"),
        (7.0, "f4E2M1FN"),
        (f32::NAN, "f6E2M3FN"),
        (-1.0, "f8E8M0FNU"),
    ];
    for (x, dtype) in lost {
        assert_fails(load(x, dtype), "use a wider dtype");
    }
}

#[test]
fn a_stream_gives_one_file_after_another() {
    let mut files = Vec::new();
    for name in ["stored.npz", "deflated.npz", "zip64.npz", "package.safetensors"] {
        files.push(fs::read(fixture(name)).unwrap());
    }
    for format in FORMATS {
        // An array may hold the bytes of an archive.
        files.push(written((model(), Array::from(&files[0][..])), format).unwrap());
        files.push(written((), format).unwrap());
    }
    files.push(Vec::new());
    tanjit::npy::write(files.last_mut().unwrap(), &Array::from([1, 2])).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let all = [files.concat(), b"the rest".into()].concat();
    let mut stream = &all[..];
    for file in &files {
        let (before, path) = (stream.len(), folder.path().join("alone"));
        let archive = Archive::read(&mut stream).unwrap();
        assert_eq!(before - stream.len(), file.len());
        fs::write(&path, file).unwrap();
        let alone = Archive::open(&path).unwrap();
        assert!(archive.names().eq(alone.names()));
        assert!(
            alone.names().all(|name| archive.array(name).unwrap() == alone.array(name).unwrap())
        );
    }
    assert_eq!(stream, b"the rest");
}

#[test]
fn an_array_in_a_zip_archive_is_known_by_its_contents() {
    let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, number) in [("a.npy", 1), ("b", 2), ("notes.txt", 0), ("c.npy", 3), ("c", 4)] {
        let (mut entry, config) = zip.new_file(name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        match number {
            0 => std::io::Write::write_all(&mut writer, b"no array").unwrap(),
            _ => tanjit::npy::write(&mut writer, &Array::scalar(number)).unwrap(),
        }
        let descriptor = writer.finish().unwrap().1;
        entry.finish(descriptor).unwrap();
    }
    let bytes = zip.finish().unwrap();
    assert!(Archive::read(&bytes[..]).unwrap().names().eq(["a", "b", "c.npy", "c"]));
    assert_eq!(read_all(&bytes).unwrap(), [1, 2, 3, 4].map(Array::scalar));
}
