//! A compiled program: launches with their pipelines and bind groups, ready to run repeatedly.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::error::Result;
use crate::gpu::{Arguments, Buffer, Dispatch, Pace, PendingRead, Reader, Replay, Stopwatch};
use crate::kernels::{Choice, Device, Launch, Matrix, Pass, Recorder, Step};

pub(crate) struct Executable {
    device: Device,
    pub choices: Vec<Choice>,
    launches: Vec<Launch>,
    replay: Replay,
    /// The arguments of the last run.
    arguments: Vec<Arguments>,
}

impl Executable {
    /// The names of the switches that are on in any of its launches.
    pub fn switches_on(&self) -> std::collections::BTreeSet<&'static str> {
        self.launches.iter().flat_map(Launch::switches_on).collect()
    }

    /// Every buffer must be allocated. Each run may upload at most `upload_words`.
    pub async fn new(recorder: Recorder, upload_words: usize) -> Result<Self> {
        let Recorder { device, launches, constants, choices, .. } = recorder;
        let gpu = device.gpu();
        for (buffer, words) in &constants {
            gpu.write(buffer, 0, words).await?;
        }
        // Layers repeat, so most launches share their pipeline with an earlier one.
        let mut pipelines = HashMap::new();
        let mut dispatches = Vec::new();
        for Launch { shader, constants, bindings, .. } in &launches {
            let storage: Vec<_> = bindings.iter().map(|each| (each.number, each.access)).collect();
            let pipeline = match pipelines.entry((shader.path, constants)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let wgsl = shader.render(constants)?;
                    let compiled = gpu.pipeline(shader.path, &wgsl, &storage, device.bounds_checks);
                    new.insert(compiled.map_err(|error| shader.explain(constants, error))?)
                }
            };
            dispatches.push(Dispatch {
                pipeline: pipeline.clone(),
                bindings: bindings.iter().map(|each| (each.number, each.buffer.clone())).collect(),
            });
        }
        let replay = Replay::new(gpu, dispatches, upload_words, Pace::new(device.gentle))?;
        gpu.settle_error_scopes().await?;
        Ok(Self { device, choices, launches, replay, arguments: Vec::new() })
    }

    /// Queues one run, after filling the start of each buffer in `uploads`.
    pub async fn run(&mut self, step: &Step, uploads: &[(&Buffer, &[u32])]) -> Result<()> {
        self.prepare(step);
        self.replay.run(self.device.gpu(), uploads, &self.arguments, None).await?;
        Ok(())
    }

    /// Queues one run whose last submission also copies the first `rows` rows of `output` to
    /// `reader`, which must have room for them with their padding.
    pub async fn run_and_read(
        &mut self,
        step: &Step,
        uploads: &[(&Buffer, &[u32])],
        output: &Matrix,
        rows: usize,
        reader: &mut Reader,
    ) -> Result<PendingRead> {
        self.prepare(step);
        let gpu = self.device.gpu();
        let layout = output.layout(rows);
        let words = layout.word_range();
        let request = reader.request(gpu, &output.buffer, words.start, words.len()).await?;
        let queued = self.replay.run(gpu, uploads, &self.arguments, Some(request)).await?;
        let queued = queued.expect("a read was requested");
        Ok(PendingRead { gpu: gpu.clone(), layout, queued })
    }

    /// Encodes the next run while the device works on the last, in case their sizes are the same.
    pub fn encode_ahead(&mut self) {
        self.replay.encode_ahead(self.device.gpu(), &self.arguments);
    }

    pub fn launches(&self) -> &[Launch] {
        &self.launches
    }

    fn prepare(&mut self, step: &Step) {
        self.arguments.clear();
        self.arguments.extend(self.launches.iter().map(|launch| launch.arguments(step)));
    }

    /// Does the host's work for a run and submits nothing. Returns the count of dispatches.
    pub fn dry_run(&mut self, step: &Step) -> usize {
        self.prepare(step);
        self.replay.dry_run(self.device.gpu(), &self.arguments);
        self.arguments.iter().filter(|each| each.is_live()).count()
    }

    /// The mean seconds of the last run, when it is repeated.
    pub async fn time(&self, stopwatch: &mut Stopwatch, repeats: usize) -> Result<f64> {
        let indices = (0..repeats).flat_map(|_| 0..self.arguments.len());
        let seconds = self.replay.time(self.device.gpu(), stopwatch, &self.arguments, indices);
        Ok(seconds.await? / repeats as f64)
    }

    /// [`time`](Self::time), for only the launches of one pass.
    pub async fn time_pass(
        &self,
        stopwatch: &mut Stopwatch,
        repeats: usize,
        pass: Pass,
    ) -> Result<f64> {
        let indices = (0..repeats).flat_map(|_| 0..self.arguments.len());
        let indices = indices.filter(|&index| self.launches[index].pass == pass);
        let seconds = self.replay.time(self.device.gpu(), stopwatch, &self.arguments, indices);
        Ok(seconds.await? / repeats as f64)
    }

    /// Repeats the last run a dispatch at a time, and gives the seconds of each.
    #[cfg(not(target_family = "wasm"))]
    pub async fn profile(&self, stopwatch: &mut Stopwatch) -> Result<Vec<(&Launch, f64)>> {
        let gpu = self.device.gpu();
        let mut times = Vec::new();
        for (index, launch) in self.launches.iter().enumerate() {
            if self.arguments.get(index).is_some_and(Arguments::is_live) {
                let seconds = self.replay.time(gpu, stopwatch, &self.arguments, index..index + 1);
                times.push((launch, seconds.await?));
            }
        }
        Ok(times)
    }
}
