//! Lists what can run a program.

use tanjit::backend::{Devices, installed_plugins};

use crate::{Result, print};

/// Lists the plugin that `backend` names, or else the host's backends and all installed plugins.
pub fn list(backend: Option<&str>) -> Result {
    if let Some(plugin) = backend.and_then(|name| name.strip_prefix("pjrt:")) {
        print(format_args!("pjrt:{plugin}\n"))?;
        return print_row(Devices::open(plugin)?);
    }
    print("native\ninterpreter\n")?;
    let plugins = installed_plugins();
    for (name, path) in &plugins {
        print(format_args!("pjrt:{name} ({})\n", path.display()))?;
        match Devices::open(name) {
            Ok(devices) => print_row(devices)?,
            Err(error) => print(format_args!("  not usable: {}\n", error.message()))?,
        }
    }
    if plugins.is_empty() {
        print("no PJRT plugin is installed for the `python3` on PATH\n")?;
    }
    Ok(())
}

fn print_row(devices: Devices) -> Result {
    devices.kinds().enumerate().try_for_each(|(k, kind)| print(format_args!("  {k}: {kind}\n")))
}
