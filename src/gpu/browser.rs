//! Names a browser's adapter, for which wgpu reports no name and no driver.

use js_sys::Reflect;
use js_sys::wasm_bindgen::JsValue;

use super::Adapter;

/// Most browsers hide the card's model, and tell only its vendor and architecture.
pub(super) fn with_names(mut adapter: Adapter, device: &wgpu::Device) -> Adapter {
    if let Some(device) = device.as_webgpu().filter(|_| adapter.name.is_empty()) {
        let parts =
            ["vendor", "architecture", "device"].map(|key| text_at(device, ["adapterInfo", key]));
        adapter.name = parts.join(" ").trim().into();
    }
    if adapter.name.is_empty() {
        adapter.name = "unnamed adapter".into();
    }
    adapter.driver = text_at(&js_sys::global(), ["navigator", "userAgent"]);
    adapter
}

/// The string at `object.first.second`, or an empty one.
fn text_at(object: &JsValue, [first, second]: [&str; 2]) -> String {
    let inner = Reflect::get(object, &first.into());
    let value = inner.and_then(|inner| Reflect::get(&inner, &second.into()));
    value.ok().and_then(|value| value.as_string()).unwrap_or_default()
}
