//! The five types that run a model.

use js_sys::{Float32Array, Function, Promise};
use serde::Serialize;
use wasm_bindgen::prelude::*;
use wgformer::Translation;

use crate::calls::{Failure, Result, call_with, parse, to_json, unless_cancelled};
use crate::device::Device;
use crate::files::Files;

macro_rules! model_classes {
    ($($name:ident),*) => {$(
        #[wasm_bindgen]
        pub struct $name(wgformer::$name);

        #[wasm_bindgen]
        impl $name {
            pub async fn load(
                device: &Device,
                files: &Files,
                options: &str,
                cancelled: Promise,
            ) -> Result<$name> {
                let files = files.model_files();
                let options = parse(options)?;
                let loading = wgformer::$name::from_files_async(&device.0, &files, &options);
                unless_cancelled(cancelled, loading).await.map(Self)
            }

            pub fn info(&self) -> String {
                to_json(&self.0.model_info())
            }
        }
    )*};
}

model_classes!(Translator, Embedder, Reranker, Classifier, Transcriber);

/// The attention map needs the token ids, which a translation's own JSON leaves out.
#[derive(Serialize)]
struct WithTokenIds<'a> {
    #[serde(flatten)]
    translation: &'a Translation,
    token_ids: &'a [u32],
}

#[wasm_bindgen]
impl Translator {
    pub async fn translate(
        &self,
        texts: Vec<String>,
        options: &str,
        on_chunk: Option<Function>,
        cancelled: Promise,
    ) -> Result<String> {
        let options = parse(options)?;
        let translating = async {
            let Some(on_chunk) = on_chunk else {
                return Ok(self.0.translate_async(&texts, &options).await?);
            };
            let mut stream = self.0.text_stream(&texts, &options)?;
            while let Some(chunk) = stream.next_async().await.transpose()? {
                call_with(&on_chunk, &(chunk.index, chunk.text, chunk.is_last))?;
            }
            Ok::<_, Failure>(stream.finish()?)
        };
        let translations = unless_cancelled(cancelled, translating).await?;
        let with_ids =
            |translation| WithTokenIds { translation, token_ids: &translation.token_ids };
        Ok(to_json(&Vec::from_iter(translations.iter().map(with_ids))))
    }

    pub async fn attention(
        &self,
        text: &str,
        token_ids: Vec<u32>,
        options: &str,
        cancelled: Promise,
    ) -> Result<String> {
        let mut translation = Translation::default();
        translation.token_ids = token_ids;
        let options = parse(options)?;
        let map = self.0.attention_async(text, &translation, &options);
        Ok(to_json(&unless_cancelled(cancelled, map).await?))
    }
}

#[wasm_bindgen]
impl Embedder {
    pub async fn embed(
        &self,
        texts: Vec<String>,
        options: &str,
        cancelled: Promise,
    ) -> Result<String> {
        let options = parse(options)?;
        Ok(to_json(&unless_cancelled(cancelled, self.0.embed_async(&texts, &options)).await?))
    }
}

#[wasm_bindgen]
impl Reranker {
    pub async fn rerank(
        &self,
        query: &str,
        texts: Vec<String>,
        options: &str,
        cancelled: Promise,
    ) -> Result<String> {
        let options = parse(options)?;
        let ranking = self.0.rerank_async(query, &texts, &options);
        Ok(to_json(&unless_cancelled(cancelled, ranking).await?))
    }
}

#[wasm_bindgen]
impl Classifier {
    pub fn labels(&self) -> Vec<String> {
        self.0.labels().into()
    }

    pub async fn classify(
        &self,
        texts: Vec<String>,
        options: &str,
        cancelled: Promise,
    ) -> Result<String> {
        let options = parse(options)?;
        Ok(to_json(&unless_cancelled(cancelled, self.0.classify_async(&texts, &options)).await?))
    }

    pub async fn classify_pairs(
        &self,
        firsts: Vec<String>,
        seconds: Vec<String>,
        options: &str,
        cancelled: Promise,
    ) -> Result<String> {
        let pairs: Vec<_> = firsts.into_iter().zip(seconds).collect();
        let options = parse(options)?;
        let classifying = self.0.classify_pairs_async(&pairs, &options);
        Ok(to_json(&unless_cancelled(cancelled, classifying).await?))
    }
}

#[wasm_bindgen]
impl Transcriber {
    /// Copies in ten seconds at a time, so that this module never holds a long recording.
    /// Returns the transcript, and the same as SRT and as WebVTT.
    pub async fn transcribe(
        &self,
        samples: Float32Array,
        options: &str,
        on_segment: Function,
        cancelled: Promise,
    ) -> Result<String> {
        let mut stream = self.0.stream(&parse(options)?)?;
        let transcribing = async {
            let length = 10 * wgformer::Transcriber::SAMPLE_RATE as u32;
            let starts = (0..samples.length()).step_by(length as usize);
            let pieces = starts.map(|start| samples.subarray(start, start + length).to_vec());
            stream.scan_async(pieces.clone()).await?;
            let mut sent = 0;
            for piece in pieces {
                for segment in stream.push_async(&piece).await? {
                    call_with(&on_segment, segment)?;
                    sent += 1;
                }
            }
            let transcript = stream.finish_async().await?;
            for segment in &transcript.segments[sent..] {
                call_with(&on_segment, segment)?;
            }
            Ok::<_, Failure>(transcript)
        };
        let transcript = unless_cancelled(cancelled, transcribing).await?;
        Ok(to_json(&(&transcript, transcript.to_srt(), transcript.to_vtt())))
    }
}
