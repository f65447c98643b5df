//! A model with its weights and tokenizers, and the folder that it is kept in.

mod checkpoint;
mod export;
mod families;
mod folder;
mod foreign;
mod foreign_weights;
mod generation;
mod hub;
mod loading;
#[cfg(test)]
mod mangled_tests;
mod origin;
mod prompt;
mod replace;
mod sentence_settings;
mod settings;
mod tensor_file;
#[cfg(test)]
mod tests;
mod weights_file;

pub(crate) use checkpoint::Checkpoint;
pub use export::{ExportOptions, ExportSummary, export};
pub(crate) use generation::{EarlyStopping, GenerationConfig, Length};
pub use loading::{Download, LoadOptions};
pub(crate) use loading::{Purpose, read_architecture};
use origin::Origin;
pub(crate) use prompt::Prompt;
pub(crate) use replace::holds_model;
pub(crate) use sentence_settings::SentenceSettings;
pub(crate) use tensor_file::{LazyTensor, stage_tensors};
#[cfg(test)]
pub(crate) use weights_file::WeightsFile;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::gpu::block_on;
use crate::graph::{Lora, Parameter, Parameters, Store};
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::Tokenizers;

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
    pub generation: GenerationConfig,
    /// What it was trained to be told, and so is told unless the caller says otherwise.
    pub prompt: Prompt,
    /// Present if it started as a `transformers` checkpoint.
    pub origin: Option<Origin>,
}

impl AsRef<Network> for Model {
    fn as_ref(&self) -> &Network {
        &self.network
    }
}

impl AsRef<Network> for Network {
    fn as_ref(&self) -> &Network {
        self
    }
}

impl Model {
    /// A model with tokenizers of our own, and no prompt.
    pub fn new(network: Network, tokenizers: Tokenizers, generation: GenerationConfig) -> Self {
        Self { network, tokenizers, generation, prompt: Prompt::default(), origin: None }
    }
}

impl Network {
    /// Allocates the weights, all zero.
    pub fn new(
        device: &Device,
        transformer: Transformer,
        format: WeightFormat,
    ) -> crate::Result<Self> {
        let weights = Store::lay_out(device.gpu(), &transformer.parameters, format)?;
        device.gpu().require_room("the model", weights.bytes())?;
        weights.allocate(device.gpu())?;
        // Weights in f16 may meet activations rounded to it on matrix units, unless those overflow
        // it, as T5's do.
        let mut device = device.clone();
        device.target.half |= format == WeightFormat::F16 && transformer.config.f16_safe;
        Ok(Self { device, transformer, weights })
    }

    /// A network with the random weights that training starts from.
    pub fn untrained(device: &Device, config: ModelConfig, seed: u64) -> crate::Result<Self> {
        let network = Self::new(device, Transformer::new(config), WeightFormat::F32)?;
        network.initialise(seed).map(|()| network)
    }

    /// Freezes the weights, and gives each projection a LoRA adapter of this rank.
    pub fn add_lora(&mut self, rank: usize) -> crate::Result<()> {
        let lora = Lora::new(self.device.gpu(), &self.transformer.parameters, rank)?;
        self.weights.lora = Some(lora.into());
        Ok(())
    }

    /// The parameters that training changes: the adapters' where there are some, or else all.
    pub fn trained(&self) -> (&Parameters, &Store) {
        match &self.weights.lora {
            Some(lora) => (&lora.parameters, &lora.store),
            None => (&self.transformer.parameters, &self.weights),
        }
    }

    /// Gives the trained parameters their random starting values.
    pub fn initialise(&self, seed: u64) -> crate::Result<()> {
        let ((parameters, store), mut random) = (self.trained(), ChaCha8Rng::seed_from_u64(seed));
        parameters.iter().try_for_each(|(parameter, description)| {
            block_on(store.write(
                self.device.gpu(),
                parameter,
                &description.starting_values(&mut random),
            ))
        })
    }

    /// A parameter as it is saved.
    pub fn read(&self, parameter: Parameter) -> crate::Result<Vec<f32>> {
        block_on(self.weights.read_merged(&self.device, parameter))
    }
}
