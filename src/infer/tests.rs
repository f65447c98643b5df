//! Cached decoding against the full forward pass, on random weights.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::greedy::{Greedy, Request};
use super::scorer::Scorer;
use crate::graph::{Batch, Graph, Packed};
use crate::kernels::{Device, Step};
use crate::model::{ModelConfig, NormPlace};
use crate::pretrained::Network;
use crate::text::batching::Example;

const VOCABULARY: usize = 11;

fn network(norm: NormPlace) -> Network {
    let config = ModelConfig {
        vocab_size: VOCABULARY,
        encoder_layers: 1,
        decoder_layers: 2,
        width: 18,
        feed_forward: 21,
        heads: 3,
        norm,
    };
    let network = Network::untrained(&Device::for_tests(), config, 1).unwrap();
    // Fresh weights only repeat their input. Large ones give outputs that depend on everything.
    let (gpu, mut random) = (network.device.gpu(), ChaCha8Rng::seed_from_u64(2));
    for (parameter, description) in
        network.transformer.parameters.iter().skip(1).filter(|(_, each)| each.shape.len() == 2)
    {
        let values: Vec<_> =
            (0..description.len()).map(|_| random.random_range(-1.0..1.0)).collect();
        network.weights.write(gpu, parameter, &values).unwrap();
    }
    network
}

fn sources() -> Vec<Vec<u32>> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    (0..40)
        .map(|index| (0..=index % 13).map(|_| random.random_range(0..VOCABULARY as u32)).collect())
        .collect()
}

fn requests(sources: &[Vec<u32>]) -> Vec<Request<'_>> {
    sources.iter().map(|source| Request { source, limit: 3 + source.len() }).collect()
}

#[test]
fn a_sentence_decodes_to_the_same_bits_alone_and_in_any_batch() {
    let (network, sources) = (network(NormPlace::Pre), sources());
    let requests = requests(&sources);
    let mut roomy = Greedy::new(&network, 512..=512).unwrap();
    let alone: Vec<_> = requests.chunks(1).flat_map(|one| roomy.decode(one).unwrap()).collect();
    assert!(
        alone.iter().any(|output| output.tokens.len() > 5 && output.tokens[0] != output.tokens[4])
    );
    assert_eq!(roomy.decode(&requests).unwrap(), alone);
    // So few rows that sentences wait for the places of finished ones.
    for rows in [13, 40] {
        assert_eq!(Greedy::new(&network, rows..=rows).unwrap().decode(&requests).unwrap(), alone);
    }
}

#[test]
fn cached_decoding_agrees_with_the_full_forward_pass() {
    for norm in [NormPlace::Pre, NormPlace::Post] {
        let (network, sources) = (network(norm), sources());
        let outputs = Greedy::new(&network, 64..=64).unwrap().decode(&requests(&sources)).unwrap();
        let examples = sources.iter().zip(&outputs).map(|(source, output)| Example {
            source: source.clone(),
            target: output.tokens.clone(),
        });
        let examples: Vec<_> = examples.collect();

        let scores = Scorer::new(&network, 50..=50).unwrap().score(&examples).unwrap();
        for (output, score) in outputs.iter().zip(scores) {
            assert!((output.log_probability - score).abs() < 1e-3, "{output:?} against {score}");
        }
        let likeliest = |row: &[f32]| {
            (0..VOCABULARY).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap() as u32
        };
        let chosen: Vec<_> =
            full_logits(&network, &examples).chunks(VOCABULARY).map(likeliest).collect();
        assert_eq!(
            chosen,
            examples.iter().flat_map(|example| example.target.clone()).collect::<Vec<_>>()
        );
    }
}

/// Every target token's logits, from one pass with no cache.
pub(crate) fn full_logits(network: &Network, examples: &[Example]) -> Vec<f32> {
    let Network { device, transformer, weights } = network;
    let packed = Packed::pairs(examples.iter().map(Example::sides));
    let (mut graph, batch) = (Graph::inference(device, weights), Batch::declare(packed.rows()));
    let memory = transformer.encode(&mut graph, &batch);
    let decoded = transformer.decode(&mut graph, &batch, &memory, None);
    let logits = transformer.logits(&mut graph, &decoded);
    let logits = graph.keep(&logits);
    batch.run(&mut graph.plan(&batch).build().unwrap(), &packed, Step::default()).unwrap();
    logits.read(device.gpu(), packed.rows()[1]).unwrap()
}
