//! `einsum` and the other products of tensors.

use tanjit_array::{Array, dot, einsum, outer, tensordot};
use tanjit_core::{Type, trace};

use crate::common::{everywhere, fails, near, same, sample};

/// Explicit subscripts without an ellipsis, summed term by term.
fn by_definition(subscripts: &str, operands: &[Array]) -> Array {
    let (inputs, output) = subscripts.split_once("->").unwrap();
    let terms = || inputs.split(',').zip(operands);
    let mut letters: Vec<char> = inputs.chars().filter(|&c| c != ',').collect();
    letters.sort_unstable();
    letters.dedup();
    let extent = |letter| terms().filter_map(|(term, x)| Some(x.shape()[term.find(letter)?])).max();
    let extents = |of: &[char]| Vec::from_iter(of.iter().flat_map(|&letter| extent(letter)));
    let pick = |term: &str, all: &[usize]| {
        Vec::from_iter(term.chars().map(|letter| all[letters.binary_search(&letter).unwrap()]))
    };
    let mut products = Vec::new();
    Array::from_fn(&extents(&letters), |all| {
        let factor = |(term, x): (&str, &Array)| {
            let index = Vec::from_iter(pick(term, all).iter().zip(x.shape()).map(|(i, n)| i % n));
            x.element(&index).to_f64()
        };
        products.push((pick(output, all), terms().map(factor).product::<f64>()));
        false
    });
    Array::from_fn(&extents(&Vec::from_iter(output.chars())), |index| {
        products.iter().filter(|(at, _)| at == index).map(|(_, product)| product).sum::<f64>()
    })
}

#[test]
fn einsum_matches_its_definition() {
    let cases: [(&str, &[&[usize]]); 8] = [
        ("ij,jk->ki", &[&[2, 3], &[3, 4]]),
        ("iji->j", &[&[3, 2, 3]]),
        ("iii->i", &[&[3, 3, 3]]),
        ("bij,bjk,bk->ib", &[&[2, 3, 4], &[1, 4, 5], &[2, 5]]),
        ("i,i,i->", &[&[4], &[4], &[4]]),
        ("ab,cd,->db", &[&[2, 3], &[4, 5], &[]]),
        ("ij,ij->j", &[&[1, 3], &[4, 3]]),
        ("ab,bc,cd,de,ef,fg,gh,hi,ij,ja->", &[&[2, 2][..]; 10]),
    ];
    everywhere(|| {
        for (subscripts, shapes) in cases {
            let operands = Vec::from_iter(shapes.iter().map(|shape| sample(shape)));
            near(einsum(subscripts, &operands), by_definition(subscripts, &operands));
        }
    });
}

#[test]
fn ellipses_and_implicit_results() {
    everywhere(|| {
        let (a, b) = (sample(&[5, 1, 2, 3]), sample(&[4, 3, 2]));
        near(einsum("...ij, ...jk", [&a, &b]), a.matmul(&b));
        near(einsum("i...j->j...", [&b]), b.sum_over(0).t());
        near(einsum("cba", [&b]), b.t());
    });
}

#[test]
fn the_order_of_products_keeps_intermediates_small() {
    let operands = [&[100, 2][..], &[2, 100], &[100, 3], &[3, 100], &[100]].map(sample);
    let types: Vec<Type> = operands.iter().map(|x| x.ty().clone().into()).collect();
    let chain = trace("test", &types, |xs| {
        let operands = xs.iter().cloned().map(Array::from_value);
        Ok([einsum("ab,bc,cd,de,e->a", operands).into_value()].into_iter().collect())
    });
    let graph = chain.unwrap().graph;
    let results = graph.equations().iter().map(|equation| graph.var_type(equation.outputs()[0]));
    assert_eq!(results.map(|ty| ty.array().unwrap().size()).max(), Some(100));
}

#[test]
fn bad_subscripts_are_explained() {
    let x = sample(&[2, 3]);
    fails(&["expected 2 operands, found 1"], || einsum("ij,jk", [&x]));
    fails(&["`ijk`", "f64[2,3]"], || einsum("ijk", [&x]));
    fails(&["`j` is both 3 and 2"], || einsum("ij,jk", [&x, &x]));
    fails(&["found `é`"], || einsum("ié", [&x]));
    fails(&["after `->`"], || einsum("ij->k", [&x]));
    fails(&["after `->`"], || einsum("ij->ii", [&x]));
}

#[test]
fn dot_tensordot_and_outer() {
    everywhere(|| {
        let (a, b) = (sample(&[2, 3]), sample(&[4, 3, 2]));
        near(dot(&a, &b), by_definition("ij,kjl->ikl", &[a.clone(), b.clone()]));
        near(tensordot(&a, &b, &[0, 1], &[-1, 1]), by_definition("ij,kji->k", &[a, b]));
        same(outer([1, 2], [3, 4]), [[3, 4], [6, 8]]);
    });
}
