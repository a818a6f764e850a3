//! Long runs, for a release build on Linux:
//!
//!     cargo test --release --test webhook -- --ignored --nocapture --test-threads 1

use std::sync::Barrier;
use std::time::Instant;
use std::{env, fs, thread};

use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::server::Server;
use crate::support::client::{Client, Endpoint, plain_get};
use crate::support::crds::*;
use crate::support::project_file;

const CONNECTIONS: usize = 64;

/// Runs `work` on every connection at once, half of them HTTP/2, and probes the server all the while.
fn on_every_connection(server: &Server, work: impl Fn(usize, &mut Client) + Sync) {
    let start = Barrier::new(CONNECTIONS);
    let run = |index: usize| {
        let mut client = Endpoint { http2: index.is_multiple_of(2), ..server.endpoint.clone() }.client();
        let connected = client.get("/healthz");
        start.wait();
        connected.unwrap();
        work(index, &mut client);
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..CONNECTIONS).map(|index| scope.spawn(move || run(index))).collect();
        let mut slowest = 0;
        while !threads.iter().all(|thread| thread.is_finished()) {
            let asked = Instant::now();
            assert!(plain_get(server.metrics, "/readyz").is_some());
            slowest = slowest.max(asked.elapsed().as_millis());
            thread::sleep(std::time::Duration::from_millis(50));
        }
        println!("slowest probe: {slowest} ms");
    });
}

/// A CRD with `count` described fields, of about 200 bytes each.
fn large(count: usize) -> Value {
    let field = json!({"type": "string", "maxLength": 63, "description": "A field of a widget. ".repeat(6)});
    let group = |_| (0..10).map(|index| (format!("field{index}"), field.clone())).collect::<Map<_, _>>();
    let groups =
        (0..count / 10).map(|index| (format!("group{index}"), json!({"type": "object", "properties": group(()) })));
    crd("Widget", groups.collect::<Map<_, _>>().into())
}

fn chart_memory_limit() -> f64 {
    let values = fs::read_to_string(project_file("charts/crdgate/values.yaml")).unwrap();
    values.split_once("limits:\n    memory: ").unwrap().1.split_once("Mi").unwrap().0.parse().unwrap()
}

#[test]
#[ignore = "a long run"]
fn answers_100_000_mixed_reviews_rightly_in_flat_memory() {
    const ROUNDS: usize = 5;
    let cases = [
        (create(widgets()), Some(true)),
        (create(invalid_widgets()), Some(false)),
        (update(widgets(), invalid_widgets()), Some(false)),
        (update(widgets(), widgets_without_size()), Some(false)),
        (update(large(40), large(50)), Some(true)),
        (create(outdated_list()), Some(false)),
        (review("DELETE", Value::Null, widgets()), Some(true)),
        (create(Value::Null), None),
    ]
    .map(|(review, allowed)| (review.to_string(), allowed));
    let (server, start) = (Server::start(&[]), Instant::now());
    println!("idle: {:.1} MiB", server.process.memory("VmRSS"));
    let round = |round: usize| {
        on_every_connection(&server, |connection, client| {
            for step in 0..(100_000 / ROUNDS).div_ceil(CONNECTIONS) {
                let (review, allowed) = &cases[(connection + step) % cases.len()];
                let uid = json!(format!("{round}-{connection}-{step}"));
                let reply = client.send("POST", "/validate", review.replace("\"1234\"", &uid.to_string())).unwrap();
                assert_eq!(reply.status, if allowed.is_some() { 200 } else { 400 });
                if let Some(allowed) = allowed {
                    let response = reply.json()["response"].take();
                    assert_eq!((&response["uid"], &response["allowed"]), (&uid, &json!(allowed)));
                }
            }
        });
        server.process.memory("VmRSS")
    };
    let memory: Vec<f64> = (0..ROUNDS).map(round).collect();
    println!("MiB after each 20,000: {memory:.1?}, in {:.1?}", start.elapsed());
    assert!(memory[ROUNDS - 1] < memory[1] * 1.25, "{memory:?}");
}

/// `CRDGATE_LARGE_REVIEW` may name a review to post in place of the generated one.
#[test]
#[ignore = "a long run"]
fn judges_64_large_reviews_at_once_inside_the_charts_memory_limit() {
    let review = Bytes::from(match env::var_os("CRDGATE_LARGE_REVIEW") {
        Some(path) => fs::read(path).unwrap(),
        None => update(large(4000), large(4010)).to_string().into_bytes(),
    });
    let server = Server::start(&["--read-timeout=30s"]);
    on_every_connection(&server, |_, client| {
        for _ in 0..3 {
            let reply = client.send("POST", "/validate", review.clone()).unwrap();
            assert_eq!(reply.status, 200, "{reply:?}");
        }
    });
    let peak = server.process.memory("VmHWM");
    println!("64 reviews of {} bytes at once: peak {peak:.0} MiB", review.len());
    assert!(peak < chart_memory_limit());
}

#[test]
#[ignore = "a long run"]
fn stays_inside_the_charts_memory_limit_on_the_densest_lists() {
    let server = Server::start(&["--read-timeout=30s"]);
    for (item, count) in
        [(json!({"a": 0}), 50_000), (json!({"a": 0}), 300_000), (json!(0), 900_000), (json!({}), 50_000)]
    {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": vec![item; count]});
        let review = Bytes::from(create(list).to_string());
        on_every_connection(&server, |connection, client| {
            if connection < 4 {
                let reply = client.send("POST", "/validate", review.clone()).unwrap();
                assert!(reply.status == 413 || reply.json()["response"]["allowed"] == false, "{reply:?}");
            }
        });
        println!("Lists of {} bytes: peak {:.0} MiB", review.len(), server.process.memory("VmHWM"));
    }
    assert!(server.process.memory("VmHWM") < chart_memory_limit());
}
