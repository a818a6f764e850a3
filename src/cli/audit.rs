//! `crdgate audit`.

use std::collections::BTreeSet;
use std::pin::pin;
use std::process::ExitCode;

use crdgate_model::catalog::Catalog;
use crdgate_rules::engine::Evaluation;
use crdgate_rules::policy::Policy;
use crdgate_rules::report::Summary;
use futures_util::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::cluster;
use super::connection::Connection;
use super::{Error, output, policy, target};
use crate::audit;

#[derive(clap::Args)]
pub struct Arguments {
    /// Instead of auditing, print the Helm values that let the webhook list the objects of every installed CRD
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
    let mut evaluation = connection.runtime.block_on(audit_all(&connection, &policy))?;
    if arguments.target.kube_version.is_some() {
        evaluation.extend(connection.runtime.block_on(audit::preflight(&connection.cluster, &connection.catalog))?);
    }
    let summary = Summary { target: connection.target(), cluster: Some(connection.cluster.name) };
    arguments.output.report(&policy::decide(evaluation, &policy), &summary)
}

/// The bar draws itself only on a terminal.
async fn audit_all(connection: &Connection, policy: &Policy) -> Result<Evaluation, Error> {
    let crds = &connection.catalog.crds;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} CRDs  {wide_msg}")?;
    let bar = ProgressBar::new(crds.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let (mut audits, mut all) =
        (pin!(audit::each_crd(&connection.cluster, &connection.catalog, policy)), Evaluation::default());
    for crd in crds {
        bar.set_message(crd.name.clone());
        all.extend(audits.try_next().await?.unwrap_or_default());
        bar.inc(1);
    }
    all.findings.extend(audit::applications(&connection.cluster, &connection.catalog).await);
    Ok(all)
}

/// A CRD in a group that the API server owns is never served, and a grant for it would cover the built-in kinds.
fn chart_values(catalog: &Catalog) -> String {
    let groups = catalog.crds.iter().map(|crd| crd.group.as_str()).filter(|group| !catalog.builtins.owns_group(group));
    let lines: String = BTreeSet::from_iter(groups).iter().map(|group| format!("\n    - \"{group}\"")).collect();
    format!("cluster:\n  extraListGroups:{}\n", if lines.is_empty() { " []" } else { &lines })
}
