//! What happens past each limit, and that the server is well afterwards.

use std::io::{ErrorKind, Read, Write};

use serde_json::{Value, json};

use crate::server::{Server, assert_judges};
use crate::support::client::{Endpoint, plain_get, socket};
use crate::support::{assert_mentions, crds, wait_for, wait_until};

fn post(server: &Server, path: &str, header: &str, body: &str) -> impl Read + use<> {
    let mut stream = server.endpoint.stream();
    let request = format!("POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{header}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).and_then(|()| stream.flush()).unwrap();
    stream
}

/// All that arrives before the server hangs up.
fn until_closed(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    let ending = stream.read_to_end(&mut bytes).map_err(|error| error.kind());
    assert_ne!(ending, Err(ErrorKind::WouldBlock), "the server kept the connection open");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn refuses_a_large_body_before_it_is_sent() {
    let server = Server::start(&[]);
    let reply = until_closed(post(&server, "/validate", "content-length: 33554433", ""));
    assert_mentions(&reply, &["413", "33554432 bytes (--max-body-bytes)"]);
}

#[test]
fn lets_a_client_that_sends_a_large_body_anyway_read_why() {
    let server = Server::start(&["--max-body-bytes=1000"]);
    let reply = until_closed(post(&server, "/validate", "content-length: 8000000", &" ".repeat(8_000_000)));
    assert_mentions(&reply, &["413", "--max-body-bytes"]);
}

#[test]
fn refuses_a_large_body_of_unstated_length() {
    let server = Server::start(&["--max-body-bytes=1000"]);
    let chunks = format!("100\r\n{}\r\n", " ".repeat(256)).repeat(4);
    let reply = until_closed(post(&server, "/validate", "transfer-encoding: chunked", &chunks));
    assert_mentions(&reply, &["413", "--max-body-bytes"]);
    assert_judges(&mut server.client());
}

#[test]
fn holds_headers_to_their_limit_in_both_versions_of_http() {
    let server = Server::start(&[]);
    for http2 in [false, true] {
        let status = |count: usize, bytes: usize| {
            let mut client = Endpoint { http2, ..server.endpoint.clone() }.client();
            client.headers = vec![("x-padding", "a".repeat(bytes / count)); count];
            client.post("/validate", &crds::create(crds::widgets())).map(|reply| reply.status).ok()
        };
        for count in [1, 20] {
            assert_eq!([status(count, 62 << 10), status(count, 64 << 10)], [Some(200), Some(431)], "{http2} {count}");
            // The connection may be closed while the client is still sending.
            for kibibytes in [70, 100, 127, 400] {
                assert!(matches!(status(count, kibibytes << 10), None | Some(431)), "{http2} {count} {kibibytes}");
            }
        }
    }
    assert_judges(&mut server.client());
}

#[test]
fn refuses_a_small_body_that_would_be_huge_once_parsed() {
    let server = Server::start(&[]);
    let list = format!("[{}{{}}]", r#"{"a":0},"#.repeat(400_000));
    let reply = server.client().send("POST", "/validate", list).unwrap();
    assert_eq!(reply.status, 413);
    assert_mentions(&reply.text, &["too many values"]);
}

#[test]
fn refuses_a_list_of_too_many_items_even_if_they_are_nested() {
    let list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items});
    let half = list(vec![json!(0); 25_000]);
    let reply = Server::start(&[]).client().post("/validate", &crds::create(list(vec![half; 2]))).unwrap();
    assert_eq!(reply.status, 413);
    assert_mentions(&reply.text, &["50000 items"]);
}

#[test]
fn refuses_bytes_past_those_in_flight_until_they_are_gone() {
    let server = Server::start(&["--max-body-bytes=20000", "--max-in-flight-bytes=20000", "--read-timeout=5m"]);
    let attempt = || server.client().post("/validate", &crds::create(crds::widgets())).unwrap();
    let (stalled, reply) = wait_for("a refusal", || {
        let stalled = post(&server, "/validate", "content-length: 20000", &" ".repeat(19_999));
        Some((stalled, attempt())).filter(|(_, reply)| reply.status == 503)
    });
    assert_mentions(&reply.text, &["--max-in-flight-bytes"]);
    drop(stalled);
    wait_until("room", || attempt().status == 200);
}

#[test]
fn accepts_reviews_while_others_only_announce_bytes() {
    let server = Server::start(&[]);
    let _stalled: Vec<_> = (0..8).map(|_| post(&server, "/validate", "content-length: 33554432", "{")).collect();
    assert_judges(&mut server.client());
}

#[test]
fn refuses_connections_past_the_limit_and_still_answers_probes() {
    let server = Server::start(&["--max-connections=4", "--read-timeout=5m"]);
    let open: Vec<_> = (0..4).map(|_| server.endpoint.stream()).collect();
    assert!(server.client().get("/healthz").is_err());
    assert!(plain_get(server.metrics, "/healthz").is_some());
    assert_eq!(server.refusals("connections"), 1.0);
    drop(open);
    wait_until("room", || server.client().get("/healthz").is_ok());
}

#[test]
fn hangs_up_on_a_slow_handshake_headers_or_body() {
    let server = Server::start(&["--read-timeout=2s"]);
    let no_handshake = socket(server.endpoint.address).unwrap();
    let mut half_headers = server.endpoint.stream();
    half_headers.write_all(b"POST /validate HTTP/1.1\r\n").unwrap();
    let mut silent_http2 = server.endpoint.stream();
    silent_http2.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").unwrap();
    let unused = server.endpoint.stream();
    let half_body = post(&server, "/validate", "content-length: 100", "{");

    assert_mentions(&until_closed(half_body), &["408", "the body did not arrive within 2s (--read-timeout)"]);
    assert_eq!(until_closed(no_handshake) + &until_closed(half_headers) + &until_closed(unused), "");
    until_closed(silent_http2);
    assert_mentions(&server.process.output(), &["the handshake did not arrive", "the headers did not arrive"]);
}

#[test]
fn gives_up_when_the_api_server_would() {
    let server = Server::start(&[]);
    let reply = until_closed(post(&server, "/validate?timeout=50ms", "content-length: 100", "{"));
    assert_mentions(&reply, &["504", "50ms"]);
}

/// A CRD with lists in lists, `depth` deep.
fn deep(depth: usize, leaf: &str) -> Value {
    let nested = (0..depth).fold(json!({"type": leaf}), |items, _| json!({"type": "array", "items": items}));
    crds::crd("Widget", json!({"deep": nested}))
}

#[test]
fn judges_a_schema_as_deep_as_a_review_can_hold() {
    let response = Server::start(&[]).answer("/validate", &crds::update(deep(114, "string"), deep(114, "integer")));
    assert_mentions(&response["auditAnnotations"].to_string(), &["upgrade/"]);
}

#[test]
fn denies_a_deeper_schema_in_words_but_leaves_a_way_to_label_and_delete_it() {
    let (server, crd) = (Server::start(&[]), deep(150, "string"));
    let denial = server.answer("/validate", &crds::update(crd.clone(), deep(150, "integer")));
    assert_mentions(denial["status"]["message"].as_str().unwrap(), &["input/past-limit", "127 levels"]);
    assert_eq!(server.answer("/validate", &crds::update(crd.clone(), crd.clone()))["allowed"], true);
    let denial = server.answer("/validate", &crds::review("DELETE", Value::Null, crd));
    assert_mentions(denial["status"]["message"].as_str().unwrap(), &["stored/not-counted", "kubectl annotate"]);
}
