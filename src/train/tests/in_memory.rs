//! A run with no disk, no system clock and no blocking wait, as a browser would make it.

use std::cell::Cell;
use std::ops::ControlFlow::Continue;
use std::path::Path;
use std::time::Duration;

use super::runs::{Toy, reversals};
use crate::error::{Error, Result};
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, Purpose};
use crate::train::checkpoint::NewCheckpoint;
use crate::train::data::{DataCache, NoCache};
use crate::train::events::{Listener, TrainEvent, TrainSummary};
use crate::train::report::Measurement;
use crate::train::run::{Request, Storage, run};
use crate::train::step::SingleProcess;

#[derive(Default)]
struct Memory {
    checkpoint: Vec<u8>,
    weights: Vec<f32>,
    metrics: String,
    page: String,
}

impl Storage for Memory {
    fn title(&self) -> String {
        "in memory".into()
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
        Err(Error::Setting("this test trains from scratch".into()))
    }

    fn remove_checkpoints(&mut self) -> Result<()> {
        self.checkpoint.clear();
        Ok(())
    }

    async fn save_checkpoint(&mut self, checkpoint: NewCheckpoint<'_>) -> Result<()> {
        self.checkpoint.clear();
        checkpoint.write(&mut self.checkpoint).await.map_err(Error::writing(Path::new("memory")))
    }

    fn has_model(&self) -> bool {
        !self.weights.is_empty()
    }

    async fn save_model(&mut self, model: &Model) -> Result<()> {
        self.weights = model.network.weights.read_all(model.network.device.gpu()).await?;
        Ok(())
    }

    fn save_report(&mut self, metrics: &str, page: &str) -> Result<()> {
        self.metrics = metrics.into();
        self.page = page.into();
        Ok(())
    }
}

/// Trains on a clock that advances a millisecond at each reading, and an hour in each validation.
fn train_in_memory(toy: &Toy) -> (TrainSummary, Memory) {
    let request = Request {
        device: &toy.device,
        corpus: &reversals(100..200),
        valid: Some(&toy.valid),
        options: &toy.options,
        tuning: Default::default(),
    };
    let time = Cell::new(Duration::ZERO);
    let clock = || time.replace(time.get() + Duration::from_millis(1));
    let on_event = &mut |event: &TrainEvent| {
        if let TrainEvent::Working(activity) = event
            && (&*activity.description, activity.done) == ("validating", Some(0.0))
        {
            time.set(time.get() + Duration::from_secs(3_600));
        }
        Continue(())
    };
    let listener = Listener { on_event, wants_stop: false };
    let mut memory = Memory::default();
    // Unlike the library's own `block_on`, another executor makes every wait return `Pending`.
    let running = run(request, None, &SingleProcess, &mut memory, &clock, listener);
    (pollster::block_on(running).unwrap(), memory)
}

#[test]
fn a_run_in_memory_learns_the_same_weights_as_one_in_a_folder() {
    let toy = Toy::new(|_| {});
    let (summary, memory) = train_in_memory(&toy);
    assert_eq!(summary.steps, 20);
    assert!(toy.final_weights().ends_with(bytemuck::cast_slice(&memory.weights)));
    assert!(memory.has_model() && memory.page.contains("in memory: finished"));
    safetensors::SafeTensors::deserialize(&memory.checkpoint).unwrap();
}

#[test]
fn the_total_time_includes_the_last_validation() {
    let (summary, memory) = train_in_memory(&Toy::new(|options| options.max_steps = Some(2)));
    assert!(summary.seconds > 3_600.0);
    assert!(memory.page.contains(r#"1.0 h</dd><dd class="note">in all"#));
    let last: Measurement = serde_json::from_str(memory.metrics.lines().last().unwrap()).unwrap();
    assert!(last.seconds > 3_600.0);
}
