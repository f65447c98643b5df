//! A fixed list of dispatches, bound once and encoded afresh for each run.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use wgpu::BufferUsages as Usage;

use super::buffer::Memory;
use super::pipeline::Pipeline;
use super::wait::{Mapping, mapping_failed};
use super::{Buffer, Gpu, Pace, QueuedRead, ReadRequest};
use crate::error::Result;

/// Each dispatch's parameters fill one slot of this size, the coarsest alignment that an adapter
/// may ask of a uniform binding.
const SLOT_BYTES: usize = 256;
pub(crate) const MAX_PARAMETER_WORDS: usize = SLOT_BYTES / 4;

/// The host prepares one run while the device works on the last, and gets no further ahead.
const RUNS_IN_FLIGHT: usize = 2;

/// The parts of a dispatch that are the same in every run.
pub(crate) struct Dispatch {
    pub pipeline: Pipeline,
    pub bindings: Vec<(u32, Buffer)>,
}

/// The parts of a dispatch that may change from run to run.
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
    staging: VecDeque<(Memory, MapState)>,
    pub(super) pace: Pace,
    encoded_ahead: Option<EncodedPass>,
}

/// A compute pass that was encoded before its run. Parameters are in a buffer, so it serves any run
/// with the same workgroup counts.
struct EncodedPass {
    workgroups: Vec<[u32; 3]>,
    commands: wgpu::CommandBuffer,
}

enum MapState {
    Mapped,
    /// A run was dropped or failed before it could ask for the buffer to be mapped again.
    Unmapped,
    Requested(Mapping),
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
        let mut staging = VecDeque::new();
        for _ in 0..RUNS_IN_FLIGHT {
            let memory = gpu.create_memory(staging_bytes, Usage::MAP_WRITE | Usage::COPY_SRC)?;
            staging.push_back((memory, MapState::Mapped));
        }
        let dispatches = gpu.catch_errors(|| {
            let bound = dispatches.into_iter().enumerate().map(|(slot, dispatch)| {
                let group = bind(gpu, &dispatch, &parameters.raw, slot);
                (dispatch, group)
            });
            bound.collect()
        })?;
        Ok(Self { dispatches, parameters, staging, pace, encoded_ahead: None })
    }

    /// Fills the start of each buffer in `uploads`, then runs each dispatch with its `arguments`.
    /// Returns once the work is queued. The copy that `read` asks for joins the last submission.
    ///
    /// Dropping the future queues either the whole run or nothing, except at a gentle pace.
    pub async fn run(
        &mut self,
        gpu: &Gpu,
        uploads: &[(&Buffer, &[u32])],
        arguments: &[Arguments],
        mut read: Option<ReadRequest<'_>>,
    ) -> Result<Option<QueuedRead>> {
        let mut encoder = self.upload(gpu, uploads, arguments).await?;
        let mut queued_read = None;
        let mut next = 0;
        loop {
            let mut commands = Vec::new();
            let flops = if let Some(pass) = self.take_encoded_ahead(arguments) {
                gpu.counters.encoded_ahead.fetch_add(1, Relaxed);
                commands.extend([std::mem::replace(&mut encoder, gpu.encoder()).finish(), pass]);
                next = arguments.len();
                live_flops(arguments)
            } else {
                self.encode(gpu, &mut encoder, arguments, &mut next)
            };
            let is_last = next == arguments.len();
            let read = read.take_if(|_| is_last);
            if let Some(read) = &read {
                read.encode(gpu, &mut encoder);
            }
            commands.push(encoder.finish());
            let submission = gpu.submit(commands);
            if let Some(read) = read {
                queued_read = Some(read.submitted(gpu, submission.clone()));
            }
            if is_last {
                let (staging, state) = &mut self.staging[RUNS_IN_FLIGHT - 1];
                let mode = wgpu::MapMode::Write;
                *state =
                    MapState::Requested(Mapping::request(&staging.raw, mode, submission.clone()));
            }
            self.pace.rest(gpu, submission, flops).await?;
            if is_last {
                return gpu.check_health().map(|()| queued_read);
            }
            encoder = gpu.encoder();
        }
    }

    /// Encodes the compute pass of a run with these `arguments` now, while the device is busy. The
    /// next run uses it, if its workgroup counts turn out to be the same.
    pub fn encode_ahead(&mut self, gpu: &Gpu, arguments: &[Arguments]) {
        if self.fits_one_submission(arguments) {
            let mut encoder = gpu.encoder();
            self.encode(gpu, &mut encoder, arguments, &mut 0);
            let workgroups = arguments.iter().map(|each| each.workgroups).collect();
            self.encoded_ahead = Some(EncodedPass { workgroups, commands: encoder.finish() });
        }
    }

    fn take_encoded_ahead(&mut self, arguments: &[Arguments]) -> Option<wgpu::CommandBuffer> {
        let pass = self.encoded_ahead.take()?;
        let is_same = pass.workgroups.iter().eq(arguments.iter().map(|each| &each.workgroups));
        (is_same && self.fits_one_submission(arguments)).then_some(pass.commands)
    }

    fn fits_one_submission(&self, arguments: &[Arguments]) -> bool {
        !self.pace.is_full(live_flops(arguments), 0)
    }

    /// Waits for the oldest upload buffer, fills it, and encodes the copies out of it.
    async fn upload(
        &mut self,
        gpu: &Gpu,
        uploads: &[(&Buffer, &[u32])],
        arguments: &[Arguments],
    ) -> Result<wgpu::CommandEncoder> {
        gpu.check_health()?;
        let (staging, state) = &mut self.staging[0];
        if let MapState::Unmapped = state {
            let mode = wgpu::MapMode::Write;
            *state = MapState::Requested(Mapping::request(&staging.raw, mode, Default::default()));
        }
        if let MapState::Requested(mapping) = state {
            mapping.wait(gpu).await?;
        }
        let mut encoder = gpu.encoder();
        let parameters: Vec<_> = arguments.iter().map(|each| each.parameters).collect();
        let copies = std::iter::once((&self.parameters.raw, parameters.as_flattened()))
            .chain(uploads.iter().map(|(buffer, words)| (buffer.raw(), *words)));
        let mut offset = 0;
        for (destination, words) in copies.filter(|(_, words)| !words.is_empty()) {
            let size = size_of_val(words) as u64;
            // Mapped ranges start on a multiple of 8. The web copies a whole range when it is
            // released, so each covers only its own words.
            let range = offset..offset + size;
            let mut view = staging.raw.get_mapped_range_mut(range).map_err(mapping_failed)?;
            view.copy_from_slice(bytemuck::cast_slice(words));
            encoder.copy_buffer_to_buffer(&staging.raw, offset, destination, 0, size);
            offset += size.next_multiple_of(wgpu::MAP_ALIGNMENT);
        }
        staging.raw.unmap();
        *state = MapState::Unmapped;
        self.staging.rotate_left(1);
        Ok(encoder)
    }

    /// Encodes one submission's worth of live dispatches, from index `next` on, and moves `next`
    /// to the following live one. Returns their estimated cost.
    fn encode(
        &self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        arguments: &[Arguments],
        next: &mut usize,
    ) -> u64 {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let mut flops = 0;
        for each in &arguments[*next..] {
            if each.is_live() {
                if self.pace.is_full(flops, each.flops) {
                    break;
                }
                self.dispatch(&mut pass, *next, each);
                flops += each.flops;
            }
            *next += 1;
        }
        gpu.end_pass(pass);
        flops
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass, index: usize, arguments: &Arguments) {
        let ((dispatch, group), [x, y, z]) = (&self.dispatches[index], arguments.workgroups);
        pass.set_pipeline(&dispatch.pipeline.raw);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }

    /// Does the host's work for a run, and submits nothing.
    pub fn dry_run(&self, gpu: &Gpu, arguments: &[Arguments]) {
        let mut next = 0;
        while next < arguments.len() {
            let mut encoder = gpu.encoder();
            self.encode(gpu, &mut encoder, arguments, &mut next);
            encoder.finish();
        }
    }

    /// The seconds that these dispatches of the last run take, when they run again.
    pub async fn time(
        &self,
        gpu: &Gpu,
        stopwatch: &mut super::Stopwatch,
        arguments: &[Arguments],
        indices: impl Iterator<Item = usize>,
    ) -> Result<f64> {
        let pace = Pace::new(false);
        let mut submissions = vec![Vec::new()];
        let mut flops = 0;
        for index in indices.filter(|&index| arguments[index].is_live()) {
            if pace.is_full(flops, arguments[index].flops) {
                submissions.push(Vec::new());
                flops = 0;
            }
            submissions.last_mut().expect("there is always one").push(index);
            flops += arguments[index].flops;
        }
        let fill = |submission: usize, pass: &mut wgpu::ComputePass| {
            for &index in &submissions[submission] {
                self.dispatch(pass, index, &arguments[index]);
            }
        };
        stopwatch.seconds(gpu, submissions.len(), fill).await
    }
}

fn live_flops(arguments: &[Arguments]) -> u64 {
    arguments.iter().filter(|each| each.is_live()).map(|each| each.flops).sum()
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
