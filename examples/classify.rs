//! Labels each text as positive or negative:
//! `cargo run --release --example classify -- "A fine film." "Two hours lost."`

use wgformer::Classifier;

fn main() -> wgformer::Result<()> {
    let texts = Vec::from_iter(std::env::args().skip(1));
    let classifier =
        Classifier::load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")?;
    for (result, text) in classifier.classify(&texts, &Default::default())?.iter().zip(&texts) {
        println!("{} ({:.3})  {text}", result.label, result.score);
    }
    Ok(())
}
