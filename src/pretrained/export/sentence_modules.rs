//! The files that make an exported embedder a sentence-transformers model.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::model::{HeadConfig, HeadOutput};
use crate::pretrained::file_names::{
    CONFIG, MODULES, SENTENCE_BERT_CONFIGS, SENTENCE_TRANSFORMERS_CONFIG, WEIGHTS,
};
use crate::pretrained::saved_model::SavedModel;
use crate::pretrained::sentence_modules::{POOLINGS, TORCH_ACTIVATIONS};
use crate::pretrained::settings::to_pretty_json;
use crate::pretrained::weight_file::{LazyTensor, stage_tensors};

const POOLING_FOLDER: &str = "1_Pooling";
/// The name of the prompt that holds the prefix that a model was trained with.
const TRAINED_PROMPT: &str = "default";

fn dense_folder(index: usize) -> String {
    format!("{}_Dense", index + 2)
}

/// The files at the top of the folder.
pub(super) fn settings_files(
    model: &SavedModel,
    head: &HeadConfig,
) -> Vec<(&'static str, Vec<u8>)> {
    let mut modules = vec![(String::new(), "Transformer"), (POOLING_FOLDER.into(), "Pooling")];
    modules.extend((0..head.dense.len()).map(|index| (dense_folder(index), "Dense")));
    if head.output == (HeadOutput::Vectors { normalize: true }) {
        modules.push((format!("{}_Normalize", modules.len()), "Normalize"));
    }
    let entry = |(index, (path, class)): (usize, (String, &str))| {
        let class = format!("sentence_transformers.models.{class}");
        json!({"idx": index, "name": index.to_string(), "path": path, "type": class})
    };
    let modules = Vec::from_iter(modules.into_iter().enumerate().map(entry));

    let mut settings = model.sentence.clone().unwrap_or_default();
    if let Some(prefix) = &model.prompt.prefix {
        settings.prompts.insert(TRAINED_PROMPT.into(), prefix.clone());
        settings.default_prompt_name = Some(TRAINED_PROMPT.into());
    }
    let limits = settings.max_tokens.into_iter().chain(model.architecture.max_positions());
    let transformer = json!({"max_seq_length": limits.min(), "do_lower_case": settings.lowercases});
    let whole = json!({
        "model_type": "SentenceTransformer",
        "prompts": settings.prompts,
        "default_prompt_name": settings.default_prompt_name,
        "similarity_fn_name": "cosine",
        "truncate_dim": settings.truncate_dim,
    });
    vec![
        (MODULES, to_pretty_json(&modules)),
        (SENTENCE_BERT_CONFIGS[0], to_pretty_json(&transformer)),
        (SENTENCE_TRANSFORMERS_CONFIG, to_pretty_json(&whole)),
    ]
}

/// Writes the folders of the Pooling and Dense modules under temporary names. Returns each file with
/// its name within `out`.
pub(super) fn stage_module_folders(
    model: &SavedModel,
    head: &HeadConfig,
    out: &Path,
) -> Result<Vec<(String, StagedFile)>> {
    let stage_config = |name: &str, config: Value| {
        let folder = out.join(name);
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        let staged = StagedFile::with_bytes(&folder, CONFIG, to_pretty_json(&config))?;
        Ok::<_, Error>((format!("{name}/{CONFIG}"), staged))
    };
    let mut staged = vec![stage_config(POOLING_FOLDER, pooling_config(model, head))?];
    let mut inputs = head.poolings.len() * model.architecture.width;
    for (index, dense) in head.dense.iter().enumerate() {
        let folder = dense_folder(index);
        let activation = TORCH_ACTIVATIONS.iter().find(|(each, _)| *each == dense.activation);
        let config = json!({
            "in_features": inputs,
            "out_features": dense.width,
            "bias": dense.bias,
            "activation_function": activation.map(|(_, class)| class),
        });
        staged.push(stage_config(&folder, config)?);

        let bias = dense.bias.then(|| ("bias", vec![dense.width]));
        let tensors = [("weight", vec![dense.width, inputs])].into_iter().chain(bias);
        let tensors = tensors.map(|(kind, shape)| LazyTensor {
            name: format!("linear.{kind}"),
            shape,
            values: Box::new(move || model.weights.tensor(&format!("head.dense.{index}.{kind}"))),
        });
        let weights =
            stage_tensors(&out.join(&folder), WEIGHTS, Some(("format", "pt")), tensors.collect())?;
        staged.push((format!("{folder}/{WEIGHTS}"), weights));
        inputs = dense.width;
    }
    Ok(staged)
}

fn pooling_config(model: &SavedModel, head: &HeadConfig) -> Value {
    let skips_prompt = model.sentence.as_ref().is_some_and(|settings| settings.skips_prompt);
    let mut config = json!({
        "word_embedding_dimension": model.architecture.width,
        "include_prompt": !skips_prompt,
    });
    // Every release of sentence-transformers reads the old keys, but they fix the poolings' order.
    let in_old_order =
        POOLINGS.iter().map(|each| &each.0).filter(|each| head.poolings.contains(each));
    if in_old_order.eq(&head.poolings) {
        for (pooling, _, key) in POOLINGS {
            config[key] = head.poolings.contains(&pooling).into();
        }
    } else {
        let name = |pooling| POOLINGS.iter().find(|each| each.0 == pooling).map(|each| each.1);
        config["pooling_mode"] = head.poolings.iter().copied().filter_map(name).collect();
    }
    config
}
