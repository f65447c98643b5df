//! Times a compute pass: by the device's own clock where it has one, and else by the host's.

use std::time::Instant;

use wgpu::BufferUsages as Usage;

use super::buffer::Memory;
use super::{Gpu, Reader};
use crate::error::Result;

pub(crate) struct Stopwatch {
    queries: Option<wgpu::QuerySet>,
    ticks: Memory,
    reader: Reader,
}

impl Stopwatch {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let two =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        Ok(Self {
            queries: gpu.adapter.has("timestamps").then(|| gpu.device.create_query_set(&two)),
            ticks: gpu.create_memory(16, Usage::QUERY_RESOLVE | Usage::COPY_SRC)?,
            reader: Reader::new(gpu, 4)?,
        })
    }

    /// Timestamps stand at the ends of the pass, the only place where Apple's GPUs take them.
    pub(super) async fn seconds(
        &mut self,
        gpu: &Gpu,
        fill: impl FnOnce(&mut wgpu::ComputePass),
    ) -> Result<f64> {
        let timestamp_writes =
            self.queries.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(0),
                end_of_pass_write_index: Some(1),
            });
        let mut encoder = gpu.encoder();
        fill(
            &mut encoder
                .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
        );
        let commands = encoder.finish();
        gpu.finish().await?;
        let started = Instant::now();
        gpu.wait_for(gpu.submit_finished(commands)).await?;
        let on_host = started.elapsed().as_secs_f64();

        let Some(queries) = &self.queries else { return Ok(on_host) };
        let mut encoder = gpu.encoder();
        encoder.resolve_query_set(queries, 0..2, &self.ticks.raw, 0);
        gpu.submit(encoder);
        let ticks: Vec<u64> = self.reader.read_raw(gpu, &self.ticks.raw, 0, 4).await?;
        let nanoseconds =
            ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(gpu.queue.get_timestamp_period());
        // Some drivers offer timestamps and leave them zero.
        Ok(if nanoseconds > 0.0 { 1e-9 * nanoseconds } else { on_host })
    }
}
