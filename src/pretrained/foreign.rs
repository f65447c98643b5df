//! Loads a folder that `transformers` saved.

use super::families::Family;
use super::foreign_weights::ForeignWeights;
use super::settings::Settings;
use super::{Checkpoint, GenerationConfig, Model, Network, Origin, Purpose};
use crate::error::Result;
use crate::gpu::block_on;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::TokenizerFiles;

pub(super) fn load(
    device: &Device,
    settings: Settings,
    format: WeightFormat,
    purpose: Purpose,
) -> Result<Model> {
    let origin = Origin {
        files: TokenizerFiles::find(&crate::files::ModelFiles::folder(settings.folder()))?,
        config: settings,
    };
    let (settings, folder) = (&origin.config, origin.config.folder());
    let family = Family::of(settings)?;
    let mut config: ModelConfig = (family.config)(settings)?;
    purpose.adapt(&mut config, &settings.path)?;
    let stated_start = config.start_token;
    let generation = match purpose {
        Purpose::Generating => GenerationConfig::read(settings, &mut config, family.end)?,
        Purpose::Embedding => GenerationConfig::default(),
    };
    config.validate().map_err(|error| settings.refuse(error))?;
    let tokenizers = origin.tokenizers()?;

    let file = ForeignWeights { checkpoint: Checkpoint::open(folder)?, family };
    if purpose == Purpose::Generating {
        // A config that says "tied" may come with an output projection of its own, which then counts.
        config.ties_output = config.ties_output && !file.has_own_output()?;
        config.output_bias = file.has("output.bias");
        let is_stated = config.start_token == stated_start;
        if family.starts_from_zero && is_stated && file.start_is_zero(&config)? {
            // Fine-tuning moves the row, as a row of the output projection, and must not move the start.
            config.start_token = None;
        }
    }
    let transformer = Transformer::new(config);
    let sources = transformer.parameters.iter().map(|(_, wanted)| file.source(wanted));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let network = Network::new(device, transformer, format)?;
    for ((parameter, _), source) in network.transformer.parameters.iter().zip(&sources) {
        block_on(
            network
                .weights
                .write_parts(device.gpu(), parameter, |elements| file.read(source, elements)),
        )?;
    }
    Ok(Model { origin: Some(origin), ..Model::new(network, tokenizers, generation) })
}
