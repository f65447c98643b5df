//! A model with its weights and tokenizers, and the folder that it is kept in.

mod folder;
mod weights_file;

pub(crate) use folder::{holds_model, read_architecture};
#[cfg(test)]
pub(crate) use weights_file::WeightsFile;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::graph::Store;
use crate::kernels::Device;
use crate::model::{ModelConfig, Transformer};
use crate::text::Tokenizers;
use crate::text::batching::Example;

/// A Transformer whose weights are on a device.
pub(crate) struct Network {
    pub device: Device,
    pub transformer: Transformer,
    pub weights: Store,
}

/// Everything that translating needs.
pub(crate) struct Model {
    pub network: Network,
    pub tokenizers: Tokenizers,
    /// An output is cut off at this many tokens for each source token, plus a few.
    pub length_ratio: f32,
}

impl Network {
    /// Allocates the weights, all zero.
    pub fn new(device: &Device, transformer: Transformer) -> crate::Result<Self> {
        let weights = Store::lay_out(device.gpu(), &transformer.parameters)?;
        device.gpu().require_room("the model", weights.bytes())?;
        weights.allocate(device.gpu())?;
        Ok(Self { device: device.clone(), transformer, weights })
    }

    /// A network with the random weights that training starts from.
    pub fn untrained(device: &Device, config: ModelConfig, seed: u64) -> crate::Result<Self> {
        let network = Self::new(device, Transformer::new(config))?;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for (parameter, description) in network.transformer.parameters.iter() {
            network.weights.write(
                device.gpu(),
                parameter,
                &description.starting_values(&mut random),
            )?;
        }
        Ok(network)
    }
}

impl Model {
    /// The tokens that every output may have, however short its source.
    const FREE_TOKENS: usize = 16;

    /// A `length_ratio` that lets all but the oddest thousandth of these targets through.
    pub fn length_ratio_of(examples: &[Example]) -> f32 {
        let ratio = |[source, target]: [usize; 2]| {
            target.saturating_sub(Self::FREE_TOKENS / 2) as f32 / source as f32
        };
        let mut ratios: Vec<_> = examples.iter().map(Example::lengths).map(ratio).collect();
        let (_, high, _) =
            ratios.select_nth_unstable_by(examples.len() * 999 / 1000, f32::total_cmp);
        high.ceil().max(2.0)
    }

    /// Where the output for a source of this length is cut off, unless the caller says.
    pub fn length_limit(&self, source_tokens: usize) -> usize {
        Self::FREE_TOKENS.saturating_add((self.length_ratio * source_tokens as f32) as usize)
    }
}
