//! Saving and loading, on the small seeded models that `transformers` saved and on our own.

use std::fs;
use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::gpu::block_on;
use crate::kernels::Device;
use crate::model::ModelConfig;
use crate::model::{NormPlace, StackConfig};
use crate::text::{TokenizerKind, learn_tokenizers};
use crate::{Embedder, TranslateOptions, Translation, Translator};

pub(super) const FAMILIES: [&str; 9] =
    ["marian", "marian_separate", "bart", "mbart", "pegasus", "t5", "flan_t5", "mt5", "m2m100"];
pub(super) const TEXTS: [&str; 3] = ["w31 w42 w7", "w9", "w12 w13 w20 w8"];

pub(super) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn copy_files(from: &Path, to: &Path) {
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::write(to.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
}

pub(super) fn copy_of(folder: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    copy_files(folder, copy.path());
    copy
}

pub(super) fn hugging_face(family: &str) -> TempDir {
    copy_of(&fixture("transformers").join(family))
}

/// A family's model with one of the real kinds of tokenizer, and an embedding large enough for it.
pub(super) fn with_tokenizer(family: &str, tokenizer: &str) -> Model {
    let folder = hugging_face(family);
    fs::remove_file(folder.path().join("tokenizer.json")).unwrap();
    copy_files(&fixture("tokenizers").join(tokenizer), folder.path());
    let mut model = load(folder.path()).unwrap().into_model();
    let vocab_size = model.tokenizers.source.vocab_size();
    let config = ModelConfig { vocab_size, ..model.network.transformer.config.clone() };
    model.origin.as_mut().unwrap().config.json["vocab_size"] = vocab_size.into();
    model.network = Network::untrained(&Device::for_tests(), config, 1).unwrap();
    model
}

/// One of our own, in which no two weights are alike.
pub(super) fn own(norm: NormPlace, width: usize, kinds: [TokenizerKind; 2]) -> Model {
    let tokenizers = learn_tokenizers([&TEXTS, &["x1 <pad> é", "x2 x1"]], kinds, |_| 270).unwrap();
    let stack = Some(StackConfig { norm_place: norm, ..StackConfig::new(1, 3, width) });
    let config = ModelConfig::new(tokenizers.source.vocab_size(), width, stack, stack);
    let network = Network::untrained(&Device::for_tests(), config, 1).unwrap();
    disturb(&network);
    Model::new(network, tokenizers, GenerationConfig::default())
}

/// Moves every weight, as training would.
pub(super) fn disturb(network: &Network) {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (parameter, _) in network.transformer.parameters.iter() {
        let moved = |value| value + rand::RngExt::random_range(&mut random, -0.3..0.3f32);
        let values: Vec<f32> =
            block_on(network.read(parameter)).unwrap().into_iter().map(moved).collect();
        block_on(network.weights.write(network.device.gpu(), parameter, &values)).unwrap();
    }
}

pub(super) fn load(folder: &Path) -> crate::Result<Translator> {
    Translator::load_with(&Device::for_tests(), folder, &LoadOptions::default())
}

pub(super) fn saved(model: &Model) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path()).unwrap();
    folder
}

pub(super) fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub(super) fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) {
    let mut json = read_json(path);
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}

pub(super) fn briefly() -> TranslateOptions {
    TranslateOptions { max_length: Some(5), ..TranslateOptions::default() }
}

pub(super) fn outputs(translator: &Translator) -> Vec<Translation> {
    translator.translate(&TEXTS, &briefly()).unwrap()
}

pub(super) fn prompt(prefix: &str, source_lang: &str, target_lang: &str) -> Prompt {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    Prompt {
        prefix: given(prefix),
        source_lang: given(source_lang),
        target_lang: given(target_lang),
    }
}

pub(super) type Files = std::collections::BTreeMap<String, Vec<u8>>;

pub(super) fn files(folder: &TempDir) -> Files {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

#[test]
fn every_family_is_saved_without_its_folder_and_generates_the_same() {
    for family in FAMILIES {
        let source = hugging_face(family);
        let (original, before) = (load(source.path()).unwrap(), files(&source));
        drop(source);
        let folder = saved(&original.model);
        let (again, after) = (load(folder.path()).unwrap(), files(&folder));
        assert_eq!(outputs(&again), outputs(&original), "{family}");
        assert_eq!(again.model.generation, original.model.generation);
        assert!(after["tokenizer.json"] == before["tokenizer.json"]);
        assert!(files(&saved(&again.model)) == after, "{family}");
    }
}

#[test]
fn every_tokenizer_keeps_its_files_its_prompt_and_its_tokens() {
    let models = [
        (with_tokenizer("marian", "marian"), prompt("", "en", "de")),
        (with_tokenizer("m2m100", "m2m100"), prompt("", "fr", "de")),
        (with_tokenizer("m2m100", "nllb"), prompt("", "zho_Hans", "deu_Latn")),
        (with_tokenizer("t5", "t5_old"), prompt("say: ", "en", "de")),
        (with_tokenizer("bart", "bart_old"), prompt("", "", "de")),
        (
            own(NormPlace::Pre, 6, [TokenizerKind::Chars, TokenizerKind::Words]),
            prompt("w9 ", "en", "de"),
        ),
    ];
    let pairs = [("the river", "the stone"), ("a", "river")];
    for (model, prompt) in models {
        let unprompted = model.tokenizer_fingerprint().unwrap();
        let original = Translator::new(Model { prompt, ..model });
        let folder = saved(&original.model);
        let again = load(folder.path()).unwrap();
        assert_eq!(again.model.prompt, original.model.prompt);
        assert!(files(&saved(&again.model)) == files(&folder));
        let fingerprint = again.model.tokenizer_fingerprint().unwrap();
        assert!(
            fingerprint == original.model.tokenizer_fingerprint().unwrap()
                && fingerprint != unprompted
        );

        let examples = again.model.encode_pairs(&pairs).unwrap();
        assert_eq!(examples, original.model.encode_pairs(&pairs).unwrap());
        let tokens: usize = examples.iter().map(|example| example.target.len()).sum();
        let score: f64 = again.score(&pairs, &briefly()).unwrap().iter().sum();
        assert!(
            (crate::gpu::block_on(again.loss(&examples, 64)).unwrap() * tokens as f64 + score)
                .abs()
                < 1e-3
        );
    }
}

#[test]
fn examples_may_be_of_any_length_but_not_outside_the_vocabulary() {
    let folder = hugging_face("bart");
    let long = "w6 ".repeat(40);
    assert_eq!(
        load(folder.path()).unwrap().model.encode_pairs(&[(&long, "w5")]).unwrap()[0].lengths(),
        [42, 3]
    );
    edit_json(&folder.path().join("tokenizer.json"), |json| {
        json["model"]["vocab"]["w5"] = 99.into()
    });
    let error = load(folder.path()).unwrap().model.encode_pairs(&[("w6", "w5")]).unwrap_err();
    assert!(error.to_string().contains("token 99"), "{error}");
}

#[test]
fn a_stored_prefix_is_the_default_for_translating_and_embedding() {
    let plain = load(hugging_face("t5").path()).unwrap();
    let model = Model {
        prompt: prompt("w30 ", "en", "de"),
        ..load(hugging_face("t5").path()).unwrap().into_model()
    };
    let folder = saved(&model);
    let with = |prefix: &str| TranslateOptions { prefix: Some(prefix.into()), ..briefly() };
    let stored = load(folder.path()).unwrap();
    assert_eq!(outputs(&stored), plain.translate(&TEXTS, &with("w30 ")).unwrap());
    assert_eq!(outputs(&plain), stored.translate(&TEXTS, &with("")).unwrap());
    assert_ne!(outputs(&plain), outputs(&stored));

    let embed = |folder: &TempDir, text: &str| {
        let embedder = Embedder::load_with(&Device::for_tests(), folder, &Default::default());
        embedder.unwrap().embed(&[text], &Default::default()).unwrap()
    };
    assert_eq!(embed(&folder, "w9"), embed(&hugging_face("t5"), "w30 w9"));
}

#[test]
fn a_language_that_a_multilingual_model_lacks_is_refused() {
    let marian = Model { prompt: prompt("", "", "xx"), ..with_tokenizer("marian", "marian") };
    for model in [marian, with_tokenizer("m2m100", "m2m100")] {
        let error = Translator::new(model).model.encode_pairs(&[("a", "b")]).unwrap_err();
        assert!(error.to_string().contains("`target_lang`"), "{error}");
    }
}

#[test]
fn targets_start_with_the_language_that_the_model_forces() {
    let mut model = with_tokenizer("m2m100", "m2m100");
    let german = model.tokenizers.source.single_token("__de__").unwrap();
    model.generation.forced_bos_token = Some(german);
    assert_eq!(
        Translator::new(model).model.encode_pairs(&[("a", "b")]).unwrap()[0].target[0],
        german
    );
}

#[test]
fn every_decoding_setting_is_kept_but_the_old_default_length() {
    let folder = hugging_face("bart");
    let settings = json!({
        "eos_token_id": [2, 3], "num_beams": 3, "length_penalty": 0.6, "early_stopping": "never",
        "do_sample": true, "temperature": 0.7, "top_k": 0, "top_p": 0.9, "repetition_penalty": 1.2,
        "no_repeat_ngram_size": 3, "bad_words_ids": [[7, 8], [9]], "suppress_tokens": [3],
        "forced_bos_token_id": 0, "forced_eos_token_id": 2, "renormalize_logits": true,
        "max_length": 21, "min_new_tokens": 2,
    });
    fs::write(folder.path().join("generation_config.json"), settings.to_string()).unwrap();
    let model = load(folder.path()).unwrap().into_model();
    model.save(folder.path()).unwrap();
    assert_eq!(read_json(&folder.path().join("config.json"))["generation"], settings);
    assert_eq!(load(folder.path()).unwrap().model.generation, model.generation);

    let old = hugging_face("bart");
    fs::remove_file(old.path().join("generation_config.json")).unwrap();
    edit_json(&old.path().join("config.json"), |json| json["max_length"] = 20.into());
    let folder = saved(&load(old.path()).unwrap().model);
    assert_eq!(load(folder.path()).unwrap().model.generation.max_length, None);
}

#[test]
fn an_overwritten_models_files_go_and_would_not_be_read() {
    let (folder, model) = (saved(&with_tokenizer("t5", "t5")), with_tokenizer("t5", "t5_old"));
    fs::write(folder.path().join("vocab.txt"), "the user's").unwrap();
    model.save(folder.path()).unwrap();
    let names =
        ["config.json", "model.safetensors", "spiece.model", "tokenizer_config.json", "vocab.txt"];
    assert!(files(&folder).keys().eq(names));
    fs::write(folder.path().join("tokenizer.json"), "stale").unwrap();
    let again = load(folder.path()).unwrap().into_model();
    assert_eq!(again.tokenizer_fingerprint().unwrap(), model.tokenizer_fingerprint().unwrap());
}

#[test]
fn a_later_key_is_ignored_unless_it_would_change_the_model() {
    let folder = saved(&own(NormPlace::Pre, 6, [TokenizerKind::Chars; 2]));
    let config = folder.path().join("config.json");
    edit_json(&config, |json| json["licence"] = "MIT".into());
    load(folder.path()).unwrap();
    edit_json(&config, |json| json["architecture"]["design"]["rotary"] = true.into());
    let message = load(folder.path()).unwrap_err().to_string();
    assert!(message.contains("`rotary`") && message.contains("upgrade"), "{message}");
}
