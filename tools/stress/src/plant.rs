//! Faults that can be put into the compiler on purpose, to show that the search finds them.

use tanjit_cpu::Native;
use tanjit_expr::{BinaryKind, DType, Expr, Kind, Order, PrimExpr, structural_map};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Plant {
    /// Exchanges the operands of each subtraction of floats.
    WrongValue,
    /// Has each load of an i32 from the workspace read the next element too, to no effect.
    StrayRead,
}

impl Plant {
    pub fn in_backend(self, native: Native) -> Native {
        let spoil = move |body: &_| structural_map(body, Order::Post, |e| Ok(self.spoil(e).into()));
        // SAFETY: it is not sound, on purpose. The program runs in a process of its own, where a
        // guard page stops the stray read.
        unsafe { native.pass(spoil) }
    }

    fn spoil(self, expr: &Expr) -> Option<Expr> {
        let spoilt: PrimExpr = match self {
            Self::WrongValue => {
                let difference = expr.as_binary().filter(|n| n.kind == BinaryKind::Sub);
                difference.filter(|n| n.a.dtype().is_float()).map(|n| &n.b - &n.a)?
            }
            Self::StrayRead => {
                let Kind::TensorLoad(load) = expr.kind() else { return None };
                let (buffer, index) = (&load.buffer, &load.indices[0]);
                let is_placed = buffer.dtype() == DType::I32 && buffer.base().as_var().is_none();
                let (own, next) = (buffer.load([index.clone()]), buffer.load([index + 1]));
                is_placed.then(|| (&own + &next) - next)?
            }
        };
        Some(spoilt.into())
    }
}
