//! The fit against certified values, and the errors of the reader.

use std::io::Write;
use std::path::Path;

use super::*;

const COOLING: &str = include_str!("cooling.dat");

fn assert_certified(name: &str, text: &str, tolerance: f64) {
    let problem = Problem::parse(text).unwrap_or_else(|cause| panic!("{name}: {cause}"));
    let fitted = fit(&problem).unwrap_or_else(|cause| panic!("{name}: {cause}"));
    for ((parameter, values), found) in problem.parameters.iter().zip(fitted) {
        let certified = values[2];
        assert!(
            (found / certified - 1.0).abs() < tolerance,
            "{name}: {parameter} is {found}, not {certified}"
        );
    }
}

#[test]
fn nist_problems_match_to_six_digits() {
    let Some(folder) = std::env::var_os("NIST_PROBLEMS") else {
        // The test runner would swallow what `eprintln` writes.
        return writeln!(std::io::stderr(), "skipped: NIST_PROBLEMS is not set").unwrap();
    };
    let files = Path::new(&folder).read_dir().expect("NIST_PROBLEMS names a folder");
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert_eq!(paths.len(), 27);
    for path in paths {
        assert_certified(
            &path.display().to_string(),
            &std::fs::read_to_string(&path).unwrap(),
            1e-7,
        );
    }
}

#[test]
fn the_bundled_problem_matches_however_it_is_saved() {
    assert_certified("cooling", COOLING, 1e-9);
    let from_windows = format!("\u{feff}{}", COOLING.replace('\n', "\r\n").replace("    ", "\t"));
    assert_eq!(report(&from_windows), report(COOLING));
}

#[test]
fn powers_bind_as_in_fortran() {
    let value = |text| formula::evaluate(text, &Default::default()).unwrap().item::<f64>();
    assert_eq!(
        [value("-2**2"), value("2**3**2"), value("2**-1*4"), value("1e-1 - [.1]")],
        [-4.0, 512.0, 2.0, 0.0]
    );
}

#[test]
fn mistakes_are_named_with_their_line() {
    let error = |old: &str, new: &str| report(&COOLING.replace(old, new)).unwrap_err();
    assert_eq!(error("exp[-x/b3]", "exp[-x/b4]"), "line 12: `b4` is not defined");
    assert_eq!(error("exp[-x/b3]", "exp[-x/b3)"), "line 12: expected `]`, found `)`");
    assert_eq!(error("exp[", "expo["), "line 12: `expo` is no known function");
    assert_eq!(error("88.2", "88,2"), "line 22: `88,2` is no number");
    assert_eq!(error("88.2", ""), "line 22: expected 2 numbers, found 1");
    assert_eq!(error("-x/b3", "1e9*x"), "the sum of squares is inf at the starting point");
    assert!(error("Model:", "").starts_with("expected a line that starts with `Model:`"));
    assert!(error("-x/b3", &"-".repeat(10_000)).contains("nests more than"));
}
