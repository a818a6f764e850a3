//! Certificates: the server's, their rotation, and the clients'.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::server::{self, Server, assert_judges};
use crate::support::client::Endpoint;
use crate::support::pki::{Authority, Pair};
use crate::support::process::{Process, run};
use crate::support::traffic::Traffic;
use crate::support::{assert_mentions, crds, wait_for, wait_until};

const EXPIRY: &str = "crdgate_certificate_expiry_timestamp_seconds";
const YEAR_2100: f64 = 4_102_444_800.0;

fn failed_reloads(server: &Server) -> f64 {
    server.metric(r#"crdgate_reloads_total{subject="certificate",outcome="failure"}"#)
}

#[test]
fn prints_a_curl_line_that_works_outside_the_checkout() {
    let elsewhere = TempDir::with_prefix("it's elsewhere").unwrap();
    let mut process = Process::start(server::command().current_dir(&elsewhere).env("TMPDIR", elsewhere.path()));
    let curl =
        wait_for("a curl line", || process.output().lines().find(|line| line.contains("curl ")).map(String::from));
    let answer = run(Command::new("sh").args(["-c", &curl]).env("no_proxy", "127.0.0.1"), "").succeeds();
    assert_mentions(&answer, &[r#""allowed":false"#, "definition/unknown-type"]);

    process.terminate();
    assert!(process.wait().success());
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}

#[test]
fn rotates_under_traffic_without_losing_a_request() {
    let server = Server::start(&[]);
    assert_eq!(server.metric(EXPIRY), YEAR_2100);
    let next = Authority::new("next");
    let trusting = |authority: String| Endpoint { authority, ..server.endpoint.clone() };
    assert!(trusting(next.pem()).client().get("/healthz").is_err());

    let traffic = Traffic::start(&trusting(server.authority.pem() + &next.pem()), assert_judges);
    server.rotate(&next.issue("localhost", 2101));
    wait_until("the new certificate", || trusting(next.pem()).client().get("/healthz").is_ok());
    traffic.finish();
    assert_eq!(server.metric(EXPIRY), YEAR_2100 + 365.0 * 86_400.0);
}

#[test]
fn keeps_the_old_pair_while_the_new_one_is_bad() {
    let server = Server::start(&[]);
    let [good, other] = [2101, 2102].map(|year| server.authority.issue("localhost", year));
    for bad in [Pair { key: other.key, ..good.clone() }, Pair { chain: "nonsense".into(), ..good.clone() }] {
        let failures = failed_reloads(&server);
        server.rotate(&bad);
        wait_until("a failed reload", || failed_reloads(&server) > failures);
        assert_judges(&mut server.client());
        assert_eq!(server.metric(EXPIRY), YEAR_2100);
    }
    server.rotate(&good);
    wait_until("the good pair", || server.metric(EXPIRY) > YEAR_2100);
}

#[test]
fn does_not_start_on_a_bad_pair() {
    let authority = Authority::new("server");
    let [pair, other] = [2100, 2100].map(|year| authority.issue("localhost", year));
    let folder = TempDir::new().unwrap();
    for (name, text) in [("tls.crt", pair.chain), ("tls.key", pair.key), ("other.key", other.key)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (certificate, key, reason) in [
        ("tls.crt", "other.key", "does not belong"),
        ("tls.crt", "absent.key", "cannot read absent.key"),
        ("tls.key", "tls.key", "tls.key holds no valid certificate"),
        ("tls.crt", "tls.crt", "tls.crt holds no unencrypted private key"),
    ] {
        let outcome =
            run(server::command().args(["--tls-cert", certificate, "--tls-key", key]).current_dir(&folder), "");
        assert_eq!(outcome.code, Some(2));
        outcome.fails_with(&[reason]);
    }
}

#[test]
fn names_the_key_types_that_it_takes() {
    let folder = TempDir::new().unwrap();
    let request =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-521 -nodes -subj /CN=a -keyout tls.key -out tls.crt";
    run(Command::new("openssl").current_dir(&folder).args(request.split(' ')), "").succeeds();
    run(server::command().current_dir(&folder).args(["--tls-cert=tls.crt", "--tls-key=tls.key"]), "")
        .fails_with(&["P-256 or P-384"]);
}

#[test]
fn answers_reviews_only_for_trusted_clients_when_asked_to() {
    let server = Server::start(&["--tls-client-ca=ca.crt"]);
    let signed_by = |authority: &Authority| {
        Endpoint { identity: Some(authority.issue("apiserver", 2100)), ..server.endpoint.clone() }.client()
    };
    let review = crds::create(crds::widgets());
    assert_judges(&mut signed_by(&server.authority));
    assert!(signed_by(&Authority::new("stranger")).post("/validate", &review).is_err());
    assert_eq!(server.client().post("/validate", &review).unwrap().status, 403);
    assert_eq!(server.client().get("/readyz").unwrap().status, 200);
}
