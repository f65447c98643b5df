//! What a run needs from its platform: the time, and somewhere to keep its results.

use std::path::Path;
use std::time::Duration;

use crate::error::Result;
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, Purpose};
use crate::train::checkpoint::NewCheckpoint;
use crate::train::data::DataCache;

/// Returns the time since the caller started the run.
pub(in crate::train) type Clock<'a> = &'a dyn Fn() -> Duration;

pub(in crate::train) trait Storage {
    /// The run's name, for the report's title.
    fn title(&self) -> String;

    fn data_cache(&self) -> &impl DataCache;

    /// Loads the model to fine-tune, in f32. Also returns a name by which a resumed run finds it.
    async fn load_base_model(
        &self,
        device: &Device,
        name: &Path,
        options: &LoadOptions,
        purpose: Purpose,
    ) -> Result<(Model, String)>;

    /// Removes the checkpoints of an overwritten run, so that it cannot be resumed by mistake.
    fn remove_checkpoints(&mut self) -> Result<()>;

    async fn save_checkpoint(&mut self, checkpoint: NewCheckpoint<'_>) -> Result<()>;

    fn has_model(&self) -> bool;

    /// Replaces the saved model with the weights that are now on the device.
    async fn save_model(&mut self, model: &Model) -> Result<()>;

    /// Replaces `metrics.jsonl` and `report.html`.
    fn save_report(&mut self, metrics: &str, page: &str) -> Result<()>;
}
