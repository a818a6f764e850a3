//! Which proxy leads to a server, by the rules of Go's `net/http` that kubectl follows.

use std::net::IpAddr;

use hyper::Uri;
use hyper::http::uri::Authority;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

/// `own` is the cluster's `proxy-url`. NO_PROXY and loopback make an exception only to a proxy from the environment.
pub fn choose(
    server: &Uri,
    own: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    if let Some(own) = own {
        return parse(own).map(Some);
    }
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|set| !set.is_empty());
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = bare(server.host().unwrap_or_default()).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port);
    let exceptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_direct = host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
        || exceptions.split(',').any(|entry| covers(entry.trim(), &host, port));
    either_case(name).filter(|_| !is_direct).map(|url| parse(&url)).transpose()
}

/// The user and the password in a proxy's URL.
pub fn login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(user), decoded(password)))
}

/// The complaint leaves the URL out, since it may hold a password.
fn parse(url: &str) -> Result<Uri, String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let usual_port = match scheme.to_lowercase().as_str() {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => return Err("the URL of the proxy must start with http://, https:// or socks5://".to_owned()),
    };
    let with_port = |authority: Authority| {
        let port = if authority.port().is_some() { String::new() } else { format!(":{usual_port}") };
        format!("{}://{authority}{port}", scheme.to_lowercase()).parse().ok()
    };
    let authority = rest.split('/').next().and_then(|authority| authority.parse().ok());
    authority.and_then(with_port).ok_or_else(|| "the URL of the proxy is not valid".to_owned())
}

/// Whether one entry of NO_PROXY names the server. An entry that makes no sense names nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((name, only)) if only.is_empty() || only.parse() == Ok(port) => bare(name),
        Some(_) => return false,
        None => entry,
    };
    match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if entry == "*" => true,
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|set| set.0 == name).map(|set| set.1.to_owned());
        choose(&server.parse().unwrap(), None, variable).unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn reads_no_proxy_as_go_does() {
        for (server, covering, others) in [
            (
                "api.example.com",
                &["*", "example.com", ".example.com", "*.example.com", "a,, API.example.com:443,"][..],
                &["", ",", "ample.com", ".api.example.com", "example.com:6443", "not a host", "10.0.0.0/8"][..],
            ),
            ("10.1.2.3:6443", &["10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443"], &["10.2.0.0/16", "10.1.2.3:443", ".3"]),
            ("[fd00::1]:6443", &["fd00::/8", "fd00:0::1", "[fd00::1]:6443"], &["fd00::2", "[fd00::1]:443"]),
        ] {
            let is_direct =
                |list| chosen(&format!("https://{server}"), &[("HTTPS_PROXY", "p"), ("no_proxy", list)]).is_none();
            assert_eq!(covering.iter().find(|list| !is_direct(list)), None, "{server}");
            assert_eq!(others.iter().find(|list| is_direct(list)), None, "{server}");
        }
    }

    #[test]
    fn takes_the_variable_of_the_servers_scheme() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "socks5://secure"), ("HTTP_PROXY", "plain:3128")];
        assert_eq!(chosen("https://a", &variables).unwrap(), "socks5://secure:1080/");
        assert_eq!(chosen("http://a", &variables).unwrap(), "http://plain:3128/");
        assert_eq!([chosen("https://localhost", &variables), chosen("https://[::1]", &variables)], [None, None]);
    }
}
