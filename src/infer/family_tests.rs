//! Every family against `transformers`, on the small seeded models that
//! `scripts/fixtures/transformers_models.py` saved.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{TranslateOptions, Translator};
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, Packed, PooledInput};
use crate::kernels::{Device, Step, WeightFormat};
use crate::pretrained::{EarlyStopping, LoadOptions, Model, Network, Purpose};
use crate::testing::{assert_close, full_logits};
use crate::text::batching::Example;

const GENERATORS: [&str; 11] = [
    "marian",
    "marian_separate",
    "bart",
    "mbart",
    "pegasus",
    "t5",
    "flan_t5",
    "mt5",
    "byt5",
    "m2m100",
    "gpt2",
];

#[derive(Deserialize)]
struct Expected {
    forward: Vec<Forward>,
    #[serde(default)]
    generate: Vec<Generate>,
}

#[derive(Deserialize)]
struct Forward {
    source: Vec<u32>,
    #[serde(default)]
    segments: Vec<u32>,
    target: Option<Vec<u32>>,
    output: Vec<f32>,
}

#[derive(Deserialize)]
struct Generate {
    options: Value,
    #[serde(default)]
    prefix: Vec<u32>,
    cases: Vec<Generated>,
}

#[derive(Deserialize)]
struct Generated {
    source: Vec<u32>,
    outputs: Vec<Sequence>,
}

#[derive(Deserialize)]
struct Sequence {
    tokens: Vec<u32>,
    score: Option<f64>,
}

pub(super) fn folder(family: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transformers").join(family)
}

fn expected(family: &str) -> Expected {
    serde_json::from_slice(&std::fs::read(folder(family).join("expected.json")).unwrap()).unwrap()
}

fn load(device: &Device, family: &str, weights: WeightFormat) -> Translator {
    Translator::load_with(device, folder(family), &LoadOptions { weights, ..Default::default() })
        .unwrap()
}

/// The logits of all the family's pairs in one batch, and those of `transformers`.
fn logits(family: &str, weights: WeightFormat) -> (Vec<f32>, Vec<f32>) {
    let pair = |Forward { source, target, output, .. }| match target {
        Some(target) => (Example { source, target }, output),
        None => {
            (Example { source: source[..1].into(), target: [&source[1..], &[0]].concat() }, output)
        }
    };
    let (examples, outputs): (Vec<_>, Vec<_>) =
        expected(family).forward.into_iter().map(pair).unzip();
    (
        full_logits(&load(&Device::for_tests(), family, weights).model.network, &examples),
        outputs.concat(),
    )
}

#[test]
fn logits_match() {
    for family in GENERATORS {
        let (found, expected) = logits(family, WeightFormat::F32);
        assert_close(family, &found, &expected);
    }
}

/// `scripts/fixtures/peft_adapters.py` saved these. Each names its base model's folder.
#[test]
fn a_peft_adapter_gives_pefts_logits() {
    for family in ["flan_t5", "bart", "gpt2"] {
        let (found, expected) = logits(&format!("../peft/{family}"), WeightFormat::F32);
        assert_close(family, &found, &expected);
    }
}

#[test]
fn packed_weights_give_logits_that_are_near_and_not_equal() {
    for (format, errors) in [(WeightFormat::F16, 2e-5..5e-3), (WeightFormat::Int8, 1e-3..8e-2)] {
        let (found, expected) = logits("flan_t5", format);
        let squares: f32 = found.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (squares / expected.iter().map(|b| b * b).sum::<f32>()).sqrt();
        assert!(errors.contains(&error), "{format:?}: {error}");
    }
}

#[test]
fn hidden_states_match() {
    for family in ["bert", "albert", "distilbert", "roberta", "xlm_roberta", "mpnet"] {
        let files = crate::ModelFiles::folder(folder(family));
        let device = Device::for_tests();
        let model =
            block_on(Model::load(&device, &files, WeightFormat::F32, Purpose::Embedding)).unwrap();
        let (Network { device, transformer, weights }, cases) =
            (&model.network, expected(family).forward);
        let packed = Packed::pooled(cases.iter().map(|case| PooledInput {
            ids: &case.source,
            segment_ids: &case.segments,
            ..PooledInput::whole(&[])
        }));
        let (mut graph, batch) =
            (Graph::inference(device, weights), Batch::declare(packed.rows(), packed.rows()));
        let hidden = transformer.encode(&mut graph, &batch).unwrap();
        let hidden = graph.keep(&hidden);
        block_on(batch.run(
            &mut block_on(graph.plan(&batch).build()).unwrap(),
            &packed,
            Step::default(),
        ))
        .unwrap();
        let expected: Vec<_> = cases.into_iter().flat_map(|case| case.output).collect();
        assert_close(
            family,
            &block_on(hidden.read(device.gpu(), packed.rows()[0])).unwrap(),
            &expected,
        );
    }
}

#[test]
fn generated_tokens_scores_and_streams_match() {
    assert_generation_matches(&Device::for_tests(), &GENERATORS);
}

/// A GPU fuses a step's norms and cache stores into its projections, for post-norm and pre-norm.
#[test]
fn generation_matches_with_the_variants_that_gpus_get() {
    assert_generation_matches(&Device::for_tests().as_hardware(), &["bart", "flan_t5", "gpt2"]);
}

fn assert_generation_matches(device: &Device, families: &[&str]) {
    for &family in families {
        let runs = expected(family).generate;
        assert!(runs.len() >= 2);
        for Generate { options: theirs, prefix, cases } in runs {
            let mut model = block_on(Model::load(
                device,
                &crate::ModelFiles::folder(folder(family)),
                WeightFormat::F32,
                Purpose::Generating,
            ))
            .unwrap();
            let tokenizer = model.tokenizers.source.clone();
            let text = |ids: &[u32]| tokenizer.decode(ids).unwrap();
            let count = |key: &str| theirs[key].as_u64().map(|count| count as usize);
            let number = |key: &str| theirs[key].as_f64().map(|number| number as f32);
            let token = |key: &str| count(key).map(|id| tokenizer.token_text(id as u32));
            let banned: Option<Vec<Vec<u32>>> =
                Deserialize::deserialize(&theirs["bad_words_ids"]).unwrap();
            let spelled =
                |ids: &Vec<u32>| ids.iter().map(|&id| tokenizer.token_text(id) + " ").collect();
            let options = TranslateOptions {
                beam: count("num_beams"),
                n_best: count("num_return_sequences"),
                length_penalty: number("length_penalty"),
                max_length: count("max_new_tokens"),
                min_length: count("min_new_tokens"),
                repetition_penalty: number("repetition_penalty"),
                no_repeat_ngram: count("no_repeat_ngram_size"),
                banned: banned.iter().flatten().map(spelled).collect(),
                forced_first: token("forced_bos_token_id"),
                forced_last: token("forced_eos_token_id"),
                target_prefix: Some(text(&prefix)),
                ..TranslateOptions::default()
            };
            model.generation.early_stopping = match &theirs["early_stopping"] {
                Value::Bool(true) => EarlyStopping::Always,
                Value::String(_) => EarlyStopping::Never,
                _ => EarlyStopping::Heuristic,
            };

            let texts: Vec<_> = cases.iter().map(|case| text(&case.source)).collect();
            let mut streamed = vec![String::new(); texts.len()];
            let translations = Translator::new(model).stream(&texts, &options, |piece| {
                streamed[piece.index] += &piece.text;
                ControlFlow::Continue(())
            });
            for ((best, case), streamed) in translations.unwrap().iter().zip(&cases).zip(streamed) {
                assert_eq!(streamed, best.text);
                assert_eq!(1 + best.alternatives.len(), case.outputs.len());
                for (found, expected) in
                    std::iter::once(best).chain(&best.alternatives).zip(&case.outputs)
                {
                    assert_eq!(
                        found.token_ids,
                        [&prefix[..], &expected.tokens].concat(),
                        "{family} with {theirs}"
                    );
                    let is_near =
                        |score: f64| (found.score - score).abs() < 1e-4 * (1.0 + score.abs());
                    assert!(
                        expected.score.is_none_or(is_near),
                        "{family} with {theirs}: {} against {:?}",
                        found.score,
                        expected.score
                    );
                }
            }
        }
    }
}
