//! Gives each buffer of a recorded program its memory. Scratch buffers whose live ranges do not
//! overlap share an allocation.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use crate::error::Result;
use crate::gpu::{Buffer, Replay, mebibytes};
use crate::kernels::{Choice, Device, Executable, Recorder, Step};

pub(crate) struct Plan {
    recorder: Recorder,
    /// Each is a list of buffers that share memory, the largest first.
    allocations: Vec<Vec<Buffer>>,
    upload_words: usize,
}

/// A buffer, and the launches from its first use to its last. A recomputed buffer has two
/// such ranges.
struct LiveRange {
    buffer: Buffer,
    spans: Vec<RangeInclusive<usize>>,
}

impl Plan {
    pub fn new(recorder: Recorder, upload_words: usize) -> Self {
        let mut live_ranges = live_ranges(&recorder);
        // Largest first, so that a later buffer always fits an allocation that is free for it.
        live_ranges.sort_by_key(|range| Reverse(range.buffer.words()));
        let mut allocations: Vec<Vec<LiveRange>> = Vec::new();
        for range in live_ranges {
            let is_disjoint = |other: &LiveRange| {
                let mut pairs =
                    other.spans.iter().flat_map(|a| range.spans.iter().map(move |b| (a, b)));
                pairs.all(|(a, b)| a.end() < b.start() || b.end() < a.start())
            };
            match allocations.iter_mut().find(|sharers| sharers.iter().all(is_disjoint)) {
                Some(sharers) => sharers.push(range),
                None => allocations.push(vec![range]),
            }
        }
        let buffers =
            |sharers: Vec<LiveRange>| sharers.into_iter().map(|range| range.buffer).collect();
        Self { recorder, allocations: allocations.into_iter().map(buffers).collect(), upload_words }
    }

    /// The memory that building takes, beyond what is allocated already.
    pub fn bytes(&self) -> u64 {
        let buffers: u64 = self.allocations.iter().map(|sharers| sharers[0].bytes()).sum();
        buffers + Replay::bytes(self.recorder.launches.len(), self.upload_words)
    }

    /// Plans and builds programs for the largest capacity in `rows` that fits the device's memory.
    ///
    /// `record` returns a program's plans, and whatever else its caller needs of the recording.
    pub async fn fit<T, const N: usize>(
        device: &Device,
        purpose: &str,
        rows: RangeInclusive<usize>,
        record: impl Fn(usize) -> ([Self; N], T),
    ) -> Result<([Executable; N], T)> {
        let (built, rest) = Self::fit_all(device, purpose, rows, |rows| {
            let (plans, rest) = record(rows);
            (plans.into(), rest)
        })
        .await?;
        Ok((built.try_into().unwrap_or_else(|_| unreachable!("each plan is built")), rest))
    }

    /// [`fit`](Self::fit), for any number of plans.
    pub async fn fit_all<T>(
        device: &Device,
        purpose: &str,
        rows: RangeInclusive<usize>,
        record: impl Fn(usize) -> (Vec<Self>, T),
    ) -> Result<(Vec<Executable>, T)> {
        // Read-back buffers are not part of any plan.
        const SPARE_BYTES: u64 = 2 << 20;
        let (gpu, min_rows) = (device.gpu(), *rows.start());
        let mut rows = min_rows.max(*rows.end());
        loop {
            let (plans, rest) = record(rows);
            let bindable =
                largest_buffers(&plans).all(|buffer| buffer.words() <= gpu.max_buffer_words);
            // A buffer that two of the plans use is allocated once.
            let mut seen = HashSet::new();
            let repeated: u64 = largest_buffers(&plans)
                .filter(|buffer| !seen.insert(buffer.id()))
                .map(Buffer::bytes)
                .sum();
            let bytes = plans.iter().map(Self::bytes).sum::<u64>() - repeated;
            let fits = gpu.require_memory(purpose, bytes + SPARE_BYTES);
            if rows > min_rows && !(bindable && fits.is_ok()) {
                rows = min_rows.max(rows * 3 / 4);
                continue;
            }
            fits?;
            let launches: Vec<_> = plans.iter().flat_map(|plan| &plan.recorder.launches).collect();
            let dispatches = launches.len();
            if !device.self_check(launches).await? {
                continue;
            }
            let names: BTreeSet<_> =
                plans.iter().flat_map(|plan| &plan.recorder.choices).map(Choice::name).collect();
            log::info!("variants for {purpose}: {}", Vec::from_iter(names).join(" "));
            log::info!(
                "memory plan for {purpose}: {rows} rows, {dispatches} dispatches, {}",
                mebibytes(bytes)
            );
            let mut built = Vec::new();
            for plan in plans {
                built.push(plan.build().await?);
            }
            return Ok((built, rest));
        }
    }

    /// Builds the program and queues one run. Returns false, having done neither, if a variant fails
    /// its self-check. The caller must then record it again.
    pub async fn run_once(self, step: &Step) -> Result<bool> {
        let passed =
            self.recorder.device.self_check(self.recorder.launches.iter().collect()).await?;
        if passed {
            self.build().await?.run(step, &[]).await?;
        }
        Ok(passed)
    }

    pub async fn build(self) -> Result<Executable> {
        for sharers in self.allocations.iter().filter(|sharers| !sharers[0].is_allocated()) {
            self.recorder.device.gpu().allocate(sharers)?;
        }
        Executable::new(self.recorder, self.upload_words).await
    }
}

/// The buffer that sets the size of each allocation.
fn largest_buffers(plans: &[Plan]) -> impl Iterator<Item = &Buffer> {
    plans.iter().flat_map(|plan| &plan.allocations).map(|sharers| &sharers[0])
}

/// The live ranges of the buffers that have no memory yet, in order of first use.
fn live_ranges(recorder: &Recorder) -> Vec<LiveRange> {
    let scratch: HashSet<_> = recorder.scratch.iter().map(Buffer::id).collect();
    let recomputed: HashMap<_, _> =
        recorder.recomputed.iter().map(|(buffer, at)| (buffer.id(), *at)).collect();
    let (mut live_ranges, mut index_of) = (Vec::<LiveRange>::new(), HashMap::new());
    for (now, launch) in recorder.launches.iter().enumerate() {
        for buffer in
            launch.bindings.iter().map(|each| &each.buffer).filter(|each| !each.is_allocated())
        {
            let index = *index_of.entry(buffer.id()).or_insert_with(|| {
                live_ranges.push(LiveRange { buffer: buffer.clone(), spans: Vec::new() });
                live_ranges.len() - 1
            });
            let spans = &mut live_ranges[index].spans;
            let recomputed_at = recomputed.get(&buffer.id()).filter(|&&at| at <= now);
            let current = spans.pop_if(|span| recomputed_at.is_none_or(|at| span.start() >= at));
            let first = current.map_or(now, |span| *span.start());
            spans.push(if scratch.contains(&buffer.id()) { first..=now } else { 0..=usize::MAX });
        }
    }
    live_ranges
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Reader;
    use crate::graph::{Batch, Packed, Parameter, Store};
    use crate::kernels::Matrix;
    use crate::kernels::matmul::{self, Epilogue, plain};

    /// It passes by compiling: public futures are built from these, and must be `Send`.
    #[test]
    fn the_futures_are_send() {
        async fn use_all(
            device: &Device,
            batch: &Batch,
            store: &Store,
            output: &Matrix,
        ) -> Result<()> {
            Device::open_async(&Default::default()).await?;
            let record = |_| ([Plan::new(Recorder::new(device), 0)], ());
            let ([mut program], ()) = Plan::fit(device, "a test", 1..=1, record).await?;
            let mut reader = Reader::new(device.gpu(), 1)?;
            let packed = Packed::default();
            batch.run(&mut program, &packed, Step::default()).await?;
            let run =
                batch.run_and_read(&mut program, &packed, Step::default(), output, 1, &mut reader);
            let values = run.await?.read().await?;
            store.write(device.gpu(), Parameter(0), &values).await?;
            store.read_merged(device, Parameter(0)).await?;
            store.write_all(device.gpu(), &store.read_all(device.gpu()).await?).await
        }
        fn assert_send(_: impl Send) {}
        let _ = |device, batch, store, output| assert_send(use_all(device, batch, store, output));
    }

    #[test]
    fn a_chain_of_products_alternates_between_two_allocations() {
        let mut recorder = Recorder::new(&Device::for_tests());
        let (weight, mut x) = (Matrix::declare(8, 8), Matrix::declare(100, 8));
        for _ in 0..10 {
            let y = recorder.scratch(100, 8);
            matmul::record(&mut recorder, plain(&x), plain(&weight), &y, Epilogue::default());
            x = y;
        }
        let plan = Plan::new(recorder, 0);
        let mut sharers: Vec<_> = plan.allocations.iter().map(Vec::len).collect();
        sharers.sort_unstable();
        assert_eq!(sharers, [1, 1, 5, 5]);

        let (device, planned) = (plan.recorder.device.clone(), plan.bytes());
        assert_eq!(planned, 4 * (3 * 800 + 64) + Replay::bytes(10, 0), "on {device:?}");
    }
}
