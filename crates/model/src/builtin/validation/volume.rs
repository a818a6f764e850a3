//! A pod's volumes, and the sources that only a pod has.
//!
//! Upstream: `pkg/apis/core/validation/validation.go` in kubernetes/kubernetes.

use super::{common, env, metadata, storage, volume_source};
use crate::builtin::field::{Field, unique};
use crate::builtin::formats::{DNS_LABEL, FILE_PATH, RELATIVE_PATH};

const FIELDS: &[&str] =
    &["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];
const PROJECTIONS: &[&str] =
    &["secret", "configMap", "downwardAPI", "serviceAccountToken", "clusterTrustBundle", "podCertificate"];

pub fn volumes(volumes: &[Field<'_>]) {
    for volume in volumes {
        volume.get("name").required().is(&DNS_LABEL);
        let sources: Vec<&str> = volume.entries().map(|(name, _)| name).filter(|name| *name != "name").collect();
        volume.at_most_one(&sources);
        sources.iter().for_each(|name| source(name, &volume.get(name)));
    }
    unique(volumes.iter().map(|volume| volume.get("name")), "name");
}

fn source(name: &str, source: &Field<'_>) {
    mode(&source.get("defaultMode"));
    match name {
        "image" => _ = source.get("pullPolicy").one_of(&["Always", "IfNotPresent", "Never"]),
        "emptyDir" => common::not_negative(&source.get("sizeLimit")),
        "secret" => keys(source.require(&["secretName"])),
        "configMap" => keys(source.require(&["name"])),
        "downwardAPI" => downward_api(source),
        "projected" => projected(source),
        "persistentVolumeClaim" => {
            source.require(&["claimName"]);
        }
        "gitRepo" => {
            source.require(&["repository"]).get("directory").is(&RELATIVE_PATH);
        }
        "ephemeral" => {
            source.get("volumeClaimTemplate").required().if_set(claim_template);
        }

        _ => volume_source::check(name, source, false),
    }
}

fn claim_template(template: &Field<'_>) {
    metadata::claim_template(&template.get("metadata"));
    storage::claim(&template.get("spec"));
}

fn mode(mode: &Field<'_>) {
    let help = "write a mode of at most 0777 in octal, which is 511 in decimal; `0644` in YAML is 420";
    mode.invalid_if(mode.int().is_some_and(|mode| !(0..=0o777).contains(&mode)), "must be a file mode", help);
}

fn file(item: &Field<'_>) {
    item.get("path").required().is(&FILE_PATH);
    mode(&item.get("mode"));
}

fn keys(source: &Field<'_>) {
    source.each("items").for_each(|item| file(item.require(&["key"])));
}

fn downward_api(source: &Field<'_>) {
    for item in source.each("items") {
        file(item.exactly_one(&["fieldRef", "resourceFieldRef"]));
        item.get("fieldRef").if_set(|reference| env::field_reference(reference, FIELDS));
        item.get("resourceFieldRef").if_set(|reference| env::resource_reference(reference.require(&["containerName"])));
    }
}

fn projected(volume: &Field<'_>) {
    for source in volume.each("sources") {
        source.at_most_one(PROJECTIONS);
        for name in ["secret", "configMap"] {
            source.get(name).if_set(|each| keys(each.require(&["name"])));
        }
        source.get("clusterTrustBundle").if_set(|bundle| {
            bundle.exactly_one(&["name", "signerName"]).get("path").required().is(&FILE_PATH);
        });
        source.get("podCertificate").if_set(|certificate| _ = certificate.require(&["signerName", "keyType"]));
        downward_api(&source.get("downwardAPI"));
        source.get("serviceAccountToken").if_set(|token| {
            token.get("expirationSeconds").within(600..=1 << 32);
            if token.require(&["path"]).since(31) {
                token.get("path").is(&FILE_PATH);
            }
        });
    }
    let lists =
        volume.each("sources").flat_map(|source| ["secret", "configMap", "downwardAPI"].map(|name| source.get(name)));
    unique(lists.flat_map(|source| source.each("items")).map(|item| item.get("path")), "path");
}
