//! The model that a run starts with, and its recipe: a blank model with learned tokenizers, or a
//! base model to fine-tune.

use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::host::Storage;
use super::request::Request;
use crate::error::{Result, require};
use crate::kernels::{Precision, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::{GenerationConfig, Model, Network};
use crate::text::Tokenizers;
use crate::train::checkpoint::{BaseModel, RunState};
use crate::train::data::SplitCorpus;
use crate::train::events::Listener;
use crate::train::objective::Objective;
use crate::train::settings::{Preset, Recipe, cannot_resume};

pub(super) struct InitialModel {
    pub recipe: Recipe,
    pub model: Model,
    pub base: Option<BaseModel>,
}

/// The weights are all zero. `resumed` is the checkpoint's state, with the recipe to go on with.
pub(super) fn from_scratch<O: Objective>(
    Request { device, options, .. }: Request,
    resumed: Option<&RunState>,
    corpus: &SplitCorpus,
    storage: &impl Storage,
    listener: &mut Listener,
) -> Result<InitialModel> {
    let (mut recipe, tokenizers) = match resumed {
        Some(state) => (state.recipe.clone(), Tokenizers::from_texts(&state.tokenizers)?),
        None => {
            require!(options.lora.is_none(), "`lora` adapts a trained model; name one with `from`");
            let automatic = Preset::for_corpus(corpus.digest.pairs, device.traits.software);
            let recipe = Recipe::of(options.preset.unwrap_or(automatic)).with(options)?;
            let tokenizers = corpus.cached_tokenizers(&recipe, storage.data_cache(), listener)?;
            (recipe, tokenizers)
        }
    };
    recipe.model.vocab_size = tokenizers.source.vocab_size();
    recipe.model.validate()?;
    O::check_model(&recipe.model)?;
    let network = Network::new(device, Transformer::new(recipe.model.clone()), WeightFormat::F32)?;
    let model = Model::new(network, tokenizers, GenerationConfig::default());
    Ok(InitialModel { recipe, model, base: None })
}

pub(super) async fn from_base<O: Objective>(
    Request { device, options, .. }: Request<'_>,
    resumed: Option<&RunState>,
    name: &Path,
    storage: &impl Storage,
) -> Result<InitialModel> {
    let (model, name) = storage.load_base_model(device, name, &options.load, O::PURPOSE).await?;
    let config = &model.network.transformer.config;
    O::check_model(config)?;
    let base = BaseModel { name, hash: hash_weights(&model.network).await? };
    let recipe = match resumed {
        Some(state) => {
            if let Some(saved) = state.base.as_ref().filter(|saved| saved.hash != base.hash) {
                return Err(cannot_resume(&format!(
                    "the weights of {} are not those that {} had",
                    base.name, saved.name
                )));
            }
            if state.recipe.model != *config {
                return Err(cannot_resume(&format!("the config of {} has changed", base.name)));
            }
            state.recipe.clone()
        }
        None => {
            let defaults = Recipe::for_fine_tuning(config.clone(), options.lora.is_some());
            Recipe { prompt: model.prompt.clone(), ..defaults }.with(options)?
        }
    };
    if options.precision == Some(Precision::Mixed) && recipe.precision == Precision::F32 {
        log::warn!("this model's activations overflow f16, so the precision is f32");
    }
    Ok(InitialModel { recipe, model, base: Some(base) })
}

async fn hash_weights(network: &Network) -> Result<String> {
    let mut hash = Xxh3::new();
    for (parameter, _) in network.transformer.parameters.iter() {
        let values = network.weights.read(network.device.gpu(), parameter).await?;
        hash.update(bytemuck::cast_slice(&values));
    }
    Ok(format!("{:032x}", hash.digest128()))
}
