//! `/metrics`, for Prometheus.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::state::Shared;

/// The status that nginx logs for a client that left before its answer.
const CLIENT_LEFT: u16 = 499;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    held_requests: Gauge,
    input_tokens: Counter,
    output_tokens: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("wgformer"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 16))
            }),
            held_requests: Gauge::default(),
            input_tokens: Counter::default(),
            output_tokens: Counter::default(),
        };
        let Self { registry, requests, seconds, held_requests, input_tokens, output_tokens } =
            &mut metrics;
        registry.register(
            "requests",
            "Requests, by route and status; 499 is a client that left",
            requests.clone(),
        );
        registry.register(
            "request_duration_seconds",
            "The time to answer a request",
            seconds.clone(),
        );
        registry.register(
            "requests_in_flight",
            "Requests that are waiting or running",
            held_requests.clone(),
        );
        registry.register(
            "input_tokens",
            "Tokens of text that the models read",
            input_tokens.clone(),
        );
        registry.register(
            "output_tokens",
            "Tokens that the translators wrote",
            output_tokens.clone(),
        );
        metrics
    }

    pub fn count_tokens(&self, input: usize, output: usize) {
        self.input_tokens.inc_by(input as u64);
        self.output_tokens.inc_by(output as u64);
    }
}

/// Counts its request when it is dropped, which also happens if the client leaves.
struct Measurement<'a> {
    metrics: &'a Metrics,
    route: String,
    status: u16,
    started: Instant,
}

impl Drop for Measurement<'_> {
    fn drop(&mut self) {
        let route = ("route", std::mem::take(&mut self.route));
        self.metrics
            .requests
            .get_or_create(&[route.clone(), ("status", self.status.to_string())])
            .inc();
        self.metrics.seconds.get_or_create(&[route]).observe(self.started.elapsed().as_secs_f64());
    }
}

pub async fn measure(State(server): Shared, request: Request, next: Next) -> Response {
    // A path that matches no route is the client's text, and would make labels without end.
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).into();
    let mut measurement = Measurement {
        metrics: &server.metrics,
        route,
        status: CLIENT_LEFT,
        started: Instant::now(),
    };
    let response = next.run(request).await;
    measurement.status = response.status().as_u16();
    response
}

pub async fn report(State(server): Shared) -> Response {
    server.metrics.held_requests.set(server.held_requests() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &server.metrics.registry)
        .expect("a string takes any text");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response()
}
