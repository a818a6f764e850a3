//! Starting and stopping.

use std::io::{Read, Write};
use std::process::Command;

use crate::server::{Server, assert_judges};
use crate::support::client::{plain_get, socket};
use crate::support::process::run;
use crate::support::traffic::Traffic;
use crate::support::{BINARY, assert_mentions, crds, wait_until};

#[test]
fn turns_readiness_off_on_sigterm_and_goes_on_answering() {
    let server = Server::start(&["--shutdown-delay=5m"]);
    let traffic = Traffic::start(&server.endpoint, assert_judges);
    server.process.terminate();
    wait_until("readiness to go off", || server.client().get("/readyz").unwrap().status == 503);
    assert_eq!(plain_get(server.metrics, "/readyz"), None);
    assert_eq!(server.client().get("/healthz").unwrap().headers["connection"], "close");
    traffic.finish();
}

#[test]
fn finishes_the_review_under_way_before_it_exits() {
    let mut server = Server::start(&["--read-timeout=1m"]);
    let mut idle = server.client();
    assert_judges(&mut idle);
    let review = crds::create(crds::widgets()).to_string();
    let mut stream = server.endpoint.stream();
    let headers = format!("host: localhost\r\nexpect: 100-continue\r\ncontent-length: {}", review.len());
    write!(stream, "POST /validate HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue".len()]).unwrap();

    server.process.terminate();
    wait_until("the port to close", || socket(server.endpoint.address).is_err());
    stream.write_all(review.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert_mentions(&reply, &["200 OK", r#""allowed":true"#]);
    assert!(server.process.wait().success());
    assert!(!server.process.output().contains("did not finish"));
}

#[test]
fn does_not_start_on_a_port_that_is_taken() {
    let server = Server::start(&[]);
    let outcome = run(Command::new(BINARY).args(["serve", "--listen", &server.endpoint.address.to_string()]), "");
    assert_eq!(outcome.code, Some(2));
    outcome.fails_with(&["cannot listen on 127.0.0.1:"]);
}
