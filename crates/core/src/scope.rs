//! Settings that hold for a scope on one thread.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;

use tanjit_math::Mode;

/// The place in the user's program that an operation came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// A line of Rust.
    Rust(&'static Location<'static>),
    /// A line of an imported text, counted from 1.
    Line(u32),
    /// A line of another language that calls tanjit, such as Python.
    #[doc(hidden)]
    Script {
        /// The name of the file.
        file: &'static str,
        /// The line, counted from 1.
        line: u32,
    },
}

impl Source {
    #[track_caller]
    pub(crate) fn caller() -> Self {
        Self::Rust(Location::caller())
    }

    /// The source set by [`with_source`], or else the line of the nearest caller that is not
    /// `#[track_caller]`.
    #[inline]
    #[track_caller]
    pub fn current() -> Self {
        SOURCE.get().unwrap_or(Self::caller())
    }

    /// The name of the file, unless this is a line of an imported text.
    pub fn file(self) -> Option<&'static str> {
        match self {
            Self::Rust(location) => Some(location.file()),
            Self::Script { file, .. } => Some(file),
            Self::Line(_) => None,
        }
    }

    /// The line, counted from 1.
    pub fn line(self) -> u32 {
        match self {
            Self::Rust(location) => location.line(),
            Self::Line(line) | Self::Script { line, .. } => line,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file() {
            Some(file) => write!(f, "{file}:{}", self.line()),
            None => write!(f, "line {}", self.line()),
        }
    }
}

thread_local! {
    static IN_DERIVATIVE: Cell<bool> = const { Cell::new(false) };
    static MODE: Cell<Mode> = const { Cell::new(Mode::NONE) };
    static SOURCE: Cell<Option<Source>> = const { Cell::new(None) };
}

/// Runs `f` with `mode` as the floating-point permissions of every operation that it binds.
/// Derivatives of those operations inherit it, wherever they are taken.
#[inline]
pub fn with_mode<T>(mode: Mode, f: impl FnOnce() -> T) -> T {
    let outer = MODE.replace(mode);
    let _restore = OnExit(|| MODE.set(outer));
    f()
}

/// Sets the mode of this thread and returns the one before, for a language whose scopes are not
/// closures. Rust has [`with_mode`].
pub fn replace_mode(mode: Mode) -> Mode {
    MODE.replace(mode)
}

/// The mode of the innermost [`with_mode`]; outside any, strict IEEE 754.
#[inline]
pub fn current_mode() -> Mode {
    MODE.get()
}

/// Runs `f` with `source` as the origin of every operation that it binds.
#[inline]
pub fn with_source<T>(source: Source, f: impl FnOnce() -> T) -> T {
    let outer = SOURCE.replace(Some(source));
    let _restore = OnExit(|| SOURCE.set(outer));
    f()
}

/// Runs `f` with every operation that it binds counted as part of a derivative, or not.
#[inline]
pub(crate) fn with_in_derivative<T>(in_derivative: bool, f: impl FnOnce() -> T) -> T {
    let outer = IN_DERIVATIVE.replace(in_derivative);
    let _restore = OnExit(|| IN_DERIVATIVE.set(outer));
    f()
}

#[inline]
pub(crate) fn in_derivative() -> bool {
    IN_DERIVATIVE.get()
}

/// Calls its closure when dropped, so that a scope also ends by unwinding.
pub(crate) struct OnExit<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnExit<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}
