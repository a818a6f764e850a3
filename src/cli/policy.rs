//! The `--policy` flag, and deciding by it.

use std::path::PathBuf;

use super::Error;
use crate::engine::Judgement;
use crate::policy::{Decision, Occasion, Policy};

#[derive(clap::Args)]
#[group(skip)]
pub struct Argument {
    /// A policy file: severities, exceptions and overrides
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl Argument {
    pub fn read(&self) -> Result<Policy, Error> {
        let Some(path) = &self.policy else { return Ok(Policy::default()) };
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(Policy::read(&path.display().to_string(), &bytes)?)
    }
}

/// As of now, for whoever will apply the change.
pub fn decide(judgement: Judgement, policy: &Policy) -> Decision {
    judgement.decide(policy, &Occasion { now: jiff::Timestamp::now(), user: None })
}
