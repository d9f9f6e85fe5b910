//! Everything that is checked of one program.

use std::collections::BTreeSet;
use std::sync::Arc;

use tanjit_array::Array;
use tanjit_array::harness::check_grads;
use tanjit_core::{
    ArrayType, Backend, Buffer, Closure, Graph, Interpreter, OrRaise, Output, Result, Type, Value,
    jit, trace, with_backend,
};
use tanjit_cpu::{Audit, Isa, Native, Optimization};

use crate::compare::{Reference, check_same, interpret};
use crate::fence::{self, Fence};
use crate::isolate::{enter, reach};
use crate::plant::Plant;
use crate::program::Program;
use crate::scope::{Scope, Spelling};

/// What programs are run on.
#[derive(Clone)]
pub struct Targets {
    pub isas: Vec<Isa>,
    pub plant: Option<Plant>,
}

/// Runs `program` in every way. Gives `false` if some comparison was not possible.
pub fn check(program: &Program, targets: &Targets) -> Result<bool> {
    let interpreter: Arc<dyn Backend> = Arc::new(Interpreter);
    with_backend(&interpreter, || {
        enter("tracing", false);
        let scope = Scope::new(program, Spelling::Structured);
        let written = function(&scope)?;
        names(&written.graph).iter().for_each(|name| reach(name));
        let expanded = written.expand()?;
        enter("the interpreter", false);
        let reference = Reference::new(&expanded, scope.setting.promise)?;

        let mut is_decided = true;
        for &isa in &targets.isas {
            let native = |threads, place: Option<Fence>| {
                enter(&format!("{isa} at {threads} threads"), true);
                let native = Native::with_isa(isa)?.threads(threads)?;
                let native = targets.plant.map_or(native.clone(), |plant| plant.in_backend(native));
                let tell: fn(Optimization) = |applied| reach(&format!("{applied:?}"));
                let witness = Some(tell);
                // SAFETY: a fence's memory lasts, lies against a page, and is used with one thread.
                Result::<_>::Ok(unsafe {
                    native.audit(Audit { halvings: scope.setting.halvings, place, witness })
                })
            };
            let mut fences: [Fence; 2] = [fence::before_guard, fence::after_guard];
            if scope.choices.clone().one_in(3) {
                fences.reverse();
            }
            let alone = run_fenced(&expanded, native(1, Some(fences[0]))?, fences[0])?;
            is_decided &= reference.check(&alone)?;
            check_same(&run_donating(&expanded, native(2, None)?)?, &alone)?;
            check_same(&run_fenced(&expanded, native(7, None)?, fences[1])?, &alone)?;
        }

        enter("unrolling", false);
        let unrolled = function(&Scope::new(program, Spelling::Unrolled))?.expand()?;
        if unrolled.graph != expanded.graph {
            is_decided &= reference.check(&interpret(&unrolled, &unrolled.captured)?)?;
        }
        if scope.setting.is_smooth {
            enter("finite differences", false);
            let smooth = jit(|arguments: Vec<Array>| scope.results(&arguments).or_raise());
            check_grads(|arguments| smooth.call(arguments), &scope.made, 1)?;
        }
        Ok(is_decided)
    })
}

/// The program as a function that has captured all its inputs.
pub fn function(scope: &Scope<'_>) -> Result<Closure> {
    let results =
        |_: &[Value]| Ok(scope.results(&scope.made)?.into_iter().map(Value::from).collect());
    Ok(trace("the program", [], results)?.pruned())
}

/// The names of the primitives and of the dtypes in `graph`.
pub fn names(graph: &Graph) -> BTreeSet<String> {
    let (mut pending, mut names) = (vec![graph], BTreeSet::new());
    while let Some(graph) = pending.pop() {
        for equation in graph.equations() {
            pending.extend(equation.primitive().graphs());
            names.insert(equation.primitive().name().to_owned());
            let types =
                equation.outputs().iter().filter_map(|&var| graph.var_type(var).array().ok());
            names.extend(types.map(|ty| ty.dtype().to_string()));
        }
    }
    names
}

/// Runs with each input and each result against a guard page.
fn run_fenced(function: &Closure, native: Native, fence: Fence) -> Result<Vec<Array>> {
    let inputs = function.captured.iter().map(|input| fence::copy(fence, input));
    let fenced =
        Closure { graph: function.graph.clone(), captured: inputs.collect::<Result<_>>()? };
    let types = function.graph.output_types().map(Type::array).collect::<Result<Vec<_>>>()?;
    let mut rooms = Vec::new();
    for ty in &types {
        rooms.push(fence::room(fence, ty.bytes()?));
    }
    // SAFETY: a room lies against a page and is a whole number of elements long, and so is aligned.
    let output = |(ty, room): (&&ArrayType, _)| unsafe { Output::from_bytes(ty.dtype(), room) };
    let mut outputs =
        Vec::from_iter(types.iter().zip(rooms.iter_mut().map(|room| &mut **room)).map(output));
    fenced.compile(&(Arc::new(native) as _))?.call_into(&[], &mut outputs)?;

    let arrays = |values: &[Value]| Vec::from_iter(values.iter().cloned().map(Array::from_value));
    check_same(&arrays(&fenced.captured), &arrays(&function.captured))
        .map_err(|error| error.context("an input was written"))?;
    let result = |(ty, room): (&ArrayType, &mut [u8])| {
        Value::from_buffer(ty.clone(), Buffer::copy_of(room)?).map(Array::from_value)
    };
    types.into_iter().zip(rooms).map(result).collect()
}

/// Runs on inputs that nothing else holds, whose memory the results may take.
fn run_donating(function: &Closure, native: Native) -> Result<Vec<Array>> {
    let copy = |input: &Value| {
        let bytes = input.buffer().expect("inputs are on the host").bytes();
        Value::from_buffer(input.ty().array()?.clone(), Buffer::copy_of(bytes)?)
    };
    let inputs = function.captured.iter().map(copy).collect::<Result<_>>()?;
    let compiled = function.compile(&(Arc::new(native) as _))?;
    Ok(compiled.executable().run(inputs)?.into_iter().map(Array::from_value).collect())
}
