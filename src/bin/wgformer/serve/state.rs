//! What all requests share.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use wgformer::Device;

use super::Arguments;
use super::errors::ApiError;
use super::metrics::Metrics;
use super::models::Models;

/// Each recording is held in memory, so fewer of them may wait.
pub const MAX_RECORDINGS: usize = 8;

pub struct Server {
    pub device: Device,
    pub models: Models,
    pub metrics: Metrics,
    pub batch_tokens: Option<usize>,
    pub allowed_origins: Vec<HeaderValue>,
    /// The name that --host gave, if only programs on this machine may connect, and need no key.
    pub local_name: Option<String>,
    /// A permit for each request that may be held.
    pub queue: Semaphore,
    pub max_queue: usize,
    pub recordings: Semaphore,
    api_key: Option<String>,
}

pub type Shared = State<Arc<Server>>;

impl Server {
    pub fn new(arguments: &Arguments, address: SocketAddr, device: Device, models: Models) -> Self {
        let is_local = address.ip().is_loopback() && arguments.api_key.is_none();
        Self {
            device,
            models,
            metrics: Metrics::new(),
            batch_tokens: arguments.batch_tokens,
            allowed_origins: arguments.allow_origin.clone(),
            local_name: is_local.then(|| arguments.host.clone()),
            queue: Semaphore::new(arguments.max_queue.into()),
            max_queue: arguments.max_queue.into(),
            recordings: Semaphore::new(MAX_RECORDINGS),
            api_key: arguments.api_key.clone(),
        }
    }

    pub fn allows_any_origin(&self) -> bool {
        self.allowed_origins.iter().any(|origin| origin == "*")
    }

    /// The comparison takes as long for any wrong key of the right length.
    pub fn accepts_key(&self, key: Option<&str>) -> bool {
        let given = key.unwrap_or_default().as_bytes();
        self.api_key.as_ref().is_none_or(|wanted| wanted.as_bytes().ct_eq(given).into())
    }

    /// The requests that have been accepted, and not yet answered.
    pub fn held_requests(&self) -> usize {
        self.max_queue - self.queue.available_permits()
    }

    pub fn check_health(&self) -> Result<(), ApiError> {
        let unavailable =
            |error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error}"));
        self.device.check_health().map_err(unavailable)
    }
}

pub async fn health(State(server): Shared) -> Result<Json<Value>, ApiError> {
    server.check_health()?;
    Ok(Json(json!({"status": "ok"})))
}
