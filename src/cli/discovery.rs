//! `crdgate discovery`.

use std::path::PathBuf;
use std::process::ExitCode;

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::words::{printable, quoted, shortened};
use crdgate_model::catalog::naming::{self, NameStatus};
use crdgate_model::catalog::{Builtins, Catalog, CrdRecord, Slot, discovery};
use crdgate_model::crd::{Crd, Priority};

use super::connection::Connection;
use super::evidence::{self, AllowEmpty};
use super::selection::Selection;
use super::{Error, cluster, definitions, files, input, output, target};

const HEADINGS: Row<&str> = ["GROUP", "RESOURCE", "KIND", "SHORT NAMES", "SCOPE", "VERSIONS", "SERVED"];
const WIDEST_CELL: usize = 300;

type Row<Cell> = [Cell; 7];

#[derive(clap::Args)]
pub struct Arguments {
    /// Files or folders of CRDs, or - for standard input
    #[arg(required_unless_present_any = ["cluster", "kubeconfig", "context"], value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The CRDs that are installed now; can be repeated
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    #[command(flatten)]
    empty: AllowEmpty,
    #[command(flatten)]
    target: target::Argument,
    /// How to print what is served
    #[arg(long, short, value_enum, default_value_t, value_name = "FORMAT")]
    output: DiscoveryFormat,
    #[command(flatten)]
    cluster: cluster::Arguments,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DiscoveryFormat {
    /// A table of every CRD, served or not
    #[default]
    Text,
    /// An apidiscovery.k8s.io/v2 APIGroupDiscoveryList
    Json,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Error> {
    let selection = Selection::default();
    let mut submitted =
        input::read(&arguments.paths, Some(&selection), &input::holds_manifest, evidence::check)?.manifests;
    let mut installed = evidence::read_installed(&arguments.against, &selection, &arguments.empty)?;
    evidence::require_crd(&arguments.against, &installed, &arguments.empty)?;
    definitions::drop_patches(&mut installed.documents, &mut submitted.documents, None)?;
    let crds = Crd::all(&submitted.documents);
    if crds.is_empty() && !arguments.paths.is_empty() {
        return Err(format!("no CustomResourceDefinition in {}", files::names_of(&arguments.paths)).into());
    }
    let target = arguments.target.kube_version.unwrap_or(KubeVersion::CHECKED);
    let mut catalog = Catalog::of_version(target, &Crd::all(&installed.documents));
    let connection = arguments
        .cluster
        .access()
        .map(|access| Connection::open(&access, arguments.target.kube_version))
        .transpose()?;
    if let Some(connection) = &connection {
        catalog = connection.catalog.with(&catalog.crds);
    }
    let records: Vec<CrdRecord> = crds.iter().map(CrdRecord::of).collect();
    if let Some(crd) = records.iter().find(|crd| !crd.is_well_named()) {
        return Err(format!("the API server refuses the CRD {}; `crdgate check` says why", quoted(&crd.name)).into());
    }
    let statuses = match connection {
        Some(_) => naming::settle_all(&catalog.crds, &records),
        None => naming::settle(&catalog.crds, &records),
    };
    output::print(&match arguments.output {
        DiscoveryFormat::Text => table(&statuses, &catalog.builtins),
        DiscoveryFormat::Json => {
            serde_json::to_string_pretty(&discovery::group_list(&statuses, &catalog.builtins))? + "\n"
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn table(statuses: &[NameStatus<'_>], builtins: &Builtins) -> String {
    let mut rows: Vec<Row<String>> = statuses.iter().map(|status| row(status, builtins)).collect();
    rows.sort();
    rows.insert(0, HEADINGS.map(str::to_owned));
    let mut widths = Row::<usize>::default();
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(cell.chars().count());
    }
    let line = |row: &Row<String>| {
        let padded: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn row(status: &NameStatus<'_>, builtins: &Builtins) -> Row<String> {
    let crd = status.crd;
    let mut versions: Vec<&str> = crd.served.iter().map(|version| version.name.as_str()).collect();
    versions.sort_by_key(|version| Priority::of(version));
    let served = match status.clashes.first() {
        _ if status.is_served(builtins) => "yes".to_owned(),
        _ if builtins.owns_group(&crd.group) => "no: its group is built in".to_owned(),
        Some(clash) => format!("no: {} already has the {} {}", clash.holder, clash.slot, quoted(clash.name)),
        None => "no: it serves no version".to_owned(),
    };
    let scope = if crd.namespaced { "Namespaced" } else { "Cluster" };
    let short_names = status.held(Slot::ShortName).join(",");
    [crd.group.as_str(), &crd.names.plural, &crd.names.kind, &short_names, scope, &versions.join(","), &served]
        .map(|cell: &str| printable(&shortened(cell, WIDEST_CELL)).into_owned())
}
