//! Operations that a `Call` applies, with the registry that finds them by name.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{PoisonError, RwLock};

use tanjit_math::{BinaryOp, Mode, Predicate, Scalar, UnaryOp};

use crate::node::Data;
use crate::{Call, Error, Expr, Flags, Intrinsic, Operands, PrimExpr, Result, Type};

/// Gives the type of a call, or says why the arguments do not fit.
pub type InferType = fn(Op, &[Expr]) -> Result<Type>;
/// Gives a simpler expression of the same type to stand for a well-typed call, if there is one.
pub type Normalizer = fn(Op, &[Expr], Mode) -> Result<Option<Expr>>;
/// Gives one lane of a call's result from that lane of each argument.
pub type Evaluate = fn(&[Scalar]) -> Scalar;

/// What an operation is, for a pass to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpTag {
    /// An operation that code generators implement.
    Intrinsic(Intrinsic),
    /// A function of the math plugin.
    Unary(UnaryOp),
    /// A function of the math plugin.
    Binary(BinaryOp),
    /// A comparison of the math plugin.
    Compare(Predicate),
    /// Anything else.
    Other,
}

/// The definition of an operation. It lives in a `static`, so nothing runs at start-up.
///
/// ```
/// # use tanjit_expr::{DType, Mode, Op, OpDef, Var};
/// // Taking the positive part twice is taking it once.
/// static RELU: OpDef = OpDef::new("demo.relu", |_, args| Ok(args[0].ty().clone()))
///     .normalizer(|op, args, _| {
///         Ok(args[0].as_call().filter(|inner| inner.op == op).map(|_| args[0].clone()))
///     });
///
/// let relu = Op::register(&RELU)?;
/// let once = relu.call([Var::new("x", DType::F32)], Mode::NONE)?;
/// assert!(relu.call([&once], Mode::NONE)?.same_as(&once));
/// assert_eq!(Op::get("demo.relu"), Some(relu));
/// # Ok::<(), tanjit_expr::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct OpDef {
    name: &'static str,
    tag: OpTag,
    infer_type: InferType,
    normalizer: Option<Normalizer>,
    evaluate: Option<Evaluate>,
    lanewise: bool,
    flags: Flags,
}

impl OpDef {
    /// A pure operation.
    pub const fn new(name: &'static str, infer_type: InferType) -> Self {
        let (tag, flags) = (OpTag::Other, Flags::empty());
        Self { name, tag, infer_type, normalizer: None, evaluate: None, lanewise: false, flags }
    }

    /// Says what the operation is. A math tag also gives it its meaning in the evaluator.
    pub(crate) const fn tag(self, tag: OpTag) -> Self {
        Self { tag, ..self }
    }

    /// Runs `normalizer` whenever [`Op::call`] builds a call.
    pub const fn normalizer(self, normalizer: Normalizer) -> Self {
        Self { normalizer: Some(normalizer), ..self }
    }

    /// Gives a [lanewise](Self::lanewise) operation its meaning in the evaluator.
    pub const fn evaluate(self, evaluate: Evaluate) -> Self {
        Self { evaluate: Some(evaluate), ..self }
    }

    /// Says that each lane of the result depends on that lane of the arguments alone. Scalar
    /// arguments are then broadcast to the lanes of the others before the type is inferred.
    pub const fn lanewise(self) -> Self {
        Self { lanewise: true, ..self }
    }

    /// Says that a call may read and write any memory, and so is never dropped, merged or moved.
    pub const fn effect(self) -> Self {
        Self { flags: Flags::HAS_EFFECT.union(Flags::READS_MEMORY), ..self }
    }
}

/// An operation. Two are equal if they have the same [`OpDef`] in memory.
#[derive(Clone, Copy)]
pub struct Op(&'static OpDef);

static REGISTERED: RwLock<Vec<Op>> = RwLock::new(Vec::new());

impl Op {
    /// The operation that a `static` defines. It needs no registering to be called.
    pub const fn new(definition: &'static OpDef) -> Self {
        Self(definition)
    }

    /// Lets [`get`](Self::get) find an operation. Fails if another one has its name.
    pub fn register(definition: &'static OpDef) -> Result<Self> {
        let op = Self(definition);
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        match Self::find(&registered, op.name()) {
            None => registered.push(op),
            Some(known) if known == op => {}
            Some(_) => {
                let message = format!("an operation named {op} is registered; choose another name");
                return Err(Error::new(message));
            }
        }
        Ok(op)
    }

    /// The built-in or registered operation of this name.
    pub fn get(name: &str) -> Option<Self> {
        Self::find(&REGISTERED.read().unwrap_or_else(PoisonError::into_inner), name)
    }

    fn find(registered: &[Op], name: &str) -> Option<Self> {
        let built_in = Intrinsic::ALL.iter().map(|intrinsic| intrinsic.op());
        built_in
            .chain(crate::math::operations())
            .chain(registered.iter().copied())
            .find(|op| op.name() == name)
    }

    /// The name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// What the operation is.
    pub fn tag(self) -> OpTag {
        self.0.tag
    }

    /// A type-checked call, or what the normalizer makes of it.
    pub fn call(self, args: impl IntoIterator<Item: Into<Expr>>, mode: Mode) -> Result<Expr> {
        self.call_on(args.into_iter().map(Into::into).collect(), mode)
    }

    /// [`call`](Self::call) for an operation whose result is a scalar or a vector.
    pub fn call_prim(
        self,
        args: impl IntoIterator<Item: Into<Expr>>,
        mode: Mode,
    ) -> Result<PrimExpr> {
        self.call(args, mode)?.try_into()
    }

    /// A call whose type is `ty`, with no inference and no normalizer. It keeps that type under
    /// mutation, until a hook asks for
    /// [`reinfer_mutated_call_type`](crate::ExprMutator::reinfer_mutated_call_type).
    pub fn call_with_type(
        self,
        args: impl IntoIterator<Item: Into<Expr>>,
        mode: Mode,
        ty: impl Into<Type>,
    ) -> Expr {
        let args = args.into_iter().map(Into::into).collect();
        let call = Call { op: self, args, mode, has_declared_type: true };
        Expr::with_type(Data::Call(call), ty.into())
    }

    fn call_on(self, mut args: Operands, mode: Mode) -> Result<Expr> {
        let ty = self.check(&mut args)?;
        if let Some(normalizer) = self.0.normalizer
            && let Some(simpler) = normalizer(self, &args, mode)?
        {
            return Ok(simpler);
        }
        let call = Call { op: self, args, mode, has_declared_type: false };
        Ok(Expr::with_type(Data::Call(call), ty))
    }

    /// The type of a call. Broadcasts the scalar arguments of a lanewise operation on the way.
    pub(crate) fn check(self, args: &mut [Expr]) -> Result<Type> {
        if self.0.lanewise {
            let lanes_of = |arg: &Expr| arg.ty().as_prim().map(|ty| ty.lanes);
            let lanes = args.iter().filter_map(lanes_of).max().unwrap_or(1);
            for arg in args.iter_mut().filter(|arg| lanes_of(arg).is_some_and(|n| n != lanes)) {
                let mut widened = PrimExpr(arg.clone());
                widened.widen(lanes)?;
                *arg = widened.0;
            }
        }
        (self.0.infer_type)(self, args)
    }

    /// The flags of a call, apart from those of its arguments.
    pub(crate) fn flags(self) -> Flags {
        match self.tag() {
            OpTag::Intrinsic(_) => self.0.flags,
            _ => self.0.flags | Flags::MATH,
        }
    }

    /// One lane of a call's result, if the operation has a meaning lane by lane.
    pub fn evaluate(self, args: &[Scalar]) -> Option<Scalar> {
        match (self.0.evaluate, self.tag(), args) {
            (Some(evaluate), ..) => Some(evaluate(args)),
            (_, OpTag::Unary(op), &[x]) => Some(op.eval(x)),
            (_, OpTag::Binary(op), &[a, b]) => Some(op.eval(a, b)),
            (_, OpTag::Compare(predicate), &[a, b]) => Some(predicate.eval(a, b)),
            _ => None,
        }
    }
}

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Op {}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Not the address, which would make hashes differ from run to run.
        self.name().hash(state);
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
