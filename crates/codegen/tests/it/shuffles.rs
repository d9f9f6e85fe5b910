//! Shuffles: the patterns that have instructions of their own, and random ones.

use tanjit_expr::{DType, PrimExpr, Scalar};

use crate::harness::*;

const DTYPES: [DType; 6] = [DType::F32, DType::F64, DType::I32, DType::U64, DType::I8, DType::BOOL];

#[test]
fn common_patterns() {
    for dtype in DTYPES {
        for n in [2, 3, 4, 8, 13, 16, 32] {
            let patterns: [(&str, Vec<usize>); 12] = [
                ("the low half", (0..n / 2).collect()),
                ("the high half", (n / 2..n).collect()),
                ("both", (0..2 * n).collect()),
                ("the even lanes", (0..n).map(|k| 2 * k).collect()),
                ("the odd lanes", (0..n).map(|k| 2 * k + 1).collect()),
                ("an interleaving", (0..2 * n).map(|k| k / 2 + k % 2 * n).collect()),
                ("a reversal", (0..n).rev().collect()),
                ("a rotation", (1..=n).collect()),
                ("a blend", (0..n).map(|k| k + usize::from(k % 3 == 0) * n).collect()),
                ("swapped neighbours", (0..n).map(|k| k ^ 1).collect()),
                ("the last lane everywhere", vec![n - 1; n]),
                ("the first lane everywhere", vec![0; n]),
            ];
            let lanes = (0..n).map(|lane| ("one lane", vec![lane]));
            let mut program = Program::default();
            let input = program.array(&Random(1).scalars(dtype, 2 * n));
            let vectors = [0, n as i64].map(|first| input.load(run_of(first, n)));
            let body: Vec<_> = (patterns.into_iter().chain(lanes))
                .map(|(name, indices)| {
                    let name = format!("{name} of {dtype}x{n}");
                    program.observe(name, PrimExpr::shuffle(vectors.clone(), indices))
                })
                .collect();
            program.check(body);
        }
    }
}

#[test]
fn random_lanes_of_vectors_scalars_and_constants() {
    for seed in 0..60 {
        let mut random = Random(seed);
        let dtype = DTYPES[seed as usize % DTYPES.len()];
        let mut program = Program::default();
        let input = program.array(&random.scalars(dtype, 80));
        let body: Vec<_> = (0..12)
            .map(|_| {
                let vectors: Vec<_> = (0..=random.below(3))
                    .map(|_| {
                        let (first, lanes) = (random.below(16) as i64, random.pick(&LANES[..9]));
                        match random.below(6) {
                            0 => PrimExpr::literal(random.scalar(dtype)).broadcast(lanes),
                            1 => PrimExpr::literal(Scalar::one(dtype)),
                            2 => input.load(run_of(first, 1)).broadcast(lanes),
                            _ => input.load(run_of(first, lanes)),
                        }
                    })
                    .collect();
                let total = vectors.iter().map(PrimExpr::lanes).sum::<usize>();
                let (start, is_regular) = (random.below(total), random.below(3) == 0);
                let lanes = 0..random.pick(&LANES[..9]);
                let indices = lanes
                    .map(|k| if is_regular { (start + k) % total } else { random.below(total) });
                let shuffle = PrimExpr::shuffle(vectors, indices.collect::<Vec<_>>());
                program.observe(shuffle.to_string(), shuffle)
            })
            .collect();
        program.check(body);
    }
}

#[test]
fn runs_of_a_mask() {
    for dtype in [DType::F32, DType::I64] {
        let (mut program, mut body) = (Program::default(), Vec::new());
        let values = program.array(&Random(5).scalars(dtype, 64));
        for (lanes, first, count) in
            [(64, 32, 32), (16, 8, 8), (8, 4, 3), (4, 2, 2), (27, 16, 11), (16, 3, 4)]
        {
            let mask =
                PrimExpr::shuffle([values.load(run_of(0, lanes)).lt(0)], first..first + count);
            let name = format!("{count} lanes from {first} of a mask for {dtype}x{lanes}");
            body.push(program.observe(name.clone(), tanjit_expr::intrinsics::any(&mask)));
            body.push(program.observe(name, mask));
        }
        program.check(body);
    }
}
