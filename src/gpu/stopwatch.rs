//! Times compute passes with GPU timestamps, or with the host's clock if the device has none.

use web_time::Instant;
use wgpu::BufferUsages as Usage;

use super::buffer::Memory;
use super::wait::Submission;
use super::{Gpu, Reader};
use crate::error::Result;

/// A browser's clock may not advance at all during short work, and no rate follows from a time of
/// zero.
const MIN_SECONDS: f64 = 1e-6;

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

    /// The seconds that some consecutive submissions take. `fill` encodes the compute pass of the
    /// one with the given index. Apple's GPUs take timestamps only at the ends of a pass.
    pub(super) async fn seconds(
        &mut self,
        gpu: &Gpu,
        submissions: usize,
        mut fill: impl FnMut(usize, &mut wgpu::ComputePass),
    ) -> Result<f64> {
        let encode = |index: usize| {
            let start = (index == 0).then_some(0);
            let end = (index + 1 == submissions).then_some(1);
            let queries = self.queries.as_ref().filter(|_| start.or(end).is_some());
            let timestamp_writes = queries.map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: start,
                end_of_pass_write_index: end,
            });
            let mut encoder = gpu.encoder();
            let mut pass = encoder
                .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            fill(index, &mut pass);
            gpu.end_pass(pass);
            encoder.finish()
        };
        let encoded: Vec<_> = (0..submissions).map(encode).collect();
        gpu.wait_for(Submission::default()).await?;
        let started = Instant::now();
        let mut last = Submission::default();
        for commands in encoded {
            last = gpu.submit([commands]);
        }
        gpu.wait_for(last).await?;
        let host_seconds = started.elapsed().as_secs_f64().max(MIN_SECONDS);

        if let Some(queries) = &self.queries {
            let mut encoder = gpu.copy_encoder();
            encoder.resolve_query_set(queries, 0..2, &self.ticks.raw, 0);
            gpu.submit([encoder.finish()]);
        }
        // Without timestamps the ticks are zero, and the read only shows that the work finished.
        let ticks: Vec<u64> = self.reader.read_raw(gpu, &self.ticks.raw, 0, 4).await?;
        let period = gpu.queue.get_timestamp_period();
        Ok(device_seconds([ticks[0], ticks[1]], period, host_seconds).unwrap_or(host_seconds))
    }
}

/// The time between two timestamps, if they are plausible. Some drivers leave one zero, and Metal
/// writes `u64::MAX` for one that it could not take. The device cannot take longer than the host
/// waited for it, but the two clocks may disagree a little.
fn device_seconds(ticks: [u64; 2], nanoseconds_per_tick: f32, host_seconds: f64) -> Option<f64> {
    if ticks.contains(&0) || ticks.contains(&u64::MAX) {
        return None;
    }
    let seconds = 1e-9 * ticks[1].checked_sub(ticks[0])? as f64 * f64::from(nanoseconds_per_tick);
    (seconds > 0.0 && seconds < 1.5 * host_seconds).then_some(seconds)
}

#[test]
fn error_timestamps_are_not_taken_for_times() {
    let seconds = |ticks| device_seconds(ticks, 1.0, 2.0);
    assert_eq!(seconds([7, 1_000_000_007]), Some(1.0));
    let error = u64::MAX;
    for ticks in [[0, 0], [0, 9], [7, error], [error, 7], [error - 9, error], [9, 7], [7, 1 << 40]]
    {
        assert_eq!(seconds(ticks), None, "{ticks:?}");
    }
}
