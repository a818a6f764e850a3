//! Runs the binary as a person or a CI job would.

#![cfg(test)]

mod check;
mod fix;
mod formats;
mod git;
mod project;
