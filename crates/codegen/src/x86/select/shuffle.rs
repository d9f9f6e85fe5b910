//! Moving lanes between registers.
//!
//! Every shuffle is stated in words of four bytes: for each word of the result, which word of
//! which register. A few patterns have one cheap instruction, and the rest permute and blend.

use smallvec::SmallVec;
use tanjit_expr::{DType, PrimType, Shuffle};

use super::{Parts, Selector, Unit};
use crate::Result;
use crate::x86::ir::{Class, Inst, Value};
use crate::x86::opcode::Opcode;
use crate::x86::opcodes::*;

/// A register and one of its words, or `None` where any word will do.
type Pick = Option<(Value, usize)>;
type Picks = SmallVec<[Pick; 16]>;

/// Swaps the two middle quarters of eight words, as `vpermpd` does with `SWAP_MIDDLE`.
const MIDDLE_SWAPPED: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];
const SWAP_MIDDLE: i32 = 0xD8;

/// The picks that matter, with their positions.
fn wanted(picks: &[Pick]) -> impl Iterator<Item = (usize, Value, usize)> + Clone {
    picks.iter().enumerate().filter_map(|(at, pick)| pick.map(|(source, word)| (at, source, word)))
}

fn sources(picks: &[Pick]) -> SmallVec<[Value; 4]> {
    let mut sources = SmallVec::new();
    for (_, source, _) in wanted(picks) {
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    sources
}

/// The register and the block of it that `picks` copies whole, if it does.
fn whole_block(picks: &[Pick]) -> Option<(Value, usize)> {
    let (_, source, word) = wanted(picks).next()?;
    let start = word / picks.len() * picks.len();
    let is_whole = wanted(picks).all(|(at, from, word)| (from, word) == (source, start + at));
    is_whole.then_some((source, start / picks.len()))
}

/// One instruction that treats each 16 bytes alike, with its inputs and its immediate.
fn within_blocks(picks: &[Pick]) -> Option<(Opcode, Value, Value, i32)> {
    let mut pattern: [Pick; 4] = [None; 4];
    for (at, source, word) in wanted(picks) {
        let pick = (source, word % 4);
        if word / 4 != at / 4 || *pattern[at % 4].get_or_insert(pick) != pick {
            return None;
        }
    }
    let any = sources(&pattern)[0];
    let source = |positions: [usize; 2]| match positions.map(|at| pattern[at].map(|pick| pick.0)) {
        [Some(a), Some(b)] => (a == b).then_some(a),
        [a, b] => a.or(b).or(Some(any)),
    };
    if let (Some(a), Some(b)) = (source([0, 1]), source([2, 3])) {
        let immediate = wanted(&pattern).map(|(at, _, word)| word << (2 * at)).sum::<usize>();
        return Some((VSHUFPS, a, b, immediate as i32));
    }
    let (a, b) = (source([0, 2])?, source([1, 3])?);
    let interleaves = |first: usize| wanted(&pattern).all(|(at, _, word)| word == first + at / 2);
    let opcode = [(VUNPCKLPS, 0), (VUNPCKHPS, 2)].into_iter().find(|form| interleaves(form.1))?;
    Some((opcode.0, a, b, 0))
}

impl Selector<'_> {
    pub(super) fn shuffle(&mut self, shuffle: &Shuffle, ty: PrimType) -> Result<Parts> {
        let mut inputs = Vec::with_capacity(shuffle.vectors.len());
        for vector in &shuffle.vectors {
            let parts = self.lower_parts(vector)?;
            let is_mask = ty.dtype == DType::BOOL;
            if is_mask
                && shuffle.vectors.len() == 1
                && let Some(run) = self.slice_mask(&parts, &shuffle.indices)
            {
                return Ok(run);
            }
            inputs.push(if is_mask { self.mask_to_number(parts, DType::U32) } else { parts });
        }
        let result = self.pick_lanes(&inputs, &shuffle.indices);
        Ok(if ty.dtype == DType::BOOL { self.number_to_mask(result) } else { result })
    }

    /// The lanes at `indices` of all the `inputs` side by side.
    fn pick_lanes(&mut self, inputs: &[Parts], indices: &[usize]) -> Parts {
        let lanes = indices.len();
        let unit = self.fitted(inputs[0].unit, inputs[0].unit.width, lanes);
        let all = inputs.iter().flat_map(|input| (0..input.lanes).map(move |lane| (input, lane)));
        let all: SmallVec<[_; 32]> = all.collect();
        if lanes == 1 || indices.iter().all(|&index| all[index].0.lanes == 1) {
            return Parts::from_fn(unit, lanes, |first, count| {
                let scalars = indices[first..][..count].iter().map(|&index| {
                    let (input, lane) = all[index];
                    let (value, lane) = input.locate(lane);
                    self.extract(input.unit, value, lane)
                });
                let scalars: SmallVec<[Value; 16]> = scalars.collect();
                self.assemble(unit, &scalars)
            });
        }
        let picks = indices.iter().map(|&index| {
            let (input, lane) = all[index];
            let (value, lane) = input.locate(lane);
            (self.in_vector(input.unit, value), lane)
        });
        let picks: SmallVec<[_; 32]> = picks.collect();
        self.rearrange(unit, lanes, |lane| picks[lane])
    }

    /// Vectors of `unit` in which each lane is taken from the register and lane that `pick` gives.
    pub(super) fn rearrange(
        &mut self,
        unit: Unit,
        lanes: usize,
        pick: impl Fn(usize) -> (Value, usize),
    ) -> Parts {
        let words = usize::from(unit.width / 4);
        Parts::from_fn(unit, lanes, |first, count| {
            let picks = (0..usize::from(unit.len().max(16) / 4)).map(|at| {
                let (source, lane) = (at / words < count).then(|| pick(first + at / words))?;
                Some((source, lane * words + at % words))
            });
            self.permute(&mut picks.collect::<Picks>())
        })
    }

    /// Block `index` of `value`, which is seen as blocks of `len` bytes.
    pub(super) fn block(&mut self, value: Value, len: u8, index: usize) -> Value {
        let from = ((index + 1) * usize::from(len)).next_power_of_two() as u8;
        let opcode = if len == 16 { VEXTRACTF128 } else { VEXTRACTF256 };
        if index == 0 { value } else { self.b.unary_imm(opcode, from, value, index as i32) }
    }

    /// One lane as a scalar.
    pub(super) fn extract(&mut self, unit: Unit, value: Value, lane: usize) -> Value {
        if unit.lanes == 1 {
            return value;
        } else if let Some(bits) = self.b.constant_lane(value, unit.width, lane) {
            return self.constant(unit.scalar(), bits);
        } else if unit.is_float {
            return self.rearrange(unit.scalar(), 1, |_| (value, lane)).values[0];
        }
        let per_block = usize::from(16 / unit.width);
        let block = self.block(value, 16, lane / per_block);
        match lane % per_block {
            0 => self.in_general(unit, block),
            lane => self.b.unary_imm(VPEXTR.of(unit.width), 16, block, lane as i32),
        }
    }

    /// A register of `unit` that starts with these scalars.
    pub(super) fn assemble(&mut self, unit: Unit, scalars: &[Value]) -> Value {
        if unit.lanes == 1 {
            return scalars[0];
        }
        let scalars = scalars.iter().map(|&scalar| match self.b.info(scalar).class {
            Class::Integer => self.in_vector(unit.scalar(), scalar),
            _ => scalar,
        });
        let scalars: SmallVec<[Value; 16]> = scalars.collect();
        if scalars.iter().all(|&scalar| self.b.info(scalar).is_constant()) {
            return self.rearrange(unit, scalars.len(), |lane| (scalars[lane], 0)).values[0];
        }
        let blocks = scalars.chunks(usize::from(16 / unit.width)).map(|block| {
            (1..).zip(&block[1..]).fold(block[0], |vector, (lane, &scalar)| match unit.width {
                4 => self.b.binary_imm(VINSERTPS, 16, vector, scalar, lane << 4),
                _ => self.join_halves(16, vector, scalar),
            })
        });
        let blocks: SmallVec<[Value; 4]> = blocks.collect();
        self.join_blocks(&blocks)
    }

    /// A register that starts with these blocks of 16 bytes.
    pub(super) fn join_blocks(&mut self, blocks: &[Value]) -> Value {
        let count = blocks.len().next_power_of_two();
        if count == 1 {
            return blocks[0];
        }
        let (low, high) = blocks.split_at(count / 2);
        let (low, high) = (self.join_blocks(low), self.join_blocks(high));
        self.join_halves(16 * count as u8, low, high)
    }

    fn join_halves(&mut self, len: u8, low: Value, high: Value) -> Value {
        match len {
            16 => self.b.binary(VMOVHPS, len, low, high),
            32 => self.b.binary_imm(VINSERTF128, len, low, high, 1),
            _ => self.b.binary_imm(VINSERTF256, len, low, high, 1),
        }
    }

    /// The words of `b` that have their bit set, and those of `a` elsewhere.
    pub(super) fn blend(&mut self, len: u8, a: Value, b: Value, bits: u64) -> Value {
        if !self.is_avx512() {
            return self.b.binary_imm(VBLENDPS, len, a, b, (bits & 0xFF) as i32);
        }
        let mask = self.b.splat(Class::Mask, 8, bits);
        self.b.pure(Inst::new(VBLENDM.of(4), len).vvvv(a).rm(b).mask(mask))
    }

    fn permute(&mut self, picks: &mut [Pick]) -> Value {
        let (words, len) = (picks.len(), 4 * picks.len() as u8);
        if let Some((source, block)) =
            whole_block(picks).filter(|b| !self.b.info(b.0).is_constant())
        {
            return self.block(source, len, block);
        }
        let word = |pick: &Pick| {
            pick.map_or(Some(0), |(source, word)| self.b.constant_lane(source, 4, word))
        };
        if let Some(known) = picks.iter().map(word).collect::<Option<SmallVec<[u64; 16]>>>() {
            // Repeating what is wanted lets a uniform constant stay one.
            let period = picks.iter().rposition(Option::is_some).map_or(1, |last| last + 1);
            return self.b.vector(len, 4, |at| known[at % period]);
        }
        for (at, pick) in picks.iter_mut().enumerate() {
            let Some((source, word)) = *pick else { continue };
            *pick = Some(match self.period(source).filter(|_| self.b.info(source).bytes >= len) {
                Some(period) => (source, at / period * period + word % period),
                None => (self.block(source, len, word / words), word % words),
            });
        }
        let sources = sources(picks);
        let permuted = match sources[..] {
            [source] => return self.permute_one(source, picks),
            [a, b] => self.permute_two(a, b, picks),
            _ => self.permute_halves(picks),
        };
        permuted
            .or_else(|| self.blend_and_permute(&sources, picks))
            .unwrap_or_else(|| self.permute_apart(picks, &sources[..sources.len() / 2]))
    }

    /// Makes each half by itself, if the sources are no longer than that.
    fn permute_halves(&mut self, picks: &[Pick]) -> Option<Value> {
        let len = 4 * picks.len() as u8;
        let is_short = |(_, source, _)| self.b.info(source).bytes <= len / 2;
        let (low, high) = picks.split_at(picks.len() / 2);
        let has_both = [low, high].iter().all(|half| half.iter().any(Option::is_some));
        (len > 16 && has_both && wanted(picks).all(is_short)).then(|| {
            let [low, high] = [low, high].map(|half| self.permute(&mut Picks::from_slice(half)));
            self.join_halves(len, low, high)
        })
    }

    /// Blends the sources into one register and permutes that, unless two of them are asked for the
    /// same word. Every third or fifth lane of a run of registers is such a case.
    fn blend_and_permute(&mut self, sources: &[Value], picks: &[Pick]) -> Option<Value> {
        let mut owners = [None; 16];
        if !wanted(picks).all(|(_, source, word)| *owners[word].get_or_insert(source) == source) {
            return None;
        }
        let blended = sources[1..].iter().fold(sources[0], |blended, &source| {
            let bits = (0..16).map(|word| u64::from(owners[word] == Some(source)) << word);
            self.blend(4 * picks.len() as u8, blended, source, bits.sum())
        });
        let picks = picks.iter().map(|pick| pick.map(|(_, word)| (blended, word)));
        Some(self.permute_one(blended, &picks.collect::<Picks>()))
    }

    /// After how many words `value` repeats, if it is known to.
    fn period(&self, value: Value) -> Option<usize> {
        if let Some(bits) = self.b.splat_bits(value) {
            return Some(if bits == bits.rotate_left(32) { 1 } else { 2 });
        }
        let opcode = self.b.definition(value)?.opcode;
        [1, 2].into_iter().find(|&words| opcode == VPBROADCAST.of(4 * words as u8))
    }

    /// Permutes what comes from `first` and what does not separately, and blends the two.
    fn permute_apart(&mut self, picks: &[Pick], first: &[Value]) -> Value {
        let [a, b] = [true, false].map(|side| {
            let own = picks.iter().map(|pick| pick.filter(|pick| first.contains(&pick.0) == side));
            self.permute(&mut own.collect::<Picks>())
        });
        let bits = wanted(picks).map(|(at, source, _)| u64::from(!first.contains(&source)) << at);
        self.blend(4 * picks.len() as u8, a, b, bits.sum())
    }

    fn permute_one(&mut self, source: Value, picks: &[Pick]) -> Value {
        let len = 4 * picks.len() as u8;
        let all =
            |test: fn(usize, usize) -> bool| wanted(picks).all(|(at, _, word)| test(at, word));
        if all(|at, word| at == word) {
            return source;
        } else if let Some((opcode, a, b, immediate)) = within_blocks(picks) {
            return self.b.binary_imm(opcode, len, a, b, immediate);
        } else if all(|_, word| word == 0) {
            return self.b.unary(VPBROADCAST.of(4), len, source);
        }
        let quarters =
            wanted(picks).fold(0, |bits, (at, _, word)| bits | (word / 2) << (at / 2 * 2));
        let is_by_quarters = |(at, _, word)| word == (quarters >> (at / 2 * 2) & 3) * 2 + at % 2;
        if len == 32 && wanted(picks).all(is_by_quarters) {
            return self.b.unary_imm(VPERMPD, len, source, quarters as i32);
        }
        let order = self.b.vector(len, 4, |at| picks[at].map_or(0, |pick| pick.1 as u64));
        self.b.binary(VPERMPS, len, order, source)
    }

    /// A permutation of two registers, if there is a better way than to blend.
    fn permute_two(&mut self, a: Value, b: Value, picks: &[Pick]) -> Option<Value> {
        let (words, len) = (picks.len(), 4 * picks.len() as u8);
        if wanted(picks).all(|(at, _, word)| at == word) {
            return None;
        }
        let (low, high) = picks.split_at(words / 2);
        match (whole_block(low), whole_block(high)) {
            (Some((low, 0)), Some((high, 0))) => return Some(self.join_halves(len, low, high)),
            _ if len == 16 => {}
            (Some((low, first)), Some((high, second))) if !self.is_avx512() => {
                let immediate = first | (2 + second) << 4;
                return Some(self.b.binary_imm(VPERM2F128, len, low, high, immediate as i32));
            }
            _ => {}
        }
        if let Some((opcode, a, b, immediate)) = within_blocks(picks) {
            return Some(self.b.binary_imm(opcode, len, a, b, immediate));
        } else if self.is_avx512() {
            let index = |(source, word): (Value, usize)| word + if source == a { 0 } else { words };
            let order = self.b.vector(len, 4, |at| picks[at].map_or(0, index) as u64);
            return Some(self.b.pure(Inst::new(VPERMT2PS, len).reg(a).vvvv(order).rm(b)));
        } else if len == 16 {
            return None;
        }
        // Even and odd lanes are gathered within blocks and then put in order, and interleaving is
        // the same backwards.
        if let Some((opcode, a, b, immediate)) = within_blocks(&MIDDLE_SWAPPED.map(|at| picks[at]))
        {
            let gathered = self.b.binary_imm(opcode, len, a, b, immediate);
            return Some(self.b.unary_imm(VPERMPD, len, gathered, SWAP_MIDDLE));
        }
        let swapped =
            picks.iter().map(|pick| pick.map(|(source, word)| (source, MIDDLE_SWAPPED[word])));
        let (opcode, a, b, immediate) = within_blocks(&swapped.collect::<Picks>())?;
        let [a, b] = [a, b].map(|source| self.b.unary_imm(VPERMPD, len, source, SWAP_MIDDLE));
        Some(self.b.binary_imm(opcode, len, a, b, immediate))
    }
}
