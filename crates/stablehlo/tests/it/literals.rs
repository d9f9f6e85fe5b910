//! Every form of a dense literal.

use tanjit_math::{DType, FloatFormat, Scalar};
use tanjit_stablehlo::{Dense, parse};

fn dense(literal: &str) -> Dense {
    let text = format!(
        "func.func @f() {{\n%0 = stablehlo.constant {literal}\nreturn }}
        {{-# dialect_resources: {{ builtin: {{ a: \"0x0400000007\", b: \"0x040000000100FFFF\" }} }} #-}}"
    );
    let module = parse(&text).unwrap();
    module.functions[0].body.operations[0].attributes.get::<&Dense>("value").unwrap().clone()
}

#[test]
fn elements_have_their_values() {
    let cases: [(&str, &[f64]); 14] = [
        ("dense<[[1, -2], [3, 4]]> : tensor<2x2xi32>", &[1.0, -2.0, 3.0, 4.0]),
        ("dense<2.5e-1> : tensor<2xbf16>", &[0.25, 0.25]),
        ("dense<[0xFF800000, 3, 1.]> : tensor<3xf32>", &[f64::NEG_INFINITY, 3.0, 1.0]),
        ("dense<\"0x0000803F000000C0\"> : tensor<2xf32>", &[1.0, -2.0]),
        ("dense<\"0x0000803F\"> : tensor<2xf32>", &[1.0, 1.0]),
        ("dense<[255, -128]> : tensor<2xi8>", &[-1.0, -128.0]),
        ("dense<\"0x0F08\"> : tensor<2xi4>", &[-1.0, -8.0]),
        ("dense<[0x7E, 0.1]> : tensor<2xf8E4M3FN>", &[448.0, 0.1015625]),
        ("dense<[true, false]> : tensor<2xi1>", &[1.0, 0.0]),
        ("dense<\"0x010001\"> : tensor<3xi1>", &[1.0, 0.0, 1.0]),
        ("dense<\"0x0501\"> : tensor<9xi1>", &[1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]),
        ("dense<> : tensor<2x0xf32>", &[]),
        ("dense<[[], []]> : tensor<2x0xf32>", &[]),
        ("dense_resource<b> : tensor<2xi16>", &[1.0, -1.0]),
    ];
    for (literal, expected) in cases {
        assert_eq!(
            dense(literal).iter().map(Scalar::to_f64).collect::<Vec<_>>(),
            expected,
            "{literal}"
        );
    }
    let complex = dense("dense<(1.5, 0xC0000000)> : tensor<complex<f32>>").iter().next().unwrap();
    assert_eq!((complex.to_complex().re, complex.to_complex().im), (1.5, -2.0));
}

#[test]
fn a_huge_splat_takes_no_memory() {
    assert_eq!(dense("dense<1.0> : tensor<1000000x1000000xf32>").iter().len(), 1_000_000_000_000);
}

#[test]
fn printed_elements_read_back_with_the_same_bits() {
    let dtypes = [
        DType::F16,
        DType::BF16,
        DType::F32,
        DType::F64,
        FloatFormat::F8E8M0FNU.into(),
        FloatFormat::F8E4M3FNUZ.into(),
    ];
    let mut bits = 1u128;
    for dtype in
        dtypes.into_iter().chain([DType::C64, DType::C128, DType::U64, DType::I4, DType::BOOL])
    {
        for count in [1, 100, 300] {
            let mut bytes = vec![0; count * dtype.size()];
            for element in bytes.chunks_mut(dtype.size()) {
                bits = bits.wrapping_mul(0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645).rotate_left(61);
                Scalar::from_bits(dtype, bits).write(element);
            }
            let original = Dense::from_bytes(dtype, &[count], bytes);
            assert!(dense(&original.to_string()).iter().eq(original.iter()), "{original}");
        }
    }
}
