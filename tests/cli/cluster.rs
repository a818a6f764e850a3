//! Which cluster is asked, and what is made of one that answers badly. Every server here is a mock on loopback.

use serde_json::{Value, json};

use crate::project::Project;
use crate::support::api_server::{ApiServer, answer, kubeconfig, page};
use crate::support::process::{Output, run};
use crate::support::{assert_mentions, crds};

const PASSWORD: &str = "hunter2";

/// The verdict on removing `.spec.size`, where the lists of Widgets get these answers in turn, and their queries.
fn verdict(answers: Vec<String>) -> (Output, Vec<String>) {
    let mut answers = answers.into_iter();
    let server = ApiServer::start(move |path| path.contains("/widgets?").then(|| answers.next()).flatten());
    let project =
        Project::with(&[("config", &server.kubeconfig()), ("new.json", &crds::widgets_without_size().to_string())]);
    let arguments = ["diff", "--kubeconfig=config", "-", "new.json", "-o", "json"];
    let output = run(&mut project.binary(&arguments), &crds::widgets().to_string());
    let token =
        |head: &String| Some(head.split_once("/widgets?")?.1.split_once("continue=")?.1.split(' ').next()?.into());
    (output, server.requests().iter().filter_map(token).collect())
}

fn widgets(names: &str) -> Vec<Value> {
    names.split(' ').map(|name| crds::object("Widget", name, json!({"size": 1}))).collect()
}

#[track_caller]
fn assert_saw(output: Output, count: usize) {
    let verdict = output.exits(1).json();
    let affected = &verdict["findings"][0]["affected"];
    assert_eq!([&affected["count"], &affected["of"]], [count; 2], "{verdict:#}");
}

#[test]
fn rides_out_throttling_and_passing_failures() {
    let failure = |status| answer(status, "", &json!({"kind": "Status"}));
    let throttled = answer(429, "retry-after: 2\r\n", &json!({}));
    let answers =
        vec![throttled, failure(500), page(&widgets("a"), "b"), failure(503), failure(504), page(&widgets("b"), "")];
    assert_saw(verdict(answers).0, 2);
}

#[test]
fn gives_up_at_once_where_the_server_asks_for_too_long_a_wait() {
    let (output, tokens) = verdict(vec![answer(429, "retry-after: 18446744073709551615\r\n", &json!({}))]);
    output.exits(1).prints("limits the rate");
    assert_eq!(tokens, [""]);
}

#[test]
fn goes_on_after_a_list_expires_and_counts_no_object_twice() {
    let expired = |token: &str| answer(410, "", &json!({"kind": "Status", "metadata": {"continue": token}}));
    let (output, tokens) = verdict(vec![page(&widgets("a"), "old"), expired("new"), page(&widgets("b"), "")]);
    assert_saw(output, 2);
    assert_eq!(tokens, ["", "old", "new"]);

    let (output, tokens) = verdict(vec![page(&widgets("c a"), "old"), expired(""), page(&widgets("a b c"), "")]);
    assert_saw(output, 3);
    assert_eq!(tokens, ["", "old", ""]);
    verdict(vec![expired(""); 20]).0.exits(1).prints("the list expired");
}

#[test]
fn asks_again_for_a_page_that_breaks_off() {
    let names: Vec<String> = (0..5000).map(|index| format!("w{index}")).collect();
    let whole = page(&widgets(&names.join(" ")), "");
    assert_saw(verdict(vec![whole[..whole.len() - 100].to_owned(), whole]).0, 5000);
}

#[test]
fn takes_no_page_that_is_not_a_list_for_an_empty_one() {
    verdict(vec![page(&[], "")]).0.exits(0);
    for body in [
        json!({"kind": "Status", "metadata": {}}),
        json!({"kind": "Table", "metadata": {}, "rows": [crds::object("Widget", "a", json!({}))]}),
        json!({"metadata": {}, "items": {}}),
        json!({"metadata": {}, "items": [null]}),
        json!({"metadata": {}, "items": [{}]}),
        json!([{}, []]),
    ] {
        verdict(vec![answer(200, "", &body)]).0.exits(1).prints("not a list");
    }
    verdict(vec![page(&[], "again"); 3]).0.exits(1).prints("cannot be read");
}

#[test]
fn never_takes_a_pods_cluster_in_place_of_a_faulty_kubeconfig() {
    let (own, named) = (ApiServer::start(|_| None), ApiServer::start(|_| None));
    let stale = named.kubeconfig().replace(r#""current-context":"test""#, r#""current-context":"gone""#);
    let project = Project::with(&[("good", &named.kubeconfig()), ("stale", &stale), ("broken", "clusters: [")]);
    let in_pod = |listed: &str| {
        let mut command = project.binary(&["check", "--cluster", "-"]);
        command
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", own.address.port().to_string());
        run(command.env("KUBECONFIG", listed), &crds::widgets().to_string())
    };
    in_pod("absent:good").exits(0).prints(&format!("in the cluster test (http://{})", named.address));
    for (listed, complaint) in
        [("broken", "not a valid kubeconfig"), ("stale", "no context"), ("absent", "no such file")]
    {
        in_pod(listed).exits(2).remarks(complaint);
    }
    assert_eq!(own.requests(), [""; 0]);
}

#[test]
fn goes_through_the_proxies_that_kubectl_would() {
    let (proxy, server) = (ApiServer::start(|_| Some(answer(403, "", &json!({})))), ApiServer::start(|_| None));
    let url = format!("http://me:{PASSWORD}@{}", proxy.address);
    let proxied = kubeconfig(json!({"server": format!("http://{}", server.address), "proxy-url": url}), json!({}));
    let project = Project::with(&[("direct", &server.kubeconfig()), ("proxied", &proxied)]);
    let discover = |file, variable| run(project.binary(&["discovery", "--kubeconfig", file]).envs([variable]), "");
    discover("direct", ("HTTPS_PROXY", url.as_str())).exits(0);
    assert_eq!(proxy.requests(), [""; 0]);
    assert!(
        !discover("proxied", ("NO_PROXY", "127.0.0.1")).exits(2).remarks("cannot be reached").stderr.contains(PASSWORD)
    );
    assert_mentions(&proxy.requests().concat(), &[&format!("CONNECT {}", server.address), "Basic bWU6aHVudGVyMg=="]);
}

#[test]
fn prints_no_credential_in_an_error() {
    let refusing = ApiServer::start(|_| Some(answer(403, "", &json!({}))));
    let (address, server) = (refusing.address, format!("http://{}", refusing.address));
    let proxied = |scheme: &str| json!({"server": server, "proxy-url": format!("{scheme}me:{PASSWORD}@{address}")});
    let plugin = |script: &str| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script],
            "env": [{"name": "SECRET", "value": PASSWORD}], "interactiveMode": "Never"});
        kubeconfig(json!({"server": server}), json!({"exec": exec}))
    };
    for (config, complaint) in [
        (kubeconfig(proxied("ftp://"), json!({})), "must start with http://"),
        (kubeconfig(proxied(""), json!({})), "cannot be reached"),
        (kubeconfig(proxied("ht tp://"), json!({})), "proxy"),
        (kubeconfig(json!({"server": format!("http://me:{PASSWORD}@{address}")}), json!({})), "forbids"),
        (format!("users:\n- name: me\n  user: {{token: {PASSWORD}, exec: 1}}\n"), "not a valid kubeconfig at line 3"),
        (plugin("echo $SECRET; exit 3"), "the credential plugin \"sh\" failed"),
        (plugin("echo \"status: [$SECRET\""), "printed no ExecCredential"),
    ] {
        let output = Project::with(&[("config", &config)]).crdgate(&["discovery", "--kubeconfig=config"]);
        assert!(!output.exits(2).remarks(complaint).stderr.contains(PASSWORD), "{config}");
    }
}
