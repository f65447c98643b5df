//! LoRA adapters that the PEFT library saved. One is merged into its base model's weights on loading.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use super::families::Family;
use super::file_names::{ADAPTER_CONFIG, ADAPTER_WEIGHT_FILES};
use super::settings::Settings;
use super::weight_file::WeightFile;
use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;
use crate::graph::LoraUpdate;
use crate::kernels::Device;

const REMEDY: &str = "merge it into its base model with PEFT's merge_and_unload(), and save that";
/// PEFT puts this before the name of every tensor.
const PREFIX: &str = "base_model.model.";
/// Settings that make an adapter more than plain LoRA.
const UNSUPPORTED: [&str; 5] =
    ["use_dora", "use_qalora", "alora_invocation_tokens", "layer_replication", "arrow_config"];
/// These initialisations change the base model's weights, and the adapter's files do not say how.
const BASE_CHANGING_INITS: [&str; 5] = ["pissa", "olora", "corda", "loftq", "lora_ga"];

/// Reads `adapter_config.json`, and refuses any kind of adapter but plain LoRA.
pub(super) fn read_config(files: &ModelFiles) -> Result<Settings> {
    let config = Settings::read(files, ADAPTER_CONFIG)?;
    let kind = config.or("peft_type", String::new())?;
    let init = config.json["init_lora_weights"].as_str().unwrap_or_default();
    let is_set = |key: &&str| !matches!(config.json[key], Value::Null | Value::Bool(false));
    let feature = if kind != "LORA" {
        format!("is of the type {kind:?}")
    } else if let Some(key) = UNSUPPORTED.into_iter().find(is_set) {
        format!("has {key}")
    } else if BASE_CHANGING_INITS.iter().any(|start| init.starts_with(start)) {
        format!("was initialised with {init}")
    } else {
        return Ok(config);
    };
    Err(config.unsupported(format!(
        "this PEFT adapter {feature}, and wgformer runs only plain LoRA; {REMEDY}"
    )))
}

pub(super) struct PeftAdapter {
    config: Settings,
    file: WeightFile,
    family: &'static Family,
    /// The file's name for each tensor that has not been applied, by its name in the bare base model.
    unused: BTreeMap<String, String>,
}

impl PeftAdapter {
    /// `None` if the model has no adapter.
    pub fn open(files: &ModelFiles, family: &'static Family) -> Result<Option<Self>> {
        if !files.contains(ADAPTER_CONFIG) {
            return Ok(None);
        }
        let config = read_config(files)?;
        let name = ADAPTER_WEIGHT_FILES.into_iter().find(|name| files.contains(name));
        let file = WeightFile::open(files, name.unwrap_or(ADAPTER_WEIGHT_FILES[0]))?;
        let bare = |name: &str| {
            let name = name.strip_prefix(PREFIX).unwrap_or(name);
            name.strip_prefix(family.prefix).unwrap_or(name).replace(".base_layer.", ".")
        };
        let unused = file.names().map(|name| (bare(name), name.to_owned())).collect();
        Ok(Some(Self { config, file, family, unused }))
    }

    /// Whether the adapter changes the base model's tensor of this name.
    pub fn changes(&self, tensor: &str) -> bool {
        self.names_for(tensor).iter().any(|name| self.unused.contains_key(name))
    }

    /// The names of a tensor's replacement, and of its LoRA factors A and B.
    fn names_for(&self, tensor: &str) -> [String; 3] {
        let tensor = tensor.strip_prefix(self.family.prefix).unwrap_or(tensor);
        let module = tensor.strip_suffix(".weight").unwrap_or(tensor);
        [tensor.into(), format!("{module}.lora_A.weight"), format!("{module}.lora_B.weight")]
    }

    /// Changes `values`, the base model's `tensor` as `[outputs, inputs]`, as the adapter says. A
    /// tensor that was trained whole, such as a bias, is replaced.
    pub async fn apply(
        &mut self,
        device: &Device,
        tensor: &str,
        values: &mut [f32],
        inputs: usize,
    ) -> Result<()> {
        let outputs = values.len() / inputs;
        let [whole, down, up] = self.names_for(tensor);
        // A transposed matrix is left unused, and so is refused later.
        if (inputs == 1 || !self.family.transposed)
            && let Some(name) = self.unused.remove(&whole)
        {
            let shape = if inputs == 1 { &[outputs][..] } else { &[outputs, inputs] };
            values.copy_from_slice(&self.read(&name, shape)?);
        }
        if self.unused.contains_key(&up)
            && let Some(down) = self.unused.remove(&down)
            && let Some(up) = self.unused.remove(&up)
        {
            let rank = self.file.shape(&down).and_then(<[_]>::first).map_or(1, |&rank| rank.max(1));
            let update = LoraUpdate {
                down: self.read(&down, &[rank, inputs])?,
                up: self.read(&up, &[outputs, rank])?,
                rank,
                scale: self.scale(down.trim_end_matches(".lora_A.weight"), rank)?,
            };
            update.add_to(device, values).await?;
        }
        Ok(())
    }

    fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let found = self.file.shape(name).unwrap_or_default();
        if found != shape {
            let problem = format!(
                "{name} has the shape {found:?} and not {shape:?}; the adapter was made for another base model"
            );
            return Err(Error::file(ErrorKind::Corrupt, self.file.path_of(name), problem));
        }
        self.file.read(name, 0..shape.iter().product())
    }

    /// α / r, or α / √r for rank-stabilised LoRA. `alpha_pattern` may give a module its own α.
    fn scale(&self, module: &str, rank: usize) -> Result<f32> {
        let module = module.strip_prefix(PREFIX).unwrap_or(module);
        let mut alpha: f32 = self.config.or("lora_alpha", 8.0)?;
        for (pattern, own) in self.config.or("alpha_pattern", BTreeMap::<String, f32>::new())? {
            let pattern = Regex::new(&format!(r"^(.*\.)?({pattern})$"));
            if pattern.map_err(|error| self.config.refuse(error))?.is_match(module) {
                alpha = own;
                break;
            }
        }
        let rank = rank as f32;
        Ok(alpha / if self.config.or("use_rslora", false)? { rank.sqrt() } else { rank })
    }

    /// Refuses the adapter if a tensor of it has not been applied, unless `is_left_out` says that it
    /// belongs to a part of the model that was not loaded.
    pub fn finish(self, is_left_out: impl Fn(&str) -> bool) -> Result<()> {
        let Some(name) = self.unused.values().find(|name| !is_left_out(name)) else {
            return Ok(());
        };
        let problem =
            format!("wgformer cannot apply this PEFT adapter's {name} to the base model; {REMEDY}");
        Err(Error::file(ErrorKind::Unsupported, self.file.path_of(name), problem))
    }
}
