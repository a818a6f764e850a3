//! A client whose credential is obtained once, and again only when it has expired or is refused.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::header::AUTHORIZATION;
use hyper::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::Config;
use kube::client::Body;
use tokio::sync::Mutex;

use super::credential::Credential;
use super::error::{Error, root_cause};
use super::threads::off_thread;
use super::transport;

/// A credential this new is not replaced for being refused, or each retry would run a plugin.
const STILL_NEW: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Login {
    config: Arc<Config>,
    current: Arc<Mutex<Current>>,
}

struct Current {
    client: kube::Client,
    credential: Credential,
    since: Instant,
}

impl Login {
    pub async fn new(config: Config) -> Result<Self, Error> {
        off_thread(|| {
            Ok(Self { current: Arc::new(Mutex::new(Current::obtain(&config, None)?)), config: Arc::new(config) })
        })
        .await
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, Error> {
        let (client, credential) = self.renewed().await?;
        request.headers_mut().extend(credential.bearer.map(|bearer| (AUTHORIZATION, bearer)));
        let response = client.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let mut current = self.current.lock().await;
            if current.since.elapsed() > STILL_NEW {
                current.credential.expiry = Some(Timestamp::MIN);
            }
        }
        Ok(response)
    }

    async fn renewed(&self) -> Result<(kube::Client, Credential), Error> {
        let mut current = Arc::clone(&self.current).lock_owned().await;
        if current.credential.expiry.is_some_and(|expiry| expiry <= Timestamp::now()) {
            let config = Arc::clone(&self.config);
            // The thread holds the lock, so a slow plugin's answer is kept even if this request gives up.
            let renew = move || {
                *current = Current::obtain(&config, Some(&current))?;
                Ok::<_, Error>(current)
            };
            current = off_thread(renew).await?;
        }
        Ok((current.client.clone(), current.credential.clone()))
    }
}

impl Current {
    fn obtain(config: &Config, last: Option<&Self>) -> Result<Self, Error> {
        let credential =
            Credential::obtain(&config.auth_info, last.map(|last| &last.credential)).map_err(Error::Credential)?;
        // An open connection goes on showing the certificate that it began with.
        let client = match last.filter(|last| last.credential.identity.is_none() && credential.identity.is_none()) {
            Some(last) => last.client.clone(),
            None => transport::client(config, credential.identity.clone())
                .map_err(|error| Error::Config(root_cause(&*error)))?,
        };
        Ok(Self { client, credential, since: Instant::now() })
    }
}
