//! Checking and ranking shader variants.

use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;
use wgformer::lab;

use crate::calls::{Failure, Result, call_with, parse, to_json, unless_cancelled};
use crate::device::Device;

#[wasm_bindgen]
pub fn operations() -> Vec<String> {
    lab::operations().into_iter().map(String::from).collect()
}

#[wasm_bindgen]
pub fn starters(operation: &str) -> Result<String> {
    Ok(to_json(&lab::starters(operation)?))
}

#[wasm_bindgen]
pub async fn check(
    device: &Device,
    operation: Option<String>,
    on_status: Function,
    cancelled: Promise,
) -> Result<String> {
    let status = |text: &str| drop(call_with(&on_status, &text));
    let checking = lab::check_async(&device.0, operation.as_deref(), &status);
    Ok(to_json(&unless_cancelled(cancelled, checking).await?))
}

#[wasm_bindgen]
pub async fn rank(
    device: &Device,
    options: &str,
    on_status: Function,
    on_table: Function,
    cancelled: Promise,
) -> Result<()> {
    let status = |text: &str| drop(call_with(&on_status, &text));
    let mut ranking = lab::Ranking::new(&device.0, &parse(options)?)?;
    for note in ranking.notes() {
        log::info!(target: "wgformer::note", "{note}");
    }
    let timing = async {
        while let Some(table) = ranking.next_table_async(&status).await? {
            call_with(&on_table, &table)?;
        }
        Ok::<_, Failure>(())
    };
    unless_cancelled(cancelled, timing).await
}
