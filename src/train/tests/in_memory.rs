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
use crate::train::events::Listener;
use crate::train::objective::Translation;
use crate::train::run::{Request, Storage, run};
use crate::train::step::SingleProcess;

#[derive(Default)]
struct Memory {
    checkpoint: Vec<u8>,
    weights: Vec<f32>,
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

    fn save_report(&mut self, _: &str, page: &str) -> Result<()> {
        self.page = page.into();
        Ok(())
    }
}

#[test]
fn a_run_in_memory_learns_the_same_weights_as_one_in_a_folder() {
    let toy = Toy::new(|_| {});
    let request = Request {
        device: &toy.device,
        corpus: &reversals(100..200),
        valid: Some(&toy.valid),
        options: &toy.options,
        tuning: Default::default(),
    };
    let time = Cell::new(Duration::ZERO);
    let clock = || time.replace(time.get() + Duration::from_millis(1));
    let listener = Listener { on_event: &mut |_| Continue(()), wants_stop: false };
    let mut memory = Memory::default();
    // Unlike the library's own `block_on`, another executor makes every wait return `Pending`.
    let running = run::<Translation>(request, None, &SingleProcess, &mut memory, &clock, listener);
    assert_eq!(pollster::block_on(running).unwrap().steps, 20);
    assert!(toy.final_weights().ends_with(bytemuck::cast_slice(&memory.weights)));
    assert!(memory.has_model() && memory.page.contains("in memory: finished"));
    safetensors::SafeTensors::deserialize(&memory.checkpoint).unwrap();
}
