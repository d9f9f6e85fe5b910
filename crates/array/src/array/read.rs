//! Reads the elements of an array back.

use tanjit_core::{Error, OrRaise, Result, check_memory, error};
use tanjit_math::{Element, Predicate, Scalar};

use super::Array;

impl Array {
    /// The same array, concrete and in host memory. It is an error to ask this of an array that
    /// depends on the arguments of a `jit`, a `vmap`, a loop or a branch; the other methods that
    /// read elements panic then.
    pub fn to_host(&self) -> Result<Self> {
        self.0.to_host().map(Self)
    }

    /// The only element, converted to `T`. A float is rounded to `T`; it is a mistake for anything
    /// else to be lost, as by an overflow, or with a fraction or an imaginary part.
    #[track_caller]
    pub fn item<T: Element>(&self) -> T {
        if self.size() != 1 {
            error!(Value, "item: expected an array of one element, found {}", self.ty()).raise();
        }
        self.converted("item", self.to_host().or_raise().0.element(0)).or_raise()
    }

    /// The elements in row-major order, converted to `T` as by [`item`](Self::item).
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        let host = self.to_host().or_raise();
        check_memory(self.size() * size_of::<T>()).or_raise();
        if let Some(elements) = host.as_slice() {
            return elements.to_vec();
        }
        let mut elements = Vec::with_capacity(self.size());
        for element in host.scalars() {
            elements.push(self.converted("to_vec", element).or_raise());
        }
        elements
    }

    fn converted<T: Element>(&self, method: &str, element: Scalar) -> Result<T> {
        element.checked_cast(T::DTYPE).map(Scalar::to).ok_or_else(|| {
            let way_out = match self.dtype().is_complex() && !T::DTYPE.is_complex() {
                true => "take `real()` or `abs()` first, or read a `Complex64`",
                false => "read another type, or convert with `astype` first",
            };
            let (dtype, ty) = (T::DTYPE, self.ty());
            error!(
                Value,
                "{method}: expected a value of {dtype}, found {element} in {ty}; {way_out}"
            )
        })
    }

    /// The elements in row-major order without a copy, if they are in host memory and are `T`s.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        let bytes = self.0.buffer().filter(|_| self.dtype() == T::DTYPE)?.bytes();
        if T::DTYPE.is_bool() && bytes.iter().any(|&byte| byte > 1) {
            return None;
        }
        // SAFETY: every bit pattern is a value of an `Element`, but for bools, which were checked.
        let (before, elements, _) = unsafe { bytes.align_to() };
        before.is_empty().then_some(elements)
    }

    /// The elements in row-major order, laid out as [`DType`](tanjit_math::DType) describes.
    #[track_caller]
    pub fn to_bytes(&self) -> Vec<u8> {
        let host = self.to_host().or_raise();
        let bytes = host.0.buffer().expect("the array is on the host").bytes();
        check_memory(bytes.len()).or_raise();
        bytes.to_vec()
    }

    /// The elements in row-major order.
    #[track_caller]
    pub fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> + Clone + use<> {
        let host = self.to_host().or_raise();
        (0..host.size()).map(move |position| host.0.element(position))
    }

    /// The element at `index`, which has one entry for each axis. Panics unless the array is in
    /// host memory, as the operands of a reference rule are.
    #[track_caller]
    pub fn element(&self, index: &[usize]) -> Scalar {
        let axes = || index.iter().zip(self.shape());
        if index.len() != self.ndim() || axes().any(|(i, extent)| i >= extent) {
            self.outside(index).raise();
        }
        self.0.element(axes().fold(0, |position, (i, extent)| position * extent + i))
    }

    #[cold]
    fn outside(&self, index: &[usize]) -> Error {
        error!(Index, "expected an index into {}, found {index:?}", self.ty())
    }
}

/// Whether dtypes, shapes and all elements are equal; as for floats, a NaN equals nothing. It needs
/// the values: the comparison that can be traced is [`Array::equal`].
impl PartialEq for Array {
    #[track_caller]
    fn eq(&self, other: &Self) -> bool {
        let equal = |(a, b)| Predicate::Eq.eval(a, b).to_bool();
        self.ty().matches(other.ty()) && self.scalars().zip(other.scalars()).all(equal)
    }
}
