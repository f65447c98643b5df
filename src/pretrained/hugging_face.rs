//! Loads a model that Hugging Face's `transformers` saved.

use super::families::{CLASSIFIER_ENDING, Family};
use super::generation::GenerationConfig;
use super::hugging_face_weights::HuggingFaceWeights;
use super::model::Model;
use super::network::Network;
use super::options::Purpose;
use super::origin::Origin;
use super::peft::PeftAdapter;
use super::prompt::Prompt;
use super::sentence_modules::SentenceModules;
use super::settings::Settings;
use super::weight_file::WeightFile;
use crate::error::{Result, note};
use crate::files::ModelFiles;
use crate::graph::Role;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::TokenizerFiles;

/// The endings of the classes whose task head wgformer does not run, and what such a model is.
const TASK_HEADS: [(&str, &str); 4] = [
    ("ForTokenClassification", "a token classifier"),
    ("ForQuestionAnswering", "an extractive question-answering model"),
    ("ForMultipleChoice", "a multiple-choice model"),
    ("ColBERT", "a late-interaction retriever"),
];

const ENCODER_ENDING: &str = "EncoderModel";

pub(super) async fn load(
    device: &Device,
    files: &ModelFiles,
    config: Settings,
    format: WeightFormat,
    purpose: Purpose,
    modules: &SentenceModules,
) -> Result<Model> {
    let origin = read_origin(config, purpose, modules)?;
    let config = &origin.config;
    let family = Family::of(config)?;
    let mut architecture = read_architecture(config, purpose)?;
    purpose.select_parts(&mut architecture, config, modules.head.as_ref())?;
    let config_start_token = architecture.start_token;
    let mut generation = GenerationConfig::default();
    if !purpose.pools() {
        generation = GenerationConfig::read(files, config, &mut architecture, family.end)?;
    }
    architecture.validate().map_err(|error| config.refuse(error))?;
    let tokenizers = origin.tokenizers()?;
    if tokenizers.starts_from_language() {
        // A model's default target language is always kept as its forced first token.
        generation.forced_bos_token =
            architecture.start_token.filter(|&id| tokenizers.is_language(id));
    }

    let weights = HuggingFaceWeights { file: WeightFile::find(files)?, family };
    if !purpose.pools() {
        configure_output(&mut architecture, &weights, config_start_token)?;
    }
    // A new classifier starts from the pretrained pooler, where there is one.
    if purpose == Purpose::TrainingClassifier && weights.has("head.dense.0.weight") {
        let pooler = family.pooler(config, architecture.width)?;
        architecture.head.get_or_insert(pooler);
    }
    let transformer = Transformer::new(architecture);
    // sentence-transformers' Dense modules are the last parameters, and have files of their own.
    let dense = modules.read_dense_weights(transformer.config.width)?;
    let in_main_file = transformer.parameters.iter().count() - dense.len();
    let parameters = transformer.parameters.iter().take(in_main_file);
    let sources = parameters.map(|(_, wanted)| weights.source(wanted));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    warn_of_ignored_parts(files, config, &weights.unused_layer_tensors(&sources, purpose));
    let prompt = read_prompt(config)?;
    let mut adapter = PeftAdapter::open(files, family)?;

    let network = Network::new(device, transformer, format)?;
    for ((parameter, wanted), source) in network.transformer.parameters.iter().zip(&sources) {
        // An adapter of one stack's embedding would untie it from the others, so it is refused.
        if let Some(adapter) = adapter.as_mut().filter(|_| wanted.role != Role::Embedding)
            && let Some(values) = weights.read_adapted(source, adapter, device).await?
        {
            network.weights.write(device.gpu(), parameter, &values).await?;
            continue;
        }
        let read = |elements| weights.read(source, elements);
        network.weights.write_parts(device.gpu(), parameter, read).await?;
    }
    if let Some(adapter) = adapter {
        let is_after_encoder = |name: &str| name.contains("decoder.") || name.contains("pooler.");
        adapter.finish(|name| purpose == Purpose::Embedding && is_after_encoder(name))?;
    }
    let parameters = network.transformer.parameters.iter().skip(in_main_file);
    for ((parameter, _), values) in parameters.zip(&dense) {
        network.weights.write(device.gpu(), parameter, values).await?;
    }
    Ok(Model { network, tokenizers, generation, prompt, origin: Some(origin), sentence: None })
}

/// The model that `config.json` describes, with its classification head if that is to be run.
pub(super) fn read_architecture(config: &Settings, purpose: Purpose) -> Result<ModelConfig> {
    let family = Family::of(config)?;
    let mut architecture = (family.config)(config)?;
    // The refusal of a classifier for generating then says what it is for.
    let keeps_own_head = matches!(purpose, Purpose::Generating | Purpose::TrainingClassifier);
    if purpose == Purpose::Classifying || keeps_own_head && is_classifier(config)? {
        architecture.head = Some(family.read_classifier_head(config, architecture.width)?);
    } else if purpose == Purpose::TrainingClassifier {
        family.pooler(config, architecture.width)?;
    }
    Ok(architecture)
}

fn has_class_ending(config: &Settings, ending: &str) -> Result<bool> {
    let classes = config.or("architectures", Vec::<String>::new())?;
    Ok(classes.iter().any(|class| class.ends_with(ending)))
}

pub(super) fn is_classifier(config: &Settings) -> Result<bool> {
    has_class_ending(config, CLASSIFIER_ENDING)
}

/// Whether only the encoder of an encoder-decoder was saved.
pub(super) fn is_encoder_alone(config: &Settings) -> Result<bool> {
    has_class_ending(config, ENCODER_ENDING)
}

/// Reads the tokenizer's files, unless the model was made for a task that wgformer does not run.
pub(super) fn read_origin(
    config: Settings,
    purpose: Purpose,
    modules: &SentenceModules,
) -> Result<Origin> {
    Family::of(&config)?;
    // Fine-tuning replaces the task. So does sentence-transformers, which keeps the old class name.
    let ignores_head = matches!(purpose, Purpose::Training | Purpose::TrainingClassifier)
        || modules.head.is_some();
    for class in config.or("architectures", Vec::<String>::new())? {
        if let Some((_, what)) = TASK_HEADS.iter().find(|(ending, _)| class.ends_with(ending))
            && !ignores_head
        {
            return Err(config.unsupported(format!(
                "this is {what} ({class}), and wgformer does not run its head; without it the \
                 results would mean nothing"
            )));
        }
        if class.ends_with(CLASSIFIER_ENDING) && purpose != Purpose::Classifying && !ignores_head {
            return Err(config.unsupported(format!(
                "this is a classifier or a reranker ({class}), and without its head the results \
                 would mean nothing; classify or rerank with it"
            )));
        }
        if class.ends_with(ENCODER_ENDING) && purpose != Purpose::Embedding {
            let problem = format!("this model ({class}) has no decoder, so it can only embed");
            return Err(config.unsupported(problem));
        }
    }
    Ok(Origin { files: TokenizerFiles::find(&modules.transformer)?, config })
}

/// Sets the choices that only the weights show.
fn configure_output(
    architecture: &mut ModelConfig,
    weights: &HuggingFaceWeights,
    config_start_token: Option<u32>,
) -> Result<()> {
    // A separate output projection in the weights counts, even if the config says that it is tied.
    architecture.ties_output = architecture.ties_output && !weights.has_own_output(architecture)?;
    architecture.output_bias = weights.has("output.bias");
    if weights.family.starts_from_zero
        && architecture.start_token == config_start_token
        && weights.start_is_zero(architecture)?
    {
        // The start token's embedding is also a row of the output projection, which fine-tuning
        // changes. The decoder's first input must stay zero.
        architecture.start_token = None;
    }
    Ok(())
}

/// `export` stores a model's prefix in its config. Some BART configs have a lone space there, which
/// `transformers` does not use.
fn read_prompt(config: &Settings) -> Result<Prompt> {
    let prefix = config.optional::<String>("prefix")?.filter(|prefix| !prefix.trim().is_empty());
    if let Some(prefix) = &prefix {
        note!("config.json puts {prefix:?} before each input, unless `prefix` gives another");
    }
    Ok(Prompt { prefix, ..Prompt::default() })
}

fn warn_of_ignored_parts(files: &ModelFiles, config: &Settings, unused_tensors: &[&str]) {
    let model = files.location().display();
    if let [first, ..] = unused_tensors {
        log::warn!(
            "{model}: {} tensors of its layers are ignored, such as {first}; config.json may not \
             describe these weights",
            unused_tensors.len()
        );
    }
    let mut custom_classes = config.json["auto_map"].as_object().into_iter().flatten();
    if custom_classes.any(|(class, _)| class.starts_with("AutoModel")) {
        log::warn!(
            "{model}: it has Python code of its own (auto_map), which is not run; it runs as a \
             standard {} model",
            config.json["model_type"]
        );
    }
}
