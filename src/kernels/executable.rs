//! Launches that are compiled, bound and ready to run again and again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::{Device, Launch, Step};
use crate::error::Result;
use crate::gpu::{Buffer, Dispatch, Replay};

pub(crate) struct Executable {
    device: Device,
    launches: Vec<Launch>,
    replay: Replay,
}

impl Executable {
    /// Every buffer must be allocated. Each run may upload at most `upload_words`.
    pub fn new(device: &Device, launches: Vec<Launch>, upload_words: usize) -> Result<Self> {
        let gpu = device.gpu();
        // Layers repeat, so most launches share their WGSL with an earlier one.
        let mut rendered = HashMap::new();
        let mut dispatches = Vec::new();
        for Launch { shader, constants, bindings, .. } in &launches {
            let wgsl = match rendered.entry((shader.path, constants)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(shader.render(constants)?),
            };
            let storage: Vec<_> = bindings.iter().map(|each| (each.number, each.access)).collect();
            dispatches.push(Dispatch {
                pipeline: gpu.pipeline(shader.path, wgsl, &storage)?,
                bindings: bindings.iter().map(|each| (each.number, each.buffer.clone())).collect(),
            });
        }
        let replay = Replay::new(gpu, dispatches, upload_words)?;
        Ok(Self { device: device.clone(), launches, replay })
    }

    /// Queues one run, after filling the start of each buffer in `uploads`.
    pub fn run(&mut self, step: &Step, uploads: &[(&Buffer, &[u32])]) -> Result<()> {
        let arguments: Vec<_> = self.launches.iter().map(|launch| launch.arguments(step)).collect();
        self.replay.run(self.device.gpu(), uploads, &arguments)
    }
}
