//! Teaches a small model to write digits backwards: `cargo run --release --example train -- FOLDER`

use std::ops::ControlFlow;

use wgformer::{Corpus, Device, Preset, TokenizerKind, TrainEvent, TrainOptions, Translator};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("name a folder for the model")?;
    let numbers = (10_000..100_000).step_by(7).map(|number: u32| number.to_string());
    let corpus: Corpus =
        numbers.map(|digits| (digits.clone(), digits.chars().rev().collect::<String>())).collect();

    let mut options = TrainOptions::default();
    options.preset = Some(Preset::Nano);
    options.source_tokenizer = Some(TokenizerKind::Chars);
    options.target_tokenizer = Some(TokenizerKind::Chars);
    options.max_steps = Some(250);

    let device = Device::new()?;
    wgformer::train(&device, &corpus, None, &folder, &options, |event| {
        if let TrainEvent::Validated(validation) = event {
            println!("step {}: validation loss {:.4}", validation.step, validation.scores.loss);
        }
        ControlFlow::Continue(())
    })?;

    let answers = Translator::load_with(&device, &folder, &Default::default())?
        .translate(&["31415"], &Default::default())?;
    println!("31415 backwards is {}", answers[0].text);
    Ok(())
}
