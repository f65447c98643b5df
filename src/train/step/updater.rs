//! One training step on one device. A batch that does not fit the memory is split into passes
//! (micro-batches) whose gradients add up: gradient accumulation. The optimizer then runs once.

use std::hint::black_box;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::optimizer::plan_update;
use crate::error::{Error, Result};
use crate::gpu::Reader;
use crate::graph::{Batch, Description, Graph, Parameter, Plan, Store};
use crate::kernels::optimizer::State;
use crate::kernels::{
    Choice, Device, Executable, MAX_LOOP_ITERATIONS, Matrix, PinnedVariants, Step,
};
use crate::pretrained::Network;
use crate::text::batching::{self, Example, Lengths};
use crate::train::objective::{Objective, Translation};
use crate::train::settings::Recipe;

pub(crate) struct Updater<O = Translation> {
    device: Device,
    objective: O,
    batch: Batch,
    /// The source and target tokens that one pass holds.
    capacity: [usize; 2],
    recomputes: bool,
    /// A forward pass that only stores its vectors, if the loss compares a batch's examples.
    store_vectors: Option<Executable>,
    /// The forward and backward pass of one micro-batch.
    pub add_gradients: Executable,
    /// The optimizer's update.
    pub apply_gradients: Executable,
    /// Zero between steps.
    pub(in crate::train) gradients: Store,
    /// Adam's first moments, or Muon's momentum.
    means: Store,
    /// Adam's second moments. It holds nothing for the matrices that Muon updates.
    variances: Store,
    /// `[1, 2]`: the losses summed since they were last read, with label smoothing and without.
    pub(super) losses: Matrix,
    /// The number of terms in those sums.
    loss_terms: usize,
    pub(in crate::train) optimizer_state: Matrix,
    reader: Reader,
}

/// Everything that decides the order of a step's sums, and so the last bits of its result. A
/// checkpoint stores it, so that a resumed run rounds as an unbroken one does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::train) struct ExecutionPlan {
    pub adapter: String,
    /// The target tokens that one pass holds.
    pub rows: usize,
    /// Whether activations are recomputed in the backward pass (gradient checkpointing).
    pub recomputes: bool,
    pub variants: PinnedVariants,
}

pub(crate) struct StepStats {
    /// The mean training loss since the stats were last read.
    pub loss: f64,
    pub optimizer: State,
}

impl StepStats {
    /// The number of latest steps in a row that were skipped because their gradients were not
    /// finite. Loss scaling overflows now and then by design, so they count only at a scale of 1.
    pub(in crate::train) fn failures(&self) -> usize {
        let State { loss_scale, skipped_in_a_row, .. } = self.optimizer;
        if loss_scale <= 1.0 { skipped_in_a_row as usize } else { 0 }
    }
}

/// A trained parameter, or one of the optimizer's moments for it.
pub(in crate::train) struct TrainingTensor<'a> {
    /// `weights`, `means` or `variances`.
    pub kind: &'static str,
    pub description: &'a Description,
    pub store: &'a Store,
    pub parameter: Parameter,
}

impl Updater {
    /// Trains translation. `data` describes the examples that batches will be drawn from.
    pub async fn new(network: &Network, recipe: &Recipe, data: Lengths) -> Result<Self> {
        Self::fit_to_memory(network, recipe, data, recipe.batch_tokens).await
    }
}

impl<O: Objective> Updater<O> {
    /// Uses the largest passes that fit the memory, up to `max_rows` target tokens. Activations are
    /// recomputed only if the longest pair would not fit otherwise.
    pub async fn fit_to_memory(
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        max_rows: usize,
    ) -> Result<Self> {
        let device = network.device.with_precision(recipe.precision);
        let rows = data.longest[1]..=max_rows.min(data.total[1]).min(max_side_rows(network));
        match Self::build(&device, network, recipe, data, rows.clone(), false).await {
            Err(Error::OutOfMemory(_)) => {
                Self::build(&device, network, recipe, data, rows, true).await
            }
            other => other,
        }
    }

    /// Follows an earlier updater's plan. Returns `None` on another adapter, or if it does not fit.
    pub(super) async fn from_plan(
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        plan: &ExecutionPlan,
    ) -> Result<Option<Self>> {
        let is_possible = (data.longest[1]..=max_side_rows(network)).contains(&plan.rows);
        if plan.adapter != network.device.adapter().to_string() || !is_possible {
            return Ok(None);
        }
        let mut device = network.device.with_precision(recipe.precision);
        device.pins = plan.variants.clone().into();
        let rows = plan.rows..=plan.rows;
        match Self::build(&device, network, recipe, data, rows, plan.recomputes).await {
            Err(Error::OutOfMemory(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(in crate::train) async fn build(
        device: &Device,
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        rows: RangeInclusive<usize>,
        recomputes: bool,
    ) -> Result<Self> {
        let Network { transformer, weights, .. } = network;
        let objective = O::new(transformer, recipe, data);
        let stores = [(); 3].map(|()| weights.trained().same_layout());
        let losses = Matrix::declare(1, 2);
        let optimizer_state = Matrix::declare(1, State::WORDS);
        let record = |rows| {
            let capacity = [source_rows(rows, data, max_side_rows(network)), rows];
            let batch = objective.declare_batch(capacity, data);
            let new_graph = || {
                let loss_scale = State::loss_scale_in(&optimizer_state);
                Graph::training(device, weights, &stores[0], loss_scale, recipe.dropout)
            };
            let mut graph = new_graph().recomputing(recomputes);
            let row_losses = objective.record_loss(&mut graph, transformer, &batch);
            graph.add_to_total(&row_losses, &losses);
            let with_gradient = graph.backward();
            let update = plan_update(device, network, recipe, &stores, &optimizer_state);
            let mut plans = vec![graph.plan(&batch), update];
            if O::COMPARES_EXAMPLES {
                let mut graph = new_graph();
                objective.record_vectors(&mut graph, transformer, &batch);
                plans.push(graph.without_backward().plan(&batch));
            }
            (plans, (batch, capacity, with_gradient))
        };
        let (programs, (batch, capacity, with_gradient)) =
            Plan::fit_all(device, "training", rows, record).await?;
        let mut programs = programs.into_iter();
        let [add_gradients, apply_gradients] =
            [(); 2].map(|()| programs.next().expect("each plan is built"));
        let mut trained = network.trained().0.iter();
        if let Some((_, unused)) = trained.find(|(each, _)| !with_gradient.contains(each)) {
            return Err(Error::Setting(format!(
                "the parameter {} is trained, but the loss gives it no gradient",
                unused.name
            )));
        }
        let [gradients, means, variances] = stores;
        let updater = Self {
            device: device.clone(),
            objective,
            batch,
            capacity,
            recomputes,
            store_vectors: programs.next(),
            add_gradients,
            apply_gradients,
            gradients,
            means,
            variances,
            losses,
            loss_terms: 0,
            optimizer_state,
            reader: Reader::new(device.gpu(), State::WORDS)?,
        };
        updater.set_state(State::first(device.traits.half)).await?;
        Ok(updater)
    }

    pub(in crate::train) fn execution_plan(&self) -> ExecutionPlan {
        ExecutionPlan {
            adapter: self.device.adapter().to_string(),
            rows: self.capacity()[1],
            recomputes: self.recomputes,
            variants: PinnedVariants::of(self.choices()),
        }
    }

    pub(in crate::train) fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.add_gradients.choices.iter().chain(&self.apply_gradients.choices)
    }

    /// The network's device, at the recipe's precision.
    pub(in crate::train) fn device(&self) -> &Device {
        &self.device
    }

    pub fn capacity(&self) -> [usize; 2] {
        self.capacity
    }

    /// The trained parameters, and then the optimizer's moments.
    pub(in crate::train) fn tensors<'a>(&'a self, network: &'a Network) -> Vec<TrainingTensor<'a>> {
        let (parameters, weights) = network.trained();
        let stores = [("weights", weights), ("means", &self.means), ("variances", &self.variances)];
        let mut tensors = Vec::new();
        for (kind, store) in stores {
            for (parameter, description) in parameters.iter().filter(|each| store.holds(each.0)) {
                tensors.push(TrainingTensor { kind, description, store, parameter });
            }
        }
        tensors
    }

    /// Queues a whole step, without waiting for it. `seed` seeds dropout.
    pub async fn step(&mut self, batch: &[&Example], seed: u32, learning_rate: f32) -> Result<()> {
        self.add_gradients(batch, seed).await?;
        self.apply_gradients(learning_rate).await
    }

    pub(in crate::train) async fn apply_gradients(&mut self, learning_rate: f32) -> Result<()> {
        self.apply_gradients.run(&Step { learning_rate, ..Step::default() }, &[]).await
    }

    /// Accumulates the gradient of the batch's mean loss.
    pub async fn add_gradients(&mut self, batch: &[&Example], seed: u32) -> Result<()> {
        self.add_gradients_of_share(batch, 0..batch.len(), seed).await
    }

    /// Gradient accumulation: adds the gradient of the examples in `share`, one pass at a time.
    pub(super) async fn add_gradients_of_share(
        &mut self,
        batch: &[&Example],
        share: Range<usize>,
        seed: u32,
    ) -> Result<()> {
        let terms = self.objective.loss_terms(batch);
        let examples = batch.len();
        let first_step =
            Step { seed, token_weight: 1.0 / terms as f32, examples, ..Step::default() };
        // Gradient caching (Gao et al., 2021): if the loss compares examples of different passes,
        // all their vectors are computed first. Each pass then repeats its own, with the same dropout.
        let is_split = share.len() < examples || batching::passes(batch, self.capacity).count() > 1;
        if let Some(store_vectors) = self.store_vectors.as_mut().filter(|_| is_split) {
            let mut step = first_step;
            for pass in batching::passes(batch, self.capacity) {
                let packed = self.objective.pack(pass);
                self.batch.run(store_vectors, &packed, step).await?;
                step = packed.step_after(step);
            }
        }
        // Dropout depends on a row's index in the whole batch, so splitting it changes no mask.
        let mut step = self.objective.pack(&batch[..share.start]).step_after(first_step);
        for pass in batching::passes(&batch[share], self.capacity) {
            let packed = self.objective.pack(pass);
            self.batch.run(&mut self.add_gradients, &packed, step).await?;
            step = packed.step_after(step);
        }
        self.loss_terms += terms;
        Ok(())
    }

    /// Does the host's work for a step and submits nothing. Returns the number of dispatches.
    pub fn dry_run(&mut self, batch: &[&Example]) -> usize {
        let mut dispatches = 0;
        for pass in batching::passes(batch, self.capacity) {
            let packed = black_box(self.objective.pack(pass));
            dispatches += self.add_gradients.dry_run(&packed.sizes_in(Step::default()));
        }
        dispatches + self.apply_gradients.dry_run(&Step::default())
    }

    /// The loss of one example. It changes nothing, if the stats have been read since the last step.
    pub(in crate::train) async fn loss_of(&mut self, example: &Example) -> Result<f64> {
        self.add_gradients(&[example], 0).await?;
        self.gradients.clear(self.device.gpu());
        Ok(self.read_stats().await?.loss)
    }

    pub(super) fn scales_loss(&self) -> bool {
        self.device.traits.half
    }

    /// Resets the optimizer and the loss totals. The weights stay as they are.
    pub(in crate::train) async fn reset(&mut self) -> Result<()> {
        self.read_stats().await?;
        self.means.clear(self.device.gpu());
        self.variances.clear(self.device.gpu());
        self.set_state(State::first(self.device.traits.half)).await
    }

    pub(in crate::train) async fn state(&mut self) -> Result<State> {
        let buffer = &self.optimizer_state.buffer;
        Ok(self.reader.read(self.device.gpu(), buffer, 0, State::WORDS).await?[0])
    }

    pub(in crate::train) async fn set_state(&self, mut state: State) -> Result<()> {
        // A run that has moved to an adapter without f16 needs no loss scale.
        if !self.device.traits.half {
            state.loss_scale = 1.0;
        }
        self.device.gpu().write(&self.optimizer_state.buffer, 0, &[state]).await
    }

    /// Waits for the queued steps, reads their loss and the optimizer's state, and zeroes the loss.
    pub async fn read_stats(&mut self) -> Result<StepStats> {
        let optimizer = self.state().await?;
        let gpu = self.device.gpu();
        let total = self.losses.read_with(&mut self.reader, gpu, 1).await?[0];
        self.losses.write(gpu, &[0.0; 2]).await?;
        let terms = std::mem::take(&mut self.loss_terms);
        Ok(StepStats { loss: f64::from(total) / terms as f64, optimizer })
    }
}

/// The most source or target tokens in a pass. A model with one stack may put both in one table.
fn max_side_rows(network: &Network) -> usize {
    MAX_LOOP_ITERATIONS / 2 * network.transformer.config.stacks().count()
}

/// Enough source rows for nearly every batch. The rare batch with more takes a second pass.
fn source_rows(target_rows: usize, data: Lengths, limit: usize) -> usize {
    let typical = target_rows as f64 * data.total[0] as f64 / data.total[1] as f64;
    let spare = (5.0 * typical.sqrt()).min(typical / 4.0);
    ((typical + spare) as usize).min(data.total[0]).min(limit).max(data.longest[0])
}
