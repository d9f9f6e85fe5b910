//! Names generated functions for Linux's `perf`.

use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::Write as _;

use rustc_hash::FxHashMap;
use tanjit_codegen::Code;
use tanjit_core::{Result, error};

use super::{RegionKind, Report};

impl Report<'_> {
    /// Adds the functions of `code` to the file in which `perf` looks them up.
    pub(crate) fn extend_perf_map(&self, code: &Code) -> Result<()> {
        let function = |(number, region): (usize, &super::Region)| match &region.kind {
            RegionKind::Kernel { function, .. } => Some((function.as_ref()?.id(), number)),
            _ => None,
        };
        let kernels: FxHashMap<_, _> =
            self.regions.iter().enumerate().filter_map(function).collect();
        let mut lines = String::new();
        for (global, range) in code.functions() {
            let name = match kernels.get(&global.id()) {
                Some(region) => self.summary(*region),
                None => {
                    format!("{} of {:?}", global.name(), self.graph).replace(char::is_control, " ")
                }
            };
            _ = writeln!(lines, "{:x} {:x} tanjit {name}", range.start, range.len());
        }

        let path = format!("/tmp/perf-{}.map", std::process::id());
        let mut options = OpenOptions::new();
        // Anyone can guess the name, and could have left a link there.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW);
        let file = options.create(true).append(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(lines.as_bytes()));
        written.map_err(|cause| error!(Io, "TANJIT_PERF_MAP: cannot write {path}: {cause}"))
    }
}
