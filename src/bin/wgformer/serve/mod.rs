//! `wgformer serve`
//!
//! [`connections`] accepts clients, [`guards`] admits or refuses each request, and a module for each
//! API answers it. A handler only awaits the library's async calls. So requests share the engine's
//! batches, and a client that leaves drops its future, which cancels its work.

mod connections;
mod embeddings;
mod errors;
mod fields;
mod guards;
mod libretranslate;
mod metrics;
mod models;
mod rerank;
mod state;
mod transcriptions;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::{HeaderValue, StatusCode, header};
use axum::routing::{get, post};
use axum::{Router, middleware};
use serde_json::json;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use wgformer::{TranslateOptions, WeightFormat};

use self::errors::ApiError;
use self::models::Models;
use self::state::Server;
use crate::arguments::{DeviceArguments, choice};
use crate::model_arguments::{DecodingArguments, TermArguments};
use crate::terminal::{note, print_json};
use crate::{Failure, Outcome, interrupt};

/// Tokenizing, decoding audio and compiling shaders each occupy a thread, and /health needs one more.
const MIN_THREADS: usize = 8;

const EXAMPLES: &str = "Examples:
  wgformer serve --model my-model --port 5000
  curl localhost:5000/translate -d q=Hello -d source=en -d target=de
  wgformer serve --model sentence-transformers/all-MiniLM-L6-v2 --model openai/whisper-base";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("n_best", |flag| flag.hide(true)))]
pub struct Arguments {
    /// A translator, an embedder, a reranker or a Whisper model: a folder or a Hugging Face id; may be repeated
    #[arg(long, required = true)]
    model: Vec<PathBuf>,
    /// The port to listen on; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 5000)]
    port: u16,
    /// The address to listen on; 0.0.0.0 lets other machines connect
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: String,
    /// Answer only the clients that send this key
    #[arg(long, value_name = "KEY", env = "WGFORMER_API_KEY", hide_env_values = true, value_parser = api_key)]
    api_key: Option<String>,
    /// Answer the pages of this site, such as https://example.org, or of any with *; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<HeaderValue>,
    /// The most requests to hold at once; further ones get 429
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    max_queue: u16,
    /// Text to put before each text to translate
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
    /// The most input tokens for each model to work on at once [default: 2048]
    #[arg(long, value_name = "TOKENS")]
    batch_tokens: Option<usize>,
    /// How the weights are stored on the device
    #[arg(long, value_name = "f32|f16|int8", default_value = "f32", value_parser = choice::<WeightFormat>)]
    weights: WeightFormat,
    #[command(flatten)]
    terms: TermArguments,
    #[command(flatten)]
    device: DeviceArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

fn api_key(text: &str) -> Result<String, &'static str> {
    Some(text.trim().into()).filter(|key: &String| !key.is_empty()).ok_or("the key is empty")
}

fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let text = text.trim_end_matches('/').to_lowercase();
    let is_origin =
        text == "*" || text.split_once("://").is_some_and(|(_, host)| !host.contains('/'));
    let value = HeaderValue::from_str(&text).ok().filter(|_| is_origin);
    value.ok_or("write a scheme and a host with no path, such as https://example.org")
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut options = TranslateOptions::default();
    options.prefix.clone_from(&arguments.prefix);
    options.batch_tokens = arguments.batch_tokens;
    let options = arguments.terms.add_to(arguments.decoding.add_to(options))?;
    if options.n_best.is_some() {
        return Err(Failure::BadInput(
            "drop --n-best; each request asks for its own \"alternatives\"".into(),
        ));
    }
    // A port that is taken shows before any model is downloaded.
    let Arguments { host, port, .. } = arguments;
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), *port)).map_err(|error| {
        Failure::BadInput(format!("cannot listen on {host}, port {port}: {error}"))
    })?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() && arguments.api_key.is_none() {
        log::warn!("anyone who can reach this machine can use the models; --api-key prevents that");
    }
    let device = arguments.device.open()?;
    let models = Models::load(&device, &arguments.model, arguments.weights, &options)?;
    let server = Arc::new(Server::new(arguments, address, device, models));

    // The library's and its dependencies' messages may quote a user's text.
    log::set_max_level(log::LevelFilter::Off);
    std::panic::set_hook(Box::new(|panic| {
        note(format!(
            "error: a request caused a panic at {}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        ));
    }));
    interrupt::listen("finishing the accepted requests; interrupt again to stop at once");
    note(format!("listening on http://{address}"));
    if json {
        print_json(&json!({"url": format!("http://{address}")}))?;
    }
    let threads = std::thread::available_parallelism().map_or(0, usize::from).max(MIN_THREADS);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    runtime.block_on(connections::serve(listener, router(&server), &server))?;
    runtime.shutdown_background();
    Ok(server.device.check_health()?)
}

fn router(server: &Arc<Server>) -> Router {
    let origins = match server.allows_any_origin() {
        true => AllowOrigin::any(),
        false => AllowOrigin::list(server.allowed_origins.clone()),
    };
    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([errors::WARNING_HEADER, header::RETRY_AFTER]);
    let no_route = "there is no such route; there are /translate, /languages, /v1/models, /v1/embeddings, \
        /v1/rerank, /v1/audio/transcriptions, /health and /metrics";
    Router::new()
        .route("/translate", post(libretranslate::translate))
        .route("/languages", get(libretranslate::languages).post(libretranslate::languages))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{*model}", get(models::describe))
        .route("/v1/embeddings", post(embeddings::embed))
        .route("/v1/rerank", post(rerank::rerank))
        .route("/v2/rerank", post(rerank::rerank))
        .route(guards::AUDIO_ROUTE, post(transcriptions::transcribe))
        .route("/health", get(state::health))
        .route("/metrics", get(metrics::report))
        .fallback(move || async move { ApiError::new(StatusCode::NOT_FOUND, no_route) })
        .method_not_allowed_fallback(|| async {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(axum::extract::DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(server.clone(), guards::admit))
        .layer(middleware::from_fn(errors::render))
        .layer(cors)
        .layer(middleware::from_fn_with_state(server.clone(), guards::refuse_other_sites))
        .layer(middleware::from_fn_with_state(server.clone(), metrics::measure))
        .with_state(server.clone())
}
