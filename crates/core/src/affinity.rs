//! The cores of the process, as opposed to those that one of its threads is pinned to.

/// Runs `f` with this thread free to use every core that some thread of the process may use. The
/// threads that `f` starts inherit those cores, and `available_parallelism` counts them.
///
/// A process whose threads are all confined, as by `taskset`, stays so.
pub fn with_process_cores<T>(f: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _restore = linux::widen();
    f()
}

#[cfg(target_os = "linux")]
mod linux {
    use libc::{c_ulong, pid_t};

    use crate::scope::OnExit;

    /// One bit for each core, of as many as Linux supports.
    type Mask = [c_ulong; 8192 / c_ulong::BITS as usize];

    /// The ID that stands for the calling thread.
    const THIS_THREAD: pid_t = 0;

    fn mask_of(thread: pid_t) -> Option<Mask> {
        let mut mask: Mask = [0; _];
        // SAFETY: the call writes no more than the given size.
        let status =
            unsafe { libc::sched_getaffinity(thread, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
        (status == 0).then_some(mask)
    }

    fn set_own(mask: &Mask) {
        // SAFETY: the call reads no more than the given size. If it fails, nothing changes.
        unsafe { libc::sched_setaffinity(THIS_THREAD, size_of::<Mask>(), mask.as_ptr().cast()) };
    }

    pub fn widen() -> Option<OnExit<impl FnMut()>> {
        let own = mask_of(THIS_THREAD)?;
        let threads = std::fs::read_dir("/proc/self/task").ok()?.flatten();
        let mut all = own;
        for mask in threads.filter_map(|entry| mask_of(entry.file_name().to_str()?.parse().ok()?)) {
            all.iter_mut().zip(mask).for_each(|(all, word)| *all |= word);
        }
        (all != own).then(|| {
            set_own(&all);
            OnExit(move || set_own(&own))
        })
    }
}
