//! Chooses which of a model's files to download, in which order, and when the cache will do.

use std::path::Path;

use super::cache::{FileState, ModelCache};
use super::cancellation::Cancellation;
use super::environment::HubSettings;
use super::repository::{Listing, Repository};
use crate::error::{Error, ErrorKind, Result, note, require};
use crate::files::ModelFiles;
use crate::pretrained::file_names::{
    CONFIG, GENERATION_CONFIG, MODULES, SENTENCE_BERT_CONFIG, SENTENCE_TRANSFORMERS_CONFIG,
    TARGET_TOKENIZER, WEIGHT_FILES,
};
use crate::pretrained::loading::{check_all_but_weights, read_architecture};
use crate::pretrained::options::{LoadOptions, Purpose};
use crate::pretrained::other_formats;
use crate::pretrained::weight_file::shard_names;
use crate::text::TOKENIZER_FILES;

/// The files of the requested revision. If the hub does not deliver them, a complete copy in the
/// cache is used.
pub(crate) fn fetch(
    id: &str,
    purpose: Purpose,
    options: &LoadOptions,
    settings: &HubSettings,
) -> Result<ModelFiles> {
    let flags = options.cancel.iter().chain(&options.abandoned).cloned();
    let cancellation = Cancellation(flags.collect());
    let cache = ModelCache::new(&settings.cache, id);
    Request { id, purpose, options, settings, cancellation, cache }.fetch()
}

struct Request<'a> {
    id: &'a str,
    purpose: Purpose,
    options: &'a LoadOptions,
    settings: &'a HubSettings,
    cancellation: Cancellation,
    cache: ModelCache,
}

impl Request<'_> {
    fn fetch(&self) -> Result<ModelFiles> {
        let revision = self.options.revision.as_deref().unwrap_or("main");
        require!(
            is_revision(revision),
            "`revision` is {revision:?}, which is no branch, tag or commit"
        );
        self.cancellation.check()?;
        let cache = &self.cache;
        let cached = cache.resolve(revision).filter(|commit| self.is_complete(commit));
        if self.settings.is_offline {
            let Some(commit) = cached else {
                let problem = format!(
                    "there is no such folder, and the cache in {} has no complete copy of revision \
                     {revision:?}; unset HF_HUB_OFFLINE to download it",
                    self.settings.cache.display()
                );
                return Err(Error::file(ErrorKind::NotFound, Path::new(self.id), problem));
            };
            return self.use_cached(&commit);
        }

        let repository =
            Repository::new(self.id, cache, self.settings, self.options, &self.cancellation)?;
        // With a copy at hand, a hub that is down is not worth waiting for.
        let (error, fallback) = match repository.list(revision, cached.is_none()) {
            Err(error) => (error, cached),
            Ok(listing) => match self.download(&repository, &listing) {
                Ok(files) => {
                    // The ref moves last, so that it never leads to a snapshot that is half there.
                    cache.set_ref(revision, &listing.commit)?;
                    return Ok(files);
                }
                // The cached copy of this same commit has just proved incomplete or damaged.
                Err(error) => (error, cached.filter(|commit| *commit != listing.commit)),
            },
        };
        let fallback = fallback.filter(|_| error.kind() != ErrorKind::Cancelled);
        match fallback.map(|commit| self.use_cached(&commit)) {
            Some(Ok(files)) => {
                note!("using the cached copy of {error}");
                Ok(files)
            }
            _ => Err(error),
        }
    }

    /// The weights come last, and only if nothing else in the model is refused.
    fn download(&self, repository: &Repository, listing: &Listing) -> Result<ModelFiles> {
        let commit = &listing.commit;
        let files = self.files(commit);
        let is_listed = |name: &str| listing.files.iter().any(|file| file == name);
        other_formats::refuse(Path::new(self.id), &listing.files)?;
        let listed_weights = WEIGHT_FILES.into_iter().find(|name| is_listed(name));
        let Some(listed_weights) = listed_weights.filter(|_| is_listed(CONFIG)) else {
            let problem = "this model on the hub lacks config.json, or both model.safetensors and \
                pytorch_model.bin; choose one that `transformers` saved from PyTorch";
            return Err(Error::file(ErrorKind::Unsupported, Path::new(self.id), problem));
        };
        repository.fetch(commit, CONFIG)?;
        read_architecture(&files, self.purpose)?;

        for name in listing.files.iter().filter(|name| is_settings_or_tokenizer(name)) {
            repository.fetch(commit, name)?;
        }
        for name in [GENERATION_CONFIG, MODULES].into_iter().filter(|name| !is_listed(name)) {
            self.cache.mark_absent(commit, name);
        }
        // Python may have cached the weights in a format that is not our first choice.
        let cached_weights = WEIGHT_FILES.into_iter().find(|name| files.contains(name));
        if cached_weights.is_none() {
            check_all_but_weights(&files, self.purpose)?;
        }
        let weights = cached_weights.unwrap_or(listed_weights);
        repository.fetch(commit, weights)?;
        for shard in shard_names(&files, weights)? {
            repository.fetch(commit, &shard)?;
        }
        Ok(files)
    }

    /// Python may have cached only the tokenizer, or only some of the shards.
    fn is_complete(&self, commit: &str) -> bool {
        let files = self.files(commit);
        let has_all = |shards: Vec<String>| shards.iter().all(|shard| files.contains(shard));
        files.contains(CONFIG) && cached_weights(&files).is_some_and(has_all)
    }

    fn use_cached(&self, commit: &str) -> Result<ModelFiles> {
        let files = self.files(commit);
        let mut names = self.cache.files(commit);
        names.retain(|name| is_settings_or_tokenizer(name));
        names.extend(cached_weights(&files).unwrap_or_default());
        let is_damaged = |name| {
            matches!(self.cache.state(commit, name), FileState::Damaged | FileState::Missing)
        };
        if let Some(name) = names.iter().find(|name| is_damaged(name)) {
            let problem = "the cached copy is damaged; unset HF_HUB_OFFLINE to download it again";
            return Err(Error::file(ErrorKind::Corrupt, &files.path(name), problem));
        }
        // A model loads without this file, but gives other results.
        let optional = match self.purpose {
            Purpose::Generating | Purpose::Training => GENERATION_CONFIG,
            Purpose::Embedding => MODULES,
        };
        if !files.contains(optional) && !self.cache.is_known_absent(commit, optional) {
            log::warn!(
                "{}: the cache has no {optional}; if the hub has one, the results will differ \
                 until the model is loaded once with the hub in reach",
                self.id
            );
        }
        Ok(files)
    }

    /// Messages name a file by the id that the caller gave, not by its path in the cache.
    fn files(&self, commit: &str) -> ModelFiles {
        ModelFiles::folder(self.cache.snapshot(commit)).labelled(self.id)
    }
}

/// The weights' main file and the shards that it names.
fn cached_weights(files: &ModelFiles) -> Option<Vec<String>> {
    let main = WEIGHT_FILES.into_iter().find(|name| files.contains(name))?;
    let mut names = shard_names(files, main).ok()?;
    names.insert(main.into());
    Some(names.into_iter().collect())
}

fn is_settings_or_tokenizer(name: &str) -> bool {
    // sentence-transformers keeps each module's settings in a folder such as `1_Pooling`.
    let is_module_config = name.strip_suffix("/config.json").is_some_and(|module| {
        module.starts_with(|first: char| first.is_ascii_digit())
            && module.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    });
    let settings =
        [CONFIG, GENERATION_CONFIG, MODULES, SENTENCE_BERT_CONFIG, SENTENCE_TRANSFORMERS_CONFIG];
    is_module_config
        || settings.contains(&name)
        || name == TARGET_TOKENIZER
        || TOKENIZER_FILES.contains(&name)
}

/// Whether Git allows the name. It also becomes a path under `refs`, which it must not leave.
fn is_revision(text: &str) -> bool {
    text.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
        && !text.contains(|letter: char| letter.is_control() || " \\:?*[~^".contains(letter))
}
