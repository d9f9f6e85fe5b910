//! A node type and a compiler pass of one's own, installed in `jit`.
//!
//! The pass finds products of equal integer factors and computes them by repeated squaring.

use std::sync::Arc;

use tanjit::Stage;
use tanjit::backend::{Backend, Native, with_backend};
use tanjit::extend::expr::UnchangedOr::Changed;
use tanjit::extend::expr::{
    Binary, Custom, CustomNode, Error, Expr, ExprMutator, Flags, Kind, Mutated, MutatorState, Node,
    PrimExpr, Result, Stmt, Type,
};
use tanjit::prelude::*;

/// Its one operand to this power, which is at least 1.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Power(u32);

impl CustomNode for Power {
    fn infer_type(&self, operands: &[Expr]) -> Result<Type> {
        match operands {
            [base] if base.as_prim().is_some() => Ok(base.ty().clone()),
            _ => Err(Error::ill_typed("Power expects one scalar or vector")),
        }
    }
}

/// Any expression as a base and an exponent.
fn as_power(expr: &Expr) -> (&Expr, u32) {
    match expr.kind() {
        Kind::Custom(node) if let Some(power) = node.get::<Power>() => (&node.operands[0], power.0),
        _ => (expr, 1),
    }
}

/// Turns `x * x * x` into `Power(3)(x)`.
struct FindPowers(MutatorState);

impl ExprMutator for FindPowers {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_mul(&mut self, node: &mut Node<'_, Binary>) -> Mutated<PrimExpr> {
        let rebuilt = self.mutate_children(node)?;
        if let Kind::Mul(product) = rebuilt.get(node.expr()).kind()
            && let ((a, m), (b, n)) = (as_power(&product.a), as_power(&product.b))
            // Regrouping floats would change their rounding.
            && product.a.dtype().is_int()
            && a == b
            && let Some(exponent) = m.checked_add(n)
        {
            return Ok(Changed(Expr::custom(Power(exponent), [a.clone()])?.try_into()?));
        }
        Ok(rebuilt)
    }
}

/// Turns each `Power` back into products, by repeated squaring.
struct LowerPowers(MutatorState);

impl ExprMutator for LowerPowers {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_custom(&mut self, node: &mut Node<'_, Custom>) -> Mutated<Expr> {
        let Some(&Power(exponent)) = node.get() else { return self.mutate_children(node) };
        let base = PrimExpr::try_from(self.rewrite(&node.operands[0])?)?;
        let power = (0..exponent.ilog2()).rev().fold(base.clone(), |power, bit| {
            let square = &power * &power;
            if exponent >> bit & 1 == 1 { square * &base } else { square }
        });
        Ok(Changed(power.into()))
    }
}

/// The pass: a function from the body of a kernel to a new one.
pub fn square_repeatedly(body: &Stmt) -> Result<Stmt> {
    let found = FindPowers(MutatorState::default()).rewrite(body)?;
    LowerPowers(MutatorState::only(Flags::CUSTOM)).rewrite(&found)
}

/// The 17th powers of -3, -2, -1, ... on `backend`, and the multiplications in its machine code.
pub fn compile_and_run(backend: Native) -> tanjit::Result<(Array, Vec<String>)> {
    let power = jit(|x: Array| (1..17).fold(x.clone(), |product, _| product * &x));
    let x = Array::from_fn(&[1024], |index| index[0] as i32 - 3);
    with_backend(&(Arc::new(backend) as Arc<dyn Backend>), || {
        let code = power.lower(&x)?.explain(Stage::Asm)?;
        let products = code.lines().filter(|line| line.contains("mul")).map(str::to_owned);
        Ok((power.try_call(&x)?, products.collect()))
    })
}

/// Shows the same values from less machine code.
pub fn main() -> tanjit::Result<()> {
    // SAFETY: the pass only regroups products, which changes no integer and no access to memory.
    let with_pass = unsafe { Native::new()?.pass(square_repeatedly) };
    for (label, backend) in [("without", Native::new()?), ("with", with_pass)] {
        let (values, products) = compile_and_run(backend)?;
        println!("{label} the pass: x^17 = {values}");
        println!("{} multiplications in the machine code:", products.len());
        println!("{}\n", products.join("\n"));
    }
    Ok(())
}
