//! Finds the flags that both the test and the body of a `while` compute.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tanjit_core::{ArrayType, Atom, Graph, Literal, Primitive, Type, Var};
use tanjit_expr::PrimExpr;
use tanjit_math::{DType, Mode};

use super::Tensor;
use crate::program::Id;

/// All that decides a value. Two with the same meaning get the same number.
#[derive(PartialEq, Eq, Hash)]
enum Meaning<'a> {
    Literal(&'a Literal),
    Array(Id),
    Uniform(&'a [usize], PrimExpr),
    Carry(usize),
    Output(&'a dyn Primitive, Mode, SmallVec<[usize; 2]>, usize),
    /// An output of an equation with an effect, which is like no other.
    Unique(usize),
}

#[derive(Default)]
struct Numbering<'a>(FxHashMap<Meaning<'a>, usize>);

impl<'a> Numbering<'a> {
    fn number(&mut self, meaning: Meaning<'a>) -> usize {
        let next = self.0.len();
        *self.0.entry(meaning).or_insert(next)
    }

    /// The number of each variable of a graph that takes `constants` and then the carries.
    fn of(&mut self, graph: &'a Graph, constants: &'a [Tensor]) -> Vec<usize> {
        let mut numbers = vec![usize::MAX; graph.var_count()];
        let constant = |tensor: &'a Tensor| match tensor.id() {
            Some(id) => Meaning::Array(id),
            None => Meaning::Uniform(tensor.shape(), tensor.at(&[])),
        };
        let inputs = constants.iter().map(constant).chain((0..).map(Meaning::Carry));
        for (var, meaning) in graph.inputs().iter().zip(inputs) {
            numbers[var.index()] = self.number(meaning);
        }
        for equation in graph.equations() {
            let operands = SmallVec::from_iter(equation.inputs().iter().map(|atom| match atom {
                Atom::Var(var) => numbers[var.index()],
                Atom::Literal(literal) => self.number(Meaning::Literal(literal)),
            }));
            let (primitive, mode) = (&**equation.primitive(), equation.mode());
            for (position, var) in equation.outputs().iter().enumerate() {
                numbers[var.index()] = self.number(match equation.has_effect() {
                    true => Meaning::Unique(self.0.len()),
                    false => Meaning::Output(primitive, mode, operands.clone(), position),
                });
            }
        }
        numbers
    }
}

/// For each array of bools that the body computes as the test did, and then puts to a use of its
/// own: the test's variable. Each graph comes with the operands that precede the carries.
pub(super) fn repeated_flags(
    (test, of_test): (&Graph, &[Tensor]),
    (body, of_body): (&Graph, &[Tensor]),
) -> FxHashMap<Var, Var> {
    // A mask that is larger than any carry picks no lanes, and may be too large to store.
    let carries = body.output_types().filter_map(Type::as_array);
    let largest = carries.map(ArrayType::size).max().unwrap_or(0);
    let is_flags = |var: &&Var| {
        test.var_type(**var).as_array().is_some_and(|ty| {
            ty.dtype() == DType::BOOL
                && !ty.shape().is_empty()
                && (1..=largest).contains(&ty.size())
        })
    };
    let outputs = test.equations().iter().flat_map(|equation| equation.outputs());
    let flags = Vec::from_iter(outputs.filter(is_flags));
    if flags.is_empty() {
        return FxHashMap::default();
    }

    let mut numbering = Numbering::default();
    let (in_test, in_body) = (numbering.of(test, of_test), numbering.of(body, of_body));
    let flags = FxHashMap::from_iter(flags.into_iter().map(|var| (in_test[var.index()], *var)));
    let known = FxHashSet::from_iter(in_test.iter().copied());
    let is_new = |var: &Var| !known.contains(&in_body[var.index()]);
    let own = body.equations().iter().filter(|equation| equation.outputs().iter().any(is_new));
    let read = own.flat_map(|equation| equation.inputs()).filter_map(Atom::var);
    read.filter_map(|var| Some((var, *flags.get(&in_body[var.index()])?))).collect()
}
