//! Draws a graph in Graphviz's DOT language, with a box around the equations of each kernel.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use tanjit_core::{Atom, Graph, Var};

use super::{Origin, RegionKind, Report};

impl Report<'_> {
    pub(crate) fn dot(&self) -> String {
        let mut drawing =
            Drawing { report: self, text: String::new(), edges: String::new(), next: 0 };
        drawing.all().expect("a string accepts any text");
        drawing.text
    }
}

struct Drawing<'a> {
    report: &'a Report<'a>,
    text: String,
    /// These come last, since an edge inside a box would draw both of its nodes in.
    edges: String,
    /// The number of the next node or box.
    next: usize,
}

impl Drawing<'_> {
    fn all(&mut self) -> fmt::Result {
        self.text.push_str("digraph {\nnode [shape=box, style=rounded];\n");
        self.graph(self.report.graph)?;
        writeln!(self.text, "{}}}", self.edges)
    }

    fn number(&mut self) -> usize {
        self.next += 1;
        self.next
    }

    /// Draws a graph, and returns the nodes of its results.
    fn graph(&mut self, graph: &Graph) -> Result<Vec<usize>, fmt::Error> {
        let mut nodes = vec![0; graph.var_count()];
        let types =
            |vars: &[Var]| Vec::from_iter(vars.iter().map(|v| graph.var_type(*v).to_string()));
        for (position, var) in graph.inputs().iter().enumerate() {
            nodes[var.index()] =
                self.end(&format!("input {position}\n{}", graph.var_type(*var)))?;
        }
        let mut boxes = BTreeMap::<usize, String>::new();
        for equation in graph.equations() {
            let (node, primitive) = (self.number(), equation.primitive());
            let (name, types) = (primitive.name(), types(equation.outputs()).join(", "));
            let label = quoted(&format!("{name}\n{types}\n{}", equation.source()));
            let regions = &self.report.places[&Origin::of(equation)];
            let is_kernel =
                |k: &&usize| matches!(self.report.regions[**k].kind, RegionKind::Kernel { .. });
            let region = regions.iter().rfind(is_kernel).or(regions.last());
            let text = match region.filter(|_| primitive.graphs().is_empty()) {
                Some(region) => boxes.entry(*region).or_default(),
                None => &mut self.text,
            };
            writeln!(text, "n{node} [label={label}];")?;
            for var in equation.inputs().iter().filter_map(Atom::var) {
                writeln!(self.edges, "n{} -> n{node};", nodes[var.index()])?;
            }
            equation.outputs().iter().for_each(|var| nodes[var.index()] = node);
            for nested in primitive.graphs() {
                self.open(name, "dashed")?;
                for result in self.graph(nested)? {
                    writeln!(self.edges, "n{result} -> n{node} [style=dashed];")?;
                }
                self.text.push_str("}\n");
            }
        }
        for (region, members) in boxes {
            self.open(&self.report.regions[region].kind.to_string(), "filled")?;
            writeln!(self.text, "{members}}}")?;
        }
        let result = |(position, atom): (usize, &Atom)| {
            let node = self.end(&format!("output {position}"))?;
            if let Some(var) = atom.var() {
                writeln!(self.edges, "n{} -> n{node};", nodes[var.index()])?;
            }
            Ok(node)
        };
        graph.outputs().iter().enumerate().map(result).collect()
    }

    /// Draws an input or an output.
    fn end(&mut self, label: &str) -> Result<usize, fmt::Error> {
        let node = self.number();
        writeln!(self.text, "n{node} [label={}, shape=plaintext];", quoted(label)).map(|()| node)
    }

    fn open(&mut self, label: &str, style: &str) -> fmt::Result {
        let (number, label) = (self.number(), quoted(label));
        writeln!(
            self.text,
            "subgraph cluster{number} {{\nlabel={label}; style={style}; fillcolor=azure2;"
        )
    }
}

/// A string that Graphviz shows as `text`, in which it would otherwise read escapes and entities.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '&' => quoted.push_str("&amp;"),
            '\n' => quoted.push_str("\\n"),
            _ if character.is_control() => quoted.push(' '),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::quoted("a\"];\\N&lt;\n\0"), r#""a\"];\\N&amp;lt;\n ""#);
    }
}
