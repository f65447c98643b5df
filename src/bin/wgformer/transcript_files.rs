//! The formats of transcripts, and the files that `transcribe --out` writes them to.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{self, Path, PathBuf};

use serde::Deserialize;
use wgformer::Transcript;

use crate::arguments::choice;
use crate::output_file::{Format, OutputFile};
use crate::terminal::one_line;
use crate::{Failure, Outcome};

pub const STANDARD_INPUT: &str = "-";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TranscriptFormat {
    Txt,
    Srt,
    Vtt,
}

impl TranscriptFormat {
    pub fn render(self, transcript: &Transcript) -> String {
        match self {
            Self::Txt => {
                transcript.segments.iter().map(|each| one_line(&each.text) + "\n").collect()
            }
            Self::Srt => transcript.to_srt(),
            Self::Vtt => transcript.to_vtt(),
        }
    }

    fn file_format(self) -> Format {
        let (name, extensions): (_, &[_]) = match self {
            Self::Txt => ("plain text", &["txt"]),
            Self::Srt => ("SubRip subtitles", &["srt"]),
            Self::Vtt => ("WebVTT subtitles", &["vtt"]),
        };
        // Nothing tells a transcript of ours from one that a person wrote or corrected, so
        // `Destinations::claim` asks for --overwrite instead.
        Format { name, extensions, is_ours: |_| true }
    }
}

/// A path without an extension is a folder too, even if it does not exist yet.
fn is_folder(out: &Path) -> bool {
    out.is_dir()
        || out.to_string_lossy().ends_with(path::is_separator)
        || (out.extension().is_none() && !out.exists())
}

/// The format that --format names, or else the extension of --out.
pub fn choose_format(
    named: Option<TranscriptFormat>,
    out: Option<&Path>,
) -> Outcome<TranscriptFormat> {
    match (named, out) {
        (Some(format), _) => Ok(format),
        (None, Some(out)) if !is_folder(out) => {
            choice(&out.extension().unwrap_or_default().to_string_lossy()).map_err(|_| {
                refusal(
                    out,
                    "end the name in .txt, .srt or .vtt, or in / for a folder; --json prints JSON",
                )
            })
        }
        (None, _) => Ok(TranscriptFormat::Txt),
    }
}

/// A file for each recording.
pub struct Destinations {
    paths: Vec<PathBuf>,
    format: TranscriptFormat,
}

impl Destinations {
    /// Refuses every name that cannot be written, before any work is done.
    pub fn claim(
        out: &Path,
        recordings: &[PathBuf],
        format: TranscriptFormat,
        overwrites: bool,
    ) -> Outcome<Self> {
        let file_format = format.file_format();
        let paths = if is_folder(out) {
            let names = file_names(recordings, file_format.extensions[0])?;
            std::fs::create_dir_all(out)
                .map_err(|error| refusal(out, &format!("cannot make this folder: {error}")))?;
            names.iter().map(|name| out.join(name)).collect()
        } else if recordings.len() == 1 {
            vec![out.into()]
        } else {
            return Err(refusal(out, "several recordings need a folder; end the name in /"));
        };
        let inputs: Vec<_> = recordings.iter().map(PathBuf::as_path).collect();
        for path in &paths {
            // This temporary file shows that the folder can be written.
            drop(OutputFile::create(path, &file_format, &inputs)?);
            if !overwrites && path.metadata().is_ok_and(|file| file.len() > 0) {
                return Err(refusal(path, "it exists; choose another name, or pass --overwrite"));
            }
        }
        Ok(Self { paths, format })
    }

    pub fn write(&self, recording: usize, transcript: &Transcript) -> Outcome {
        let mut file = OutputFile::create(&self.paths[recording], &self.format.file_format(), &[])?;
        file.write_all(self.format.render(transcript).as_bytes())?;
        file.finish()
    }
}

/// `talk.mp3` gives `talk.srt`, or `talk.mp3.srt` if there is also a `talk.wav`.
fn file_names(recordings: &[PathBuf], extension: &str) -> Outcome<Vec<PathBuf>> {
    // Some file systems ignore case.
    let key = |name: Option<&OsStr>| name.unwrap_or_default().to_string_lossy().to_lowercase();
    let mut stems = HashSet::new();
    let shared_stems: HashSet<_> = recordings
        .iter()
        .map(|path| key(path.file_stem()))
        .filter(|stem| !stems.insert(stem.clone()))
        .collect();
    let mut taken = HashSet::new();
    let mut names = Vec::new();
    for path in recordings {
        let base = if path == STANDARD_INPUT {
            None
        } else if shared_stems.contains(&key(path.file_stem())) {
            path.file_name()
        } else {
            path.file_stem()
        };
        let name = Path::new(base.unwrap_or("transcript".as_ref())).with_added_extension(extension);
        if !taken.insert(key(name.file_name())) {
            let problem = "another recording has the same name; give each its own --out";
            return Err(refusal(path, problem));
        }
        names.push(name);
    }
    Ok(names)
}

fn refusal(path: &Path, problem: &str) -> Failure {
    Failure::BadInput(format!("{}: {problem}", path.display()))
}
