//! Looks for faults in the compiler of tanjit, with random programs and with long runs.

mod check;
mod compare;
mod fence;
mod isolate;
mod memory;
mod plant;
mod program;
mod scope;
mod search;
mod setting;
mod shrink;
mod steps;

use std::process::ExitCode;

use clap::Parser;

/// Looks for faults in the compiler of tanjit.
#[derive(Parser)]
enum Command {
    /// Compares native code with the interpreter on random programs, and shrinks those that fail.
    Programs(search::Search),
    /// Measures memory over many calls and compilations, and fails if it grows.
    Memory(memory::Memory),
}

fn main() -> std::io::Result<ExitCode> {
    let is_sound = match Command::parse() {
        Command::Programs(search) => search.run()?,
        Command::Memory(memory) => memory.run()?,
    };
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
