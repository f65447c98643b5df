//! The modules of a sentence-transformers folder: where its Transformer is, and the Pooling, Dense
//! and Normalize modules that become our head.

use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::Value;

use super::file_names::{CONFIG, MODULES, SENTENCE_TRANSFORMERS_CONFIG};
use super::options::Purpose;
use super::settings::Settings;
use super::weight_file::WeightFile;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::graph::{Activation, Pooling};
use crate::model::{DenseConfig, HeadConfig, HeadOutput};

/// Each pooling, with its name in new folders and its key in old ones. Old folders concatenate
/// several poolings in this order.
pub(super) const POOLINGS: [(Pooling, &str, &str); 6] = [
    (Pooling::Cls, "cls", "pooling_mode_cls_token"),
    (Pooling::Max, "max", "pooling_mode_max_tokens"),
    (Pooling::Mean, "mean", "pooling_mode_mean_tokens"),
    (Pooling::MeanSqrt, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    (Pooling::WeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"),
    (Pooling::Last, "lasttoken", "pooling_mode_lasttoken"),
];

/// Each activation, and the PyTorch class that sentence-transformers names for it.
pub(super) const TORCH_ACTIVATIONS: [(Activation, &str); 6] = [
    (Activation::None, "torch.nn.modules.linear.Identity"),
    (Activation::Tanh, "torch.nn.modules.activation.Tanh"),
    (Activation::Sigmoid, "torch.nn.modules.activation.Sigmoid"),
    (Activation::Relu, "torch.nn.modules.activation.ReLU"),
    (Activation::Gelu, "torch.nn.modules.activation.GELU"),
    (Activation::Silu, "torch.nn.modules.activation.SiLU"),
];

/// One entry of `modules.json`.
#[derive(Deserialize)]
pub(super) struct Module {
    pub path: String,
    #[serde(rename = "type")]
    class: String,
}

/// `path` is a module's, from the file `list`.
pub(super) fn require_inside_model(list: &Settings, path: &str) -> Result<()> {
    if Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(());
    }
    Err(list.refuse(format!("{path:?} is outside the model's folder")))
}

pub(super) struct SentenceModules {
    /// The folder with the Transformer's config, tokenizer and weights.
    pub transformer: ModelFiles,
    /// Its path within the model, which is empty unless it is a subfolder.
    pub transformer_path: String,
    /// Present if there is a Pooling module.
    pub head: Option<HeadConfig>,
    /// Whether pooling leaves out the prompt's tokens.
    pub skips_prompt: bool,
    /// The folder of each Dense module.
    pub dense_paths: Vec<String>,
    root: ModelFiles,
}

impl SentenceModules {
    /// A model with no `modules.json`, or one that is loaded to generate, is a Transformer alone.
    pub fn read(files: &ModelFiles, purpose: Purpose) -> Result<Self> {
        let mut modules = Self {
            transformer: files.clone(),
            transformer_path: String::new(),
            head: None,
            skips_prompt: false,
            dense_paths: Vec::new(),
            root: files.clone(),
        };
        if !purpose.pools() {
            return Ok(modules);
        }
        if let Some(file) = Settings::read_if_present(files, SENTENCE_TRANSFORMERS_CONFIG)? {
            check_model_type(&file, purpose)?;
        }
        if let Some(list) = Settings::read_if_present(files, MODULES)? {
            for (index, module) in list.whole::<Vec<_>>()?.into_iter().enumerate() {
                modules.add(&list, index, module)?;
            }
            let problem = match (purpose, &modules.head) {
                (Purpose::Embedding, None) => "it has no Pooling module, so it gives no embeddings",
                (Purpose::Classifying, Some(_)) => {
                    "its modules make embeddings, so it cannot classify or rerank"
                }
                (Purpose::TrainingClassifier, Some(_)) => {
                    // The classifier's head takes the place of the other modules.
                    return Ok(Self { head: None, dense_paths: Vec::new(), ..modules });
                }
                _ => return Ok(modules),
            };
            return Err(list.unsupported(problem));
        }
        Ok(modules)
    }

    fn add(&mut self, list: &Settings, index: usize, module: Module) -> Result<()> {
        let Module { path, class } = module;
        require_inside_model(list, &path)?;
        let folder = self.root.subfolder(&path);
        // A class of the same name from another package may compute anything.
        let name = class.rsplit('.').next().filter(|_| class.starts_with("sentence_transformers."));
        let is_normalized = |head: &HeadConfig| head.output != HeadOutput::default();
        match (name, &mut self.head) {
            (Some("Transformer"), _) if index == 0 => {
                self.transformer = folder;
                self.transformer_path = path;
            }
            (Some("Pooling"), None) => {
                let file = Settings::read(&folder, CONFIG)?;
                self.skips_prompt = !file.or("include_prompt", true)?;
                let poolings = read_poolings(&file)?;
                self.head = Some(HeadConfig { poolings, ..HeadConfig::default() });
            }
            (Some("Dense"), Some(head)) if !is_normalized(head) => {
                head.dense.push(read_dense(&Settings::read(&folder, CONFIG)?)?);
                self.dense_paths.push(path);
            }
            (Some("Normalize"), Some(head)) => {
                // In an old folder its path may be empty, and the config there is the Transformer's.
                if let Some(file) = Settings::read_if_present(&folder, CONFIG)? {
                    require_sentence_input(&file)?;
                }
                head.output = HeadOutput::Vectors { normalize: true };
            }
            // It does nothing outside training.
            (Some("Dropout"), Some(_)) => {}
            (Some("Transformer" | "Pooling" | "Dense" | "Normalize"), _) => {
                return Err(list.unsupported(format!(
                    "{class} is module {index}, and wgformer runs only this order: Transformer, \
                     Pooling, any Dense modules, Normalize"
                )));
            }
            _ => return Err(list.unsupported(format!("wgformer does not run the module {class}"))),
        }
        Ok(())
    }

    /// The paths of the folders that hold weights.
    #[cfg(all(feature = "hub", not(target_family = "wasm")))]
    pub fn weight_folders(&self) -> impl Iterator<Item = &str> {
        [&self.transformer_path].into_iter().chain(&self.dense_paths).map(String::as_str)
    }

    /// The values of each parameter of the Dense modules, in order, for a model of this `width`.
    pub fn read_dense_weights(&self, width: usize) -> Result<Vec<Vec<f32>>> {
        let Some(head) = &self.head else { return Ok(Vec::new()) };
        let mut inputs = head.poolings.len() * width;
        let mut tensors = Vec::new();
        for (dense, path) in head.dense.iter().zip(&self.dense_paths) {
            let file = WeightFile::find(&self.root.subfolder(path))?;
            let bias = dense.bias.then(|| ("linear.bias", vec![dense.width]));
            for (name, shape) in
                [("linear.weight", vec![dense.width, inputs])].into_iter().chain(bias)
            {
                if let Some(found) = file.shape(name).filter(|found| *found != shape) {
                    let problem = format!("{name} has the shape {found:?} and not {shape:?}");
                    return Err(file.mismatch(name, &problem));
                }
                tensors.push(file.tensor(name)?);
            }
            inputs = dense.width;
        }
        Ok(tensors)
    }
}

fn check_model_type(file: &Settings, purpose: Purpose) -> Result<()> {
    match (file.json["model_type"].as_str(), purpose) {
        (Some("CrossEncoder"), Purpose::Classifying | Purpose::TrainingClassifier) => Ok(()),
        (Some("CrossEncoder"), _) => Err(file.unsupported(
            "this is a reranker (CrossEncoder), which scores pairs and has no embeddings; rerank \
             with it",
        )),
        _ => file.only("model_type", "SentenceTransformer"),
    }
}

fn read_poolings(file: &Settings) -> Result<Vec<Pooling>> {
    let named = |mode: &Value| match POOLINGS.iter().find(|(_, name, _)| mode == name) {
        Some((pooling, ..)) => Ok(*pooling),
        None => Err(file.unsupported(format!("wgformer does not run the pooling {mode}"))),
    };
    match &file.json["pooling_mode"] {
        Value::Null => {
            let chosen = POOLINGS.iter().filter(|(.., key)| file.json[key] == true);
            let poolings: Vec<_> = chosen.map(|(pooling, ..)| *pooling).collect();
            Ok(if poolings.is_empty() { vec![Pooling::Mean] } else { poolings })
        }
        Value::Array(modes) => modes.iter().map(named).collect(),
        mode => Ok(vec![named(mode)?]),
    }
}

fn read_dense(file: &Settings) -> Result<DenseConfig> {
    require_sentence_input(file)?;
    file.only("use_residual", false)?;
    let width = file.optional("out_features")?;
    let class = file.or("activation_function", "torch.nn.Tanh".to_owned())?;
    Ok(DenseConfig {
        width: width.ok_or_else(|| file.refuse("it has no out_features"))?,
        bias: file.or("bias", true)?,
        activation: torch_activation(file, &class)?,
    })
}

/// A module may also be set to work on each token's vector.
fn require_sentence_input(file: &Settings) -> Result<()> {
    file.only("module_input_name", "sentence_embedding")?;
    file.only("module_output_name", "sentence_embedding")
}

/// Takes a class by its full name, or by its alias such as `torch.nn.Tanh`.
pub(super) fn torch_activation(file: &Settings, class: &str) -> Result<Activation> {
    let is_named = |known: &str| known.rsplit('.').next() == class.rsplit('.').next();
    match TORCH_ACTIVATIONS.iter().find(|(_, known)| is_named(known)) {
        Some((activation, _)) if class.starts_with("torch.nn.") => Ok(*activation),
        _ => Err(file.unsupported(format!("the activation {class} is not one that wgformer runs"))),
    }
}
