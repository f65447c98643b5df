//! Orders passages by how well they answer a question:
//! `cargo run --release --example rerank -- "How do bees make honey?"`

use wgformer::Reranker;

const PASSAGES: [&str; 3] = [
    "Honey keeps for years in a closed jar.",
    "Bees gather nectar, add enzymes to it, and fan it until it thickens.",
    "A wasp can sting more than once.",
];

fn main() -> wgformer::Result<()> {
    let query = std::env::args().nth(1).unwrap_or("How do bees make honey?".into());
    let reranker = Reranker::load("cross-encoder/ms-marco-MiniLM-L6-v2")?;
    for ranked in reranker.rerank(&query, &PASSAGES, &Default::default())? {
        println!("{:7.3}  {}", ranked.score, PASSAGES[ranked.index]);
    }
    Ok(())
}
