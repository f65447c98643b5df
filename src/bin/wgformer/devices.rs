//! `wgformer devices`

use indicatif::HumanBytes;
use serde::Serialize;
use wgformer::Adapter;

use crate::Outcome;
use crate::terminal::{print, print_json};

pub const EXAMPLES: &str = "Examples:
  wgformer devices
  wgformer devices --json

WGPU_BACKEND=vulkan, metal or dx12 restricts every command to one back end.
WGFORMER_LIMITS=webgpu restricts them to WebGPU's default limits, with no optional feature.";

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
        capabilities(&adapter).iter().try_for_each(|line| print(format!("   {line}")))?;
    }
    Ok(())
}

/// A line each for features, limits and memory.
pub fn capabilities(adapter: &Adapter) -> [String; 3] {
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
        match adapter.memory_budget_bytes {
            Some(bytes) => format!("memory:   up to {} is used by default", HumanBytes(bytes)),
            None => {
                "memory:   the driver does not report it, so up to 4 GiB is used by default".into()
            }
        },
    ]
}
