//! The `tanjit` command, for the script that the wheel installs.

use std::ffi::OsString;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module, run_command);
    Ok(())
}

/// Runs a command line, which starts with the program's name, and returns the exit status.
#[pyfunction]
fn run_command(command_line: Vec<OsString>) -> u8 {
    // The command reports its own panics.
    drop(std::panic::take_hook());
    tanjit_cli::run(command_line)
}
