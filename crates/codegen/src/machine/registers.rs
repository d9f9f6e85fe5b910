//! Registers and sets of them.

/// A register of any class. Those for vectors are numbered from 32. The first 32 are for integers,
/// and on a processor that has them also for masks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 64;
    pub const FIRST_VECTOR: u8 = 32;

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of registers, which iterates from the lowest.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Registers(pub u64);

impl Registers {
    pub const NONE: Self = Self(0);

    pub const fn of(numbers: &[u8]) -> Self {
        match numbers {
            [] => Self::NONE,
            [first, rest @ ..] => Self(1 << *first | Self::of(rest).0),
        }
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
