//! Every pass keeps the value of random programs.

use std::collections::HashSet;

use tanjit_expr::UnchangedOr::{Changed, Unchanged};
use tanjit_expr::testing::{Generator, Options, Program};
use tanjit_expr::*;

use crate::common::{assert_valid, hash_of, seeds};

fn programs(options: Options) -> impl Iterator<Item = (u64, Program)> {
    seeds().map(move |seed| (seed, Generator::new(seed, options.clone()).program()))
}

fn with_shadowing() -> Options {
    let mut options = Options::high_level();
    options.shadowing = true;
    options
}

/// Checks `pass`, and that it had something to do and left none of the `removed` flags.
fn keeps_values(options: Options, removed: Flags, pass: impl Fn(&Stmt) -> Result<Stmt>) {
    let mut changed = 0;
    for (seed, program) in programs(options) {
        let body = &program.function.body;
        let result = pass(body).unwrap_or_else(|error| panic!("seed {seed}: {error} in\n{body}"));
        program.check(&result).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(!result.flags().intersects(removed), "seed {seed}:\n{result}");
        changed += u64::from(!result.same_as(body));
    }
    assert!(changed >= seeds().end / 5, "only {changed} programs changed");
}

#[test]
fn unroll() {
    keeps_values(with_shadowing(), Flags::UNROLLED, passes::unroll);
}

#[test]
fn lower_complex() {
    keeps_values(with_shadowing(), Flags::COMPLEX, passes::lower_complex);
}

#[test]
fn lower_narrow() {
    keeps_values(with_shadowing(), Flags::empty(), |body| {
        passes::lower_narrow(&passes::lower_complex(body)?)
    });
}

#[test]
fn expand_math() {
    let mut options = Options::lowered();
    options.high_level = true;
    keeps_values(options, Flags::MATH, passes::expand_math);
}

#[test]
fn simplify() {
    keeps_values(with_shadowing(), Flags::empty(), passes::simplify);
}

#[test]
fn vectorize() {
    keeps_values(with_shadowing(), Flags::VECTORIZED | Flags::REDUCE, passes::vectorize);
}

#[test]
fn the_passes_in_a_row() {
    use passes::*;
    let pipeline: [fn(&Stmt) -> Result<Stmt>; 10] = [
        simplify,
        split_index_sets,
        unroll,
        forward_stores,
        vectorize,
        lower_complex,
        lower_narrow,
        |body| interleave(body, 32),
        contract,
        expand_math,
    ];
    let removed =
        Flags::UNROLLED | Flags::VECTORIZED | Flags::REDUCE | Flags::COMPLEX | Flags::MATH;
    keeps_values(with_shadowing(), removed, |body| {
        pipeline.iter().try_fold(body.clone(), |body, pass| pass(&body))
    });
}

#[test]
fn the_generator_reaches_every_primitive_kind_and_exact_intrinsic() {
    let (mut kinds, mut intrinsics) = (HashSet::new(), HashSet::new());
    for (_, program) in programs(Options::lowered()) {
        assert!(
            !program.function.body.flags().intersects(Flags::MATH | Flags::NARROW | Flags::REDUCE)
        );
        for_each_expr(&program.function, |expr| {
            kinds.extend(expr.as_prim().and(expr.kind().name()));
            intrinsics.extend(expr.as_call().and_then(Call::intrinsic));
            Walk::Descend
        });
    }
    // The 33, with `Var` and `Call`.
    assert_eq!(kinds.len(), 35);
    let missing: Vec<_> = Intrinsic::ALL.iter().filter(|op| !intrinsics.contains(op)).collect();
    // Code generators need not give the evaluator's bits for the first three.
    let inexact = [&Intrinsic::DotHalves, &Intrinsic::RcpEstimate, &Intrinsic::RsqrtEstimate];
    assert_eq!(missing, [&inexact[..], &[&Intrinsic::Call]].concat());
}

#[test]
fn a_planted_fault_is_caught() {
    let swap = |expr: &Expr| match expr.kind() {
        Kind::Sub(n) => Ok(Changed((&n.b - &n.a).into())),
        _ => Ok(Unchanged),
    };
    assert!(programs(Options::lowered()).any(|(_, program)| {
        program.check(&structural_map(&program.function.body, Order::Post, swap).unwrap()).is_err()
    }));
}

/// Rewrites some nodes, chosen by their kinds and types, and fails after `fuel` nodes.
struct Scramble {
    state: MutatorState,
    fuel: usize,
}

impl ExprMutator for Scramble {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        self.fuel = self.fuel.checked_sub(1).ok_or_else(|| Error::new("out of fuel"))?;
        self.dispatch(node)
    }

    fn mutate_int_imm(&mut self, node: &mut Node<'_, Scalar>) -> Mutated<PrimExpr> {
        Ok((node.to_i64() % 2 == 0).then(|| !node.expr()).into())
    }

    fn mutate_sub(&mut self, node: &mut Node<'_, Binary>) -> Mutated<PrimExpr> {
        Ok(Changed(-self.mutate_children(node)?.or_clone(node.expr())))
    }

    fn mutate_max(&mut self, node: &mut Node<'_, Binary>) -> Mutated<PrimExpr> {
        self.rewrite(&node.b).map(Changed)
    }

    /// Changes types below a cast, which hides that from the nodes above.
    fn mutate_cast(&mut self, node: &mut Node<'_, Cast>) -> Mutated<PrimExpr> {
        let value = self.rewrite(&node.value)?;
        Ok(Changed(value.cast(DType::F64).cast(node.dtype)))
    }
}

#[test]
fn allow_and_disallow_give_equal_results() {
    let mut edited_in_place = 0;
    for seed in seeds() {
        let value = || {
            let program = Generator::new(seed, with_shadowing()).expression_program();
            let StmtKind::Store(store) = program.function.body.kind() else { unreachable!() };
            store.value.clone()
        };
        let scramble = |fuel| Scramble { state: MutatorState::default(), fuel };
        let mut expr = value();
        let copied = scramble(usize::MAX).mutate(&expr).unwrap();
        let (expected, address) = (copied.get(&expr).to_string(), expr.address());
        // Let go of the copy unless it is to be compared, since it shares nodes with the original.
        let is_changed = copied.is_changed();
        let copied = (seed % 2 == 0).then(|| copied.or_clone(&expr));
        let held = expr.children().last().filter(|_| seed % 3 == 0).cloned();
        let before = held.as_ref().map(|held| (held.to_string(), hash_of(held)));

        assert_eq!(scramble(usize::MAX).apply(&mut expr, InplaceMode::Allow), Ok(is_changed));
        assert_eq!(expr.to_string(), expected, "seed {seed}");
        assert!(copied.is_none_or(|copied| copied == expr), "seed {seed}");
        assert_eq!(held.map(|held| (held.to_string(), hash_of(&held))), before);
        assert_valid(&expr);
        edited_in_place += u64::from(is_changed && expr.address() == address);

        let mut interrupted = value();
        let _ = scramble(seed as usize % 30).apply(&mut interrupted, InplaceMode::Allow);
        assert_valid(&interrupted);
    }
    assert!(edited_in_place >= seeds().end / 5, "only {edited_in_place} were edited in place");
}
