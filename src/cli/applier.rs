//! The flags that say how the manifests will be applied.

use crdgate_cel::format::names::{dns_label, dns_subdomain};
use crdgate_model::plan::{Applier, Tool};

use super::Error;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The tool that will apply the manifests; by default, each object is applied as it was last
    #[arg(long, value_name = "TOOL", help_heading = "Apply")]
    applier: Option<Tool>,
    /// The namespace of the objects that name none
    #[arg(long, short, value_name = "NAME", help_heading = "Apply", value_parser = namespace)]
    namespace: Option<String>,
    /// The Helm release that the manifests are the whole of; its last revision is read from the cluster or --against
    #[arg(long, value_name = "NAME", help_heading = "Apply", value_parser = release)]
    release: Option<String>,
    /// The tool's field manager, if it is not the usual one
    #[arg(long, value_name = "NAME", help_heading = "Apply")]
    field_manager: Option<String>,
    /// Server-side apply will be run with --force-conflicts
    #[arg(long, help_heading = "Apply")]
    force_conflicts: bool,
    /// Also send each object that another admission webhook has a say in to the cluster, as a dry run
    #[arg(long, help_heading = "Apply", requires = "connection")]
    dry_run: bool,
}

impl Arguments {
    /// `likely_namespace` is that of the kubeconfig's context, if a cluster is used.
    pub fn applier(&self, likely_namespace: Option<&str>) -> Result<Applier, Error> {
        if self.release.is_some() && self.applier.is_some_and(|tool| !tool.is_helm()) {
            return Err("--release names a Helm release, so --applier must be helm3 or helm4".into());
        }
        if self.force_conflicts && matches!(self.applier, Some(Tool::Kubectl | Tool::Helm3)) {
            return Err(
                "only server-side apply takes --force-conflicts; pass --applier kubectl-server-side or helm4".into()
            );
        }
        let of_release = self.release.as_ref().map(|_| likely_namespace.unwrap_or("default").to_owned());
        Ok(Applier {
            tool: self.applier,
            field_manager: self.field_manager.clone(),
            forces_conflicts: self.force_conflicts,
            asks_for_dry_runs: self.dry_run,
            namespace: self.namespace.clone().or(of_release),
            likely_namespace: likely_namespace.map(str::to_owned),
            release: self.release.clone(),
            ..Applier::default()
        })
    }
}

fn namespace(name: &str) -> Result<String, String> {
    dns_label(name).map(|()| name.to_owned()).map_err(|fault| format!("it {fault}"))
}

fn release(name: &str) -> Result<String, String> {
    dns_subdomain(name).map(|()| name.to_owned()).map_err(|fault| format!("it {fault}"))
}
