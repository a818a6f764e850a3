//! Choosing the cluster as kubectl does, and the way to reach it.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{env, io};

use hyper::Uri;
use kube::config::{Config, Kubeconfig, KubeconfigError};

use super::error::root_cause;
use crate::words::quoted;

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
    let own_proxy = own_proxy(&kubeconfig, &context).and_then(|url| url.parse().ok());
    let mut config = Config::try_from(kubeconfig).map_err(|error| error.to_string())?;
    // As in kubectl, NO_PROXY and loopback make an exception only to a proxy that the environment names.
    let proxy = own_proxy.or(config.proxy_url.take().filter(|_| !is_loopback(&config.cluster_url)));
    config.proxy_url = proxy.map(with_scheme).transpose()?;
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
    let reason = match Kubeconfig::read_from(file) {
        Ok(mut kubeconfig) => {
            kubeconfig.current_context.take_if(|context| context.is_empty());
            return Ok(Some(kubeconfig));
        }
        Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // The parser's own words quote the file, credentials and all.
        Err(KubeconfigError::Parse(error)) => {
            let place = error.location().map(|location| format!(" at line {}", location.line()));
            format!("it is not a valid kubeconfig{}", place.unwrap_or_default())
        }
        Err(error) => root_cause(&error),
    };
    Err(format!("cannot read {}: {reason}", file.display()))
}

fn own_proxy<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a str> {
    let context = kubeconfig.contexts.iter().find(|known| known.name == context)?.context.as_ref()?;
    kubeconfig.clusters.iter().find(|known| known.name == context.cluster)?.cluster.as_ref()?.proxy_url.as_deref()
}

/// The library's own complaint about a proxy would quote its password.
fn with_scheme(proxy: Uri) -> Result<Uri, String> {
    let usable = match proxy.scheme_str() {
        Some("http" | "https" | "socks5" | "socks5h") => Some(proxy),
        Some(_) => None,
        None => format!("http://{proxy}").parse().ok(),
    };
    usable.ok_or_else(|| "the URL of the proxy must start with http://, https:// or socks5://".to_owned())
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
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
    fn names_a_server_without_its_credentials() {
        let url = "https://me:hunter2@[::1]:6443/clusters/a/?token=hunter2".parse().unwrap();
        assert_eq!(server(&url), "https://[::1]:6443/clusters/a");
    }
}
