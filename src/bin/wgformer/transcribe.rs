//! `wgformer transcribe`

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use wgformer::{Audio, Error, SpeechTask, TranscribeOptions, Transcriber, Transcript};

use crate::arguments::choice;
use crate::messages::reword_error;
use crate::model_arguments::LoadArguments;
use crate::terminal::{JsonList, flush, log_note, note, one_line, print};
use crate::transcript_files::{self, Destinations, TranscriptFormat};
use crate::{Failure, Outcome};

const EXAMPLES: &str = "Examples:
  wgformer transcribe --model openai/whisper-base talk.mp3
  wgformer transcribe --model openai/whisper-base --task translate talk.mp3 --out talk.srt
  wgformer transcribe --model openai/whisper-base --format vtt *.m4a --out subtitles/";

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("model", |model| model.help("A Whisper model's folder, or a Hugging Face id such as openai/whisper-base"))
)]
pub struct Arguments {
    /// WAV, AIFF, FLAC, MP3, Ogg Vorbis or M4A files; - is standard input
    #[arg(required = true)]
    audio: Vec<PathBuf>,
    /// The spoken language, such as de or German [default: the model's, or auto, which detects it]
    #[arg(long, value_name = "CODE")]
    language: Option<String>,
    /// Write what is said, or its translation into English [default: transcribe]
    #[arg(long, value_name = "transcribe|translate", value_parser = choice::<SpeechTask>)]
    task: Option<SpeechTask>,
    /// Plain text with a segment on each line, or subtitles [default: that of --out, or txt]
    #[arg(long, value_name = "txt|srt|vtt", value_parser = choice::<TranscriptFormat>)]
    format: Option<TranscriptFormat>,
    /// Write to a .txt, .srt or .vtt file, or a file for each recording to a folder [default: print]
    #[arg(long, value_name = "FILE|DIR")]
    out: Option<PathBuf>,
    /// Replace files that exist under those names
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// The width of the search; 1 is greedy [default: 1]
    #[arg(long, value_name = "N")]
    beam: Option<usize>,
    /// Drop doubtful text where "no speech" is likelier than this; 1 keeps it [default: 0.6]
    #[arg(long, value_name = "PROBABILITY")]
    no_speech_threshold: Option<f32>,
    /// Transcribe what there is of a file that is cut short
    #[arg(long)]
    allow_truncated: bool,
    #[command(flatten)]
    model: LoadArguments,
}

#[derive(Serialize)]
struct Record<'a> {
    file: &'a str,
    #[serde(flatten)]
    transcript: &'a Transcript,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let Arguments { audio: paths, out, .. } = arguments;
    let format = transcript_files::choose_format(arguments.format, out.as_deref())?;
    let mut destinations = None;
    if let Some(out) = out {
        destinations = Some(Destinations::claim(out, paths, format, arguments.overwrite)?);
    } else if format != TranscriptFormat::Txt && (json || paths.len() > 1) {
        let other = if json { "--json" } else { "another recording's" };
        return Err(Failure::BadInput(format!(
            "subtitles cannot share standard output with {other}; say with --out where to write them"
        )));
    }
    let prints = out.is_none() && !json;
    // Plain text is printed as it comes.
    let prints_segments = prints && format == TranscriptFormat::Txt;
    let options = arguments.options();

    let mut loaded = None;
    let mut list = JsonList::default();
    let mut failures = 0;
    for (index, path) in paths.iter().enumerate() {
        let name = path.to_string_lossy();
        let transcript = match open(path) {
            Ok(audio) => {
                // A mistyped name is reported before any model is downloaded.
                let transcriber = match &loaded {
                    Some(transcriber) => transcriber,
                    None => loaded.insert(arguments.model.load(Transcriber::load_with)?),
                };
                let mut display = Display::new(&name, prints_segments, paths.len() > 1);
                display.transcribe(transcriber, audio, &options)?
            }
            Err(error) => Err(error),
        };
        let transcript = match transcript {
            Err(error @ Error::File { .. }) if paths.len() > 1 => {
                note(format!("error: {}", reword_error(&error)));
                failures += 1;
                continue;
            }
            other => other?,
        };
        describe(&name, &transcript);
        if let Some(destinations) = &destinations {
            destinations.write(index, &transcript)?;
        }
        if json {
            list.push(&Record { file: &name, transcript: &transcript })?;
        } else if prints && !prints_segments {
            format.render(&transcript).lines().try_for_each(print)?;
        }
        flush()?;
    }
    if json {
        list.finish()?;
    }
    if failures > 0 {
        let count = paths.len();
        return Err(Failure::BadInput(format!("{failures} of {count} files were not transcribed")));
    }
    Ok(())
}

impl Arguments {
    fn options(&self) -> TranscribeOptions {
        let mut options = TranscribeOptions::default();
        options.language.clone_from(&self.language);
        options.task = self.task;
        options.beam = self.beam;
        options.no_speech_threshold = self.no_speech_threshold;
        options.allow_truncated = self.allow_truncated;
        options
    }
}

fn open(path: &Path) -> wgformer::Result<Audio> {
    if path == transcript_files::STANDARD_INPUT {
        Audio::from_reader("standard input", io::stdin().lock())
    } else {
        Audio::open(path)
    }
}

/// Says what was guessed, and why there is no text.
fn describe(name: &str, transcript: &Transcript) {
    if transcript.segments.is_empty() {
        log_note!("{name}: it has no speech");
    } else if let Some((code, probability)) =
        transcript.language.as_ref().zip(transcript.language_probability)
    {
        let percent = 100.0 * probability;
        log_note!("{name}: detected the language {code} ({percent:.0}%); --language sets another");
    }
}

/// Shows one recording's progress: on a bar, and as its segments if those are printed.
struct Display {
    bar: ProgressBar,
    prints_segments: bool,
    /// The line to print before the segments, if other recordings' are printed too.
    heading: Option<String>,
}

impl Display {
    fn new(name: &str, prints_segments: bool, has_heading: bool) -> Self {
        let name = one_line(name);
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {percent}% in {elapsed}, {eta} left");
        let bar = ProgressBar::no_length()
            .with_style(style.expect("the template is valid"))
            .with_message(name.clone())
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(500));
        Self { bar, prints_segments, heading: has_heading.then(|| format!("==> {name} <==")) }
    }

    /// The outer error is a failure to print.
    fn transcribe(
        &mut self,
        transcriber: &Transcriber,
        audio: Audio,
        options: &TranscribeOptions,
    ) -> io::Result<wgformer::Result<Transcript>> {
        let mut printed = Ok(());
        let transcript = transcriber.transcribe_audio(audio, options, |progress| {
            self.bar.set_length((progress.total * 100.0) as u64);
            self.bar.set_position((progress.done * 100.0) as u64);
            if self.prints_segments {
                let texts = progress.segments.iter().map(|segment| one_line(&segment.text));
                let mut lines = self.heading.take().into_iter().chain(texts);
                printed = self.bar.suspend(|| lines.try_for_each(print));
            }
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        printed.map(|()| transcript)
    }
}
