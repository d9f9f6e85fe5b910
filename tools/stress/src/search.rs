//! Tries one program after the other, and reports those that fail.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tanjit_array::{Array, REGISTRY};
use tanjit_core::{Backend, Stage, catch};
use tanjit_cpu::{Audit, Isa, Native, Optimization};

use crate::check::{Targets, check, function};
use crate::isolate::{Verdict, isolate};
use crate::plant::Plant;
use crate::program::{Program, outline};
use crate::scope::{Scope, Spelling};
use crate::setting::named_dtypes;
use crate::shrink::shrink;
use crate::steps::{Kind, named};

#[derive(clap::Args)]
pub struct Search {
    /// The seed of the first program; each further one has the next.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Stops after this many programs.
    #[arg(long, required_unless_present = "minutes")]
    count: Option<u64>,
    /// Stops after this many minutes.
    #[arg(long)]
    minutes: Option<u64>,
    /// Stops after this many faults.
    #[arg(long, default_value_t = 10)]
    faults: u64,
    /// The instruction sets to try [default: all that this machine runs]
    #[arg(long, value_delimiter = ',')]
    isa: Vec<Isa>,
    /// Makes programs of these kinds of steps only, such as `reduce,scan`.
    #[arg(long, value_delimiter = ',', value_parser = named)]
    kinds: Vec<&'static Kind>,
    /// Reports a failing program as it is, without shrinking it.
    #[arg(long)]
    whole: bool,
    /// Prints the inputs and the kernels of a failing program too.
    #[arg(long)]
    explain: bool,
    /// Puts a fault into the compiler, which the search should then find.
    #[arg(long)]
    plant: Option<Plant>,
}

impl Search {
    /// Gives whether no fault was found.
    pub fn run(&self) -> io::Result<bool> {
        if !self.kinds.is_empty() && self.kinds.iter().all(|kind| kind.blocks > 0) {
            return Err(io::Error::other("--kinds: expected one that holds no other steps too"));
        }
        let mut targets = Targets { isas: self.isa.clone(), plant: self.plant };
        if targets.isas.is_empty() {
            targets.isas.extend(Isa::ALL.iter().filter(|isa| isa.is_supported()));
        }
        crate::steps::prepare();
        let primitives = REGISTRY.iter().map(|primitive| primitive.name().to_owned());
        let dtypes = named_dtypes().into_iter().map(|dtype| dtype.to_string());
        let optimizations = Vec::from_iter(Optimization::ALL.iter().map(|one| format!("{one:?}")));
        let wanted = primitives.chain(dtypes).chain(optimizations.clone());
        let mut tally = BTreeMap::from_iter(wanted.map(|name| (name, 0)));

        let (start, mut tried, mut undecided, mut faults) = (Instant::now(), 0, 0, 0);
        let is_late =
            || self.minutes.is_some_and(|most| start.elapsed() >= Duration::from_mins(most));
        while self.count != Some(tried) && faults < self.faults && !is_late() {
            let seed = self.seed.wrapping_add(tried);
            let outcome = isolate(|| check(&Program::new(seed, &self.kinds), &targets))?;
            for name in outcome.reached {
                tally.entry(name).and_modify(|programs| *programs += 1);
            }
            tried += 1;
            match &outcome.verdict {
                Verdict::Passed => {}
                Verdict::Undecided => undecided += 1,
                Verdict::Failed { stage, manner } => {
                    faults += 1;
                    println!("seed {seed}: {manner} in {stage}");
                    self.report(Program::new(seed, &self.kinds), &outcome.verdict, &targets)?;
                }
            }
        }
        let isas = Vec::from_iter(targets.isas.iter().map(|isa| isa.name())).join(", ");
        let seconds = start.elapsed().as_secs();
        println!(
            "{tried} programs on {isas} in {seconds} s: {faults} failed, {undecided} undecided"
        );
        let counts =
            Vec::from_iter(optimizations.iter().map(|name| format!("{name} {}", tally[name])));
        println!("optimized by {}", counts.join(", "));
        tally.retain(|_, programs| *programs == 0);
        match Vec::from_iter(tally.into_keys()).join(", ") {
            names if names.is_empty() => {
                println!("they had every primitive, dtype and optimization")
            }
            names => println!("none of them had {names}"),
        }
        Ok(faults == 0)
    }

    fn report(&self, mut program: Program, verdict: &Verdict, targets: &Targets) -> io::Result<()> {
        let run = |program: &Program| isolate(|| check(program, targets));
        if !self.whole {
            program = shrink(program, |simpler| Ok(run(simpler)?.verdict == *verdict))?;
        }
        let described = isolate(|| {
            let scope = Scope::new(&program, Spelling::Structured);
            eprintln!("{:?}\n{}", scope.setting, outline(&program.steps));
            let Ok(Ok(function)) = catch(|| function(&scope)) else { return Ok(false) };
            eprintln!("{}", function.graph);
            if self.explain {
                function
                    .captured
                    .iter()
                    .for_each(|x| eprintln!("{:?}", Array::from_value(x.clone())));
                let audit = Audit { halvings: scope.setting.halvings, place: None, witness: None };
                // SAFETY: nothing is placed.
                let native = unsafe { Native::with_isa(targets.isas[0])?.audit(audit) };
                eprintln!(
                    "{}",
                    function.explain(&(Arc::new(native) as Arc<dyn Backend>), Stage::Kernels)?
                );
            }
            Ok(true)
        })?;
        println!("{}{}", described.text, run(&program)?.text);
        Ok(())
    }
}
