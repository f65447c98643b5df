//! Corpora, and training from scratch.

use std::ops::ControlFlow;

use js_sys::{Function, Uint8Array};
use wasm_bindgen::prelude::*;
use wgformer::TrainEvent;

use crate::calls::{Result, call_with, parse, to_json};
use crate::device::Device;
use crate::files::copy_in;

#[wasm_bindgen]
pub struct Corpus(wgformer::Corpus);

#[wasm_bindgen]
impl Corpus {
    pub fn from_file(name: &str, bytes: &Uint8Array, options: &str) -> Result<Corpus> {
        Ok(Self(wgformer::Corpus::from_bytes(name, copy_in(name, bytes)?, &parse(options)?)?))
    }

    pub fn from_pairs(sources: Vec<String>, targets: Vec<String>) -> Corpus {
        Self(sources.into_iter().zip(targets).collect())
    }
}

/// `on_event` returns true to stop the run. `on_file` gets the name and bytes of each of the model's
/// files. Returns the summary.
#[wasm_bindgen]
pub async fn train(
    device: &Device,
    corpus: Corpus,
    valid: Option<Corpus>,
    options: &str,
    on_event: Function,
    on_file: Function,
) -> Result<String> {
    let mut thrown = None;
    let listener = |event: &TrainEvent| match call_with(&on_event, event) {
        Ok(wants_stop) if wants_stop.is_falsy() => ControlFlow::Continue(()),
        Ok(_) => ControlFlow::Break(()),
        Err(failure) => {
            thrown.get_or_insert(failure);
            ControlFlow::Break(())
        }
    };
    let valid = valid.map(|valid| valid.0);
    let options = parse(options)?;
    let trained =
        wgformer::train_in_memory(&device.0, &corpus.0, valid.as_ref(), &options, listener).await?;
    if let Some(failure) = thrown {
        return Err(failure);
    }
    for (name, bytes) in trained.files {
        on_file.call2(&JsValue::NULL, &name.into(), &Uint8Array::from(&bytes[..]))?;
    }
    Ok(to_json(&trained.summary))
}
