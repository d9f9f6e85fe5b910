//! The order of keys, by what defines a stable one.

use bytemuck::cast_slice;
use tanjit_dense::argsort;

use crate::{Random, run};

#[test]
fn an_order_has_the_least_keys_and_keeps_ties_as_they_were() {
    let random = &mut Random(4);
    for (length, wide) in
        [1usize, 2, 20, 21, 33, 500].into_iter().flat_map(|n| [(n, false), (n, true)])
    {
        let (least, most) =
            if wide { (i64::MIN, i64::MAX) } else { (i32::MIN.into(), i32::MAX.into()) };
        // Random, extreme, equal, descending, and rising and falling keys.
        let keys = Vec::from_iter((0..5 * length).map(|k| match k / length {
            0 => (random.uniform() * most as f64) as i64,
            1 => [least, -1, 0, most][random.bits() as usize % 4],
            2 => -7,
            3 => -(k as i64) / 2,
            _ => (k % length).min(length - k % length) as i64,
        }));
        let narrow = Vec::from_iter(keys.iter().map(|&key| key as i32));
        let input = if wide { cast_slice(&keys) } else { cast_slice(&narrow) };
        for count in [1, length.div_ceil(2), length] {
            let found = run(&*argsort(wide, length, count), 5, &[input], &[5 * count * 8]);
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
