//! Instructions on real registers to bytes.
//!
//! `iced-x86` has an encoder, but it spends about a millisecond on tables at its first use, a
//! third of the time that a whole program may take to compile. Its decoder checks this one.

use super::opcode::*;
use crate::machine::Mark;

/// The operand in the `rm` field.
#[derive(Clone, Copy, Debug)]
pub enum Rm {
    Register(u8),
    /// `base + index * scale + displacement`. A scale of zero means no index.
    Memory {
        base: u8,
        index: u8,
        scale: u8,
        displacement: i32,
    },
    /// A place counted from the start of the code; constants lie before it.
    Code(i32),
}

impl Rm {
    pub const fn at(base: u8, displacement: i32) -> Self {
        Self::Memory { base, index: 0, scale: 0, displacement }
    }
}

/// The operands of one instruction, as register numbers.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    pub reg: u8,
    pub vvvv: u8,
    pub rm: Rm,
    pub mask: u8,
    pub broadcast: bool,
    pub immediate: i32,
}

impl Fields {
    pub const fn new(reg: u8, rm: Rm) -> Self {
        Self { reg, vvvv: 0, rm, mask: 0, broadcast: false, immediate: 0 }
    }
}

/// The growing code of a function.
#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    marks: Vec<Option<u32>>,
    /// The ends of the four-byte distances that are still to be filled in.
    references: Vec<(u32, Mark)>,
}

impl Encoder {
    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Encodes an instruction that has only `reg` and `rm` operands.
    pub fn simple(&mut self, opcode: Opcode, len: u8, reg: u8, rm: Rm) {
        self.encode(opcode, len, Fields::new(reg, rm));
    }

    /// Encodes an instruction on `rm` and an immediate.
    pub fn with_immediate(&mut self, opcode: Opcode, len: u8, rm: Rm, immediate: i32) {
        self.encode(opcode, len, Fields { immediate, ..Fields::new(opcode.digit, rm) });
    }

    /// Encodes an instruction in the shortest encoding that can name its operands.
    pub fn encode(&mut self, mut opcode: Opcode, len: u8, fields: Fields) {
        let Fields { reg, mut vvvv, rm, mask, broadcast, immediate } = fields;
        // The arithmetic opcodes with four immediate bytes have a twin with one.
        if matches!(opcode.byte, 0x69 | 0x81) && opcode.has(IMM32) && fits_byte(immediate) {
            opcode = opcode.plus(2).without(IMM32).with(IMM8);
        }
        let (x, b) = match rm {
            Rm::Register(register) => (register >> 4, register >> 3 & 1),
            Rm::Memory { base, index, .. } => {
                vvvv |= index & 16;
                (index >> 3 & 1, base >> 3)
            }
            Rm::Code(_) => (0, 0),
        };
        let rxb = (reg >> 3 & 1) << 2 | x << 1 | b;
        let sized = opcode.has(SIZED) && len == 8;
        let length = if opcode.has(L0) { 0 } else { len / 32 };
        let (prefix, map) = (opcode.prefix as u8, opcode.map as u8);
        let high = (reg | vvvv) > 15 || matches!(rm, Rm::Register(16..));
        let mut displacement_unit = 1;

        if !opcode.has(VEX | EVEX) {
            self.legacy_prefixes(opcode, u8::from(sized) << 3 | rxb);
        } else if opcode.has(VEX) && !high && length < 2 && mask == 0 && !broadcast {
            let w = u8::from(sized || opcode.has(VEX_W));
            let last = (!vvvv & 15) << 3 | length << 2 | prefix;
            if opcode.map == Map::M0F && w == 0 && rxb & 3 == 0 {
                self.raw(&[0xC5, !rxb << 5 & 0x80 | last]);
            } else {
                self.raw(&[0xC4, !rxb << 5 | map, w << 7 | last]);
            }
        } else {
            assert!(opcode.has(EVEX), "{opcode:?} has no EVEX form for {fields:?}");
            let zeroing = u8::from(opcode.has(ZEROING) && mask != 0);
            self.raw(&[
                0x62,
                !rxb << 5 | !reg & 16 | map,
                u8::from(opcode.has(EVEX_W)) << 7 | (!vvvv & 15) << 3 | 4 | prefix,
                zeroing << 7 | length << 5 | u8::from(broadcast) << 4 | (!vvvv & 16) >> 1 | mask,
            ]);
            let unit = if broadcast { opcode.broadcast_bytes() } else { opcode.memory_bytes(len) };
            displacement_unit = i32::from(unit);
        }

        self.bytes.push(opcode.byte);
        let immediate_bytes = usize::from(opcode.has(IMM8)) + 4 * usize::from(opcode.has(IMM32));
        self.mod_rm(reg & 7, rm, displacement_unit, immediate_bytes);
        if opcode.has(IMM8) {
            self.bytes.push(immediate as u8);
        } else if opcode.has(IMM32) {
            self.raw(&immediate.to_le_bytes());
        }
    }

    fn legacy_prefixes(&mut self, opcode: Opcode, rex: u8) {
        if opcode.prefix != Prefix::None {
            self.bytes.push([0, 0x66, 0xF3, 0xF2][opcode.prefix as usize]);
        }
        if rex != 0 || opcode.has(BYTE) {
            self.bytes.push(0x40 | rex);
        }
        if opcode.map == Map::M0F {
            self.bytes.push(0x0F);
        }
    }

    /// EVEX counts a one-byte displacement in `unit`s.
    fn mod_rm(&mut self, reg: u8, rm: Rm, unit: i32, immediate_bytes: usize) {
        match rm {
            Rm::Register(register) => self.bytes.push(0xC0 | reg << 3 | register & 7),
            Rm::Code(place) => {
                self.bytes.push(reg << 3 | 5);
                let next = self.position() + 4 + immediate_bytes;
                self.raw(&(place - next as i32).to_le_bytes());
            }
            Rm::Memory { base, index, scale, displacement } => {
                let base = base & 7;
                let short = displacement >> unit.trailing_zeros();
                // A base of 5 with no displacement would mean `Code`, and a base of 4 says that
                // the index byte follows.
                let mode = match displacement {
                    0 if base != 5 => 0,
                    _ if short * unit == displacement && fits_byte(short) => 1,
                    _ => 2,
                };
                let first = mode << 6 | reg << 3;
                if scale != 0 {
                    let scale = scale.trailing_zeros() as u8;
                    self.raw(&[first | 4, scale << 6 | (index & 7) << 3 | base]);
                } else if base == 4 {
                    self.raw(&[first | 4, 0x24]);
                } else {
                    self.bytes.push(first | base);
                }
                match mode {
                    1 => self.bytes.push(short as u8),
                    2 => self.raw(&displacement.to_le_bytes()),
                    _ => {}
                }
            }
        }
    }

    /// Encodes an opcode that holds its register in its low bits.
    fn embedded(&mut self, byte: u8, wide: bool, register: u8) {
        let rex = u8::from(wide) << 3 | register >> 3;
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.push(byte | register & 7);
    }

    pub fn push(&mut self, register: u8) {
        self.embedded(0x50, false, register);
    }

    pub fn pop(&mut self, register: u8) {
        self.embedded(0x58, false, register);
    }

    /// Sets an integer register and leaves the flags alone.
    pub fn load_immediate(&mut self, register: u8, value: u64) {
        if let Ok(value) = u32::try_from(value) {
            self.embedded(0xB8, false, register);
            self.raw(&value.to_le_bytes());
        } else if let Ok(value) = i32::try_from(value as i64) {
            self.with_immediate(super::opcodes::MOV_IMM, 8, Rm::Register(register), value);
        } else {
            self.embedded(0xB8, true, register);
            self.raw(&value.to_le_bytes());
        }
    }

    /// Fills `rdx` with the sign of `rax`, for integers of `len` bytes.
    pub fn extend_sign(&mut self, len: u8) {
        self.raw(if len == 8 { &[0x48, 0x99] } else { &[0x99] });
    }

    pub fn vzeroupper(&mut self) {
        self.raw(&[0xC5, 0xF8, 0x77]);
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xC3);
    }

    /// Pads to a multiple of `alignment` with as few instructions as the decoders like.
    pub fn align(&mut self, alignment: usize) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0F, 0x1F, 0],
            &[0x0F, 0x1F, 0x40, 0],
            &[0x0F, 0x1F, 0x44, 0, 0],
            &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
            &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
            &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        ];
        let end = self.position().next_multiple_of(alignment);
        while self.position() < end {
            self.raw(NOPS[(end - self.position()).min(NOPS.len()) - 1]);
        }
    }

    pub fn mark(&mut self) -> Mark {
        self.marks.push(None);
        Mark(self.marks.len() as u32 - 1)
    }

    pub fn bind(&mut self, mark: Mark) {
        self.marks[mark.0 as usize] = Some(self.position() as u32);
    }

    /// Jumps if `condition` holds, or always.
    pub fn jump(&mut self, condition: Option<Flags>, mark: Mark) {
        let back = self.marks[mark.0 as usize].map(|to| to as i32 - self.position() as i32 - 2);
        match (condition, back.filter(|&distance| fits_byte(distance))) {
            (Some(Flags(code)), Some(distance)) => self.raw(&[0x70 | code, distance as u8]),
            (None, Some(distance)) => self.raw(&[0xEB, distance as u8]),
            (Some(Flags(code)), None) => self.refer(&[0x0F, 0x80 | code], mark),
            (None, None) => self.refer(&[0xE9], mark),
        }
    }

    fn refer(&mut self, opening: &[u8], mark: Mark) {
        self.raw(opening);
        self.raw(&[0; 4]);
        self.references.push((self.position() as u32, mark));
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, mark) in self.references {
            let to = self.marks[mark.0 as usize].expect("every mark in use is bound");
            let end = end as usize;
            self.bytes[end - 4..end].copy_from_slice(&to.wrapping_sub(end as u32).to_le_bytes());
        }
        self.bytes
    }
}

fn fits_byte(value: i32) -> bool {
    i8::try_from(value).is_ok()
}
