//! `/v1/rerank`, as Cohere and Jina shape it.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::json;
use wgformer::{RankedText, RerankOptions};

use super::errors::{ApiError, TEXT_IS_UNKNOWN, TEXT_WAS_CUT, with_warnings};
use super::fields::Fields;
use super::models::choose;
use super::state::Shared;

/// The query is tokenized once for each document.
const MAX_QUERY_CHARACTERS: usize = 4_000;

pub async fn rerank(State(server): Shared, fields: Fields) -> Result<Response, ApiError> {
    let named = choose(&server.models.rerankers, "reranker", &fields)?;
    let query = fields.required_text("query")?;
    if query.chars().count() > MAX_QUERY_CHARACTERS {
        return Err(ApiError::too_large(format!(
            "\"query\" is over the limit of {MAX_QUERY_CHARACTERS} characters"
        )));
    }
    let documents = fields.texts("documents")?;
    let count = fields.count("top_n")?.unwrap_or(usize::MAX);
    // Jina's clients expect the documents by default, and Cohere's do not mind them.
    let returns_documents = fields.parsed("return_documents", "true or false")?.unwrap_or(true);
    let mut options = RerankOptions::default();
    options.batch_tokens = server.batch_tokens;
    let ranked = named.model.rerank_async(query, &documents, &options).await?;
    let tokens: usize = ranked.iter().map(|each| each.input_tokens).sum();
    server.metrics.count_tokens(tokens, 0);

    let record = |&RankedText { index, score, .. }: &RankedText| {
        let mut record = json!({"index": index, "relevance_score": score});
        if returns_documents {
            record["document"] = json!({"text": documents[index]});
        }
        record
    };
    let body = json!({
        "model": named.name,
        "results": Vec::from_iter(ranked.iter().take(count).map(record)),
        "usage": {"total_tokens": tokens},
        "meta": {"tokens": {"input_tokens": tokens}},
    });
    let warnings = [
        (ranked.iter().any(|each| each.cut_off), TEXT_WAS_CUT),
        (ranked.iter().any(|each| !each.unknown_input.is_empty()), TEXT_IS_UNKNOWN),
        (
            fields.get("rank_fields").is_some(),
            "rank_fields is ignored, and only each document's text is read",
        ),
        (fields.get("max_tokens_per_doc").is_some(), "max_tokens_per_doc is ignored"),
    ];
    Ok(with_warnings(Json(body), &warnings))
}
