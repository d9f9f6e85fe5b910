//! The registers and their roles in the System V calling convention.

use super::ir::Class;
use crate::Isa;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;

pub const ARGUMENTS: [u8; 2] = [RDI, RSI];
pub const CALLEE_SAVED: [u8; 6] = [RBX, RBP, 12, 13, 14, 15];
pub const CALLER_SAVED: [u8; 9] = [RAX, RCX, RDX, RSI, RDI, 8, 9, 10, 11];

/// A register of any class: 16 for integers, then 32 for vectors, then 8 for masks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 56;

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The number that encodes the register within its class.
    pub const fn number(self) -> u8 {
        match self.0 {
            0..16 => self.0,
            16..48 => self.0 - 16,
            _ => self.0 - 48,
        }
    }

    pub const fn class(self) -> Class {
        match self.0 {
            0..16 => Class::Integer,
            16..48 => Class::Vector,
            _ => Class::Mask,
        }
    }
}

/// A set of registers, which iterates from the lowest.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Registers(u64);

impl Registers {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Register::COUNT) - 1);

    pub const fn integers(numbers: &[u8]) -> Self {
        match numbers {
            [] => Self::NONE,
            [first, rest @ ..] => Self(1 << *first | Self::integers(rest).0),
        }
    }

    /// The registers that can hold a value of `class`. Mask register 0 cannot mask.
    pub const fn of(class: Class, isa: Isa) -> Self {
        Self(match (class, isa) {
            (Class::Integer, _) => 0xFFFF & !(1 << RSP),
            (Class::Vector, Isa::Avx512) => 0xFFFF_FFFF << 16,
            (Class::Vector, _) => 0xFFFF << 16,
            (Class::Mask, Isa::Avx512) => 0xFE << 48,
            (Class::Mask | Class::Flags, _) => 0,
        })
    }

    /// The registers that a call may change.
    pub const fn volatile() -> Self {
        Self(Self::ALL.0 & !Self::integers(&CALLEE_SAVED).0)
    }

    pub const fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub const fn size(self) -> usize {
        self.0.count_ones() as usize
    }

    pub const fn first(self) -> Option<Register> {
        if self.0 == 0 { None } else { Some(Register(self.0.trailing_zeros() as u8)) }
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.0);
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl std::ops::BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOr for Registers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::Sub for Registers {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
