//! Samples a hierarchical model with `nuts-rs`. Each chain has a thread, and all call one compiled
//! log density on the sampler's own slices.

mod schools;

use std::collections::HashMap;
use std::time::Instant;
use std::{fmt, thread};

use nuts_rs::rand::rngs::ChaCha8Rng;
use nuts_rs::rand::{Rng, SeedableRng};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};
use schools::DIMENSION;
use tanjit::Compiled;
use tanjit::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const CHAINS: u64 = 4;
const TUNING: u64 = 1000;

/// A function from a position to its log density and the gradient of that.
struct Density<'a>(&'a Compiled);

impl CpuLogpFunc for Density<'_> {
    type LogpError = Failure;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        DIMENSION
    }

    /// Nothing is copied or allocated here.
    fn logp(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> std::result::Result<f64, Failure> {
        let mut value = [0.0];
        let results = &mut [(&mut value).into(), gradient.into()];
        self.0.call_into(&[position.into()], results).map_err(Failure)?;
        Ok(value[0])
    }

    fn expand_vector<R: Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

impl HasDims for Density<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        ["unconstrained_parameter", "dim"].map(|name| (name.into(), DIMENSION as u64)).into()
    }
}

/// A call that failed, which stops the chain.
#[derive(Debug)]
struct Failure(tanjit::Error);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl LogpError for Failure {
    fn is_recoverable(&self) -> bool {
        false
    }
}

/// What one or more chains found.
#[derive(Default)]
struct Draws {
    positions: Vec<f64>,
    steps: u64,
    divergences: u64,
}

fn run_chain(density: &Compiled, number: u64, draws: u64) -> Result<Draws> {
    let mut settings =
        DiagNutsSettings { num_tune: TUNING, num_draws: draws, ..Default::default() };
    settings.adapt_options.step_size_settings.target_accept = 0.95;
    let math = CpuMath::new(Density(density));
    let mut chain = settings.new_chain(number, math, &mut ChaCha8Rng::seed_from_u64(number))?;
    chain.set_position(&[0.5 * number as f64 - 0.7; DIMENSION])?;
    let mut found = Draws::default();
    for draw in 0..TUNING + draws {
        let (position, progress) = chain.draw()?;
        found.steps += progress.num_steps;
        if draw >= TUNING {
            found.positions.extend(position);
            found.divergences += u64::from(progress.diverging);
        }
    }
    Ok(found)
}

/// Takes `draws` from each chain, and gives the mean and standard deviation of each quantity.
fn sample(draws: u64) -> Result<Vec<(f64, f64)>> {
    let start = Instant::now();
    let density = jit(value_and_grad(schools::log_density));
    let density = &density.lower(Array::zeros(&[DIMENSION], DType::F64))?.compile()?;
    println!("compiled the log density and its gradient in {:.1?}", start.elapsed());

    let (start, mut all) = (Instant::now(), Draws::default());
    thread::scope(|scope| -> Result<()> {
        let spawn = |number| scope.spawn(move || run_chain(density, number, draws));
        for thread in (0..CHAINS).map(spawn).collect::<Vec<_>>() {
            let Draws { positions, steps, divergences } =
                thread.join().expect("no chain panics")?;
            all.positions.extend(positions);
            (all.steps, all.divergences) = (all.steps + steps, all.divergences + divergences);
        }
        Ok(())
    })?;
    let Draws { positions, steps, divergences } = all;
    let time = start.elapsed();
    println!(
        "{CHAINS} chains of {draws} draws in {time:.1?}: {steps} steps, {divergences} diverged"
    );

    let positions = Array::from_slice(&positions, &[positions.len() / DIMENSION, DIMENSION]);
    let quantities = vmap(schools::quantities)(&positions);
    Ok(quantities.mean_over(0).to_vec().into_iter().zip(quantities.std_over(0).to_vec()).collect())
}

fn main() -> Result<()> {
    let found = sample(25_000)?;
    let names =
        ["mean".into(), "spread".into()].into_iter().chain((1..).map(|k| format!("school {k}")));
    println!("\n{:10}{:>14}{:>16}", "", "sampled", "exact");
    for (name, (found, exact)) in names.zip(found.into_iter().zip(schools::exact())) {
        println!("{name:10}{:7.2} ± {:.2}  {:7.2} ± {:.2}", found.0, found.1, exact.0, exact.1);
    }
    Ok(())
}

#[test]
fn the_draws_have_the_exact_moments() -> Result<()> {
    // With a few thousand effective draws, these bounds are about five standard errors.
    for (found, exact) in sample(2000)?.into_iter().zip(schools::exact()) {
        assert!((found.0 - exact.0).abs() < 0.08 * exact.1, "{found:?} against {exact:?}");
        assert!((found.1 / exact.1 - 1.0).abs() < 0.1, "{found:?} against {exact:?}");
    }
    Ok(())
}
