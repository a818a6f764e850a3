//! The webhook, over TLS.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tempfile::TempDir;

use crate::command::released;
use crate::harness::Cluster;
use crate::inputs::{self, Pair};
use crate::measure::{Target, median_round, memory_row, ratio_row, timed};
use crate::support::client::Endpoint;
use crate::support::pki::Authority;
use crate::support::process::{Process, run};
use crate::support::{crds, wait_for, wait_until};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CONNECTIONS: usize = 64;
/// The API server goes on collecting garbage after it has answered, on the cores that the next request needs.
const SETTLING: Duration = Duration::from_millis(250);
const WATCHED_CRDS: usize = 500;

struct Server {
    process: Process,
    endpoint: Endpoint,
    folder: TempDir,
}

impl Server {
    /// Runs a program that serves `tls.crt` and `tls.key`, and logs its address.
    fn start(command: &mut Command) -> Self {
        let (authority, folder) = (Authority::new("bench"), TempDir::new().unwrap());
        let pair = authority.issue("localhost", 2100);
        fs::write(folder.path().join("tls.crt"), pair.chain).unwrap();
        fs::write(folder.path().join("tls.key"), pair.key).unwrap();
        let process = Process::start(command.current_dir(&folder));
        let address = wait_for("a server to listen", || process.logged("listening").pop())["address"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        Self { process, endpoint: Endpoint::new(address, "localhost", &authority.pem()), folder }
    }

    fn crdgate(flags: &[&OsStr]) -> Self {
        let mut command = released();
        command.args(["serve", "--listen=127.0.0.1:0", "--tls-cert=tls.crt", "--tls-key=tls.key", "--log-format=json"]);
        Self::start(command.args(flags).env_clear())
    }
}

pub fn latency(cluster: &Cluster, pair: &Pair) {
    let [old, new] = &pair.objects;
    let server = Server::crdgate(&[]);
    let (review, update) =
        (Bytes::from(crds::update(old.clone(), new.clone()).to_string()), Bytes::from(new.to_string()));
    let path = format!("{CRDS}/{}?dryRun=All", new["metadata"]["name"].as_str().unwrap());
    let (mut ours, mut api) = (server.endpoint.client(), cluster.api.client());
    let figures = timed(
        31,
        SETTLING,
        [&mut || assert_eq!(ours.send("POST", "/validate", review.clone()).unwrap().status, 200), &mut || {
            assert_eq!(api.send("PUT", &path, update.clone()).unwrap().status, 200)
        }],
    );
    let work = format!("`/validate` of the update ({} KB), to the API server's dry run", review.len() / 1000);
    ratio_row(&work, "ms", figures, Target::AtMost(0.03));
}

pub fn throughput() {
    let review = Bytes::from(crds::update(inputs::sized("Engine", 1, 0), inputs::sized("Engine", 1, 1)).to_string());
    let servers = [
        Server::crdgate(&[]),
        Server::start(Command::new(std::env::current_exe().unwrap()).arg(crate::baseline::FLAG)),
    ];
    let rates = median_round(11, || servers.each_ref().map(|server| rate(server, &review)));
    let work = format!(
        "Reviews of {} KB at {CONNECTIONS} connections, to a server that only parses them",
        review.len() / 1000
    );
    ratio_row(&work, "a second", rates, Target::AtLeast(0.6));
}

/// From h2load, which leaves the server more of the machine than a client of our own would.
fn rate(server: &Server, review: &Bytes) -> f64 {
    let reply = server.endpoint.client().send("POST", "/validate", review.clone()).unwrap();
    assert_eq!(reply.json()["response"]["allowed"], true);
    let file = server.folder.path().join("review.json");
    fs::write(&file, review).unwrap();
    let mut h2load = Command::new("h2load");
    h2load.args([
        "--h1",
        "--duration=2",
        &format!("--clients={CONNECTIONS}"),
        "--header=content-type: application/json",
    ]);
    let report =
        run(h2load.arg("--data").arg(file).arg(format!("https://{}/validate", server.endpoint.address)), "").succeeds();
    assert!(report.contains(" 0 failed, 0 errored"), "{report}");
    report.split_once(" req/s").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}

pub fn idle_memory(cluster: &Cluster) {
    let mut api = cluster.api.client();
    for index in 0..WATCHED_CRDS {
        assert_eq!(api.post(CRDS, &inputs::sized(&format!("Kind{index}"), 3, 0)).unwrap().status, 201);
    }
    let server = Server::crdgate(&["--kubeconfig".as_ref(), cluster.kubeconfig().as_os_str()]);
    // It has seen the last of them once it refuses a CRD that takes that one's kind.
    let mut rival = crds::crd("Rival", json!({}));
    rival["spec"]["names"]["kind"] = format!("Kind{}", WATCHED_CRDS - 1).into();
    let (mut client, review) = (server.endpoint.client(), crds::create(rival));
    wait_until("the CRDs to be known", || {
        client.post("/validate", &review).unwrap().json()["response"]["allowed"] == false
    });
    std::thread::sleep(Duration::from_secs(10));
    memory_row(&format!("Resident memory, idle, watching {WATCHED_CRDS} CRDs"), server.process.memory("VmRSS"), 30.0);
}
