//! The test cases of every primitive, exported and run on XLA: through a PJRT plugin for
//! `scripts/test`, and through the newest JAX for `scripts/test-xla`.

use std::process::Command;
use std::{fs, thread};

use tanjit::backend::with_backend;
use tanjit::extend::{Closure, Value, Values, ensure, error, trace};
use tanjit::stablehlo::export;
use tanjit::{Array, DType, Result, Scalar, npy};
use tanjit_array::REGISTRY;
use tanjit_array::harness::{Listed, Trial, backends, check_close, trials};

use crate::devices::devices;

/// Where XLA itself departs from IEEE 754 or C99 at boundary values: the primitive, and whether
/// that is for complex or for real operands. Its other trials are still compared.
const XLA_DEPARTS: [(&str, bool); 7] = [
    // It ignores the sign of a zero on a branch cut, and at a pole.
    ("sqrt", true),
    ("asin", true),
    ("acos", true),
    ("acosh", true),
    ("digamma", false),
    // It gives NaN at the origin.
    ("atan2", true),
    // It flushes the subnormal power before that is scaled up again.
    ("power_term", false),
];

fn trials_for_xla(primitive: &'static dyn Listed) -> Vec<Trial> {
    let mut trials = trials(primitive).unwrap();
    trials.retain(|trial| {
        let complex = trial.operands().iter().any(|x| x.dtype().is_complex());
        !(trial.is_at_boundaries() && XLA_DEPARTS.contains(&(primitive.name(), complex)))
    });
    trials
}

/// XLA takes subnormal operands for zero, so both sides are given zero for them.
fn flushed(x: &Array) -> Value {
    let DType::Float(format) = x.dtype() else { return x.value().clone() };
    let flush = |position| match x.value().element(position) {
        element if element.to_f64().abs() < format.finfo().smallest_normal => {
            Scalar::from_f64(x.dtype(), 0f64.copysign(element.to_f64()))
        }
        element => element,
    };
    Value::from_fn(x.ty().clone(), flush).unwrap()
}

fn operands(trial: &Trial) -> Values {
    trial.operands().iter().map(flushed).collect()
}

/// All the trials of a primitive as one program, since XLA is slow to start on each.
struct Program {
    function: Closure,
    inputs: Vec<Value>,
    trials: Vec<Trial>,
}

impl Program {
    fn new(primitive: &'static dyn Listed) -> Result<Self> {
        let trials = trials_for_xla(primitive);
        let inputs: Vec<Value> = trials.iter().flat_map(operands).collect();
        let function = trace("test", inputs.iter().map(Value::ty), |mut inputs| {
            let mut results = Values::new();
            for trial in &trials {
                let own = inputs.split_off(..trial.operands().len()).unwrap();
                results.extend(trial.function().call(own)?);
            }
            Ok(results)
        })?;
        Ok(Self { function, inputs, trials })
    }

    /// What differs between XLA's results and the interpreter's.
    fn differences(&self, found: Vec<Array>) -> Result<Vec<String>> {
        let (mut found, mut faults) = (found.into_iter(), Vec::new());
        for trial in &self.trials {
            for expected in trial.function().call(&operands(trial))? {
                let (found, expected) = (found.next().unwrap(), Array::from_value(expected));
                let (dtype, stored) = (expected.dtype(), npy::stored_dtype(expected.dtype()));
                let is_typed = [dtype, stored].contains(&found.dtype());
                ensure!(is_typed, Type, "{trial}: found {}", found.ty());
                // XLA contracts products and sums, and has transcendentals of its own.
                let epsilon = |dtype: DType| dtype.format().map_or(0.0, |f| f.finfo().eps);
                let tolerance = 4.0 * epsilon(dtype) + 256.0 * epsilon(stored);
                let outcome = check_close(&[found.astype(dtype)], &[expected], tolerance);
                faults.extend(outcome.err().map(|error| format!("{trial}: {error}")));
            }
        }
        Ok(faults)
    }
}

/// The program of every primitive, or of those that `TANJIT_PRIMITIVES` lists with commas.
fn programs() -> Vec<(&'static str, Program)> {
    let wanted = std::env::var("TANJIT_PRIMITIVES").ok();
    let is_wanted =
        |name: &str| wanted.as_ref().is_none_or(|all| all.split(',').any(|n| n == name));
    let primitives = REGISTRY.iter().filter(|primitive| is_wanted(primitive.name()));
    let program = |p| with_backend(&backends()[0], || Program::new(p)).unwrap();
    primitives.map(|&p| (p.name(), program(p))).collect()
}

/// Asserts that what `run` gives for each program is what the interpreter gives.
fn assert_agreement(
    programs: &[(&str, Program)],
    run: impl Fn(&str, &Program) -> Result<Vec<Array>> + Sync,
) {
    let check = |(name, program): &(&str, Program)| {
        let compare = |found| with_backend(&backends()[0], || program.differences(found));
        let faults = run(name, program).and_then(compare);
        let faults = faults.unwrap_or_else(|error| vec![format!("{:.400}", error.to_string())]);
        Vec::from_iter(faults.into_iter().map(|fault| format!("`{name}`: {fault}")))
    };
    let (count, check) = (thread::available_parallelism().unwrap().get(), &check);
    let faults: Vec<String> = thread::scope(|scope| {
        let share = |k| Vec::from_iter(programs.iter().skip(k).step_by(count).flat_map(check));
        let threads = Vec::from_iter((0..count).map(|k| scope.spawn(move || share(k))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn primitives_give_the_same_results_on_devices() {
    let backend = devices().select([0]).unwrap().backend();
    assert_agreement(&programs(), |_, program| {
        let results = program.function.compile(backend)?.call(program.inputs.clone())?;
        results.into_iter().map(|result| Array::from_value(result).to_host()).collect()
    });
}

#[test]
#[ignore = "needs XLA_PYTHON, a Python with JAX"]
fn exports_give_the_same_results_on_jax() {
    let python = std::env::var_os("XLA_PYTHON").expect("XLA_PYTHON names a Python with JAX");
    let (root, programs) = (tempfile::tempdir().unwrap(), programs());
    for (name, program) in &programs {
        let folder = root.path().join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("program.mlir"), export(&program.function).unwrap()).unwrap();
        for (k, x) in program.inputs.iter().cloned().enumerate() {
            npy::save(folder.join(format!("in{k}.npy")), &Array::from_value(x)).unwrap();
        }
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/run_on_xla.py");
    let folders = programs.iter().map(|(name, _)| root.path().join(name));
    assert!(Command::new(python).arg(script).args(folders).status().unwrap().success());
    assert_agreement(&programs, |name, program| {
        let folder = root.path().join(name);
        if let Ok(complaint) = fs::read_to_string(folder.join("error.txt")) {
            return Err(error!(Backend, "XLA refuses the program: {complaint}"));
        }
        let count = program.function.graph.outputs().len();
        (0..count).map(|k| npy::load(folder.join(format!("out{k}.npy")))).collect()
    });
}
