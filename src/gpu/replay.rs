//! A fixed list of dispatches, bound once and encoded afresh for each run.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use wgpu::BufferUsages as Usage;

use super::buffer::{Mapping, Memory, unmappable};
use super::pipeline::Pipeline;
use super::{Buffer, Gpu, Pace, Stopwatch};
use crate::error::Result;

/// Each dispatch's parameters fill one slot of this size, the coarsest alignment that an adapter
/// may ask of a uniform binding.
const SLOT_BYTES: usize = 256;
pub(crate) const MAX_PARAMETER_WORDS: usize = SLOT_BYTES / 4;

/// The host prepares one run while the device works on the last, and gets no further ahead.
const RUNS_IN_FLIGHT: usize = 2;

/// What never changes about a dispatch.
pub(crate) struct Dispatch {
    pub pipeline: Pipeline,
    pub bindings: Vec<(u32, Buffer)>,
}

/// What may change about a dispatch from run to run.
pub(crate) struct Arguments {
    pub parameters: [u32; MAX_PARAMETER_WORDS],
    pub workgroups: [u32; 3],
    /// A rough cost, by which a run is split into submissions.
    pub flops: u64,
}

impl Arguments {
    pub fn is_live(&self) -> bool {
        !self.workgroups.contains(&0)
    }
}

pub(crate) struct Replay {
    dispatches: Vec<(Dispatch, wgpu::BindGroup)>,
    parameters: Memory,
    /// Upload buffers, least recently used first. `Queue::write_buffer` would create one a call.
    staging: VecDeque<(Memory, Option<Mapping>)>,
    pace: Pace,
}

impl Replay {
    /// The memory that [`Replay::new`] takes.
    pub fn bytes(dispatches: usize, upload_words: usize) -> u64 {
        let parameters = dispatches * SLOT_BYTES;
        (parameters + RUNS_IN_FLIGHT * (parameters + 4 * upload_words)) as u64
    }

    /// Binds allocated buffers. Each run may upload at most `upload_words`.
    pub fn new(
        gpu: &Gpu,
        dispatches: Vec<Dispatch>,
        upload_words: usize,
        pace: Pace,
    ) -> Result<Self> {
        let parameter_bytes = (dispatches.len() * SLOT_BYTES) as u64;
        let parameters = gpu.create_memory(parameter_bytes, Usage::UNIFORM | Usage::COPY_DST)?;
        let staging_bytes = parameter_bytes + 4 * upload_words as u64;
        let staging = (0..RUNS_IN_FLIGHT)
            .map(|_| {
                Ok((gpu.create_memory(staging_bytes, Usage::MAP_WRITE | Usage::COPY_SRC)?, None))
            })
            .collect::<Result<_>>()?;
        let dispatches = gpu.guarded(|| {
            let bound = dispatches.into_iter().enumerate().map(|(slot, dispatch)| {
                let group = bind(gpu, &dispatch, &parameters.raw, slot);
                (dispatch, group)
            });
            bound.collect()
        })?;
        Ok(Self { dispatches, parameters, staging, pace })
    }

    /// Fills the start of each buffer in `uploads`, then runs each dispatch with its `arguments`.
    /// Returns once the work is queued.
    pub fn run(
        &mut self,
        gpu: &Gpu,
        uploads: &[(&Buffer, &[u32])],
        arguments: &[Arguments],
    ) -> Result<()> {
        gpu.healthy()?;
        self.staging.rotate_left(1);
        let (staging, mapping) = self.staging.back_mut().expect("there are staging buffers");
        if let Some(mapping) = mapping.take() {
            mapping.wait(gpu)?;
        }
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let parameters: Vec<_> = arguments.iter().map(|each| each.parameters).collect();
        let copies = std::iter::once((&self.parameters.raw, parameters.as_flattened()))
            .chain(uploads.iter().map(|(buffer, words)| (buffer.raw(), *words)));
        let mut offset = 0;
        for (destination, words) in copies.filter(|(_, words)| !words.is_empty()) {
            let size = size_of_val(words) as u64;
            let mut view = staging.raw.get_mapped_range_mut(..).map_err(unmappable)?;
            view.slice(offset as usize..(offset + size) as usize)
                .copy_from_slice(bytemuck::cast_slice(words));
            encoder.copy_buffer_to_buffer(&staging.raw, offset, destination, 0, size);
            offset += size;
        }
        staging.raw.unmap();

        let mut live = live_dispatches(arguments);
        let submission = loop {
            let (commands, flops) = self.encode(encoder, &mut live);
            let submission = self.pace.submit(gpu, commands, flops)?;
            if live.peek().is_none() {
                break submission;
            }
            encoder = gpu.device.create_command_encoder(&Default::default());
        };
        let (staging, mapping) = self.staging.back_mut().expect("there are staging buffers");
        *mapping = Some(Mapping::request(&staging.raw, wgpu::MapMode::Write, submission));
        gpu.healthy()
    }

    /// Takes one submission's worth of the dispatches, and gives their commands and their cost.
    fn encode<'a>(
        &self,
        mut encoder: wgpu::CommandEncoder,
        live: &mut Peekable<impl Iterator<Item = (usize, &'a Arguments)>>,
    ) -> (wgpu::CommandBuffer, u64) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let mut flops = 0;
        while let Some((index, each)) = live.next_if(|_| flops < self.pace.flops) {
            self.dispatch(&mut pass, index, each);
            flops += each.flops;
        }
        drop(pass);
        (encoder.finish(), flops)
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass, index: usize, arguments: &Arguments) {
        let ((dispatch, group), [x, y, z]) = (&self.dispatches[index], arguments.workgroups);
        pass.set_pipeline(&dispatch.pipeline.raw);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }

    /// Does the host's work for a run, and submits nothing.
    pub fn rehearse(&self, gpu: &Gpu, arguments: &[Arguments]) {
        let mut live = live_dispatches(arguments);
        while live.peek().is_some() {
            self.encode(gpu.device.create_command_encoder(&Default::default()), &mut live);
        }
    }

    /// The seconds that these dispatches of the last run take, when they run again.
    pub fn time(
        &self,
        gpu: &Gpu,
        stopwatch: &mut Stopwatch,
        arguments: &[Arguments],
        indices: impl Iterator<Item = usize>,
    ) -> Result<f64> {
        stopwatch.seconds(gpu, |pass| {
            for index in indices.filter(|&index| arguments[index].is_live()) {
                self.dispatch(pass, index, &arguments[index]);
            }
        })
    }
}

fn live_dispatches(arguments: &[Arguments]) -> Peekable<impl Iterator<Item = (usize, &Arguments)>> {
    arguments.iter().enumerate().filter(|(_, each)| each.is_live()).peekable()
}

fn bind(gpu: &Gpu, dispatch: &Dispatch, parameters: &wgpu::Buffer, slot: usize) -> wgpu::BindGroup {
    let parameters = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
        buffer: parameters,
        offset: (slot * SLOT_BYTES) as u64,
        size: NonZeroU64::new(SLOT_BYTES as u64),
    });
    let storage =
        dispatch.bindings.iter().map(|(at, buffer)| (*at, buffer.raw().as_entire_binding()));
    let entries: Vec<_> = std::iter::once((0, parameters))
        .chain(storage)
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
        .collect();
    gpu.counters.bind_groups.fetch_add(1, Relaxed);
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &dispatch.pipeline.layout,
        entries: &entries,
    })
}
