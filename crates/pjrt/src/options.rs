//! The description of a client, such as `cpu,cpu_device_count=4`: a plugin, then its options.

use tanjit_core::{Result, ensure};

use crate::ffi::{Handle, NamedValue, Payload, Slice};

/// Options by name. A value is a boolean, an integer or a float if it reads as one, or else text.
pub(crate) type Options = std::collections::BTreeMap<String, String>;

/// Splits off the options. They are read from the end, so that a path may have commas.
pub(crate) fn split(mut description: &str) -> (&str, Options) {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut options = Options::new();
    while let Some((rest, last)) = description.rsplit_once(',')
        && let Some((name, value)) = last.split_once('=').filter(|(name, _)| is_name(name))
    {
        options.entry(name.into()).or_insert(value.into());
        description = rest;
    }
    (description, options)
}

/// The CPU plugin reads its one option without checking the type, and aborts if that is wrong.
pub(crate) fn check(options: &Options) -> Result<()> {
    let Some(count) = options.get("cpu_device_count") else { return Ok(()) };
    let is_fine = matches!(count.parse(), Ok(1..=4096));
    ensure!(is_fine, Value, "expected 1 to 4096 for `cpu_device_count`, found `{count}`");
    Ok(())
}

/// The options as a plugin takes them. They point into `options`.
pub(crate) fn named_values(options: &Options) -> Vec<NamedValue> {
    let named = |(name, text): (&String, &String)| {
        let (kind, value, value_len) = match (text.parse(), text.parse(), text.parse()) {
            (Ok(boolean), ..) => (4, Payload { boolean }, 1),
            (_, Ok(integer), _) => (1, Payload { integer }, 1),
            (.., Ok(float)) => (3, Payload { float }, 1),
            _ => (0, Payload { text: text.as_ptr() }, text.len()),
        };
        let (size, name) = (size_of::<NamedValue>(), Slice::of(name.as_bytes()));
        NamedValue { size, extension: Handle::default(), name, kind, value, value_len }
    };
    options.iter().map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::{Options, split};

    #[test]
    fn a_path_keeps_its_commas() {
        let options = Options::from([("a".into(), "2".into()), ("b".into(), "/x".into())]);
        assert_eq!(split("one,two/c=d.so,a=1,b=/x,a=2"), ("one,two/c=d.so", options));
    }
}
