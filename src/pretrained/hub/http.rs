//! HTTP requests with the system's certificates. The token goes only to the hub's own address.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ureq::http::{HeaderValue, Method, Request, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};

use super::cancellation::{Cancellation, POLL_INTERVAL};
use super::environment::HubSettings;
use super::retries::{Attempt, Failure};
use crate::error::{Error, Result};

const MAX_REDIRECTS: usize = 10;

pub(super) type Response = ureq::http::Response<ureq::Body>;

pub(super) struct Client {
    agent: ureq::Agent,
    endpoint: String,
    hub_origin: Origin,
    authorization: Option<HeaderValue>,
    /// Dropping it ends the thread that watches for a cancellation.
    _watcher: mpsc::Sender<()>,
}

/// Whether an address uses TLS, its host in lower case, and its port.
type Origin = (bool, String, u16);

fn origin(address: &Uri) -> Option<Origin> {
    let (is_tls, default_port) = match address.scheme_str()? {
        "https" => (true, 443),
        "http" => (false, 80),
        _ => return None,
    };
    Some((is_tls, address.host()?.to_lowercase(), address.port_u16().unwrap_or(default_port)))
}

impl Client {
    /// A request fails once the server has been silent for `timeout`.
    pub fn new(
        settings: &HubSettings,
        timeout: Duration,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let hub_origin =
            settings.endpoint.parse().ok().as_ref().and_then(origin).ok_or_else(|| {
                Error::Setting(
                    "HF_ENDPOINT must be an address that starts with https:// or http://".into(),
                )
            })?;
        let mut authorization = None;
        if let Some(token) = &settings.token {
            let value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
                Error::Setting("the Hugging Face token is not one line; set HF_TOKEN again".into())
            })?;
            authorization.insert(value).set_sensitive(true);
        }
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        let config = ureq::Agent::config_builder()
            .user_agent(concat!("wgformer/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .proxy(settings.proxy.clone())
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout))
            .timeout_per_write(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .build();
        let agent = config.new_agent();
        let _watcher = shut_down_when_cancelled(agent.clone(), cancellation.clone());
        Ok(Self { agent, endpoint: settings.endpoint.clone(), hub_origin, authorization, _watcher })
    }

    /// Gets a path of the hub. A server that honours ranges leaves out the bytes before `offset`.
    pub fn get(&self, path: &str, offset: u64) -> Attempt<Response> {
        self.request(Method::GET, path, offset, |_| false)
    }

    /// Asks for a path's headers. A redirect is the answer if `is_enough` says so.
    pub fn head(&self, path: &str, is_enough: fn(&Response) -> bool) -> Attempt<Response> {
        self.request(Method::HEAD, path, 0, is_enough)
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        offset: u64,
        is_enough: fn(&Response) -> bool,
    ) -> Attempt<Response> {
        let bad_address =
            || Failure::WrongAnswer("the server redirects to no valid address".into());
        let mut address: Uri = (self.endpoint.clone() + path).parse().or(Err(bad_address()))?;
        for _ in 0..MAX_REDIRECTS {
            let mut request = Request::builder().method(&method).uri(&address);
            // Sizes and hashes are those of the uncompressed file.
            request = request.header(header::ACCEPT_ENCODING, "identity");
            if offset > 0 {
                request = request.header(header::RANGE, format!("bytes={offset}-"));
            }
            if let Some(authorization) = &self.authorization
                && origin(&address).as_ref() == Some(&self.hub_origin)
            {
                request = request.header(header::AUTHORIZATION, authorization);
            }
            let response = self.agent.run(request.body(()).map_err(ureq::Error::from)?)?;
            match (response.status().as_u16(), header(&response, "location")) {
                (200 | 206, _) => return Ok(response),
                (300..400, Some(_)) if is_enough(&response) => return Ok(response),
                (300..400, Some(location)) => {
                    address = resolve(&address, location).ok_or_else(bad_address)?;
                }
                (code, _) => {
                    let reason = header(&response, "x-error-code").unwrap_or_default().into();
                    let retry_after = number(&response, "retry-after").map(Duration::from_secs);
                    return Err(Failure::Status { code, reason, retry_after });
                }
            }
        }
        Err(Failure::WrongAnswer("the server redirects in a circle".into()))
    }
}

/// Closes the agent's connections on a cancellation, so that a read from a silent server ends at
/// once. It watches until the sender is dropped.
fn shut_down_when_cancelled(agent: ureq::Agent, cancellation: Cancellation) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    let watch = move || {
        while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if cancellation.check().is_err() {
                return agent.shutdown();
            }
        }
    };
    // Without the thread, a cancellation is still noticed after the next read or timeout.
    let _ = std::thread::Builder::new().name("wgformer-cancel".into()).spawn(watch);
    sender
}

/// The address that a `Location` header means.
fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let scheme = base.scheme_str()?;
    let authority = base.authority()?;
    let before_query = location.split('?').next()?;
    let address = if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if before_query.contains("://") {
        location.into()
    } else {
        let (folder, _) = base.path().rsplit_once('/')?;
        format!("{scheme}://{authority}{folder}/{location}")
    };
    address.parse().ok().filter(|address| origin(address).is_some())
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn number(response: &Response, name: &str) -> Option<u64> {
    header(response, name)?.trim().parse().ok()
}
