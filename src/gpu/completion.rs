//! Submits commands, and detects a submission that the driver dropped without reporting it.
//!
//! On Metal, wgpu treats a command buffer that the watchdog killed as finished
//! (gfx-rs/wgpu#9545). So every submission has one compute pass, whose last dispatch adds one to a
//! counter on the device. Every read-back copies that counter too, and the host compares it with
//! its own count of submissions. That needs no extra submission and no extra wait.

use std::sync::atomic::Ordering::Relaxed;

use wgpu::BufferUsages as Usage;

use super::context::lock;
use super::wait::Submission;
use super::{Gpu, Reader};
use crate::error::Result;

/// The number of compute passes that have run to their end, on the device.
pub(super) struct CompletionCounter {
    pub buffer: wgpu::Buffer,
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
}

impl CompletionCounter {
    pub fn new(device: &wgpu::Device) -> Self {
        let label = Some("completion/count.wgsl");
        let wgsl = include_str!("../../shaders/completion/count.wgsl");
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: 4,
            usage: Usage::STORAGE | Usage::COPY_SRC,
            mapped_at_creation: false,
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        Self { buffer, pipeline, bind_group }
    }
}

impl Gpu {
    pub(super) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// An encoder for a submission that only copies. It already holds the one compute pass.
    pub(super) fn copy_encoder(&self) -> wgpu::CommandEncoder {
        let mut encoder = self.encoder();
        self.end_pass(encoder.begin_compute_pass(&Default::default()));
        encoder
    }

    /// Ends a compute pass with the dispatch that counts it.
    pub(super) fn end_pass(&self, mut pass: wgpu::ComputePass) {
        if let Some(counter) = &self.completion_counter {
            pass.set_pipeline(&counter.pipeline);
            pass.set_bind_group(0, &counter.bind_group, &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
    }

    /// Makes one submission. Together, the `commands` must hold exactly one compute pass, which
    /// [`end_pass`](Self::end_pass) ended.
    pub(super) fn submit(
        &self,
        commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Submission {
        self.counters.submissions.fetch_add(1, Relaxed);
        // The lock keeps the numbers in the queue's order when several threads submit.
        let mut submitted = lock(&self.submitted);
        *submitted = submitted.wrapping_add(1);
        #[cfg(test)]
        let commands = {
            let is_dropped = *lock(&self.submission_to_drop) == Some(*submitted);
            commands.into_iter().filter(move |_| !is_dropped)
        };
        Submission { index: self.queue.submit(commands), number: *submitted }
    }

    /// Checks the counter that a read-back copied at the end of `submission`. If it is short, the
    /// device counts as lost from now on.
    pub(super) fn check_completed(&self, submission: &Submission, completed: u32) -> Result<()> {
        if self.completion_counter.is_some() && completed != submission.number {
            self.set_lost("the driver dropped some work without reporting it");
        }
        self.check_health()
    }

    /// Waits until everything submitted so far has run, and checks that nothing was dropped.
    pub async fn finish(&self) -> Result<()> {
        match &self.completion_counter {
            Some(counter) => {
                let mut reader = Reader::outside_budget(self, 1)?;
                reader.read_raw::<u32>(self, &counter.buffer, 0, 1).await.map(drop)
            }
            None => self.wait_for(Submission::default()).await,
        }
    }
}

#[cfg(test)]
impl Gpu {
    /// Lets `skipped` more submissions run, and then drops one in silence, as Metal's watchdog does.
    pub fn drop_submission_after(&self, skipped: u32) {
        let submitted = *lock(&self.submitted);
        *lock(&self.submission_to_drop) = Some(submitted + skipped + 1);
    }
}
