//! `wgformer devices`

use indicatif::HumanBytes;
use serde::Serialize;
use wgformer::Adapter;

use crate::Outcome;
use crate::terminal::{print, print_json};

#[derive(Serialize)]
struct Entry {
    index: usize,
    default: bool,
    #[serde(flatten)]
    adapter: Adapter,
}

pub fn run(json: bool) -> Outcome {
    let adapters = wgformer::adapters()?.into_iter().enumerate();
    let entries: Vec<_> =
        adapters.map(|(index, adapter)| Entry { index, default: index == 0, adapter }).collect();
    if json {
        return Ok(print_json(&entries)?);
    }
    for Entry { index, default, adapter } in entries {
        print(format!("{index}: {adapter}{}", if default { "  [default]" } else { "" }))?;
        abilities(&adapter).iter().try_for_each(|line| print(format!("   {line}")))?;
    }
    Ok(())
}

/// A line of features, and a line of limits.
pub fn abilities(adapter: &Adapter) -> [String; 2] {
    let [least, most] = adapter.subgroup_sizes;
    [
        format!(
            "features: {}",
            if adapter.features.is_empty() { "none".into() } else { adapter.features.join(", ") }
        ),
        format!(
            "limits:   {} a binding, {} shared, {} threads a workgroup, subgroups of {least} to {most}",
            HumanBytes(adapter.max_binding_bytes),
            HumanBytes(adapter.max_shared_bytes.into()),
            adapter.max_workgroup_threads,
        ),
    ]
}
