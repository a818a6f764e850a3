//! A mock API server on loopback, over plain HTTP, for answers that a real one cannot be made to give.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::crds;

pub struct ApiServer {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

/// A whole HTTP answer. Each of `headers` ends in CRLF.
pub fn answer(status: u16, headers: &str, body: &Value) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len())
}

/// A page of a list. `token` is empty on the last.
pub fn page(items: &[Value], token: &str) -> String {
    answer(200, "", &json!({"items": items, "metadata": {"resourceVersion": "1", "continue": token}}))
}

impl ApiServer {
    /// `respond` gets the path and query of each request. Where it gives nothing, the server has `crds::widgets`.
    pub fn start(mut respond: impl FnMut(&str) -> Option<String> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = read_request(&stream);
                let path = head.split(' ').nth(1).unwrap_or_default().to_owned();
                requests.lock().unwrap().push(head);
                let _ = stream.write_all(respond(&path).unwrap_or_else(|| by_default(&path)).as_bytes());
            }
        });
        server
    }

    /// The first line and the headers of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub fn kubeconfig(&self) -> String {
        kubeconfig(json!({"server": format!("http://{}", self.address)}), json!({}))
    }
}

/// Its one context, `test`, is current.
pub fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    config.to_string()
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.read_exact(&mut vec![0; length.unwrap_or_default()]);
    head.join("\n")
}

fn by_default(path: &str) -> String {
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    match path.split('?').next().unwrap_or_default() {
        "/version" => answer(200, "", &json!({"gitVersion": "v1.34.3"})),
        "/apis" => {
            answer(200, "", &json!({"groups": [{"name": "apiextensions.k8s.io", "versions": [{"version": "v1"}]}]}))
        }
        "/apis/apiextensions.k8s.io/v1" => answer(
            200,
            "",
            &json!({"resources": [{"name": "customresourcedefinitions", "kind": crds::widgets()["kind"]}]}),
        ),
        _ if path.contains("watch=true") => "HTTP/1.1 200 -\r\nconnection: close\r\n\r\n".to_owned(),
        list if list == crds => page(&[crds::widgets()], ""),
        one if one == format!("{crds}/widgets.example.com") => answer(200, "", &crds::widgets()),
        _ => answer(404, "", &json!({})),
    }
}
