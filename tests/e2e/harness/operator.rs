//! Someone else's chart.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Cluster;
use crate::support::process::Output;

/// In the chart's Secret.
pub const PASSWORD: &str = "a-rendered-password";

/// An operator's chart, whose ConfigMap shows which revision was applied.
pub struct Operator<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
}

impl Operator<'_> {
    pub fn deploy(&self, revision: &str, flags: &str, templates: &[Value]) -> Output {
        let name = self.name;
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"revision": revision}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"password": BASE64_STANDARD.encode(PASSWORD)}});
        let rendered: Vec<String> = [settings, secret].iter().chain(templates).map(Value::to_string).collect();
        self.cluster.write(&format!("{name}/templates/all.yaml"), &rendered.join("\n---\n"));
        self.cluster.write(&format!("{name}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        self.cluster.helm(&format!("upgrade --install {name} ./{name} {flags}"))
    }

    pub fn revision(&self) -> Value {
        self.cluster.get(&format!("configmap {}", self.name))["data"]["revision"].take()
    }
}
