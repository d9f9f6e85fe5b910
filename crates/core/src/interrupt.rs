//! A way to stop a program that runs for long.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::Result;
use crate::scope::OnExit;

type Check<'a> = dyn Fn() -> Result<()> + 'a;

thread_local! {
    static CHECK: Cell<Option<NonNull<Check<'static>>>> = const { Cell::new(None) };
}

/// Runs `f` so that the long loops that it runs call `check` on this thread, some tens of times a
/// second or more often. An error from `check` stops the program, and is what its call returns.
///
/// ```
/// # use tanjit::prelude::*;
/// use std::time::{Duration, Instant};
/// use tanjit::{Error, ErrorKind, with_interrupt};
///
/// let endless = jit(|x: Array| while_loop(|x: &Array| x.gt(0.0), |x| x + 1.0, x));
/// let deadline = Instant::now() + Duration::from_millis(20);
/// let in_time = || match Instant::now() < deadline {
///     true => Ok(()),
///     false => Err(Error::new(ErrorKind::Interrupted, "out of time")),
/// };
/// let outcome = with_interrupt(in_time, || endless.try_call(Array::from(1.0)));
/// assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
/// ```
#[inline]
pub fn with_interrupt<T>(check: impl Fn() -> Result<()>, f: impl FnOnce() -> T) -> T {
    let check: &Check<'_> = &check;
    // SAFETY: only the lifetime changes, and `_restore` takes the pointer back before it ends.
    let check = unsafe {
        std::mem::transmute::<NonNull<Check<'_>>, NonNull<Check<'static>>>(NonNull::from(check))
    };
    let outer = CHECK.replace(Some(check));
    let _restore = OnExit(|| CHECK.set(outer));
    f()
}

/// Calls the check of the innermost [`with_interrupt`], if there is one. A backend does this now
/// and then in a long loop.
pub fn check_interrupt() -> Result<()> {
    // SAFETY: the pointer is set only while `with_interrupt` borrows what it points to.
    CHECK.get().map_or(Ok(()), |check| unsafe { check.as_ref() }())
}
