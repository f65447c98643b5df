//! All that comes before a run's first step: the recipe, the model, the data and the memory.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use xxhash_rust::xxh3::Xxh3;

use super::averaging::Average;
use super::checkpoint::{Base, Checkpoint, Record};
use super::data::{Digest, HELD_OUT_ONE_IN, TrainingText};
use super::data_cache::DataCache;
use super::events::Listener;
use super::metrics::History;
use super::recipe::Workload;
use super::run::Run;
use super::run_folder::RunFolder;
use super::settings::cannot_resume;
use super::team::{Member, Team};
use super::trainer::{Seeds, Trainer};
use super::tuning::{Tuner, TuningLimits};
use super::validation::Validator;
use super::{Preset, Recipe, TrainEvent, TrainOptions, TrainSummary};
use crate::error::{Error, Result, require};
use crate::infer::Translator;
use crate::kernels::{Device, Precision, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::{GenerationConfig, Model, Network, Purpose, read_architecture};
use crate::text::{Corpus, Tokenizers};

/// What a caller asks for.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub device: &'a Device,
    pub corpus: &'a Corpus,
    pub valid: Option<&'a Corpus>,
    pub folder: &'a Path,
    pub options: &'a TrainOptions,
    pub tuning: TuningLimits,
}

impl Task<'_> {
    pub fn run(
        self,
        team: &dyn Team,
        on_event: &mut dyn FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<TrainSummary> {
        let (started, options) = (Instant::now(), self.options);
        let mut listener = Listener { on_event, wants_stop: false };
        options.check()?;
        // A run on a mock device saves nothing, but needs somewhere to keep its tokenized corpus.
        let temporary = self.device.gpu().is_mock.then(tempfile::tempdir).transpose();
        let temporary = temporary.map_err(Error::writing(&std::env::temp_dir()))?;
        let path = temporary.as_ref().map_or(self.folder, |temporary| temporary.path());
        let mut folder = RunFolder::lock(path)?;
        let checkpoint = if options.resume { folder.resume()? } else { None };
        if checkpoint.is_none() && !options.overwrite {
            folder.require_unused()?;
        }
        let device = &self.device.with_gentle_pace(options.gentle);
        let mut trainer = Task { device, folder: path, ..self }.prepare(
            team,
            checkpoint.as_ref(),
            &mut listener,
        )?;
        if let Some(time) = options.max_time.filter(|_| checkpoint.is_none()) {
            listener.working("measuring the speed", None);
            trainer.fill_time(time, started, options)?;
        }
        if checkpoint.is_none() {
            folder.remove_checkpoints()?;
        }
        drop(checkpoint);
        Run::new(trainer, folder, listener, options.save_every, started).complete()
    }

    fn prepare<'t>(
        self,
        team: &'t dyn Team,
        checkpoint: Option<&Checkpoint>,
        listener: &mut Listener,
    ) -> Result<Trainer<'t>> {
        let (gpu, saved) = (self.device.gpu(), checkpoint.map(|each| &each.record));
        let bytes_before = gpu.allocated_bytes();
        let resumed = saved.map(|saved| self.resumed_recipe(saved)).transpose()?;
        listener.working("reading the corpus", None);
        let (train, valid) = (Digest::of(self.corpus)?, self.valid.map(Digest::of).transpose()?);
        saved.map(|saved| require_same_data(saved, &train, valid.as_ref())).transpose()?;

        let cache = DataCache::open(self.device.cache.folder(), self.folder)?;
        let saved_base = saved.and_then(|saved| saved.base.as_ref());
        let from = self.options.from.as_deref().or(saved_base.map(|base| Path::new(&base.name)));
        let hold_out_one_in =
            valid.is_none().then_some(HELD_OUT_ONE_IN[usize::from(from.is_some())]);
        let text = TrainingText::new(self.corpus, &train, hold_out_one_in);
        let (mut recipe, mut model, base) = match from {
            Some(from) => self.load_base(from, resumed, saved_base)?,
            None => {
                let recipe = resumed.map_or_else(|| self.recipe_from_scratch(train.pairs), Ok)?;
                let tokenizers = match saved {
                    Some(saved) => Tokenizers::from_texts(&saved.tokenizers)?,
                    None => text.cached_tokenizers(&recipe, &cache, listener)?,
                };
                self.blank_model(recipe, tokenizers)?
            }
        };
        model.prompt = recipe.prompt.clone();
        recipe.lora.map(|rank| model.network.add_lora(rank)).transpose()?;
        // Gradients and one moment at least. Tokenizing may take long, so this is refused first.
        gpu.require_room("training", 2 * model.network.trained().1.bytes())
            .map_err(with_advice(&recipe))?;

        let shared = std::sync::Arc::new(model);
        let mut data = text.tokenize(
            &Translator::new(shared.clone()),
            recipe.max_sentence_tokens,
            &cache,
            listener,
        )?;
        let mut model = std::sync::Arc::into_inner(shared).expect("nothing else holds the model");
        let ratio = &mut model.generation.length_ratio;
        let least_ratio = if recipe.fine_tunes() { *ratio } else { 0.0 };
        *ratio = GenerationConfig::length_ratio_for(data.tokens.lengths()).max(least_ratio);
        let mut model = Translator::new(model);

        listener.working("building the shaders", None);
        let pairs = self.valid.map_or(Ok(std::mem::take(&mut data.held_out)), Corpus::pairs)?;
        let validator = Validator::new(&model, pairs, &recipe).map_err(with_advice(&recipe))?;
        require!(
            self.valid.is_none() || validator.is_some(),
            "every validation pair is longer than {} tokens; raise max-sentence-tokens or split the pairs",
            recipe.max_sentence_tokens
        );
        let work = Workload {
            epoch: data.lengths.total[1],
            validation: validator.as_ref().map_or(0, Validator::cost),
        };
        if saved.is_none() {
            recipe.fit_to(work, self.options);
            let tuner = Tuner {
                network: &model.model.network,
                recipe: &recipe,
                data: &data,
                options: self.options,
                ranks: team.size(),
                limits: self.tuning,
            };
            if tuner.tune(listener).map_err(with_advice(&recipe))? {
                // Validation must choose its variants as it will after resuming, from the tuned cache.
                model = Translator::new(model.model);
                if let Some(validator) = &validator {
                    validator.build_programs(&model).map_err(with_advice(&recipe))?;
                }
            }
        }
        let (network, wanted) = (&model.model.network, saved.map(|saved| &saved.arrangement));
        let mut member = Member::new(team, network, &recipe, data.lengths, wanted)
            .map_err(with_advice(&recipe))?;
        if saved.is_some_and(|saved| !member.is_as_arranged || saved.ranks != team.size()) {
            log::warn!(
                "the adapter, its memory or the number of ranks has changed, so the result will differ \
                 from an unbroken run's by rounding"
            );
        }
        let average = match checkpoint {
            Some(checkpoint) => checkpoint.restore(network, &member.updater)?,
            None if recipe.fine_tunes() && recipe.lora.is_none() => Average::default(),
            None => network.initialise(Seeds::of(&recipe).weights).map(|()| Average::default())?,
        };
        // Snapshots from an earlier end are not part of a later one's mean.
        let has_same_end = saved.is_none_or(|saved| saved.recipe.max_steps == recipe.max_steps);
        member.copy_leader(network)?;

        let record = Record {
            tokenizers: if base.is_some() {
                Vec::new()
            } else {
                model.model.tokenizers.to_texts()?
            },
            recipe,
            train: train.clone(),
            valid,
            base,
            arrangement: member.updater.arrangement(),
            ranks: team.size(),
            step: saved.map_or(0, |saved| saved.step),
            pairs_drawn: saved.map_or(0, |saved| saved.pairs_drawn),
            history: saved.map_or_else(History::default, |saved| saved.history.clone()),
        };
        Ok(Trainer {
            record,
            model,
            data,
            validator,
            work,
            member,
            average: if has_same_end { average } else { Average::default() },
            device_bytes: gpu.allocated_bytes().saturating_sub(bytes_before),
        })
    }

    fn resumed_recipe(self, saved: &Record) -> Result<Recipe> {
        require!(
            saved.base.is_some() || self.options.from.is_none(),
            "{}",
            cannot_resume("the run started from scratch, and now has --from")
        );
        let (recipe, step) = (saved.recipe.resumed_with(self.options)?, saved.step);
        require!(
            recipe.max_steps >= step,
            "max-steps is {}, and the run has already made {step}",
            recipe.max_steps
        );
        Ok(recipe)
    }

    fn recipe_from_scratch(self, pairs: usize) -> Result<Recipe> {
        require!(self.options.lora.is_none(), "lora adapts a trained model; name one with --from");
        let automatic = Preset::for_corpus(pairs, self.device.target.software);
        Recipe::of(self.options.preset.unwrap_or(automatic)).with(self.options)
    }

    /// Its weights are all zero.
    fn blank_model(
        self,
        mut recipe: Recipe,
        tokenizers: Tokenizers,
    ) -> Result<(Recipe, Model, Option<Base>)> {
        recipe.model.vocab_size = tokenizers.source.vocab_size();
        recipe.model.validate()?;
        let network =
            Network::new(self.device, Transformer::new(recipe.model.clone()), WeightFormat::F32)?;
        Ok((recipe, Model::new(network, tokenizers, GenerationConfig::default()), None))
    }

    fn load_base(
        self,
        name: &Path,
        resumed: Option<Recipe>,
        saved: Option<&Base>,
    ) -> Result<(Recipe, Model, Option<Base>)> {
        let (options, folder) = (self.options, self.options.load.locate(name)?);
        require!(
            folder.canonicalize().ok() != self.folder.canonicalize().ok(),
            "--out is the folder of the model in --from, which a run needs unchanged; choose another"
        );
        read_architecture(&folder)?;
        let model = Model::load(self.device, &folder, WeightFormat::F32, Purpose::Generating)?;
        let (network, mut hash) = (&model.network, Xxh3::new());
        for (parameter, _) in network.transformer.parameters.iter() {
            hash.update(bytemuck::cast_slice(&network.read(parameter)?));
        }
        let absolute = std::path::absolute(name).ok().filter(|path| path.is_dir());
        let base = Base {
            name: absolute.as_deref().unwrap_or(name).display().to_string(),
            hash: format!("{:032x}", hash.digest128()),
        };
        if let Some(saved) = saved.filter(|saved| saved.hash != base.hash) {
            let change =
                format!("the weights of {} are not those that {} had", base.name, saved.name);
            return Err(Error::Setting(cannot_resume(&change)));
        }
        if resumed.as_ref().is_some_and(|recipe| recipe.model != network.transformer.config) {
            return Err(Error::Setting(cannot_resume(&format!(
                "the config of {} has changed",
                base.name
            ))));
        }
        let fresh = || {
            let defaults =
                Recipe::for_fine_tuning(network.transformer.config.clone(), options.lora.is_some());
            Recipe { prompt: model.prompt.clone(), ..defaults }.with(options)
        };
        let recipe = resumed.map_or_else(fresh, Ok)?;
        if options.precision == Some(Precision::Mixed) && recipe.precision == Precision::F32 {
            log::warn!("T5's activations overflow f16, so the precision is f32");
        }
        Ok((recipe, model, Some(base)))
    }
}

fn require_same_data(saved: &Record, train: &Digest, valid: Option<&Digest>) -> Result<()> {
    let sides = [
        ("training", Some(&saved.train), Some(train)),
        ("validation", saved.valid.as_ref(), valid),
    ];
    let Some((purpose, old, new)) = sides.into_iter().find(|(_, old, new)| old != new) else {
        return Ok(());
    };
    let [old, new] = [old, new].map(|digest| digest.map_or(0, |digest| digest.pairs));
    Err(Error::Setting(cannot_resume(&match old == new {
        true => format!("the text or the order of the {purpose} data has changed"),
        false => format!("the {purpose} data had {old} pairs and now has {new}"),
    })))
}

/// Adds what else a user can change to fit the memory.
fn with_advice(recipe: &Recipe) -> impl FnOnce(Error) -> Error + use<> {
    let lora = if recipe.fine_tunes() && recipe.lora.is_none() { "--lora or " } else { "" };
    move |error| match error {
        Error::OutOfMemory(problem) => Error::OutOfMemory(format!(
            "{problem}; {lora}a lower --max-sentence-tokens may also do"
        )),
        other => other,
    }
}
