//! Node types that other crates define.

use tanjit_math::{Key, Scalar};

use crate::{Expr, Result, Type};

/// A node type of your own. Derive `Debug`, `PartialEq`, `Eq` and `Hash` for it too.
///
/// The value holds the node's attributes. The operands are given to [`Expr::custom`] and kept
/// beside it, so every pass reaches them without knowing the type. A node must be pure, and a pass
/// must replace it before code is generated; see
/// [`mutate_custom`](crate::ExprMutator::mutate_custom).
pub trait CustomNode: Key {
    /// The type of the node with these operands, or why they do not fit.
    fn infer_type(&self, operands: &[Expr]) -> Result<Type>;

    /// One lane of the result from that lane of each operand, for the evaluator. `None` if the
    /// node has no such meaning.
    fn evaluate(&self, _operands: &[Scalar]) -> Option<Scalar> {
        None
    }
}
