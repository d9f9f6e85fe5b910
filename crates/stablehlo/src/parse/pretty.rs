//! The pretty syntax of operations, read into their generic form.

use smallvec::SmallVec;

use super::regions::Parameter;
use super::types::Types;
use super::{Parser, Result};
use crate::spelling::CLAUSES;
use crate::{Attribute, Attributes, Dense, Operation, Region, Type, Values};

impl<'a> Parser<'a> {
    /// What follows the name of `op`, whose left-hand side names `named` results.
    pub(super) fn pretty(
        &mut self,
        op: &mut Operation<'a>,
        named: usize,
        results: &mut Types,
    ) -> Result<()> {
        match op.name {
            "stablehlo.constant" | "chlo.constant" | "sdy.constant" | "arith.constant" => {
                return self.constant(op, results);
            }
            "stablehlo.reduce" => return self.reduce(op, results),
            "stablehlo.while" => return self.while_loop(op, results),
            "sdy.manual_computation" | "sdy.named_computation" => {
                return self.sharded_region(op, results);
            }
            "return" => op.name = "func.return",
            "call" | "func.call" => {
                op.name = "func.call";
                op.attributes.push("callee", Attribute::Symbol(self.symbol()?));
            }
            "stablehlo.custom_call" => {
                op.attributes.push("call_target_name", Attribute::String(self.symbol()?));
            }
            "stablehlo.composite" => op.attributes.push("name", Attribute::String(self.string()?)),
            _ => {}
        }
        self.arguments(op)?;
        match op.name {
            "stablehlo.slice" => self.slice_ranges(&mut op.attributes)?,
            "stablehlo.convolution" => self.convolution(&mut op.attributes)?,
            "stablehlo.composite" => self.optional_regions(op)?,
            "stablehlo.get_tuple_element" => {
                self.expect("[")?;
                op.attributes.push("index", self.integer()? as i32);
                self.expect("]")?;
            }
            "sdy.sharding_constraint" | "sdy.reshard" => self.skip_group()?,
            "sdy.sharding_group" | "sdy.propagation_barrier" => self.clause(op)?,
            _ => {}
        }
        self.optional_dictionary(&mut op.attributes)?;
        self.types(op, named, results)
    }

    /// Operands and clauses, separated by commas and perhaps in parentheses.
    fn arguments(&mut self, op: &mut Operation<'a>) -> Result<()> {
        let parenthesized = self.eat("(");
        let mut more = self.peek() == b'%'
            || self.peek().is_ascii_alphabetic() && !self.rest().starts_with(b"loc(");
        while more {
            if self.peek() == b'%' {
                op.operands.push(self.operand()?);
            } else if op.name == "stablehlo.dynamic_slice" && self.peek() == b',' {
                // A scalar has no start indices, yet the commas around them are printed.
            } else {
                self.clause(op)?;
            }
            more = self.eat(",");
        }
        if parenthesized { self.expect(")") } else { Ok(()) }
    }

    /// `keyword = value`, or one of the few attributes that are written with no keyword.
    fn clause(&mut self, op: &mut Operation<'a>) -> Result<()> {
        let start = self.at;
        let keyword = self.word("an operand")?;
        let attributes = &mut op.attributes;
        if op.name == "stablehlo.compare" {
            let (name, kind) = match attributes.is_empty() {
                true => ("comparison_direction", "comparison_direction"),
                false => ("compare_type", "comparison_type"),
            };
            attributes.push(name, Attribute::Enum { kind, case: keyword });
            return Ok(());
        }
        if keyword == "dense" {
            attributes.push("value", self.dense()?);
            return Ok(());
        }
        if !self.eat("=") {
            self.at = start;
            return self.expected("an operand such as `%0`");
        }
        match keyword {
            "batching_dims" | "contracting_dims" => self.dot_dimensions(keyword, attributes)?,
            "precision" => {
                let mut cases = Vec::new();
                self.expect("[")?;
                self.list("]", |p| {
                    cases.push(Attribute::Enum { kind: "precision", case: p.word("a precision")? });
                    Ok(())
                })?;
                attributes.push("precision_config", Attribute::List(cases));
            }
            "algorithm" if self.eat("<") => {
                let mut fields = Attributes::default();
                self.fields(">", &mut fields)?;
                let name = "stablehlo.dot_algorithm";
                attributes.push("algorithm", Attribute::Record { name, fields });
            }
            "format" => {
                let start = self.at;
                let bits = self.word("a format")?.strip_prefix('e').and_then(|s| s.split_once('m'));
                let Some((Ok(exponent), Ok(mantissa))) =
                    bits.map(|(e, m)| (e.parse::<i32>(), m.parse::<i32>()))
                else {
                    self.at = start;
                    return self.expected("a format such as `e5m10`");
                };
                attributes.push("exponent_bits", exponent);
                attributes.push("mantissa_bits", mantissa);
            }
            _ => {
                let row = CLAUSES.iter().find(|c| c.keyword == keyword && c.operation == op.name);
                let name = row.map_or(keyword, |row| row.attribute);
                let value = if self.eat("[") {
                    Attribute::Integers(self.integers("]")?)
                } else if self.peek().is_ascii_uppercase() {
                    Attribute::Enum { kind: name, case: self.word("a name")? }
                } else {
                    self.attribute()?
                };
                attributes.push(name, value);
            }
        }
        Ok(())
    }

    /// `[0] x [0], contracting_dims = [2] x [1]`, after the first keyword.
    fn dot_dimensions(&mut self, keyword: &str, attributes: &mut Attributes<'a>) -> Result<()> {
        let mut fields = Attributes::default();
        let mut pair = |p: &mut Self, lhs, rhs| {
            p.expect("[")?;
            fields.push(lhs, Attribute::Integers(p.integers("]")?));
            p.expect("x")?;
            p.expect("[")?;
            fields.push(rhs, Attribute::Integers(p.integers("]")?));
            Ok(())
        };
        if keyword == "batching_dims" {
            pair(self, "lhs_batching_dimensions", "rhs_batching_dimensions")?;
            self.expect(",")?;
            self.expect_word("contracting_dims")?;
            self.expect("=")?;
        }
        pair(self, "lhs_contracting_dimensions", "rhs_contracting_dimensions")?;
        attributes
            .push("dot_dimension_numbers", Attribute::Record { name: "stablehlo.dot", fields });
        Ok(())
    }

    /// The type of a pretty operation: a signature, or a list that ends with the result types.
    fn types(&mut self, op: &mut Operation<'a>, named: usize, results: &mut Types) -> Result<()> {
        if op.name.starts_with("check.") && op.name.ends_with("_const") {
            // Its literal has given the type.
            return Ok(());
        }
        if named == 0 && op.operands.is_empty() && self.peek() != b':' {
            return Ok(());
        }
        let mut listed = Types::new();
        self.expect(":")?;
        if self.peek() == b'(' {
            self.signature(&mut listed, results)?;
            return self.check_operands(op, listed.iter().copied());
        }
        self.type_list(&mut listed)?;
        if self.eat("->") {
            self.result_types(results)?;
            return self.check_operands(op, listed.iter().copied());
        }
        match (op.name, &listed[..]) {
            ("stablehlo.complex" | "stablehlo.tuple", [_]) => {}
            ("stablehlo.select", &[mask, ty]) => {
                self.check_operands(op, [mask, ty, ty].into_iter())?
            }
            (_, &[ty]) => self.check_operands(op, std::iter::repeat_n(ty, op.operands.len()))?,
            _ => self.check_operands(op, listed.iter().copied())?,
        }
        if listed.len() > named {
            listed.drain(..listed.len() - named);
        }
        *results = listed;
        Ok(())
    }

    fn constant(&mut self, op: &mut Operation<'a>, results: &mut Types) -> Result<()> {
        self.optional_dictionary(&mut op.attributes)?;
        if self.peek() == b'(' {
            return self.generic(op, results);
        }
        let start = self.at;
        let Attribute::Dense(value) = self.attribute()? else {
            self.at = start;
            return self.expected("a literal such as `dense<1.0> : tensor<f32>`");
        };
        results.push(self.function.add_type(Type::tensor(value.ty.dtype, &value.ty.shape)));
        op.attributes.push("value", value);
        Ok(())
    }

    /// `[start:limit:stride, ...]`
    fn slice_ranges(&mut self, attributes: &mut Attributes<'a>) -> Result<()> {
        let [mut starts, mut limits, mut strides] = [(); 3].map(|()| SmallVec::new());
        self.expect("[")?;
        self.list("]", |p| {
            starts.push(p.integer()?);
            p.expect(":")?;
            limits.push(p.integer()?);
            strides.push(if p.eat(":") { p.integer()? } else { 1 });
            Ok(())
        })?;
        attributes.push("start_indices", Attribute::Integers(starts));
        attributes.push("limit_indices", Attribute::Integers(limits));
        attributes.push("strides", Attribute::Integers(strides));
        Ok(())
    }

    /// `dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], ...}`
    fn convolution(&mut self, attributes: &mut Attributes<'a>) -> Result<()> {
        self.expect_word("dim_numbers")?;
        self.expect("=")?;
        let fields = self.convolution_layouts()?;
        attributes.push("dimension_numbers", Attribute::Record { name: "stablehlo.conv", fields });
        for token in [",", "window", "=", "{"] {
            self.expect(token)?;
        }
        self.list("}", |p| {
            let start = p.at;
            let keyword = p.word("a part of the window")?;
            p.expect("=")?;
            p.expect("[")?;
            let (name, value) = match keyword {
                "stride" => ("window_strides", Attribute::Integers(p.integers("]")?)),
                "lhs_dilate" => ("lhs_dilation", Attribute::Integers(p.integers("]")?)),
                "rhs_dilate" => ("rhs_dilation", Attribute::Integers(p.integers("]")?)),
                "reverse" => ("window_reversal", p.booleans("]")?),
                "pad" => ("padding", p.padding()?.into()),
                _ => {
                    p.at = start;
                    return p.expected("`stride`, `pad`, `lhs_dilate`, `rhs_dilate` or `reverse`");
                }
            };
            attributes.push(name, value);
            Ok(())
        })
    }

    /// `[low, high], ...]`
    fn padding(&mut self) -> Result<Dense> {
        let mut pairs = Vec::new();
        self.list("]", |p| {
            p.expect("[")?;
            let low = p.integer()?;
            p.expect(",")?;
            pairs.push((low, p.integer()?));
            p.expect("]")
        })?;
        Ok(Dense::pairs(&pairs))
    }

    /// `(%x init: %zero), ... applies stablehlo.add across dimensions = [0] : signature`, or
    /// without `applies` and followed by `reducer(%a: type, %b: type) ... { ... }`.
    fn reduce(&mut self, op: &mut Operation<'a>, results: &mut Types) -> Result<()> {
        let mut inits = Values::new();
        while inits.is_empty() || self.eat(",") {
            self.expect("(")?;
            op.operands.push(self.operand()?);
            self.expect_word("init")?;
            self.expect(":")?;
            inits.push(self.operand()?);
            self.expect(")")?;
        }
        op.operands.extend_from_slice(&inits);
        let applied =
            if self.eat_word("applies") { Some(self.word("an operation")?) } else { None };
        for token in ["across", "dimensions", "=", "["] {
            self.expect(token)?;
        }
        op.attributes.push("dimensions", Attribute::Integers(self.integers("]")?));
        self.optional_dictionary(&mut op.attributes)?;
        self.checked_signature(op, results)?;

        let reducer = if let Some(name) = applied {
            let ty = self.function.value_types[inits[0].index()];
            let [a, b, result] = [(); 3].map(|()| self.function.add_value_of(ty));
            let (operands, results) = (Values::from_slice(&[a, b]), Values::from_slice(&[result]));
            let (parameters, returned) = (operands.clone(), results.clone());
            let applied =
                Operation { name, operands, results, position: op.position, ..<_>::default() };
            Region { parameters, operations: vec![applied], results: returned }
        } else {
            self.expect_word("reducer")?;
            // Each pair of parameters belongs to one operand, but the block takes all of the
            // left-hand ones first.
            let (mut left, mut right) = (Vec::new(), Vec::new());
            while self.peek() == b'(' {
                let start = self.at;
                let Ok([a, b]) = <[Parameter<'a>; 2]>::try_from(self.parameters()?) else {
                    return self.fail_at(start, "expected two parameters for each operand");
                };
                left.push(a);
                right.push(b);
            }
            left.append(&mut right);
            self.region(&left)?
        };
        op.regions.push(reducer);
        Ok(())
    }

    /// `(%i = %start, ...) : types cond { ... } do { ... }`
    fn while_loop(&mut self, op: &mut Operation<'a>, results: &mut Types) -> Result<()> {
        let mut names = Vec::new();
        self.expect("(")?;
        self.list(")", |p| {
            names.push(p.prefixed(b'%', "a loop variable such as `%i`")?);
            p.expect("=")?;
            p.operand().map(|value| op.operands.push(value))
        })?;
        if self.eat(":") {
            self.type_list(results)?;
        }
        self.check_operands(op, results.iter().copied())?;
        if self.eat_word("attributes") {
            self.optional_dictionary(&mut op.attributes)?;
        }
        let parameters: Vec<_> = names.into_iter().zip(results.iter().copied()).collect();
        for keyword in ["cond", "do"] {
            self.expect_word(keyword)?;
            op.regions.push(self.region(&parameters)?);
        }
        Ok(())
    }

    /// `<"name">(operands) keyword=[...] ... (parameters) { ... } : signature`
    fn sharded_region(&mut self, op: &mut Operation<'a>, results: &mut Types) -> Result<()> {
        if self.peek() == b'<' {
            self.skip_group()?;
        }
        self.arguments(op)?;
        while self.peek() != b'(' {
            let name = self.word("the parameters of the region")?;
            self.expect("=")?;
            let value = if self.peek() == b'{' { self.axis_names()? } else { self.attribute()? };
            op.attributes.push(name, value);
        }
        let parameters = self.parameters()?;
        op.regions.push(self.region(&parameters)?);
        self.optional_dictionary(&mut op.attributes)?;
        self.checked_signature(op, results)
    }
}
