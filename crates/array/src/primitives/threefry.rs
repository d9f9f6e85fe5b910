//! The Threefry-2x32 block cipher with 20 rounds, from which random numbers are made.

use tanjit_core::{ArrayType, ensure, operands};
use tanjit_expr::PrimExpr;
use tanjit_math::{DType, Scalar};

use crate::Array;
use crate::define::{DTypes, Defined, Definition, elementwise_shape};

/// The key, the counter and the result each have their first word in the high half of a u64.
pub static THREEFRY: Defined = Defined::new(|| {
    Definition::binary("threefry", "Random bits from a key and a counter.", DTypes::INT)
        .types(|_, xs| {
            let [key, counter] = operands(xs)?;
            let are_wide = [key.dtype(), counter.dtype()] == [DType::U64; 2];
            ensure!(are_wide, Type, "expected a key and a counter of type u64");
            Ok(ArrayType::new(DType::U64, elementwise_shape(xs)?))
        })
        .scalar(|_, x| Scalar::from(encrypt::<u32>(&x[0].to(), &x[1].to())))
        .expression(|_, x, _| Ok(encrypt::<PrimExpr>(&x[0], &x[1])))
        .stablehlo_as("its rounds", |_, x| Ok(encrypt::<Array>(&x[0], &x[1])))
        .cases(|op| {
            let keys = [0, u64::MAX, 0x1319_8a2e_0370_7344];
            let counters = [0, u64::MAX, 0x243f_6a88_85a3_08d3];
            let known = [0x6b20_0159_99ba_4efe_u64, 0x1cb9_96fc_bb00_2be7, 0xc492_3a9c_483d_f7a0];
            [op.case(()).on([keys, counters]).gives(known)]
        })
});

/// A u32, or what stands for one in a kernel or in a graph.
pub(crate) trait Word: Sized {
    /// Two of them, as a u64.
    type Pair;

    fn halves(pair: &Self::Pair) -> [Self; 2];
    fn pair(halves: &[Self; 2]) -> Self::Pair;
    fn constant(value: u32) -> Self;
    fn plus(&self, other: &Self) -> Self;
    fn xor(&self, other: &Self) -> Self;
    fn rotate(&self, by: u32) -> Self;
}

impl Word for u32 {
    type Pair = u64;

    fn halves(pair: &u64) -> [Self; 2] {
        [(pair >> 32) as u32, *pair as u32]
    }

    fn pair(&[high, low]: &[Self; 2]) -> u64 {
        u64::from(high) << 32 | u64::from(low)
    }

    fn constant(value: u32) -> Self {
        value
    }

    fn plus(&self, other: &Self) -> Self {
        self.wrapping_add(*other)
    }

    fn xor(&self, other: &Self) -> Self {
        self ^ other
    }

    fn rotate(&self, by: u32) -> Self {
        self.rotate_left(by)
    }
}

macro_rules! symbolic_words {
    ($($word:ty: $convert:ident),*) => {$(
        impl Word for $word {
            type Pair = Self;

            fn halves(pair: &Self) -> [Self; 2] {
                [(pair >> 32).$convert(DType::U32), pair.$convert(DType::U32)]
            }

            fn pair([high, low]: &[Self; 2]) -> Self {
                high.$convert(DType::U64) << 32 | low.$convert(DType::U64)
            }

            fn constant(value: u32) -> Self {
                Scalar::from(value).into()
            }

            fn plus(&self, other: &Self) -> Self {
                self + other
            }

            fn xor(&self, other: &Self) -> Self {
                self ^ other
            }

            fn rotate(&self, by: u32) -> Self {
                self << i64::from(by) | self >> i64::from(32 - by)
            }
        }
    )*};
}

symbolic_words!(PrimExpr: cast, Array: astype);

fn encrypt<W: Word>(key: &W::Pair, counter: &W::Pair) -> W::Pair {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let [first, second] = W::halves(key);
    let keys = [&first, &second, &first.xor(&second).xor(&W::constant(0x1BD1_1BDA))];
    let [a, b] = W::halves(counter);
    let (mut a, mut b) = (a.plus(keys[0]), b.plus(keys[1]));
    for group in 1..=5 {
        for by in ROTATIONS[(group - 1) % 2] {
            a = a.plus(&b);
            b = b.rotate(by).xor(&a);
        }
        a = a.plus(keys[group % 3]);
        b = b.plus(&keys[(group + 1) % 3].plus(&W::constant(group as u32)));
    }
    W::pair(&[a, b])
}
