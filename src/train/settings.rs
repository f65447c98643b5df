//! A recipe under the names of its flags: to show it, and to say what a user may not change.

use serde::Serialize;
use serde_json::Value;

use super::{Recipe, TrainOptions};
use crate::error::{Result, require};

/// What a resumed run may change. None of it bears on what a checkpoint holds.
const CHANGEABLE: [&str; 6] =
    ["max-steps", "lr", "warmup", "clip-norm", "patience", "validate-every"];
/// What a setting that does not apply is shown as.
pub(super) const UNSET: &str = "none";

fn shown(value: impl Serialize) -> String {
    // Not through a `Value`, which would widen an f32 and print 0.1 as 0.10000000149011612.
    let json = serde_json::to_string(&value).unwrap_or_default();
    match serde_json::from_str(&json) {
        Ok(Value::String(text)) => text,
        Ok(Value::Null) => UNSET.into(),
        _ => json,
    }
}

impl Recipe {
    pub(super) fn settings(&self) -> Vec<(&'static str, String)> {
        let kinds = self.tokenizers.map(|kind| self.preset.and(Some(kind)));
        vec![
            ("preset", shown(self.preset)),
            ("lora", shown(self.lora)),
            ("prefix", shown(&self.prompt.prefix)),
            ("source-lang", shown(&self.prompt.source_lang)),
            ("target-lang", shown(&self.prompt.target_lang)),
            ("source-tokenizer", shown(kinds[0])),
            ("target-tokenizer", shown(kinds[1])),
            ("vocab-size", shown(self.vocab_limit)),
            ("max-sentence-tokens", shown(self.max_sentence_tokens)),
            ("encoder-layers", shown(self.model.encoder_layers())),
            ("decoder-layers", shown(self.model.decoder_layers())),
            ("width", shown(self.model.width)),
            ("feed-forward", shown(self.model.encoder.map(|stack| stack.feed_forward))),
            ("heads", shown(self.model.encoder.map(|stack| stack.heads))),
            ("norm", shown(self.model.encoder.map(|stack| stack.norm_place))),
            ("max-steps", shown(self.max_steps)),
            ("batch-tokens", shown(self.batch_tokens)),
            ("optimizer", shown(self.optimizer)),
            ("lr", shown(self.learning_rate)),
            ("warmup", shown(self.warmup)),
            ("schedule", shown(self.schedule)),
            ("weight-decay", shown(self.weight_decay)),
            ("clip-norm", shown(self.adam.max_norm)),
            ("dropout", shown(self.dropout)),
            ("label-smoothing", shown(self.label_smoothing)),
            ("precision", shown(self.precision)),
            ("seed", shown(self.seed)),
            ("validate-every", shown(self.validate_every)),
            ("tokenize", shown(self.bleu_tokenizer)),
            ("patience", shown(self.patience)),
            ("average", shown(self.average)),
            ("keep-last", shown(self.keep_last)),
        ]
    }

    /// The recipe with which a run that had this one goes on.
    pub(super) fn resumed_with(&self, options: &TrainOptions) -> Result<Self> {
        // The steps that the time was once turned into stand.
        let max_steps = options.max_steps.filter(|_| options.max_time.is_none());
        if options.max_time.is_some() {
            log::warn!(
                "the run keeps its {} steps; to change that, give --max-steps without --max-time",
                self.max_steps
            );
        }
        let recipe = self.with(&TrainOptions { max_steps, ..options.clone() })?;
        let pairs = self.settings().into_iter().zip(recipe.settings());
        let (allowed, refused): (Vec<_>, Vec<_>) = pairs
            .filter(|(old, new)| old != new)
            .map(|((name, old), (_, new))| (name, format!("{name} was {old} and is now {new}")))
            .partition(|(name, _)| CHANGEABLE.contains(name));
        let refused: Vec<_> = refused.into_iter().map(|(_, change)| change).collect();
        require!(refused.is_empty(), "{}", cannot_resume(&refused.join(", ")));
        allowed.iter().for_each(|(_, change)| log::warn!("resuming, though {change}"));
        Ok(recipe)
    }
}

pub(super) fn cannot_resume(change: &str) -> String {
    format!("cannot resume: {change}; put that back, or train into another folder")
}

impl TrainOptions {
    /// Refuses what is wrong whatever the data and the model are.
    pub(super) fn check(&self) -> Result<()> {
        require!(self.save_every != Some(0), "save-every is 0, but must be at least 1");
        require!(self.max_time.is_none_or(|time| !time.is_zero()), "max-time must be above 0");
        require!(self.load.weights == Default::default(), "only f32 weights can be trained");
        let fixed_by_a_model = [
            ("preset", self.preset.is_some()),
            ("tokenizer", self.source_tokenizer.or(self.target_tokenizer).is_some()),
            ("vocab-size", self.vocab_size.is_some()),
            ("layers", self.encoder_layers.or(self.decoder_layers).is_some()),
            ("width", self.width.is_some()),
            ("feed-forward", self.feed_forward.is_some()),
            ("heads", self.heads.is_some()),
            ("norm", self.norm.is_some()),
        ];
        for (name, is_set) in fixed_by_a_model {
            require!(
                !is_set || self.from.is_none(),
                "a fine-tuned model keeps its shape and its tokenizer; leave out --{name} or --from"
            );
        }
        Ok(())
    }
}
