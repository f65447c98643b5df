//! Errors and warnings, in the shape that each API gives them.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use wgformer::{Error, ErrorKind};

use crate::terminal::note;

/// Says what was cut, lost or ignored. A client would not expect another field in the body.
pub const WARNING_HEADER: HeaderName = HeaderName::from_static("wgformer-warning");

#[derive(Clone, Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
    /// OpenAI's name for it, where it has one.
    code: Option<&'static str>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => Some("invalid_api_key"),
            StatusCode::TOO_MANY_REQUESTS => Some("rate_limit_exceeded"),
            _ => None,
        };
        Self { status, message: message.into(), code }
    }

    pub fn no_model(message: impl Into<String>) -> Self {
        Self { code: Some("model_not_found"), ..Self::new(StatusCode::NOT_FOUND, message) }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    /// LibreTranslate's `error` is a text, and OpenAI's an object. Cohere has `message`, and Jina `detail`.
    pub fn for_route(self, path: &str) -> Response {
        let Self { status, message, code } = self;
        let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
        let body = if path.ends_with("/rerank") {
            json!({"message": message, "detail": message})
        } else if path.starts_with("/v1/") {
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
        } else {
            json!({"error": message})
        };
        let advice = match status {
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (status, advice, Json(body)).into_response()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        if let Error::TooLong { tokens, limit, .. } = error {
            return Self::too_large(format!(
                "a text has {tokens} tokens, and the model reads at most {limit}"
            ));
        }
        let status = match error.kind() {
            ErrorKind::DeviceLost | ErrorKind::OutOfMemory => StatusCode::SERVICE_UNAVAILABLE,
            _ if error.is_bad_input() => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            // These errors are the device's, and quote no text.
            note(format!("error: {error}"));
        }
        Self::new(status, error.to_string())
    }
}

/// [`render`] writes the body, since it knows the route.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

pub async fn render(request: Request, next: Next) -> Response {
    let path = request.uri().path().to_owned();
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<ApiError>() {
        Some(error) => error.for_route(&path),
        None => response,
    }
}

/// Adds each warning whose condition holds to a response.
pub fn with_warnings(response: impl IntoResponse, warnings: &[(bool, &'static str)]) -> Response {
    let mut response = response.into_response();
    for (_, warning) in warnings.iter().filter(|(applies, _)| *applies) {
        response.headers_mut().append(WARNING_HEADER, HeaderValue::from_static(warning));
    }
    response
}

pub const TEXT_WAS_CUT: &str = "a text was cut to the model's limit of tokens";
pub const TEXT_IS_UNKNOWN: &str = "a text has characters that the model's vocabulary cannot spell";
