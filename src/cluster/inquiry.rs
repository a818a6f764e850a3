//! Fetching the facts that a judgement waits for.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::client::MOST_LISTS;
use super::objects::{Sink, gap};
use super::{Cluster, Deadline, Error};
use crate::engine::Judgement;
use crate::rules::live::Question;
use crate::rules::live::audit::Inspection;
use crate::rules::stored::{Coverage, Gap, Scan};

/// The API server itself waits 30 seconds for a conversion webhook.
const LONGEST_PROBE: Duration = Duration::from_secs(10);

impl Sink for Scan {
    fn feed(&mut self, object: Value) {
        Scan::feed(self, object);
    }
}

impl Sink for Inspection {
    fn feed(&mut self, object: Value) {
        Inspection::feed(self, object);
    }
}

impl Cluster {
    /// Runs the scans and answers the questions, as far as the deadline allows. Returns how each scan ended.
    pub async fn inquire(&self, judgement: &mut Judgement, deadline: Deadline) -> Vec<Result<(), Error>> {
        let scans = stream::iter(std::mem::take(&mut judgement.scans)).map(|scan| self.scan(scan, deadline));
        let questions =
            stream::iter(std::mem::take(&mut judgement.questions)).map(|question| self.answer(question, deadline));
        let ((scans, outcomes), questions) =
            tokio::join!(scans.buffered(MOST_LISTS).unzip(), questions.buffered(MOST_LISTS).collect());
        (judgement.scans, judgement.questions) = (scans, questions);
        outcomes
    }

    async fn scan(&self, scan: Scan, deadline: Deadline) -> (Scan, Result<(), Error>) {
        // Files have shown it every object.
        if scan.has_ended() {
            return (scan, Ok(()));
        }
        let objects = scan.objects.clone();
        let (mut scan, outcome) = self.list(&objects, deadline, scan).await;
        scan.end(match &outcome {
            Ok(()) => Coverage::Complete,
            Err(error) => Coverage::CutShort(gap(error, &objects, scan.fed() > 0)),
        });
        (scan, outcome)
    }

    async fn answer(&self, mut question: Question, deadline: Deadline) -> Question {
        if let Some(service) = &question.service {
            let exists = deadline.bound(self.has_service(service)).await;
            let help = "check that crdgate may get Services";
            question.facts.service_exists = Some(exists.map_err(|error| Gap::new(error.to_string(), help)));
        }
        if let (Some(objects), None | Some(Ok(false))) = (&question.objects, &question.facts.service_exists) {
            let count = deadline.bound(self.count(objects)).await;
            question.facts.count = Some(count.map_err(|error| gap(&error, objects, false)));
        }
        question
    }

    /// Feeds an audit of one CRD, and fills in its facts.
    pub async fn inspect(&self, mut inspection: Inspection) -> Inspection {
        if let Some(service) = &inspection.service {
            inspection.is_service_absent = self.has_service(service).await == Ok(false);
        }
        for objects in &inspection.probes {
            let outcome = Deadline::after(LONGEST_PROBE).bound(self.count(objects)).await;
            inspection.gaps.extend(outcome.err().map(|error| gap(&error, objects, false)));
        }
        let Some(objects) = inspection.objects.clone() else { return inspection };
        let (mut inspection, outcome) = self.list(&objects, Deadline::default(), inspection).await;
        inspection.gaps.extend(outcome.err().map(|error| gap(&error, &objects, true)));
        inspection
    }
}
