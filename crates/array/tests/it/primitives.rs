//! The meta-test: every listed primitive goes through the harness.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tanjit_array::REGISTRY;
use tanjit_array::harness::{check, table};

/// Checks every `of`-th primitive, or just those that `TANJIT_PRIMITIVES` lists with commas.
fn check_share(share: usize, of: usize) {
    let wanted = std::env::var("TANJIT_PRIMITIVES").ok();
    let is_wanted =
        |name: &str| wanted.as_ref().is_none_or(|list| list.split(',').any(|n| n == name));
    let primitives = REGISTRY.iter().skip(share).step_by(of).filter(|p| is_wanted(p.name()));
    let faults: Vec<_> = primitives.filter_map(|&p| Some(check(p).err()?.to_string())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! shares {
    ($($test:ident $share:literal)*) => {$(
        #[test]
        fn $test() {
            check_share($share, 4);
        }
    )*};
}

shares!(first_quarter 0 second_quarter 1 third_quarter 2 fourth_quarter 3);

#[test]
fn names_are_distinct() {
    let names: BTreeSet<_> = REGISTRY.iter().map(|p| p.name()).collect();
    assert_eq!(names.len(), REGISTRY.len());
}

#[test]
fn every_definition_is_listed() {
    let mut paths = vec![PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src/primitives")];
    let registry = include_str!("../../src/primitives/mod.rs");
    while let Some(path) = paths.pop() {
        if let Ok(folder) = std::fs::read_dir(&path) {
            paths.extend(folder.map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = std::fs::read_to_string(path).unwrap();
        for (declaration, _) in text.lines().filter_map(|line| line.split_once(": Defined")) {
            let name = declaration.rsplit(' ').next().unwrap();
            assert!(registry.contains(&format!("::{name},")), "{name} is not in the registry");
        }
    }
}

#[test]
fn the_table_in_the_manual_is_current() {
    const START: &str = "| primitive |";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/primitives.md");
    let page = std::fs::read_to_string(path).unwrap();
    let current = page.split_once(START).unwrap().0.to_owned() + &table(REGISTRY).unwrap();
    if std::env::var_os("TANJIT_BLESS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/primitives.md is stale; run this test with TANJIT_BLESS=1");
    }
}
