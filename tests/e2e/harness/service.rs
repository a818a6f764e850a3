//! A Service's cluster IP, forwarded to its pods as kube-proxy would.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use super::cluster::{items, text};
use super::pod::Pod;

pub struct Service {
    selector: Value,
    ports: Vec<Port>,
    _runtime: Runtime,
}

struct Port {
    spec: Value,
    address: SocketAddr,
    backends: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Service {
    pub fn start(service: &Value) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let spec = &service["spec"];
        let open = |port: &Value| {
            let address = format!("{}:{}", text(&spec["clusterIP"]), port["port"]).parse().unwrap();
            let backends = Arc::default();
            runtime.spawn(forward(runtime.block_on(TcpListener::bind(address)).unwrap(), Arc::clone(&backends)));
            Port { spec: port.clone(), address, backends }
        };
        let ports = items(&spec["ports"]).iter().map(open).collect();
        Self { selector: spec["selector"].clone(), ports, _runtime: runtime }
    }

    pub fn address(&self, port: &str) -> SocketAddr {
        self.ports.iter().find(|found| found.spec["name"] == port).unwrap().address
    }

    /// Sends new connections to those of `pods` that are selected and ready. Open connections stay where they are.
    pub fn route(&self, pods: &[Pod]) {
        let ready: Vec<_> =
            pods.iter().filter(|pod| pod.matches(&self.selector) && pod.passes("readinessProbe")).collect();
        for port in &self.ports {
            *port.backends.lock().unwrap() = ready.iter().map(|pod| pod.address(&port.spec["targetPort"])).collect();
        }
    }
}

async fn forward(listener: TcpListener, backends: Arc<Mutex<Vec<SocketAddr>>>) {
    for turn in 0.. {
        let (mut client, _) = listener.accept().await.unwrap();
        let backends = backends.lock().unwrap().clone();
        let Some(&backend) = backends.get(turn % backends.len().max(1)) else { continue };
        tokio::spawn(async move {
            let mut pod = TcpStream::connect(backend).await?;
            client.set_nodelay(true).and(pod.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut client, &mut pod).await
        });
    }
}
