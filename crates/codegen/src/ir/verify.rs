//! Checks the rules that every consumer of the IR counts on.

use super::*;

impl Function {
    /// Checks that each value is defined once and before its uses, and is not used after its loop,
    /// that loops nest, and that edges fit their labels.
    pub fn verify(&self) -> Result<(), String> {
        let mut is_defined = PerValue(self.values.0.iter().map(ValueInfo::is_constant).collect());
        // The values that are in scope, and for each open loop its label and how many preceded it.
        let (mut scope, mut loops) = (Vec::new(), Vec::new());
        let mut is_bound = vec![false; self.labels.len()];
        for inst in self.body() {
            let fail = |what: &str| Err(format!("{what}, at {inst:?}"));
            let mut is_ready = true;
            self.for_each_use(inst, |value| is_ready &= is_defined[value]);
            if !is_ready {
                return fail("a value is used where it is not defined");
            } else if inst.op.is_edge() && !self.fits(inst) {
                return fail("the arguments do not fit the label's parameters");
            } else if inst.op.is_control() && inst.op != Op::Repeat && is_bound[inst.label()] {
                return fail("the label has been passed already");
            }
            let defined = match inst.op {
                Op::Enter | Op::Bind => {
                    is_bound[inst.label()] = true;
                    loops.extend((inst.op == Op::Enter).then_some((inst.label(), scope.len())));
                    &self.labels[inst.label()].parameters[..]
                }
                Op::Repeat => match loops.pop() {
                    Some((label, outer)) if label == inst.label() => {
                        scope.drain(outer..).for_each(|value| is_defined[value] = false);
                        &self.labels[label].results[..]
                    }
                    _ => return fail("this is not the innermost loop"),
                },
                _ => std::slice::from_ref(&inst.output),
            };
            for &value in defined.iter().filter(|value| value.is_some()) {
                if std::mem::replace(&mut is_defined[value], true) {
                    return fail("a value is defined twice");
                }
                scope.push(value);
            }
        }
        match self.body().find(|inst| inst.op.is_control() && !is_bound[inst.label()]) {
            Some(inst) => Err(format!("a label has no place, at {inst:?}")),
            None if loops.is_empty() => Ok(()),
            None => Err("a loop has no end".into()),
        }
    }

    fn fits(&self, edge: &Inst) -> bool {
        let class = |&value: &Value| self.values[value].class;
        let parameters = &self.labels[edge.label()].parameters;
        self.arguments(edge).iter().map(class).eq(parameters.iter().map(class))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loop that doubles a parameter, and returns the result.
    fn doubling() -> Function {
        let mut b = Builder::new(0, false);
        let ([zero, one, ten], head) = ([0, 1, 10].map(|n| b.integer(n)), b.label());
        b.function.labels[head].count =
            Some(Count { relation: Relation::Lt, bound: ten, is_entered: true });
        b.open_loop(head, Values::from_slice(&[zero, one]), None, &Writes::default());
        let [i, x] = [0; 2].map(|family| b.parameter(head, Class::Integer, 8, family));
        let next = [[i, one], [x, x]].map(|terms| b.op(Op::Add, Unit::INDEX, terms));
        b.edge(Op::Repeat, head, Values::from_slice(&next));
        b.close_scope();
        let result = b.results(head)[1];
        b.effect(Inst::new(Op::Return, Unit::INDEX, [result]));
        b.finish()
    }

    #[test]
    fn each_broken_rule_is_named() {
        assert_eq!(doubling().verify(), Ok(()));
        let faults: [(fn(&mut Function), _); 5] = [
            (|f| f.order.swap(0, 1), "not defined"),
            (|f| f.insts[4].inputs[0] = f.insts[2].output, "not defined"),
            (|f| f.order.insert(1, 1), "twice"),
            (|f| f.labels[0].edges[1].truncate(1), "do not fit"),
            (|f| f.order.truncate(3), "no end"),
        ];
        for (fault, expected) in faults {
            let mut function = doubling();
            fault(&mut function);
            assert!(function.verify().unwrap_err().contains(expected), "{expected}");
        }
    }
}
