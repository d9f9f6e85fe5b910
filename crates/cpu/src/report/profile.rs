//! Where a program's time goes.

use std::cell::Cell;
use std::fmt;
use std::ptr::with_exposed_provenance;
use std::time::{Duration, Instant};

use tanjit_core::{Result, Source};

use super::{Lines, Report};

/// A part with less than this share of the time is not printed.
const NEGLIGIBLE: f64 = 0.002;

/// The time of a call, part by part. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The mean time of a call, less that of reading the clock. What the entries leave of it
    /// went into making the call.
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

/// Charges the time to whichever region is running. The last account is for none.
pub(crate) struct Stopwatch {
    running: Cell<(usize, Instant)>,
    /// The time in each region, and how often the watch was switched to it.
    accounts: Vec<Cell<(Duration, u64)>>,
    /// Generated code counts here how often each region runs.
    pub(crate) runs: Vec<Cell<u64>>,
}

/// Switches a stopwatch to a region.
///
/// # Safety
/// The slots are the context, the address of a stopwatch of this thread, and a region's number.
pub(crate) unsafe extern "C" fn switch_to(slots: *const u64) -> u64 {
    // SAFETY: the caller filled the slots as described.
    unsafe {
        let [_, stopwatch, region] = slots.cast::<[usize; 3]>().read();
        (*with_exposed_provenance::<Stopwatch>(stopwatch)).switch(region);
    }
    0
}

impl Stopwatch {
    pub(crate) fn new(regions: usize) -> Self {
        let (accounts, runs) = (vec![Cell::default(); regions + 1], vec![Cell::new(0); regions]);
        Self { running: Cell::new((regions, Instant::now())), accounts, runs }
    }

    fn switch(&self, region: usize) {
        let now = Instant::now();
        let (ended, since) = self.running.replace((region, now));
        self.accounts[ended].update(|(time, laps)| (time + (now - since), laps + 1));
    }

    /// Repeats `call`, whose code reports to this stopwatch, for `duration`.
    pub(crate) fn profile(
        &self,
        report: &Report<'_>,
        duration: Duration,
        call: impl Fn() -> Result<()>,
    ) -> Result<Profile> {
        let none = self.runs.len();
        let call = || call().map(|()| self.switch(none));
        // The first call also starts the threads and makes the workspace.
        call()?;
        let runs: Vec<_> = self.runs.iter().map(Cell::get).collect();
        let idle_laps = |_| {
            self.accounts.iter().for_each(|account| _ = account.take());
            (0..100).for_each(|_| self.switch(none));
            self.accounts[none].take().0 / 100
        };
        let overhead = (0..10).map(idle_laps).min().unwrap_or_default();
        let (start, mut calls) = (Instant::now(), 0u64);
        while calls == 0 || start.elapsed() < duration {
            call()?;
            calls += 1;
        }

        let time = |region: usize| {
            let (time, laps) = self.accounts[region].get();
            time.saturating_sub(overhead.mul_f64(laps as f64)).div_f64(calls as f64)
        };
        let entry = |number: usize| ProfileEntry {
            name: report.regions[number].kind.to_string(),
            operations: report.operations(number),
            sources: report.sources(number),
            runs: runs[number],
            time: time(number),
            bytes: report.regions[number].bytes.saturating_mul(runs[number]),
            flops: report.regions[number].flops.saturating_mul(runs[number]),
        };
        let mut entries: Vec<_> = (0..none).filter(|region| runs[*region] > 0).map(entry).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(Profile { time: (0..=none).map(time).sum(), entries })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, " share       time     runs       bytes    GB/s  GFLOP/s  what")?;
        let share = |time: Duration| time.div_duration_f64(self.time.max(Duration::from_nanos(1)));
        let shown = self.entries.partition_point(|entry| share(entry.time) >= NEGLIGIBLE);
        let (shown, others) = self.entries.split_at(shown);
        for ProfileEntry { name, operations, sources, runs, time, bytes, flops } in shown {
            let [traffic, speed] = [bytes, flops].map(|n| *n as f64 / time.as_secs_f64() / 1e9);
            write!(f, "{:5.1}% {time:>10.2?} {runs:8} {bytes:11} ", 100.0 * share(*time))?;
            let what = format!("{name}: {} ({})", operations.join(", "), Lines(sources));
            writeln!(f, "{traffic:7.1} {speed:8.1}  {}", what.replace(char::is_control, " "))?;
        }
        let total = |entries: &[ProfileEntry]| entries.iter().map(|entry| entry.time).sum();
        let mut line = |time: Duration, what: &str| {
            writeln!(f, "{:5.1}% {time:>10.2?} {:39}{what}", 100.0 * share(time), "")
        };
        if !others.is_empty() {
            line(total(others), &format!("{} more", others.len()))?;
        }
        line(self.time.saturating_sub(total(&self.entries)), "making the call")
    }
}
