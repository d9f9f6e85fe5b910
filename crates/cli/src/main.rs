//! The `tanjit` command.

fn main() -> std::process::ExitCode {
    tanjit_cli::run(std::env::args_os()).into()
}
