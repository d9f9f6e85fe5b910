//! What the mutator promises about identity, sharing, variables, types and containers.

use std::collections::{BTreeMap, HashMap};

use tanjit_expr::UnchangedOr::{Changed, Unchanged};
use tanjit_expr::*;

use crate::common::*;

#[test]
fn a_node_is_one_allocation() {
    let (x, [a]) = (Var::new("x", DType::F32).expr(), buffers(["a"]));
    let i = index(0);
    assert_eq!(allocations(|| &x + &x).0, 1);
    assert_eq!(allocations(|| intrinsics::fma(&x, &x, &x)).0, 1);
    assert_eq!(allocations(|| a.load([i.clone()])).0, 1);
    assert_eq!(allocations(|| Var::new("v", DType::F32)).0, 1);
}

#[test]
fn a_pass_that_changes_nothing_allocates_nothing() {
    let mut tree = (1..100).fold(index(0), |sum, k| sum.max(index(k) * 2));
    for mode in [InplaceMode::Disallow, InplaceMode::Allow] {
        let mut pass = replace(-1, index(0));
        assert_eq!(allocations(|| pass.apply(&mut tree, mode)), (0, Ok(false)));
    }
}

#[test]
fn only_the_path_to_a_change_is_copied() {
    let (left, right) = (index(1) * 2, index(3) - 4);
    let tree = (&left + 5).min(&right);
    let (count, result) = allocations(|| index(1) * 2);
    assert_eq!((count, &result), (3, &left));

    let mut pass = replace(5, index(6));
    let result = pass.rewrite(&tree).unwrap();
    assert_eq!(result, (&left + 6).min(&right));
    let min = result.as_binary().unwrap();
    assert!(min.b.same_as(&right) && min.a.as_binary().unwrap().a.same_as(&left));

    let unshared = (index(1) * 2 + 5).min(index(3) - 4);
    let mut pass = replace(5, index(6));
    assert_eq!(allocations(|| pass.mutate(&unshared)).0, 2);
}

#[test]
fn shared_nodes_are_visited_once_and_stay_shared() {
    let doubled = |leaf| (0..64).fold(index(leaf), |x, _| &x + &x);
    let mut visits = 0;
    let mut pass = literals(|_| {
        visits += 1;
        Ok(Changed(index(2)))
    });
    let result = pass.rewrite(&doubled(1)).unwrap();
    assert_eq!(visits, 1);
    let mut node = &result;
    while let Some(sum) = node.as_binary() {
        assert!(sum.a.same_as(&sum.b));
        node = &sum.a;
    }
    assert_eq!(result, doubled(2));
    assert!(result.to_string().len() < 1000);
    assert_eq!(Evaluator::default().eval(&doubled(1)).unwrap()[0].to_i64(), 0);
}

/// Numbers the literals in the order it meets them.
struct Number(MutatorState, i64);

impl ExprMutator for Number {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_int_imm(&mut self, _: &mut Node<'_, Scalar>) -> Mutated<PrimExpr> {
        self.1 += 1;
        Ok(Changed(index(self.1)))
    }

    fn mutate_max(&mut self, node: &mut Node<'_, Binary>) -> Mutated<PrimExpr> {
        self.isolated(|pass| pass.mutate_children(node))
    }
}

#[test]
fn a_pass_can_opt_out_of_sharing() {
    let x = index(0);
    let tree = &x + x.max(&x) + &x;
    let run = |state| Number(state, 0).rewrite(&tree).unwrap().to_string();
    assert_eq!(run(MutatorState::default()), "1 + max(2, 2) + 1");
    let (leaf, state) = (!&x, MutatorState::default().revisiting_leaves());
    let renumbered = Number(state, 0).rewrite(&(&leaf + &leaf + &x + &x)).unwrap();
    assert_eq!(renumbered.to_string(), "~1 + ~1 + 2 + 3");
    assert_eq!(run(MutatorState::default().without_sharing()), "1 + max(2, 3) + 4");
}

#[test]
fn flags_skip_subtrees_but_not_remapped_variables() {
    let [i] = index_vars(["i"]);
    let shared = &i + 7;
    let tree = (&shared + &shared) * (index(8) / 9);
    let mut pass = Number(MutatorState::only(Flags::DIVISION), 0);
    assert_eq!(pass.mutate(&tree), Ok(Unchanged));
    pass.set_var_remap(&i, index(3).into());
    assert_eq!(pass.rewrite(&tree).unwrap().to_string(), "(3 + 7 + (3 + 7)) * (8 / 9)");
}

#[test]
fn a_remapping_is_seen_by_nodes_visited_before_and_ends_with_its_scope() {
    let [i] = index_vars(["i"]);
    let shared = &i + 1;
    let tree = &shared * &shared;
    let mut pass = replace(-1, index(0));
    assert_eq!(pass.mutate(&tree), Ok(Unchanged));
    for value in [2, 3] {
        pass.scoped(|pass| {
            pass.set_var_remap(&i, index(value).into());
            assert_eq!(pass.var_remap(&i), Some(index(value).into()));
            assert_eq!(pass.rewrite(&tree).unwrap(), (index(value) + 1) * (index(value) + 1));
        });
    }
    assert_eq!((pass.var_remap(&i), pass.mutate(&tree)), (None, Ok(Unchanged)));
}

#[test]
fn a_remapping_is_seen_by_a_node_that_met_the_variable_in_isolation() {
    let [i] = index_vars(["i"]);
    let shared = i.expr().max(&i);
    let (tree, mut pass) = (&shared * &shared, Number(MutatorState::default(), 0));
    assert_eq!(pass.mutate(&tree), Ok(Unchanged));
    pass.set_var_remap(&i, index(3).into());
    assert_eq!(pass.rewrite(&tree).unwrap().to_string(), "max(3, 3) * max(3, 3)");
}

#[test]
fn a_variable_has_its_type_visited_unless_it_is_remapped() {
    let t = Var::new("t", Type::tensor(DType::F32, [index(4)]));
    let pair = Expr::tuple([t.clone().into(), t.clone().into()]);
    let result = replace(4, index(8)).rewrite(&pair).unwrap();
    let fields: Vec<_> = result.children().collect();
    assert!(fields[0].same_as(fields[1]) && fields[0].as_var() != Some(&t));
    assert_eq!(fields[0].ty().to_string(), "f32[8]");

    let mut pass = literals(|_| panic!("the type was visited"));
    pass.set_var_remap(&t, Expr::string("s"));
    assert_eq!(pass.rewrite(&pair).unwrap().to_string(), "(\"s\", \"s\")");
}

#[test]
fn a_let_whose_value_changes_type_rebinds_its_variable() {
    let [v] = index_vars(["v"]);
    let shared = &v * 2;
    // `v` is free too, and `shared` stands on both sides of the binding.
    let tree = &shared + PrimExpr::let_in(&v, 7, &shared) + &shared;
    for mode in [InplaceMode::Disallow, InplaceMode::Allow] {
        let mut result = tree.clone();
        replace(7, PrimExpr::ramp(0, 1, 2)).apply(&mut result, mode).unwrap();
        assert_eq!(
            result.to_string(),
            "broadcast(v * 2, 2) + (let v_1 = ramp(0, 1, 2) in v_1 * broadcast(2, 2)) \
             + broadcast(v * 2, 2)"
        );
    }
}

#[test]
fn statements_rebind_their_variables_too() {
    let (m, [a]) = (Var::mutable("m", DType::I64), buffers(["a"]));
    let body =
        Stmt::block([Stmt::bind(&m, 7), Stmt::assign(&m, 1), Stmt::store(&a, [m.expr()], 0.0)]);
    assert_eq!(
        one_line(&replace(7, PrimExpr::ramp(0, 1, 2)).rewrite(&body).unwrap()),
        "let mut m: i64x2 = ramp(0, 1, 2) | m = broadcast(1, 2) | a[m] = broadcast(0.0f32, 2)"
    );
}

#[test]
fn substitution_is_simultaneous_and_stops_at_a_binding() {
    let [i, j] = index_vars(["i", "j"]);
    assert_eq!(substitute(&(&i - &j), [(&i, &j), (&j, &i)]).unwrap(), &j - &i);
    let hidden = PrimExpr::let_in(&i, &i + 1, &i * 2);
    assert_eq!(
        substitute(&hidden, [(&i, index(5))]).unwrap().to_string(),
        "let i = 5 + 1 in i * 2"
    );

    let [a] = buffers(["a"]);
    let (p, q) = (a.base().as_var().unwrap(), Var::new("q", DType::U64));
    let moved = substitute(&a.load([index(0)]), [(p, &q)]).unwrap();
    assert!(matches!(moved.kind(), Kind::TensorLoad(n) if n.buffer == a.with_base(&q)));
}

#[test]
fn a_replacement_of_the_wrong_type_is_an_error() {
    let [i] = index_vars(["i"]);
    for tree in [i.expr(), &i + 1] {
        let error = substitute(&tree, [(&i, Expr::string("s"))]).unwrap_err();
        assert_eq!(error.to_string(), "expected a scalar or a vector, found a string");
    }
    assert_eq!(
        substitute(&(&i + 1), [(&i, PrimExpr::bool(true))]).unwrap_err().kind(),
        ErrorKind::Type
    );
}

#[test]
fn containers_are_traversed_structurally() {
    let everything = |n| {
        let lists = (vec![Some(index(n)), None], [Expr::from(index(n))]);
        let maps = (BTreeMap::from([(1, index(n))]), HashMap::from([("k", index(n))]));
        let ty = Type::Tuple([Type::tensor(DType::F32, [index(n)])].into());
        ((lists, maps), (ty, Stmt::repeat(Stmt::evaluate(index(n)))))
    };
    for mode in [InplaceMode::Disallow, InplaceMode::Allow] {
        let mut value = everything(1);
        assert_eq!(replace(2, index(3)).apply(&mut value, mode), Ok(false));
        assert_eq!(replace(1, index(2)).apply(&mut value, mode), Ok(true));
        assert_eq!(value, everything(2));
    }
}

#[test]
fn structural_map_runs_before_or_after_the_children() {
    let tree = (index(1) + 2) * 3;
    let order_of = |order| {
        let mut seen = Vec::new();
        let result = structural_map(&tree, order, |expr| {
            seen.push(expr.to_string());
            Ok((expr.as_i64() == Some(2)).then(|| (index(2) - 0).into()).into())
        });
        assert_eq!(result.unwrap().to_string(), "(1 + (2 - 0)) * 3");
        seen.join("; ")
    };
    assert_eq!(order_of(Order::Pre), "(1 + 2) * 3; 1 + 2; 1; 2; 3");
    assert_eq!(order_of(Order::Post), "1; 2; 1 + (2 - 0); 3; (1 + (2 - 0)) * 3");
}

#[test]
fn a_visitor_descends_skips_and_stops() {
    struct Log(Vec<String>);

    impl ExprVisitor for Log {
        fn visit_expr(&mut self, expr: &Expr) -> Walk {
            match expr.kind() {
                Kind::Mul(_) => Walk::Skip,
                _ if expr.as_i64() == Some(9) => Walk::Stop,
                _ => Walk::Descend,
            }
        }

        fn leave_expr(&mut self, expr: &Expr) {
            self.0.push(expr.to_string());
        }

        fn leave_stmt(&mut self, _: &Stmt) {
            self.0.push("end".into());
        }
    }

    let one = index(1);
    let stmts = [&one + &one - index(2) * 3, index(4) + 9, index(5)].map(Stmt::evaluate);
    let mut log = Log(Vec::new());
    assert!(visit(&Stmt::block(stmts), &mut log));
    assert_eq!(log.0, ["1", "1 + 1", "1 + 1 - 2 * 3", "end", "4"]);
}

#[test]
fn a_walk_gives_statements_in_the_order_of_their_text() {
    let [a, b, c, d] = [1, 2, 3, 4].map(|k| Stmt::evaluate(index(k)));
    let branch =
        Stmt::branch(PrimExpr::bool(true), Stmt::block([a.clone(), b.clone()]), Some(c.clone()));
    let repeated = Stmt::repeat(branch.clone());
    let all = Stmt::block([repeated.clone(), d.clone()]);
    assert!(all.walk().eq(&[repeated, branch, a, b, c, d]));
    assert_eq!(Stmt::block([]).walk().count(), 0);
}
