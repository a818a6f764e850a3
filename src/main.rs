//! The `crdgate` binary.

/// Judging is mostly making and dropping small JSON values, at which this is much faster than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    crdgate::run()
}
