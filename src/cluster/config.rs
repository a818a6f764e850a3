//! Choosing the cluster as kubectl does, and the way to reach it.

use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, io};

use crdgate_common::location::Anchor;
use crdgate_common::words::quoted;
use crdgate_model::manifest::{Document, Manifests};
use hyper::Uri;
use kube::config::{Config, ExecAuthCluster, Kubeconfig};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::root_cause;
use super::{pem, proxy};

/// Which cluster, as kubectl would be told.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// The configuration, and a name for it that holds no credential.
pub fn load(access: &Access) -> Result<(Config, String), String> {
    let Some(kubeconfig) = choose(access, env::var_os("KUBECONFIG"), env::home_dir())? else {
        let config = Config::incluster().map_err(|error| match env::var_os("KUBERNETES_SERVICE_HOST") {
            Some(_) => format!("there is no kubeconfig, and the pod's ServiceAccount cannot be used: {error}"),
            None => "there is no kubeconfig; pass --kubeconfig".to_owned(),
        })?;
        let name = format!("of this pod ({})", server(&config.cluster_url));
        return Ok((config, name));
    };
    let context = kubeconfig.current_context.clone().unwrap_or_default();
    let config = resolve(&kubeconfig, &context)?;
    let name = format!("{context} ({})", server(&config.cluster_url));
    Ok((config, name))
}

/// The kubeconfig with its context set, or `None` for a pod's own cluster. `listed` is the variable KUBECONFIG.
///
/// kubectl also takes the pod's cluster where no listed file exists or no context is current. Those are errors here,
/// since whoever set up a kubeconfig meant another cluster.
fn choose(access: &Access, listed: Option<OsString>, home: Option<PathBuf>) -> Result<Option<Kubeconfig>, String> {
    let (files, named_by) = match (&access.kubeconfig, listed.filter(|listed| !listed.is_empty())) {
        (Some(file), _) => (vec![file.clone()], Some(file.display().to_string())),
        (None, Some(listed)) => (env::split_paths(&listed).collect(), Some(format!("KUBECONFIG={}", listed.display()))),
        (None, None) => (home.into_iter().map(|home| home.join(".kube/config")).collect(), None),
    };
    let found: Vec<Kubeconfig> = files.iter().filter_map(|file| read(file).transpose()).collect::<Result<_, _>>()?;
    if let Some(name) = named_by.filter(|_| found.is_empty()) {
        return Err(format!("cannot read {name}: there is no such file"));
    }
    let merged = found.into_iter().try_fold(Kubeconfig::default(), Kubeconfig::merge);
    let mut merged = merged.map_err(|error| error.to_string())?;
    match access.context.clone().filter(|context| !context.is_empty()).or(merged.current_context.take()) {
        Some(context) if merged.contexts.iter().any(|known| known.name == context) => {
            merged.current_context = Some(context);
            Ok(Some(merged))
        }
        Some(context) => Err(format!("the kubeconfig has no context {}", quoted(&context))),
        None if merged.contexts.is_empty() && merged.clusters.is_empty() => Ok(None),
        None => Err("the kubeconfig has no current context; pass --context".to_owned()),
    }
}

/// `None` for a file that does not exist, which kubectl passes over.
fn read(file: &Path) -> Result<Option<Kubeconfig>, String> {
    let cannot_read = |reason: String| format!("cannot read {}: {reason}", file.display());
    let manifests = match std::fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        outcome => Manifests::read("", outcome.map_err(|error| cannot_read(error.to_string()))?),
    };
    // A parser's own words would quote the file, credentials and all.
    let invalid =
        |place: Option<String>| cannot_read(format!("it is not a valid kubeconfig{}", place.unwrap_or_default()));
    if let Some(error) = manifests.errors.iter().find(|error| error.cause.is_fatal()) {
        return Err(invalid(error.location.as_ref().map(|location| format!(" at line {}", location.line()))));
    }
    let mut merged = Kubeconfig::default();
    for mut document in manifests.documents {
        tidy(&mut document.value, file.parent().unwrap_or(file));
        let kubeconfig = Kubeconfig::deserialize(&document.value).map_err(|_| invalid(mistyped_entry(&document)))?;
        merged = merged.merge(kubeconfig).map_err(|error| cannot_read(error.to_string()))?;
    }
    Ok(Some(merged))
}

/// Where the first cluster, context or user is that has a value of the wrong type.
fn mistyped_entry(document: &Document) -> Option<String> {
    [("clusters", "cluster"), ("contexts", "context"), ("users", "user")].into_iter().find_map(|(list, key)| {
        let is_mistyped = |entry: &Value| Kubeconfig::deserialize(json!({list: [entry]})).is_err();
        let index = document.value[list].as_array()?.iter().position(is_mistyped)?;
        let path = crdgate_common::path::Path::from(list).index(index).key(key);
        Some(format!(" at line {}", document.locate(&path, &Anchor::Key)?.line()))
    })
}

/// To kubectl a null is an absent value, and so is an empty string in some fields. A path counts from the file's folder.
fn tidy(value: &mut Value, folder: &Path) {
    const OPTIONAL: [&str; 4] = ["interactiveMode", "current-context", "apiVersion", "kind"];
    const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(|item| tidy(item, folder));
        }
        Value::Object(fields) => {
            fields.retain(|key, field| !field.is_null() && (*field != "" || !OPTIONAL.contains(&key.as_str())));
            // An extension is passed on to a plugin as it is.
            for (key, field) in fields.iter_mut().filter(|(key, _)| *key != "extension") {
                let is_path = |name: &&str| {
                    PATHS.contains(&key.as_str()) || (key == "command" && name.contains(['/', MAIN_SEPARATOR]))
                };
                match field.as_str().filter(|name| !name.is_empty()).filter(is_path) {
                    Some(name) => *field = folder.join(name).to_string_lossy().into(),
                    None => tidy(field, folder),
                }
            }
        }
        _ => {}
    }
}

/// kube's own reading fails on much that kubectl takes, such as an empty field or a comma at the end of NO_PROXY.
fn resolve(kubeconfig: &Kubeconfig, context: &str) -> Result<Config, String> {
    let chosen =
        kubeconfig.contexts.iter().find(|known| known.name == context).and_then(|known| known.context.as_ref());
    let chosen = chosen.ok_or_else(|| format!("the context {} is empty", quoted(context)))?;
    let cluster =
        kubeconfig.clusters.iter().find(|known| known.name == chosen.cluster).and_then(|known| known.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| format!("the kubeconfig has no cluster {}", quoted(&chosen.cluster)))?;
    let user = kubeconfig.auth_infos.iter().find(|known| Some(&known.name) == chosen.user.as_ref());
    let set = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());

    let address = set(&cluster.server).unwrap_or_default();
    // kubectl takes a bare address for plain HTTP, and sends it no credential.
    let (address, user) = if address.contains("://") { (address, user) } else { (format!("http://{address}"), None) };
    let url =
        address.parse().map_err(|_| format!("the cluster {} has no valid server URL", quoted(&chosen.cluster)))?;
    let (data, file) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
    let authority = pem::load("certificate-authority", data, file)?;
    let roots = authority.as_ref().map(|pem| pem::certificates("certificate-authority", pem)).transpose()?;

    let mut config = Config::new(url);
    config.root_cert = roots.map(|roots| roots.iter().map(|root| root.to_vec()).collect());
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = set(&cluster.tls_server_name);
    config.proxy_url =
        proxy::choose(&config.cluster_url, set(&cluster.proxy_url).as_deref(), |name| env::var(name).ok())?;
    config.default_namespace = set(&chosen.namespace).unwrap_or(config.default_namespace);
    config.auth_info = user.and_then(|known| known.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        let mut known = cluster.clone();
        (known.certificate_authority, known.certificate_authority_data) = (None, None);
        let known = ExecAuthCluster::try_from(&known).map_err(|error| root_cause(&error))?;
        plugin.cluster = Some(ExecAuthCluster { certificate_authority_data: authority, ..known });
    }
    Ok(config)
}

/// Without a user, a password or a query. A path stays, as it tells the clusters behind one gateway apart.
fn server(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (scheme, host) = (url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default());
    format!("{scheme}://{host}{port}{}", url.path().trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// What is chosen, or the complaint, where `listed` names some of these files.
    fn chosen(listed: &[&str], context: Option<&str>) -> String {
        let home = tempfile::tempdir().unwrap();
        let contexts = "contexts: [{name: a, context: {cluster: c}}, {name: b, context: {cluster: c}}]";
        for (name, current) in [("a", "a"), ("b", "b"), ("unset", "''"), ("stale", "gone")] {
            fs::write(home.path().join(name), format!("current-context: {current}\n{contexts}")).unwrap();
        }
        fs::write(home.path().join("empty"), "").unwrap();
        fs::write(home.path().join("broken"), "users:\n- {name: u, user: {token: hunter2}\n").unwrap();
        let listed = env::join_paths(listed.iter().map(|name| home.path().join(name))).ok();
        let access = Access { kubeconfig: None, context: context.map(str::to_owned) };
        match choose(&access, listed, Some(home.path().to_owned())) {
            Ok(kubeconfig) => kubeconfig.map_or("the pod".to_owned(), |found| found.current_context.unwrap()),
            Err(complaint) => complaint,
        }
    }

    #[test]
    fn takes_the_first_current_context_of_the_files_that_exist() {
        assert_eq!(chosen(&["absent", "unset", "b", "a"], None), "b");
        assert_eq!(chosen(&["b"], Some("a")), "a");
    }

    #[test]
    fn takes_the_pods_cluster_only_where_no_other_is_named() {
        assert_eq!([chosen(&[], None), chosen(&["empty"], None)], ["the pod"; 2]);
        for (listed, context, complaint) in [
            (&["absent"][..], None, "no such file"),
            (&["a", "broken"], None, "not a valid kubeconfig at line"),
            (&["stale"], None, "no context \"gone\""),
            (&["unset"], None, "no current context"),
            (&[], Some("a"), "no context \"a\""),
        ] {
            let said = chosen(listed, context);
            assert!(said.contains(complaint) && !said.contains("hunter2"), "{said}");
        }
    }

    #[test]
    fn reads_what_kubectl_reads() {
        let folder = tempfile::tempdir().unwrap();
        let text = "current-context: a\ncurrent-context: b\npreferences:\nclusters:\nusers:\n- name: u\n  user:\n    \
                    client-key: k.pem\n    as-groups:\n    exec: {command: ./login, interactiveMode: '', env: null, \
                    provideClusterInfo: null}\n";
        fs::write(folder.path().join("config"), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        let mut kubeconfig = read(&folder.path().join("config")).unwrap().unwrap();
        let user = kubeconfig.auth_infos.remove(0).auth_info.unwrap();
        assert_eq!(kubeconfig.current_context.unwrap(), "b");
        assert_eq!(Path::new(&user.client_key.unwrap()), folder.path().join("k.pem"));
        let plugin = user.exec.unwrap();
        assert_eq!(Path::new(&plugin.command.unwrap()), folder.path().join("login"));
        assert!(plugin.interactive_mode.is_none() && !plugin.provide_cluster_info);
    }

    #[test]
    fn names_a_server_without_its_credentials() {
        let url = "https://me:hunter2@[::1]:6443/clusters/a/?token=hunter2".parse().unwrap();
        assert_eq!(server(&url), "https://[::1]:6443/clusters/a");
    }
}
