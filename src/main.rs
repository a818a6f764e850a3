//! The `crdgate` binary.

fn main() {}
