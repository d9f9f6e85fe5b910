//! Where a program's time goes.
//!
//! On entering a region the code stores its number and counts the entry, and another thread samples
//! that number. Unlike reading a clock, this hardly slows the tightest loop.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use tanjit_core::{Result, Source, error};

use super::{Lines, Report};

/// The pause between samples.
const INTERVAL: Duration = Duration::from_micros(100);

/// The time of a call, part by part. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The mean time of a call. What the entries leave of it went into making the call.
    pub time: Duration,
    /// The parts that ran, slowest first.
    pub entries: Vec<ProfileEntry>,
}

/// A kernel, a call of a routine or a stretch of scalar code. The figures are for one call of the
/// program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileEntry {
    /// What `explain` calls it.
    pub name: String,
    /// The primitives that it computes.
    pub operations: Vec<String>,
    /// The lines that they came from.
    pub sources: Vec<Source>,
    /// How often it runs.
    pub runs: u64,
    /// The time of all those runs.
    pub time: Duration,
    /// The bytes that they read and write, not counting what stays inside a kernel.
    pub bytes: u64,
    /// Their floating-point operations, with a function such as `exp` as one; 0 for a routine.
    pub flops: u64,
}

/// Repeats `call` for `duration`, and gives the mean time with each region's share of it.
///
/// The code that `call` runs keeps one more than the number of the running region in
/// `counters[0]`, and counts the entries of region `k` in `counters[k + 1]`.
pub(crate) fn sample(
    report: &Report<'_>,
    counters: &[AtomicU64],
    duration: Duration,
    call: impl Fn() -> Result<()>,
) -> Result<Profile> {
    let call = || call().map(|()| counters[0].store(0, Relaxed));
    // The first call also starts the threads and makes the workspace.
    call()?;
    let runs: Vec<_> = counters[1..].iter().map(|count| count.load(Relaxed)).collect();
    let (is_over, mut hits) = (AtomicBool::new(false), vec![0u32; counters.len()]);
    let time = thread::scope(|scope| {
        let watch = || {
            while !is_over.load(Relaxed) {
                thread::sleep(INTERVAL);
                hits[counters[0].load(Relaxed) as usize] += 1;
            }
        };
        let watcher = thread::Builder::new().spawn_scoped(scope, watch);
        watcher
            .map_err(|cause| error!(Backend, "cannot start a thread to sample from: {cause}"))?;
        let (start, mut calls, mut outcome) = (Instant::now(), 0u64, Ok(()));
        while outcome.is_ok() && (calls == 0 || start.elapsed() < duration) {
            (calls, outcome) = (calls + 1, call());
        }
        is_over.store(true, Relaxed);
        outcome.map(|()| start.elapsed().div_f64(calls as f64))
    })?;

    let samples = f64::from(hits.iter().sum::<u32>().max(1));
    let entry = |number: usize| ProfileEntry {
        name: report.regions[number].kind.to_string(),
        operations: report.operations(number),
        sources: report.sources(number),
        runs: runs[number],
        time: time.mul_f64(f64::from(hits[number + 1]) / samples),
        bytes: report.regions[number].bytes.saturating_mul(runs[number]),
        flops: report.regions[number].flops.saturating_mul(runs[number]),
    };
    let mut entries: Vec<_> = (0..runs.len()).filter(|k| runs[*k] > 0).map(entry).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
    Ok(Profile { time, entries })
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, " share       time     runs       bytes    GB/s  GFLOP/s  what")?;
        let share = |time: Duration| 100.0 * time.div_duration_f64(self.time);
        let seen = || self.entries.iter().filter(|entry| !entry.time.is_zero());
        for ProfileEntry { name, operations, sources, runs, time, bytes, flops } in seen() {
            let [traffic, speed] = [bytes, flops].map(|n| *n as f64 / time.as_secs_f64() / 1e9);
            write!(f, "{:5.1}% {time:>10.2?} {runs:8} {bytes:11} ", share(*time))?;
            let what = format!("{name}: {} ({})", operations.join(", "), Lines(sources));
            writeln!(f, "{traffic:7.1} {speed:8.1}  {}", what.replace(char::is_control, " "))?;
        }
        let rest = self.time.saturating_sub(seen().map(|entry| entry.time).sum());
        writeln!(f, "{:5.1}% {rest:>10.2?} {:39}making the call", share(rest), "")?;
        match self.entries.len() - seen().count() {
            0 => Ok(()),
            unseen => writeln!(f, "{unseen} more were too brief to be sampled"),
        }
    }
}
