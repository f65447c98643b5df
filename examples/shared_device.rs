//! Embeds a text on an application's own `wgpu::Device`, with the `unstable-wgpu` feature:
//! `cargo run --release --example shared_device`

use wgformer::{Device, Embedder, wgpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // What a game or an editor has done already.
    let adapter =
        pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let shared = Device::from_wgpu(&adapter, &device, &queue, &Default::default())?;
    let embedder = Embedder::load_with(
        &shared,
        "sentence-transformers/all-MiniLM-L6-v2",
        &Default::default(),
    )?;
    let embeddings = embedder.embed(&["One device serves both."], &Default::default())?;
    println!("{:.3?}…", &embeddings[0].vector[..4]);
    Ok(())
}
