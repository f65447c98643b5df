//! Chooses which of a model's files to download, in which order, and when the cache will do.

use std::path::Path;

use super::cache::{FileState, ModelCache};
use super::cancellation::Cancellation;
use super::environment::HubSettings;
use super::repository::{Listing, Repository};
use crate::error::{Error, ErrorKind, Result, note, require};
use crate::files::ModelFiles;
use crate::pretrained::file_names::{
    ADAPTER_CONFIG, ADAPTER_WEIGHT_FILES, CONFIG, GENERATION_CONFIG, MODULES, WEIGHT_FILES,
    settings_and_tokenizers,
};
use crate::pretrained::loading::{check_all_but_weights, read_architecture};
use crate::pretrained::options::{LoadOptions, Purpose};
use crate::pretrained::other_formats::{self, is_lone_adapter};
use crate::pretrained::peft;
use crate::pretrained::sentence_modules::SentenceModules;
use crate::pretrained::weight_file::shard_names;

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
        // What kind of model it is does not change from commit to commit.
        if let Some(commit) = cached.as_ref().filter(|_| self.purpose == Purpose::Inspecting) {
            return Ok(self.files(commit));
        }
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
                Ok(files) if self.purpose == Purpose::Inspecting => return Ok(files),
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
        if is_listed(ADAPTER_CONFIG) {
            repository.fetch(commit, ADAPTER_CONFIG)?;
            peft::read_config(&files)?;
            if let Some(name) = ADAPTER_WEIGHT_FILES.into_iter().find(|name| is_listed(name)) {
                repository.fetch(commit, name)?;
            }
        }
        if is_lone_adapter(is_listed) {
            for name in listing.files.iter().filter(|name| is_settings_or_tokenizer(name)) {
                repository.fetch(commit, name)?;
            }
            return Ok(files);
        }
        let has_modules = is_listed(MODULES) && !is_listed(CONFIG);
        if !has_modules {
            other_formats::refuse(Path::new(self.id), &listing.files)?;
            if !is_listed(CONFIG) || !WEIGHT_FILES.into_iter().any(is_listed) {
                return Err(self.lacks_weights());
            }
            repository.fetch(commit, CONFIG)?;
            read_architecture(&files, self.purpose)?;
        }

        for name in listing.files.iter().filter(|name| is_settings_or_tokenizer(name)) {
            repository.fetch(commit, name)?;
        }
        for name in [GENERATION_CONFIG, MODULES].into_iter().filter(|name| !is_listed(name)) {
            self.cache.mark_absent(commit, name);
        }
        if self.purpose == Purpose::Inspecting {
            return Ok(files);
        }
        if !WEIGHT_FILES.into_iter().any(|name| files.contains(name)) {
            check_all_but_weights(&files, self.purpose)?;
        }
        for folder in SentenceModules::read(&files, self.purpose)?.weight_folders() {
            let inside = files.subfolder(folder);
            // Python may have cached the weights in a format that is not our first choice.
            let cached = WEIGHT_FILES.into_iter().find(|name| inside.contains(name));
            let listed = WEIGHT_FILES.into_iter().find(|name| is_listed(&within(folder, name)));
            let weights = cached.or(listed).ok_or_else(|| self.lacks_weights())?;
            repository.fetch(commit, &within(folder, weights))?;
            for shard in shard_names(&inside, weights)? {
                repository.fetch(commit, &within(folder, &shard))?;
            }
        }
        Ok(files)
    }

    fn lacks_weights(&self) -> Error {
        let problem = "this model on the hub lacks config.json, or both model.safetensors and \
            pytorch_model.bin; choose one that `transformers` saved from PyTorch";
        Error::file(ErrorKind::Unsupported, Path::new(self.id), problem)
    }

    /// The names of the weights' files and shards, if the cache has each folder's main file.
    fn cached_weights(&self, files: &ModelFiles) -> Option<Vec<String>> {
        // A model whose modules are refused is complete enough to be told so offline.
        let modules = SentenceModules::read(files, self.purpose);
        let folders = modules.as_ref().map_or(vec![""], |it| it.weight_folders().collect());
        let mut names = Vec::new();
        for folder in folders {
            let inside = files.subfolder(folder);
            let main = WEIGHT_FILES.into_iter().find(|name| inside.contains(name))?;
            let mut shards = shard_names(&inside, main).ok()?;
            shards.insert(main.into());
            names.extend(shards.iter().map(|name| within(folder, name)));
            names.push(within(folder, CONFIG));
        }
        Some(names)
    }

    /// Python may have cached only the tokenizer, or only some of the shards.
    fn is_complete(&self, commit: &str) -> bool {
        let files = self.files(commit);
        let has_all = |shards: Vec<String>| shards.iter().all(|shard| files.contains(shard));
        if files.contains(ADAPTER_CONFIG) && !files.contains(CONFIG) {
            return ADAPTER_WEIGHT_FILES.into_iter().any(|name| files.contains(name));
        }
        self.cached_weights(&files).is_some_and(has_all)
    }

    fn use_cached(&self, commit: &str) -> Result<ModelFiles> {
        let files = self.files(commit);
        let mut names = self.cache.files(commit);
        names.retain(|name| is_settings_or_tokenizer(name) || name.starts_with("adapter_"));
        names.extend(self.cached_weights(&files).unwrap_or_default());
        let is_damaged = |name| {
            matches!(self.cache.state(commit, name), FileState::Damaged | FileState::Missing)
        };
        if let Some(name) = names.iter().find(|name| is_damaged(name)) {
            let problem = "the cached copy is damaged; unset HF_HUB_OFFLINE to download it again";
            return Err(Error::file(ErrorKind::Corrupt, &files.path(name), problem));
        }
        // A model loads without this file, but gives other results.
        let optional = match self.purpose {
            Purpose::Generating | Purpose::Training | Purpose::Transcribing => GENERATION_CONFIG,
            Purpose::Embedding => MODULES,
            _ => return Ok(files),
        };
        if files.contains(CONFIG)
            && !files.contains(optional)
            && !self.cache.is_known_absent(commit, optional)
        {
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

/// A file's name within the model, given its folder's path, which is empty at the top.
fn within(folder: &str, name: &str) -> String {
    match folder.trim_end_matches('/') {
        "" => name.into(),
        folder => format!("{folder}/{name}"),
    }
}

fn is_settings_or_tokenizer(name: &str) -> bool {
    // sentence-transformers keeps each module in a folder such as `1_Pooling`.
    let is_module = |folder: &str| {
        folder.starts_with(|first: char| first.is_ascii_digit())
            && folder.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let name = name.split_once('/').filter(|(folder, _)| is_module(folder)).map_or(name, |it| it.1);
    settings_and_tokenizers().any(|known| known == name)
}

/// Whether Git allows the name. It also becomes a path under `refs`, which it must not leave.
fn is_revision(text: &str) -> bool {
    text.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
        && !text.contains(|letter: char| letter.is_control() || " \\:?*[~^".contains(letter))
}

#[test]
fn the_settings_of_a_spectrogram_and_of_modules_are_downloaded() {
    assert!(is_settings_or_tokenizer("preprocessor_config.json"));
    assert!(is_settings_or_tokenizer("1_Pooling/config.json"));
    assert!(!is_settings_or_tokenizer("onnx/config.json"));
}
