//! A domain of quantities with physical units, which are checked while tracing and then erased.

use std::fmt;
use std::sync::LazyLock;

use tanjit::extend::{
    AVal, ArrayType, ExpandRule, OrRaise, Primitive, Rules, Type, Types, Value, Values, bind_one,
    ensure, error, operands, register_add, register_div, register_lt, register_mul, register_neg,
    register_sub, smallvec,
};
use tanjit::prelude::*;
use tanjit::{Result, Stage, catch};

/// The powers of the kilogram, the metre and the second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unit(pub [i8; 3]);

/// Mass.
pub const KILOGRAM: Unit = Unit([1, 0, 0]);
/// Length.
pub const METRE: Unit = Unit([0, 1, 0]);
/// Time.
pub const SECOND: Unit = Unit([0, 0, 1]);

impl Unit {
    /// This unit times a power of `other`.
    pub fn times(self, other: Self, power: i8) -> Self {
        Self(std::array::from_fn(|base| self.0[base] + power * other.0[base]))
    }

    /// The numbers, in this unit.
    pub fn of(self, numbers: impl Into<Array>) -> Value {
        LazyLock::force(&OPERATORS).clone().or_raise();
        let numbers = numbers.into();
        numbers.value().retype(&quantity(numbers.ty(), self)).or_raise()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factors = ["kg", "m", "s"].iter().zip(self.0).filter_map(|(base, power)| match power {
            0 => None,
            1 => Some(base.to_string()),
            _ => Some(format!("{base}^{power}")),
        });
        let text = factors.collect::<Vec<_>>().join(" ");
        f.write_str(if text.is_empty() { "1" } else { &text })
    }
}

/// The abstract value: an array and its unit.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Quantity {
    array: ArrayType,
    unit: Unit,
}

/// A quantity without a unit is a plain array.
fn quantity(array: &ArrayType, unit: Unit) -> Type {
    let array = array.with_weak(false);
    if unit == Unit::default() { array.into() } else { Quantity { array, unit }.into() }
}

/// The unit of a quantity or of a plain array.
pub fn unit(ty: &Type) -> Unit {
    ty.downcast::<Quantity>().map_or_else(Unit::default, |quantity| quantity.unit)
}

/// The numbers of a quantity, without their unit.
pub fn numbers(value: &Value) -> Array {
    Array::from_value(value.to_representation().or_raise())
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.array, self.unit)
    }
}

impl AVal for Quantity {
    fn representation(&self) -> Option<&ArrayType> {
        Some(&self.array)
    }

    fn tangent(&self) -> Option<Type> {
        self.array.tangent().map(|_| quantity(&self.array, self.unit))
    }

    /// A cotangent times a tangent is a pure number.
    fn cotangent(&self) -> Option<Type> {
        self.array.tangent().map(|_| quantity(&self.array, Unit::default().times(self.unit, -1)))
    }

    /// A gradient is in the output's unit over the input's.
    fn gradient(&self, cotangent: &Type) -> Type {
        let scaled = |array| quantity(array, self.unit.times(unit(cotangent), 1));
        cotangent.representation().map_or_else(|| cotangent.clone(), scaled)
    }

    fn batch_rank(&self) -> Option<usize> {
        Some(self.array.rank())
    }

    fn batched(&self, size: usize, axis: usize) -> Result<Type> {
        Ok(quantity(self.array.batched(size, axis)?.array()?, self.unit))
    }

    fn unbatched(&self, axis: usize) -> Result<(usize, Type)> {
        let (size, element) = self.array.unbatched(axis)?;
        Ok((size, quantity(element.array()?, self.unit)))
    }
}

fn common_unit(verb: &str, a: &Value, b: &Value) -> Result<Unit> {
    let (a, b) = (unit(a.ty()), unit(b.ty()));
    ensure!(a == b, Type, "cannot {verb} quantities in {a} and in {b}");
    Ok(a)
}

/// Each rule does its arithmetic on the units at once, and leaves that on the numbers to arrays.
static OPERATORS: LazyLock<Result<()>> = LazyLock::new(|| {
    let product = |a: &Value, b: &Value, power| unit(a.ty()).times(unit(b.ty()), power);
    register_add::<Quantity>(|a, b| {
        Ok(Some(common_unit("add", a, b)?.of(numbers(a) + numbers(b))))
    })?;
    register_sub::<Quantity>(|a, b| {
        Ok(Some(common_unit("subtract", a, b)?.of(numbers(a) - numbers(b))))
    })?;
    register_mul::<Quantity>(move |a, b| Ok(Some(product(a, b, 1).of(numbers(a) * numbers(b)))))?;
    register_div::<Quantity>(move |a, b| Ok(Some(product(a, b, -1).of(numbers(a) / numbers(b)))))?;
    register_lt::<Quantity>(|a, b| {
        common_unit("compare", a, b).map(|_| Some(numbers(a).lt(numbers(b)).into()))
    })?;
    register_neg::<Quantity>(|x| Ok(unit(x.ty()).of(-numbers(x))))?;
    Ok(())
});

/// A primitive of the domain. It expands into arrays, so it needs no other rule.
#[derive(Debug, PartialEq, Eq, Hash)]
struct SquareRoot;

impl Unit {
    fn square_root(self) -> Result<Self> {
        ensure!(
            self.0.iter().all(|power| power % 2 == 0),
            Type,
            "{self} is not the square of a unit"
        );
        Ok(Self(self.0.map(|power| power / 2)))
    }
}

impl Primitive for SquareRoot {
    fn name(&self) -> &str {
        "square_root"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        let [x] = operands(inputs)?;
        let array = x.representation().filter(|array| array.dtype().is_float());
        let array = array.ok_or_else(|| error!(Type, "expected a quantity of floats"))?;
        Ok(smallvec![quantity(array, unit(x).square_root()?)])
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules.offer::<dyn ExpandRule>(self);
    }
}

impl ExpandRule for SquareRoot {
    fn expand(&self, inputs: &[Value]) -> Result<Values> {
        Ok(smallvec![unit(inputs[0].ty()).square_root()?.of(numbers(&inputs[0]).sqrt())])
    }
}

/// The square root of a quantity.
#[track_caller]
pub fn sqrt(x: &Value) -> Value {
    bind_one(SquareRoot, [x]).or_raise()
}

/// The energy of a body that has a mass, a height, a speed and a gravity to contend with.
pub fn energy([mass, height, speed, gravity]: &[Value; 4]) -> Value {
    mass * gravity * height + 0.5 * mass * speed * speed
}

/// Arguments for [`energy`].
pub fn ball() -> [Value; 4] {
    let (speed, acceleration) = (METRE.times(SECOND, -1), METRE.times(SECOND, -2));
    [KILOGRAM.of(2.0), METRE.of(10.0), speed.of(3.0), acceleration.of(9.75)]
}

/// A quantity as text.
pub fn show(value: &Value) -> String {
    format!("{} {}", numbers(value), unit(value.ty()))
}

/// Shows a unit error, a gradient with units, and that units leave no trace in the program.
pub fn main() -> Result<()> {
    let mistake =
        jit(|(length, time): (Value, Value)| length + time).lower((METRE.of(1.0), SECOND.of(1.0)));
    println!("while tracing: {}", mistake.expect_err("metres and seconds do not add"));

    let (total, slopes) = catch(|| value_and_grad(energy)(&ball()))?;
    println!("energy: {}", show(&total));
    for (name, slope) in ["mass", "height", "speed", "gravity"].iter().zip(&slopes) {
        println!("  per {name}: {}", show(slope));
    }

    let [_, height, _, gravity] = ball();
    println!("time to fall: {}", show(&sqrt(&(2.0 * height / gravity))));

    let program = |arguments| jit(energy).lower(arguments)?.explain(Stage::Graph);
    let with_units = program(ball())?;
    let without = program(ball().map(|value| numbers(&value).into()))?;
    println!("compiled as if there were no units: {}\n{with_units}", with_units == without);
    Ok(())
}
