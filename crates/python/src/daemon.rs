//! Stops a daemon thread safely when Python shuts down.
//!
//! Up to early 3.13, Python ends such a thread with `pthread_exit` as soon as it asks for the GIL,
//! which may be in a Python function that tanjit has called. glibc then unwinds the stack, and
//! Rust's frames abort the process or free objects without the GIL. Here the thread sleeps for
//! ever instead, as it does in later Pythons. Other C libraries do not unwind.

/// Call this before calling Python code.
#[inline]
pub fn protect_this_thread() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::HANDLER.try_with(|_| ()).ok();
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::time::Duration;

    /// `struct _pthread_cleanup_buffer`.
    type Buffer = [usize; 4];

    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *mut Buffer,
            routine: extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
        fn _pthread_cleanup_pop(buffer: *mut Buffer, execute: c_int);
    }

    thread_local! {
        pub static HANDLER: Handler = Handler::new();
    }

    /// glibc calls a cleanup handler once it has unwound past the handler's buffer. For a buffer
    /// that is not on the stack, that is before it unwinds anything.
    pub struct Handler(*mut Buffer);

    impl Handler {
        fn new() -> Self {
            let buffer = Box::into_raw(Box::default());
            // SAFETY: the buffer lives until it is popped.
            unsafe { _pthread_cleanup_push(buffer, sleep_if_finalizing, std::ptr::null_mut()) };
            Self(buffer)
        }
    }

    impl Drop for Handler {
        fn drop(&mut self) {
            // SAFETY: this thread pushed the buffer. It is ending, so it has no later handler left.
            unsafe {
                _pthread_cleanup_pop(self.0, 0);
                drop(Box::from_raw(self.0));
            }
        }
    }

    extern "C" fn sleep_if_finalizing(_: *mut c_void) {
        // SAFETY: this may be asked at any time, without the GIL.
        while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}
