//! Translates each argument: `cargo run --release --example translate -- MODEL "A dog runs."`

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (model, texts) = arguments.split_first().ok_or("name a model folder, then some texts")?;

    let translator = wgformer::Translator::load(model)?;
    for translation in translator.translate(texts, &Default::default())? {
        println!("{}", translation.text);
    }
    Ok(())
}
