//! What wgformer needs to know about one model family.

use crate::error::Result;
use crate::graph::Activation;
use crate::model::ModelConfig;
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(crate) struct Family {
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
    /// the layer's number. `{q,k,v}` are tensors to stack, and `|` separates alternative names.
    /// A tensor called `zeros` is all zeros, and is in no file.
    pub names: &'static [(&'static str, &'static str)],
    /// Whether its layers' matrices are `[inputs, outputs]`.
    pub transposed: bool,
    /// Whether the decoder starts from a zero embedding, as CTranslate2 assumes.
    pub starts_from_zero: bool,
    /// Whether untying the LM head also unties the encoder's and the decoder's token embeddings.
    pub unties_stacks: bool,
}

pub(super) fn activation(config: &Settings, name: &str) -> Result<Activation> {
    Ok(match name {
        "relu" => Activation::Relu,
        "gelu" | "gelu_python" => Activation::Gelu,
        "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => {
            Activation::GeluTanh
        }
        "swish" | "silu" => Activation::Silu,
        _ => {
            return Err(config
                .unsupported(format!("the activation {name:?} is not one that wgformer runs")));
        }
    })
}

pub(super) fn activation_at(config: &Settings, key: &str, default: &str) -> Result<Activation> {
    activation(config, &config.or(key, default.to_owned())?)
}
