//! The order of keys, by what defines a stable one.

use bytemuck::cast_slice;
use tanjit_dense::{Sorted, argsort, sort};

use crate::{Random, run};

#[test]
fn an_order_has_the_least_keys_and_keeps_ties_as_they_were() {
    let random = &mut Random(4);
    for (length, wide) in
        [1usize, 2, 20, 21, 33, 500, 1300].into_iter().flat_map(|n| [(n, false), (n, true)])
    {
        let (least, most) =
            if wide { (i64::MIN, i64::MAX) } else { (i32::MIN.into(), i32::MAX.into()) };
        // Random, extreme, equal, descending, nearly equal, and rising and falling keys.
        let keys = Vec::from_iter((0..6 * length).map(|k| match k / length {
            0 => (random.uniform() * most as f64) as i64,
            1 => [least, -1, 0, most][random.bits() as usize % 4],
            2 => -7,
            3 => -(k as i64) / 2,
            4 => [least, most - 99][k % 2] + i64::from(random.bits() % 99),
            _ => (k % length).min(length - k % length) as i64,
        }));
        let narrow = Vec::from_iter(keys.iter().map(|&key| key as i32));
        let input = if wide { cast_slice(&keys) } else { cast_slice(&narrow) };
        for count in [1, length.min(5), length.div_ceil(2), length] {
            let found = run(&*argsort(wide, length, count), 6, &[input], &[6 * count * 8]);
            for (keys, order) in keys.chunks(length).zip(found[0].elements::<i64>().chunks(count)) {
                let ranked = Vec::from_iter(order.iter().map(|&k| (keys[k as usize], k)));
                assert!(ranked.is_sorted_by(|a, b| a < b), "{count} of {keys:?}");
                let up_to_last =
                    keys.iter().copied().zip(0..).filter(|&key| key <= ranked[count - 1]);
                assert_eq!(up_to_last.count(), count, "{count} of {keys:?}");
            }
        }
    }
}

#[test]
fn floats_keep_their_bits_and_ties_their_order() {
    let random = &mut Random(5);
    let special = [0.0, -0.0, f32::NAN, -f32::NAN, f32::from_bits(u32::MAX), f32::INFINITY, -1e-45];
    for length in [1, 17, 300, 70_001] {
        let mut draw = |_| {
            special.get(random.bits() as usize % 30).copied().unwrap_or(random.uniform() as f32)
        };
        let row = Vec::from_iter((0..length).map(&mut draw));
        let mut expected = row.clone();
        expected.sort_by(|a, b| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
        let expected: &[u32] = cast_slice(&expected);
        let rows = Sorted { float: true, wide: false, length, ranks: None };
        let found = run(&*sort(rows), 1, &[cast_slice(&row)], &[4 * length]);
        assert!(found[0].elements::<u32>() == expected, "{length} floats");

        let ranks = [i64::MAX, length as i64 * 9 / 20, -5, length as i64 / 5];
        let routine = sort(Sorted { ranks: Some(4), ..rows });
        let found = run(&*routine, 1, &[cast_slice(&row), cast_slice(&ranks)], &[16]);
        let at = |rank: i64| expected[rank.clamp(0, length as i64 - 1) as usize];
        assert_eq!(found[0].elements::<u32>(), ranks.map(at), "{length} floats");
    }
}
