//! Regular expressions in Go's syntax.
