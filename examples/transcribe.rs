//! Transcribes a recording with Whisper, and prints each segment as it comes:
//! `cargo run --release --example transcribe talk.mp3`

use std::ops::ControlFlow;

use wgformer::{Audio, Transcriber};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let audio = Audio::open(std::env::args_os().nth(1).ok_or("name an audio file")?)?;
    let transcriber = Transcriber::load("openai/whisper-base")?;
    let transcript = transcriber.transcribe_audio(audio, &Default::default(), |progress| {
        for segment in progress.segments {
            println!("{:7.2} to {:7.2} s  {}", segment.start, segment.end, segment.text);
        }
        ControlFlow::Continue(())
    })?;
    println!("language: {}", transcript.language.as_deref().unwrap_or("none was heard"));
    Ok(())
}
