//! Checks that type rules share.

use tanjit_core::{ArrayType, Result, ensure, error};

/// The type of rank 0 with the dtype of all `operands`, which is weak if they all are.
pub fn common_type(operands: &[&ArrayType]) -> Result<ArrayType> {
    let dtype = operands.first().ok_or_else(|| error!(Type, "expected an operand"))?.dtype();
    for other in operands.iter().map(|x| x.dtype()) {
        ensure!(other == dtype, Type, "expected operands of one dtype, found {dtype} and {other}");
    }
    Ok(ArrayType::scalar(dtype).with_weak(operands.iter().all(|x| x.is_weak())))
}

/// Checks that `axes` are distinct axes of an array of the given rank.
pub fn check_axes(axes: &[usize], rank: usize) -> Result<()> {
    for (k, axis) in axes.iter().enumerate() {
        ensure!(*axis < rank, Value, "expected an axis below {rank}, found {axis}");
        ensure!(!axes[..k].contains(axis), Value, "expected distinct axes, found {axes:?}");
    }
    Ok(())
}
