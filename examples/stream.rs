//! Prints a continuation as it is written: `cargo run --release --example stream -- "Once upon a time"`

use std::io::Write;
use std::ops::ControlFlow;

use wgformer::{TranslateOptions, Translator};

fn main() -> wgformer::Result<()> {
    let prompt = std::env::args().nth(1).unwrap_or("Once upon a time".into());
    let model = Translator::load("distilbert/distilgpt2")?;
    let mut options = TranslateOptions::default();
    options.temperature = Some(0.8);

    print!("{prompt}");
    model.stream(&[prompt], &options, |piece| {
        print!("{}", piece.text);
        // One sentence is enough, and so is a reader who has gone.
        let is_over = std::io::stdout().flush().is_err() || piece.text.contains(['.', '!', '?']);
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    println!();
    Ok(())
}
