//! Cached decoding against the full forward pass, and what the scheduler promises, on random weights.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{EngineCore, Output, Progress, Request, SequenceId, Source};
use crate::gpu::block_on;
use crate::infer::program_cache::RowRange;
use crate::infer::scoring_program::ScoringProgram;
use crate::kernels::Device;
use crate::model::{ModelConfig, NormPlace, StackConfig};
use crate::pretrained::{GenerationConfig, Network};
use crate::testing::full_logits;
use crate::text::batching::Example;

const VOCABULARY: usize = 11;

fn network(device: &Device, norm_place: NormPlace) -> Arc<Network> {
    let stack = |layers| Some(StackConfig { norm_place, ..StackConfig::new(layers, 3, 21) });
    let config = ModelConfig::new(VOCABULARY, 18, stack(1), stack(2));
    let network = Network::untrained(device, config, 1).unwrap();
    // Newly initialised weights only repeat their input. Large ones make outputs depend on everything.
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let parameters = network.transformer.parameters.iter().skip(1);
    for (parameter, description) in parameters.filter(|(_, each)| each.shape.len() == 2) {
        let values: Vec<_> =
            (0..description.len()).map(|_| random.random_range(-1.0..1.0)).collect();
        block_on(network.weights.write(device.gpu(), parameter, &values)).unwrap();
    }
    Arc::new(network)
}

fn greedy_without_end() -> GenerationConfig {
    GenerationConfig { eos_tokens: Vec::new(), ..GenerationConfig::default() }
}

/// Greedy decoding, beam search and sampling, each with several settings.
fn mixed_configs() -> Vec<GenerationConfig> {
    let default = GenerationConfig::default;
    vec![
        greedy_without_end(),
        GenerationConfig { num_beams: 3, no_repeat_ngram: 3, ..default() },
        GenerationConfig { do_sample: true, top_p: 0.9, ..default() },
        GenerationConfig { num_beams: 2, repetition_penalty: 1.3, ..default() },
        GenerationConfig { do_sample: true, temperature: 3.0, top_k: 4, ..default() },
    ]
}

/// Requests that take the `configs` in turn. Some run far past their expected length, and some have
/// a forced prefix.
fn requests(network: &Network, configs: &[GenerationConfig], batch_tokens: usize) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let mut tokens =
        |count| (0..count).map(|_| random.random_range(0..VOCABULARY as u32)).collect::<Vec<_>>();
    let start = vec![network.transformer.start_token()];
    let request = |index: usize| Request {
        source: tokens(1 + index % 13).into(),
        prompt: [start.clone(), tokens(if index % 7 == 3 { 20 } else { 0 })].concat(),
        min_new_tokens: 0,
        max_new_tokens: if index.is_multiple_of(2) { 40 } else { 4 + index % 13 },
        seed: index as u32,
        config: Arc::new(configs[index % configs.len()].clone()),
        token_rules: None,
        batch_tokens,
        streams: false,
    };
    (0..26).map(request).collect()
}

fn decode(engine: &EngineCore, requests: &[Request]) -> Vec<Vec<Output>> {
    block_on(engine.decode(requests)).unwrap()
}

fn decode_each_alone(network: &Arc<Network>, requests: &[Request]) -> Vec<Vec<Output>> {
    let engine = EngineCore::new(network.clone());
    requests.chunks(1).flat_map(|one| decode(&engine, one)).collect()
}

fn assert_same(found: &[Output], expected: &[Output]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.tokens, expected.tokens);
        assert!((found.score - expected.score).abs() < 1e-4);
    }
}

fn submit(engine: &EngineCore, requests: &[Request]) -> u64 {
    let caller = engine.new_caller();
    let ids = (0..).map(|text| SequenceId { caller, text, part: 0 });
    engine.submit(ids.zip(requests.iter().cloned()).collect());
    caller
}

/// Steps until `count` of the caller's requests have finished, and returns their results in order.
fn finish(engine: &EngineCore, caller: u64, count: usize) -> Vec<crate::Result<Vec<Output>>> {
    let mut results = std::collections::BTreeMap::new();
    while results.len() < count {
        for (id, progress) in block_on(engine.step(caller)) {
            if let Progress::Finished(result) = progress {
                results.insert(id, result);
            }
        }
    }
    results.into_values().collect()
}

#[test]
fn a_request_decodes_the_same_alone_and_in_any_batch() {
    // A GPU's variants differ with the size of the batch, and so does their rounding.
    for device in [Device::for_tests(), Device::for_tests().as_hardware()] {
        let network = network(&device, NormPlace::Pre);
        let alone =
            decode_each_alone(&network, &requests(&network, &mixed_configs(), 512)).concat();
        assert!(alone.iter().any(|each| each.tokens.len() > 5 && each.tokens[0] != each.tokens[4]));
        // In the small batches requests wait, are preempted, and have their prefill chunked.
        for batch_tokens in [512, 40, 1] {
            let requests = requests(&network, &mixed_configs(), batch_tokens);
            let engine = EngineCore::new(network.clone());
            assert_same(&decode(&engine, &requests).concat(), &alone);
            assert_eq!(engine.used_slots(), [0, 0]);
        }
    }
}

#[test]
fn cached_decoding_agrees_with_the_full_forward_pass() {
    for (norm, num_beams) in [(NormPlace::Pre, 1), (NormPlace::Post, 1), (NormPlace::Pre, 4)] {
        let network = network(&Device::for_tests(), norm);
        let requests =
            requests(&network, &[GenerationConfig { num_beams, ..Default::default() }], 64);
        let outputs = decode(&EngineCore::new(network.clone()), &requests);
        let mut scoring = block_on(ScoringProgram::new(&network, &RowRange(64..=64))).unwrap();
        for (request, outputs) in requests.iter().zip(outputs) {
            assert_eq!(outputs.len(), num_beams);
            for Output { tokens, score, .. } in outputs {
                let forced = &request.prompt[1..];
                let target = [forced, &tokens].concat();
                let Source::Tokens(source) = request.source.clone() else { unreachable!() };
                let example = [Example { source, target }];
                let losses = block_on(scoring.losses(&network, &example)).unwrap().remove(0);
                let mean = losses[forced.len()..].iter().sum::<f32>() / tokens.len() as f32;
                assert!((score + f64::from(mean)).abs() < 1e-4, "{score} against {mean}");
                if num_beams == 1 {
                    let argmax = |row: &[f32]| {
                        (0..VOCABULARY).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap() as u32
                    };
                    let logits = full_logits(&network, &example);
                    let rows = logits.chunks(VOCABULARY).skip(forced.len());
                    assert_eq!(rows.map(argmax).collect::<Vec<_>>(), tokens);
                }
            }
        }
    }
}

#[test]
fn a_steady_step_is_one_submission_and_was_encoded_ahead() {
    let device = Device::private();
    let network = network(&device, NormPlace::Pre);
    let configs: Vec<_> = mixed_configs()
        .into_iter()
        .map(|config| GenerationConfig { eos_tokens: Vec::new(), ..config })
        .collect();
    let requests: Vec<_> = requests(&network, &configs, 512)[..3]
        .iter()
        .map(|request| Request { max_new_tokens: 20, ..request.clone() })
        .collect();
    let engine = EngineCore::new(network);
    let caller = submit(&engine, &requests);
    let counters = &device.gpu().counters;
    let counts = || {
        [&counters.submissions, &counters.read_backs, &counters.encoded_ahead]
            .map(|each| each.load(Relaxed))
    };
    // The first steps also encode the sources and widen the beam.
    (0..2).for_each(|_| drop(block_on(engine.step(caller))));
    for _ in 0..10 {
        let before = counts();
        block_on(engine.step(caller));
        assert_eq!(counts(), before.map(|count| count + 1));
    }
}

#[test]
fn a_cancelled_request_frees_its_slots_and_changes_no_other_result() {
    let network = network(&Device::for_tests(), NormPlace::Pre);
    let all = requests(&network, &[greedy_without_end()], 512);
    let requests = [all[2].clone(), all[4].clone(), all[6].clone()];
    let alone = decode_each_alone(&network, &requests);

    let engine = EngineCore::new(network);
    let caller = submit(&engine, &requests);
    (0..4).for_each(|_| drop(block_on(engine.step(caller))));
    // Each has read four tokens, and the fifth is in flight.
    assert_eq!(engine.used_slots(), [3 + 5 + 7, 3 * 5]);
    engine.cancel(|id| id.text == 1);
    assert_eq!(engine.used_slots(), [3 + 7, 2 * 5]);

    // A newcomer takes the freed slots while the cancelled request's step is still in flight.
    let newcomer = submit(&engine, &requests[1..2]);
    let results = finish(&engine, caller, 2);
    assert_same(results[0].as_ref().unwrap(), &alone[0]);
    assert_same(results[1].as_ref().unwrap(), &alone[2]);
    assert_same(finish(&engine, newcomer, 1)[0].as_ref().unwrap(), &alone[1]);
    assert_eq!(engine.used_slots(), [0, 0]);
}

#[test]
fn a_request_that_overflows_fails_alone() {
    let network = network(&Device::for_tests(), NormPlace::Pre);
    let mut requests = requests(&network, &mixed_configs(), 512)[..6].to_vec();
    let alone = decode_each_alone(&network, &requests);
    // Dividing a positive logit by this penalty overflows it.
    let overflowing = GenerationConfig { repetition_penalty: 1e-45, ..greedy_without_end() };
    requests[0].config = Arc::new(overflowing);

    let engine = EngineCore::new(network);
    let results = finish(&engine, submit(&engine, &requests), requests.len());
    assert!(results[0].as_ref().unwrap_err().to_string().contains("not finite"));
    for (result, alone) in results.iter().zip(&alone).skip(1) {
        assert_same(result.as_ref().unwrap(), alone);
    }
    assert_eq!(engine.used_slots(), [0, 0]);
}

#[test]
fn a_request_that_does_not_fit_in_memory_fails_alone() {
    let device = Device::private();
    let network = network(&device, NormPlace::Pre);
    let mut requests = requests(&network, &mixed_configs(), 512)[..3].to_vec();
    let alone = decode_each_alone(&network, &requests);
    let huge = GenerationConfig { num_beams: 64, ..GenerationConfig::default() };
    requests[1] =
        Request { max_new_tokens: 1 << 22, config: Arc::new(huge), ..requests[1].clone() };

    let engine = EngineCore::new(network);
    let results = finish(&engine, submit(&engine, &requests), requests.len());
    assert!(matches!(results[1], Err(crate::Error::OutOfMemory(_))), "{:?}", results[1]);
    assert_same(results[0].as_ref().unwrap(), &alone[0]);
    assert_same(results[2].as_ref().unwrap(), &alone[2]);
}
