//! The `lazyctx` command.

fn main() -> std::process::ExitCode {
    lazyctx::main()
}
