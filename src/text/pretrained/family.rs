//! The families of pretrained tokenizers.

/// Which tokenizer class of `transformers` a model uses by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) enum TokenizerFamily {
    Marian,
    Bart,
    T5,
    /// Also NLLB.
    M2M100,
    Bert,
    Albert,
    Gpt2,
    /// Uses its `tokenizer.json` as it is.
    Generic,
}
