//! Tensor literals.

use tanjit_math::{DType, Scalar};

use crate::TensorType;

/// A constant tensor: `dense<...> : tensor<...>`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dense {
    /// Its type, which is static.
    #[doc(hidden)]
    pub ty: TensorType,
    /// Its elements.
    #[doc(hidden)]
    pub elements: Elements,
}

/// The elements of a [`Dense`].
#[derive(Clone, Debug, PartialEq)]
pub enum Elements {
    /// Every element is this one. The parser gives this form to every tensor of one element.
    Splat(Scalar),
    /// Every element in row-major order, each as [`Scalar::write`] stores it.
    Bytes(Vec<u8>),
}

impl Dense {
    /// The tensor of this shape that is `value` everywhere.
    pub fn splat(value: Scalar, shape: &[usize]) -> Self {
        Self { ty: TensorType::new(value.dtype(), shape), elements: Elements::Splat(value) }
    }

    /// The tensor of this shape with these elements: in row-major order, and little-endian.
    ///
    /// # Panics
    /// If there are not as many bytes as the tensor takes.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Self {
        let ty = TensorType::new(dtype, shape);
        let expected = shape.iter().product::<usize>() * dtype.size();
        assert_eq!(bytes.len(), expected, "the number of bytes of {ty}");
        let mut elements = bytes.chunks_exact(dtype.size());
        match elements.next() {
            Some(first) if elements.all(|other| other == first) => {
                Self::splat(Scalar::read(dtype, first), shape)
            }
            _ => Self { ty, elements: Elements::Bytes(bytes) },
        }
    }

    /// The `n x 2` tensor of `i64` with these rows, as `padding` attributes have it.
    pub fn pairs(rows: &[(i64, i64)]) -> Self {
        let bytes = rows.iter().flat_map(|&(low, high)| [low, high]).flat_map(i64::to_le_bytes);
        Self::from_bytes(DType::I64, &[rows.len(), 2], bytes.collect())
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Scalar> + Clone {
        let (dtype, size) = (self.ty.dtype, self.ty.dtype.size());
        (0..self.ty.shape.iter().product()).map(move |i: usize| match &self.elements {
            Elements::Splat(value) => *value,
            Elements::Bytes(bytes) => Scalar::read(dtype, &bytes[i * size..][..size]),
        })
    }
}
