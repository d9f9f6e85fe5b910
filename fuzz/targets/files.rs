//! `.npy`, `.npz` and safetensors: an array that can be read is written and read back unchanged.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tanjit::files::{Archive, Bundle, Format};
use tanjit::{Array, npy};

fuzz_target!(|bytes: &[u8]| {
    drop(npy::read(bytes));
    let Ok(archive) = Archive::read(bytes) else { return };
    for name in archive.names() {
        let Ok(array) = archive.array(name) else { continue };
        for format in [Format::Npz, Format::Safetensors] {
            let mut file = Vec::new();
            if Bundle::new().insert(name, &array).unwrap().write(&mut file, format).is_ok() {
                assert_same(&Archive::read(&file[..]).unwrap().array(name).unwrap(), &array);
            }
        }
    }
});

/// Widening may change the payload of a NaN.
fn assert_same(a: &Array, b: &Array) {
    assert_eq!(a.ty(), b.ty());
    assert!(a.scalars().zip(b.scalars()).all(|(a, b)| a == b || a.is_nan() && b.is_nan()));
}
