//! The `lazyctx` command.

fn main() -> std::process::ExitCode {
    lazyctx::run(std::env::args_os())
}
