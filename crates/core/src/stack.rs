//! Building a batch from its elements on the host, and taking one apart.

use smallvec::smallvec;

use crate::{
    AVal, ArrayType, Buffer, EvalRule, JvpRule, Operand, Primitive, Result, Rules, Tangents,
    TransposeRule, Type, Types, Value, Values, bind, bind_one, check_types, ensure, error,
    operands, or_zero,
};

fn bytes(value: &Value) -> Result<&[u8]> {
    let buffer = value.buffer().map(Buffer::bytes);
    buffer.ok_or_else(|| error!(Value, "expected an array, found {value:?}"))
}

pub(crate) fn stack_arrays(ty: &ArrayType, elements: &[Value]) -> Result<Value> {
    let ((size, row), found) = (ty.unbatched(0)?, elements.len());
    ensure!(found == size, Type, "expected {size} elements for {ty}, found {found}");
    let (row, mut buffer) = (row.array()?, Buffer::zeroed(ty.bytes()?)?);
    let step = row.bytes()?;
    for (index, element) in elements.iter().enumerate() {
        let fits = element.ty().representation().is_some_and(|found| found.matches(row));
        ensure!(fits, Type, "element {index}: expected {row}, found {}", element.ty());
        buffer.bytes_mut()[index * step..][..step].copy_from_slice(bytes(&element.to_host()?)?);
    }
    Value::from_buffer(ty.clone(), buffer)
}

pub(crate) fn unstack_array(ty: &ArrayType, batch: &Value) -> Result<Values> {
    let (size, element) = ty.unbatched(0)?;
    let fits = batch.ty().representation().is_some_and(|found| found.matches(ty));
    ensure!(fits, Type, "expected {ty}, found {}", batch.ty());
    let batch = batch.to_host()?;
    let (element, bytes) = (element.array()?, bytes(&batch)?);
    let step = element.bytes()?;
    let copy = |index| Buffer::copy_of(&bytes[index * step..][..step]);
    (0..size).map(|index| Value::from_buffer(element.clone(), copy(index)?)).collect()
}

/// Makes a value of the given batched type from its elements.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stack(pub Type);

/// Gives the elements of a batch.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unstack;

fn element_types(batch: &Type) -> Result<Types> {
    let (size, element) = batch.unbatched(0)?;
    Ok(smallvec![element; size])
}

/// Stacks derivatives, of which some may be zero, to a value of type `batch`.
fn stack_derivatives(batch: Type, derivatives: &[Option<Value>]) -> Result<Tangents> {
    let (_, element) = batch.unbatched(0)?;
    let elements = derivatives.iter().map(|derivative| or_zero(derivative, &element));
    Ok(smallvec![Some(bind_one(Stack(batch), &elements.collect::<Result<Values>>()?)?)])
}

fn unstack_derivative(derivative: &Option<Value>) -> Result<Tangents> {
    Ok(bind(Unstack, derivative)?.into_iter().map(Some).collect())
}

impl Primitive for Stack {
    fn name(&self) -> &str {
        "stack_batch"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        check_types("element", &element_types(&self.0)?, inputs.iter().copied())?;
        Ok(smallvec![self.0.clone()])
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules
            .offer::<dyn EvalRule>(self)
            .offer::<dyn JvpRule>(self)
            .offer::<dyn TransposeRule>(self);
    }

    fn runs_on_host(&self) -> bool {
        true
    }
}

impl EvalRule for Stack {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        Ok(smallvec![self.0.stack(inputs)?])
    }
}

impl JvpRule for Stack {
    fn jvp(&self, _: &[Value], _: &[Value], tangents: &[Option<Value>]) -> Result<Tangents> {
        stack_derivatives(self.0.require_tangent()?, tangents)
    }
}

impl TransposeRule for Stack {
    fn transpose(&self, _: &[Operand], cotangents: &[Option<Value>]) -> Result<Tangents> {
        unstack_derivative(&cotangents[0])
    }
}

impl Primitive for Unstack {
    fn name(&self) -> &str {
        "unstack_batch"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        let [batch] = operands(inputs)?;
        element_types(batch)
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules
            .offer::<dyn EvalRule>(self)
            .offer::<dyn JvpRule>(self)
            .offer::<dyn TransposeRule>(self);
    }

    fn runs_on_host(&self) -> bool {
        true
    }
}

impl EvalRule for Unstack {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        inputs[0].ty().unstack(&inputs[0])
    }
}

impl JvpRule for Unstack {
    fn jvp(&self, _: &[Value], _: &[Value], tangents: &[Option<Value>]) -> Result<Tangents> {
        unstack_derivative(&tangents[0])
    }
}

impl TransposeRule for Unstack {
    fn transpose(&self, inputs: &[Operand], cotangents: &[Option<Value>]) -> Result<Tangents> {
        stack_derivatives(inputs[0].ty().require_cotangent()?, cotangents)
    }
}
