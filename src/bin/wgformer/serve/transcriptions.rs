//! OpenAI's `/v1/audio/transcriptions`.

use std::ops::ControlFlow;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use wgformer::{Audio, TranscribeOptions, Transcript, TranscriptSegment};

use super::errors::{ApiError, with_warnings};
use super::fields::{Fields, missing};
use super::models::choose;
use super::state::Shared;

pub async fn transcribe(State(server): Shared, fields: Fields) -> Result<Response, ApiError> {
    let named = choose(&server.models.transcribers, "Whisper model", &fields)?;
    let format =
        fields.choice("response_format", &["json", "text", "srt", "vtt", "verbose_json"])?;
    if fields.parsed("stream", "true or false")? == Some(true) {
        return Err(ApiError::bad_request("this server does not stream; drop \"stream\""));
    }
    let mut options = TranscribeOptions::default();
    options.language = fields.text("language")?.map(String::from);
    let warnings = [
        (fields.text("prompt")?.is_some(), "prompt is ignored"),
        (
            fields.parsed::<f32>("temperature", "a number")?.is_some_and(|value| value != 0.0),
            "temperature is ignored",
        ),
        (
            fields.texts("timestamp_granularities").is_ok_and(|all| all.contains(&"word")),
            "only segments have times, and words have none",
        ),
    ];
    let audio = Audio::from_bytes("the file", fields.file.clone().ok_or_else(|| missing("file"))?)?;
    let transcript =
        named.model.transcribe_audio_async(audio, &options, |_| ControlFlow::Continue(())).await?;
    let response = match format {
        "text" => format!("{}\n", transcript.text).into_response(),
        "srt" => transcript.to_srt().into_response(),
        "vtt" => transcript.to_vtt().into_response(),
        "verbose_json" => Json(verbose(&transcript)).into_response(),
        _ => Json(json!({"text": transcript.text})).into_response(),
    };
    Ok(with_warnings(response, &warnings))
}

fn verbose(Transcript { text, language, duration, segments, .. }: &Transcript) -> Value {
    // OpenAI gives the language's name in lower case.
    let code = language.as_deref().unwrap_or_default();
    let name = isolang::Language::from_639_1(code).map_or(code, |language| language.to_name());
    let segment = |(id, TranscriptSegment { start, end, text, .. }): (
        usize,
        &TranscriptSegment,
    )| { json!({"id": id, "start": start, "end": end, "text": text}) };
    json!({
        "task": "transcribe",
        "language": name.to_lowercase(),
        "duration": duration,
        "text": text,
        "segments": Vec::from_iter(segments.iter().enumerate().map(segment)),
    })
}
