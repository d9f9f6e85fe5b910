//! Abstract values: what a trace knows about a value without having it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tanjit_math::DType;

use crate::limits::{MAX_ARRAY_BYTES, MAX_RANK};
use crate::{AVal, Result, ensure, error};

/// The extents of an array's axes.
pub type Shape = SmallVec<[usize; 4]>;

/// The types of an operation's results.
pub type Types = SmallVec<[Type; 1]>;

/// The dtype and shape of an array. It prints as `f32[2,3]`, with a `~` in front if it is weak.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ArrayType {
    dtype: DType,
    weak: bool,
    shape: Shape,
}

impl ArrayType {
    /// A type that is not weak.
    #[inline]
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, weak: false, shape: Shape::from_slice(shape) }
    }

    /// The type of rank 0.
    #[inline]
    pub fn scalar(dtype: DType) -> Self {
        Self::new(dtype, &[])
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements, or `usize::MAX` if that overflows.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &extent| size.saturating_mul(extent))
    }

    /// The bytes that an array of this type takes, or an error if there can be no such array: its
    /// rank is over 64, or no address space would hold it even with its empty axes left out.
    #[inline]
    pub fn bytes(&self) -> Result<usize> {
        let (rank, element) = (self.rank(), self.dtype.size());
        ensure!(rank <= MAX_RANK, Value, "an array has at most {MAX_RANK} axes, found {rank}");
        let span = self.shape.iter().fold(element, |span, &n| span.saturating_mul(n.max(1)));
        ensure!(
            span as u64 <= MAX_ARRAY_BYTES,
            OutOfMemory,
            "an array of type {self} is too large: the limit is 2^{} bytes",
            MAX_ARRAY_BYTES.ilog2()
        );
        Ok(if self.shape.contains(&0) { 0 } else { span })
    }

    /// Whether the dtype yields to the other operand's in promotion, as a plain number's does.
    /// Weakness affects nothing else: wherever types must match, it is ignored.
    #[inline]
    pub fn is_weak(&self) -> bool {
        self.weak
    }

    /// The same type with the given weakness.
    #[inline]
    pub fn with_weak(&self, weak: bool) -> Self {
        Self { weak, ..self.with_dtype(self.dtype) }
    }

    /// The same shape and weakness with another dtype.
    #[inline]
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, ..self.with_shape(&self.shape) }
    }

    /// The same dtype and weakness with another shape.
    #[inline]
    pub fn with_shape(&self, shape: &[usize]) -> Self {
        Self { dtype: self.dtype, weak: self.weak, shape: Shape::from_slice(shape) }
    }

    /// Whether the dtypes and shapes are equal.
    #[inline]
    pub fn matches(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape.iter().eq(&other.shape)
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}[", if self.weak { "~" } else { "" }, self.dtype)?;
        for (axis, extent) in self.shape.iter().enumerate() {
            write!(f, "{}{extent}", if axis == 0 { "" } else { "," })?;
        }
        f.write_str("]")
    }
}

impl fmt::Debug for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The abstract value of any domain: an [`ArrayType`], or an [`AVal`] defined elsewhere.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type(Repr);

/// Arrays are stored inline because nearly every type is one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Array(ArrayType),
    Other(Arc<dyn AVal>),
}

impl<A: AVal> From<A> for Type {
    #[inline]
    fn from(aval: A) -> Self {
        let mut slot = Some(aval);
        match (&mut slot as &mut dyn Any).downcast_mut().and_then(Option::take) {
            Some(array) => Self(Repr::Array(array)),
            None => Self(Repr::Other(Arc::new(slot.expect("only an array type is taken")))),
        }
    }
}

impl Type {
    /// The abstract value, whatever its domain.
    pub fn aval(&self) -> &dyn AVal {
        match &self.0 {
            Repr::Array(array) => array,
            Repr::Other(aval) => &**aval,
        }
    }

    /// The abstract value, if it is an `A`.
    pub fn downcast<A: AVal>(&self) -> Option<&A> {
        (self.aval() as &dyn Any).downcast_ref()
    }

    /// The array type, if this is one.
    #[inline]
    pub fn as_array(&self) -> Option<&ArrayType> {
        match &self.0 {
            Repr::Array(array) => Some(array),
            Repr::Other(_) => None,
        }
    }

    /// The array type, or an error for a type of another domain.
    #[inline]
    pub fn array(&self) -> Result<&ArrayType> {
        self.as_array().ok_or_else(|| error!(Type, "expected an array, found {self}"))
    }

    /// The array that holds a value of this type: see [`AVal::representation`].
    #[inline]
    pub fn representation(&self) -> Option<&ArrayType> {
        self.as_array().or_else(|| self.aval().representation())
    }

    /// Whether the types are equal, weakness aside.
    #[inline]
    pub fn matches(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Array(a), Repr::Array(b)) => a.matches(b),
            _ => self == other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.aval(), f)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Checks that two lists of types match. `what` names an item, as in "argument".
pub fn check_types<'a, 'b>(
    what: &str,
    expected: impl IntoIterator<Item = &'a Type, IntoIter: ExactSizeIterator>,
    found: impl IntoIterator<Item = &'b Type, IntoIter: ExactSizeIterator>,
) -> Result<()> {
    let (expected, found) = (expected.into_iter(), found.into_iter());
    let (wanted, given) = (expected.len(), found.len());
    let plural = if wanted == 1 { "" } else { "s" };
    ensure!(wanted == given, Type, "expected {wanted} {what}{plural}, found {given}");
    for (index, (expected, found)) in expected.zip(found).enumerate() {
        ensure!(
            expected.matches(found),
            Type,
            "{what} {index}: expected {expected}, found {found}"
        );
    }
    Ok(())
}

/// The items with commas between them.
pub(crate) fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
