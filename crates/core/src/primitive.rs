//! Primitives: the operations that a graph is made of.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::marker::PhantomData;

use crate::{Closure, Error, Graph, Key, Result, Type, Types, Value, Values, error};

/// An operation. The fields of the implementing type are its parameters, so derive `Debug`,
/// `PartialEq`, `Eq` and `Hash`: equal primitives must mean the same, since they share compiled
/// code. Only the type rule is required. Every other rule is a trait of its own, defined by the
/// crate that uses it and offered in [`rules`](Self::rules).
///
/// ```
/// use tanjit::Result;
/// use tanjit::extend::math::{BinaryOp, Scalar};
/// use tanjit::extend::*;
///
/// #[derive(Debug, PartialEq, Eq, Hash)]
/// struct Double;
///
/// impl Primitive for Double {
///     fn name(&self) -> &str {
///         "double"
///     }
///
///     fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
///         let [x] = operands(inputs)?;
///         Ok([x.array()?.clone().into()].into())
///     }
///
///     fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
///         rules.offer::<dyn EvalRule>(self);
///     }
///
///     // It has no rule that a compiler could use.
///     fn runs_on_host(&self) -> bool {
///         true
///     }
/// }
///
/// impl EvalRule for Double {
///     fn eval(&self, inputs: &[Value], outputs: &[Type]) -> Result<Values> {
///         let double = |i| BinaryOp::Add.eval(inputs[0].element(i), inputs[0].element(i));
///         Ok(smallvec![Value::from_fn(outputs[0].array()?.clone(), double)?])
///     }
/// }
///
/// let six = bind_one(Double, [&Value::scalar(Scalar::from(3.0))])?;
/// assert_eq!(six.literal(), Some(Scalar::from(6.0)));
/// # Ok::<(), tanjit::Error>(())
/// ```
pub trait Primitive: Key {
    /// The name in the text form and in errors.
    fn name(&self) -> &str;

    /// The type rule. It must refuse every input that the other rules cannot handle. Its errors
    /// get the primitive's name and the input types put before them.
    fn output_types(&self, inputs: &[&Type]) -> Result<Types>;

    /// Offers each rule that this primitive has.
    fn rules<'a>(&'a self, rules: &mut Rules<'a>);

    /// The parameters for the text form. By default, the fields as `Debug` prints them.
    fn parameters(&self) -> String {
        let debug = format!("{self:?}");
        let fields = debug.find(['(', '{']).and_then(|open| debug.get(open + 1..debug.len() - 1));
        fields.unwrap_or_default().trim().to_owned()
    }

    /// Whether running it can be observed. It is then never dropped, merged or reordered.
    fn has_effect(&self) -> bool {
        false
    }

    /// Whether its [`EvalRule`](crate::EvalRule) is what runs, between the compiled parts of a
    /// program, unless the backend [can call](crate::Backend::can_call) it. That is so in any case
    /// if it touches a value that is not held in an array.
    fn runs_on_host(&self) -> bool {
        self.has_effect()
    }

    /// The graphs among its parameters, such as the body of a loop.
    fn graphs(&self) -> &[Graph] {
        &[]
    }

    /// Binds this primitive with each of its [`graphs`](Self::graphs) replaced by an equivalent
    /// function, which may have captured values. Required if it has any graphs.
    fn bind_with(&self, _graphs: Vec<Closure>, _inputs: &[Value]) -> Result<Values> {
        Err(missing_rule(self.name(), "`bind_with`"))
    }
}

tanjit_math::impl_key_traits!(dyn Primitive);

impl dyn Primitive {
    /// The rule of type `R`, such as `dyn JvpRule`, if the primitive offers one.
    #[inline]
    pub fn rule<R: ?Sized + 'static>(&self) -> Option<&R> {
        let mut found: Option<&R> = None;
        let slot = (&raw mut found).cast();
        self.rules(&mut Rules { wanted: TypeId::of::<R>(), slot, lifetime: PhantomData });
        found
    }

    /// The rule of type `R`, or an error that names the primitive and `what` it lacks.
    #[inline]
    pub fn require<R: ?Sized + 'static>(&self, what: &str) -> Result<&R> {
        self.rule().ok_or_else(|| missing_rule(self.name(), what))
    }

    /// The primitive with its parameters, if it is a `P`.
    pub fn downcast<P: Primitive>(&self) -> Option<&P> {
        (self as &dyn Any).downcast_ref()
    }
}

pub(crate) fn missing_rule(primitive: &str, what: &str) -> Error {
    error!(MissingRule, "the primitive `{primitive}` has no {what} rule")
}

/// A search for one of a primitive's rules by its type.
pub struct Rules<'a> {
    wanted: TypeId,
    /// Points to an `Option<&'a R>`, where `R` is the wanted type.
    slot: *mut (),
    lifetime: PhantomData<Cell<&'a ()>>,
}

impl<'a> Rules<'a> {
    /// Offers `rule` as the rule of type `R`: `rules.offer::<dyn JvpRule>(self)`. Of two offers
    /// for one type the later counts, so a helper's rule can be overridden.
    #[inline]
    pub fn offer<R: ?Sized + 'static>(&mut self, rule: &'a R) -> &mut Self {
        if TypeId::of::<R>() == self.wanted {
            // SAFETY: the types are equal, so the slot is an `Option<&'a R>`. It outlives this
            // search, and `'a` is invariant.
            unsafe { self.slot.cast::<Option<&'a R>>().write(Some(rule)) }
        }
        self
    }
}

/// The inputs of a rule as an array, or an error if there are not `N`: `let [a, b] = operands(inputs)?`.
#[inline]
pub fn operands<T, const N: usize>(inputs: &[T]) -> Result<&[T; N]> {
    inputs.try_into().map_err(|_| error!(Type, "expected {N} operands, found {}", inputs.len()))
}
