//! A fork-join pool whose hand-off costs about a microsecond.
//!
//! The caller takes work too and waits only for workers that have joined in, so a worker that is
//! asleep or off its core delays nothing. A pool serves one caller at a time; a second one does
//! its work alone.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tanjit_core::fork::{self, Lock};
use tanjit_core::with_process_cores;
use tanjit_math::FloatSettings;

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
#[doc(hidden)]
pub struct Pool {
    /// The [generation](fork::generation) of the process in which a caller has the pool, or 0. So
    /// to a forked child the pool is free, even if one of its parent's threads had it.
    taken_in: AtomicUsize,
    crew: UnsafeCell<Crew>,
    /// Counts the jobs posted, so that a worker can tell a new one.
    posted: AtomicUsize,
    gate: AtomicUsize,
    job: UnsafeCell<Option<(*const Task<'static>, usize)>>,
    seats: Box<[Seat]>,
}

// SAFETY: only the caller that has the pool touches `crew`. It writes `job` while the gate is closed
// and empty, and workers read that inside the gate. The task that it points to is `Sync`.
unsafe impl Sync for Pool {}
// SAFETY: as above; nothing in a pool belongs to one thread.
unsafe impl Send for Pool {}

/// The workers, started on first use and again in a forked child, which inherits none.
#[derive(Default)]
struct Crew {
    workers: Vec<Thread>,
    /// The generation of the process that the workers are in.
    started_in: usize,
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
    pub fn shared(threads: usize) -> &'static Pool {
        static POOLS: Lock<Vec<&'static Pool>> = Lock::new(Vec::new());
        POOLS.write(|pools| {
            if let Some(&pool) = pools.iter().find(|pool| pool.threads() == threads) {
                return pool;
            }
            let pool = Box::leak(Box::new(Pool {
                taken_in: AtomicUsize::new(0),
                crew: UnsafeCell::default(),
                posted: AtomicUsize::new(0),
                gate: AtomicUsize::new(0),
                job: UnsafeCell::new(None),
                seats: (0..threads).map(|_| Seat::default()).collect(),
            }));
            pools.push(pool);
            pool
        })
    }

    pub fn threads(&self) -> usize {
        self.seats.len()
    }

    /// Calls `task(i, thread)` once for each `i` below `count`. No two calls that overlap in time
    /// get the same `thread`. A task must not panic.
    pub fn run(&'static self, count: usize, task: &Task<'_>) {
        self.run_watched(count, task, &|| {});
    }

    /// The same, with the caller calling `watch` now and then if it must wait long for the others.
    pub fn run_watched(&'static self, count: usize, task: &Task<'_>, watch: &dyn Fn()) {
        let Some(_turn) = (count > 1 && self.threads() > 1).then(|| self.take()).flatten() else {
            return (0..count).for_each(|i| task(i, 0));
        };
        // SAFETY: we have the pool. A fork may have caught the old crew half written, so it is
        // replaced without being dropped.
        let crew = unsafe {
            if (*self.crew.get()).started_in != fork::generation() {
                self.crew.get().write(self.start());
            }
            &*self.crew.get()
        };
        for (thread, seat) in self.seats.iter().enumerate() {
            seat.next.store(self.share(thread, count), Relaxed);
        }
        // SAFETY: we have the pool and the gate is closed and empty, so nobody else touches `job`.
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

    /// Takes the pool, unless another caller has it.
    fn take(&self) -> Option<Turn<'_>> {
        let now = fork::generation();
        (self.taken_in.swap(now, Acquire) != now).then(|| Turn(&self.taken_in))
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

    fn start(&'static self) -> Crew {
        self.gate.store(0, Relaxed);
        let (starting, started) = std::sync::mpsc::channel::<()>();
        let spawn = |thread: usize| {
            // A thread that gets its stack but no heap ends the process. The last few that were
            // spawned may not have taken theirs yet.
            tanjit_core::check_memory((thread.min(8) + 2) * THREAD_BYTES).ok()?;
            let builder = thread::Builder::new().name(format!("tanjit-{thread}"));
            let starting = starting.clone();
            let serve = move || {
                drop(starting);
                self.serve(thread)
            };
            builder.spawn(serve).ok().map(|handle| handle.thread().clone())
        };
        // Where the system refuses a thread, the others take over its share.
        let workers = with_process_cores(|| (1..self.threads()).map_while(spawn).collect());
        // On a busy machine the first call could else end before the workers run, or have their
        // names. The channel closes when the last of them has begun.
        drop(starting);
        _ = started.recv();
        Crew { workers, started_in: fork::generation() }
    }

    fn serve(&self, thread: usize) {
        // A thread starts with the settings of the one that spawned it.
        let _floats = FloatSettings::standard();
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

/// Frees a pool for the next caller.
struct Turn<'a>(&'a AtomicUsize);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(0, Release);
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

    #[cfg(unix)]
    #[test]
    fn a_child_that_is_forked_during_a_kernel_has_workers() {
        let pool = Pool::shared(5);
        let (step, mut status) = (std::sync::Barrier::new(3), -1);
        thread::scope(|scope| {
            scope.spawn(|| pool.run(2, &|_, _| _ = [step.wait(), step.wait()]));
            step.wait();
            // SAFETY: the child uses only the pool, and leaves without running any destructor.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    let both = std::sync::Barrier::new(2);
                    pool.run(2, &|_, _| _ = both.wait());
                    libc::_exit(0);
                }
                libc::waitpid(child, &mut status, 0);
            }
            step.wait();
        });
        assert_eq!(status, 0);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn workers_do_not_inherit_a_callers_pinning() {
        let cores = || thread::available_parallelism().unwrap().get();
        let (all, both) = (cores(), std::sync::Barrier::new(2));
        let pinned = || {
            // SAFETY: a set of cores is plain bits, and each call gets its size.
            unsafe {
                let mut one = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
                libc::sched_setaffinity(0, size_of_val(&one), &one);
            }
            let seen = [AtomicUsize::new(0), AtomicUsize::new(0)];
            Pool::shared(6).run(2, &|_, thread| {
                both.wait();
                seen[thread.min(1)].store(cores(), SeqCst);
            });
            (seen.map(AtomicUsize::into_inner), with_process_cores(cores))
        };
        let (seen, counted) = thread::scope(|scope| scope.spawn(pinned).join().unwrap());
        assert_eq!((seen[1], counted), (all, all));
        assert!(seen[0] <= 1, "the caller stays pinned");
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
