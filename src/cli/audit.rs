//! `crdgate audit`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::cluster;
use super::connection::{Connection, cannot_read_crds};
use super::{Error, output, policy, target};
use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::engine::Judgement;
use crate::finding::Finding;
use crate::report::{Summary, Verdict};
use crate::rules::live::audit::Inspection;

const CRDS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// Audit nothing, and print the chart values that let the webhook list the objects of every installed CRD
    #[arg(long, conflicts_with_all = ["policy", "output"])]
    chart_values: bool,
    #[command(flatten)]
    target: target::Argument,
    #[command(flatten)]
    policy: policy::Argument,
    #[command(flatten)]
    output: output::Argument,
    #[command(flatten)]
    cluster: cluster::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Error> {
    let policy = arguments.policy.read()?;
    let connection = Connection::open(&arguments.cluster.access().unwrap_or_default(), arguments.target.kube_version)?;
    if arguments.chart_values {
        return output::print(&chart_values(&connection.catalog)).map(|()| ExitCode::SUCCESS);
    }
    let findings = connection.runtime.block_on(inspect_all(&connection))?;
    let decision = policy::decide(Judgement::of(findings), &policy);
    let summary = Summary { objects: connection.catalog.crds.len(), skipped_files: 0, target: connection.target() };
    arguments.output.report(&Verdict::from(decision), &summary)
}

/// The bar draws itself only on a terminal.
async fn inspect_all(connection: &Connection) -> Result<Vec<Finding>, Error> {
    let crds = &connection.catalog.crds;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} CRDs  {wide_msg}")?;
    let bar = ProgressBar::new(crds.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let inspect_one = async |name: &str| {
        bar.set_message(name.to_owned());
        let findings = inspect(connection, name).await;
        bar.inc(1);
        findings
    };
    stream::iter(crds).map(|crd| inspect_one(&crd.name)).buffered(CRDS_AT_ONCE).try_concat().await
}

async fn inspect(connection: &Connection, name: &str) -> Result<Vec<Finding>, Error> {
    let document = match connection.cluster.crd(name).await {
        Err(crate::cluster::Error::Unreadable) => return Ok(vec![Inspection::unreadable(name)]),
        outcome => outcome.map_err(cannot_read_crds)?,
    };
    // It may have been deleted since it was listed.
    let Some(crd) = document.as_ref().and_then(Crd::of) else { return Ok(Vec::new()) };
    Ok(connection.cluster.inspect(Inspection::new(&crd, connection.target())).await.finish())
}

/// A CRD in a group that the API server owns is never served, and a grant for it would cover the built-in kinds.
fn chart_values(catalog: &Catalog) -> String {
    let groups = catalog.crds.iter().map(|crd| crd.group.as_str()).filter(|group| !catalog.builtins.owns_group(group));
    let lines: String = BTreeSet::from_iter(groups).iter().map(|group| format!("\n    - \"{group}\"")).collect();
    format!("cluster:\n  extraListGroups:{}\n", if lines.is_empty() { " []" } else { &lines })
}
