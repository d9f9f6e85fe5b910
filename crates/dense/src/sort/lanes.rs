//! The two steps of a quicksort, with the widest vectors that the processor has.

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

use super::Key;
#[cfg(target_arch = "x86_64")]
use super::vectors::{self, Vectors};

#[derive(Clone, Copy, Debug)]
pub(super) enum Lanes {
    One,
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

/// Evaluates `vector`, compiled for the instruction set `isa`, or else `scalar`.
macro_rules! dispatch {
    ($lanes:expr, $isa:ident => $vector:expr, $scalar:expr) => {
        match $lanes {
            Lanes::One => $scalar,
            #[cfg(target_arch = "x86_64")]
            Lanes::Avx2($isa) => $isa.vectorize(once(
                #[inline(always)]
                || $vector,
            )),
            #[cfg(target_arch = "x86_64")]
            Lanes::Avx512($isa) => $isa.vectorize(once(
                #[inline(always)]
                || $vector,
            )),
        }
    };
}

/// Makes a closure `FnOnce`. An `FnMut` would be inlined into a `call_once` shim, which lacks the
/// target features, and each intrinsic would become a call.
#[cfg(target_arch = "x86_64")]
fn once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

impl Lanes {
    /// Those of this processor, the widest first.
    pub fn all() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vectors = [V4::try_new().map(Self::Avx512), V3::try_new().map(Self::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = [None];
        vectors.into_iter().flatten().chain([Self::One])
    }

    pub fn widest() -> Self {
        Self::all().next().unwrap_or(Self::One)
    }

    /// The most keys that [`sort_short`](Self::sort_short) takes.
    pub fn short<K: Key>(self) -> usize {
        dispatch!(self, isa => vectors::NETWORK_VECTORS * isa.lanes::<K>(), 256)
    }

    pub fn sort_short<K: Key>(self, keys: &mut [K]) {
        dispatch!(self, isa => vectors::sort_short(isa, keys), keys.sort_unstable())
    }

    /// Moves the keys that are less than `pivot` to the front, and counts them.
    pub fn partition<K: Key>(self, keys: &mut [K], pivot: K) -> usize {
        let lanes = if keys.len() > self.short::<K>() { self } else { Self::One };
        dispatch!(lanes, isa => vectors::partition(isa, keys, pivot), {
            (0..keys.len()).fold(0, |count, at| {
                keys.swap(count, at);
                count + usize::from(keys[count] < pivot)
            })
        })
    }
}
