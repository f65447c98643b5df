//! Requests with different settings share a batch, and one is cancelled, all in async code:
//! `cargo run --release --example engine`

use wgformer::{TranslateOptions, Translator};

fn main() -> wgformer::Result<()> {
    let translator = Translator::load("google-t5/t5-small")?;
    // Any executor will do, such as tokio's.
    pollster::block_on(run(&translator))
}

async fn run(translator: &Translator) -> wgformer::Result<()> {
    let german = TranslateOptions::default().prefix("translate English to German: ");
    let mut engine = translator.engine();
    engine.submit("The house is wonderful.", &german.clone().beam(4))?;
    engine.submit("A dog runs across the field.", &german.clone().temperature(0.7))?;
    let unwanted = engine.submit("Nobody is waiting for this one.", &german)?;

    while !engine.is_idle() {
        for update in engine.step_async().await {
            if update.id == unwanted {
                engine.cancel(unwanted);
            } else if let Some(result) = update.result {
                let translation = result?;
                println!("{} ({} tokens)", translation.text, translation.token_ids.len());
            }
        }
    }
    Ok(())
}
