//! Reads a family's table of names: which of its tensors hold one of our parameters.

use super::family::Family;
use crate::graph::Description;
use crate::model::ModelConfig;

impl Family {
    /// Each list of tensors that may hold the parameter with this name, the likeliest first.
    pub fn names_to_read(&self, ours: &str) -> Vec<Vec<String>> {
        if let Some(names) = self.head_names(ours) {
            return names.into_iter().map(|name| vec![name]).collect();
        }
        let (spellings, endings) = self.look_up(ours);
        let mut lists = Vec::new();
        for parts in spellings {
            for prefix in ["", self.prefix] {
                lists.extend(endings.iter().map(|ending| spell(prefix, &parts, ending)));
            }
        }
        lists
    }

    /// Each list of tensors that `transformers` needs the parameter in. There is usually one.
    pub fn names_to_write(&self, ours: &str, config: &ModelConfig) -> Vec<Vec<String>> {
        if let Some(names) = self.head_names(ours) {
            return vec![names[..1].into()];
        }
        let (mut spellings, endings) = self.look_up(ours);
        if config.stacks().any(|stack| stack.gated) && ours.contains(".inner.") {
            spellings.retain(|parts| parts.len() == 2);
        }
        if ours == "embedding.weight" && !config.ties_output && self.unties_stacks {
            let (output, _) = self.look_up("output.weight");
            spellings.retain(|parts| !output.contains(parts));
        } else {
            spellings.truncate(1);
        }
        // The output projection is the task's head, which stands outside the prefix.
        let prefix = if ours.starts_with("output.") { "" } else { self.prefix };
        spellings.iter().map(|parts| spell(prefix, parts, endings[0])).collect()
    }

    /// Whether the family stores this parameter as `[inputs, outputs]`.
    pub fn transposes(&self, ours: &Description) -> bool {
        self.transposed && ours.is_projection()
    }

    /// The table's lists of tensors for a parameter, and the endings that they may have.
    fn look_up(&self, ours: &str) -> (Vec<Vec<String>>, &'static [&'static str]) {
        let (stem, kind) = ours.rsplit_once('.').unwrap_or((ours, ""));
        let stack = stem.split('.').next().unwrap_or_default();
        let layer = stem.split('.').find(|word| word.parse::<usize>().is_ok()).unwrap_or_default();
        let fill = |pattern: &str| pattern.replace('@', stack).replace('#', layer);
        let entry = |wanted: &str| self.names.iter().find(|(ours, _)| fill(ours) == wanted);
        // Older BERT files call a norm's weight and bias gamma and beta.
        let endings: &[&str] = match kind {
            _ if entry(ours).is_some() => &[""],
            "weight" => &[".weight", ".gamma"],
            _ => &[".bias", ".beta"],
        };
        let theirs = entry(ours).or(entry(stem)).map_or(String::new(), |(_, theirs)| fill(theirs));
        let expand = |pattern: &str| {
            let (before, rest) = pattern.split_once('{').unwrap_or((pattern, "}"));
            let (parts, after) = rest.split_once('}').unwrap_or_default();
            parts.split(',').map(|part| format!("{before}{part}{after}")).collect()
        };
        (theirs.split('|').filter(|pattern| !pattern.is_empty()).map(expand).collect(), endings)
    }
}

fn spell(prefix: &str, parts: &[String], ending: &str) -> Vec<String> {
    parts.iter().map(|part| format!("{prefix}{part}{ending}")).collect()
}
