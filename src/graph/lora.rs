//! LoRA (Hu et al., 2021): a frozen projection `W` acts as `W + up · down`, and only the two
//! low-rank factors are trained. They are the paper's `B` and `A`.

use std::collections::HashMap;

use super::{Init, Parameter, Parameters, Plan, Role, Store};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::kernels::activation::{Activation, Elementwise};
use crate::kernels::matmul::{self, Epilogue, plain};
use crate::kernels::{Device, Matrix, Recorder, Step, WeightFormat};

/// The most elements that are merged at once, so that saving needs almost no device memory.
const MERGED_AT_ONCE: usize = 1 << 17;

/// The LoRA factors of a whole model.
pub(crate) struct Lora {
    pub parameters: Parameters,
    pub store: Store,
    by_weight: HashMap<usize, LoraFactors>,
}

/// The two factors of one projection. They are parameters of [`Lora::store`].
#[derive(Clone, Copy)]
pub(super) struct LoraFactors {
    /// `[rank, inputs]`
    pub down: Parameter,
    /// `[outputs, rank]`. It starts at zero, so that training starts from the unchanged model.
    pub up: Parameter,
}

impl Lora {
    /// Allocates both factors, filled with zeros, for each projection of a model.
    pub fn new(gpu: &Gpu, model: &Parameters, rank: usize) -> Result<Self> {
        let mut parameters = Parameters::default();
        let mut by_weight = HashMap::new();
        for (weight, description) in model.iter().filter(|(_, each)| each.is_projection()) {
            let mut root = parameters.root();
            let mut scope = root.within(description.name.trim_end_matches(".weight"));
            let inputs = description.columns();
            let outputs = description.rows();
            let init = Init::Xavier { fans: inputs + rank };
            let down = scope.declare("lora_down", &[rank, inputs], Role::Projection, init);
            let up = scope.declare("lora_up", &[outputs, rank], Role::Projection, Init::Zeros);
            by_weight.insert(weight.0, LoraFactors { down, up });
        }
        let store = Store::lay_out(gpu, &parameters, WeightFormat::F32)?;
        gpu.require_memory("the model", store.bytes())?;
        store.allocate(gpu)?;
        Ok(Self { parameters, store, by_weight })
    }
}

impl Store {
    pub(super) fn lora_factors(&self, weight: Parameter) -> Option<LoraFactors> {
        self.lora.as_ref()?.by_weight.get(&weight.0).copied()
    }

    /// The store whose parameters training changes.
    pub fn trained(&self) -> &Self {
        self.lora.as_ref().map_or(self, |lora| &lora.store)
    }

    /// Reads a parameter from the device, plus `up · down` if it has LoRA factors.
    pub async fn read_merged(&self, device: &Device, parameter: Parameter) -> Result<Vec<f32>> {
        let Some(LoraFactors { down, up }) = self.lora_factors(parameter) else {
            return self.read(device.gpu(), parameter).await;
        };
        let (downs, ups) = (self.trained().shards(down), self.trained().shards(up));
        let (weights, mut values) = (self.shards(parameter), Vec::new());
        let at_once = (MERGED_AT_ONCE / self.columns(parameter)).max(1);
        let mut row = 0;
        while row < self.rows(parameter) {
            let [weight, up] = [&weights, &ups].map(|shards| {
                let shard = shards.iter().rfind(|shard| shard.first_row <= row);
                let shard = shard.expect("the first shard starts at row 0");
                shard.matrix.slice_rows(row - shard.first_row, at_once)
            });
            let rows = weight.rows.capacity().min(up.rows.capacity());
            let (mut recorder, merged) =
                (Recorder::new(device), Matrix::declare(rows, weight.columns));
            let copy = Elementwise::from(Activation::None);
            copy.forward(&mut recorder, &weight.slice_rows(0, rows), None, &merged);
            for down in &downs {
                let (up, add) =
                    (down.columns_of(&up.slice_rows(0, rows)), Epilogue::accumulate_if(true));
                matmul::record(&mut recorder, plain(&up), plain(&down.matrix), &merged, add);
            }
            if Plan::new(recorder, 0).run_once(&Step::default()).await? {
                values.append(&mut merged.read(device.gpu(), rows).await?);
                row += rows;
            }
        }
        Ok(values)
    }
}
