//! Sums with an array that is mostly zero.

use tanjit::extend::Graph;
use tanjit::lax;
use tanjit::prelude::*;

use super::{positions, simplified, whole_numbers, whole_passes};
use crate::support::{count, sample};

const SHAPE: [usize; 2] = [200, 6];
const SIZE: usize = SHAPE[0] * SHAPE[1];

/// Checks the gradient of a scan whose steps read a table so, at a position.
#[track_caller]
fn assert_linear_gradient(read: impl Fn(&Array, &Array) -> Array + Sync) {
    let f = |x: &[Array]| {
        let total = |table: &Array| {
            let step = |sum: Array, (i, weight): (Array, Array)| {
                (sum + read(table, &i).sum() * weight, ())
            };
            scan(step, Array::scalar(0.0), (&x[1], &x[2])).0
        };
        vec![grad(total)(&x[0])]
    };
    let graph =
        simplified(f, &[whole_numbers(&SHAPE), positions(&[12], 200), whole_numbers(&[12])]);
    assert_eq!(whole_passes(&graph, SIZE), [""; 0], "{graph}");
}

#[test]
fn the_gradient_of_a_lookup() {
    assert_linear_gradient(|table, i| table.at(i));
    assert_linear_gradient(|table, i| table.at((i, i % 6)));
    assert_linear_gradient(|table, i| table.take(stack([i, i, &(i + 500)], 0), 0));
    assert_linear_gradient(|table, i| table.at(3) * i);
}

#[test]
fn several_lookups() {
    assert_linear_gradient(|table, i| {
        table.at(i) * table.at(i % 2) - table.at(0) + table.at(i).square()
    });
}

#[test]
fn lookups_through_views() {
    assert_linear_gradient(|table, i| table.reshape(&[6, 200]).at((1, i)));
    assert_linear_gradient(|table, i| table.t().at((.., i)));
    assert_linear_gradient(|table, i| {
        table.reshape(&[3, 100, 4]).swapaxes(0, 2).take(stack([i, i], 0), 1)
            * whole_numbers(&[4, 2, 3])
    });
}

#[test]
fn lookups_in_branches() {
    assert_linear_gradient(|table, i| {
        cond((i % 3).equal(0), || table.at(i) * 2, || table.at(0).zeros_like())
    });
    assert_linear_gradient(|table, i| {
        let nested = || cond(i.gt(90), || table.at(i), || table.at(i + 1).square());
        switch(i % 3, &[&|| table.at(i), &nested, &|| table.at(1)]) * table.at(i) + nested()
    });
}

#[test]
fn lookups_in_nested_loops() {
    let inner = |table: &Array, i: &Array| {
        fori_loop(0, 3, |k, sum: Array| sum * 2 + table.at(i + k), table.at(i))
    };
    assert_linear_gradient(inner);
    assert_linear_gradient(|table, i| {
        fori_loop(0, 2, |k, sum: Array| sum - inner(table, &(i + k)), table.at(0))
    });
}

#[test]
fn batched_lookups() {
    let total = |table: &Array, ids: &Array| {
        let step = |sum: Array, i: Array| {
            (cond((&i % 3).equal(0), || sum.clone(), || &sum + table.at(&i).square().sum()), ())
        };
        scan(step, Array::scalar(0.0), ids).0
    };
    let each = |(table, ids): &(Array, Array)| grad(|table: &Array| total(table, ids))(table);
    let f = |x: &[Array]| vec![vmap(each)(&(x[0].clone(), x[1].clone()))];
    let graph = simplified(f, &[whole_numbers(&[3, 200, 6]), positions(&[3, 12], 200)]);
    assert_eq!(whole_passes(&graph, 3 * SIZE), [""; 0], "{graph}");
}

#[test]
fn a_long_scan_moves_up_no_totals_of_a_large_table() {
    let slope = |table: &Array, ids: &Array| {
        let step = |table: &Array, sum: Array, i: Array| (sum + table.at(i) * 0.1, ());
        grad(|table: &Array| scan(|sum, i| step(table, sum, i), Array::scalar(0f32), ids).0)(table)
    };
    let (table, ids) = (Array::zeros(&[1000], DType::F32), Array::zeros(&[3000], DType::I32));
    let graph = simplified(|x| vec![slope(&x[0], &x[1])], &[table.clone(), ids.clone()]);
    assert_eq!(whole_passes(&graph, 1000), [""; 0], "{graph}");
    assert_eq!(slope(&table, &ids).at(0).item::<f32>(), 300.0);
}

/// The passes over a whole array in `graph`, except those in the second branch of a `cond`.
fn passes_unless_dirty(graph: &Graph) -> usize {
    let dirty = |graph: &Graph| -> usize {
        let loops = graph.equations().iter().flat_map(|equation| equation.primitive().graphs());
        let branches =
            loops.flat_map(Graph::equations).filter_map(|e| e.primitive().graphs().get(1));
        branches.map(|branch| count(branch, "add") + count(branch, "broadcast_in_dim")).sum()
    };
    whole_passes(graph, SIZE).iter().filter(|name| *name != "bitcast").count() - dirty(graph)
}

#[test]
fn a_total_that_starts_with_negative_zeros() {
    let add_row = |total: Array, i: &Array, row: &Array| {
        let zeros = total.zeros_like();
        total
            + lax::dynamic_update_slice(&zeros, &row.expand_dims(0), &[i.clone(), i.zeros_like()])
                .unwrap()
    };
    let scanned = |x: &[Array]| {
        // Each step shows the signs that it finds.
        let step = |total: Array, i: Array| (add_row(total.clone(), &i, &x[2]), total.at(&i + 1));
        let (total, seen) = scan(step, &x[0], &x[1]);
        vec![total, seen]
    };
    let repeated = |x: &[Array]| {
        let step = |k: Array, total: Array| add_row(total, &x[1].at(k), &x[2]);
        vec![fori_loop(0, x[1].ge(0).sum(), step, &x[0])]
    };
    let negative = Array::full(&SHAPE, -0.0);
    for start in [negative.clone(), whole_numbers(&SHAPE), whole_numbers(&SHAPE).abs()] {
        // A -0 survives for as long as each step adds -0 to it.
        for ids in [Array::from([4, 4, 4, 4]), Array::from([4, 4, 3, 4, 2]), Array::from([7])] {
            let inputs = [start.clone(), ids, negative.at(0).update(1).set(2.0)];
            assert_eq!(passes_unless_dirty(&simplified(scanned, &inputs)), 0);
            assert_eq!(passes_unless_dirty(&simplified(repeated, &inputs)), 0);
        }
    }
}

#[test]
fn the_gradient_of_updates_in_a_loop() {
    let f = |x: &[Array]| {
        let last = |history: &Array| {
            let step = |i: Array, history: Array| history.update(&i).set(-history.at(&i - 1));
            (fori_loop(1, 20, step, history) * &x[1]).sum()
        };
        vec![grad(last)(&x[0])]
    };
    let graph = simplified(f, &[whole_numbers(&SHAPE), whole_numbers(&SHAPE).flip(0)]);
    assert_eq!(passes_unless_dirty(&graph), 0, "{graph}");
}

#[test]
fn descent_on_the_rows_of_a_table() {
    let f = |x: &[Array]| {
        let step = |i: Array, table: Array| {
            &table - 0.1 * grad(|table: &Array| (table.at(&i) * table.at(&i % 3)).sum())(&table)
        };
        vec![fori_loop(0, 9, step, &x[0])]
    };
    let graph = simplified(f, &[whole_numbers(&SHAPE)]);
    let body = &graph.equations().last().unwrap().primitive().graphs()[0];
    assert_eq!(count(body, "switch"), 2, "{graph}");
}

#[test]
fn a_total_that_may_hold_negative_zeros_is_added_whole() {
    let f = |x: &[Array]| vec![&x[0] + x[0].zeros_like().update(&x[1]).set(-0.0)];
    let graph = simplified(f, &[Array::full(&SHAPE, -0.0), Array::scalar(3)]);
    assert_eq!(graph.equations().last().unwrap().primitive().name(), "add");
}

#[test]
fn only_finite_factors_keep_zeros() {
    for (factor, passes) in [(0.25, 0), (f64::INFINITY, 4)] {
        let f = |x: &[Array]| {
            let step =
                |i: Array, total: Array| &total - total.zeros_like().update(i).set(&x[0]) * factor;
            vec![fori_loop(0, 5, step, Array::zeros(&SHAPE, DType::F64))]
        };
        let found = whole_passes(&simplified(f, &[whole_numbers(&[6])]), SIZE).len();
        assert_eq!(found.min(1), passes.min(1));
    }
}

#[test]
fn pads_that_cover_most_of_an_array_stay_a_sum() {
    let f = |x: &[Array]| vec![grad(|x: &Array| (x.at(1..) - x.at(..-1)).square().sum())(&x[0])];
    assert_eq!(count(&simplified(f, &[whole_numbers(&SHAPE)]), "pad"), 2);
}

fn in_rows(rows: &Array, start: &Array) -> Array {
    let zeros = Array::zeros(&SHAPE, rows.dtype());
    lax::dynamic_update_slice(&zeros, rows, &[start.clone(), start.zeros_like()]).unwrap()
}

#[test]
fn overlapping_terms_round_as_they_are_written() {
    let f = |x: &[Array]| {
        let step = |i: Array, total: Array| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|k| in_rows(&(&x[0] / (k + 3)), &(&i + k % 3)));
            let repeated = total.zeros_like().update(stack([&i, &i], 0)).add(x[0].at(..2));
            total + ((&a + &b) + (&c - &d)) - (a + b + c) * 0.3 - repeated * 0.7
        };
        vec![fori_loop(0, 9, step, Array::full(&SHAPE, 0.1))]
    };
    let graph = simplified(f, &[sample(&[4, 6])]);
    assert_eq!(whole_passes(&graph, SIZE), [""; 0], "{graph}");
}

#[test]
fn a_sum_of_blocks_outside_a_loop() {
    let f = |x: &[Array]| {
        let blocks = (0..6).map(|k| in_rows(&x[0].at(k), &x[1].at(k)));
        vec![blocks.reduce(|sum, block| block + sum).unwrap()]
    };
    for values in [Array::full(&[6, 3, 6], -0.0), sample(&[6, 3, 6])] {
        for starts in [[4, 5, 4, 3, 4, 4], [0, 9, 9, 300, 1, 1]] {
            let graph = simplified(f, &[values.clone(), starts.into()]);
            let is_whole = |var| graph.var_type(var).array().unwrap().size() == SIZE;
            let sums = graph.equations().iter().filter(|e| e.primitive().name() == "add");
            assert_eq!(sums.filter(|sum| is_whole(sum.outputs()[0])).count(), 0, "{graph}");
        }
    }
}
