//! Cached decoding against the full forward pass, on random weights.

use std::ops::ControlFlow;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::reusable::Rows;
use super::scorer::Scorer;
use super::search::Output;
use super::{Decoder, Demand, Request};
use crate::gpu::block_on;
use crate::graph::{Batch, Graph};
use crate::kernels::{Device, Step};
use crate::model::{ModelConfig, NormPlace, StackConfig};
use crate::pretrained::{Generation, Network};
use crate::text::batching::Example;

const VOCABULARY: usize = 11;

fn network(device: &Device, norm: NormPlace) -> Network {
    let stack = |layers| Some(StackConfig { norm_place: norm, ..StackConfig::new(layers, 3, 21) });
    let config = ModelConfig::new(VOCABULARY, 18, stack(1), stack(2));
    let network = Network::untrained(device, config, 1).unwrap();
    // Fresh weights only repeat their input. Large ones give outputs that depend on everything.
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (parameter, description) in
        network.transformer.parameters.iter().skip(1).filter(|(_, each)| each.shape.len() == 2)
    {
        let values: Vec<_> =
            (0..description.len()).map(|_| random.random_range(-1.0..1.0)).collect();
        block_on(network.weights.write(device.gpu(), parameter, &values)).unwrap();
    }
    network
}

/// Some must run far past their likely length, and some have a forced prefix.
fn requests(network: &Network) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let mut tokens =
        |count| (0..count).map(|_| random.random_range(0..VOCABULARY as u32)).collect::<Vec<_>>();
    let request = |index: usize| Request {
        source: tokens(1 + index % 13),
        given: [
            vec![network.transformer.start_token()],
            tokens(if index % 7 == 3 { 20 } else { 0 }),
        ]
        .concat(),
        least: 0,
        limit: if index.is_multiple_of(2) { 40 } else { 4 + index % 13 },
        seed: index as u32,
    };
    (0..26).map(request).collect()
}

fn decode(
    network: &Network,
    requests: &[Request],
    generation: &Generation,
    batch_tokens: usize,
) -> Vec<Vec<Output>> {
    let mut decoder =
        Decoder::new(network, &Demand::of(requests, generation, batch_tokens)).unwrap();
    decoder.decode(requests, generation, &mut |_, _, _| ControlFlow::Continue(())).unwrap()
}

#[test]
fn a_sentence_decodes_the_same_alone_and_in_any_batch() {
    let searches = [
        Generation { ends: Vec::new(), ..Generation::default() },
        Generation { beams: 3, no_repeat_ngram: 3, ..Generation::default() },
        Generation { samples: true, top_p: 0.9, ..Generation::default() },
    ];
    // A GPU's variants differ with the size of the batch, and so does their rounding.
    for (device, searches) in
        [(Device::for_tests(), &searches[..]), (Device::for_tests().as_hardware(), &searches[1..2])]
    {
        let network = network(&device, NormPlace::Pre);
        let requests = requests(&network);
        for generation in searches {
            let alone: Vec<_> = requests
                .chunks(1)
                .flat_map(|one| decode(&network, one, generation, 512))
                .flatten()
                .collect();
            assert!(
                alone
                    .iter()
                    .any(|output| output.tokens.len() > 5 && output.tokens[0] != output.tokens[4])
            );
            // Down to so little room that sentences wait, start over, and read their prefix in parts.
            for batch_tokens in [512, 40, 1] {
                let together = decode(&network, &requests, generation, batch_tokens).concat();
                assert_eq!(together.len(), alone.len());
                for (together, alone) in together.iter().zip(&alone) {
                    assert_eq!(together.tokens, alone.tokens);
                    assert!((together.score - alone.score).abs() < 1e-4);
                }
            }
        }
    }
}

#[test]
fn cached_decoding_agrees_with_the_full_forward_pass() {
    for (norm, beams) in [(NormPlace::Pre, 1), (NormPlace::Post, 1), (NormPlace::Pre, 4)] {
        let (network, generation) =
            (network(&Device::for_tests(), norm), Generation { beams, ..Generation::default() });
        let requests = requests(&network);
        let mut scorer = Scorer::new(&network, &Rows(64..=64)).unwrap();
        for (request, outputs) in requests.iter().zip(decode(&network, &requests, &generation, 64))
        {
            assert_eq!(outputs.len(), beams);
            for Output { tokens, score, .. } in outputs {
                let forced = &request.given[1..];
                let example = [Example {
                    source: request.source.clone(),
                    target: [forced, &tokens].concat(),
                }];
                let losses = scorer.losses(&network, &example).unwrap().remove(0);
                let mean = losses[forced.len()..].iter().sum::<f32>() / tokens.len() as f32;
                assert!((score + f64::from(mean)).abs() < 1e-4, "{score} against {mean}");
                if beams == 1 {
                    let likeliest = |row: &[f32]| {
                        (0..VOCABULARY).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap() as u32
                    };
                    let logits = full_logits(&network, &example);
                    assert_eq!(
                        logits
                            .chunks(VOCABULARY)
                            .skip(forced.len())
                            .map(likeliest)
                            .collect::<Vec<_>>(),
                        tokens
                    );
                }
            }
        }
    }
}

/// Every target token's logits, from one pass with no cache.
pub(crate) fn full_logits(network: &Network, examples: &[Example]) -> Vec<f32> {
    let Network { device, transformer, weights } = network;
    let packed = transformer.pack(examples.iter().map(Example::sides));
    let (mut graph, batch) =
        (Graph::inference(device, weights), Batch::declare(packed.rows(), packed.rows()));
    let memory = transformer.cross_attention_kv(&mut graph, &batch);
    let decoded = transformer.decode(&mut graph, &batch, &memory, &[]);
    let logits = transformer.logits(&mut graph, &decoded);
    let logits = graph.keep(&logits);
    block_on(batch.run(
        &mut block_on(graph.plan(&batch).build()).unwrap(),
        &packed,
        Step::default(),
    ))
    .unwrap();
    block_on(logits.read(device.gpu(), packed.rows()[1])).unwrap()
}
