//! Makes a failing program as simple as it can be while it still fails.

use std::io;

use crate::program::{Program, Step};
use crate::steps::KINDS;

/// Applies simplifications for as long as one of them leaves a program that `still_fails`.
pub fn shrink(
    mut program: Program,
    mut still_fails: impl FnMut(&Program) -> io::Result<bool>,
) -> io::Result<Program> {
    let edits: [fn(&mut Program, usize) -> Option<bool>; 4] = [remove, unwrap, replace, zero];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for edit in edits {
            let mut number = 0;
            loop {
                let mut simpler = program.clone();
                match edit(&mut simpler, number) {
                    None => break,
                    Some(true) if still_fails(&simpler)? => {
                        (program, has_changed) = (simpler, true)
                    }
                    Some(_) => number += 1,
                }
            }
        }
    }
    Ok(program)
}

/// The block that holds the step of this number, with its position there. Later steps come first,
/// since no other depends on them.
fn find<'a>(block: &'a mut Vec<Step>, number: &mut usize) -> Option<(&'a mut Vec<Step>, usize)> {
    if let Some(position) = block.len().checked_sub(*number + 1) {
        return Some((block, position));
    }
    *number -= block.len();
    block.iter_mut().flat_map(|step| &mut step.blocks).find_map(|inner| find(inner, number))
}

// Each edit tells whether it changed anything, or gives `None` if its number is too high.

fn remove(program: &mut Program, mut number: usize) -> Option<bool> {
    let (block, position) = find(&mut program.steps, &mut number)?;
    block.remove(position);
    Some(true)
}

/// Puts the first block of a step in its place.
fn unwrap(program: &mut Program, mut number: usize) -> Option<bool> {
    let (block, position) = find(&mut program.steps, &mut number)?;
    let inner = block[position].blocks.first().cloned();
    Some(inner.map(|inner| drop(block.splice(position..=position, inner))).is_some())
}

/// Gives a step a simpler kind, of those that have no blocks.
fn replace(program: &mut Program, number: usize) -> Option<bool> {
    let (mut step, simpler) = (number / KINDS.len(), number % KINDS.len());
    let (block, position) = find(&mut program.steps, &mut step)?;
    let step = &mut block[position];
    let is_simpler = KINDS[simpler + 1..].iter().any(|kind| kind.name == step.kind.name);
    (step.kind, step.blocks) = (&KINDS[simpler], Vec::new());
    Some(is_simpler && step.kind.blocks == 0)
}

/// Takes the simplest option for a run of choices, of the program or of a step. Long runs go first.
fn zero(program: &mut Program, number: usize) -> Option<bool> {
    let count = program.choices.len();
    let lengths = [count, count / 2, count / 4, count / 12, 1].into_iter();
    let runs =
        Vec::from_iter(lengths.flat_map(|n| (0..count / n).rev().map(move |k| k * n..(k + 1) * n)));
    let choices = match (number / runs.len()).checked_sub(1) {
        None => &mut program.choices,
        Some(mut step) => {
            let (block, position) = find(&mut program.steps, &mut step)?;
            &mut block[position].choices
        }
    };
    let run = &mut choices[runs[number % runs.len()].clone()];
    let has_changed = run.iter().any(|&choice| choice != 0);
    run.fill(0);
    Some(has_changed)
}
