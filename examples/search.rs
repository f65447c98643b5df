//! Ranks texts by their meaning: `cargo run --release --example search -- "something to eat"`

use wgformer::{Embedder, Embedding};

const TEXTS: [&str; 4] = [
    "The train to Vienna leaves at noon.",
    "Simmer the lentils with onion and cumin.",
    "A graphics card runs thousands of threads at once.",
    "It will rain for most of the weekend.",
];

fn main() -> wgformer::Result<()> {
    let query = std::env::args().nth(1).unwrap_or("something to eat".into());
    let embedder = Embedder::load("sentence-transformers/all-MiniLM-L6-v2")?;
    let query = embedder.embed(&[query], &Default::default())?.remove(0).vector;

    // This model's vectors have a length of 1, so their dot product is their cosine.
    let cosine = |text: &Embedding| text.vector.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>();
    let mut ranked: Vec<_> =
        embedder.embed(&TEXTS, &Default::default())?.iter().map(cosine).zip(TEXTS).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (cosine, text) in ranked {
        println!("{cosine:6.3}  {text}");
    }
    Ok(())
}
