//! `.npy` files as NumPy writes them, and as they get damaged.

use tanjit::files::Archive;
use tanjit::{Array, DType, npy};

fn file(version: u8, header: &str, elements: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), elements].concat()
}

fn header(descr: &str, fortran: &str, shape: &str) -> String {
    format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n")
}

fn written(array: &Array) -> Vec<u8> {
    let mut bytes = Vec::new();
    npy::write(&mut bytes, array).unwrap();
    bytes
}

#[test]
fn a_file_has_the_bytes_that_numpy_gives_it() {
    let padded = format!("{:117}\n", header("'<i2'", "False", "(2,)").trim_end());
    assert_eq!(written(&Array::from([1i16, -2])), file(1, &padded, &[1, 0, 0xFE, 0xFF]));
}

#[test]
fn every_dtype_and_shape_reads_back() {
    for name in
        ["bool", "i4", "i8", "u16", "i32", "u64", "f16", "bf16", "f32", "f64", "c64", "c128"]
    {
        let dtype: DType = name.parse().unwrap();
        for shape in [&[][..], &[0], &[3], &[2, 0, 2], &[2, 1, 3]] {
            let numbers = Array::from_fn(shape, |index| index.iter().sum::<usize>() as f64 + 1.5);
            let array = numbers.astype(dtype);
            let read = npy::read(&written(&array)[..]).unwrap();
            assert_eq!(read, array.astype(npy::stored_dtype(dtype)));
            assert_eq!(read.astype(dtype), array);
        }
    }
}

#[test]
fn versions_byte_orders_and_axis_orders_give_the_same_array() {
    let expected = Array::from([[[1u16, 2, 3]], [[4, 5, 6]]]);
    let by_rows = [1u16, 2, 3, 4, 5, 6];
    let by_columns = [1u16, 4, 2, 5, 3, 6];
    let python_2 = "{\"shape\":(2L,1L,3L),\"fortran_order\":False,\"descr\":\"<u2\"}".to_owned();
    let files = [
        (2, header("'<u2'", "False", "(2, 1, 3)"), by_rows.map(u16::to_le_bytes)),
        (3, header("'>u2'", "True", "(2, 1, 3)"), by_columns.map(u16::to_be_bytes)),
        (1, python_2, by_rows.map(u16::to_le_bytes)),
    ];
    for (version, header, elements) in files {
        assert_eq!(
            npy::read(&file(version, &header, elements.as_flattened())[..]).unwrap(),
            expected
        );
    }
    let parts = [1f32, 2.0].map(f32::to_be_bytes);
    let complex = npy::read(&file(1, &header("'>c8'", "False", "()"), parts.as_flattened())[..]);
    assert_eq!(complex.unwrap().to_string(), "(1+2j)");
}

#[test]
fn what_is_not_an_array_of_numbers_is_named() {
    let with = |descr, shape: &str| file(1, &header(descr, "False", shape), &[0; 8]);
    let cases = [
        (with("'|O'", "(1,)"), "pickled objects"),
        (with("[('a', '<f4')]", "(1,)"), "structured array"),
        (with("'<U2'", "(1,)"), "strings"),
        (with("'<f4'", "(-1,)"), "no valid `shape`"),
        (with("'<f4'", "(3,)"), "expected 12 bytes of f32[3], found 8"),
        (with("'<f4'", "(99999999999, 99999999999)"), "too large"),
        (with("'<f4'", &format!("({})", "1,".repeat(65))), "at most 64 axes"),
        (file(9, "", &[]), "found 9.0"),
        (file(1, &header("'|u1'", "False", "()").replace('\n', "\r"), b"\n7"), "line ends"),
        (b"PK\x03\x04".into(), "zip archive"),
        (Vec::new(), "empty file"),
    ];
    for (bytes, cause) in cases {
        let error = npy::read(&bytes[..]).unwrap_err();
        assert!(error.message().contains(cause), "{cause}: {error}");
    }
    let whole = written(&Array::from([1.0, 2.0]));
    for length in 1..whole.len() {
        assert!(
            npy::read(&whole[..length]).unwrap_err().message().contains("truncated"),
            "{length}"
        );
    }
}

#[test]
fn a_header_has_at_most_a_mebibyte() {
    let read = |length: usize| {
        let header = header("'|u1'", "False", "()");
        npy::read(&file(2, &(" ".repeat(length - header.len()) + &header), &[7])[..])
    };
    assert_eq!(read(1 << 20).unwrap(), Array::scalar(7u8));
    assert!(read((1 << 20) + 1).unwrap_err().message().contains("limit of 1048576 bytes"));
}

#[test]
fn the_bytes_of_one_small_dtype_are_not_read_as_another() {
    let read = |descr, bytes: &[u8], dtype: &str| {
        let like = Array::from([0]).astype(dtype.parse::<DType>().unwrap());
        let file = file(1, &header(descr, "False", "(1,)"), bytes);
        Archive::read(&file[..])?.tree("", like).map(|x| x.item::<f64>())
    };
    assert_eq!(read("'<f1'", &[0x42], "f8E5M2"), Ok(3.0));
    assert_eq!(read("'<V1'", &[0x44], "f8E4M3FN"), Ok(3.0));
    assert_eq!(read("'<V2'", &[0x40, 0x40], "bf16"), Ok(3.0));
    assert_eq!(read("'<V1'", &[0x0D], "i4"), Ok(-3.0));
    assert_eq!(read("'<V1'", &[0xFD], "i4"), Ok(-3.0));
    let refused: [(_, &[u8], _, _); 7] = [
        ("'<f1'", &[0x42], "f8E4M3FN", "found f8E5M2[1]"),
        ("'<f1'", &[0x42], "f8E5M2FNUZ", "found f8E5M2[1]"),
        ("'<f1'", &[0x02], "i4", "found f8E5M2[1]"),
        ("'<V1'", &[0x44], "f8E5M2", "another dtype"),
        ("'<V1'", &[0x44], "f4E2M1FN", "wider dtype"),
        ("'<V1'", &[0x44], "u4", "wider dtype"),
        ("'<V4'", &[0; 4], "pxr24", "another dtype"),
    ];
    for (descr, bytes, dtype, cause) in refused {
        let error = read(descr, bytes, dtype).unwrap_err();
        assert!(error.message().contains(cause), "{dtype}: {error}");
    }
    let named = npy::read(&file(1, &header("'<f1'", "False", "()"), &[0x42])[..]).unwrap();
    assert_eq!(named, Array::from(3).astype("f8E5M2".parse::<DType>().unwrap()));
}
