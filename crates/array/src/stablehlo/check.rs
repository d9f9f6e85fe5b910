//! Runs the test programs of the StableHLO project, and judges their `check` operations.

use std::ops::RangeInclusive;

use tanjit_core::{Error, Result, Source, Value, current_backend, error};
use tanjit_math::{DType, Scalar};
use tanjit_stablehlo::{Diagnostic, Position};

use super::import::Importer;
use super::module::{Module, to_error};
use crate::Array;

/// The outcome of [`Module::check`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckReport {
    /// How many functions were run.
    pub functions: usize,
    /// How many checks were evaluated.
    pub checks: usize,
    /// An error for each check that does not hold.
    pub failures: Vec<Error>,
}

impl Module<'_> {
    /// Runs a test on the current backend, and evaluates its checks on what that computed.
    /// Constants are passed at run time.
    ///
    /// It runs the function `entry`, if the module has it. By default that is `@main`, or without
    /// one each function that takes no arguments.
    pub fn check(&self, entry: Option<&str>) -> Result<CheckReport> {
        let module = &self.0;
        let entries: Vec<_> = match module.function(entry.unwrap_or("main")) {
            Some(function) => vec![function],
            None if entry.is_some() => Vec::new(),
            None => module.functions.iter().filter(|f| f.body.parameters.is_empty()).collect(),
        };
        let (importer, mut report) = (Importer::for_test(module), CheckReport::default());
        for function in entries {
            let at_function = Source::Line(function.position.line);
            if !function.body.parameters.is_empty() {
                let (name, way_out) = (&function.name, "give it inputs with `tanjit run`");
                return Err(error!(Value, "`@{name}` takes arguments; {way_out}").at(at_function));
            }
            let closure = importer.trace(function)?;
            let checks = importer.take_checks();
            let results = closure.compile(&current_backend()?)?.call([])?;
            for (check, pair) in checks.iter().zip(results.chunks(2)) {
                report.failures.extend(check.failure(&pair[0].to_host()?, &pair[1].to_host()?)?);
            }
            report.functions += 1;
            report.checks += checks.len();
        }
        Ok(report)
    }
}

/// How each element must relate to the expected one. NaN counts as equal to NaN.
pub(super) enum Expectation {
    Equal,
    /// Each component is within this absolute tolerance.
    Near(f64),
    /// The distance in units in the last place is in this range.
    Close(RangeInclusive<u64>),
}

pub(super) struct Check {
    position: Position,
    expectation: Expectation,
    /// The tracers of the found and the expected value, until they are made results.
    operands: Vec<Array>,
}

impl Check {
    pub fn new(position: Position, expectation: Expectation, operands: Vec<Array>) -> Self {
        Self { position, expectation, operands }
    }

    pub fn take(&mut self) -> Vec<Array> {
        std::mem::take(&mut self.operands)
    }

    fn failure(&self, found: &Value, expected: &Value) -> Result<Option<Error>> {
        let ty = found.ty().array()?;
        let holds = |&i: &usize| self.expectation.holds(found.element(i), expected.element(i));
        let mut wrong = (0..ty.size()).filter(|i| !holds(i));
        let Some(first) = wrong.next() else { return Ok(None) };
        let (a, b) = (found.element(first), expected.element(first));
        let bound = match &self.expectation {
            Expectation::Equal => String::new(),
            Expectation::Near(tolerance) => format!(" to within {tolerance}"),
            Expectation::Close(range) => {
                let (least, most, distance) = (range.start(), range.end(), ulp_distance(a, b));
                format!(", {distance} ULP away where {least} to {most} are allowed")
            }
        };
        let (mut rest, mut index) = (first, ty.shape().to_vec());
        for extent in index.iter_mut().rev() {
            (rest, *extent) = (rest / *extent, rest % *extent);
        }
        let (count, size) = (1 + wrong.count(), ty.size());
        let message = format!(
            "check failed for {count} of {size} elements: at {index:?} found {a}, expected {b}{bound}"
        );
        Ok(Some(to_error(Diagnostic::new(self.position, message))))
    }
}

impl Expectation {
    fn holds(&self, found: Scalar, expected: Scalar) -> bool {
        let within = |tolerance: f64| {
            components(found).zip(components(expected)).all(|(a, b)| match a.dtype() {
                DType::Float(_) => {
                    let (a, b) = (a.to_f64(), b.to_f64());
                    a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance
                }
                _ => a == b,
            })
        };
        match self {
            Self::Equal => within(0.0),
            Self::Near(tolerance) => within(*tolerance),
            Self::Close(range) => range.contains(&ulp_distance(found, expected)),
        }
    }
}

fn components(x: Scalar) -> impl Iterator<Item = Scalar> {
    let real = x.dtype().real();
    let count = if x.dtype().is_complex() { 2 } else { 1 };
    (0..count).map(move |i| Scalar::from_bits(real, x.to_bits() >> (i * real.bits())))
}

/// How many steps between neighbouring values lead from `a` to `b`, in the worse component.
fn ulp_distance(a: Scalar, b: Scalar) -> u64 {
    let rank = |x: Scalar| match x.dtype() {
        DType::Float(format) if x.to_f64().is_sign_negative() => {
            -((x.to_bits() & !(1 << (format.bits() - 1))) as i128)
        }
        DType::Float(_) => x.to_bits() as i128,
        _ => x.to_i128(),
    };
    let distance = |(a, b): (Scalar, Scalar)| match a.is_finite() && b.is_finite() {
        true => u64::try_from(rank(a).abs_diff(rank(b))).unwrap_or(u64::MAX),
        false if a == b || a.is_nan() && b.is_nan() => 0,
        false => u64::MAX,
    };
    components(a).zip(components(b)).map(distance).max().unwrap_or(0)
}
