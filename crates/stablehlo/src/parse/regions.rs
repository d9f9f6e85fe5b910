//! The syntax of regions, down to the generic form of their operations.

use smallvec::SmallVec;

use super::types::Types;
use super::{Parser, Result};
use crate::module::TypeIndex;
use crate::{Attributes, Diagnostic, Operation, Region, Value, Values};

/// A name that a block gives to one of its arguments.
pub(super) type Parameter<'a> = (&'a str, TypeIndex);

impl<'a> Parser<'a> {
    /// `(%name: type, ...)`
    pub(super) fn parameters(&mut self) -> Result<Vec<Parameter<'a>>> {
        self.annotated_parameters(&mut Vec::new())
    }

    /// The same, keeping the attributes of each.
    pub(super) fn annotated_parameters(
        &mut self,
        attributes: &mut Vec<Attributes<'a>>,
    ) -> Result<Vec<Parameter<'a>>> {
        let mut parameters = Vec::new();
        self.expect("(")?;
        self.list(")", |p| {
            let name = p.prefixed(b'%', "a parameter such as `%arg0`")?;
            p.expect(":")?;
            parameters.push((name, p.ty()?));
            p.annotation(parameters.len() - 1, attributes)?;
            p.skip_location()
        })?;
        Ok(parameters)
    }

    /// The attributes of the parameter or the result at `position`, if it has any.
    pub(super) fn annotation(
        &mut self,
        position: usize,
        all: &mut Vec<Attributes<'a>>,
    ) -> Result<()> {
        if self.peek() != b'{' {
            return Ok(());
        }
        all.resize_with(position + 1, Attributes::default);
        self.optional_dictionary(&mut all[position])
    }

    /// `^name(parameters):`
    pub(super) fn optional_label(&mut self) -> Result<Vec<Parameter<'a>>> {
        let mut parameters = Vec::new();
        if self.peek() == b'^' {
            self.prefixed(b'^', "a block label")?;
            if self.peek() == b'(' {
                parameters = self.parameters()?;
            }
            self.expect(":")?;
        }
        Ok(parameters)
    }

    /// `{ operations }`. Its parameters are the given ones, or those of its label.
    pub(super) fn region(&mut self, parameters: &[Parameter<'a>]) -> Result<Region<'a>> {
        self.nested(|p| {
            let (start, outer_names) = (p.at, p.scope.len());
            p.expect("{")?;
            let mut region = Region::default();
            for (name, ty) in parameters.iter().copied().chain(p.optional_label()?) {
                let value = p.function.add_value_of(ty);
                p.define(name, value, 1, start)?;
                region.parameters.push(value);
            }
            region.results = loop {
                if p.peek() == b'}' {
                    return p.expected("`return` at the end of the block");
                }
                let operation = p.operation()?;
                if operation.name.ends_with(".return") {
                    break operation.operands;
                }
                region.operations.push(operation);
            };
            p.expect("}")?;
            for name in p.scope.drain(outer_names..) {
                p.names.remove(name);
            }
            Ok(region)
        })
    }

    fn define(&mut self, name: &'a str, first: Value, count: u32, offset: usize) -> Result<()> {
        if self.names.insert(name, (first, count)).is_some() {
            return self.fail_at(offset, format!("`{name}` is defined twice"));
        }
        self.scope.push(name);
        Ok(())
    }

    /// `%name` or `%name#2`
    pub(super) fn operand(&mut self) -> Result<Value> {
        let start = self.at;
        let name = self.prefixed(b'%', "a value such as `%0`")?;
        let index = if self.eat("#") { self.integer()? } else { 0 };
        match self.names.get(name) {
            Some(&(first, count)) if (0..count.into()).contains(&index) => {
                Ok(Value(first.0 + index as u32))
            }
            Some(&(_, count)) => {
                self.fail_at(start, format!("`{name}` has {count} results, so no `#{index}`"))
            }
            None => self.fail_at(start, format!("`{name}` is not defined here")),
        }
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let start = self.at;
        let mut names = SmallVec::<[(&str, u32); 2]>::new();
        if self.peek() == b'%' {
            self.list("=", |p| {
                let name = p.prefixed(b'%', "a value such as `%0`")?;
                let count = if p.eat(":") { p.integer()? } else { 1 };
                names.push((name, count.clamp(0, u32::MAX.into()) as u32));
                Ok(())
            })?;
        }
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();

        let mut operation = Operation { position: self.position(self.at), ..Operation::default() };
        let mut results = Types::new();
        if self.peek() == b'"' {
            operation.name = self.raw_string()?;
            self.generic(&mut operation, &mut results)?;
        } else {
            operation.name = self.word("an operation")?;
            self.pretty(&mut operation, named, &mut results)?;
        }
        self.skip_location()?;

        if !names.is_empty() && named != results.len() {
            let found = format!("the type of `{}` has {}", operation.name, results.len());
            return self.fail_at(start, format!("{named} results are named, but {found}"));
        }
        let mut next = self.function.value_count() as u32;
        for ty in results {
            operation.results.push(self.function.add_value_of(ty));
        }
        for (name, count) in names {
            self.define(name, Value(next), count, start)?;
            next += count;
        }
        Ok(operation)
    }

    /// `(operands) <{properties}>`
    pub(super) fn generic_head(
        &mut self,
        operands: &mut Values,
        properties: &mut Attributes<'a>,
    ) -> Result<()> {
        self.expect("(")?;
        self.list(")", |p| p.operand().map(|value| operands.push(value)))?;
        if self.eat("<") {
            self.optional_dictionary(properties)?;
            self.expect(">")?;
        }
        Ok(())
    }

    /// What follows a quoted name: `(operands) <{properties}> (regions) {attributes} : signature`.
    pub(super) fn generic(
        &mut self,
        operation: &mut Operation<'a>,
        results: &mut Types,
    ) -> Result<()> {
        self.generic_head(&mut operation.operands, &mut operation.attributes)?;
        self.optional_regions(operation)?;
        self.optional_dictionary(&mut operation.attributes)?;
        self.checked_signature(operation, results)
    }

    /// `({...}, {...})`
    pub(super) fn optional_regions(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.eat("(") {
            self.list(")", |p| p.region(&[]).map(|region| operation.regions.push(region)))?;
        }
        Ok(())
    }

    /// `: (types) -> types`
    pub(super) fn checked_signature(
        &mut self,
        operation: &Operation<'a>,
        results: &mut Types,
    ) -> Result<()> {
        let mut operands = Types::new();
        self.expect(":")?;
        self.signature(&mut operands, results)?;
        self.check_operands(operation, operands.iter().copied())
    }

    /// Checks the types that `operation` states for its operands against their definitions.
    pub(super) fn check_operands(
        &self,
        operation: &Operation<'a>,
        stated: impl ExactSizeIterator<Item = TypeIndex>,
    ) -> Result<()> {
        let Operation { name, operands, position, .. } = operation;
        if stated.len() != operands.len() {
            let (operands, types) = (operands.len(), stated.len());
            let message = format!("`{name}` has {operands} operands, but types for {types}");
            return Err(Diagnostic::new(*position, message));
        }
        for (i, (&operand, stated)) in operands.iter().zip(stated).enumerate() {
            if self.function.value_types[operand.index()] == stated {
                continue;
            }
            let (defined, stated) = (self.function.type_of(operand), self.function.type_at(stated));
            if defined != stated {
                let message = format!("`{name}` expects {stated} as operand {i}, found {defined}");
                return Err(Diagnostic::new(*position, message));
            }
        }
        Ok(())
    }
}
