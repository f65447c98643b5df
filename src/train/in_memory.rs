//! Training with no disk and no blocking wait, as in a browser.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use web_time::Instant;

use super::checkpoint::NewCheckpoint;
use super::data::{DataCache, NoCache};
use super::events::{Listener, TrainEvent, TrainSummary};
use super::report::{METRICS_FILE, REPORT_FILE};
use super::run::{Request, Storage, run};
use super::settings::TrainOptions;
use super::step::SingleProcess;
use crate::error::{Error, Result, require};
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, Purpose};
use crate::text::Corpus;

/// The result of [`train_in_memory`].
#[derive(Clone)]
#[non_exhaustive]
pub struct TrainedModel {
    /// How the run went.
    pub summary: TrainSummary,
    /// The files of a model folder by name, with the report and the metrics.
    /// [`ModelFiles::from_bytes`](crate::ModelFiles::from_bytes) takes them. A run that was
    /// interrupted before its first step has none.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl std::fmt::Debug for TrainedModel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "TrainedModel({:?}, {:?})", self.summary, self.files.keys())
    }
}

/// Trains a model from scratch as [`train`](crate::train) does, and returns its files. It works with
/// any async runtime, and on the web.
///
/// It keeps no checkpoint, so a run that `on_event` has stopped gives its model but cannot be resumed.
/// It does not tune shaders.
pub async fn train_in_memory(
    device: &Device,
    corpus: &Corpus,
    valid: Option<&Corpus>,
    options: &TrainOptions,
    mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainedModel> {
    let started = Instant::now();
    options.validate()?;
    require!(!options.resume, "training in memory keeps no checkpoint, so it cannot `resume`");
    let request = Request {
        device,
        corpus,
        valid,
        options: &TrainOptions { no_tune: true, ..options.clone() },
        #[cfg(not(target_family = "wasm"))]
        tuning: Default::default(),
    };
    let on_event = &mut |event: &TrainEvent| match event {
        TrainEvent::Saved { .. } => ControlFlow::Continue(()),
        _ => on_event(event),
    };
    let listener = Listener { on_event, wants_stop: false };
    let mut memory = Memory::default();
    let clock = || started.elapsed();
    let summary = run(request, None, &SingleProcess, &mut memory, &clock, listener).await?;
    let files = memory.model.into_iter().chain(memory.report);
    Ok(TrainedModel { summary, files: files.map(|(name, bytes)| (name.into(), bytes)).collect() })
}

#[derive(Default)]
pub(super) struct Memory {
    model: BTreeMap<&'static str, Vec<u8>>,
    pub report: BTreeMap<&'static str, Vec<u8>>,
}

impl Storage for Memory {
    fn title(&self) -> String {
        "Training".into()
    }

    fn data_cache(&self) -> &impl DataCache {
        &NoCache
    }

    async fn load_base_model(
        &self,
        _: &Device,
        _: &Path,
        _: &LoadOptions,
        _: Purpose,
    ) -> Result<(Model, String)> {
        Err(Error::Setting("training in memory starts from scratch, so it takes no `from`".into()))
    }

    fn remove_checkpoints(&mut self) -> Result<()> {
        Ok(())
    }

    async fn save_checkpoint(&mut self, _: NewCheckpoint<'_>) -> Result<()> {
        Ok(())
    }

    fn has_model(&self) -> bool {
        !self.model.is_empty()
    }

    async fn save_model(&mut self, model: &Model) -> Result<()> {
        self.model = model.to_files().await?;
        Ok(())
    }

    fn save_report(&mut self, metrics: &str, page: &str) -> Result<()> {
        self.report = [(METRICS_FILE, metrics.into()), (REPORT_FILE, page.into())].into();
        Ok(())
    }
}
