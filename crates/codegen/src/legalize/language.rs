//! The part of the kernel language that backends accept.

use tanjit_expr::{DType, Expr, Flags, Kind, PrimExpr, Stmt, Var};

use crate::{Error, Result};

/// Checks that values of `dtype` can be kept in registers.
pub fn check_dtype(dtype: DType) -> Result<()> {
    match dtype {
        DType::Bool | DType::F16 | DType::F32 | DType::F64 => Ok(()),
        DType::Int(int) if int.bits() >= 8 => Ok(()),
        _ => Err(Error::NotLowered(format!("a value of {dtype}"))),
    }
}

/// The dtype of a function's parameter.
pub fn parameter_dtype(parameter: &Var) -> Result<DType> {
    let Some(ty) = parameter.ty().as_prim().filter(|ty| ty.is_scalar()) else {
        return Err(Error::Malformed(format!("the parameter {parameter} is not a scalar")));
    };
    check_dtype(ty.dtype).map(|()| ty.dtype)
}

/// The error for an operation that has no instructions for `dtype`.
pub fn not_lowered(operation: impl std::fmt::Debug, dtype: DType) -> Error {
    Error::NotLowered(format!("{operation:?} on {dtype}"))
}

/// The error for a node that has no instructions.
pub fn foreign(expr: &Expr) -> Error {
    Error::NotLowered(match expr.kind() {
        Kind::Call(call) => format!("a call of {}", call.op),
        Kind::Custom(_) => "a custom node".into(),
        _ => format!("a value of type {}", expr.ty()),
    })
}

/// The error for a statement that has no instructions.
pub fn foreign_stmt(stmt: &Stmt) -> Error {
    Error::NotLowered(format!("`{}`", stmt.to_string().trim_end()))
}

/// What `item` takes from a tuple that is written out, perhaps inside others.
pub fn field(item: &Expr) -> Result<&PrimExpr> {
    let (mut current, mut indices) = (item, Vec::new());
    loop {
        current = match (current.kind(), indices.last(), current.as_prim()) {
            (Kind::TupleGetItem(item), ..) => {
                indices.push(item.index);
                &item.tuple
            }
            (Kind::Tuple(tuple), Some(&index), _) => {
                if current.flags().contains(Flags::HAS_EFFECT) {
                    return Err(Error::NotLowered("a tuple with effects".into()));
                }
                indices.pop();
                &tuple.fields[index]
            }
            (_, None, Some(field)) => return Ok(field),
            _ => return Err(foreign(current)),
        };
    }
}

/// The unsigned integers of the size of `dtype`.
pub fn unsigned(dtype: DType) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize]
}

/// An argument of an intrinsic, where its type rule asks for a scalar or a vector.
pub fn prim(expr: &Expr) -> &PrimExpr {
    expr.as_prim().expect("the type rule asks for a scalar or a vector")
}
