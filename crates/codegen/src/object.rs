//! One compiled function, before it has an address.

use std::fmt;

use tanjit_expr::{Expr, GlobalVar};

/// Something outside a function whose address its code needs.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Symbol {
    /// Another function of the module, or one that the host supplies when it links.
    Function(GlobalVar),
    /// The bytes of a table, which this node holds.
    Table(Expr),
    /// A routine of this process, which is called on rare paths.
    Routine(usize),
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(global) => write!(f, "@{}", global.name().escape_debug()),
            Self::Table(_) => f.write_str("@(table)"),
            Self::Routine(_) => f.write_str("@(routine)"),
        }
    }
}

/// The machine code of one function. It holds no address, so equal functions give equal bytes, and
/// those run wherever [`link`](crate::link) puts them.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its constants, and then its instructions.
    pub(crate) bytes: Vec<u8>,
    /// Where the instructions start.
    pub(crate) entry: usize,
    /// The places of eight bytes that are to hold the address of a symbol.
    pub(crate) relocations: Vec<(usize, Symbol)>,
}

impl Object {
    /// What its first byte must be aligned to.
    pub(crate) const ALIGNMENT: usize = 64;

    /// Its constants and instructions, with zeros for the addresses of symbols.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
