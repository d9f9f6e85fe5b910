//! Nothing overflows the stack.

use tanjit_expr::*;

use crate::common::*;

#[test]
fn a_chain_a_million_deep_is_mutated_compared_hashed_printed_and_dropped() {
    const DEPTH: usize = 1_000_000;
    let chain = |leaf| (0..DEPTH).fold(index(leaf), |x, _| !x);
    let (mut ones, twos) = (chain(1), chain(2));
    assert_eq!(ones.height() as usize, DEPTH);
    assert!(ones != twos);
    assert_eq!(replace(1, index(2)).apply(&mut ones, InplaceMode::Disallow), Ok(true));
    assert!(ones == twos && hash_of(&ones) == hash_of(&twos));
    assert_eq!(replace(2, index(3)).apply(&mut ones, InplaceMode::Allow), Ok(true));
    assert!(ones.to_string() == "~".repeat(DEPTH) + "3");
}

#[test]
fn deep_expressions_and_statements_go_through_the_passes_and_the_evaluator() {
    const DEPTH: usize = 20_000;
    let build = |[i, v]: &[Var; 2]| {
        let sum = (0..DEPTH).fold(i.expr(), |sum, _| PrimExpr::let_in(v, sum, v + 1));
        let nest = (0..DEPTH).fold(Stmt::return_value(sum.cast(DType::U64)), |inner, _| {
            Stmt::branch(PrimExpr::bool(true), inner, None)
        });
        Stmt::for_loop(i, 5, 6, ForKind::Serial, nest)
    };
    let vars = index_vars(["i", "v"]);
    let (stmt, twin) = (build(&vars), build(&vars));
    assert!(stmt == twin && hash_of(&stmt) == hash_of(&twin));
    assert_eq!(stmt.to_string().lines().count(), 2 * DEPTH + 3);
    for result in [passes::simplify(&stmt), Ok(stmt)] {
        assert_eq!(Evaluator::default().run(&result.unwrap()), Ok(Some(DEPTH as u64 + 5)));
    }
}

#[test]
fn tuples_nest_as_deep_and_share_as_much() {
    let nest = |leaf| (0..50_000).fold(Expr::from(index(leaf)), |x, _| Expr::tuple([x.clone(), x]));
    assert!(replace(1, index(2)).rewrite(&nest(1)).unwrap() == nest(2));
}
