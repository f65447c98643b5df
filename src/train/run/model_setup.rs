//! The model that a run starts with, and its recipe: a blank model with learned tokenizers, or a
//! base model to fine-tune.

use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::host::Storage;
use super::request::Request;
use super::seeds::Seeds;
use crate::error::{Result, note, require};
use crate::kernels::{Precision, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::{GenerationConfig, Model, Network, Prompt};
use crate::text::Tokenizers;
use crate::train::checkpoint::{BaseModel, RunState};
use crate::train::data::SplitCorpus;
use crate::train::events::Listener;
use crate::train::objective::Objective;
use crate::train::settings::{Preset, Recipe, TrainTask, cannot_resume};

/// The most added characters that a note lists.
const MAX_LISTED: usize = 60;

pub(super) struct InitialModel {
    pub recipe: Recipe,
    pub model: Model,
    pub base: Option<BaseModel>,
}

/// The weights are all zero. `resumed` is the checkpoint's state, with the recipe to resume with.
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
            require!(
                O::TASK == TrainTask::Translate,
                "this `task` fine-tunes a pretrained encoder; name one with `from`, such as \
                 sentence-transformers/all-MiniLM-L6-v2"
            );
            require!(options.lora.is_none(), "`lora` adapts a trained model; name one with `from`");
            require!(
                !options.extend_vocabulary,
                "`extend_vocabulary` extends a trained model; name one with `from`"
            );
            require!(
                options.load.revision.is_none(),
                "`revision` is a version of a trained model; name one with `from`"
            );
            let automatic = Preset::for_corpus(corpus.digest.pairs, device.traits.software);
            let recipe = Recipe::of(options.preset.unwrap_or(automatic)).with(options)?;
            let tokenizers = corpus.cached_tokenizers(&recipe, storage.data_cache(), listener)?;
            (recipe, tokenizers)
        }
    };
    recipe.model.vocab_size = tokenizers.source.vocab_size();
    recipe.model.validate()?;
    let network = Network::new(device, Transformer::new(recipe.model.clone()), WeightFormat::F32)?;
    let model = Model::new(network, tokenizers, GenerationConfig::default());
    Ok(InitialModel { recipe, model, base: None })
}

pub(super) async fn from_base<O: Objective>(
    Request { device, options, .. }: Request<'_>,
    resumed: Option<&RunState>,
    name: &Path,
    corpus: &SplitCorpus<'_>,
    storage: &impl Storage,
    listener: &mut Listener<'_>,
) -> Result<InitialModel> {
    let saved = resumed.and_then(|state| state.base.as_ref());
    let mut load = options.load.clone();
    if let Some(saved) = saved.filter(|saved| Path::new(&saved.name) == name) {
        load.revision = load.revision.or(saved.revision.clone());
    }
    let (mut model, name) = storage.load_base_model(device, name, &load, O::PURPOSE).await?;
    let config = &model.network.transformer.config;
    let hash = hash_weights(&model.network).await?;
    if let Some(saved) = saved.filter(|saved| saved.hash != hash) {
        let change = format!("the weights of {name} are not those that {} had", saved.name);
        return Err(cannot_resume(&change));
    }
    let mut recipe = match resumed {
        Some(state) => state.recipe.clone(),
        None => {
            let defaults = Recipe::for_fine_tuning(config.clone(), O::TASK, options.lora.is_some());
            let mut recipe = Recipe { prompt: model.prompt.clone(), ..defaults }.with(options)?;
            if O::TASK == TrainTask::Translate && recipe.prompt.prefix.is_none() {
                recipe.prompt.prefix = task_prefix(&model, &recipe.prompt, corpus);
            }
            recipe
        }
    };
    if options.precision == Some(Precision::Mixed) && recipe.precision == Precision::F32 {
        log::warn!("this model's activations overflow f16, so the precision is f32");
    }

    let added_characters = match saved {
        Some(saved) => saved.added_characters.clone(),
        None => characters_to_add(&model, &recipe, corpus, listener)?,
    };
    if !added_characters.is_empty() {
        let characters = Vec::from_iter(added_characters.chars());
        model = model.with_characters(&characters, Seeds::new(recipe.seed).new_tokens()).await?;
        let more = if characters.len() > MAX_LISTED { " and more" } else { "" };
        let listed = String::from_iter(characters.iter().take(MAX_LISTED));
        note!("added {} characters to the vocabulary: {listed:?}{more}", characters.len());
    }
    model = O::adapt_model(model, corpus.corpus, Seeds::new(recipe.seed).new_head()).await?;
    let config = &model.network.transformer.config;
    if resumed.is_some() && recipe.model != *config {
        return Err(cannot_resume(&format!("the config of {name} has changed")));
    }
    recipe.model = config.clone();
    let base = BaseModel { name, hash, revision: load.revision, added_characters };
    Ok(InitialModel { recipe, model, base: Some(base) })
}

/// The prefix that T5 takes for the run's languages, as in inference. Without it, the run would start
/// from a far worse model. Sources that have their own prefixes get no second one.
fn task_prefix(model: &Model, prompt: &Prompt, corpus: &SplitCorpus) -> Option<String> {
    let prefixes = model.task_prefixes();
    if prefixes.is_empty() || prefixes.iter().any(|each| corpus.has_source_with_prefix(each.trim()))
    {
        return None;
    }
    let target = prompt.target_lang.as_deref();
    let prefix =
        target.and_then(|target| model.translation_prefix(prompt.source_lang.as_deref(), target));
    match &prefix {
        Some(prefix) => note!("`target_lang` means the prefix {prefix:?} for this model"),
        None => note!(
            "no prefix is set, so the model learns this as a new task; to build on one that it \
             knows, set `prefix` to one of {prefixes:?}"
        ),
    }
    prefix
}

fn characters_to_add(
    model: &Model,
    recipe: &Recipe,
    corpus: &SplitCorpus,
    listener: &mut Listener,
) -> Result<String> {
    if !recipe.extend_vocabulary {
        return Ok(String::new());
    }
    let prefix = recipe.prompt.prefix.as_deref().unwrap_or("");
    let has_labels = recipe.task == TrainTask::Classify;
    let characters = corpus.unknown_characters(&model.tokenizers, prefix, has_labels, listener)?;
    if characters.is_empty() {
        note!("the vocabulary can already spell the whole corpus, so nothing is added to it");
    }
    Ok(characters)
}

/// Warns of text that the model cannot spell. Targets that are mostly unknown would only teach it
/// to write its unknown token, so a new run refuses them, unless the caller chose `vocab_size`.
pub(super) fn check_unknown_text(
    InitialModel { recipe, model, .. }: &InitialModel,
    corpus: &SplitCorpus,
    is_resumed: bool,
) -> Result<()> {
    let remedy = match (recipe.fine_tunes(), recipe.extend_vocabulary) {
        (true, false) => "set `extend_vocabulary`, or start from a model that knows this language",
        (true, true) => "start from a model that knows this language",
        (false, _) => "raise `vocab_size`, or use the bpe tokenizer",
    };
    let prefix = recipe.prompt.prefix.as_deref().unwrap_or("");
    let [sources, targets] = corpus.unknown_text(&model.tokenizers, prefix);
    if let Some(problem) = sources.describe("sources") {
        log::warn!("{problem}, so the model cannot read that text; {remedy}");
    }
    match (recipe.task, targets.describe("targets")) {
        (TrainTask::Translate, Some(problem)) => {
            let problem =
                format!("{problem}, so the model would learn to write <unk> there; {remedy}");
            require!(!targets.is_most() || is_resumed || recipe.vocab_limit.is_some(), "{problem}");
            log::warn!("{problem}");
        }
        (TrainTask::Embed, Some(problem)) => {
            log::warn!("{problem}, so the model cannot read that text; {remedy}");
        }
        _ => {}
    }
    Ok(())
}

async fn hash_weights(network: &Network) -> Result<String> {
    let mut hash = Xxh3::new();
    for (parameter, _) in network.transformer.parameters.iter() {
        let values = network.weights.read(network.device.gpu(), parameter).await?;
        hash.update(bytemuck::cast_slice(&values));
    }
    Ok(format!("{:032x}", hash.digest128()))
}
