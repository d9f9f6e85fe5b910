//! What users are told about the code that their functions became.

use std::sync::Arc;
use std::time::Duration;

use tanjit::Stage;
use tanjit::backend::{Backend, Native, ProfileEntry};
use tanjit::prelude::*;

use crate::support::sample;

const FIRST_LINE: u32 = line!() + 2;
fn model((x, w): (Array, Array)) -> Array {
    let scaled = (x.t() * 2.0).exp();
    let step = |_, y: Array| (y * &w).sin();
    fori_loop(0, 7, step, scaled.sum_over(1))
}

fn native() -> Arc<dyn Backend> {
    Arc::new(Native::new().unwrap())
}

fn explained(stage: Stage) -> String {
    let lowered = jit(model).lower((sample(&[30, 50]), sample(&[50]))).unwrap();
    (*lowered).explain(&native(), stage).unwrap()
}

#[test]
fn kernels_are_listed_with_their_operations_and_lines() {
    let (text, file) = (explained(Stage::Kernels), file!());
    let (first, last) = (FIRST_LINE, FIRST_LINE + 2);
    let fused = format!("// kernel 1: transpose, mul, exp, reduce_sum ({file}:{first},{last})");
    assert!(text.contains(&fused), "{text}");
}

#[test]
fn a_drawing_boxes_each_kernel_and_each_body() {
    let text = explained(Stage::Dot);
    let boxed = |label: &str| text.split(label).nth(1).unwrap().split('}').next().unwrap();
    let first = boxed("label=\"kernel 1\"");
    assert!(first.contains("\"exp\\nf64[50,30]") && first.contains("\"transpose\\n"), "{text}");
    assert!(!first.contains("\"sin") && boxed("label=\"scan\"").contains("\"sin"), "{text}");
    assert_eq!(text.matches('{').count(), text.matches('}').count());
}

#[test]
fn a_profile_counts_runs_bytes_and_operations() {
    let arguments = (sample(&[30, 50]), sample(&[50]));
    let lowered = jit(model).lower(&arguments).unwrap();
    let arguments = [arguments.0.into(), arguments.1.into()];
    let profile = Native::new().unwrap().profile(&lowered, &arguments, Duration::ZERO).unwrap();
    let figures = |operation: &str| {
        let has_it = |entry: &&ProfileEntry| entry.operations.iter().any(|name| name == operation);
        let entry = profile.entries.iter().find(has_it).unwrap();
        (entry.runs, entry.bytes, entry.flops)
    };
    assert_eq!(figures("exp"), (1, 8 * (1500 + 50), 3 * 1500));
    assert_eq!(figures("sin"), (7, 7 * 8 * 150, 7 * 2 * 50));
}

#[test]
fn a_profile_counts_tasks_whatever_the_number_of_threads() {
    let x = sample(&[500_000]);
    let lowered = jit(|x: Array| x.tanh()).lower(&x).unwrap();
    let [alone, shared] = [1, 3].map(|threads| {
        let native = Native::new().unwrap().threads(threads).unwrap();
        native.profile(&lowered, &[x.clone().into()], Duration::ZERO).unwrap().entries[0].tasks
    });
    assert!(alone >= 16 && alone == shared, "{alone} and {shared}");
}

/// The setting is read from the environment, so the test runs again in a process of its own.
#[test]
#[cfg(target_os = "linux")]
fn perf_is_told_of_each_function() {
    if std::env::var_os("TANJIT_PERF_MAP").is_none() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let outcome = again.arg("perf_is_told").env("TANJIT_PERF_MAP", "1").output().unwrap();
        return assert!(
            String::from_utf8_lossy(&outcome.stdout).contains("1 passed"),
            "{outcome:?}"
        );
    }
    let lowered = jit(|x: Array| x.tanh()).lower(sample(&[100_000])).unwrap();
    let _compiled = (*lowered).compile(&native()).unwrap();
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let (map, pages) =
        (std::fs::read_to_string(&path).unwrap(), std::fs::read_to_string("/proc/self/maps"));
    std::fs::remove_file(path).unwrap();
    let line = map.lines().find(|line| line.contains("kernel 1 (parallel): tanh")).unwrap();
    let number = |text: &str| usize::from_str_radix(text, 16).unwrap();
    let address = number(line.split(' ').next().unwrap());
    let holds_it = |line: &str| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        line.contains(" r-xp ") && (number(start)..number(end)).contains(&address)
    };
    assert!(pages.unwrap().lines().any(holds_it), "{line}");
}
