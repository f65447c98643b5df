//! Recognises folders that hold a model in a form that wgformer does not load, to say so by name.

use std::path::Path;

use super::file_names::{ADAPTER_CONFIG, CONFIG, MODULES, WEIGHT_FILES};
use crate::error::{Error, ErrorKind, Result};

/// A file's name, or `*` and its ending, and what a folder with such a file holds.
const CONVERTED_FORMATS: [(&str, &str); 9] = [
    ("openvino_model.bin", "an OpenVINO model"),
    ("model.bin", "a CTranslate2 model"),
    ("*.gguf", "a GGUF model"),
    ("*.onnx", "an ONNX model"),
    ("onnx", "an ONNX model"),
    ("*.h5", "TensorFlow weights"),
    ("*.msgpack", "Flax weights"),
    ("*.npz", "Marian NMT's or MLX's own weights"),
    ("*.pt", "a checkpoint of fairseq, OpenNMT or another PyTorch program"),
];

/// Whether these files are a PEFT adapter without its base model.
#[cfg(not(target_family = "wasm"))]
pub(super) fn is_lone_adapter(has: impl Fn(&str) -> bool) -> bool {
    has(ADAPTER_CONFIG) && !WEIGHT_FILES.into_iter().any(has)
}

/// `names` are the files and folders of a model. If they include a config and weights, or nothing
/// that is recognised, there is no error.
pub(super) fn refuse(model: &Path, names: &[String]) -> Result<()> {
    let has = |pattern: &str| match pattern.strip_prefix('*') {
        Some(ending) => names.iter().any(|name| name.ends_with(ending)),
        None => names.iter().any(|name| name == pattern),
    };
    let has_weights = WEIGHT_FILES.into_iter().any(has);
    let converted = CONVERTED_FORMATS.iter().find(|(pattern, _)| !has_weights && has(pattern));
    let problem = if has(CONFIG) && has_weights {
        return Ok(());
    } else if has(ADAPTER_CONFIG) {
        "it is a PEFT adapter, not a whole model; give its base model's files together with its own"
            .into()
    } else if has(MODULES) && !has(CONFIG) {
        "it is a sentence-transformers model with no Transformer at its top level, so it can only \
         embed"
            .into()
    } else if has("snapshots") && has("blobs") {
        "it is a model's entry in the Hugging Face cache; name the model's id, or one of the \
         folders in snapshots"
            .into()
    } else if has("checkpoints") && !has(CONFIG) {
        "it holds a training run's checkpoints, but no model yet; resume the run to save one".into()
    } else if let Some((_, format)) = converted {
        format!(
            "it holds {format}, which wgformer does not read; use the model as `transformers` \
             saves it, with model.safetensors or pytorch_model.bin"
        )
    } else {
        return Ok(());
    };
    Err(Error::file(ErrorKind::Unsupported, model, problem))
}
