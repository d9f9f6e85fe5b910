//! Where the time of compiling goes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

macro_rules! phases {
    ($($phase:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Phase { $($phase),* }

        const NAMES: &[&str] = &[$($name),*];
    };
}

phases! {
    Simplify "simplify",
    Lower "lower",
    Inline "inline",
    Tile "tile",
    Schedule "schedule",
    Emit "emit",
    Cache "cache",
    ScalarPasses "scalar passes",
    Vectorize "vectorize",
    VectorPasses "vector passes",
    Codegen "generate code",
    Link "link",
}

/// Adds up the time of each phase of compiling, for [`Native::timed`](crate::Native::timed).
#[derive(Debug, Default)]
pub struct CompileTimes([AtomicU64; NAMES.len()]);

impl CompileTimes {
    /// The name of each phase, in the order they run, with its time so far on all threads together.
    pub fn phases(&self) -> Vec<(&'static str, Duration)> {
        let times =
            self.0.iter().map(|nanoseconds| Duration::from_nanos(nanoseconds.load(Relaxed)));
        NAMES.iter().copied().zip(times).collect()
    }
}

/// One thread's stopwatch. It reads no clock unless times are wanted.
pub(crate) struct Clock<'a>(Option<(&'a CompileTimes, Instant)>);

impl<'a> Clock<'a> {
    pub(crate) fn start(times: Option<&'a CompileTimes>) -> Self {
        Self(times.map(|times| (times, Instant::now())))
    }

    /// Charges the time since the start or the last lap to `phase`.
    pub(crate) fn lap(&mut self, phase: Phase) {
        if let Some((times, since)) = &mut self.0 {
            let start = std::mem::replace(since, Instant::now());
            times.0[phase as usize].fetch_add((*since - start).as_nanos() as u64, Relaxed);
        }
    }
}
