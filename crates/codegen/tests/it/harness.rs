//! Runs a statement as machine code and in the evaluator, and compares what each leaves in memory.

use memmap2::MmapMut;
use tanjit_codegen::{Isa, compile, disassemble};
use tanjit_expr::{
    Buffer, DType, Evaluator, Function, GlobalVar, Module, PrimExpr, Scalar, Stmt, Var,
};

pub const WIDE: [DType; 6] =
    [DType::I32, DType::U32, DType::I64, DType::U64, DType::F32, DType::F64];
pub const NARROW: [DType; 5] = [DType::BOOL, DType::I8, DType::U8, DType::I16, DType::U16];
/// One lane, every register length, several registers, and counts that fill none.
pub const LANES: [usize; 10] = [1, 2, 3, 4, 7, 8, 13, 16, 27, 64];

const PAGE: usize = 4096;

pub fn dtypes() -> impl Iterator<Item = DType> + Clone {
    WIDE.into_iter().chain(NARROW)
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A value of any magnitude that the dtype holds, or for a float a moderate one.
    pub fn scalar(&mut self, dtype: DType) -> Scalar {
        let number = self.next() as i64 >> self.below(64);
        match dtype {
            DType::Bool => (number & 1 == 0).into(),
            DType::Int(_) => Scalar::from_int(dtype, number.into()),
            _ => Scalar::from_f64(dtype, (self.next() as i32) as f64 / f64::from(1 << 29)),
        }
    }

    pub fn scalars(&mut self, dtype: DType, count: usize) -> Vec<Scalar> {
        (0..count).map(|_| self.scalar(dtype)).collect()
    }
}

/// The values at which operations on `dtype` tend to go wrong.
pub fn edges(dtype: DType) -> Vec<Scalar> {
    let mut values: Vec<Scalar> = if dtype.is_float() {
        let large = [7, 8, 15, 16, 23, 31, 32, 52, 63, 64].map(|power| 2f64.powi(power));
        let below = large.map(|x| x - (x * f64::EPSILON).max(0.5));
        let others =
            [0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 1e-40, 1e-310, 65520.0, 3e38, 1e308, f64::INFINITY];
        let signed = others.into_iter().chain(large).chain(below).flat_map(|x| [x, -x]);
        signed.chain([f64::NAN]).map(|x| Scalar::from_f64(dtype, x)).collect()
    } else {
        let powers = [0, 5, 6, 7, 15, 31, 32, 63].map(|power| 1i128 << power);
        // Just past a tie, which rounding to f64 and then to f32 would miss.
        let ties = [(1 << 60) + (1 << 36) + 1, (1 << 63) + (1 << 39) + 1, (1 << 53) + 1, 7];
        let near = powers.into_iter().flat_map(|x| [x - 1, x]).chain(ties);
        near.flat_map(|x| [x, -x]).map(|x| Scalar::from_int(dtype, x)).collect()
    };
    values.sort_by_key(|value| value.to_bits());
    values.dedup();
    values
}

/// The lanes from `first`.
pub fn run_of(first: impl tanjit_expr::Operand, lanes: usize) -> [PrimExpr; 1] {
    [PrimExpr::ramp(first, 1, lanes)]
}

struct Array {
    address: Var,
    buffer: Buffer,
    bytes: Vec<u8>,
}

/// Arrays with their first contents, and the functions that a body may call.
#[derive(Default)]
pub struct Program {
    arrays: Vec<Array>,
    pub helpers: Vec<Function>,
}

impl Program {
    pub fn array(&mut self, values: &[Scalar]) -> Buffer {
        self.named("input".into(), values)
    }

    /// An array to write to. Its name tells a failing test what went wrong.
    pub fn output(&mut self, name: String, dtype: DType, count: usize) -> Buffer {
        self.named(name, &vec![Scalar::from_int(dtype, 90); count])
    }

    fn named(&mut self, name: String, values: &[Scalar]) -> Buffer {
        let dtype = values[0].dtype();
        let mut bytes = vec![0; values.len() * dtype.size()];
        values.iter().zip(bytes.chunks_mut(dtype.size())).for_each(|(value, at)| value.write(at));
        let address = Var::new("address", DType::U64);
        let buffer = Buffer::new(name, dtype, &[values.len()], &address, 0);
        self.arrays.push(Array { address, buffer: buffer.clone(), bytes });
        buffer
    }

    /// A statement that stores `value` to an array of its own.
    pub fn observe(&mut self, name: String, value: PrimExpr) -> Stmt {
        let output = self.output(name, value.dtype(), value.lanes());
        Stmt::store(&output, run_of(0, value.lanes()), value)
    }

    pub fn module(&self, body: Stmt) -> (Module, GlobalVar) {
        let global = GlobalVar::new("main");
        let params = self.arrays.iter().map(|array| array.address.clone()).collect();
        let mut functions = self.helpers.clone();
        functions.push(Function { global: global.clone(), params, body });
        (Module { functions }, global)
    }

    pub fn disassemble(&self, body: Stmt, isa: Isa) -> String {
        disassemble(&self.module(body).0, isa).unwrap()
    }

    /// Checks that machine code gives the evaluator's bits, a NaN's sign and payload aside.
    #[track_caller]
    pub fn check(&self, body: impl IntoIterator<Item = Stmt>) {
        self.check_with(body, |a, b| a == b || a.is_nan() && b.is_nan());
    }

    #[track_caller]
    pub fn check_with(
        &self,
        body: impl IntoIterator<Item = Stmt>,
        agree: fn(Scalar, Scalar) -> bool,
    ) {
        let body = Stmt::block(body);
        self.compare(body.clone(), body, agree);
    }

    /// Checks that the machine code of `rewritten` gives the bits that the evaluator gives for
    /// `original`.
    #[track_caller]
    pub fn check_rewrite(&self, original: Stmt, rewritten: Stmt) {
        self.compare(original, rewritten, |a, b| a == b);
    }

    #[track_caller]
    fn compare(&self, evaluated: Stmt, compiled: Stmt, agree: fn(Scalar, Scalar) -> bool) {
        let (module, main) = self.module(evaluated);
        let mut evaluator = Evaluator::with_module(&module);
        let addresses: Vec<u64> = self
            .arrays
            .iter()
            .map(|array| evaluator.memory.allocate(array.bytes.clone()))
            .collect();
        let result = evaluator.call(&main, &addresses).unwrap();

        let (module, main) = self.module(compiled);
        for &isa in Isa::ALL {
            if !isa.is_supported() {
                // A listing is the same on every host, and AArch64 may well be emulated.
                if cfg!(target_arch = "x86_64") {
                    let text = disassemble(&module, isa).unwrap();
                    assert!(!text.contains("(bad)"), "{text}");
                }
                continue;
            }
            let code = compile(&module, isa).unwrap();
            for guard_follows in [true, false] {
                let mut pages = Guarded::new(&self.arrays, guard_follows);
                let slots: Vec<u64> =
                    (0..addresses.len()).map(|k| pages.array(k).as_mut_ptr() as u64).collect();
                // SAFETY: the evaluator has checked every access against arrays of these sizes.
                assert_eq!(unsafe { code.entry(&main)(slots.as_ptr()) }, result, "on {isa}");
                for (k, Array { buffer, bytes, .. }) in self.arrays.iter().enumerate() {
                    let expected = evaluator.memory.bytes(addresses[k], bytes.len()).unwrap();
                    let (dtype, found) = (buffer.dtype(), pages.array(k));
                    let pairs = expected.chunks(dtype.size()).zip(found.chunks(dtype.size()));
                    for (index, (a, b)) in pairs.enumerate().filter(|(_, (a, b))| a != b) {
                        let (a, b) = (Scalar::read(dtype, a), Scalar::read(dtype, b));
                        let name = buffer.name();
                        assert!(
                            dtype.is_float() && agree(a, b),
                            "on {isa}, element {index} of {name}: expected {a}, found {b}"
                        );
                    }
                }
            }
        }
    }
}

/// Copies of arrays, each of which ends or starts at a page that faults.
struct Guarded {
    pages: MmapMut,
    ranges: Vec<std::ops::Range<usize>>,
}

impl Guarded {
    fn new(arrays: &[Array], guard_follows: bool) -> Self {
        let room = |array: &Array| array.bytes.len().next_multiple_of(PAGE);
        let total = arrays.iter().map(|array| room(array) + PAGE).sum::<usize>() + PAGE;
        let mut pages = MmapMut::map_anon(total).unwrap();
        let (mut ranges, mut guards) = (Vec::new(), vec![0]);
        for array in arrays {
            let first = guards[guards.len() - 1] + PAGE;
            let start = first + if guard_follows { room(array) - array.bytes.len() } else { 0 };
            pages[start..][..array.bytes.len()].copy_from_slice(&array.bytes);
            ranges.push(start..start + array.bytes.len());
            guards.push(first + room(array));
        }
        for guard in guards {
            // SAFETY: the page is part of our mapping, and no array lies in it.
            let status = unsafe {
                libc::mprotect(pages.as_mut_ptr().add(guard).cast(), PAGE, libc::PROT_NONE)
            };
            assert_eq!(status, 0);
        }
        Self { pages, ranges }
    }

    fn array(&mut self, index: usize) -> &mut [u8] {
        &mut self.pages[self.ranges[index].clone()]
    }
}
