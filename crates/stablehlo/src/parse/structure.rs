//! The syntax of modules, functions, regions and generic operations, with the scopes of names.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::types::Types;
use super::{Parser, Result};
use crate::module::TypeIndex;
use crate::print::Commas;
use crate::{
    Attribute, Attributes, Diagnostic, Function, Module, Operation, Region, Type, Value, Values,
};

/// A name that a block gives to one of its arguments.
pub(super) type Parameter<'a> = (&'a str, TypeIndex);

impl<'a> Parser<'a> {
    pub(super) fn file(mut self) -> Result<Module<'a>> {
        self.check_length()?;
        self.advance(0);
        let mut module = Module::default();
        while self.at < self.text.len() {
            match self.rest() {
                [b'#' | b'!', ..] => self.alias()?,
                [b'{', b'-', b'#', ..] => self.skip_group()?,
                _ => self.item(&mut module)?,
            }
        }
        let mut names = FxHashSet::default();
        match module.functions.iter().find(|function| !names.insert(&function.name)) {
            Some(Function { name, position, .. }) => {
                Err(Diagnostic::new(*position, format!("the function `@{name}` is defined twice")))
            }
            None => Ok(module),
        }
    }

    /// `#name = attribute` or `!name = type`
    fn alias(&mut self) -> Result<()> {
        let name = self.prefixed(self.peek(), "an alias")?;
        self.expect("=")?;
        let definition = self.at;
        if name.trim_end_matches(char::is_numeric) == "#loc" && !self.rest().starts_with(b"loc(") {
            let way_out = "print the module without `pretty_debug_info`";
            return self.fail(format!("expected `loc(`, found a location for reading; {way_out}"));
        }
        if name.starts_with('!') {
            self.ty()?;
        } else if let Attribute::Opaque(text) = self.attribute()?
            && text.starts_with("loc(")
        {
            return Ok(());
        }
        self.aliases.insert(name, definition);
        Ok(())
    }

    /// One operation at the level of a module. Nested modules are flattened.
    fn item(&mut self, module: &mut Module<'a>) -> Result<()> {
        let start = self.at;
        let generic = self.peek() == b'"';
        let name =
            if generic { self.raw_string()? } else { self.take_while(super::cursor::in_word) };
        match name {
            "module" | "builtin.module" => self.nested(|p| p.module(generic, module))?,
            "func.func" => {
                self.function.position = self.position(start);
                let defined = if generic { self.generic_function()? } else { self.function()? };
                let function = std::mem::take(&mut self.function);
                // Clearing would cost each small function the capacity that a large one left.
                self.spellings = Default::default();
                module.functions.extend(defined.then_some(function));
            }
            "sdy.mesh" if generic => {
                self.generic(&mut Operation::default(), &mut Types::new())?;
            }
            "sdy.mesh" => {
                self.symbol()?;
                self.expect("=")?;
                self.skip_group()?;
                self.optional_dictionary(&mut Attributes::default())?;
            }
            "HloModule" => {
                let way_out = "in JAX, use `lowered.as_text()` before compiling";
                return self.fail_at(start, format!("expected StableHLO, found HLO; {way_out}"));
            }
            _ => {
                self.at = start;
                return self.expected("`func.func` or `module`");
            }
        }
        self.skip_location()
    }

    fn module(&mut self, generic: bool, module: &mut Module<'a>) -> Result<()> {
        let mut attributes = Attributes::default();
        if generic {
            self.generic_head(&mut Values::new(), &mut attributes)?;
            self.expect("(")?;
        } else {
            if self.peek() == b'@' {
                attributes.push("sym_name", Attribute::String(self.symbol()?));
            }
            if self.eat_word("attributes") {
                self.optional_dictionary(&mut attributes)?;
            }
        }
        self.expect("{")?;
        self.optional_label()?;
        while !self.eat("}") {
            self.item(module)?;
        }
        if generic {
            self.generic_tail(&mut attributes)?;
        }
        if let Some(Attribute::String(name)) = attributes.find("sym_name") {
            module.name = Some(name.clone());
        }
        Ok(())
    }

    /// What follows the region of a generic module or function.
    fn generic_tail(&mut self, attributes: &mut Attributes<'a>) -> Result<()> {
        self.expect(")")?;
        self.optional_dictionary(attributes)?;
        self.expect(":")?;
        self.signature(&mut Types::new(), &mut Types::new())
    }

    /// What follows `func.func`. Returns whether the function has a body.
    fn function(&mut self) -> Result<bool> {
        self.function.private = self.eat_word("private");
        let _ = self.eat_word("public") || self.eat_word("nested");
        self.function.name = self.symbol()?;
        let open = self.at;
        self.expect("(")?;
        let named = matches!(self.peek(), b'%' | b')');
        self.at = open;
        let parameters =
            if named { self.parameters()? } else { self.skip_group().map(|()| vec![])? };
        let mut results = Types::new();
        if self.eat("->") {
            self.result_types(&mut results)?;
        }
        if self.eat_word("attributes") {
            self.optional_dictionary(&mut Attributes::default())?;
        }
        if self.peek() != b'{' && self.function.private {
            return Ok(false);
        }
        self.function.body = self.region(&parameters)?;
        self.check_results(&self.resolve(&results))?;
        Ok(true)
    }

    /// What follows `"func.func"`. Returns whether the function has a body.
    fn generic_function(&mut self) -> Result<bool> {
        let mut attributes = Attributes::default();
        self.generic_head(&mut Values::new(), &mut attributes)?;
        self.expect("(")?;
        let open = self.at;
        let defined = !(self.eat("{") && self.eat("}"));
        if defined {
            self.at = open;
            self.function.body = self.region(&[])?;
        }
        self.generic_tail(&mut attributes)?;
        let (Some(Attribute::String(name)), Some(Attribute::FunctionType(_, results))) =
            (attributes.find("sym_name"), attributes.find("function_type"))
        else {
            let message = "a function needs the attributes `sym_name` and `function_type`";
            return Err(Diagnostic::new(self.function.position, message));
        };
        self.function.name = name.clone();
        self.function.private = attributes.get("sym_visibility") == Ok("private");
        if defined {
            self.check_results(results)?;
        }
        Ok(defined)
    }

    fn check_results(&self, declared: &[Type]) -> Result<()> {
        let function = &self.function;
        let returned = function.body.results.iter().map(|&value| function.type_of(value));
        if returned.clone().eq(declared) {
            return Ok(());
        }
        let (declared, returned) = (Commas(declared.iter()), Commas(returned));
        let message = format!(
            "`@{}` is declared to return ({declared}) but returns ({returned})",
            function.name
        );
        Err(Diagnostic::new(function.position, message))
    }

    /// `(%name: type, ...)`
    pub(super) fn parameters(&mut self) -> Result<Vec<Parameter<'a>>> {
        let mut parameters = Vec::new();
        self.expect("(")?;
        self.list(")", |p| {
            let name = p.prefixed(b'%', "a parameter such as `%arg0`")?;
            p.expect(":")?;
            parameters.push((name, p.ty()?));
            if p.peek() == b'{' {
                p.skip_group()?;
            }
            p.skip_location()
        })?;
        Ok(parameters)
    }

    /// `^name(parameters):`
    fn optional_label(&mut self) -> Result<Vec<Parameter<'a>>> {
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
    fn generic_head(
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
