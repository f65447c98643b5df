//! Everything before a run's first step, in order: the corpora, the model, the tokens, validation,
//! tuning, the memory for training, and the initial weights.

use std::path::Path;
use std::sync::Arc;

use super::host::Storage;
use super::model_setup::{self, InitialModel};
use super::request::Request;
use super::seeds::Seeds;
use super::trainer::Trainer;
use crate::error::{Error, Result, require};
use crate::pretrained::{Model, Network};
use crate::train::checkpoint::{Checkpoint, RunState};
use crate::train::data::{
    CorpusDigest, CorpusScan, Dataset, HoldOut, SplitCorpus, SplitKind, tokenize_validation,
};
use crate::train::events::{Listener, TrainEvent};
use crate::train::objective::{Objective, Pair, Validator};
use crate::train::report::History;
use crate::train::settings::{Recipe, TrainOptions, TrainTask, Workload, cannot_resume};
use crate::train::step::{Communicator, WeightAverage, Worker};

pub(super) async fn prepare<'a, O: Objective>(
    request: Request<'_>,
    checkpoint: Option<Checkpoint>,
    communicator: &'a dyn Communicator,
    storage: &impl Storage,
    listener: &mut Listener<'_>,
) -> Result<Trainer<'a, O>> {
    let gpu = request.device.gpu();
    let bytes_before = gpu.allocated_bytes();
    let resumed = match &checkpoint {
        Some(checkpoint) => Some(resumed_state(&checkpoint.state, request.options)?),
        None => None,
    };
    let resumed = resumed.as_ref();

    let (corpus, valid) = read_corpora(request, resumed, listener)?;
    let InitialModel { mut recipe, model, base } =
        initial_model::<O>(request, resumed, &corpus, storage, listener).await?;
    let mut model = Arc::new(model);
    let advise = with_memory_advice(&recipe);

    let limit = recipe.max_sentence_tokens;
    let (data, held_out) = corpus.tokenize::<O>(&model, limit, storage.data_cache(), listener)?;
    let unshared = Arc::get_mut(&mut model).expect("only the validator will share the model");
    O::note_data(unshared, &mut recipe, data.tokens.lengths())?;

    listener.working("building the shaders", None);
    let mut validator = validator::<O>(request, &model, held_out, &recipe).await.map_err(advise)?;
    let work = Workload {
        epoch: data.lengths.total[1],
        pairs: data.lengths.count,
        validation: validator.as_ref().map_or(0, Validator::cost),
    };
    let ranks = communicator.size();
    let network = &model.network;
    if resumed.is_none() {
        recipe.fit_to(work, request.options);
        O::check_batches(&recipe, data.lengths)?;
        let has_tuned =
            tune::<O>(request, network, &recipe, &data, ranks, listener).map_err(advise)?;
        // Validation must choose its variants from the tuned cache, as it will after resuming.
        if let Some(validator) = validator.as_mut().filter(|_| has_tuned) {
            validator.build_programs().await.map_err(advise)?;
        }
    }

    let plan = resumed.map(|state| &state.execution_plan);
    let mut worker =
        Worker::new(communicator, network, &recipe, data.lengths, plan).await.map_err(advise)?;
    if resumed.is_some_and(|state| !worker.follows_plan || state.ranks != ranks) {
        log::warn!(
            "the adapter, its memory or the number of ranks has changed, so the result will differ \
             from an unbroken run's by rounding"
        );
    }
    let average = initial_weights(checkpoint, network, &recipe, &mut worker).await?;

    let state = RunState {
        tokenizers: if base.is_some() { Vec::new() } else { model.tokenizers.to_texts()? },
        recipe,
        train: corpus.digest,
        valid,
        split: corpus.kind,
        base,
        execution_plan: worker.updater.execution_plan(),
        ranks,
        step: resumed.map_or(0, |state| state.step),
        pairs_drawn: resumed.map_or(0, |state| state.pairs_drawn),
        history: resumed.map_or_else(History::default, |state| state.history.clone()),
    };
    let device_bytes = gpu.allocated_bytes().saturating_sub(bytes_before);
    Ok(Trainer { state, model, data, validator, work, worker, average, device_bytes })
}

/// The saved state, with the changes that the options make to its recipe.
fn resumed_state(saved: &RunState, options: &TrainOptions) -> Result<RunState> {
    if saved.base.is_none() && options.from.is_some() {
        return Err(cannot_resume("the run started from scratch, and now has `from`"));
    }
    let recipe = saved.recipe.resumed_with(options)?;
    require!(
        recipe.max_steps >= saved.step,
        "`max_steps` is {}, and the run has already made {}",
        recipe.max_steps,
        saved.step
    );
    Ok(RunState { recipe, ..saved.clone() })
}

/// Reads and splits the training corpus, and returns it with the validation corpus's digest. A
/// resumed run must find the same text in both.
fn read_corpora<'a>(
    request: Request<'a>,
    resumed: Option<&RunState>,
    listener: &mut Listener,
) -> Result<(SplitCorpus<'a>, Option<CorpusDigest>)> {
    listener.working("reading the corpus", None);
    let train = CorpusScan::of(request.corpus)?;
    let (source, target) = train.first_pair().clone();
    listener.emit(TrainEvent::CorpusRead { source, target });
    let mut valid = None;
    if let Some(corpus) = request.valid {
        let scan = CorpusScan::of(corpus)?;
        scan.warn_of_overlap_with(&train);
        valid = Some(scan.digest);
    }
    if let Some(state) = resumed {
        require_same_data("training", Some(&state.train), Some(&train.digest))?;
        require_same_data("validation", state.valid.as_ref(), valid.as_ref())?;
    }
    let kind = resumed.map_or(SplitKind::BySource, |state| state.split);
    Ok((SplitCorpus::new(request.corpus, train, hold_out(request, resumed), kind), valid))
}

fn require_same_data(
    purpose: &str,
    old: Option<&CorpusDigest>,
    new: Option<&CorpusDigest>,
) -> Result<()> {
    if old == new {
        return Ok(());
    }
    let [old, new] = [old, new].map(|digest| digest.map_or(0, |digest| digest.pairs));
    Err(cannot_resume(&if old == new {
        format!("the text or the order of the {purpose} data has changed")
    } else {
        format!("the {purpose} data had {old} pairs and now has {new}")
    }))
}

/// The name of the model to fine-tune, which a resumed run need not be given again.
fn base_model_name<'a>(request: Request<'a>, resumed: Option<&'a RunState>) -> Option<&'a Path> {
    let saved = resumed.and_then(|state| state.base.as_ref());
    request.options.from.as_deref().or(saved.map(|base| Path::new(&base.name)))
}

fn hold_out(request: Request, resumed: Option<&RunState>) -> HoldOut {
    match (request.valid, base_model_name(request, resumed)) {
        (Some(_), _) => HoldOut::Nothing,
        (None, Some(_)) => HoldOut::FINE_TUNING,
        (None, None) => HoldOut::FROM_SCRATCH,
    }
}

async fn initial_model<O: Objective>(
    request: Request<'_>,
    resumed: Option<&RunState>,
    corpus: &SplitCorpus<'_>,
    storage: &impl Storage,
    listener: &mut Listener<'_>,
) -> Result<InitialModel> {
    let mut initial = match base_model_name(request, resumed) {
        Some(name) => {
            model_setup::from_base::<O>(request, resumed, name, corpus, storage, listener).await?
        }
        None => model_setup::from_scratch::<O>(request, resumed, corpus, storage, listener)?,
    };
    model_setup::check_unknown_text(&initial, corpus, resumed.is_some())?;
    let InitialModel { recipe, model, .. } = &mut initial;
    model.prompt = recipe.prompt.clone();
    if O::TASK != TrainTask::Translate {
        model.tokenizers.set_languages(model.prompt.source_lang.as_deref(), None)?;
    }
    if let Some(rank) = recipe.lora {
        model.network.add_lora(rank).await?;
    }
    // Training needs at least the gradients and one moment. Refuse now, before the slow tokenizing.
    let least_bytes = 2 * model.network.trained().1.bytes();
    let room = request.device.gpu().require_memory("training", least_bytes);
    room.map_err(with_memory_advice(recipe))?;
    Ok(initial)
}

/// Validates on the caller's pairs, or else on the held-out ones, if there are any.
async fn validator<O: Objective>(
    request: Request<'_>,
    model: &Arc<Model>,
    held_out: Vec<Pair>,
    recipe: &Recipe,
) -> Result<Option<O::Validator>> {
    let pairs = match request.valid {
        Some(valid) => valid.pairs()?,
        None => held_out,
    };
    let limit = recipe.max_sentence_tokens;
    let pairs = tokenize_validation::<O>(model, pairs, limit, request.valid.is_some())?;
    if pairs.is_empty() {
        return Ok(None);
    }
    let mut validator = O::Validator::new(model.clone(), pairs, recipe);
    validator.build_programs().await?;
    Ok(Some(validator))
}

/// Tunes the shader variants if that is worthwhile, and returns whether it did.
#[cfg_attr(target_family = "wasm", allow(unused_variables, clippy::extra_unused_type_parameters))]
fn tune<O: Objective>(
    request: Request,
    network: &Network,
    recipe: &Recipe,
    data: &Dataset,
    ranks: usize,
    listener: &mut Listener,
) -> Result<bool> {
    // There is no tuning on the web: it would block the thread, and no disk cache keeps its results.
    #[cfg(target_family = "wasm")]
    return Ok(false);
    #[cfg(not(target_family = "wasm"))]
    {
        let Request { options, tuning: limits, .. } = request;
        super::tuning::Tuner { network, recipe, data, options, ranks, limits }.tune::<O>(listener)
    }
}

/// Gives every rank the checkpoint's weights, or else random values for those that are new.
/// Returns the average of the weights so far.
async fn initial_weights(
    checkpoint: Option<Checkpoint>,
    network: &Network,
    recipe: &Recipe,
    worker: &mut Worker<'_, impl Objective>,
) -> Result<WeightAverage> {
    let mut average = WeightAverage::default();
    if let Some(checkpoint) = checkpoint {
        let saved = checkpoint.restore(network, &worker.updater).await?;
        // If the run's length has changed, the earlier snapshots are no longer near its end.
        if checkpoint.state.recipe.max_steps == recipe.max_steps {
            average = saved;
        }
    } else if !recipe.fine_tunes() || recipe.lora.is_some() {
        network.initialise(Seeds::new(recipe.seed).weights).await?;
    }
    worker.broadcast_state(network).await?;
    Ok(average)
}

/// For `map_err`: adds the settings that save memory to an out-of-memory error.
fn with_memory_advice(recipe: &Recipe) -> impl Fn(Error) -> Error + Copy + use<> {
    let lora = if recipe.fine_tunes() && recipe.lora.is_none() { "`lora` or " } else { "" };
    move |error| match error {
        Error::OutOfMemory(problem) => Error::OutOfMemory(format!(
            "{problem}; {lora}a lower `max_sentence_tokens` may also help"
        )),
        other => other,
    }
}
