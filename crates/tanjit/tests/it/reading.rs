//! Reading an array as Rust numbers.

use tanjit::{Array, Complex32, Complex64, ErrorKind};

use crate::support::assert_fails;

#[test]
fn a_float_is_rounded_and_an_exact_value_converts() {
    assert_eq!(Array::from([0.1, f64::NEG_INFINITY]).to_vec::<f32>(), [0.1, f32::NEG_INFINITY]);
    assert!(Array::from(f64::NAN).item::<f32>().is_nan());
    assert_eq!(Array::from([-0.0, 255.0]).to_vec::<u8>(), [0, 255]);
    assert_eq!(Array::from([0, 1]).to_vec::<bool>(), [false, true]);
    assert_eq!(Array::from(u64::MAX).item::<f32>(), 2f32.powi(64));
    assert_eq!(Array::from(i64::MIN as f64).item::<i64>(), i64::MIN);
    assert_eq!(Array::from(Complex64::new(2.0, 0.0)).item::<f64>(), 2.0);
    assert_eq!(Array::from(Complex64::new(0.1, 0.2)).item::<Complex32>(), Complex32::new(0.1, 0.2));
}

#[test]
fn nothing_else_is_lost() {
    let lost = |words: &[&str], read: &dyn Fn()| assert_fails(ErrorKind::Value, words, read);
    let z = Array::from(Complex64::new(1.0, 1e300));
    lost(&["item", "c128", "real()"], &|| _ = z.item::<f64>());
    lost(&["to_vec", "real()"], &|| _ = z.to_vec::<i32>());
    lost(&["c64"], &|| _ = z.item::<Complex32>());
    lost(&["f32", "astype"], &|| _ = Array::from(1e300).item::<f32>());
    lost(&["u8", "300"], &|| _ = Array::from([1, 300]).to_vec::<u8>());
    lost(&["u64", "-1"], &|| _ = Array::from(-1).item::<u64>());
    lost(&["bool"], &|| _ = Array::from(2).item::<bool>());
    for x in [2.5, 2f64.powi(63), f64::INFINITY, f64::NAN] {
        lost(&["i64"], &|| _ = Array::from(x).item::<i64>());
    }
}
