//! Files that JavaScript has copied into this module's memory.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use wgformer::{Error, Lines, ModelFiles, ModelKind};

use crate::calls::{Result, to_json};

const MAX_TEXT_MEBIBYTES: usize = 64;

/// A model's files, which arrive one at a time.
#[wasm_bindgen]
pub struct Files {
    label: String,
    contents: BTreeMap<String, SharedBytes>,
}

#[derive(Clone)]
struct SharedBytes(Arc<Vec<u8>>);

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[wasm_bindgen]
impl Files {
    #[wasm_bindgen(constructor)]
    pub fn new(label: String) -> Self {
        Self { label, contents: BTreeMap::new() }
    }

    pub fn add(&mut self, name: String, bytes: &Uint8Array) -> Result<()> {
        let bytes = copy_in(&name, bytes)?;
        self.contents.insert(name, SharedBytes(Arc::new(bytes)));
        Ok(())
    }

    pub fn expected_names(&self) -> Result<Vec<String>> {
        Ok(self.model_files().expected_names()?.into_iter().collect())
    }

    pub fn kind(&self) -> Result<String> {
        Ok(to_json(&ModelKind::of_files(&self.model_files())?))
    }

    pub(crate) fn model_files(&self) -> ModelFiles {
        ModelFiles::from_bytes(self.contents.clone()).labelled(&self.label)
    }
}

/// A text file's lines, decoded as the command decodes them, each followed by a line feed.
#[wasm_bindgen]
pub fn read_text(name: &str, bytes: &Uint8Array) -> Result<String> {
    Ok(Lines::new(Cursor::new(copy_in(name, bytes)?), name).into_string(MAX_TEXT_MEBIBYTES)?)
}

/// The generated bindings would abort the module where its memory cannot grow.
pub fn copy_in(name: &str, bytes: &Uint8Array) -> Result<Vec<u8>> {
    let length = bytes.length() as usize;
    let mut copy = Vec::new();
    copy.try_reserve_exact(length).map_err(|_| {
        Error::OutOfMemory(format!(
            "the browser has no room for {name:?}, which has {length} bytes; use a smaller one"
        ))
    })?;
    copy.resize(length, 0);
    bytes.copy_to(&mut copy);
    Ok(copy)
}
