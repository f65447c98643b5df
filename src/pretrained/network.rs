//! A Transformer whose weights are on a device.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::error::Result;
use crate::graph::{Lora, Parameter, Parameters, Store};
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};

pub(crate) struct Network {
    pub device: Device,
    pub transformer: Transformer,
    pub weights: Store,
}

impl Network {
    /// Allocates the weights, all zero.
    pub fn new(device: &Device, transformer: Transformer, format: WeightFormat) -> Result<Self> {
        let weights = Store::lay_out(device.gpu(), &transformer.parameters, format)?;
        device.gpu().require_memory("the model", weights.bytes())?;
        weights.allocate(device.gpu())?;
        // With f16 weights, matrix units may also round the activations to f16. That is not
        // allowed for a model whose activations overflow f16, such as T5.
        let mut device = device.clone();
        device.traits.half |= format == WeightFormat::F16 && transformer.config.f16_safe;
        Ok(Self { device, transformer, weights })
    }

    /// A network with the random weights that training starts from.
    #[cfg(not(target_family = "wasm"))]
    pub fn untrained(device: &Device, config: ModelConfig, seed: u64) -> Result<Self> {
        let network = Self::new(device, Transformer::new(config), WeightFormat::F32)?;
        crate::gpu::block_on(network.initialise(seed))?;
        Ok(network)
    }

    /// Freezes the weights of all but a task head, and gives each projection a LoRA adapter of this
    /// rank.
    pub async fn add_lora(&mut self, rank: usize) -> Result<()> {
        let gpu = self.device.gpu();
        let lora = Lora::new(gpu, &self.transformer.parameters, rank, Transformer::is_in_head)?;
        lora.copy_from(gpu, &self.weights).await?;
        self.weights.lora = Some(lora.into());
        Ok(())
    }

    /// The parameters that training changes: LoRA's if it is used, or else all of them.
    pub fn trained(&self) -> (&Parameters, &Store) {
        match &self.weights.lora {
            Some(lora) => (&lora.parameters, &lora.store),
            None => (&self.transformer.parameters, &self.weights),
        }
    }

    /// Gives the trained parameters their random starting values. Under LoRA, a task head keeps its own.
    pub async fn initialise(&self, seed: u64) -> Result<()> {
        let (parameters, store) = self.trained();
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let is_kept =
            |parameter| self.weights.lora.as_ref().is_some_and(|it| it.is_copy(parameter));
        for (parameter, description) in parameters.iter().filter(|(each, _)| !is_kept(*each)) {
            let values = description.starting_values(&mut random);
            store.write(self.device.gpu(), parameter, &values).await?;
        }
        Ok(())
    }

    /// A parameter's values as they are saved, with any LoRA update merged in.
    pub async fn read(&self, parameter: Parameter) -> Result<Vec<f32>> {
        self.weights.read_merged(&self.device, parameter).await
    }
}

impl AsRef<Network> for Network {
    fn as_ref(&self) -> &Network {
        self
    }
}
