//! The model families of `transformers`. Each is a way to fill in our one config, and a table of
//! what it calls our weights. Defaults are those of its config class.

mod bart;
mod bert;
mod gpt2;
mod names;
mod t5;

use super::settings::Settings;
use crate::error::Result;
use crate::graph::Activation;
use crate::model::ModelConfig;
use crate::text::TokenizerFamily;
pub(super) use bart::{MARIAN, PEGASUS};

pub(super) struct Family {
    pub model_type: &'static str,
    /// The class that `transformers` runs it with.
    pub class: &'static str,
    pub config: fn(&Settings) -> Result<ModelConfig>,
    pub tokenizer: TokenizerFamily,
    /// The token that ends an output, where no file names one.
    pub end: Option<u32>,
    /// What a checkpoint with a task's head puts before every name, and a bare one leaves out.
    pub prefix: &'static str,
    /// Our name and theirs, both without `.weight` or `.bias`. `@` stands for the stack and `#` for
    /// the layer's number. `{q,k,v}` are tensors to stack, and `|` parts other names for one.
    pub names: &'static [(&'static str, &'static str)],
    /// Whether its layers' matrices are `[inputs, outputs]`.
    pub transposed: bool,
    /// Whether its start token only stands in for a zero embedding, as CTranslate2 takes it to.
    pub starts_from_zero: bool,
    /// Whether an output projection of its own also leaves each stack an embedding of its own.
    pub unties_stacks: bool,
}

const ALL: &[Family] =
    &[MARIAN, PEGASUS, bart::BART, bart::M2M100, t5::T5, bert::BERT, bert::ALBERT, gpt2::GPT2];

impl Family {
    pub fn of(config: &Settings) -> Result<&'static Self> {
        let Some(model_type) = config.optional::<String>("model_type")? else {
            return Err(config.refuse("it has neither wgformer's format_version nor a model_type"));
        };
        ALL.iter().find(|family| family.model_type == model_type).ok_or_else(|| {
            let known = ALL.iter().map(|family| family.model_type).collect::<Vec<_>>().join(", ");
            config.refuse(format!(
                "the architecture `{model_type}` is unknown; wgformer runs {known}"
            ))
        })
    }
}

fn activation(config: &Settings, name: &str) -> Result<Activation> {
    Ok(match name {
        "relu" => Activation::Relu,
        "gelu" | "gelu_python" => Activation::Gelu,
        "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => {
            Activation::GeluTanh
        }
        "swish" | "silu" => Activation::Silu,
        _ => {
            return Err(
                config.refuse(format!("the activation `{name}` is not one that wgformer runs"))
            );
        }
    })
}

fn activation_at(config: &Settings, key: &str, default: &str) -> Result<Activation> {
    activation(config, &config.or(key, default.to_owned())?)
}
