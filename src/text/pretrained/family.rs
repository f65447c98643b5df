//! The families of pretrained tokenizers.

/// Whose way of splitting text a folder follows.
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
    /// Whatever its `tokenizer.json` says.
    Generic,
}
