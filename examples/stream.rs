//! Prints a continuation as it is generated: `cargo run --release --example stream -- "Once upon a time"`

use std::io::Write;

use wgformer::{TranslateOptions, Translator};

fn main() -> wgformer::Result<()> {
    let prompt = std::env::args().nth(1).unwrap_or("Once upon a time".into());
    let model = Translator::load("distilbert/distilgpt2")?;
    let options = TranslateOptions::default().temperature(0.8);

    print!("{prompt}");
    for chunk in model.text_stream(&[prompt], &options)? {
        let text = chunk?.text;
        print!("{text}");
        // Leaving the loop drops the stream, which stops decoding.
        if std::io::stdout().flush().is_err() || text.contains(['.', '!', '?']) {
            break;
        }
    }
    println!();
    Ok(())
}
