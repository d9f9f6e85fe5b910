//! The constants of a function, each of which is one value however often it is asked for.

use super::*;

impl Builder {
    /// The constant that repeats `bits`.
    pub fn splat(&mut self, class: Class, bytes: u8, bits: u64) -> Value {
        let values = &mut self.function.values;
        let new = || add(values, Origin::Splat(bits), class, bytes);
        *self.splats.entry((bits, u16::from_le_bytes([class as u8, bytes]))).or_insert_with(new)
    }

    pub fn integer(&mut self, value: i64) -> Value {
        self.splat(Class::Integer, 8, value as u64)
    }

    /// The constant with these bits in each lane.
    pub fn constant(&mut self, unit: Unit, bits: u64) -> Value {
        let word = match unit.width {
            8 => bits,
            // Extending the sign lets an instruction hold any such integer as its immediate.
            _ if unit.is_general() => bits as i32 as u64,
            _ => u64::from(bits as u32) * 0x1_0000_0001,
        };
        self.splat(unit.class(), if unit.is_general() { 8 } else { unit.len() }, word)
    }

    pub fn float_constant(&mut self, unit: Unit, value: f64) -> Value {
        let bits = if unit.width == 8 { value.to_bits() } else { (value as f32).to_bits().into() };
        self.constant(unit, bits)
    }

    /// The constant vector of `len` bytes whose lanes of `width` bytes are given by `lane`.
    pub fn vector(&mut self, len: u8, width: u8, lane: impl Fn(usize) -> u64) -> Value {
        let mut data = [0; 64];
        let used = &mut data[..usize::from(len)];
        for (index, bytes) in used.chunks_exact_mut(usize::from(width)).enumerate() {
            bytes.copy_from_slice(&lane(index).to_le_bytes()[..usize::from(width)]);
        }
        let (words, _) = used.as_chunks::<8>();
        if words.iter().all(|word| *word == words[0]) {
            return self.splat(Class::Vector, len, u64::from_le_bytes(words[0]));
        }
        let Function { values, vectors, .. } = &mut self.function;
        *self.vectors.entry((data, len)).or_insert_with(|| {
            vectors.push(data);
            add(values, Origin::Vector(vectors.len() as u32 - 1), Class::Vector, len)
        })
    }

    /// The address of `symbol`.
    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        let Function { values, symbols, .. } = &mut self.function;
        *self.symbols.entry(symbol.clone()).or_insert_with(|| {
            symbols.push(symbol);
            add(values, Origin::Symbol(symbols.len() as u32 - 1), Class::Integer, 8)
        })
    }

    /// The bits of a lane of `value`, if it is a constant whose lanes are all alike.
    pub fn literal(&self, unit: Unit, value: Value) -> Option<u64> {
        let word = self.function.splat_bits(value)?;
        let is_uniform = unit.width == 8 || unit.is_general() || word == word.rotate_left(32);
        is_uniform.then_some(word & u64::MAX >> (64 - unit.bits()))
    }
}

fn add(values: &mut PerValue<ValueInfo>, origin: Origin, class: Class, bytes: u8) -> Value {
    values.0.push(ValueInfo { origin, class, bytes, scope: 0, family: 0 });
    Value(values.0.len() as u32 - 1)
}
