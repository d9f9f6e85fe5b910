//! The syntax of attributes.

use smallvec::SmallVec;
use tanjit_math::DType;

use super::cursor::in_word;
use super::types::Types;
use super::{Parser, Result};
use crate::{Attribute, Attributes, Dense};

impl<'a> Parser<'a> {
    /// The name of an attribute, bare or in quotes.
    pub(super) fn key(&mut self) -> Result<&'a str> {
        if self.peek() == b'"' { self.raw_string() } else { self.word("a name") }
    }

    /// `{name = value, ...}`, if one comes next.
    #[inline]
    pub(super) fn optional_dictionary(&mut self, into: &mut Attributes<'a>) -> Result<()> {
        if self.eat("{") { self.fields("}", into) } else { Ok(()) }
    }

    /// `name = value, ...` up to and including `close`.
    pub(super) fn fields(&mut self, close: &str, into: &mut Attributes<'a>) -> Result<()> {
        self.list(close, |p| {
            let name = p.key()?;
            into.push(name, if p.eat("=") { p.attribute()? } else { Attribute::Unit });
            Ok(())
        })
    }

    pub(super) fn attribute(&mut self) -> Result<Attribute<'a>> {
        self.nested(|p| match p.peek() {
            b'"' => Ok(p.text_or_bytes()?.map_or_else(Attribute::Bytes, Attribute::String)),
            b'@' => p.symbol().map(Attribute::Symbol),
            b'-' | b'+' | b'0'..=b'9' => p.scalar_attribute(),
            b'#' => p.dialect_attribute(),
            b'[' => {
                let mut items = Vec::new();
                p.advance(1);
                p.list("]", |p| p.attribute().map(|item| items.push(item)))?;
                Ok(Attribute::List(items))
            }
            b'{' => {
                let mut fields = Attributes::default();
                p.optional_dictionary(&mut fields)?;
                Ok(Attribute::Dictionary(fields))
            }
            b'(' => {
                let (mut parameters, mut results) = (Types::new(), Types::new());
                p.signature(&mut parameters, &mut results)?;
                Ok(Attribute::FunctionType(p.resolve(&parameters), p.resolve(&results)))
            }
            _ => p.keyword_attribute(),
        })
    }

    /// `3`, `0.5 : f32`
    fn scalar_attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.at;
        let token = self.number()?;
        // In `k = 2 : tensor<...>` the type is the operation's.
        let before_colon = self.at;
        let typed = self.eat(":")
            && self.peek().is_ascii_alphabetic()
            && !self.rest().starts_with(b"tensor")
            && !self.rest().starts_with(b"tuple");
        let dtype = if typed {
            self.element_type()?
        } else {
            self.at = before_colon;
            match super::literals::parse_integer(token) {
                Some(value) if value > i64::MAX.into() => DType::U64,
                Some(_) => DType::I64,
                None => DType::F64,
            }
        };
        self.typed(token, start, dtype).map(Attribute::Scalar)
    }

    fn keyword_attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.at;
        let word = match self.peek() {
            b'<' => "",
            b'!' => self.prefixed(b'!', "a type")?,
            _ => self.word("an attribute")?,
        };
        Ok(match word {
            "true" => true.into(),
            "false" => false.into(),
            "unit" => Attribute::Unit,
            "dense" => self.dense()?.into(),
            "dense_resource" => self.dense_resource()?.into(),
            "array" => self.array()?,
            _ => self.opaque(start)?,
        })
    }

    /// The attribute whose name, read already, is at `start`; with its bracketed part if any.
    fn opaque(&mut self, start: usize) -> Result<Attribute<'a>> {
        if matches!(self.peek(), b'<' | b'(') {
            self.skip_group()?;
        }
        Ok(Attribute::Opaque(self.text[start..self.at].trim_end()))
    }

    /// What follows `array`: `<i64: 1, 2>`. One of another type of number becomes a dense literal.
    fn array(&mut self) -> Result<Attribute<'a>> {
        self.expect("<")?;
        let dtype = self.element_type()?;
        self.eat(":");
        match dtype {
            DType::Bool => self.booleans(">"),
            DType::I64 => self.integers(">").map(Attribute::Integers),
            _ => {
                let mut bytes = Vec::new();
                self.list(">", |p| {
                    let end = bytes.len();
                    bytes.resize(end + dtype.size(), 0);
                    p.element(dtype).map(|value| value.write(&mut bytes[end..]))
                })?;
                Ok(Dense::from_bytes(dtype, &[bytes.len() / dtype.size()], bytes).into())
            }
        }
    }

    /// `true, false` up to and including `close`.
    pub(super) fn booleans(&mut self, close: &str) -> Result<Attribute<'a>> {
        let mut values = Vec::new();
        self.list(close, |p| p.element(DType::BOOL).map(|v| values.push(v.to_bool())))?;
        Ok(Attribute::Booleans(values))
    }

    /// `1, 2` up to and including `close`.
    pub(super) fn integers(&mut self, close: &str) -> Result<SmallVec<[i64; 4]>> {
        let mut values = SmallVec::new();
        self.list(close, |p| p.integer().map(|value| values.push(value)))?;
        Ok(values)
    }

    fn dialect_attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.at;
        let alias = self.prefixed(b'#', "an attribute")?;
        if self.peek() != b'<' {
            return match self.aliases.get(alias) {
                Some(&definition) => self.elsewhere(definition, Self::attribute),
                None => Ok(Attribute::Opaque(alias)),
            };
        }
        let name = &alias[1..];
        let mut fields = Attributes::default();
        match name {
            "stablehlo" | "chlo" => {
                self.advance(1);
                let (kind, case) = (self.word("an enumeration")?, self.word("one of its cases")?);
                self.expect(">")?;
                return Ok(Attribute::Enum { kind, case });
            }
            "sdy.sharding_per_value" => {
                self.advance(1);
                let shardings = self.attribute()?;
                return self.expect(">").map(|()| shardings);
            }
            "sdy" if self.eat("<manual_axes") => {
                let names = self.axis_names()?;
                return self.expect(">").map(|()| names);
            }
            "stablehlo.conv" => {
                self.advance(1);
                if self.peek() == b'[' {
                    fields = self.convolution_layouts()?;
                    self.expect(">")?;
                } else {
                    self.eat_word("raw");
                    self.fields(">", &mut fields)?;
                }
            }
            "stablehlo.dot"
            | "stablehlo.dot_algorithm"
            | "stablehlo.gather"
            | "stablehlo.output_operand_alias"
            | "stablehlo.scatter"
            | "chlo.ragged_dot" => {
                self.advance(1);
                self.fields(">", &mut fields)?;
            }
            _ => return self.opaque(start),
        }
        Ok(Attribute::Record { name, fields })
    }

    /// `[b, 0, f]x[0, i, o]->[b, 0, f]`, as the fields of `#stablehlo.conv`.
    pub(super) fn convolution_layouts(&mut self) -> Result<Attributes<'a>> {
        let mut fields = Attributes::default();
        let input = [("b", "input_batch_dimension"), ("f", "input_feature_dimension")];
        self.layout(input, "input_spatial_dimensions", &mut fields)?;
        self.expect("x")?;
        let kernel =
            [("i", "kernel_input_feature_dimension"), ("o", "kernel_output_feature_dimension")];
        self.layout(kernel, "kernel_spatial_dimensions", &mut fields)?;
        self.expect("->")?;
        let output = [("b", "output_batch_dimension"), ("f", "output_feature_dimension")];
        self.layout(output, "output_spatial_dimensions", &mut fields)?;
        Ok(fields)
    }

    fn layout(
        &mut self,
        lettered: [(&str, &'a str); 2],
        spatial: &'a str,
        fields: &mut Attributes<'a>,
    ) -> Result<()> {
        let start = self.at;
        let mut labels = SmallVec::<[&str; 6]>::new();
        self.expect("[")?;
        self.list("]", |p| {
            labels.push(p.take_while(in_word));
            if labels.len() > super::MAX_RANK { p.expected("`]`") } else { Ok(()) }
        })?;
        let letters = lettered.map(|(letter, _)| labels.iter().position(|&label| label == letter));
        let numbers: Option<SmallVec<[usize; 4]>> = (0..labels.len().saturating_sub(2))
            .map(|number| labels.iter().position(|label| label.parse() == Ok(number)))
            .collect();
        let ([Some(first), Some(second)], Some(numbers)) = (letters, numbers) else {
            let [(a, _), (b, _)] = lettered;
            let message = format!("expected `{a}`, `{b}` and the numbers from 0 up, once each");
            return self.fail_at(start, message);
        };
        fields.push(lettered[0].1, first);
        fields.push(lettered[1].1, second);
        fields.push(spatial, &numbers[..]);
        Ok(())
    }
}
