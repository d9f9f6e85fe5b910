//! Machine code from the kernel language of tanjit.
//!
//! [`compile`] takes a [`Module`] whose complex numbers, narrow types and math functions have been
//! lowered, and gives [`Code`] that is ready to run.
//!
//! ```
//! use tanjit_codegen::{Isa, compile};
//! use tanjit_expr::{Buffer, DType, Function, GlobalVar, Module, PrimExpr, Stmt, Var};
//!
//! let address = Var::new("address", DType::U64);
//! let x = Buffer::new("x", DType::F32, &[5], &address, 0);
//! let lanes = PrimExpr::ramp(0, 1, 5);
//! let body = Stmt::store(&x, [lanes.clone()], x.load([lanes]) * 2.0);
//! let global = GlobalVar::new("double");
//! let function = Function { global: global.clone(), params: vec![address], body };
//!
//! let code = compile(&Module { functions: vec![function] }, Isa::detect()?)?;
//! let mut data = [1f32, 2.0, 3.0, 4.0, 5.0];
//! // SAFETY: the one parameter is the address of five floats.
//! unsafe { code.entry(&global)([data.as_mut_ptr() as u64].as_ptr()) };
//! assert_eq!(data, [2.0, 4.0, 6.0, 8.0, 10.0]);
//! # Ok::<(), tanjit_codegen::Error>(())
//! ```

mod code;
mod error;
mod isa;
mod language;
#[cfg(portable)]
mod portable;
mod system;
mod walk;
mod x86;

use tanjit_expr::Module;

pub use code::{Code, Entry};
pub use error::{Error, Result};
pub use isa::Isa;

/// Compiles every function of `module` for `isa`.
///
/// The code can be run only where [`Isa::is_supported`].
///
/// | dtype | what compiles |
/// | --- | --- |
/// | bool, i32, u32, i64, u64, f32, f64 | every kind and intrinsic, except the remainders and the floor division of floats |
/// | i8, u8, i16, u16 | loads, stores, variables, shuffles, selections, comparisons and casts |
/// | f16 | loads, stores, variables, shuffles, selections, bitcasts, and casts to and from f32 |
///
/// A vector may have any number of lanes. One that is wider than a register is split into parts
/// whose instructions interleave, which hides their latency.
pub fn compile(module: &Module, isa: Isa) -> Result<Code> {
    let image = match isa {
        #[cfg(portable)]
        Isa::Portable => portable::compile(module)?,
        #[cfg(not(portable))]
        Isa::Portable => return Err(Error::NotBuilt),
        Isa::Avx2 | Isa::Avx512 => x86::compile(module, isa)?,
    };
    Code::load(module, image)
}
