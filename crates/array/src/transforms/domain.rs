//! Arrays as a domain: the operations that the transforms of `tanjit_core` are built on.

use std::ops;
use std::sync::Arc;

use tanjit_core::{
    ArrayOperations, ArrayType, Backend, Batched, Graph, Kind, Operator, Result, Types, Value,
    Values, catch, link_arrays, masked, merge, presence, register_neg, trace,
};
use tanjit_math::{BinaryOp, OperandType, Scalar};

use super::default_backend;
use crate::control::bind_scan;
use crate::primitives::convert::convert_to;
use crate::simplify::{accumulate_in_place, select_ranks};
use crate::{Array, debug, lax};

struct Arrays;

link_arrays!(Arrays);

fn array(value: &Value) -> Result<Array> {
    value.clone().try_into()
}

type Meaning = fn(&Array, &Array) -> Array;

const OPERATORS: [(Operator, Meaning); 12] = [
    (Operator::Add, |a, b| a + b),
    (Operator::Sub, |a, b| a - b),
    (Operator::Mul, |a, b| a * b),
    (Operator::Div, |a, b| a / b),
    (Operator::Pow, |a, b| a.pow(b)),
    (Operator::Matmul, |a, b| a.matmul(b)),
    (Operator::Eq, |a, b| a.equal(b)),
    (Operator::Ne, |a, b| a.not_equal(b)),
    (Operator::Lt, |a, b| a.lt(b)),
    (Operator::Le, |a, b| a.le(b)),
    (Operator::Gt, |a, b| a.gt(b)),
    (Operator::Ge, |a, b| a.ge(b)),
];

impl ArrayOperations for Arrays {
    fn default_backend(&self) -> Result<Arc<dyn Backend>> {
        default_backend()
    }

    fn register_operators(&self) -> Result<()> {
        for (operator, meaning) in OPERATORS {
            // With an operand of another domain, that domain decides.
            let rule = move |operands: &[&Value]| match (array(operands[0]), array(operands[1])) {
                (Ok(a), Ok(b)) => catch(|| Some(meaning(&a, &b).into())),
                _ => Ok(None),
            };
            operator.register(Kind::of::<ArrayType>(), "an array", Arc::new(rule))?;
        }
        register_neg::<ArrayType>(|x| catch(|| (-Array::from_value(x.clone())).into())).map(drop)
    }

    fn zeros(&self, ty: &ArrayType) -> Result<Value> {
        let zero = self.with_weak(&Value::scalar(Scalar::zero(ty.dtype())), ty.is_weak())?;
        Ok(lax::broadcast_in_dim(&array(&zero)?, ty.shape(), &[])?.into())
    }

    fn with_weak(&self, x: &Value, weak: bool) -> Result<Value> {
        let x = array(x)?;
        Ok(convert_to(&x, OperandType { dtype: x.dtype(), weak })?.into())
    }

    fn add(&self, a: &Value, b: &Value) -> Result<Value> {
        Ok(lax::binary(BinaryOp::Add, &array(a)?, &array(b)?)?.into())
    }

    fn repeat(&self, x: &Value, size: usize, axis: usize) -> Result<Value> {
        let (x, batch) = (array(x)?, x.ty().batched(size, axis)?);
        let axes: Vec<_> = (0..=x.ndim()).filter(|&other| other != axis).collect();
        Ok(lax::broadcast_in_dim(&x, batch.array()?.shape(), &axes)?.into())
    }

    fn move_axis(&self, x: &Value, from: usize, to: usize) -> Result<Value> {
        Ok(array(x)?.moveaxis(from as isize, to as isize).into())
    }

    fn map(&self, graph: &Graph, size: usize, arguments: &[Batched]) -> Result<Values> {
        let shared = arguments.iter().map(|x| x.axis.is_none().then(|| x.value.clone())).collect();
        let mapped = presence(&Vec::from_iter(arguments.iter().map(|x| x.axis)));
        let xs =
            masked(arguments, &mapped).map(|x| x.to_axis(size, 0)).collect::<Result<Values>>()?;
        let rows: Types = masked(graph.input_types(), &mapped).cloned().collect();
        let body = trace("vmap", &rows, |rows| graph.call(&merge(shared, rows.into())))?;
        bind_scan(body, &[], &xs, size, false)
    }

    fn simplify(&self, graph: &Graph) -> Result<Option<Graph>> {
        let selected = select_ranks(graph)?.map(|graph| graph.pruned());
        Ok(accumulate_in_place(selected.as_ref().unwrap_or(graph))?.or(selected))
    }

    fn run_tracking_nans(&self, graph: &Graph, arguments: &[Value]) -> Result<Values> {
        debug::run_tracking_nans(graph, arguments)
    }
}

/// An array to the left of a value of any domain.
macro_rules! mixed_operators {
    ($($Name:ident $method:ident),+) => {$(
        mixed_operators!(@each $Name $method: Array, Value; Array, &Value; &Array, Value; &Array, &Value);
    )+};
    (@each $Name:ident $method:ident: $($Left:ty, $Right:ty);+) => {$(
        impl ops::$Name<$Right> for $Left {
            type Output = Value;

            #[track_caller]
            fn $method(self, other: $Right) -> Value {
                ops::$Name::$method(self.value(), other)
            }
        }
    )+};
}

mixed_operators!(Add add, Sub sub, Mul mul, Div div);

impl From<&Array> for Value {
    fn from(array: &Array) -> Self {
        array.value().clone()
    }
}
