//! The token in the path, by which the API server is told from other callers.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Server, assert_judges, command};
use crate::support::api_server::{ApiServer, answer, page};
use crate::support::client::Endpoint;
use crate::support::process::run;
use crate::support::{assert_mentions, crds, wait_until};

fn token(letter: &str) -> String {
    letter.repeat(40)
}

/// A webhook whose file holds the token of `a`, beside a cluster that stores one Widget.
struct Setup {
    server: Server,
    api: ApiServer,
    registered: Arc<Mutex<String>>,
    folder: TempDir,
}

impl Setup {
    fn start(flags: &[&str]) -> Self {
        let (registered, folder) = (Arc::new(Mutex::new(token("a"))), TempDir::new().unwrap());
        let current = Arc::clone(&registered);
        let api = ApiServer::start(move |path| {
            let service = json!({"path": format!("/validate/{}", current.lock().unwrap())});
            let registration = json!({"webhooks": [{"clientConfig": {"service": service}}]});
            (path.ends_with("/validatingwebhookconfigurations/gate").then(|| answer(200, "", &registration)))
                .or(path
                    .contains("/widgets?")
                    .then(|| page(&[crds::object("Widget", "private", json!({"size": 1}))], "")))
                .or(path
                    .ends_with("/subjectaccessreviews")
                    .then(|| answer(201, "", &json!({"status": {"allowed": true}}))))
        });
        let flag = |name: &str, text: String| {
            fs::write(folder.path().join(name), text).unwrap();
            format!("--{name}={}", folder.path().join(name).display())
        };
        let own = [flag("kubeconfig", api.kubeconfig()), flag("token-file", token("a") + "\n")];
        let flags = [&[own[0].as_str(), &own[1], "--registration=gate"], flags].concat();
        Self { server: Server::start_with(command().env("RUST_LOG", "trace"), &flags), api, registered, folder }
    }

    fn status(&self, path: &str) -> u16 {
        self.server.client().post(path, &crds::create(crds::widgets())).unwrap().status
    }

    fn requests_for(&self, part: &str) -> usize {
        self.api.requests().iter().filter(|head| head.contains(part)).count()
    }
}

fn breaking() -> Value {
    crds::update(crds::widgets(), crds::widgets_without_size())
}

#[test]
fn uses_the_cluster_only_for_a_caller_with_the_token() {
    let setup = Setup::start(&[]);
    assert_judges(&mut setup.server.client());
    let anonymous = setup.server.answer("/validate?timeout=20s", &breaking());
    assert!(anonymous["allowed"] == false && !anonymous.to_string().contains("private"), "{anonymous}");
    assert_eq!(
        setup.requests_for("/widgets?") + setup.requests_for("/events") + setup.requests_for("/subjectaccess"),
        0
    );

    let trusted = setup.server.answer(&format!("/validate/{}?timeout=20s", token("a")), &breaking());
    assert_mentions(&trusted.to_string(), &["private"]);
    wait_until("an Event", || setup.requests_for("/events") == 1);
    let callers: Vec<Value> =
        setup.server.process.logged("reviewed").iter().map(|line| line["anonymous"].clone()).collect();
    assert_eq!(callers, [true, true, true, false]);
}

#[test]
fn refuses_a_wrong_token_and_an_api_server_that_sends_none() {
    let setup = Setup::start(&[]);
    for wrong in [token("b"), token("a") + "a", "a".to_owned(), String::new()] {
        assert_eq!(
            [setup.status(&format!("/validate/{wrong}")), setup.status(&format!("/precheck/{wrong}"))],
            [403; 2]
        );
    }
    let mut api_server = setup.server.client();
    api_server.headers.push(("user-agent", "kube-apiserver-admission".to_owned()));
    let reply = api_server.post("/validate", &breaking()).unwrap();
    assert_eq!((reply.status, setup.server.refusals("token")), (403, 9.0));
    assert_mentions(&reply.text, &["sent no token"]);
}

#[test]
fn takes_a_new_token_from_the_registration_before_the_file_has_it_and_logs_neither() {
    let setup = Setup::start(&[]);
    let [old, new] = ["a", "b"].map(|letter| format!("/validate/{}", token(letter)));
    assert_eq!(setup.status(&new), 403);
    *setup.registered.lock().unwrap() = token("b");
    assert_eq!([setup.status(&new), setup.status(&old)], [200; 2]);
    let http2 = Endpoint { http2: true, ..setup.server.endpoint.clone() };
    assert_eq!(http2.client().post(&new, &breaking()).unwrap().status, 200);

    fs::write(setup.folder.path().join("token-file"), token("b")).unwrap();
    wait_until("the old token to end", || setup.status(&old) == 403);
    let log = setup.server.process.output();
    assert!(log.contains("TRACE") && !log.contains(&token("a")) && !log.contains(&token("b")));
}

#[test]
fn reads_the_registration_once_for_many_wrong_tokens() {
    let setup = Setup::start(&[]);
    std::thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| assert_eq!(setup.status(&format!("/validate/{}", token("x"))), 403));
        }
    });
    assert!((1..40).contains(&setup.requests_for("/validatingwebhookconfigurations/")));
}

#[test]
fn trusts_a_client_certificate_with_no_token() {
    let setup = Setup::start(&["--tls-client-ca=ca.crt"]);
    let client =
        Endpoint { identity: Some(setup.server.authority.issue("client", 2100)), ..setup.server.endpoint.clone() };
    assert_mentions(&client.client().post("/validate", &breaking()).unwrap().text, &["private"]);
    assert_eq!(setup.status(&format!("/validate/{}", token("a"))), 403);
}

#[test]
fn has_no_path_for_a_token_unless_it_is_given_one() {
    let reply = Server::start(&[]).client().post(&format!("/validate/{}", token("a")), &breaking());
    assert_eq!(reply.unwrap().status, 404);
}

#[test]
fn does_not_start_with_a_token_that_could_be_guessed() {
    run(command().arg("--token-file=/dev/stdin"), "secret").exits(2).remarks("32 to 63 lowercase letters");
}
