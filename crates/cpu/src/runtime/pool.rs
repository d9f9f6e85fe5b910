//! A fork-join pool whose hand-off costs about a microsecond.
//!
//! The caller takes work too and waits only for workers that have joined in, so a worker that is
//! asleep or off its core delays nothing. A pool serves one caller at a time; a second one does
//! its work alone.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long an idle worker spins: longer than the gap between the kernels of one program.
const SPIN: Duration = Duration::from_micros(150);

/// The address space of a worker: its stack, and the heap that glibc sets aside for it.
const THREAD_BYTES: usize = 66 << 20;

/// After this it lets others have its core: on a busy machine that may be the caller's too.
const EAGER: Duration = Duration::from_micros(2);

/// The bit of [`Pool::gate`] that lets workers in; the other bits count those inside.
const OPEN: usize = 1 << (usize::BITS - 1);

/// A task gets its own number and that of the thread that runs it (the caller's is 0).
type Task<'a> = dyn Fn(usize, usize) + Sync + 'a;

/// A fixed number of threads, the caller among them.
pub(crate) struct Pool {
    crew: Mutex<Crew>,
    /// Counts the jobs posted, so that a worker can tell a new one.
    posted: AtomicUsize,
    gate: AtomicUsize,
    job: UnsafeCell<Option<(*const Task<'static>, usize)>>,
    seats: Box<[Seat]>,
}

// SAFETY: `job` is written only by the holder of `crew`, while the gate is closed and empty, and
// read only by workers inside the gate. The task that it points to is `Sync`.
unsafe impl Sync for Pool {}
// SAFETY: as above; nothing in a pool belongs to one thread.
unsafe impl Send for Pool {}

/// The workers, started on first use and again in a forked child, which inherits none.
#[derive(Default)]
struct Crew {
    workers: Vec<Thread>,
    started_after_forks: Option<usize>,
}

/// What belongs to one thread, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    /// The next task of this thread's share.
    next: AtomicUsize,
    asleep: AtomicBool,
}

impl Pool {
    /// The process's pool of `threads` threads.
    pub(crate) fn shared(threads: usize) -> &'static Pool {
        static POOLS: Mutex<Vec<&'static Pool>> = Mutex::new(Vec::new());
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.iter().find(|pool| pool.threads() == threads) {
            return pool;
        }
        let pool = Box::leak(Box::new(Pool {
            crew: Mutex::default(),
            posted: AtomicUsize::new(0),
            gate: AtomicUsize::new(0),
            job: UnsafeCell::new(None),
            seats: (0..threads).map(|_| Seat::default()).collect(),
        }));
        pools.push(pool);
        pool
    }

    pub(crate) fn threads(&self) -> usize {
        self.seats.len()
    }

    /// Calls `task(i, thread)` once for each `i` below `count`. No two calls that overlap in time
    /// get the same `thread`. A task must not panic.
    pub(crate) fn run(&'static self, count: usize, task: &Task<'_>) {
        self.run_watched(count, task, &|| {});
    }

    /// The same, with the caller calling `watch` now and then if it must wait long for the others.
    pub(crate) fn run_watched(&'static self, count: usize, task: &Task<'_>, watch: &dyn Fn()) {
        let crew = (count > 1 && self.threads() > 1).then(|| self.crew.try_lock().ok());
        let Some(mut crew) = crew.flatten() else {
            return (0..count).for_each(|i| task(i, 0));
        };
        if crew.started_after_forks != Some(forks()) {
            self.start(&mut crew);
        }
        for (thread, seat) in self.seats.iter().enumerate() {
            seat.next.store(self.share(thread, count), Relaxed);
        }
        // SAFETY: we hold `crew` and the gate is closed and empty, so nobody else touches `job`.
        // The erased lifetime is not outlived: `_close` waits until every worker has left.
        unsafe {
            let erased = std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task);
            *self.job.get() = Some((erased, count));
        }
        let _close = CloseOnDrop(&self.gate, watch);
        self.gate.store(OPEN, Release);
        self.posted.fetch_add(1, SeqCst);
        for (worker, seat) in crew.workers.iter().zip(&self.seats[1..]).take(count - 1) {
            if seat.asleep.load(SeqCst) {
                worker.unpark();
            }
        }
        self.work(0, count, task);
    }

    /// The first task of a thread's share. Shares are contiguous and the same from one kernel to
    /// the next, so a thread finds its rows in its own cache.
    fn share(&self, thread: usize, count: usize) -> usize {
        (thread * count).div_ceil(self.threads())
    }

    /// Runs this thread's share, then whatever is left of the others'.
    fn work(&self, thread: usize, count: usize, task: &Task<'_>) {
        for owner in (thread..self.threads()).chain(0..thread) {
            let (next, end) = (&self.seats[owner].next, self.share(owner + 1, count));
            while next.load(Relaxed) < end {
                let claimed = next.fetch_add(1, Relaxed);
                if claimed < end {
                    task(claimed, thread);
                }
            }
        }
    }

    fn start(&'static self, crew: &mut Crew) {
        self.gate.store(0, Relaxed);
        crew.started_after_forks = Some(forks());
        // Where the system refuses a thread, the others take over its share.
        crew.workers = (1..self.threads())
            .map_while(|thread| {
                // A thread that gets its stack but no heap ends the process. The last few that
                // were spawned may not have taken theirs yet.
                tanjit_core::check_memory((thread.min(8) + 2) * THREAD_BYTES).ok()?;
                let builder = thread::Builder::new().name(format!("tanjit-{thread}"));
                builder.spawn(move || self.serve(thread)).ok().map(|handle| handle.thread().clone())
            })
            .collect();
    }

    fn serve(&self, thread: usize) {
        let mut seen = 0;
        loop {
            seen = self.wait_for_job(thread, seen);
            let enter = |gate| (gate & OPEN != 0).then_some(gate + 1);
            if self.gate.fetch_update(Acquire, Relaxed, enter).is_ok() {
                // SAFETY: while we are inside the gate, the caller keeps `job` and its task alive
                // and unchanged.
                let job = unsafe { (*self.job.get()).map(|(task, count)| (&*task, count)) };
                if let Some((task, count)) = job {
                    self.work(thread, count, task);
                }
                self.gate.fetch_sub(1, Release);
            }
        }
    }

    fn wait_for_job(&self, thread: usize, seen: usize) -> usize {
        let asleep = &self.seats[thread].asleep;
        let mut idle_since = Instant::now();
        loop {
            for _ in 0..32 {
                let posted = self.posted.load(Acquire);
                if posted != seen {
                    return posted;
                }
                std::hint::spin_loop();
            }
            let idle = idle_since.elapsed();
            if idle > SPIN {
                // The caller counts the job, then reads `asleep`; we do the reverse, so one of
                // us sees the other.
                asleep.store(true, SeqCst);
                if self.posted.load(SeqCst) == seen {
                    thread::park();
                }
                asleep.store(false, Relaxed);
                idle_since = Instant::now();
            } else if idle > EAGER {
                thread::yield_now();
            }
        }
    }
}

/// Closes a gate and waits until it is empty, calling a function now and then.
struct CloseOnDrop<'a>(&'a AtomicUsize, &'a dyn Fn());

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.fetch_and(!OPEN, Relaxed);
        let mut spins = 0u32;
        while self.0.load(Acquire) != 0 {
            spins = spins.saturating_add(1);
            match spins {
                ..0x400 => std::hint::spin_loop(),
                // A worker that takes long may be waiting for this very core.
                0x400..0x10000 => thread::yield_now(),
                _ => {
                    thread::sleep(Duration::from_millis(1));
                    (self.1)();
                }
            }
        }
    }
}

/// How many times this process and its ancestors have forked since the first call.
fn forks() -> usize {
    static FORKS: AtomicUsize = AtomicUsize::new(0);
    #[cfg(unix)]
    {
        extern "C" fn count() {
            FORKS.fetch_add(1, Relaxed);
        }
        static WATCH: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only adds to an atomic, which is allowed in a forked child.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    }
    FORKS.load(Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_runs_once_on_a_thread_of_its_own() {
        for threads in [1, 2, 7] {
            let pool = Pool::shared(threads);
            let busy: Vec<_> = (0..threads).map(|_| AtomicBool::new(false)).collect();
            let clashes = AtomicUsize::new(0);
            for count in [0, 1, 2, 3, 64, 1000] {
                let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                pool.run(count, &|i, thread| {
                    clashes.fetch_add(busy[thread].swap(true, SeqCst).into(), SeqCst);
                    runs[i].fetch_add(1, SeqCst);
                    busy[thread].store(false, SeqCst);
                });
                assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1), "{threads} {count}");
            }
            assert_eq!(clashes.into_inner(), 0);
        }
    }

    #[test]
    fn a_parked_worker_is_woken() {
        let pool = Pool::shared(3);
        for _ in 0..2 {
            // Neither task can end until both have begun.
            let both = std::sync::Barrier::new(2);
            pool.run(2, &|_, _| _ = both.wait());
            while !pool.seats[1].asleep.load(SeqCst) {
                thread::yield_now();
            }
        }
    }

    #[test]
    fn callers_may_overlap_and_nest() {
        let pool = Pool::shared(4);
        let total = AtomicUsize::new(0);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    pool.run(10, &|_, _| pool.run(10, &|_, _| _ = total.fetch_add(1, SeqCst)));
                });
            }
        });
        assert_eq!(total.into_inner(), 400);
    }
}
