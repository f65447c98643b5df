//! The result of transcription, and its forms as subtitles.

use serde::Serialize;

/// The text of one recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transcript {
    /// All that was said. It is empty if the recording has no speech.
    pub text: String,
    /// Whisper's code of the spoken language, such as `de`. It is `None` if the language was to be
    /// detected and there is no speech.
    pub language: Option<String>,
    /// The probability of that language, if it was detected.
    pub language_probability: Option<f64>,
    /// The recording's length in seconds.
    pub duration: f64,
    /// The text in parts of about a sentence, in order.
    pub segments: Vec<TranscriptSegment>,
}

/// A stretch of speech.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TranscriptSegment {
    /// When it starts, in seconds from the start of the recording.
    pub start: f64,
    /// When it ends.
    pub end: f64,
    /// What was said. It is not empty, and has no space around it.
    pub text: String,
}

impl Transcript {
    /// The contents of a SubRip (`.srt`) file, with a cue for each segment.
    pub fn to_srt(&self) -> String {
        // The format has no escapes, and readers take a line with an arrow for a cue's times.
        let cue = |(number, segment): (usize, &TranscriptSegment)| {
            let text = segment.line().replace("-->", "-- >");
            format!("{number}\n{}\n{text}\n\n", segment.times(','))
        };
        (1..).zip(&self.segments).map(cue).collect()
    }

    /// The contents of a WebVTT (`.vtt`) file, with a cue for each segment.
    pub fn to_vtt(&self) -> String {
        let cue = |segment: &TranscriptSegment| {
            let text = quick_xml::escape::partial_escape(segment.line());
            format!("{}\n{text}\n\n", segment.times('.'))
        };
        format!("WEBVTT\n\n{}", self.segments.iter().map(cue).collect::<String>())
    }
}

impl TranscriptSegment {
    /// The text on one line, since a blank line would end a cue.
    fn line(&self) -> String {
        self.text.replace(char::is_control, " ")
    }

    fn times(&self, decimal_mark: char) -> String {
        let [start, end] = [self.start, self.end].map(|seconds| {
            let milliseconds = (seconds * 1e3).round() as u64;
            let [hours, minutes, seconds] =
                [3_600_000, 60_000, 1_000].map(|unit| milliseconds / unit);
            let fraction = milliseconds % 1_000;
            format!("{hours:02}:{:02}:{:02}{decimal_mark}{fraction:03}", minutes % 60, seconds % 60)
        });
        format!("{start} --> {end}")
    }
}

#[test]
fn a_cues_text_stays_text() {
    let segments = vec![
        TranscriptSegment { start: 0.0, end: 59.9996, text: "<b>R&D</b>\n\n1 --> 2".into() },
        TranscriptSegment { start: 3_661.02, end: 360_000.5, text: "你好".into() },
    ];
    let transcript = Transcript { segments, ..Transcript::default() };
    assert_eq!(
        transcript.to_vtt(),
        "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\n&lt;b&gt;R&amp;D&lt;/b&gt;  1 --&gt; 2\n\n\
         01:01:01.020 --> 100:00:00.500\n你好\n\n"
    );
    assert_eq!(
        transcript.to_srt(),
        "1\n00:00:00,000 --> 00:01:00,000\n<b>R&D</b>  1 -- > 2\n\n\
         2\n01:01:01,020 --> 100:00:00,500\n你好\n\n"
    );
}
