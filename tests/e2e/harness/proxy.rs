//! A proxy on loopback that leads to one server, whichever is asked for.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Copy)]
pub enum Protocol {
    /// No handshake: just another address of the server.
    Relay,
    Connect,
    Socks5,
}

pub struct Proxy {
    pub address: SocketAddr,
    tunnels: Arc<AtomicUsize>,
}

impl Proxy {
    /// What a client must give, as a URL has it.
    pub const LOGIN: &str = "me:hunter%402";
    const DECODED: &str = "me:hunter@2";

    pub fn start(protocol: Protocol, server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), tunnels: Arc::default() };
        let tunnels = Arc::clone(&proxy.tunnels);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let tunnels = Arc::clone(&tunnels);
                thread::spawn(move || {
                    let is_admitted = match protocol {
                        Protocol::Relay => true,
                        Protocol::Connect => admit_connect(&mut client)?,
                        Protocol::Socks5 => admit_socks(&mut client)?,
                    };
                    if is_admitted {
                        tunnels.fetch_add(1, Ordering::SeqCst);
                        splice(&client, &TcpStream::connect(server)?);
                    }
                    io::Result::Ok(())
                });
            }
        });
        proxy
    }

    /// Another address of this proxy, which speaks TLS.
    pub fn behind_tls(&self, chain: &str, key: &str) -> SocketAddr {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect();
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
        #[expect(deprecated, reason = "the client uses ring too")]
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        let (acceptor, plain) = (TlsAcceptor::from(Arc::new(config)), self.address);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let address = listener.local_addr().unwrap();
        let serve = async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut proxy = tokio::net::TcpStream::connect(plain).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut proxy).await
                });
            }
        };
        thread::spawn(move || runtime.block_on(serve));
        address
    }

    pub fn tunnels(&self) -> usize {
        self.tunnels.load(Ordering::SeqCst)
    }
}

fn admit_connect(client: &mut TcpStream) -> io::Result<bool> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take(client, 1)?);
    }
    let login = format!("Basic {}\r\n", BASE64_STANDARD.encode(Proxy::DECODED));
    let is_admitted = head.starts_with(b"CONNECT ") && String::from_utf8_lossy(&head).contains(&login);
    let status = if is_admitted { "200 OK" } else { "407 Proxy Authentication Required" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes())?;
    Ok(is_admitted)
}

/// RFC 1928, with the password of RFC 1929, for an IPv4 target.
fn admit_socks(client: &mut TcpStream) -> io::Result<bool> {
    let counted = |client: &mut TcpStream| take(client, 1).and_then(|length| take(client, length[0].into()));
    let _version_and_methods = (take(client, 1)?, counted(client)?);
    client.write_all(&[5, 2])?;
    let (_version, user, password) = (take(client, 1)?, counted(client)?, counted(client)?);
    let is_admitted = [user, password].join(&b':') == Proxy::DECODED.as_bytes();
    client.write_all(&[1, u8::from(!is_admitted)])?;
    let _target = take(client, 10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(is_admitted)
}

fn take(client: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn splice(client: &TcpStream, server: &TcpStream) {
    thread::scope(|scope| {
        for (mut from, mut to) in [(client, server), (server, client)] {
            scope.spawn(move || {
                let _ = io::copy(&mut from, &mut to);
                let _ = to.shutdown(Shutdown::Both);
            });
        }
    });
}
