//! Tells users which of their operations each piece of generated code computes.

mod dot;
mod perf_map;
mod phases;
mod profile;
mod region;

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;
use tanjit_core::{Equation, Graph, Source};
use tanjit_loops::program::Origin;

pub use self::phases::CompileTimes;
pub(crate) use self::phases::{Clock, Phase};
pub use self::profile::{Profile, ProfileEntry};
pub(crate) use self::profile::{Stopwatch, runs_of, switch_to};
pub(crate) use self::region::{Region, RegionKind};

/// A graph beside the regions of its code.
pub(crate) struct Report<'a> {
    graph: &'a Graph,
    regions: &'a [Region],
    /// The regions that compute each equation, in the order they run.
    places: FxHashMap<Origin, Vec<usize>>,
    /// What each region computes, last first.
    contents: Vec<Vec<&'a Equation>>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(graph: &'a Graph, regions: &'a [Region]) -> Self {
        let mut places = FxHashMap::<_, Vec<_>>::default();
        for (number, region) in regions.iter().enumerate() {
            region.origins.iter().for_each(|at| places.entry(*at).or_default().push(number));
        }
        places.values_mut().for_each(Vec::dedup);
        let mut report = Self { graph, regions, places, contents: vec![vec![]; regions.len()] };
        report.attribute(graph);
        report
    }

    /// An equation without code of its own, such as a transpose, belongs to its first reader.
    fn attribute(&mut self, graph: &'a Graph) {
        let mut readers = vec![None; graph.var_count()];
        for equation in graph.equations().iter().rev() {
            equation.primitive().graphs().iter().for_each(|nested| self.attribute(nested));
            let reader = equation.outputs().iter().filter_map(|var| readers[var.index()]).min();
            let places = self.places.entry(Origin::of(equation)).or_insert(Vec::from_iter(reader));
            places.iter().for_each(|place| self.contents[*place].push(equation));
            for var in equation.inputs().iter().filter_map(|atom| atom.var()) {
                readers[var.index()] = places.first().copied().or(readers[var.index()]);
            }
        }
    }

    fn operations(&self, region: usize) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self.contents[region].iter().rev().map(|equation| equation.primitive().name()) {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
        names
    }

    fn sources(&self, region: usize) -> Vec<Source> {
        let mut sources: Vec<_> = self.contents[region].iter().map(|e| e.source()).collect();
        sources.sort_by_key(|source| (source.file(), source.line()));
        sources.dedup_by_key(|source| (source.file(), source.line()));
        sources
    }

    /// A region in one line of text.
    fn summary(&self, region: usize) -> String {
        let (name, operations) = (&self.regions[region].kind, self.operations(region).join(", "));
        let line = format!("{name}: {operations} ({})", Lines(&self.sources(region)));
        line.replace(char::is_control, " ")
    }
}

/// A comment line for each kernel and each call of a routine.
impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_listed = |number: &usize| !matches!(self.regions[*number].kind, RegionKind::Scalars);
        let mut listed = (0..self.regions.len()).filter(is_listed);
        listed.try_for_each(|number| writeln!(f, "// {}", self.summary(number)))
    }
}

/// Sorted sources, as in `model.py:3-5,9 data.py:1`.
struct Lines<'a>(&'a [Source]);

impl fmt::Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        self.0
            .iter()
            .for_each(|source| files.entry(source.file()).or_default().push(source.line()));
        let describe = |(file, lines): (Option<&str>, Vec<u32>)| {
            let runs = lines.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
                [first, .., last] => format!("{first}-{last}"),
                _ => run[0].to_string(),
            });
            let noun = if lines.len() == 1 { "line " } else { "lines " };
            file.map_or(noun.into(), |file| format!("{file}:")) + &Vec::from_iter(runs).join(",")
        };
        f.write_str(&Vec::from_iter(files.into_iter().map(describe)).join(" "))
    }
}
