//! The instruction sets that code can be generated for.

use std::fmt;
use std::str::FromStr;

use tanjit_expr::Intrinsic;

use crate::aarch64::Neon;
use crate::ir::{Op, Unit};
use crate::machine::Machine;
#[cfg(portable)]
use crate::portable::Cranelift;
use crate::target::Target;
use crate::x86::X86;
use crate::{Error, Result};

/// What turns the IR into machine code.
#[derive(Clone, Copy)]
pub enum Backend {
    Own(&'static dyn Machine),
    #[cfg(portable)]
    Cranelift(&'static Cranelift),
}

impl Backend {
    pub fn target(self) -> &'static dyn Target {
        match self {
            Self::Own(machine) => machine,
            #[cfg(portable)]
            Self::Cranelift(cranelift) => cranelift,
        }
    }
}

/// An instruction set. It prints and parses as `avx2`, `avx512`, `neon` or `portable`, and
/// `aarch64` parses as `neon`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// x86-64 with AVX2, FMA, F16C, BMI1, BMI2, LZCNT and POPCNT, and VNNI if this processor has it.
    Avx2,
    /// The same with AVX-512 F, VL, DQ and BW, and BF16 if this processor has it.
    Avx512,
    /// AArch64 with its vectors of 128 bits, as every Armv8-A processor has them.
    Neon,
    /// What Cranelift makes for this x86-64 or AArch64 processor, with vectors of 128 bits. On Unix
    /// it needs the cargo feature `portable`.
    Portable,
}

impl Isa {
    /// Every instruction set that this build generates code for, the fastest last.
    pub const ALL: &[Self] = &[
        #[cfg(portable)]
        Self::Portable,
        Self::Neon,
        Self::Avx2,
        Self::Avx512,
    ];

    /// The fastest instruction set that this machine runs.
    #[doc(hidden)]
    pub fn detect() -> Result<Self> {
        let fastest = Self::ALL.iter().copied().rfind(|isa| isa.is_supported());
        fastest.map_or_else(|| Self::Portable.require(), Ok)
    }

    /// Whether this machine runs it.
    pub fn is_supported(self) -> bool {
        self.require().is_ok()
    }

    /// Itself if this machine runs it, and else the reason why not.
    #[doc(hidden)]
    pub fn require(self) -> Result<Self> {
        let is_supported = match self {
            Self::Avx2 => X86::AVX2.is_supported(),
            Self::Avx512 => X86::AVX512.is_supported(),
            Self::Neon => crate::system::IS_AAPCS64,
            Self::Portable => self.backend().map(|_| true)?,
        };
        if is_supported { Ok(self) } else { Err(Error::Unsupported(self)) }
    }

    pub(crate) fn backend(self) -> Result<Backend> {
        match self {
            Self::Avx2 => Ok(Backend::Own(&X86::AVX2)),
            Self::Avx512 => Ok(Backend::Own(&X86::AVX512)),
            Self::Neon => Ok(Backend::Own(&Neon)),
            #[cfg(portable)]
            Self::Portable => Cranelift::host().map(Backend::Cranelift),
            #[cfg(not(portable))]
            Self::Portable => Err(Error::NotBuilt),
        }
    }

    /// Which of the intrinsics for dot products are one instruction.
    #[doc(hidden)]
    pub fn dot_products(self) -> impl Iterator<Item = Intrinsic> {
        let has = move |op| self.backend().is_ok_and(|own| own.target().has(op, Unit::words(16)));
        let all = [
            (Intrinsic::DotBytes, Op::DotBytes),
            (Intrinsic::DotShorts, Op::DotShorts),
            (Intrinsic::DotHalves, Op::DotHalves),
        ];
        all.into_iter().filter_map(move |(intrinsic, op)| has(op).then_some(intrinsic))
    }

    /// The size of a vector register.
    #[doc(hidden)]
    pub const fn vector_bytes(self) -> usize {
        match self {
            Self::Avx2 => 32,
            Self::Avx512 => 64,
            Self::Neon | Self::Portable => 16,
        }
    }

    /// The number of vector registers that hold values.
    #[doc(hidden)]
    pub const fn vector_registers(self) -> usize {
        match self {
            Self::Portable if cfg!(target_arch = "aarch64") => 32,
            Self::Avx2 | Self::Portable => 16,
            Self::Avx512 => 32,
            Self::Neon => Neon::VECTOR_REGISTERS,
        }
    }

    /// The name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Avx2, Self::Avx512, Self::Neon, Self::Portable];
        let isa = all.into_iter().find(|isa| isa.name() == name);
        let isa = isa.or((name == "aarch64").then_some(Self::Neon));
        isa.ok_or_else(|| Error::UnknownIsa(name.into()))
    }
}
