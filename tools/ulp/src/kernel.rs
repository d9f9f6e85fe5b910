//! An elementwise expression, compiled as a loop over arrays.

use std::marker::PhantomData;

use tanjit_codegen::{Code, Isa, compile};
use tanjit_expr::{Buffer, For, Function, GlobalVar, Module, PrimExpr, Stmt, StmtKind, Var, math};
use tanjit_math::{DType, Element, Mode};

use crate::Operation;

/// Machine code for `out[i] = f(a[i], b[i])`.
pub struct Kernel<T> {
    code: Code,
    global: GlobalVar,
    lanes: usize,
    element: PhantomData<T>,
}

impl Operation {
    /// The call of the math plugin. A unary operation ignores `b`.
    pub fn call(self, a: &PrimExpr, b: &PrimExpr, mode: Mode) -> PrimExpr {
        let call = match self {
            Self::Unary(op) => math::unary(op, a, mode),
            Self::Binary(op) => math::binary(op, a, b, mode),
        };
        call.expect("the operation accepts its operands")
    }
}

impl<T: Element + Default> Kernel<T> {
    /// The kernel for one operation, two registers at a time.
    pub fn of(operation: Operation, mode: Mode, isa: Isa) -> Self {
        Self::new(isa, 2 * isa.vector_bytes() / size_of::<T>(), |a, b| operation.call(a, b, mode))
    }

    /// The kernel for any expression of two vectors of this many lanes.
    ///
    /// # Panics
    /// If this processor lacks `isa`, or the expression does not compile.
    pub fn new(isa: Isa, lanes: usize, f: impl FnOnce(&PrimExpr, &PrimExpr) -> PrimExpr) -> Self {
        assert!(isa.is_supported(), "this processor lacks {isa:?}");
        let addresses = ["a", "b", "out"].map(|name| Var::new(name, DType::U64));
        let [a, b, out] = addresses
            .each_ref()
            .map(|base| Buffer::new("array", T::DTYPE, &[u32::MAX as usize], base, 0));
        let (i, length) = (Var::new("i", DType::I64), Var::new("length", DType::I64));
        let at = || [PrimExpr::ramp(&i, 1, lanes)];
        let body = Stmt::store(&out, at(), f(&a.load(at()), &b.load(at())));
        let (start, end, step) = (PrimExpr::index(0), length.expr(), lanes as i64);
        let nest = For::new(i, start, end, step, body);

        let body = Stmt::new(StmtKind::For(nest)).expect("the loop is well typed");
        let (global, params) = (GlobalVar::new("map"), [&addresses[..], &[length]].concat());
        let module = Module { functions: vec![Function { global: global.clone(), params, body }] };
        let code = compile(&module, isa).expect("the loop compiles");
        Self { code, global, lanes, element: PhantomData }
    }

    /// Fills `out`.
    ///
    /// # Panics
    /// Unless the three lengths are the same multiple of the lanes.
    pub fn run(&self, a: &[T], b: &[T], out: &mut [T]) {
        assert!(
            a.len() == out.len() && b.len() == out.len() && out.len().is_multiple_of(self.lanes)
        );
        let slots = [a.as_ptr() as u64, b.as_ptr() as u64, out.as_mut_ptr() as u64, a.len() as u64];
        // SAFETY: the code is for this processor, and touches whole vectors below the length in
        // the three arrays, which are that long.
        unsafe { self.code.entry(&self.global)(slots.as_ptr()) };
    }

    /// The results for operands of any one length.
    pub fn map(&self, a: &[T], b: &[T]) -> Vec<T> {
        let padding = vec![T::default(); a.len().next_multiple_of(self.lanes) - a.len()];
        let mut out = [a, &padding].concat();
        self.run(&[a, &padding].concat(), &[b, &padding].concat(), &mut out);
        out.truncate(a.len());
        out
    }
}
