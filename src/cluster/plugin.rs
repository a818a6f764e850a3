//! Running a kubeconfig's credential plugin. No error quotes its arguments, variables or output, which hold secrets.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// At least one of the token and the pair is there.
pub struct Issued {
    pub token: Option<String>,
    /// A certificate and its key, as PEM.
    pub pair: Option<(String, String)>,
    pub expiry: Option<Timestamp>,
}

pub fn run(plugin: &ExecConfig) -> Result<Issued, String> {
    let program = plugin.command.as_deref().ok_or("the credential plugin has no command")?;
    let issued = output(program, plugin).and_then(|output| read(&output));
    issued.map_err(|reason| format!("the credential plugin {program:?} {reason}"))
}

fn output(program: &str, plugin: &ExecConfig) -> Result<Vec<u8>, String> {
    // Input that is not a terminal may be the manifests to check.
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err("needs a terminal on standard input".to_owned());
    }
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] =
            serde_json::to_value(cluster).map_err(|_| "cannot be given the cluster's details")?;
    }
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        // A plugin asks its user to sign in there, with or without a terminal.
        .stderr(Stdio::inherit())
        .output();
    match output {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!("failed ({})", output.status)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let words = plugin.install_hint.iter().flat_map(|hint| hint.split_whitespace());
            let hint = words.collect::<Vec<_>>().join(" ").replace(char::is_control, "");
            Err(format!("is not installed{}{hint}", if hint.is_empty() { "" } else { ". " }))
        }
        Err(error) => Err(format!("cannot be run: {error}")),
    }
}

fn read(output: &[u8]) -> Result<Issued, String> {
    let ExecCredential { status } = serde_saphyr::from_slice(output).map_err(|_| "printed no ExecCredential")?;
    let set = |field: Option<String>| field.filter(|text| !text.is_empty());
    let expiry = set(status.expiration_timestamp).map(|time| time.parse()).transpose();
    let issued = Issued {
        token: set(status.token),
        pair: set(status.client_certificate_data).zip(set(status.client_key_data)),
        expiry: expiry.map_err(|_| "printed an expirationTimestamp that is not a time")?,
    };
    if issued.token.is_none() && issued.pair.is_none() {
        return Err("printed neither a token nor a certificate with its key".to_owned());
    }
    Ok(issued)
}
