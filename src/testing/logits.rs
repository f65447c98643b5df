//! A model's logits from one forward pass, with no key/value cache.

use crate::gpu::block_on;
use crate::graph::{Batch, Graph};
use crate::kernels::Step;
use crate::pretrained::Network;
use crate::text::batching::Example;

/// `[target tokens, vocabulary]`, with teacher forcing.
pub(crate) fn full_logits(network: &Network, examples: &[Example]) -> Vec<f32> {
    let Network { device, transformer, weights } = network;
    let packed = transformer.config.pack(examples.iter().map(Example::sides));
    let mut graph = Graph::inference(device, weights);
    let batch = Batch::declare(packed.rows(), packed.rows());
    let keys_and_values = transformer.cross_attention_kv(&mut graph, &batch);
    let hidden = transformer.decode(&mut graph, &batch, &keys_and_values, &[]);
    let logits = transformer.logits(&mut graph, &hidden);
    let logits = graph.keep(&logits);
    let mut executable = block_on(graph.plan(&batch).build()).unwrap();
    block_on(batch.run(&mut executable, &packed, Step::default())).unwrap();
    block_on(logits.read(device.gpu(), packed.rows()[1])).unwrap()
}
