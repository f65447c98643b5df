//! Translates a sentence with T5: `cargo run --release --example translate`

fn main() -> wgformer::Result<()> {
    let translator = wgformer::Translator::load("google-t5/t5-small")?;
    let texts = ["translate English to German: The house is wonderful."];
    println!("{}", translator.translate(&texts, &Default::default())?[0].text);
    Ok(())
}
