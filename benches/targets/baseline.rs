//! The least that a webhook can do: hyper and rustls, parse the body, and allow.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Makes the benchmark's own binary this server.
pub const FLAG: &str = "--serve-baseline";

#[tokio::main]
pub async fn serve() {
    let chain = CertificateDer::pem_file_iter("tls.crt").unwrap().flatten().collect();
    #[expect(deprecated, reason = "crdgate uses ring too")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = TlsAcceptor::from(Arc::new(
        config.with_single_cert(chain, PrivateKeyDer::from_pem_file("tls.key").unwrap()).unwrap(),
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", json!({"message": "listening", "address": listener.local_addr().unwrap()}));
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).unwrap();
        let handshake = acceptor.accept(socket);
        tokio::spawn(async {
            http1::Builder::new().serve_connection(TokioIo::new(handshake.await.unwrap()), service_fn(allow)).await
        });
    }
}

async fn allow(request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    let review: Value = serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap();
    let response = json!({"uid": review["request"]["uid"], "allowed": true});
    Ok(Response::new(
        json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}).to_string().into(),
    ))
}
