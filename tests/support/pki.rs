//! Certificates that are made for one test.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};

pub struct Authority {
    root: CertifiedIssuer<'static, KeyPair>,
    intermediate: CertifiedIssuer<'static, KeyPair>,
}

/// Both as PEM.
#[derive(Clone)]
pub struct Pair {
    pub chain: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let params = |name: String| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
        };
        let root = CertifiedIssuer::self_signed(params(format!("{name} root")), key()).unwrap();
        Self { intermediate: CertifiedIssuer::signed_by(params(name.to_owned()), key(), &root).unwrap(), root }
    }

    pub fn pem(&self) -> String {
        self.root.pem()
    }

    /// A pair that expires as `year` begins. It is trusted only if the whole chain is sent.
    pub fn issue(&self, name: &str, year: i32) -> Pair {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = date_time_ymd(year, 1, 1);
        let key = key();
        let leaf = params.signed_by(&key, &self.intermediate).unwrap();
        Pair { chain: leaf.pem() + &self.intermediate.pem(), key: key.serialize_pem() }
    }
}

fn key() -> KeyPair {
    KeyPair::generate().unwrap()
}
