//! Reads the arguments of a program from files.

use std::path::{Path, PathBuf};

use tanjit::extend::{ArrayType, Value};
use tanjit::files::{Archive, Format};
use tanjit::stablehlo::Function;

use crate::arguments::{Files, Order};
use crate::{Failure, Result};

/// One array for each parameter of `function`, which is called `entry`.
pub fn load(function: &Function, entry: &str, files: &Files) -> Result<Vec<Value>> {
    let types: Vec<&ArrayType> = function.argument_types().collect();
    let (mut arguments, mut found) = (Vec::new(), 0);
    let mut fault = None;
    for path in &files.inputs {
        let input = Input::open(path).map_err(|error| at_argument(found, entry, &error))?;
        let places = found..found + input.names.len();
        found = places.end;
        // A wrong count explains a wrong type, so the files are counted to the end.
        if let (Some(types), None) = (types.get(places.clone()), &fault) {
            match input.read(types, files.input_order) {
                Ok(values) => arguments.extend(values),
                Err((at, error)) => fault = Some(at_argument(places.start + at, entry, &error)),
            }
        }
    }
    if found != types.len() {
        let listed: Vec<String> = types.iter().map(ToString::to_string).collect();
        let (expected, listed) = (types.len(), listed.join(", "));
        let plural = if expected == 1 { "" } else { "s" };
        return Err(Failure::Error(format!(
            "`@{entry}` takes {expected} argument{plural} ({listed}), but `--input` gives {found}"
        )));
    }
    fault.map_or(Ok(arguments), Err)
}

fn at_argument(index: usize, entry: &str, cause: &str) -> Failure {
    Failure::Error(format!("argument {index} of `@{entry}`: {cause}"))
}

/// The arrays that one `--input` gives.
struct Input {
    path: PathBuf,
    archive: Archive,
    /// In the order of the file.
    names: Vec<String>,
}

/// The array at fault, counted within its input, and the cause.
type Misfit = (usize, String);

impl Input {
    /// Opens `FILE`, or `FILE:NAME` for the array or the subtree of that name.
    fn open(argument: &Path) -> Result<Self, String> {
        let text = argument.to_str().filter(|_| !argument.exists()).unwrap_or_default();
        let mut splits = text.match_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let split = splits.find(|(file, _)| Path::new(file).is_file());
        let path = split.map_or(argument, |(file, _)| file.as_ref());
        let archive = Archive::open(path).map_err(|error| error.message().to_owned())?;
        let mut names: Vec<String> = archive.names().map(str::to_owned).collect();
        if let Some((_, root)) = split {
            names.retain(|name| name == root || name.starts_with(&format!("{root}.")));
            if names.is_empty() || names.iter().any(|name| name == root) {
                names = vec![root.to_owned()];
            }
        }
        Ok(Self { path: path.into(), archive, names })
    }

    /// Without an `order`, the one that fits the types is taken. If both do, it cannot be known.
    fn read(&self, types: &[&ArrayType], order: Option<Order>) -> Result<Vec<Value>, Misfit> {
        let mut by_name = self.names.clone();
        by_name.sort_by(|a, b| sort_key(a).cmp(sort_key(b)));
        let read = |names: &[String]| {
            let arrays = names.iter().zip(types).enumerate().map(|(index, (name, ty))| {
                let array = self.archive.array_of_type(name, ty);
                array.map(Value::from).map_err(|error| (index, error.message().to_owned()))
            });
            arrays.collect::<Result<Vec<_>, Misfit>>()
        };
        // The safetensors package sorts as it writes, so such a file has no order of its own.
        let is_sorted = self.archive.format() == Format::Safetensors && self.names.is_sorted();
        let differing = self.names.iter().zip(&by_name).position(|(a, b)| a != b);
        match (order, differing.filter(|_| !is_sorted)) {
            (Some(Order::File), _) => read(&self.names),
            (Some(Order::Name), _) | (None, None) => read(&by_name),
            (None, Some(at)) => match (read(&self.names), read(&by_name)) {
                (Ok(_), Ok(_)) => Err((
                    at,
                    format!(
                        "{}: it could be {:?}, in the order of the file, or {:?}, in the order of \
                         the names; choose with `--input-order file` or `--input-order name`",
                        self.path.display(),
                        self.names[at],
                        by_name[at]
                    ),
                )),
                (Ok(values), _) | (_, Ok(values)) => Ok(values),
                (Err(first), Err(second)) => Err(if second.0 > first.0 { second } else { first }),
            },
        }
    }
}

/// Orders paths as JAX flattens dictionaries and lists: keys alphabetically, indices by value.
fn sort_key(name: &str) -> impl Iterator<Item = Result<u64, &str>> {
    name.split('.').map(|part| part.trim_start_matches("arr_").parse().map_err(|_| part))
}
