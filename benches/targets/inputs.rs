//! The CRDs and Lists that are measured on.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::Cluster;
use crate::support::crds;

/// A large CRD before and after an update, as files and as the API server holds it.
pub struct Pair {
    pub files: [PathBuf; 2],
    pub objects: [Value; 2],
}

impl Pair {
    /// Installs the old CRD, and has the API server work out the new one.
    pub fn install(cluster: &Cluster, folder: Option<&Path>) -> Self {
        let files = match folder {
            Some(folder) => ["old.yaml", "new.yaml"].map(|name| folder.join(name).canonicalize().unwrap()),
            None => {
                [("old", 0), ("new", 1)].map(|(name, edition)| write_yaml(cluster, name, &sized("Engine", 82, edition)))
            }
        };
        let send = |verb: &str, file: &PathBuf| -> Value {
            let arguments = format!("{verb} --show-managed-fields -o json -f -");
            serde_json::from_str(&cluster.kubectl_with(&arguments, &fs::read_to_string(file).unwrap()).succeeds())
                .unwrap()
        };
        let name = send("create", &files[0])["metadata"]["name"].as_str().unwrap().to_owned();
        cluster.wait_established(&name);
        let objects =
            [cluster.get(&format!("crd {name} --show-managed-fields")), send("replace --dry-run=server", &files[1])];
        Self { files, objects }
    }
}

/// A CRD of about 10 KB of YAML for each section. The next edition rewords, widens and adds a few fields.
pub fn sized(kind: &str, sections: usize, edition: usize) -> Value {
    let section =
        |index: usize| (format!("section{index}"), section(index, if index.is_multiple_of(10) { edition } else { 0 }));
    crds::crd(kind, (0..sections).map(section).collect())
}

fn section(index: usize, edition: usize) -> Value {
    let described = |mut schema: Value| {
        schema["description"] = format!(
            "Setting of section {index}, edition {edition}. {}",
            "It says what the operator does here. ".repeat(8)
        )
        .into();
        schema
    };
    let text = || described(json!({"type": "string"}));
    let selector =
        described(json!({"type": "object", "required": ["key"], "x-kubernetes-map-type": "atomic", "properties": {
            "key": text(),
            "name": described(json!({"type": "string", "default": ""})),
            "optional": described(json!({"type": "boolean"})),
        }}));
    let protocols = &["TCP", "UDP", "SCTP"][..2 + edition];
    let port = json!({"type": "object", "required": ["name"], "properties": {
        "name": described(json!({"type": "string", "minLength": 1})),
        "port": described(json!({"type": "integer", "format": "int32", "minimum": 1, "maximum": 65535})),
        "protocol": described(json!({"type": "string", "default": "TCP", "enum": protocols})),
    }});
    let mut section = described(json!({"type": "object", "properties": {
        "image": text(),
        "path": text(),
        "interval": described(json!({"type": "string", "pattern": "^(0|([0-9]+h)?([0-9]+m)?([0-9]+s)?)$"})),
        "labels": described(json!({"type": "object", "additionalProperties": {"type": "string"}})),
        "ports": described(json!({"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]})),
        "secret": selector,
        "token": selector,
    }}));
    if edition > 0 {
        section["properties"]["added"] = text();
    }
    section
}

/// The CRD with the fields of its `spec` repeated under new names.
pub fn multiplied(crd: &Value, times: usize) -> Value {
    let mut crd = json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": crd["metadata"]["name"]}, "spec": crd["spec"]});
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        *spec = json!({"type": "object", "properties": (0..times).map(|copy| (format!("copy{copy}"), spec.clone())).collect::<Value>()});
    }
    crd
}

pub fn deployment(name: &str) -> Value {
    let (labels, amounts) = (json!({"app": name}), json!({"cpu": "100m", "memory": "64Mi"}));
    let container = json!({
        "name": "web",
        "image": "registry.example.com/web:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"requests": amounts, "limits": amounts},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/web"}],
    });
    let pod = json!({"containers": [container], "volumes": [{"name": "settings", "configMap": {"name": name}}]});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }})
}

/// FOLDER's `builtins.yaml`, or else 1,600 Deployments, each a document of its own.
pub fn builtins(cluster: &Cluster, folder: Option<&Path>) -> PathBuf {
    folder.map(|folder| folder.join("builtins.yaml")).filter(|file| file.is_file()).unwrap_or_else(|| {
        let file = write_yaml(cluster, "builtins", &deployment("NAME"));
        let one = fs::read_to_string(&file).unwrap() + "---\n";
        fs::write(&file, (0..1_600).map(|index| one.replace("NAME", &format!("web-{index}"))).collect::<String>())
            .unwrap();
        file
    })
}

/// Built-in and custom objects, with their CRD. One in a hundred has an API that is gone.
pub fn list(count: usize) -> Value {
    let item = |index: usize| match format!("item-{index}") {
        name if index % 100 == 99 => {
            json!({"apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": name}})
        }
        name if index.is_multiple_of(2) => crds::object("Widget", &name, json!({"size": index})),
        name => deployment(&name),
    };
    crds::list([crds::widgets()].into_iter().chain((1..count).map(item)).collect())
}

/// In block style, as kubectl prints it.
pub fn write_yaml(cluster: &Cluster, name: &str, manifest: &Value) -> PathBuf {
    // kubectl would take a List apart, so its items go through under another name.
    let json = manifest.to_string().replace(r#""items":["#, r#""entries":["#);
    let yaml = cluster.kubectl_with("label --local -f - bench=yes -o yaml", &json).succeeds();
    let file = cluster.folder().join(format!("{name}.yaml"));
    fs::write(&file, yaml.replace("\nentries:\n", "\nitems:\n")).unwrap();
    file
}
