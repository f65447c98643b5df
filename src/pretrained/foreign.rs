//! Loads a folder that `transformers` saved.

use std::path::Path;

use super::families::Family;
use super::foreign_weights::ForeignWeights;
use super::settings::Settings;
use super::{Checkpoint, Generation, Model, Network, Purpose};
use crate::error::Result;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::Tokenizers;

pub(super) fn load(
    device: &Device,
    folder: &Path,
    settings: &Settings,
    format: WeightFormat,
    purpose: Purpose,
) -> Result<Model> {
    let family = Family::of(settings)?;
    let mut config: ModelConfig = (family.config)(settings)?;
    purpose.adapt(&mut config, &settings.path)?;
    let generation = match purpose {
        Purpose::Generating => Generation::read(folder, settings, &mut config, family.end)?,
        Purpose::Embedding => Generation::default(),
    };
    config.validate().map_err(|error| settings.refuse(error))?;
    let tokenizers = Tokenizers::from_pretrained(folder, family.tokenizer)?;

    let file = ForeignWeights { checkpoint: Checkpoint::open(folder)?, family };
    if purpose == Purpose::Generating {
        // A config that says "tied" may come with an output projection of its own, which then counts.
        config.design.ties_output = config.design.ties_output && !file.has_own_output()?;
        config.design.output_bias = file.has("output.bias");
    }
    let transformer = Transformer::new(config);
    let sources = transformer.parameters.iter().map(|(_, wanted)| file.source(wanted));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let network = Network::new(device, transformer, format)?;
    for ((parameter, _), source) in network.transformer.parameters.iter().zip(&sources) {
        network
            .weights
            .write_parts(device.gpu(), parameter, |elements| file.read(source, elements))?;
    }
    Ok(Model { network, tokenizers, generation })
}
