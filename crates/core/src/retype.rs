//! The primitive that moves between a type and the array that holds it.

use smallvec::smallvec;

use crate::{
    BatchRule, Batched, Batches, EvalRule, JvpRule, Operand, Primitive, Result, Rules, Tangents,
    TransposeRule, Type, Types, Value, Values, bind_one, ensure, operands,
};

/// The same elements under another type. It is erased before a program is compiled.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Retype(Type);

impl Value {
    /// The same elements as a value of type `ty`. The two types must have the same
    /// [representation](crate::AVal::representation), or match. It costs nothing at run time, and
    /// derivatives pass through it.
    #[track_caller]
    pub fn retype(&self, ty: &Type) -> Result<Value> {
        if self.ty().matches(ty) {
            return Ok(self.clone());
        }
        let retype = Retype(ty.clone());
        if self.is_traced() {
            return bind_one(retype, [self]);
        }
        retype.output_types(&[self.ty()])?;
        Ok(self.clone().relabel(ty))
    }
}

impl Primitive for Retype {
    fn name(&self) -> &str {
        "retype"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        let ([from], to) = (operands(inputs)?, &self.0);
        let arrays = from.representation().zip(to.representation());
        let alike = arrays.is_some_and(|(from, to)| from.matches(to));
        ensure!(alike, Type, "expected {to} or a type held in the same array, found {from}");
        Ok(smallvec![to.clone()])
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules.offer::<dyn EvalRule>(self).offer::<dyn JvpRule>(self);
        rules.offer::<dyn TransposeRule>(self).offer::<dyn BatchRule>(self);
    }
}

impl EvalRule for Retype {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        Ok(smallvec![inputs[0].retype(&self.0)?])
    }
}

fn retype_derivative(derivative: &Option<Value>, ty: Option<Type>) -> Result<Tangents> {
    Ok(smallvec![derivative.as_ref().zip(ty).map(|(value, ty)| value.retype(&ty)).transpose()?])
}

impl JvpRule for Retype {
    fn jvp(&self, _: &[Value], _: &[Value], tangents: &[Option<Value>]) -> Result<Tangents> {
        retype_derivative(&tangents[0], self.0.tangent())
    }
}

impl TransposeRule for Retype {
    fn transpose(&self, inputs: &[Operand], cotangents: &[Option<Value>]) -> Result<Tangents> {
        retype_derivative(&cotangents[0], inputs[0].ty().cotangent())
    }
}

impl BatchRule for Retype {
    fn batch(&self, size: usize, inputs: &[Batched]) -> Result<Batches> {
        let Batched { value, axis } = &inputs[0];
        let position = axis.expect("the only input is batched");
        inputs[0].element_type()?.batched_in_array(size, position)?;
        let ty = self.0.batched_in_array(size, position)?;
        Ok(smallvec![Batched { value: value.retype(&ty)?, axis: *axis }])
    }
}
