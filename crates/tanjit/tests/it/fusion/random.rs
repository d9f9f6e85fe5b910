//! Random programs over arrays that are large enough for threads.

use tanjit::prelude::*;

use super::{compiled, samples};

/// One step of a random program over integers, whose arithmetic is exact in any order.
fn random_step(choice: u64, x: &Array, y: &Array) -> Array {
    let (rank, pick) = (x.ndim() as u64, choice / 16);
    let axis = (pick % rank) as isize;
    match choice % 16 {
        0 => x * y + 1,
        1 => (x * 3).at((Array::arange(x.shape()[0], DType::I32) * 7 + y.max()) % x.shape()[0]),
        2 => x - y.sum_over(keep(axis)),
        3 => x ^ y.max_over(keep(axis)),
        4 => x + y.sum_over(keep(&[0, -1][..rank.min(2) as usize])),
        5 => x * 3 + y.sum(),
        6 => x + y.flip(axis),
        7 => x - y.roll(pick as isize % 5, axis),
        8 => x + y.t().reshape(x.shape()),
        9 => x.update(1..).add(y.at(..-1)),
        10 => x.update(y.flatten().at(..5).abs() % x.shape()[0]).max(y.at(-1)),
        11 => x + y.cumsum(axis).astype(x.dtype()),
        12 => {
            fori_loop(
                0,
                3,
                |_, (a, b): (Array, Array)| (&b * 5, a + b.min_over(keep(axis))),
                (x, y),
            )
            .1
        }
        13 => cond((y.sum() & 1).equal(0), || x.update(0).set(7), || x - y),
        14 => scan(|total: Array, row: Array| (&total + &row, total * row), y.at(0), x).1,
        _ => where_(x.lt(y), x.argmax_over(keep(axis)).astype(x.dtype()), y),
    }
    .astype(x.dtype())
}

#[test]
fn random_programs_over_large_arrays_keep_their_values() {
    const SHAPES: [&[usize]; 8] = [
        &[70_001],
        &[260, 260],
        &[9000, 3],
        &[3, 9001],
        &[2, 70, 131],
        &[1500, 2, 2],
        &[700, 5, 9],
        &[6, 4],
    ];
    let seeds = std::env::var("TANJIT_SEEDS").map_or(32, |count| count.parse().unwrap());
    let mut parallel = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let program = |inputs: &[Array]| {
            let (mut state, mut made) = (seed as u64, inputs.to_vec());
            for _ in 0..8 {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let recent =
                    |bits: u64| &made[made.len() - 1 - (bits as usize % 3).min(made.len() - 1)];
                made.push(random_step(state >> 40, recent(state >> 20), recent(state >> 30)));
            }
            vec![made[4].clone(), made[9].clone()]
        };
        let shape = SHAPES[seed % SHAPES.len()];
        let inputs =
            samples(&[shape, shape]).iter().map(|x| (x * 1e6).astype(DType::I32)).collect();
        parallel += compiled(program, inputs).parallel_kernels;
    }
    assert!(parallel > 0, "no program was large enough for threads");
}
