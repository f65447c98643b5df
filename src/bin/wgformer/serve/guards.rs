//! Decides which requests reach a handler: by their origin, their key, their size and the queue.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::errors::ApiError;
use super::state::{MAX_RECORDINGS, Server, Shared};

pub const AUDIO_ROUTE: &str = "/v1/audio/transcriptions";
const MAX_BODY_MEBIBYTES: usize = 2;
const MAX_AUDIO_MEBIBYTES: usize = 100;
/// A body may take this long for each MiB that it is allowed.
const TIME_PER_MEBIBYTE: Duration = Duration::from_secs(15);
/// It may pause for this long.
const MAX_PAUSE: Duration = Duration::from_secs(20);
/// Many clients read no answer until they have sent the whole request. So a refused body is read and
/// thrown away, for this long.
const DISCARD_FOR: Duration = Duration::from_secs(2);

/// A browser names the page's origin. A page whose domain was pointed at this machine (DNS rebinding)
/// may omit that, and then shows in the `Host`.
pub async fn refuse_other_sites(State(server): Shared, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_allowed = |origin| server.allows_any_origin() || server.allowed_origins.contains(origin);
    let problem = if !headers.get(header::ORIGIN).is_none_or(is_allowed) {
        "this server answers no other site's pages; --allow-origin names those that it should"
    } else if server.local_name.as_ref().is_some_and(|name| !names_this_machine(headers, name)) {
        "this server answers only to localhost; behind a proxy, give it an --api-key"
    } else {
        return next.run(request).await;
    };
    let response = ApiError::new(StatusCode::FORBIDDEN, problem).for_route(request.uri().path());
    discard(request.into_body()).await;
    response
}

fn names_this_machine(headers: &HeaderMap, own_name: &str) -> bool {
    let Some(host) = headers.get(header::HOST) else { return true };
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().is_ok()
            || ["localhost", own_name].iter().any(|own| own.eq_ignore_ascii_case(name))
    })
}

pub fn bearer_key(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// Gives a request its place in the queue, and reads its whole body.
pub async fn admit(
    State(server): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let places = take_places(&server, &request);
    let mebibytes =
        if request.uri().path() == AUDIO_ROUTE { MAX_AUDIO_MEBIBYTES } else { MAX_BODY_MEBIBYTES };
    let (head, body) = request.into_parts();
    let _places = match places {
        Ok(places) => places,
        Err(refusal) => {
            discard(body).await;
            return Err(refusal);
        }
    };
    // It has no place in the queue, so it may hold no body.
    if head.method.is_safe() {
        discard(body).await;
        return Ok(next.run(Request::from_parts(head, Body::empty())).await);
    }
    let body = timeout(TIME_PER_MEBIBYTE * mebibytes as u32, read(body, mebibytes)).await;
    let body = body.map_err(|_| too_slow())??;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

fn take_places<'a>(
    server: &'a Server,
    request: &Request,
) -> Result<Vec<SemaphorePermit<'a>>, ApiError> {
    let path = request.uri().path();
    // LibreTranslate has the key in the body, and lists its languages to anyone.
    let needs_header = !["/translate", "/languages", "/health"].contains(&path);
    if needs_header && !server.accepts_key(bearer_key(request.headers())) {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "send the API key, as Authorization: Bearer KEY",
        ));
    }
    let mut places = Vec::new();
    if request.method().is_safe() {
        return Ok(places);
    }
    server.check_health()?;
    let is_full = |limit: usize, what| {
        let problem = format!("the queue is at its limit of {limit} {what}; try again shortly");
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, problem)
    };
    places.push(server.queue.try_acquire().map_err(|_| is_full(server.max_queue, "requests"))?);
    if path == AUDIO_ROUTE {
        places.push(
            server.recordings.try_acquire().map_err(|_| is_full(MAX_RECORDINGS, "recordings"))?,
        );
    }
    Ok(places)
}

async fn read(body: Body, max_mebibytes: usize) -> Result<Vec<u8>, ApiError> {
    let declared = axum::body::HttpBody::size_hint(&body).lower();
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while declared.max(bytes.len() as u64) <= (max_mebibytes as u64) << 20 {
        match timeout(MAX_PAUSE, chunks.next()).await.map_err(|_| too_slow())? {
            Some(Ok(chunk)) => bytes.extend(chunk),
            Some(Err(_)) => return Err(ApiError::bad_request("the body broke off")),
            None => return Ok(bytes),
        }
    }
    discard(Body::from_stream(chunks)).await;
    Err(ApiError::too_large(format!("the body is over the limit of {max_mebibytes} MiB")))
}

fn too_slow() -> ApiError {
    ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive")
}

async fn discard(body: Body) {
    let chunks = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok()));
    let _ = timeout(DISCARD_FOR, chunks.count()).await;
}
