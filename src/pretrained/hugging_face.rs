//! Loads a model that Hugging Face's `transformers` saved.

use super::families::Family;
use super::file_names::MODULES;
use super::generation::GenerationConfig;
use super::hugging_face_weights::HuggingFaceWeights;
use super::model::Model;
use super::network::Network;
use super::options::Purpose;
use super::origin::Origin;
use super::prompt::Prompt;
use super::settings::Settings;
use super::weight_file::WeightFile;
use crate::error::{Result, note};
use crate::files::ModelFiles;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::TokenizerFiles;

/// The endings of the classes that have a task head, and what such a model is.
const TASK_HEADS: [(&str, &str); 5] = [
    ("ForSequenceClassification", "a classifier or a reranker"),
    ("ForTokenClassification", "a token classifier"),
    ("ForQuestionAnswering", "an extractive question-answering model"),
    ("ForMultipleChoice", "a multiple-choice model"),
    ("ColBERT", "a late-interaction retriever"),
];

pub(super) async fn load(
    device: &Device,
    files: &ModelFiles,
    config: Settings,
    format: WeightFormat,
    purpose: Purpose,
) -> Result<Model> {
    let origin = read_origin(files, config, purpose)?;
    let config = &origin.config;
    let family = Family::of(config)?;
    let mut architecture = (family.config)(config)?;
    purpose.select_stacks(&mut architecture, config)?;
    let config_start_token = architecture.start_token;
    let generation = match purpose {
        Purpose::Embedding => GenerationConfig::default(),
        _ => GenerationConfig::read(files, config, &mut architecture, family.end)?,
    };
    architecture.validate().map_err(|error| config.refuse(error))?;
    let tokenizers = origin.tokenizers()?;

    let weights = HuggingFaceWeights { file: WeightFile::find(files)?, family };
    if purpose != Purpose::Embedding {
        configure_output(&mut architecture, &weights, config_start_token)?;
    }
    let transformer = Transformer::new(architecture);
    let sources = transformer.parameters.iter().map(|(_, wanted)| weights.source(wanted));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    warn_of_ignored_parts(files, config, &weights.unused_layer_tensors(&sources, purpose));
    let prompt = read_prompt(config)?;

    let network = Network::new(device, transformer, format)?;
    for ((parameter, _), source) in network.transformer.parameters.iter().zip(&sources) {
        let read = |elements| weights.read(source, elements);
        network.weights.write_parts(device.gpu(), parameter, read).await?;
    }
    Ok(Model { network, tokenizers, generation, prompt, origin: Some(origin) })
}

/// Reads the tokenizer's files, unless the model was made for a task that wgformer does not run.
pub(super) fn read_origin(
    files: &ModelFiles,
    config: Settings,
    purpose: Purpose,
) -> Result<Origin> {
    Family::of(&config)?;
    // Fine-tuning replaces the task. So does sentence-transformers, which keeps the old class name.
    let ignores_head =
        purpose == Purpose::Training || (purpose == Purpose::Embedding && files.contains(MODULES));
    for class in config.or("architectures", Vec::<String>::new())? {
        if let Some((_, what)) = TASK_HEADS.iter().find(|(ending, _)| class.ends_with(ending))
            && !ignores_head
        {
            return Err(config.unsupported(format!(
                "this is {what} ({class}), and wgformer does not run its head; without it the \
                 results would mean nothing"
            )));
        }
        if class.ends_with("EncoderModel") && purpose != Purpose::Embedding {
            let problem = format!("this model ({class}) has no decoder, so it can only embed");
            return Err(config.unsupported(problem));
        }
    }
    Ok(Origin { files: TokenizerFiles::find(files)?, config })
}

/// Sets the choices that only the weights show.
fn configure_output(
    architecture: &mut ModelConfig,
    weights: &HuggingFaceWeights,
    config_start_token: Option<u32>,
) -> Result<()> {
    // A separate output projection in the weights counts, even if the config says that it is tied.
    architecture.ties_output = architecture.ties_output && !weights.has_own_output()?;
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
    if files.contains("adapter_config.json") {
        log::warn!("{model}: the PEFT adapter beside its weights is ignored; merge it to use it");
    }
}
