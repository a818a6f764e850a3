//! The `crdgate` binary.

fn main() -> std::process::ExitCode {
    crdgate::run()
}
