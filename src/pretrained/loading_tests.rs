//! Loading from memory and without blocking, and folders that must be refused by name.

use std::error::Error as _;
use std::fs;

use serde_json::{Value, json};

use super::file_names::{
    CONFIG, GENERATION_CONFIG, MODULES, SENTENCE_TRANSFORMERS_CONFIG, TOKENIZER, WEIGHTS,
};
use super::tests::{edit_json, files, fixture, hugging_face, load, outputs, own, saved};
use crate::model::NormPlace;
use crate::text::TokenizerKind::{Chars, Words};
use crate::{
    Device, Embedder, ErrorKind, LoadOptions, ModelFiles, Result, Translator, WeightFormat,
};

/// Runs a future as any executor would, and requires that it can move between threads.
fn run<T>(future: impl Future<Output = T> + Send) -> T {
    pollster::block_on(future)
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("it was accepted");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
}

/// The small sentence-transformers model in memory, with one of its JSON files edited.
fn embedder_with(name: &str, edit: impl FnOnce(&mut Value)) -> Result<Embedder> {
    let folder = fixture("transformers/sentence_bert");
    let mut names = ModelFiles::folder(&folder).names();
    names.push("1_Pooling/config.json".into());
    let contents =
        names.into_iter().filter_map(|name| Some((fs::read(folder.join(&name)).ok()?, name)));
    let mut contents: super::tests::Files = contents.map(|(bytes, name)| (name, bytes)).collect();
    let mut json =
        contents.get(name).map_or(json!({}), |bytes| serde_json::from_slice(bytes).unwrap());
    edit(&mut json);
    contents.insert(name.into(), json.to_string().into());
    let files = ModelFiles::from_bytes(contents);
    run(Embedder::from_files_async(&Device::for_tests(), &files, &LoadOptions::default()))
}

#[test]
fn a_model_from_bytes_or_a_future_gives_what_its_folder_gives() {
    let device = Device::for_tests();
    let options = LoadOptions::default();
    for folder in [hugging_face("t5"), saved(&own(NormPlace::Pre, 6, [Chars, Words]))] {
        let expected = outputs(&load(folder.path()).unwrap());
        let in_memory = ModelFiles::from_bytes(files(&folder));
        let from_bytes = run(Translator::from_files_async(&device, &in_memory, &options));
        assert_eq!(outputs(&from_bytes.unwrap()), expected);
        let from_future = run(Translator::load_async(&device, folder.path(), &options));
        assert_eq!(outputs(&from_future.unwrap()), expected);
    }
    let on_disk = Embedder::load_with(&device, fixture("transformers/sentence_bert"), &options);
    let embed =
        |embedder: Result<Embedder>| embedder.unwrap().embed(&["w7 w8"], &Default::default());
    assert_eq!(embed(embedder_with(CONFIG, |_| {})).unwrap(), embed(on_disk).unwrap());

    let nothing = ModelFiles::from_bytes([("README.md", b"")]);
    assert_refused(
        Translator::from_files(&device, &nothing, &options),
        ErrorKind::NotFound,
        &[CONFIG],
    );
}

#[test]
fn the_description_counts_what_the_weight_file_holds() {
    let folder = hugging_face("gpt2");
    let info = load(folder.path()).unwrap().model_info();
    let config = super::tests::read_json(&folder.path().join(CONFIG));
    assert_eq!(
        json!([
            info.model_type,
            info.width,
            info.encoder_layers,
            info.decoder_layers,
            info.max_tokens
        ]),
        json!(["gpt2", config["n_embd"], 0, config["n_layer"], config["n_positions"]])
    );
    let weights = super::WeightFile::open_path(&folder.path().join(WEIGHTS)).unwrap();
    let stored: usize = weights.names().map(|name| weights.tensor(name).unwrap().len()).sum();
    assert_eq!(info.parameters, stored as u64);
    assert!(info.weight_bytes >= 4 * info.parameters);
}

#[test]
fn load_options_are_read_from_json() {
    let options: LoadOptions = serde_json::from_value(json!({"weights": "int8"})).unwrap();
    assert_eq!(options.weights, WeightFormat::Int8);
    assert_eq!(json!(options.revision("v1")), json!({"weights": "int8", "revision": "v1"}));
}

#[test]
fn an_error_keeps_the_parsers_error_as_its_source() {
    let folder = hugging_face("t5");
    fs::write(folder.path().join(CONFIG), "{").unwrap();
    let error = load(folder.path()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Corrupt && error.source().unwrap().is::<serde_json::Error>()
    );
}

#[test]
fn a_pointer_or_a_web_page_in_place_of_any_file_is_named() {
    let placeholders = [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        ("\n<!DOCTYPE html><html>", "web page"),
    ];
    for (contents, words) in placeholders {
        for name in [CONFIG, TOKENIZER, WEIGHTS, "pytorch_model.bin"] {
            let folder = hugging_face("t5");
            fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
            fs::write(folder.path().join(name), contents).unwrap();
            assert_refused(load(folder.path()), ErrorKind::Corrupt, &[name, words]);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_broken_link_is_not_taken_for_an_absent_optional_file() {
    let folder = hugging_face("t5");
    let path = folder.path().join(GENERATION_CONFIG);
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("../../blobs/gone", path).unwrap();
    assert_refused(load(folder.path()), ErrorKind::NotFound, &[GENERATION_CONFIG, "link"]);
}

#[test]
fn a_model_in_another_format_is_named() {
    let cases: [(&[&str], _); 6] = [
        (&["adapter_config.json", "adapter_model.safetensors"], "PEFT"),
        (&[CONFIG, "model.bin", "shared_vocabulary.json"], "CTranslate2"),
        (&[CONFIG, "encoder_model.onnx"], "ONNX"),
        (&["t5-q4.gguf"], "GGUF"),
        (&[CONFIG, "tf_model.h5"], "TensorFlow"),
        (&["blobs", "refs", "snapshots"], "cache"),
    ];
    for (names, words) in cases {
        let folder = tempfile::tempdir().unwrap();
        names.iter().for_each(|name| fs::write(folder.path().join(name), "{}").unwrap());
        assert_refused(load(folder.path()), ErrorKind::Unsupported, &[words]);
    }
}

#[test]
fn a_head_or_a_module_that_would_be_ignored_is_refused() {
    for class in ["BertForSequenceClassification", "BertForTokenClassification", "HF_ColBERT"] {
        let folder = hugging_face("bert");
        edit_json(&folder.path().join(CONFIG), |json| json["architectures"] = json!([class]));
        let embedder = Embedder::load_with(&Device::for_tests(), &folder, &Default::default());
        assert_refused(embedder, ErrorKind::Unsupported, &[class, "head"]);
        // sentence-transformers' files say that the encoder alone is meant.
        embedder_with(CONFIG, |json| json["architectures"] = json!([class])).unwrap();
    }
    let edits = [
        (SENTENCE_TRANSFORMERS_CONFIG, json!({"model_type": "CrossEncoder"}), "reranker"),
        (SENTENCE_TRANSFORMERS_CONFIG, json!({"model_type": "SparseEncoder"}), "SparseEncoder"),
        (MODULES, json!([{"path": "", "type": "custom_st.Transformer"}]), "custom_st"),
        (MODULES, json!([]), "no Pooling"),
    ];
    for (name, contents, words) in edits {
        assert_refused(
            embedder_with(name, |json| *json = contents),
            ErrorKind::Unsupported,
            &[name, words],
        );
    }
}

#[test]
fn truncate_dim_cuts_after_the_models_normalisation_and_before_the_callers() {
    let embed = |truncate_dim: Option<usize>, options: &crate::EmbedOptions| {
        let edit = |json: &mut Value| json["truncate_dim"] = json!(truncate_dim);
        let embedder = embedder_with(SENTENCE_TRANSFORMERS_CONFIG, edit).unwrap();
        embedder.embed(&["w9", "w7 w8"], options).unwrap().remove(1).vector
    };
    let default = crate::EmbedOptions::default();
    let whole = embed(None, &default);
    for kept in [5, 8] {
        assert_eq!(embed(Some(kept), &default), whole[..kept]);
        let length = whole[..kept].iter().map(|x| x * x).sum::<f32>().sqrt();
        let unit = embed(Some(kept), &default.clone().normalize(true));
        assert_eq!(unit.len(), kept);
        assert!(unit.iter().zip(&whole).all(|(a, b)| (a - b / length).abs() < 1e-5), "{unit:?}");
    }
    assert_eq!(embed(Some(1_000), &default), whole);
}
