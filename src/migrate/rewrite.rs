//! Rewriting every object, a few at a time.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::ready;
use std::pin::pin;

use futures_util::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::ownership::Ownership;
use super::served::Served;
use super::{AT_ONCE, Migration, Session, Stop};
use crate::cluster::Error;
use crate::rules::stored::rewrite::{Fault, Faults};

/// Past this many, the cause is unlikely to lie in the objects.
const MOST_REFUSALS: u64 = 100;
const OBJECTS_BETWEEN_LOOKS_AT_THE_CRD: u64 = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    DryRun,
    Write,
    /// Writes only the objects whose `managedFields` need it.
    ManagedFields,
}

pub struct Rewrite<'a> {
    pub session: &'a Session<'a>,
    pub migration: &'a Migration<'a>,
    pub storage: &'a Served,
    pub ownership: Ownership<'a>,
    pub pass: Pass,
    /// A dry run has shown the server to drop some object's `managedFields`.
    pub has_seen_drop: Cell<bool>,
}

#[derive(Default)]
pub struct Rewritten {
    pub count: u64,
    pub faults: Faults,
    /// Why it is not done.
    pub stop: Option<Stop>,
}

impl<'a> Rewrite<'a> {
    pub fn new(session: &'a Session<'a>, migration: &'a Migration<'a>, storage: &'a Served, pass: Pass) -> Self {
        let ownership = Ownership::new(session.cluster, migration.crd, storage);
        Self { session, migration, storage, ownership, pass, has_seen_drop: Cell::default() }
    }

    pub async fn run(&self) -> Rewritten {
        let rewrite = async |mut object: Value| {
            let mut faults = BTreeSet::new();
            let outcome = self.one(&mut object, &mut faults).await;
            Ok::<_, Error>((object, outcome, faults))
        };
        // Those under way are seen to their end, as one may be between a write and its repair.
        let is_stopping = Cell::new(false);
        let objects = self.session.cluster.objects(&self.storage.objects).take_while(|_| ready(!is_stopping.get()));
        let mut outcomes = pin!(objects.map_ok(rewrite).try_buffer_unordered(AT_ONCE));
        let (mut rewritten, mut done) = (Rewritten::default(), 0);
        while let Some(next) = outcomes.next().await {
            let mut outcome = next.map_err(Stop::from).and_then(|next| self.note(next, &mut rewritten));
            done += 1;
            self.session.progress.advance(self.migration.crd.name, self.step(), done, self.migration.plan.objects);
            if outcome.is_ok() && done % OBJECTS_BETWEEN_LOOKS_AT_THE_CRD == 0 {
                outcome = self.session.unchanged(self.migration.crd).await.map(drop);
            }
            rewritten.stop = rewritten.stop.or(outcome.err());
            is_stopping.set(rewritten.stop.is_some());
        }
        rewritten.stop = rewritten.stop.or((rewritten.faults.refusals() > 0).then_some(Stop::Faults));
        rewritten
    }

    fn note(
        &self,
        (object, outcome, mut faults): (Value, Result<bool, Error>, BTreeSet<Fault>),
        rewritten: &mut Rewritten,
    ) -> Result<(), Stop> {
        match outcome {
            Ok(is_written) => rewritten.count += u64::from(is_written),
            Err(error @ (Error::Forbidden | Error::Unauthorized | Error::Unreachable(_))) => return Err(error.into()),
            Err(error) => drop(faults.insert(Fault::Refused(error.to_string()))),
        }
        let is_unforeseen = faults.iter().any(|fault| !fault.is_refusal() && !self.accepts(fault));
        faults.into_iter().for_each(|fault| rewritten.faults.add(fault, &object));
        if is_unforeseen || rewritten.faults.refusals() >= MOST_REFUSALS { Err(Stop::Faults) } else { Ok(()) }
    }

    fn step(&self) -> &'static str {
        match self.pass {
            Pass::DryRun => "dry runs",
            Pass::Write => "rewritten",
            Pass::ManagedFields => "managedFields checked",
        }
    }

    /// A fault that the dry run showed is one that the policy has let through.
    pub fn accepts(&self, fault: &Fault) -> bool {
        self.pass == Pass::DryRun || self.migration.foreseen.has(fault)
    }
}
