//! OpenAI's `/v1/embeddings`.

use std::sync::{Mutex, PoisonError};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::sync::oneshot;
use wgformer::{EmbedOptions, Embedder, Embedding};

use super::errors::{ApiError, TEXT_IS_UNKNOWN, TEXT_WAS_CUT, with_warnings};
use super::fields::Fields;
use super::models::choose;
use super::state::Shared;

/// Waiting requests join a batch while it has fewer bytes of text than this.
const BATCH_BYTES: usize = 64 << 10;

/// An embedder runs one call at a time, so the requests that wait meanwhile share the next call.
pub struct EmbeddingQueue {
    embedder: Embedder,
    options: EmbedOptions,
    waiting: Mutex<Vec<Waiting>>,
    turn: tokio::sync::Mutex<()>,
}

struct Waiting {
    texts: Vec<String>,
    answer: oneshot::Sender<Result<Vec<Embedding>, ApiError>>,
}

impl EmbeddingQueue {
    pub fn new(embedder: Embedder, batch_tokens: Option<usize>) -> Self {
        let mut options = EmbedOptions::default();
        options.batch_tokens = batch_tokens;
        Self { embedder, options, waiting: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }

    /// Whichever request has the turn runs the batch. If its client leaves, the others queue again.
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Embedding>, ApiError> {
        loop {
            let (answer, mut receiver) = oneshot::channel();
            let texts = texts.iter().map(|&text| text.into()).collect();
            self.waiting
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(Waiting { texts, answer });
            let _turn = self.turn.lock().await;
            loop {
                match receiver.try_recv() {
                    Ok(result) => return result,
                    Err(oneshot::error::TryRecvError::Empty) => self.run_batch().await,
                    Err(oneshot::error::TryRecvError::Closed) => break,
                }
            }
        }
    }

    async fn run_batch(&self) {
        let batch: Vec<_> = {
            let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.retain(|each| !each.answer.is_closed());
            let mut bytes = 0;
            let has_room = |each: &&Waiting| {
                let before = bytes;
                bytes += each.texts.iter().map(String::len).sum::<usize>();
                before < BATCH_BYTES
            };
            let count = waiting.iter().take_while(has_room).count();
            waiting.drain(..count).collect()
        };
        let texts = Vec::from_iter(batch.iter().flat_map(|each| &each.texts));
        let result = self.embedder.embed_async(&texts, &self.options).await;
        // One request's bad text must not fail the others, nor show in their errors.
        if result.as_ref().is_err_and(wgformer::Error::is_bad_input) {
            for Waiting { texts, answer } in batch {
                let alone = self.embedder.embed_async(&texts, &self.options).await;
                let _ = answer.send(alone.map_err(ApiError::from));
            }
            return;
        }
        let mut result = result.map(Vec::into_iter).map_err(ApiError::from);
        for Waiting { texts, answer } in batch {
            let own = result.as_mut().map(|all| all.take(texts.len()).collect());
            let _ = answer.send(own.map_err(|error| error.clone()));
        }
    }
}

pub async fn embed(State(server): Shared, fields: Fields) -> Result<Response, ApiError> {
    let named = choose(&server.models.embedders, "embedder", &fields)?;
    let texts = fields.texts("input")?;
    if texts.is_empty() {
        return Err(ApiError::bad_request("\"input\" is an empty list"));
    }
    let is_base64 = fields.choice("encoding_format", &["float", "base64"])? == "base64";
    let dimensions = named.model.embedder.dimensions();
    if fields.count("dimensions")?.is_some_and(|wanted| wanted != dimensions) {
        return Err(ApiError::bad_request(format!(
            "\"dimensions\" can only be {dimensions} for this model"
        )));
    }
    let embeddings = named.model.embed(&texts).await?;
    let tokens: usize = embeddings.iter().map(|each| each.input_tokens).sum();
    server.metrics.count_tokens(tokens, 0);

    let record = |(index, Embedding { vector, .. }): (usize, &Embedding)| {
        let bytes = || Vec::from_iter(vector.iter().flat_map(|number| number.to_le_bytes()));
        let embedding =
            if is_base64 { json!(BASE64_STANDARD.encode(bytes())) } else { json!(vector) };
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let body = json!({
        "object": "list",
        "model": named.name,
        "data": Vec::from_iter(embeddings.iter().enumerate().map(record)),
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    });
    let warnings = [
        (embeddings.iter().any(|each| each.cut_off), TEXT_WAS_CUT),
        (embeddings.iter().any(|each| !each.unknown_input.is_empty()), TEXT_IS_UNKNOWN),
    ];
    Ok(with_warnings(Json(body), &warnings))
}
