//! The processor's floating-point settings: rounding mode, flushing of subnormals, and traps.
//!
//! They belong to a thread, and any library may change them: one that was linked with
//! `-ffast-math` does so by being loaded. tanjit computes under the defaults of IEEE 754.

use std::cell::Cell;
use std::marker::PhantomData;

thread_local! {
    /// The settings that the innermost [`FloatSettings::standard`] has replaced.
    static CALLERS: Cell<Option<register::Word>> = const { Cell::new(None) };
}

/// A change of this thread's settings, which is undone when this is dropped.
#[must_use]
pub struct FloatSettings {
    /// The register and [`CALLERS`] as they were, if they have to be restored.
    before: Option<(register::Word, Option<register::Word>)>,
    same_thread: PhantomData<*const ()>,
}

impl FloatSettings {
    /// Rounds to nearest, keeps subnormals and traps nothing. If that is so already, as it nearly
    /// always is, this costs one read of a register.
    #[inline]
    pub fn standard() -> Self {
        if Self::are_standard() {
            return Self { before: None, same_thread: PhantomData };
        }
        Self::change(register::STANDARD, Some(register::read()))
    }

    /// The settings that tanjit was called with, for a callback. Whatever the callback changes is
    /// undone too, so that it cannot affect the rest of the program.
    pub fn of_caller() -> Self {
        Self::change(CALLERS.get().unwrap_or_else(register::read), None)
    }

    /// Whether this thread has the settings of [`standard`](Self::standard).
    #[inline]
    pub fn are_standard() -> bool {
        register::read() & register::SETTINGS == register::STANDARD
    }

    #[cold]
    fn change(word: register::Word, callers: Option<register::Word>) -> Self {
        let before = Some((register::read(), CALLERS.replace(callers)));
        register::write(word);
        Self { before, same_thread: PhantomData }
    }
}

impl Drop for FloatSettings {
    #[inline]
    fn drop(&mut self) {
        if let Some((word, callers)) = self.before {
            CALLERS.set(callers);
            register::write(word);
        }
    }
}

/// MXCSR. Nothing in tanjit uses the x87 unit.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Word = u32;
    /// The six lowest bits only record which exceptions have occurred.
    pub const SETTINGS: Word = !0x3f;
    pub const STANDARD: Word = 0x1f80;

    #[inline]
    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: the instruction writes the four bytes of `word`, and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the word is the default or one that the register has held, so it is valid.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

/// FPCR.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Word = u64;
    pub const SETTINGS: Word = !0;
    pub const STANDARD: Word = 0;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: any thread may read this register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the word is the default or one that the register has held, so it is valid.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack, preserves_flags)) };
    }
}

/// On other processors the settings are left as they are.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Word = u32;
    pub const SETTINGS: Word = !0;
    pub const STANDARD: Word = 0;

    pub fn read() -> Word {
        STANDARD
    }

    pub fn write(_: Word) {}
}
