//! Short runs of the command. Each has fixed seeds and counts, so it does the same on any machine.

use std::process::Command;

use tanjit_array::REGISTRY;
use tanjit_cpu::Isa;

/// Whether the command succeeded, and what it printed.
fn stress(arguments: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tanjit-stress"));
    let output = command.args(arguments.split(' ')).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Runs programs that should all pass, and gives what was printed.
fn pass(seed: usize, count: usize, isa: Isa) -> String {
    let (has_passed, text) = stress(&format!("programs --seed {seed} --count {count} --isa {isa}"));
    assert!(has_passed && text.starts_with(&format!("{count} programs")), "{text}");
    let undecided = text.split_once(" undecided").unwrap().0.rsplit(' ').next().unwrap();
    assert!(undecided.parse::<usize>().unwrap() <= count / 20, "{text}");
    text
}

#[test]
fn the_fastest_code_agrees_with_the_interpreter_on_every_primitive_dtype_and_optimization() {
    let text = pass(0, 3 * REGISTRY.len(), Isa::detect().unwrap());
    assert!(text.contains("every primitive, dtype and optimization"), "{text}");
}

#[test]
fn the_other_instruction_sets_agree_with_it() {
    let others = Isa::ALL.iter().filter(|isa| isa.is_supported()).rev().skip(1);
    others.for_each(|&isa| _ = pass(1000, 100, isa));
}

/// Checks that a planted fault is found in three programs, which get smaller but keep `culprit`.
/// Returns the most equations that are left in one.
fn assert_shrinks(plant: &str, manner: &str, culprit: &str) -> usize {
    // Each of these is a few equations, so any program of them can become small. And the programs
    // stay the same when a primitive or an idiom is added.
    let kinds = "binary,ternary,reverse,transpose,pad,reduce";
    let search = format!("programs --count 3000 --faults 3 --kinds {kinds}");
    let isa = Isa::detect().unwrap();
    let [shrunk, whole] = ["", " --whole"].map(|option| {
        let (has_passed, text) = stress(&format!("{search} --isa {isa} --plant {plant}{option}"));
        let reports = Vec::from_iter(text.split("seed ").skip(1));
        let is_right = |report: &&str| report.contains(manner) && report.contains(culprit);
        assert!(!has_passed && reports.len() == 3 && reports.iter().all(is_right), "{text}");
        Vec::from_iter(reports.iter().map(|report| report.matches(" = ").count()))
    });
    // One of the three may be as small as can be from the start.
    let is_smaller = shrunk.iter().sum::<usize>() < whole.iter().sum();
    assert!(is_smaller && !shrunk.contains(&0), "{whole:?} equations became {shrunk:?}");
    shrunk.into_iter().max().unwrap()
}

#[test]
fn a_planted_miscompile_is_found_and_shrunk() {
    assert!(assert_shrinks("wrong-value", "a wrong value", "sub(") <= 20);
}

#[test]
fn a_read_past_an_array_of_the_workspace_is_found_and_shrunk() {
    assert!(assert_shrinks("stray-read", "an access out of bounds", "i32[") <= 12);
}

#[test]
fn memory_stays_flat() {
    let (is_flat, text) = stress("memory --calls 20000 --compilations 1100");
    assert!(is_flat, "{text}");
}

#[test]
fn memory_that_grows_is_noticed() {
    // So few compilations do not fill the caches.
    let (is_flat, text) = stress("memory --calls 200 --compilations 40");
    assert!(!is_flat && text.contains("grows"), "{text}");
    // Its code pages show it too, and not only its heap.
    let row = text.lines().find_map(|line| line.strip_prefix("40 shapes under jit")).unwrap();
    let peaks: Vec<usize> = row.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(peaks[2] < peaks[3] || !cfg!(target_os = "linux"), "{text}");
}
