//! Passes the library's warnings and notes, and the text of a panic, to JavaScript.

use std::cell::OnceCell;

use js_sys::Function;
use log::{Level, LevelFilter, Log, Metadata, Record};
use wasm_bindgen::prelude::*;

thread_local! {
    static LISTENER: OnceCell<Function> = const { OnceCell::new() };
}

/// `listener` gets a level, which is `warning`, `note` or `panic`, and a text.
#[wasm_bindgen]
pub fn listen(listener: Function) {
    if LISTENER.with(|cell| cell.set(listener)).is_ok() && log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
        std::panic::set_hook(Box::new(|panic| send("panic", &panic.to_string())));
    }
}

fn send(level: &str, text: &str) {
    // A listener that throws must not stop the work that it hears about.
    LISTENER
        .with(|cell| cell.get().map(|it| it.call2(&JsValue::NULL, &level.into(), &text.into())));
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let target = metadata.target();
        target == "wgformer::note"
            || target.starts_with("wgformer") && metadata.level() <= Level::Warn
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let level = if record.level() <= Level::Warn { "warning" } else { "note" };
            send(level, &record.args().to_string());
        }
    }

    fn flush(&self) {}
}
