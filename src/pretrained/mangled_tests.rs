//! A damaged folder gives a model or an error that blames the input, and never a panic.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use tempfile::TempDir;

use super::file_names::{CONFIG, WEIGHTS};
use super::tests::{
    Files, edit_json, files, hugging_face, load, own, prompt, saved, with_tokenizer,
};
use super::weight_file::{LazyTensor, stage_tensors};
use super::{ExportOptions, Model, WeightFile, export};
use crate::files::ModelFiles;
use crate::model::NormPlace;
use crate::testing::mangling::{odd_values, replace, seeded};
use crate::text::TokenizerKind::{Bpe, Chars, Words};
use crate::{Result, TranslateOptions};

static FOLDERS: LazyLock<Vec<Files>> = LazyLock::new(|| {
    let fine_tuned = |family, tokenizer| {
        saved(&Model { prompt: prompt("a ", "en", "de"), ..with_tokenizer(family, tokenizer) })
    };
    let mut folders = Vec::from(["marian", "bart", "flan_t5", "m2m100", "gpt2"].map(hugging_face));
    folders.extend([
        saved(&own(NormPlace::Pre, 6, [Bpe; 2])),
        saved(&own(NormPlace::Post, 6, [Chars, Words])),
        fine_tuned("marian", "marian"),
        fine_tuned("m2m100", "m2m100"),
        fine_tuned("t5", "t5"),
        fine_tuned("bart", "bart"),
    ]);
    let mut folders: Vec<_> = folders.iter().map(files).collect();
    folders.iter_mut().for_each(|files| drop(files.remove("expected.json")));
    folders
});

/// Changes one of the chosen folder's files whose name has this ending, and then uses the model.
fn use_changed((folder, file): (Index, Index), ending: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let (mut files, copy) = (folder.get(&FOLDERS).clone(), tempfile::tempdir().unwrap());
    let names = Vec::from_iter(files.keys().filter(|name| name.ends_with(ending)).cloned());
    change(files.get_mut(file.get(&names)).unwrap());
    files.iter().for_each(|(name, bytes)| fs::write(copy.path().join(name), bytes).unwrap());

    let options = TranslateOptions { max_length: Some(2), ..TranslateOptions::default() };
    let translated =
        load(copy.path()).and_then(|model| model.translate(&["w7 the é </s>"], &options));
    let exported = export(&copy, copy.path().join("out"), &ExportOptions::default());
    for error in [translated.err(), exported.err()].into_iter().flatten() {
        assert!(error.is_bad_input() || error.to_string().contains("not finite"), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_value_anywhere_in_a_json_file_is_survived(
        file in any::<(Index, Index)>(),
        path in prop::collection::vec(any::<Index>(), 1..8),
        value in select(odd_values()),
    ) {
        use_changed(file, ".json", |bytes| {
            let mut json = serde_json::from_slice(bytes).unwrap();
            replace(&mut json, &path, value);
            *bytes = json.to_string().into();
        });
    }

    #[test]
    fn changed_or_lost_bytes_in_any_file_are_survived(
        file in any::<(Index, Index)>(),
        (place, byte, lost) in (any::<Index>(), any::<u8>(), 0..3usize),
    ) {
        use_changed(file, "", |bytes| {
            // The start of a file of weights is its header.
            let at = place.index(bytes.len().min(8_000));
            bytes[at] = byte;
            bytes.drain(at.saturating_sub(lost * lost)..at);
        });
    }
}

fn ours() -> TempDir {
    saved(&own(NormPlace::Pre, 6, [Bpe; 2]))
}

#[track_caller]
fn assert_refused(folder: &Path, words: &[&str]) {
    let error = load(folder).unwrap_err();
    assert!(
        error.is_bad_input() && words.iter().all(|word| error.to_string().contains(word)),
        "{error}"
    );
}

#[test]
fn sizes_past_a_limit_are_refused_with_the_limit() {
    let (ours, theirs) = (ours(), hugging_face("t5"));
    edit_json(&ours.path().join(CONFIG), |json| {
        json["architecture"]["decoder_layers"] = 1_000_000_000.into()
    });
    edit_json(&theirs.path().join(CONFIG), |json| json["num_layers"] = 1_000_000_000.into());
    for folder in [ours, theirs] {
        assert_refused(folder.path(), &[CONFIG, "1000000000", "256"]);
        assert!(
            super::read_architecture(
                &ModelFiles::folder(folder.path()),
                super::Purpose::Generating
            )
            .unwrap_err()
            .to_string()
            .contains("256")
        );
    }
}

#[test]
fn the_largest_sizes_all_at_once_are_refused_with_the_limit() {
    let (ours, theirs) = (ours(), hugging_face("t5"));
    edit_json(&ours.path().join(CONFIG), |json| {
        json["architecture"] = json!({
            "vocab_size": 1_000_000, "encoder_layers": 256, "decoder_layers": 256, "width": 16_384,
            "feed_forward": 65_536, "heads": 256, "norm": "pre",
        });
    });
    let config = json!({
        "model_type": "t5", "vocab_size": 1_000_000, "num_layers": 256, "d_model": 16_384,
        "d_ff": 65_536, "num_heads": 256, "d_kv": 256,
    });
    fs::write(theirs.path().join(CONFIG), config.to_string()).unwrap();
    for folder in [ours, theirs] {
        assert_refused(folder.path(), &[CONFIG, "parameters", "limit is 100 billion"]);
    }
}

#[test]
fn a_huge_or_deep_file_is_refused_unread() {
    let cases = [
        (CONFIG, "16 MiB"),
        ("generation_config.json", "16 MiB"),
        ("model.safetensors.index.json", "16 MiB"),
        ("tokenizer.json", "128 MiB"),
    ];
    for (name, limit) in cases {
        let folder = hugging_face("t5");
        fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
        fs::File::create(folder.path().join(name)).unwrap().set_len(129 << 20).unwrap();
        assert_refused(folder.path(), &[name, limit]);
        fs::write(folder.path().join(name), r#"{"weight_map":"#.repeat(100_000)).unwrap();
        assert_refused(folder.path(), &[name]);
    }
}

#[test]
fn a_config_or_an_index_cannot_name_a_file_elsewhere() {
    let folder = saved(&with_tokenizer("t5", "t5"));
    edit_json(&folder.path().join(CONFIG), |json| {
        json["origin"]["tokenizer_files"][0] = "../tokenizer.json".into()
    });
    assert_refused(folder.path(), &[CONFIG, "../tokenizer.json"]);

    let folder = hugging_face("t5");
    fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
    let index = json!({"weight_map": {"shared.weight": "../model.safetensors"}});
    fs::write(folder.path().join("model.safetensors.index.json"), index.to_string()).unwrap();
    assert_refused(folder.path(), &["index.json", "outside"]);
}

#[test]
fn no_tensor_may_be_missing_reshaped_or_not_finite() -> Result<()> {
    for folder in [ours(), saved(&load(hugging_face("flan_t5").path())?.model), hugging_face("t5")]
    {
        let whole = super::tests::copy_of(folder.path());
        let file = &WeightFile::find(&ModelFiles::folder(whole.path()))?;
        for victim in file.names().step_by(7) {
            for cause in ["no tensor", "has the shape", "not finite"] {
                let kept = file.names().filter(|&name| name != victim || cause != "no tensor");
                let tensors = kept.map(|name| {
                    let mut shape = file.shape(name).unwrap().to_vec();
                    let mut values = file.read(name, 0..shape.iter().product()).unwrap();
                    match cause {
                        _ if name != victim => {}
                        "has the shape" => shape.push(1),
                        _ => values[0] = f32::NAN,
                    }
                    LazyTensor { name: name.into(), shape, values: Box::new(|| Ok(values)) }
                });
                stage_tensors(folder.path(), WEIGHTS, None, tensors.collect())?.commit()?;
                assert_refused(folder.path(), &[WEIGHTS, victim, cause]);
            }
        }
    }
    Ok(())
}

#[test]
fn what_the_tokenizer_library_would_panic_on_is_an_error() {
    let edits = [
        ("/decoder", json!(7)),
        ("/normalizer", json!({"type": "Precompiled", "precompiled_charsmap": "?"})),
        ("/model/continuing_subword_prefix", json!("longer than any token")),
    ];
    for (place, value) in edits {
        let folder = ours();
        edit_json(&folder.path().join("tokenizer.json"), |json| {
            *json.pointer_mut(place).unwrap() = value
        });
        assert_refused(folder.path(), &["tokenizer.json"]);
    }
}

#[test]
fn a_tokenizers_own_padding_is_ignored() {
    let folder = ours();
    edit_json(&folder.path().join("tokenizer.json"), |json| {
        json["padding"] = json!({
            "strategy": {"Fixed": 1_000}, "direction": "Right", "pad_id": 1, "pad_type_id": 0, "pad_token": "<unk>",
        });
    });
    assert_eq!(load(folder.path()).unwrap().model.tokenizers.source.encode(&[""]).unwrap(), [[0]]);
}
