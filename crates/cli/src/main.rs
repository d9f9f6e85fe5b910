//! The `tanjit` command.

#[global_allocator]
static ALLOCATOR: tanjit::Allocator = tanjit::Allocator;

fn main() -> std::process::ExitCode {
    tanjit_cli::run(std::env::args_os()).into()
}
