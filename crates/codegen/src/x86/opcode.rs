//! What the encoder needs to know about an instruction.

/// A part of an encoding that names an operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Field {
    Reg,
    Vvvv,
    Rm,
    /// A fourth register, named by the immediate byte.
    Extra,
    Mask,
}

/// The mandatory prefix, numbered as in the `pp` field of VEX and EVEX.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Prefix {
    None,
    P66,
    PF3,
    PF2,
}

/// The opcode map, numbered as in the `mm` field of VEX and EVEX.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Map {
    Primary,
    M0F,
    M38,
    M3A,
}

/// How many bytes a memory operand covers: a share of the instruction's length, or a fixed count.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Span {
    Full,
    Half,
    Quarter,
    Bytes(u8),
}

/// Has a VEX encoding.
pub const VEX: u16 = 1;
/// Has an EVEX encoding. With neither, it is a legacy instruction.
pub const EVEX: u16 = 1 << 1;
/// W is set in the VEX encoding.
pub const VEX_W: u16 = 1 << 2;
/// W is set in the EVEX encoding.
pub const EVEX_W: u16 = 1 << 3;
/// The length is that of an integer operand and goes in W.
pub const SIZED: u16 = 1 << 4;
/// The vector length field is zero, whatever the length.
pub const L0: u16 = 1 << 5;
/// The EVEX form can broadcast its memory operand, of four bytes or (with W) eight.
pub const BROADCAST: u16 = 1 << 6;
/// Sets only the flags.
pub const COMPARES: u16 = 1 << 7;
/// Ends with an immediate byte.
pub const IMM8: u16 = 1 << 8;
/// Ends with an immediate of four bytes.
pub const IMM32: u16 = 1 << 9;
/// The `rm` input must be a register.
pub const NO_MEMORY: u16 = 1 << 10;
/// Names byte registers, so needs a REX prefix to reach `sil` and `dil`.
pub const BYTE: u16 = 1 << 11;
/// Lanes that the write mask leaves out become zero.
pub const ZEROING: u16 = 1 << 12;

/// An instruction of the processor, apart from its length and its operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Opcode {
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    /// What goes in the `reg` field when no operand does.
    pub digit: u8,
    pub span: Span,
    pub flags: u16,
    /// The field that names the result. An input in the same field is overwritten.
    pub output: Field,
}

impl Opcode {
    /// An instruction that writes `reg`.
    pub const fn new(prefix: Prefix, map: Map, byte: u8, flags: u16) -> Self {
        Self { prefix, map, byte, digit: 0, span: Span::Full, flags, output: Field::Reg }
    }

    pub const fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub const fn with(self, flags: u16) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub const fn without(self, flags: u16) -> Self {
        Self { flags: self.flags & !flags, ..self }
    }

    pub const fn digit(self, digit: u8) -> Self {
        Self { digit, ..self }
    }

    pub const fn span(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub const fn writing(self, output: Field) -> Self {
        Self { output, ..self }
    }

    /// The instruction `offset` places further in the map.
    pub const fn plus(self, offset: u8) -> Self {
        Self { byte: self.byte + offset, ..self }
    }

    /// The same operation on one lane of `width` bytes.
    pub const fn one_lane(self, width: u8) -> Self {
        self.with(L0).without(BROADCAST).span(Span::Bytes(width))
    }

    /// The bytes that a memory operand covers when the instruction has length `len`.
    pub const fn memory_bytes(self, len: u8) -> u8 {
        match self.span {
            Span::Full => len,
            Span::Half => len / 2,
            Span::Quarter => len / 4,
            Span::Bytes(bytes) => bytes,
        }
    }

    /// The size of the element that a broadcast memory operand repeats.
    pub const fn broadcast_bytes(self) -> u8 {
        if self.has(EVEX_W) { 8 } else { 4 }
    }
}

/// A condition on the flags, numbered as in the opcodes that test it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Flags(pub u8);

impl Flags {
    pub const BELOW: Self = Self(0x2);
    pub const NOT_BELOW: Self = Self(0x3);
    pub const EQUAL: Self = Self(0x4);
    pub const NOT_EQUAL: Self = Self(0x5);
    pub const NOT_ABOVE: Self = Self(0x6);
    pub const ABOVE: Self = Self(0x7);
    pub const LESS: Self = Self(0xC);
    pub const NOT_LESS: Self = Self(0xD);
    pub const NOT_GREATER: Self = Self(0xE);
    pub const GREATER: Self = Self(0xF);

    pub const fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}
