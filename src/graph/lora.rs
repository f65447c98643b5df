//! LoRA (Hu et al., 2021): a frozen projection `W` acts as `W + up · down`, and only the two
//! low-rank factors are trained. They are the paper's `B` and `A`.

use std::collections::HashMap;

use super::{Description, Init, Parameter, Parameters, Plan, Role, Store};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::kernels::activation::{Activation, Elementwise};
use crate::kernels::matmul::{self, Epilogue, plain};
use crate::kernels::{Device, Matrix, Recorder, Step, WeightFormat};

/// The most elements that are merged at once, so that saving needs almost no device memory.
const MERGED_AT_ONCE: usize = 1 << 17;

/// The LoRA factors of a whole model, and its task head, which PEFT calls `modules_to_save`.
pub(crate) struct Lora {
    pub parameters: Parameters,
    pub store: Store,
    by_weight: HashMap<usize, LoraFactors>,
    /// The model's parameters that are trained whole, each with the copy here that replaces it.
    copies: Vec<(Parameter, Parameter)>,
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
    /// Allocates both factors, filled with zeros, for each projection of a model, and a copy of each
    /// parameter that `is_trained_whole`.
    pub fn new(
        gpu: &Gpu,
        model: &Parameters,
        rank: usize,
        is_trained_whole: impl Fn(&Description) -> bool,
    ) -> Result<Self> {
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
        let mut copies = Vec::new();
        for (original, each) in model.iter().filter(|(_, each)| is_trained_whole(each)) {
            let copy = parameters.root().declare(&each.name, &each.shape, each.role, Init::Zeros);
            copies.push((original, copy));
        }
        let store = Store::lay_out(gpu, &parameters, WeightFormat::F32)?;
        gpu.require_memory("the model", store.bytes())?;
        store.allocate(gpu)?;
        Ok(Self { parameters, store, by_weight, copies })
    }

    /// Gives each copy its original's values. `frozen` must not have these adapters yet.
    pub async fn copy_from(&self, gpu: &Gpu, frozen: &Store) -> Result<()> {
        for &(original, copy) in &self.copies {
            self.store.write(gpu, copy, &frozen.read(gpu, original).await?).await?;
        }
        Ok(())
    }

    /// Whether this parameter of [`parameters`](Self::parameters) is a copy, and not a factor.
    pub fn is_copy(&self, trained: Parameter) -> bool {
        self.copies.iter().any(|&(_, copy)| copy == trained)
    }

    pub(super) fn trainable_copy(&self, original: Parameter) -> Option<Parameter> {
        self.copies.iter().find(|(each, _)| *each == original).map(|&(_, copy)| copy)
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

/// Trained LoRA factors on the host, which change a weight by `scale · up · down`.
pub(crate) struct LoraUpdate {
    /// `[outputs, rank]`
    pub up: Vec<f32>,
    /// `[rank, inputs]`
    pub down: Vec<f32>,
    pub rank: usize,
    pub scale: f32,
}

impl LoraUpdate {
    /// Adds the update to `weight[outputs, inputs]`. The device does the arithmetic.
    pub async fn add_to(&self, device: &Device, weight: &mut [f32]) -> Result<()> {
        let inputs = self.down.len() / self.rank;
        let down = upload(device.gpu(), &self.down, inputs).await?;
        let rows_at_once = (8 * MERGED_AT_ONCE / inputs).max(1);
        let ups = self.up.chunks(rows_at_once * self.rank);
        for (weight, up) in weight.chunks_mut(rows_at_once * inputs).zip(ups) {
            let merged = upload(device.gpu(), weight, inputs).await?;
            let up = upload(device.gpu(), up, self.rank).await?;
            let record = || {
                let mut recorder = Recorder::new(device);
                let scaled = recorder.scratch(up.rows, self.rank);
                let scaling = Elementwise { scale: self.scale, ..Activation::None.into() };
                scaling.forward(&mut recorder, &up, None, &scaled);
                let add = Epilogue::accumulate_if(true);
                matmul::record(&mut recorder, plain(&scaled), plain(&down), &merged, add);
                Plan::new(recorder, 0)
            };
            while !record().run_once(&Step::default()).await? {}
            weight.copy_from_slice(&merged.read(device.gpu(), weight.len() / inputs).await?);
        }
        Ok(())
    }
}

async fn upload(gpu: &Gpu, values: &[f32], columns: usize) -> Result<Matrix> {
    let matrix = Matrix::declare(values.len() / columns, columns);
    gpu.allocate(std::slice::from_ref(&matrix.buffer))?;
    matrix.write(gpu, values).await?;
    Ok(matrix)
}
