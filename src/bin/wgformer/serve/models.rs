//! The loaded models, and OpenAI's `/v1/models`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use wgformer::{
    Device, Embedder, ModelKind, Reranker, Transcriber, TranslateOptions, Translator, WeightFormat,
};

use super::embeddings::EmbeddingQueue;
use super::errors::ApiError;
use super::fields::Fields;
use super::libretranslate::ServedTranslator;
use super::state::Shared;
use crate::model_arguments::with_download_bar;
use crate::terminal::log_note;
use crate::{Failure, Outcome};

/// Clients have the names of the hosted services' models built in, which start with these.
const STOCK_NAMES: [&str; 5] = ["whisper-1", "gpt-4o", "text-embedding-", "rerank-", "jina-"];

#[derive(Default)]
pub struct Models {
    pub translators: Vec<Named<ServedTranslator>>,
    pub embedders: Vec<Named<EmbeddingQueue>>,
    pub rerankers: Vec<Named<Reranker>>,
    pub transcribers: Vec<Named<Transcriber>>,
    /// Each model as `/v1/models` lists it.
    descriptions: Vec<Value>,
}

pub struct Named<T> {
    /// As --model gave it.
    pub name: String,
    pub model: T,
}

impl Models {
    pub fn load(
        device: &Device,
        paths: &[PathBuf],
        weights: WeightFormat,
        options: &TranslateOptions,
    ) -> Outcome<Self> {
        let mut models = Self::default();
        for path in paths {
            with_download_bar(|load| {
                let load = load.weights(weights);
                let name = path.to_string_lossy().trim_end_matches(['/', '\\']).to_owned();
                let kind = ModelKind::of(path, &load)?;
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                let description = json!({"id": name, "object": "model", "created": now, "owned_by": "wgformer", "kind": kind});
                models.descriptions.push(description);
                let named = name.clone();
                let route = match kind {
                    ModelKind::Translator => {
                        let model = ServedTranslator::new(
                            &name,
                            Translator::load_with(device, path, &load)?,
                            options,
                        )?;
                        models.translators.push(Named { name: named, model });
                        "/translate"
                    }
                    ModelKind::Embedder => {
                        let model = EmbeddingQueue::new(
                            Embedder::load_with(device, path, &load)?,
                            options.batch_tokens,
                        );
                        models.embedders.push(Named { name: named, model });
                        "/v1/embeddings"
                    }
                    ModelKind::Reranker => {
                        let model = Reranker::load_with(device, path, &load)?;
                        models.rerankers.push(Named { name: named, model });
                        "/v1/rerank"
                    }
                    ModelKind::Transcriber => {
                        let model = Transcriber::load_with(device, path, &load)?;
                        models.transcribers.push(Named { name: named, model });
                        super::guards::AUDIO_ROUTE
                    }
                    _ => {
                        let problem = "the server has no route for a classifier; `wgformer classify --json-lines` answers on a pipe";
                        return Err(Failure::BadInput(format!("{name}: {problem}")));
                    }
                };
                log_note!("{name} is at {route}");
                Ok(())
            })?;
        }
        Ok(models)
    }
}

/// Which of the names is `wanted`: the one that equals it, or else the only one that ends in it.
fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let ends_in_it =
        |(_, name): &(usize, &str)| Path::new(name).file_name().is_some_and(|last| last == wanted);
    let alike =
        Vec::from_iter(names.clone().enumerate().filter(ends_in_it).map(|(index, _)| index));
    names
        .into_iter()
        .position(|name| name == wanted)
        .or(alike.first().copied().filter(|_| alike.len() == 1))
}

/// The model that a request names. It need not name the only one of its kind.
pub fn choose<'a, T>(
    models: &'a [Named<T>],
    kind: &str,
    fields: &Fields,
) -> Result<&'a Named<T>, ApiError> {
    let name = fields.text("model")?;
    let names = models.iter().map(|each| each.name.as_str());
    let named = name.and_then(|name| position(names, name)).map(|index| &models[index]);
    let is_stock = name.is_none_or(|name| STOCK_NAMES.iter().any(|stock| name.starts_with(stock)));
    match (named, models) {
        (Some(model), _) => Ok(model),
        (None, [only]) if is_stock => Ok(only),
        (None, []) => {
            Err(ApiError::no_model(format!("this server has no {kind}; start it with one")))
        }
        (None, _) => {
            let names = Vec::from_iter(models.iter().map(|each| &each.name));
            Err(ApiError::no_model(format!("\"model\" must be one of {names:?}")))
        }
    }
}

pub async fn list(State(server): Shared) -> Json<Value> {
    Json(json!({"object": "list", "data": server.models.descriptions}))
}

pub async fn describe(
    State(server): Shared,
    name: axum::extract::Path<String>,
) -> Result<Json<Value>, ApiError> {
    let found = server.models.descriptions.iter().find(|each| each["id"] == name.0);
    found.cloned().map(Json).ok_or_else(|| ApiError::no_model("this server has no such model"))
}
