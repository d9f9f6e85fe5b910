//! The text form of the IR.

use std::fmt::{self, Display, Formatter};

use super::*;

impl Function {
    fn name(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| match self.values[value].origin {
            Origin::Inst(_) | Origin::Parameter { .. } => write!(f, "v{}", value.0),
            Origin::Splat(bits) if self.values[value].class == Class::Integer => {
                write!(f, "{}", bits as i64)
            }
            Origin::Splat(bits) => write!(f, "{bits:#x}"),
            Origin::Vector(_) => {
                let words = (0..self.values[value].bytes / 4).map(usize::from);
                let words = words.filter_map(|word| self.constant_lane(value, 4, word));
                write!(f, "{:x?}", words.collect::<Vec<_>>())
            }
            Origin::Symbol(index) => write!(f, "{}", self.symbols[index as usize]),
        })
    }

    fn list(&self, values: &[Value]) -> String {
        let values = values.iter().filter(|value| value.is_some());
        values.map(|&value| self.name(value).to_string()).collect::<Vec<_>>().join(", ")
    }

    fn write_control(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        let (number, label) = (inst.label(), &self.labels[inst.label()]);
        let parameters = self.list(&label.parameters);
        if inst.op == Op::Bind {
            let rare = if label.rare_until.is_some() { " rarely" } else { "" };
            return write!(f, "L{number}({parameters}):{rare}");
        }
        let arguments = self.list(self.arguments(inst));
        match (inst.op, label.count) {
            (Op::Enter, None) => write!(f, "loop L{number}({parameters}) from ({arguments})"),
            (Op::Enter, Some(Count { relation, bound, .. })) => write!(
                f,
                "loop L{number}({parameters}) from ({arguments}) while {relation:?} {}",
                self.name(bound)
            ),
            (Op::Repeat, _) => {
                write!(f, "({}) = repeat L{number}({arguments})", self.list(&label.results))
            }
            _ => write!(f, "jump L{number}({arguments})"),
        }
    }

    fn write_operation(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        if inst.output.is_some() {
            write!(f, "{} = ", self.name(inst.output))?;
        }
        let not = |is_negated| if is_negated { "-" } else { "+" };
        let test = |name, Condition { relation, is_negated }| {
            format!("{name}({}{relation:?})", if is_negated { "!" } else { "" })
        };
        let name = match inst.op {
            Op::Test(condition) => test("test", condition),
            Op::Choose(condition) => test("choose", condition),
            Op::Branch(condition) => test("branch", condition),
            Op::Fma(fma) => format!("fma({}{})", not(fma.negates_addend), not(fma.negates_product)),
            op => format!("{op:?}"),
        };
        write!(f, "{}.{}", name.to_lowercase(), inst.unit)?;
        if inst.inputs[0].is_some() {
            write!(f, " {}", self.list(&inst.inputs[..ARGUMENTS]))?;
        }
        if inst.operand == Operand::Memory {
            let Address { base, index, scale, displacement, .. } = inst.address();
            let base = if base.is_some() { self.name(base).to_string() } else { "scratch".into() };
            write!(f, " [{base}")?;
            if index.is_some() {
                write!(f, " + {} * {scale}", self.name(index))?;
            }
            if displacement != 0 {
                write!(f, " + {displacement}")?;
            }
            f.write_str("]")?;
        }
        match inst.op {
            Op::Branch(_) => write!(f, " L{}", inst.label()),
            _ if inst.immediate != 0 => write!(f, " #{}", inst.immediate),
            _ => Ok(()),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut depth = 1;
        for inst in self.body() {
            depth -= usize::from(inst.op == Op::Repeat);
            write!(f, "{:1$}", "", 2 * depth)?;
            match inst.op {
                Op::Bind | Op::Jump | Op::Enter | Op::Repeat => self.write_control(f, inst)?,
                _ => self.write_operation(f, inst)?,
            }
            writeln!(f)?;
            depth += usize::from(inst.op == Op::Enter);
        }
        Ok(())
    }
}
