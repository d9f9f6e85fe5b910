//! Recognizes an array that is zero but for a few elements, as a sum of small addends.

use tanjit_core::{Dataflow, Equation, Graph, Result, Shape, Term, Values, Var};
use tanjit_math::{DType, Scalar};

use super::update::{Place, Update};
use super::{array, has_standard_sums, shape, size, splat};
use crate::Array;
use crate::control::{Scan, Switch};
use crate::lax::{self, Combine};
use crate::primitives::arithmetic::{ADD, DIV, MUL, NEG, SUB};
use crate::primitives::broadcast::BROADCAST_IN_DIM;
use crate::primitives::convert::CONVERT;
use crate::primitives::pad::PAD;
use crate::primitives::reshape::RESHAPE;
use crate::primitives::select::SELECT;
use crate::primitives::transpose::TRANSPOSE;

/// An array is sparse if it has this many elements for each one that may be other than zero.
const ELEMENTS_PER_VALUE: usize = 4;
/// An array of up to so many elements is kept in a few registers, where nothing can be indexed.
const REGISTER_ELEMENTS: usize = 32;
/// How many equations a sparse array may be made of. The bound keeps the pass linear.
const MOST_EQUATIONS: usize = 256;

/// How many values an array like `term` can have and be sparse, if it can be at all.
pub(super) fn most_values(term: Term<'_>) -> Option<usize> {
    let ty = term.ty().as_array().filter(|ty| ty.size() > REGISTER_ELEMENTS)?;
    has_standard_sums(ty.dtype()).then(|| ty.size() / ELEMENTS_PER_VALUE)
}

/// An array that equals the sum of its addends and of its nested parts, up to the signs of zeros.
#[derive(Default)]
pub(super) struct Sparse<'a> {
    pub addends: Vec<Addend<'a>>,
    /// Sparse results of a `switch` or a `scan`, which nothing but this sum reads.
    pub nested: Vec<Term<'a>>,
    /// The arrays that it is made of, and itself.
    pub parts: Vec<Term<'a>>,
}

/// Values in an array of zeros, and what has been done to that array since.
pub(super) struct Addend<'a> {
    source: Source<'a>,
    shape: &'a [usize],
    /// In the order in which they were done.
    steps: Vec<Step<'a>>,
}

enum Source<'a> {
    Update(Update<'a>),
    /// Values that are padded by so many zeros before them.
    Pad(Term<'a>, Shape),
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Reshape,
    Transpose(&'a [usize]),
    Negate,
    /// A select by this mask, which keeps the values where it equals the flag.
    Mask(Term<'a>, bool),
    /// The elementwise equation of this term, which maps zero to zero. Its operand at this position
    /// is the sparse one.
    Map(Term<'a>, usize),
}

impl<'a> Sparse<'a> {
    /// `term`, or its negative, if that is sparse. `uses` counts the uses of each variable, and
    /// `can_nest` tells which equations may be nested parts.
    pub fn of(
        term: Term<'a>,
        is_negated: bool,
        uses: &[u32],
        can_nest: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let mut matcher = Matcher::new(uses, can_nest, most_values(term)?);
        matcher.path.extend(is_negated.then_some(Step::Negate));
        matcher.visit(term, true)?;
        Some(matcher.found)
    }
}

impl Addend<'_> {
    /// Whether the array of zeros would be stored, where that of a pad is only an expression.
    pub fn is_stored(&self) -> bool {
        matches!(self.source, Source::Update(_))
    }

    /// `x` with the values added to it.
    pub fn add_to(&self, x: &Array) -> Result<Array> {
        let (mut place, mut values) = match &self.source {
            Source::Update(update) => (update.place(), array(update.values)),
            Source::Pad(values, low) => {
                let starts = low.iter().map(|&start| Array::scalar(start as i64));
                (Place::Block(starts.collect()), array(*values))
            }
        };
        let mut shape = Shape::from(self.shape);
        for step in &self.steps {
            values = match *step {
                Step::Reshape => values,
                Step::Transpose(order) => {
                    shape = order.iter().map(|&axis| shape[axis]).collect();
                    (place, values) = place.transposed(order, &values)?;
                    values
                }
                Step::Negate => -values,
                Step::Mask(mask, keeps) => {
                    let mask = array(mask);
                    let mask = if mask.ndim() == 0 { mask } else { lax::reshape(&mask, &shape)? };
                    let flags = place.read(&mask, values.shape())?;
                    let zero = Scalar::zero(values.dtype()).into();
                    lax::select(&if keeps { flags } else { !flags }, &values, &zero)?
                }
                Step::Map(result, sparse) => {
                    let operand = |(k, x): (usize, Term<'_>)| match splat(x) {
                        Some(number) if k != sparse => Array::from(number).into_value(),
                        _ => values.value().clone(),
                    };
                    let operands: Values =
                        result.operands().into_iter().enumerate().map(operand).collect();
                    let equation = result.definition().expect("the step is an equation");
                    equation.rebind(&operands)?.remove(0).try_into()?
                }
            };
        }
        lax::reshape(&place.write(Combine::Add, &lax::reshape(x, &shape)?, &values)?, x.shape())
    }
}

struct Matcher<'a, 'b> {
    found: Sparse<'a>,
    uses: &'b [u32],
    can_nest: &'b dyn Fn(usize) -> bool,
    /// From the whole to the part that is being visited.
    path: Vec<Step<'a>>,
    /// The carry of a loop, as long as it is still to be found among the terms of the sum.
    carry: Option<Var>,
    values_left: usize,
    equations_left: usize,
}

impl<'a, 'b> Matcher<'a, 'b> {
    fn new(uses: &'b [u32], can_nest: &'b dyn Fn(usize) -> bool, most_values: usize) -> Self {
        let (found, path, carry) = Default::default();
        let (values_left, equations_left) = (most_values, MOST_EQUATIONS);
        Self { found, uses, can_nest, path, carry, values_left, equations_left }
    }

    /// Adds `term` to what is found. It `is_private` if nothing else reads the sums that hold it.
    fn visit(&mut self, term: Term<'a>, is_private: bool) -> Option<()> {
        if let Some(number) = splat(term) {
            return number.is_zero().then_some(());
        }
        let var = term.var()?;
        let is_private = is_private && self.path.is_empty() && self.uses[var.index()] == 1;
        if is_private && self.carry.take_if(|carry| *carry == var).is_some() {
            return Some(());
        }
        self.equations_left = self.equations_left.checked_sub(1)?;
        let (equation, x) = (term.definition()?, term.operands());
        most_values(term)?;
        self.found.parts.push(term);
        if let Some(update) = Update::of(term) {
            let base = update.base;
            if update.combine != Combine::Add {
                let is_plain = update.combine == Combine::Set && update.is_unique();
                splat(base).filter(|number| is_plain && number.is_zero())?;
            }
            self.visit(base, is_private)?;
            self.push(size(update.values), Source::Update(update), shape(term))
        } else if let Some((pad, _)) = PAD.matches(term) {
            x[1].literal().filter(|number| number.is_zero())?;
            self.push(size(x[0]), Source::Pad(x[0], pad.corner()?), shape(term))
        } else if ADD.matches(term).is_some() {
            x.iter().try_for_each(|&x| self.visit(x, is_private))
        } else if SUB.matches(term).is_some() {
            self.visit(x[0], is_private)?;
            self.under(Step::Negate, x[1])
        } else if NEG.matches(term).is_some() {
            self.under(Step::Negate, x[0])
        } else if SELECT.matches(term).is_some() {
            self.under(Step::Mask(x[0], true), x[1])?;
            self.under(Step::Mask(x[0], false), x[2])
        } else if is_reshape(term) {
            // No transpose is known that would do to the old shape what this does to the new one.
            let is_transposed = self.path.iter().any(|step| matches!(step, Step::Transpose(_)));
            (!is_transposed).then(|| self.under(Step::Reshape, x[0]))?
        } else if let Some((order, _)) = TRANSPOSE.matches(term) {
            self.under(Step::Transpose(order), x[0])
        } else if let Some(sparse) = mapped_operand(term) {
            let before = self.found.addends.len();
            self.under(Step::Map(term, sparse), x[sparse])?;
            // A map of a sum is not the sum of the maps, unless it is only more precise.
            let is_single = match &self.found.addends[before..] {
                [Addend { source: Source::Update(update), .. }] => update.is_unique(),
                addends => addends.len() <= 1,
            };
            (is_single || is_widening(term)).then_some(())
        } else {
            (is_private && (self.can_nest)(term.position()?))
                .then(|| self.nested(term, equation))?
        }
    }

    fn under(&mut self, step: Step<'a>, term: Term<'a>) -> Option<()> {
        self.path.push(step);
        self.visit(term, false)?;
        self.path.pop().map(drop)
    }

    fn push(&mut self, values: usize, source: Source<'a>, shape: &'a [usize]) -> Option<()> {
        self.values_left = self.values_left.checked_sub(values)?;
        let steps = self.path.iter().rev().copied().collect();
        self.found.addends.extend((values > 0).then_some(Addend { source, shape, steps }));
        Some(())
    }

    /// Adds a result that is sparse in each branch, or that a scan only adds sparse arrays to.
    fn nested(&mut self, term: Term<'a>, equation: &'a Equation) -> Option<()> {
        let result = equation.outputs().iter().position(|&var| Some(var) == term.var())?;
        // The total can pass through an equation only once.
        self.found.nested.iter().all(|other| other.position() != term.position()).then_some(())?;
        let (primitive, most) = (equation.primitive(), self.values_left);
        if let Some(Switch { branches }) = primitive.downcast() {
            let mut counts = branches.iter().map(|branch| values_in(branch, result, None, most));
            self.values_left -= counts.try_fold(0, |most, count| Some(count?.max(most)))?;
        } else {
            let scan = primitive.downcast::<Scan>().filter(|scan| result < scan.carries)?;
            let (carry, most) = (scan.constants + result, most.checked_div(scan.length)?);
            let count = values_in(&scan.body, result, Some(scan.body.inputs()[carry]), most)?;
            self.values_left -= count * scan.length;
            // The start is no part of this sum: it stays with the scan.
            let found = std::mem::take(&mut self.found);
            self.visit(term.operands()[carry], true)?;
            self.found = found;
        }
        self.found.nested.push(term);
        Some(())
    }
}

/// How many values a `result` of `graph` has, apart from the `carry` that they are added to, if it
/// is sparse and they are no more than `most`.
fn values_in(graph: &Graph, result: usize, carry: Option<Var>, most: usize) -> Option<usize> {
    let (flow, uses) = (Dataflow::of(graph), graph.use_counts());
    let mut matcher = Matcher { carry, ..Matcher::new(&uses, &|_| true, most) };
    matcher.visit(flow.term(&graph.outputs()[result]), true)?;
    matcher.carry.is_none().then_some(most - matcher.values_left)
}

fn is_reshape(term: Term<'_>) -> bool {
    let broadcast = BROADCAST_IN_DIM.matches(term);
    RESHAPE.matches(term).is_some()
        || broadcast.is_some_and(|(p, x)| p.axes.is_sorted() && size(x[0]) == size(term))
}

/// The operand of a conversion, or of a scaling by a finite number.
fn mapped_operand(term: Term<'_>) -> Option<usize> {
    let x = term.operands();
    let number = |k: usize| splat(x[k]).filter(|number| number.is_finite());
    if MUL.matches(term).is_some() {
        (0..2).find(|k| number(1 - k).is_some())
    } else if DIV.matches(term).is_some() {
        number(1).filter(|number| !number.is_zero() && number.dtype().is_float()).map(|_| 0)
    } else {
        CONVERT.matches(term).map(|_| 0)
    }
}

fn is_widening(term: Term<'_>) -> bool {
    let widens = |from: DType, to: DType| from.is_inexact() && from.promote(to) == to;
    CONVERT.matches(term).is_some_and(|(to, x)| {
        x[0].ty().as_array().is_some_and(|from| widens(from.dtype(), to.dtype))
    })
}
