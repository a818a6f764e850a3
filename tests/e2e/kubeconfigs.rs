//! Each kubeconfig is given to kubectl and to crdgate, which must fare alike.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

use crate::harness::{Cluster, Protocol, Proxy, Tools};
use crate::support::api_server::kubeconfig;
use crate::support::crds;

/// Both need a user who may list CRDs.
const KUBECTL: &str = "kubectl get --raw /apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CRDGATE: &str = "crdgate discovery --cluster";
/// Part of every wrong credential.
const SECRET: &str = "hunter";

#[test]
#[ignore = "needs a control plane"]
fn takes_the_kubeconfigs_that_kubectl_takes() {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "clients");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let clients =
        CertifiedIssuer::self_signed(params, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap()).unwrap();
    let cluster = Cluster::start_prepared(Tools::CURRENT, |cluster| {
        fs::write(cluster.folder().join("clients.crt"), clients.pem()).unwrap();
        cluster.api_server_flags.push("--client-ca-file=clients.crt");
    });
    cluster.apply(&crds::widgets()).succeeds();
    cluster.wait_established("widgets.example.com");
    let case = Case {
        cluster: &cluster,
        server: json!({"server": format!("https://{}", cluster.api.address), "certificate-authority": "ca.crt"}),
        user: json!({"token": cluster.api.token}),
        variables: String::new(),
    };
    proxies(&case);
    lists_of_files(&case);
    tokens(&case);
    authorities(&case);
    client_certificates(&case, &clients);
    plugins(&case);
}

#[derive(Clone)]
struct Case<'a> {
    cluster: &'a Cluster,
    server: Value,
    user: Value,
    variables: String,
}

impl Case<'_> {
    /// Adds to the cluster's fields.
    fn server(&self, fields: Value) -> Self {
        let mut case = self.clone();
        case.server.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        case
    }

    fn user(&self, user: Value) -> Self {
        Self { user, ..self.clone() }
    }

    fn variables(&self, variables: &str) -> Self {
        Self { variables: variables.to_owned(), ..self.clone() }
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.cluster.folder().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.cluster.folder().join(name)).unwrap_or_default()
    }

    /// Writes the kubeconfig, and gives the line that runs a command with it.
    fn line(&self, command: &str) -> String {
        self.write("case", &kubeconfig(self.server.clone(), self.user.clone()));
        format!("KUBECONFIG=$PWD/case {} {command}", self.variables)
    }

    #[track_caller]
    fn works(&self) {
        self.works_and_adds(|| 0);
    }

    /// By how much kubectl, and then crdgate, raised a count.
    #[track_caller]
    fn works_and_adds(&self, count: impl Fn() -> usize) -> [usize; 2] {
        let mut added = [0; 2];
        for (command, added) in [KUBECTL, CRDGATE].into_iter().zip(&mut added) {
            let before = count();
            let output = self.cluster.shell(&self.line(command));
            assert!(output.is_success() && output.stdout.contains("Widget"), "{command}: {output:#?}");
            *added = count() - before;
        }
        added
    }

    #[track_caller]
    fn fails_with(&self, parts: &[&str]) {
        self.cluster.shell(&self.line(KUBECTL)).fails_with(&[]);
        let said = self.cluster.shell(&self.line(CRDGATE)).exits(2).fails_with(parts);
        assert!(!said.contains(SECRET), "{said}");
    }
}

fn proxies(case: &Case) {
    let api = case.cluster.api.address;
    let [relay, http, socks] =
        [Protocol::Relay, Protocol::Connect, Protocol::Socks5].map(|kind| Proxy::start(kind, api));
    let url = |scheme: &str, proxy: &Proxy| format!("{scheme}{}@{}", Proxy::LOGIN, proxy.address);
    let used = |case: Case, proxy: &Proxy| case.works_and_adds(|| proxy.tunnels()).map(|tunnels| tunnels > 0);
    let through_http = format!("HTTPS_PROXY={}", url("http://", &http));
    assert_eq!(used(case.variables(&through_http), &http), [false; 2], "loopback is never proxied");

    // This address leads to the relay on loopback, but is not exempt as a loopback address is.
    let address = format!("0.0.0.0:{}", relay.address.port());
    let remote = case.server(json!({"server": format!("https://{address}"), "tls-server-name": api.ip()}));
    for (variables, is_proxied) in [
        (through_http.clone(), true),
        (format!("https_proxy={}", url("", &http)), true),
        (format!("HTTP_PROXY={}", url("http://", &http)), false),
        (format!("{through_http} NO_PROXY=example.com,0.0.0.0:1,"), true),
        (format!("{through_http} NO_PROXY='example.com, {address},'"), false),
        (format!("{through_http} no_proxy=0.0.0.0/8"), false),
        (format!("{through_http} NO_PROXY='example.com,*'"), false),
    ] {
        assert_eq!(used(remote.variables(&variables), &http), [is_proxied; 2], "{variables}");
    }
    for (scheme, proxy) in [("http://", &http), ("socks5://", &socks)] {
        let own = case.server(json!({"proxy-url": url(scheme, proxy)}));
        assert_eq!(used(own.variables("NO_PROXY='*'"), proxy), [true; 2], "{scheme}");
    }
    let secured = http.behind_tls(&case.read("tls.crt"), &case.read("tls.key"));
    let own = remote.server(json!({"proxy-url": format!("https://{}@{secured}", Proxy::LOGIN)}));
    assert_eq!(used(own, &http), [true; 2], "https://");
    let refused = case.server(json!({"proxy-url": format!("http://me:{SECRET}@{}", http.address)}));
    refused.fails_with(&["proxy authorization required"]);
}

fn lists_of_files(case: &Case) {
    case.variables("KUBECONFIG=absent::case:gone").works();
    case.write("user", &json!({"users": [{"name": "test", "user": case.user}]}).to_string());
    case.user(json!({"token": SECRET})).variables("KUBECONFIG=user:absent:case").works();
}

fn tokens(case: &Case) {
    let token = case.cluster.api.token.as_ref().unwrap();
    case.write("token", &format!("{token}\n"));
    case.user(json!({"tokenFile": "token"})).works();
    case.user(json!({"tokenFile": "token", "token": SECRET})).works();
    case.user(json!({"tokenFile": "absent", "token": token})).works();
    case.user(json!({"tokenFile": "", "token": token, "client-certificate-data": "", "as": ""})).works();
    case.user(json!({"tokenFile": "absent"})).fails_with(&["cannot read the tokenFile", "absent"]);
    case.user(json!({"token": format!("{SECRET}\n2")})).fails_with(&["the token holds a line break"]);
    case.user(json!({"token": token, "as": "nobody"})).fails_with(&["forbids"]);
}

fn authorities(case: &Case) {
    case.cluster.shell("mkdir no-roots && touch no-roots.crt").succeeds();
    let unknown = case.server(json!({"certificate-authority": ""}));
    let no_store = "SSL_CERT_FILE=no-roots.crt SSL_CERT_DIR=no-roots";
    unknown.server(json!({"insecure-skip-tls-verify": true})).variables(no_store).works();
    unknown.variables(no_store).fails_with(&["CA certificates"]);
    unknown.variables("SSL_CERT_FILE=ca.crt SSL_CERT_DIR=no-roots").works();
    unknown.server(json!({"certificate-authority-data": BASE64_STANDARD.encode(case.read("ca.crt")) + "\n"})).works();
    case.server(json!({"certificate-authority": "clients.crt"})).fails_with(&["certificate"]);
    case.server(json!({"tls-server-name": "other.example.com"})).fails_with(&["certificate"]);
}

fn client_certificates(case: &Case, clients: &CertifiedIssuer<KeyPair>) {
    let key = KeyPair::generate().unwrap();
    case.write("admin.key", &key.serialize_pem());
    case.write("other.key", &KeyPair::generate().unwrap().serialize_pem());
    let mut admin = CertificateParams::default();
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let v3 = admin.signed_by(&key, clients).unwrap();
    case.write("v3.crt", &v3.pem());
    case.write("v1.crt", &as_version_1(v3.der(), &key, clients.key()));
    case.cluster.shell("openssl x509 -in v1.crt -noout -text").exits(0).prints("Version: 1 ");

    for certificate in ["v3.crt", "v1.crt"] {
        case.user(json!({"client-certificate": certificate, "client-key": "admin.key"})).works();
    }
    case.user(json!({"client-certificate": "v1.crt", "client-key": "other.key"})).fails_with(&["does not belong"]);
}

/// The same certificate with no version and no extensions. Newer releases of openssl will not make one.
fn as_version_1(der: &[u8], key: &KeyPair, signer: &KeyPair) -> String {
    const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
    const ECDSA_WITH_SHA384: [u8; 12] = [0x30, 10, 6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 3];
    let tagged = |tag: u8, content: &[u8]| match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..128] => [&[tag, short][..], content].concat(),
        [0, low] => [&[tag, 0x81, low][..], content].concat(),
        [high, low] => [&[tag, 0x82, high, low][..], content].concat(),
    };
    let after = |part: &[u8]| memchr::memmem::find(der, part).unwrap() + part.len();
    let signed = tagged(0x30, &der[after(&VERSION_3)..after(key.der_bytes())]);
    let signature = tagged(3, &[vec![0], signer.sign(&signed).unwrap()].concat());
    let certificate = tagged(0x30, &[signed, ECDSA_WITH_SHA384.to_vec(), signature].concat());
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(certificate))
}

fn plugins(case: &Case) {
    let (version, token) = ("client.authentication.k8s.io/v1", &case.cluster.api.token);
    let script = "echo $KUBERNETES_EXEC_INFO >> runs; cat > /dev/null; cat $ANSWER";
    let exec = json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "IfAvailable",
        "env": [{"name": "ANSWER", "value": "answer"}], "provideClusterInfo": true});
    let answer = |status: Value| {
        case.write("answer", &json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string());
    };
    let (user, runs) = (case.user(json!({"exec": exec})), || case.read("runs").lines().count());
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(55);
    for status in [
        json!({"token": token, "expirationTimestamp": soon.to_string()}),
        json!({"clientCertificateData": case.read("v1.crt"), "clientKeyData": case.read("admin.key")}),
        json!({"token": token}),
    ] {
        answer(status);
        assert_eq!(user.works_and_adds(runs), [1; 2]);
    }
    let asked: Vec<Value> = case.read("runs").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for field in
        ["/apiVersion", "/spec/interactive", "/spec/cluster/server", "/spec/cluster/certificate-authority-data"]
    {
        assert_eq!(asked[0].pointer(field).unwrap(), asked[1].pointer(field).unwrap(), "{field}");
    }
    case.write("widgets.json", &crds::widgets().to_string());
    case.cluster.shell(&user.line("crdgate check --cluster - < widgets.json")).exits(0).prints("1 object");

    answer(json!({"token": token, "expirationTimestamp": "2001-01-01T00:00:00Z"}));
    assert!(user.works_and_adds(runs)[1] > 1, "an expired token is renewed");
    assert_eq!(case.user(json!({"exec": exec, "token": token})).works_and_adds(runs), [0; 2]);

    let missing = json!({"apiVersion": version, "command": "absent-login", "args": [SECRET], "interactiveMode": "Never",
        "installHint": "Ask the\nplatform team."});
    case.user(json!({"exec": missing})).fails_with(&["\"absent-login\" is not installed. Ask the platform team."]);
}
