//! The families of pretrained tokenizers.

/// Which tokenizer class of `transformers` a model uses by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) enum TokenizerFamily {
    Marian,
    /// Also RoBERTa.
    Bart,
    /// Also mBART-50.
    MBart,
    Pegasus,
    /// Also mT5 and ByT5.
    T5,
    /// Also NLLB.
    M2M100,
    Bert,
    Albert,
    XlmRoberta,
    MpNet,
    Gpt2,
    /// Uses its `tokenizer.json` as it is.
    Generic,
}
