//! Programs in generic form: modules, functions, regions and operations.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::{Attributes, Position, Type};

/// A program. It borrows its names from the text, and `Display` prints it.
#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    /// The name after `module`, if there is one.
    pub name: Option<Cow<'a, str>>,
    /// The name and the text of each mesh of devices.
    pub meshes: Vec<(Cow<'a, str>, &'a str)>,
    /// The functions that have a body, in the order of the text. Their names differ.
    pub functions: Vec<Function<'a>>,
}

impl<'a> Module<'a> {
    /// The function called `name`.
    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.functions.iter().find(|function| function.name == name)
    }
}

/// A function, which owns the types of all values in its body.
#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    /// The name, without its `@`.
    pub name: Cow<'a, str>,
    /// Whether it is declared `private`.
    pub private: bool,
    /// The parameters, operations and results.
    pub body: Region<'a>,
    /// Its attributes, but for those that state its name, its type and its visibility.
    pub attributes: Attributes<'a>,
    /// The attributes beside the first parameters.
    pub parameter_attributes: Vec<Attributes<'a>>,
    /// The same for the results.
    pub result_attributes: Vec<Attributes<'a>>,
    /// Where it starts.
    pub position: Position,
    /// The types that occur in it, which values share.
    types: Vec<Type>,
    pub(crate) value_types: Vec<TypeIndex>,
}

/// A place in [`Function::types`]. Two may hold equal types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeIndex(u32);

impl<'a> Function<'a> {
    /// A public function with an empty body.
    pub fn new(name: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A new value of type `ty`, to become a parameter or a result of an operation.
    pub fn add_value(&mut self, ty: Type) -> Value {
        let ty = self.add_type(ty);
        self.add_value_of(ty)
    }

    pub(crate) fn add_type(&mut self, ty: Type) -> TypeIndex {
        self.types.push(ty);
        TypeIndex(self.types.len() as u32 - 1)
    }

    pub(crate) fn add_value_of(&mut self, ty: TypeIndex) -> Value {
        self.value_types.push(ty);
        Value(self.value_types.len() as u32 - 1)
    }

    pub(crate) fn type_at(&self, index: TypeIndex) -> &Type {
        &self.types[index.0 as usize]
    }

    /// The type of one of this function's values.
    pub fn type_of(&self, value: Value) -> &Type {
        self.type_at(self.value_types[value.index()])
    }

    /// How many values there are, nested regions included.
    pub fn value_count(&self) -> usize {
        self.value_types.len()
    }
}

/// A value of one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    /// A number below [`Function::value_count`], for tables indexed by value.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// A block of operations. It may use the values of the regions around it.
#[derive(Clone, Debug, Default)]
pub struct Region<'a> {
    /// The block's arguments.
    pub parameters: Values,
    /// The operations, without the closing `return`.
    pub operations: Vec<Operation<'a>>,
    /// The operands of the closing `return`.
    pub results: Values,
}

/// An operation of any dialect.
#[derive(Clone, Debug, Default)]
pub struct Operation<'a> {
    /// The name with its dialect, such as `stablehlo.add`.
    pub name: &'a str,
    /// The values that it uses.
    pub operands: Values,
    /// The values that it defines.
    pub results: Values,
    /// The properties and the attributes, under their generic names.
    pub attributes: Attributes<'a>,
    /// The nested regions.
    pub regions: Vec<Region<'a>>,
    /// Where its name starts.
    pub position: Position,
}
