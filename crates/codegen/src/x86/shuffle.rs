//! Shuffles, and the expansions that are made of them.

use smallvec::SmallVec;

use super::X86;
use super::table::Native;
use crate::ir::*;
use crate::target::{Pick, wanted, whole_block};

/// Swaps the two middle quarters of eight words, as `vpermpd` does with `SWAP_MIDDLE`.
const MIDDLE_SWAPPED: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];
const SWAP_MIDDLE: i32 = 0xD8;

/// One instruction that treats each 16 bytes alike, with its inputs and its immediate.
fn within_blocks(picks: &[Pick]) -> Option<(Native, Value, Value, i32)> {
    let mut pattern: [Pick; 4] = [None; 4];
    for (at, source, word) in wanted(picks) {
        let pick = (source, word % 4);
        if word / 4 != at / 4 || *pattern[at % 4].get_or_insert(pick) != pick {
            return None;
        }
    }
    let any = wanted(&pattern).next()?.1;
    let source = |positions: [usize; 2]| match positions.map(|at| pattern[at].map(|pick| pick.0)) {
        [Some(a), Some(b)] => (a == b).then_some(a),
        [a, b] => a.or(b).or(Some(any)),
    };
    if let (Some(a), Some(b)) = (source([0, 1]), source([2, 3])) {
        let immediate = wanted(&pattern).map(|(at, _, word)| word << (2 * at)).sum::<usize>();
        return Some((Native::Shufps, a, b, immediate as i32));
    }
    let (a, b) = (source([0, 2])?, source([1, 3])?);
    let interleaves = |first: usize| wanted(&pattern).all(|(at, _, word)| word == first + at / 2);
    let native = [(Native::Unpcklps, 0), (Native::Unpckhps, 2)]
        .into_iter()
        .find(|form| interleaves(form.1))?;
    Some((native.0, a, b, 0))
}

fn emit<const N: usize>(b: &mut Builder, op: Native, len: u8, x: [Value; N], imm: i32) -> Value {
    b.pure(Inst::new(Op::Native(op as u8), Unit::words(len), x).imm(imm))
}

pub fn permute_one(b: &mut Builder, source: Value, picks: &[Pick]) -> Value {
    let len = 4 * picks.len() as u8;
    if let Some((native, x, y, immediate)) = within_blocks(picks) {
        return emit(b, native, len, [x, y], immediate);
    } else if wanted(picks).all(|(_, _, word)| word == 0) {
        return b.op(Op::Splat, Unit::words(len), [source]);
    }
    let quarters = wanted(picks).fold(0, |bits, (at, _, word)| bits | (word / 2) << (at / 2 * 2));
    let is_by_quarters = |(at, _, word)| word == (quarters >> (at / 2 * 2) & 3) * 2 + at % 2;
    if len == 32 && wanted(picks).all(is_by_quarters) {
        return emit(b, Native::Permpd, len, [source], quarters as i32);
    }
    let order = b.vector(len, 4, |at| picks[at].map_or(0, |pick| pick.1 as u64));
    emit(b, Native::Permps, len, [order, source], 0)
}

impl X86 {
    pub(super) fn permute_two(
        &self,
        b: &mut Builder,
        [x, y]: [Value; 2],
        picks: &[Pick],
    ) -> Option<Value> {
        let (words, len) = (picks.len(), 4 * picks.len() as u8);
        if wanted(picks).all(|(at, _, word)| at == word) {
            let bits: u64 = wanted(picks).map(|(at, source, _)| u64::from(source == y) << at).sum();
            if !self.is_avx512 {
                return Some(emit(b, Native::Blendps, len, [x, y], bits as i32));
            }
            let mask = b.splat(Class::Mask, 8, bits);
            return Some(b.op(Op::Select, Unit::words(len), [mask, y, x]));
        }
        let (low, high) = picks.split_at(words / 2);
        if len == 32
            && !self.is_avx512
            && let Some(((low, first), (high, second))) = whole_block(low).zip(whole_block(high))
        {
            let immediate = first | (2 + second) << 4;
            return Some(emit(b, Native::Perm2f128, len, [low, high], immediate as i32));
        } else if let Some((native, x, y, immediate)) = within_blocks(picks) {
            return Some(emit(b, native, len, [x, y], immediate));
        } else if self.is_avx512 {
            let index = |(source, word): (Value, usize)| word + if source == x { 0 } else { words };
            let order = b.vector(len, 4, |at| picks[at].map_or(0, index) as u64);
            return Some(emit(b, Native::Permt2ps, len, [x, order, y], 0));
        } else if len == 16 {
            return None;
        }
        // Even and odd lanes are gathered within blocks and then put in order, and interleaving is
        // the same backwards.
        if let Some((native, x, y, immediate)) = within_blocks(&MIDDLE_SWAPPED.map(|at| picks[at]))
        {
            let gathered = emit(b, native, len, [x, y], immediate);
            return Some(emit(b, Native::Permpd, len, [gathered], SWAP_MIDDLE));
        }
        let swapped =
            picks.iter().map(|pick| pick.map(|(source, word)| (source, MIDDLE_SWAPPED[word])));
        let (native, x, y, immediate) = within_blocks(&swapped.collect::<SmallVec<[Pick; 8]>>())?;
        let sources = [x, y].map(|source| emit(b, Native::Permpd, len, [source], SWAP_MIDDLE));
        Some(emit(b, native, len, sources, immediate))
    }
}

/// Packs within each block of 16 bytes, and then joins the blocks.
pub fn pack(b: &mut Builder, len: u8, bytes: usize, value: Value) -> Value {
    let order = b.vector(len, 1, |byte| (byte % (4 * bytes) / bytes * 4 + byte % bytes) as u64);
    let low = emit(b, Native::Pshufb, len, [value, order], 0);
    if len == 16 {
        return low;
    }
    let high = b.pure(Inst::new(Op::Block, Unit::words(16), [low]).imm(1));
    b.pure(Inst::new(Op::Insert, Unit::words(16).as_integers(4 * bytes as u8), [low, high]).imm(1))
}

/// A table counts the bits of each nibble, and then the bytes of a lane are summed.
pub fn popcount(b: &mut Builder, unit: Unit, value: Value) -> Value {
    let len = unit.len();
    let shifted = |b: &mut Builder, value, amount| {
        b.pure(Inst::new(Op::ShiftBy(Shift::Logical), unit, [value]).imm(amount))
    };
    let table = b.vector(len, 1, |nibble| (nibble % 16).count_ones().into());
    let low_halves = b.constant(unit, 0x0F0F_0F0F_0F0F_0F0F);
    let counts = [value, shifted(b, value, 4)].map(|bytes| {
        let nibbles = b.op(Op::And, unit, [bytes, low_halves]);
        emit(b, Native::Pshufb, len, [table, nibbles], 0)
    });
    let bytes = b.op(Op::Add, unit, counts);
    if unit.width == 8 {
        let zero = b.constant(unit, 0);
        return emit(b, Native::Psadbw, len, [bytes, zero], 0);
    }
    let ones = b.constant(unit, 0x0101_0101);
    let total = b.op(Op::Mul, unit, [bytes, ones]);
    shifted(b, total, 24)
}
