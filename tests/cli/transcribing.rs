//! `transcribe`, on a small seeded Whisper.

use std::process::Stdio;

use crate::workspace::Workspace;

const TRANSCRIBE: &str = "transcribe --model whisper/model --no-speech-threshold 1";

fn workspace() -> Workspace {
    let workspace = Workspace::new().with_copy("whisper", "whisper").with_copy("audio", "audio");
    workspace.write("talk.wav", workspace.read("whisper/recording.wav"));
    workspace
}

#[test]
fn text_subtitles_and_json_hold_the_same_segments() {
    let workspace = workspace();
    let outcome = workspace.succeed(&format!("{TRANSCRIBE} talk.wav"));
    assert_eq!(outcome.stdout, "w8\nw16\nw4 <b>  w8 w4\nw16\nw16\nw18\n");
    assert!(outcome.stderr.contains("detected the language en"), "{outcome:?}");

    let record = &workspace.json(&format!("{TRANSCRIBE} talk.wav"))[0];
    assert_eq!((&record["language"], &record["file"]), (&"en".into(), &"talk.wav".into()));
    assert_eq!(record["segments"][0], serde_json::json!({"start": 0.1, "end": 0.3, "text": "w8"}));

    let srt = workspace.succeed(&format!("{TRANSCRIBE} talk.wav --format srt")).stdout;
    assert!(srt.starts_with("1\n00:00:00,100 --> 00:00:00,300\nw8\n\n2\n"), "{srt}");
    workspace.succeed(&format!("{TRANSCRIBE} talk.wav --out talk.vtt"));
    assert!(workspace.text("talk.vtt").contains("00:00:00.600\nw4 &lt;b&gt;"));

    let mut piped = workspace.command(&format!("{TRANSCRIBE} -"));
    piped.stdin(Stdio::from(std::fs::File::open(workspace.path("talk.wav")).unwrap()));
    assert_eq!(piped.output().unwrap().stdout, outcome.stdout.as_bytes());
}

#[test]
fn each_bad_file_is_named_and_the_others_are_done() {
    let workspace = workspace();
    workspace.write("empty.mp3", "");
    workspace.write("cut.flac", &workspace.read("audio/tone.flac")[..4_000]);
    let files = "empty.mp3 cut.flac talk.wav pairs.tsv lost.ogg audio/tone.m4a";
    let outcome = workspace.run(&format!("{TRANSCRIBE} {files} --format srt --out subtitles/"));
    assert_eq!(outcome.code, Some(2));
    for words in [
        "empty.mp3: it is empty",
        "cut.flac: it is cut short",
        "--allow-truncated",
        "pairs.tsv: it is not audio",
        "lost.ogg: there is no such file",
        "4 of 6 files",
    ] {
        assert!(outcome.stderr.contains(words), "no `{words}` in {}", outcome.stderr);
    }
    assert_eq!(std::fs::read_dir(workspace.path("subtitles")).unwrap().count(), 2);
    assert!(workspace.text("subtitles/talk.srt").contains("w8"));
    let notes = workspace.succeed(&format!("{TRANSCRIBE} cut.flac --allow-truncated")).stderr;
    assert!(notes.contains("cut short"), "{notes}");
}

#[test]
fn no_file_is_replaced_without_overwrite_and_a_text_model_is_refused() {
    let workspace = workspace().with_copy("transformers/t5", "t5");
    workspace.write("talk.srt", "corrected by hand");
    workspace.fail(2, &format!("{TRANSCRIBE} talk.wav --out talk.srt"), &["--overwrite"]);
    workspace.fail(2, &format!("{TRANSCRIBE} talk.wav --out talk.wav --overwrite"), &[".srt"]);
    assert_eq!(workspace.text("talk.srt"), "corrected by hand");
    workspace.fail(2, "transcribe --model t5 talk.wav", &["reads text"]);
    workspace.fail(2, "translate --model whisper/model", &["transcribe"]);
}
