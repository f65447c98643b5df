//! Classifiers, a reranker and sentence-transformers folders against their Python libraries, on the
//! small seeded models that `scripts/fixtures/heads.py` saved.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Classifier, ClassifyOptions, EmbedOptions, Embedder, Reranker, Translator};
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, ModelKind};
use crate::testing::assert_close;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/heads").join(name)
}

fn cases<T: DeserializeOwned>(name: &str, key: &str) -> Vec<T> {
    let bytes = std::fs::read(folder(name).join("expected.json")).unwrap();
    let mut file: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
    let cases: Vec<T> = serde_json::from_value(file[key].take()).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[derive(Deserialize)]
struct Scored {
    #[serde(default)]
    query: String,
    texts: Vec<String>,
    scores: Vec<f32>,
}

#[derive(Deserialize)]
struct Embedded {
    prompt_name: Option<String>,
    texts: Vec<String>,
    vectors: Vec<f32>,
}

#[test]
fn every_familys_classifier_gives_the_scores_of_transformers() {
    for family in ["bert", "albert", "distilbert", "roberta", "xlm_roberta", "mpnet", "bart"] {
        let name = format!("{family}_classifier");
        let classifier =
            Classifier::load_with(&Device::for_tests(), folder(&name), &LoadOptions::default())
                .unwrap();
        assert_eq!(classifier.labels(), ["blue", "green", "red"]);
        let (singles, pairs): (Vec<Scored>, _) =
            cases(&name, "classify").into_iter().partition(|case: &Scored| case.texts.len() == 1);
        let options = ClassifyOptions::default();
        let texts = Vec::from_iter(singles.iter().map(|case| &case.texts[0]));
        let mut found = classifier.classify(&texts, &options).unwrap();
        let texts = Vec::from_iter(pairs.iter().map(|case| (&case.texts[0], &case.texts[1])));
        found.extend(classifier.classify_pairs(&texts, &options).unwrap());

        let were_cut = Vec::from_iter(found.iter().map(|result| result.cut_off));
        assert_eq!(were_cut, [false, false, false, true, false, false, true], "{family}");
        for (result, case) in found.iter().zip(singles.iter().chain(&pairs)) {
            assert_close(&format!("{family}: {:?}", case.texts), &result.scores, &case.scores);
            let best = super::classifier::index_of_largest(&case.scores);
            assert_eq!(result.label, classifier.labels()[best]);
        }
    }
}

#[test]
fn a_reranker_gives_the_scores_of_a_cross_encoder_with_the_best_first() {
    let reranker =
        Reranker::load_with(&Device::for_tests(), folder("reranker"), &LoadOptions::default())
            .unwrap();
    for Scored { query, texts, scores } in cases("reranker", "rerank") {
        let mut ranked = reranker.rerank(&query, &texts, &Default::default()).unwrap();
        assert!(ranked.is_sorted_by(|a, b| a.score >= b.score));
        ranked.sort_by_key(|text| text.index);
        assert_close("scores", &Vec::from_iter(ranked.iter().map(|text| text.score)), &scores);
    }
    assert_eq!(reranker.rerank("w5", &[""; 0], &Default::default()).unwrap(), []);
}

#[test]
fn dense_layers_several_poolings_prompts_and_subfolders_give_the_vectors_of_sentence_transformers()
{
    for name in ["dense", "prompts", "subfolder"] {
        let embedder =
            Embedder::load_with(&Device::for_tests(), folder(name), &LoadOptions::default())
                .unwrap();
        for Embedded { prompt_name, texts, vectors } in cases(name, "embed") {
            let options = EmbedOptions { prompt_name, ..EmbedOptions::default() };
            let found = embedder.embed(&texts, &options).unwrap();
            assert_eq!(embedder.dimensions() * texts.len(), vectors.len());
            let found = Vec::from_iter(found.into_iter().flat_map(|each| each.vector));
            assert_close(&format!("{name} with {:?}", options.prompt_name), &found, &vectors);
        }
        let unknown = embedder.embed(&["w5"], &EmbedOptions::default().prompt_name("passage"));
        assert!(unknown.unwrap_err().to_string().contains("passage"));
    }
}

#[test]
fn a_model_of_another_kind_is_refused_with_what_it_can_do() {
    let device = Device::for_tests();
    let options = LoadOptions::default();
    let refusals = [
        (Embedder::load_with(&device, folder("reranker"), &options).err(), "rerank with it"),
        (Translator::load_with(&device, folder("bart_classifier"), &options).err(), "classify"),
        (Reranker::load_with(&device, folder("bert_classifier"), &options).err(), "3 labels"),
        (Classifier::load_with(&device, folder("prompts"), &options).err(), "cannot classify"),
        (Embedder::load_with(&device, folder("../whisper/model"), &options).err(), "transcribe"),
    ];
    for (error, words) in refusals {
        let message = error.unwrap().to_string();
        assert!(message.contains(words), "no `{words}` in {message}");
    }
    for (name, kind) in [
        ("reranker", ModelKind::Reranker),
        ("bart_classifier", ModelKind::Classifier),
        ("subfolder", ModelKind::Embedder),
        ("../transformers/mpnet", ModelKind::Embedder),
        ("../transformers/gpt2", ModelKind::Translator),
        ("../whisper/model", ModelKind::Transcriber),
    ] {
        assert_eq!(ModelKind::of(folder(name), &options).unwrap(), kind, "{name}");
    }
}
