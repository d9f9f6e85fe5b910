//! Short runs of the command. Each has fixed seeds and counts, so it does the same on any machine.

use std::process::Command;

use tanjit_cpu::Isa;
use tanjit_ops::REGISTRY;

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

/// The equations of the program that a planted fault is shrunk to.
fn shrunk(plant: &str, manner: &str) -> Vec<String> {
    let isa = Isa::detect().unwrap();
    let (has_passed, text) =
        stress(&format!("programs --count 200 --faults 1 --isa {isa} --plant {plant}"));
    assert!(!has_passed && text.contains(manner), "{text}");
    text.lines().filter(|line| line.contains(" = ")).map(String::from).collect()
}

#[test]
fn a_planted_miscompile_is_found_and_shrunk() {
    let equations = shrunk("wrong-value", "a wrong value");
    assert!((1..=12).contains(&equations.len()), "{equations:#?}");
}

#[test]
fn a_read_past_an_array_of_the_workspace_is_found_and_shrunk() {
    let equations = shrunk("stray-read", "an access out of bounds");
    assert!((1..=12).contains(&equations.len()), "{equations:#?}");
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
}
