//! The open GPU.

use wasm_bindgen::prelude::*;

use crate::calls::{Result, parse, to_json};

#[wasm_bindgen]
pub struct Device(pub(crate) wgformer::Device);

#[wasm_bindgen]
impl Device {
    pub async fn open(options: &str) -> Result<Device> {
        Ok(Self(wgformer::Device::open_async(&parse(options)?).await?))
    }

    pub fn adapter(&self) -> String {
        to_json(self.0.adapter())
    }

    pub fn is_healthy(&self) -> bool {
        self.0.check_health().is_ok()
    }
}
