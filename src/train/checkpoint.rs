//! All that a run needs to go on, in one safetensors file. The format is permanent, and
//! `docs/formats.md` describes it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::averaging::Average;
use super::data::Digest;
use super::metrics::History;
use super::updater::Arrangement;
use super::{Recipe, Updater};
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::gpu::block_on;
use crate::graph::{Description, Parameter, Store};
use crate::kernels::optimizer::State;
use crate::pretrained::{self, LazyTensor, Network, stage_tensors};

const FORMAT_VERSION: u64 = 1;
/// The key in the file's header that holds the [`Record`].
const RECORD: &str = "wgformer";
const OPTIMIZER: &str = "optimizer";

/// What a run is, and where it stands.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub recipe: Recipe,
    pub train: Digest,
    pub valid: Option<Digest>,
    /// The model that is fine-tuned.
    pub base: Option<Base>,
    /// Otherwise the tokenizers that were learned.
    pub tokenizers: Vec<String>,
    pub arrangement: Arrangement,
    pub ranks: usize,
    pub step: usize,
    pub pairs_drawn: u64,
    pub history: History,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Base {
    /// An absolute path, or a Hugging Face id.
    pub name: String,
    /// Of its weights.
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
struct Note<R> {
    format_version: u64,
    /// Those in the `average.` tensors.
    snapshots: usize,
    #[serde(flatten)]
    record: R,
}

pub(super) struct TrainingTensor<'a> {
    kind: &'static str,
    description: &'a Description,
    pub store: &'a Store,
    pub parameter: Parameter,
}

/// The trained parameters, and the optimiser's moments of them.
pub(super) fn training_tensors<'a>(
    network: &'a Network,
    updater: &'a Updater,
) -> impl Iterator<Item = TrainingTensor<'a>> {
    let (parameters, weights) = network.trained();
    let stores =
        [("weights", weights), ("means", &updater.means), ("variances", &updater.variances)];
    stores.into_iter().flat_map(|(kind, store)| {
        let held = parameters.iter().filter(|&(parameter, _)| store.holds(parameter));
        held.map(move |(parameter, description)| TrainingTensor {
            kind,
            description,
            store,
            parameter,
        })
    })
}

impl Record {
    pub fn stage(
        &self,
        (folder, name): (&Path, &str),
        network: &Network,
        updater: &mut Updater,
        average: &Average,
    ) -> Result<StagedFile> {
        let (state, step) = (bytemuck::pod_collect_to_vec(&[updater.state()?]), self.step);
        let mut tensors = vec![LazyTensor {
            name: OPTIMIZER.into(),
            shape: vec![State::WORDS],
            values: Box::new(|| Ok(state)),
        }];
        for TrainingTensor { kind, description, store, parameter } in
            training_tensors(network, updater)
        {
            tensors.push(lazy(kind, description, move || {
                let values = block_on(store.read(network.device.gpu(), parameter))?;
                let is_sound = values.iter().all(|value| value.is_finite());
                is_sound.then_some(values).ok_or(Error::Diverged { step })
            }));
        }
        let mut rest = &average.values[..];
        for (_, description) in network.trained().0.iter() {
            if let Some(values) = rest.split_off(..description.len()) {
                tensors.push(lazy("average", description, || Ok(values.into())));
            }
        }
        let note =
            Note { format_version: FORMAT_VERSION, snapshots: average.snapshots, record: self };
        let note = serde_json::to_string(&note).expect("every key is text");
        stage_tensors(folder, name, Some((RECORD, &note)), tensors)
    }
}

fn lazy<'a>(
    kind: &str,
    description: &Description,
    values: impl FnOnce() -> Result<Vec<f32>> + 'a,
) -> LazyTensor<'a> {
    let Description { name, shape, .. } = description;
    LazyTensor { name: format!("{kind}.{name}"), shape: shape.clone(), values: Box::new(values) }
}

/// A checkpoint whose tensors have been read through once, and are still on disk.
pub(super) struct Checkpoint {
    pub path: PathBuf,
    pub record: Record,
    snapshots: usize,
    file: pretrained::Checkpoint,
}

impl Checkpoint {
    /// A damaged file is an [`Error::File`], and one of a later format an [`Error::Setting`].
    pub fn open(path: &Path) -> Result<Self> {
        let damaged = |problem: &dyn std::fmt::Display| {
            Error::in_file(path, format!("it is not a whole checkpoint ({problem})"))
        };
        let file = pretrained::Checkpoint::open_file(path)?;
        let note = file.note(RECORD).ok_or_else(|| damaged(&"it has no record of a run"))?;
        let note: Value = serde_json::from_str(note).map_err(|error| damaged(&error))?;
        if let Some(version) =
            note["format_version"].as_u64().filter(|&found| found > FORMAT_VERSION)
        {
            return Err(Error::Setting(format!(
                "{}: its format_version is {version}, and this wgformer reads {FORMAT_VERSION}; upgrade wgformer",
                path.display()
            )));
        }
        let Note::<Record> { snapshots, record, .. } =
            Note::deserialize(note).map_err(|error| damaged(&error))?;
        record.recipe.validate().map_err(|error| damaged(&error))?;
        let Record { recipe, step, pairs_drawn, train, history, .. } = &record;
        // Finding the order of the data takes time in proportion to the pairs drawn.
        let most_drawn = (*step as u64).saturating_mul(train.pairs.min(recipe.batch_tokens) as u64);
        if *step > recipe.max_steps
            || *pairs_drawn > most_drawn
            || history.at(*step).is_none()
            || snapshots > recipe.average
        {
            return Err(damaged(&"its counts disagree"));
        }
        for name in file.names() {
            file.read(name, 0..file.shape(name).unwrap_or_default().iter().product())?;
        }
        Ok(Self { path: path.into(), record, snapshots, file })
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        if self.file.shape(name) != Some(shape) {
            return Err(Error::in_file(
                &self.path,
                format!("it has no tensor {name} of the shape {shape:?}"),
            ));
        }
        self.file.read(name, 0..shape.iter().product())
    }

    pub fn restore(&self, network: &Network, updater: &Updater) -> Result<Average> {
        let read =
            |kind, each: &Description| self.tensor(&format!("{kind}.{}", each.name), &each.shape);
        for TrainingTensor { kind, description, store, parameter } in
            training_tensors(network, updater)
        {
            block_on(store.write(network.device.gpu(), parameter, &read(kind, description)?))?;
        }
        updater.set_state(bytemuck::cast_slice(&self.tensor(OPTIMIZER, &[State::WORDS])?)[0])?;
        let mut average = Average { snapshots: self.snapshots, values: Vec::new() };
        for (_, description) in network.trained().0.iter().filter(|_| self.snapshots > 0) {
            average.values.append(&mut read("average", description)?);
        }
        Ok(average)
    }
}
