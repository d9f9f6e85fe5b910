//! Allocated instructions to bytes.
//!
//! From the stack pointer up, a frame holds the scratch area, two spare slots for moves, the
//! slots of spilled values, and the stack pointer from before it was aligned.

mod moves;
mod patch;
mod pool;

use std::ops::Range;

use tanjit_expr::Expr;

use self::moves::Transfer;
use self::patch::Detour;
use self::pool::Pool;
use super::abi::{ARGUMENTS, CALLEE_SAVED, RAX, RDX, RSP, Register};
use super::allocate::{Allocation, Move, Place};
use super::encode::{Assembler, Operands, Rm, Target};
use super::ir::*;
use super::opcode::{BROADCAST, Condition, IMM8};
use super::opcodes::*;
use crate::Isa;
use crate::code::{Image, Source};
use crate::system::PROBE_BYTES;

/// The size of the widest register, to which frames are aligned.
const WIDEST: u32 = 64;
const LOOP_ALIGNMENT: usize = 32;

/// The code and the constants of a module so far.
pub struct Output {
    isa: Isa,
    assembler: Assembler,
    pool: Pool,
    entries: Vec<Target>,
    ranges: Vec<Range<usize>>,
    thunks: Vec<(Routine, Target)>,
}

impl Output {
    pub fn new(functions: usize, isa: Isa) -> Self {
        let mut assembler = Assembler::default();
        let entries = (0..functions).map(|_| assembler.target()).collect();
        let (ranges, thunks) = (Vec::new(), Vec::new());
        Self { isa, assembler, pool: Pool::default(), entries, ranges, thunks }
    }

    /// Appends the module's next function.
    pub fn function(&mut self, function: &Function, allocation: &Allocation) {
        self.assembler.reserve(8 * (function.insts.len() + allocation.moves.len()));
        self.assembler.align(LOOP_ALIGNMENT);
        self.assembler.bind(self.entries[self.ranges.len()]);
        let start = self.assembler.position();
        let spare_slots = function.scratch_bytes.next_multiple_of(WIDEST);
        let first_slot = spare_slots + 2 * WIDEST;
        let mut emitter = Emitter {
            targets: function.labels.iter().map(|_| self.assembler.target()).collect(),
            output: self,
            function,
            allocation,
            spare_slots,
            first_slot,
            // A narrow slot may be read as a wide one, which must stay inside the frame.
            frame_bytes: (first_slot + allocation.slot_bytes).next_multiple_of(WIDEST) + WIDEST,
            stretch_end: 0,
            exits: Vec::new(),
            detours: Vec::new(),
        };
        emitter.prologue();
        emitter.body();
        emitter.detours();
        self.ranges.push(start..self.assembler.position());
    }

    pub fn finish(mut self, tables: Vec<Expr>) -> Image {
        self.thunks();
        let (constants, code) = (self.pool.finish(), self.assembler.finish());
        Image {
            constants,
            code,
            ranges: self.ranges,
            references: Vec::new(),
            source: Source::Tables { _held: tables },
        }
    }
}

struct Emitter<'a> {
    output: &'a mut Output,
    function: &'a Function,
    allocation: &'a Allocation,
    targets: Vec<Target>,
    spare_slots: u32,
    first_slot: u32,
    frame_bytes: u32,
    /// The end of the stretch of instructions that is being emitted.
    stretch_end: usize,
    /// The end of each open loop.
    exits: Vec<Target>,
    detours: Vec<Detour>,
}

fn frame(offset: u32) -> Rm {
    Rm::at(RSP, offset as i32)
}

/// `moves` without those before `position`.
fn from_position(moves: &[Move], position: usize) -> &[Move] {
    &moves[moves.partition_point(|step| (step.position as usize) < position)..]
}

/// The leading `moves` that are at `position`.
fn at_position(moves: &[Move], position: usize) -> &[Move] {
    &moves[..moves.iter().take_while(|step| step.position as usize == position).count()]
}

fn number(place: Place) -> u8 {
    place.map_or(0, Register::number)
}

impl Emitter<'_> {
    fn asm(&mut self) -> &mut Assembler {
        &mut self.output.assembler
    }

    fn prologue(&mut self) {
        let (mut left, saved) = (self.frame_bytes, frame(self.frame_bytes - 8));
        let asm = self.asm();
        CALLEE_SAVED.into_iter().for_each(|register| asm.push(register));
        asm.simple(MOV, 8, RAX, Rm::Register(RSP));
        // Touching each page in turn makes a stack that is too small fault at its guard page.
        while left + 2 * WIDEST > PROBE_BYTES {
            let step = left.min(PROBE_BYTES);
            asm.with_immediate(immediate(SUB), 8, Rm::Register(RSP), step as i32);
            asm.simple(MOV_STORE, 8, RAX, frame(0));
            left -= step;
        }
        asm.with_immediate(immediate(SUB), 8, Rm::Register(RSP), left as i32);
        asm.with_immediate(immediate(AND), 8, Rm::Register(RSP), -(WIDEST as i32));
        asm.simple(MOV_STORE, 8, RAX, saved);
    }

    fn epilogue(&mut self) {
        let saved = frame(self.frame_bytes - 8);
        let asm = self.asm();
        asm.simple(MOV, 8, RSP, saved);
        CALLEE_SAVED.into_iter().rev().for_each(|register| asm.pop(register));
        asm.vzeroupper();
        asm.ret();
    }

    /// Emits the common code, and then each stretch of rare code.
    fn body(&mut self) {
        let mut stretches = vec![(0, self.function.insts.len())];
        while let Some((start, end)) = stretches.pop() {
            self.stretch_end = end;
            let mut position = start;
            let mut moves = from_position(&self.allocation.moves, start);
            while position < self.stretch_end {
                let inst = &self.function.insts[position];
                if let Some(end) = self.rare_end(position).filter(|_| position > start) {
                    stretches.push((position, end));
                    position = end;
                    continue;
                }
                if moves.first().is_some_and(|step| (step.position as usize) < position) {
                    moves = from_position(moves, position);
                }
                let own = at_position(moves, position);
                moves = &moves[own.len()..];
                if inst.op.is_edge() {
                    self.parallel_moves(own, self.allocation.occupied[inst.label()]);
                } else {
                    own.iter().for_each(|step| self.transfer(self.resolve(step)));
                }
                if inst.op.is_control() {
                    position += self.control(inst, position);
                } else {
                    self.compute(inst, &self.allocation.inputs[position]);
                    self.store_if_spilled(inst.output);
                    position += 1;
                }
            }
        }
    }

    /// If rare code starts at `position`, where it ends.
    fn rare_end(&self, position: usize) -> Option<usize> {
        let rest = &self.function.insts[position..];
        let until = self.function.rare_until(&rest[0])?;
        Some(position + rest.iter().position(|inst| (inst.op, inst.label()) == (Op::Bind, until))?)
    }

    fn store_if_spilled(&mut self, value: Value) {
        let home = &self.allocation.homes[value];
        if home.is_spilled && home.defined_in.is_some() {
            let from = home.defined_in;
            let store = Move { position: 0, source: value, from, target: value, to: None };
            self.transfer(Transfer { from: self.location(value, from), ..self.resolve(&store) });
        }
    }

    /// Emits control flow, and tells how many instructions that dealt with.
    fn control(&mut self, inst: &Inst, position: usize) -> usize {
        let (label, target) = (&self.function.labels[inst.label()], self.targets[inst.label()]);
        let rest = &self.function.insts[position + 1..];
        let mut defined: &[Value] = &[];
        match inst.op {
            Op::Branch(condition) => {
                // A branch around a bare jump is that jump on the opposite condition.
                if let [jump, bind, ..] = rest
                    && label.rare_until.is_none()
                    && self.is_bare_jump(position + 1)
                    && (bind.op, bind.label()) == (Op::Bind, inst.label())
                {
                    let target = self.targets[jump.label()];
                    self.asm().jump(Some(condition.negated()), target);
                    return 2;
                }
                self.asm().jump(Some(condition), target);
            }
            Op::Jump if self.falls_to(inst.label(), position + 1) => {}
            Op::Jump => self.asm().jump(None, target),
            Op::Bind => {
                self.asm().bind(target);
                let stores = from_position(&self.allocation.rare_stores, position);
                at_position(stores, position)
                    .iter()
                    .for_each(|step| self.transfer(self.resolve(step)));
                defined = &label.parameters;
            }
            Op::Enter => {
                let exit = self.asm().target();
                self.exits.push(exit);
                if let Some(count) = label.count.filter(|count| !count.is_entered) {
                    self.test_count(count.bound, count.condition.negated(), position, exit);
                }
                let next = rest.iter().find(|inst| matches!(inst.op, Op::Enter | Op::Repeat));
                if next.is_some_and(|inst| inst.op == Op::Repeat) {
                    self.asm().align(LOOP_ALIGNMENT);
                }
                self.asm().bind(target);
                defined = &label.parameters;
            }
            Op::Repeat => {
                match label.count {
                    Some(count) => self.test_count(count.bound, count.condition, position, target),
                    None => self.asm().jump(None, target),
                }
                let exit = self.exits.pop().expect("a loop is open");
                self.asm().bind(exit);
                defined = &label.results;
            }
            _ => unreachable!("{:?} is not control flow", inst.op),
        }
        defined.iter().for_each(|&value| self.store_if_spilled(value));
        1
    }

    /// Whether the instruction at `position` is a jump that moves nothing.
    fn is_bare_jump(&self, position: usize) -> bool {
        let own = at_position(from_position(&self.allocation.moves, position), position);
        self.function.insts[position].op == Op::Jump
            && own.iter().all(|step| self.resolve(step).is_idle())
    }

    /// Whether no code stands between `position` and `label`.
    fn falls_to(&self, label: usize, mut position: usize) -> bool {
        while position < self.stretch_end {
            let inst = &self.function.insts[position];
            position = match (inst.op, self.rare_end(position)) {
                (_, Some(end)) => end,
                (Op::Bind, _) if inst.label() == label => return true,
                (Op::Bind, _) if self.function.labels[inst.label()].parameters.is_empty() => {
                    position + 1
                }
                (Op::Jump, _) if inst.label() == label && self.is_bare_jump(position) => {
                    position + 1
                }
                _ => break,
            };
        }
        false
    }

    fn test_count(&mut self, bound: Value, condition: Condition, position: usize, to: Target) {
        let inputs = &self.allocation.inputs[position];
        let counter = number(inputs[Field::Reg as usize]);
        match self.function.immediate(bound) {
            Some(bound) => {
                self.asm().with_immediate(immediate(CMP), 8, Rm::Register(counter), bound)
            }
            None => {
                let bound = self.operand(bound, inputs[Field::Rm as usize], 8);
                self.asm().simple(CMP, 8, counter, bound);
            }
        }
        self.asm().jump(Some(condition), to);
    }

    fn compute(&mut self, inst: &Inst, inputs: &[Place; Field::COUNT]) {
        let Inst { opcode, len, .. } = *inst;
        let output = number(self.allocation.homes[inst.output].defined_in);
        let operands = self.operands(inst, inputs);
        let asm = &mut self.output.assembler;
        match inst.op {
            Op::Plain | Op::Load | Op::LoadBroadcast | Op::Indexed => {
                asm.encode(opcode, len, operands);
            }
            // The 132, 213 and 231 forms are 16 opcodes apart.
            Op::Fma { addend: Field::Vvvv } => asm.encode(opcode, len, operands),
            Op::Fma { addend: Field::Rm } => asm.encode(opcode.plus(0x10), len, operands),
            Op::Fma { .. } => asm.encode(opcode.plus(0x20), len, operands),
            Op::Wide { result } => {
                asm.simple(MOV, 8, RAX, Rm::Register(number(inputs[Field::Reg as usize])));
                match opcode {
                    DIV => asm.load_immediate(RDX, 0),
                    IDIV => asm.extend_sign(len),
                    _ => {}
                }
                asm.simple(opcode, len, opcode.digit, operands.rm);
                self.move_integer(output, Rm::Register(result));
            }
            Op::Set(condition) => {
                asm.simple(SET.plus(condition.0), 4, 0, Rm::Register(output));
                asm.simple(MOVZX_8, 4, output, Rm::Register(output));
            }
            Op::Patch => self.patch(inst, inputs),
            Op::Arguments => {}
            Op::FunctionAddress => {
                asm.load_address(output, self.output.entries[inst.immediate as usize]);
            }
            Op::Call => {
                asm.simple(MOV, 8, ARGUMENTS[0], Rm::Register(RSP));
                asm.vzeroupper();
                asm.simple(CALL, 8, CALL.digit, operands.rm);
                self.move_integer(output, Rm::Register(RAX));
            }
            Op::Return => {
                self.move_integer(RAX, operands.rm);
                self.epilogue();
            }
            _ => unreachable!("{:?} is control flow", inst.op),
        }
    }

    fn move_integer(&mut self, to: u8, from: Rm) {
        if !matches!(from, Rm::Register(from) if from == to) {
            self.asm().simple(MOV, 8, to, from);
        }
    }

    fn operands(&mut self, inst: &Inst, inputs: &[Place; Field::COUNT]) -> Operands {
        let mut places = *inputs;
        if let Some(register) = self.allocation.homes[inst.output].defined_in {
            places[inst.opcode.output as usize] = Some(register);
        }
        let [reg, vvvv, rm, extra, mask, base, index] = places;
        let mut broadcast = inst.access == Access::Broadcast;
        let rm = match (inst.access, rm) {
            (Access::Value, Some(register)) => Rm::Register(register.number()),
            (Access::Value, None) if !inst[Field::Rm].is_some() => Rm::Register(0),
            (Access::Value, None) => {
                broadcast = self.can_broadcast(inst);
                let bytes = if broadcast { 8 } else { inst.opcode.memory_bytes(inst.len) };
                self.operand(inst[Field::Rm], None, bytes)
            }
            _ => Rm::Memory {
                base: base.map_or(RSP, Register::number),
                index: number(index),
                scale: inst.scale,
                displacement: inst.displacement,
            },
        };
        let immediate = match extra.filter(|_| inst.opcode.has(IMM8)) {
            Some(register) => i32::from(register.number()) << 4,
            None => inst.immediate,
        };
        let reg = reg.map_or(inst.opcode.digit, Register::number);
        Operands { reg, vvvv: number(vvvv), rm, mask: number(mask), broadcast, immediate }
    }

    /// Whether the input `Rm` is a constant that `inst` can make from one element.
    fn can_broadcast(&self, inst: &Inst) -> bool {
        let Origin::Splat(bits) = self.function.values[inst[Field::Rm]].origin else {
            return false;
        };
        self.output.isa == Isa::Avx512
            && inst.opcode.has(BROADCAST)
            && (inst.opcode.broadcast_bytes() == 8 || bits == bits.rotate_left(32))
    }

    /// The operand for reading `bytes` of `value` at `place`.
    fn operand(&mut self, value: Value, place: Place, bytes: u8) -> Rm {
        let location = self.location(value, place);
        self.reach(location, bytes)
    }
}
