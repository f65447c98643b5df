//! Compares the options of a resumed run with the recipe in its checkpoint.

use super::declare::Rule;
use super::table::SETTINGS;
use super::{Recipe, TrainOptions};
use crate::error::{Error, Result, note};

impl Recipe {
    /// The recipe to resume with. A change to a setting that must stay fixed is an error.
    pub(in crate::train) fn resumed_with(&self, options: &TrainOptions) -> Result<Self> {
        let mut options = options.clone();
        // The first start has already turned the time into a number of steps.
        if options.max_time.is_some() {
            options.max_steps = None;
            note!(
                "the run keeps its {} steps; to change that, give `max_steps` without `max_time`",
                self.max_steps
            );
        }
        let recipe = self.with(&options)?;
        let mut allowed = Vec::new();
        let mut refused = Vec::new();
        let values = self.settings().into_iter().zip(recipe.settings());
        for (setting, ((name, old), (_, new))) in SETTINGS.iter().zip(values) {
            let is_changed = match new {
                Some(_) => old != new,
                // The recipe has no place for it, as a fine-tuned model has none for a tokenizer.
                None => (setting.is_given)(&options),
            };
            if is_changed {
                let old = old.unwrap_or_else(|| "not set".into());
                let new = new.unwrap_or_else(|| "set".into());
                let changes =
                    if setting.rule == Rule::MayChange { &mut allowed } else { &mut refused };
                changes.push(format!("`{name}` was {old} and is now {new}"));
            }
        }
        if !refused.is_empty() {
            return Err(cannot_resume(&refused.join(", ")));
        }
        allowed.iter().for_each(|change| note!("resuming, though {change}"));
        Ok(recipe)
    }
}

pub(in crate::train) fn cannot_resume(change: &str) -> Error {
    Error::Setting(format!(
        "cannot resume: {change}; change that back, or train into another folder"
    ))
}
