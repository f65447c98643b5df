//! Fetches the files of a model that we need, and no others.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientBuilder, HFClientSync, HFError};

use super::OnProgress;
use crate::atomic::StagedFile;
use crate::error::{Error, Result, note, with_causes};
use crate::pretrained::checkpoint::{WEIGHT_FILES, shard_names};
use crate::text::TOKENIZER_FILES;

const CONFIG: &str = "config.json";
const OTHER_FILES: [&str; 6] = [
    CONFIG,
    "generation_config.json",
    "target_tokenizer.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
];

pub(super) struct Hub {
    client: HFClientSync,
    cache: PathBuf,
    is_offline: bool,
    /// How long the hub may take to list a model's files.
    patience: Duration,
}

/// The newest commit of a model, and its files.
struct Listing {
    commit: String,
    files: Vec<String>,
}

impl Hub {
    /// The client itself reads `HF_ENDPOINT`, `HF_TOKEN` and the saved token.
    pub fn from_environment() -> Result<Self> {
        let is_true = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        let is_offline = env::var("HF_HUB_OFFLINE").is_ok_and(is_true);
        let seconds = env::var("HF_HUB_ETAG_TIMEOUT").ok().and_then(|text| text.parse().ok());
        let patience = Duration::from_secs(seconds.unwrap_or(10));
        Self::new(HFClient::builder(), hf_hub::resolve_cache_dir(), is_offline, patience)
    }

    pub fn new(
        client: HFClientBuilder,
        cache: PathBuf,
        is_offline: bool,
        patience: Duration,
    ) -> Result<Self> {
        let client = client.cache_dir(&cache).build_sync().map_err(|error| {
            Error::Setting(format!(
                "the hub client cannot start ({}); check HF_ENDPOINT",
                with_causes(&error)
            ))
        })?;
        Ok(Self { client, cache, is_offline, patience })
    }

    /// The folder of the model's newest commit, or of the cached one if the hub does not give it.
    pub fn snapshot(&self, id: &str, on_progress: OnProgress) -> Result<PathBuf> {
        let home = self.cache.join(format!("models--{}", id.replace('/', "--")));
        if self.is_offline {
            let problem = "there is no such folder, and no such model in the cache; unset \
                HF_HUB_OFFLINE to download it";
            return cached_snapshot(&home).ok_or_else(|| Error::in_file(Path::new(id), problem));
        }
        self.update(id, &home, on_progress).or_else(|error| {
            let snapshot = cached_snapshot(&home);
            snapshot.inspect(|_| note!("using the cached {id}, since {error}")).ok_or(error)
        })
    }

    fn update(&self, id: &str, home: &Path, on_progress: OnProgress) -> Result<PathBuf> {
        let Listing { commit, files } = self.list(id)?;
        let has = |name: &&str| files.iter().any(|file| file == name);
        let Some(weights) = WEIGHT_FILES.into_iter().find(has).filter(|_| has(&CONFIG)) else {
            let problem = "this model on the hub lacks config.json, or both model.safetensors and \
                pytorch_model.bin; choose one that `transformers` saved from PyTorch";
            return Err(Error::in_file(Path::new(id), problem));
        };
        let download = |file: &str| self.download(id, &commit, file, on_progress);
        for file in files.iter().filter(|file| is_needed(file)) {
            download(file)?;
        }
        let weights_path = download(weights)?;
        for shard in shards_of(&weights_path)? {
            download(&shard)?;
        }
        // The name moves last, so that it never leads to a snapshot that is half there.
        let refs = home.join("refs");
        if !fs::read_to_string(refs.join("main")).is_ok_and(|named| named == commit) {
            fs::create_dir_all(&refs).map_err(Error::writing(&refs))?;
            StagedFile::with_bytes(&refs, "main", commit.clone())?.commit()?;
        }
        Ok(home.join("snapshots").join(commit))
    }

    fn list(&self, id: &str) -> Result<Listing> {
        let (owner, name) = hf_hub::split_id(id);
        let model = self.client.model(owner, name);
        // The client has no time limit of its own, and some networks swallow requests.
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(model.info().send()).is_ok());
        let silence = |_| unreachable_hub(id, &format!("no answer in {:?}", self.patience));
        let answer = receiver.recv_timeout(self.patience).map_err(silence)?;
        let info = answer.map_err(|error| self.explain(id, error))?;
        Ok(Listing {
            commit: (info.sha.filter(|commit| is_commit(commit)))
                .ok_or_else(|| unreachable_hub(id, "its answer names no commit"))?,
            files: info.siblings.into_iter().flatten().map(|file| file.rfilename).collect(),
        })
    }

    /// Costs no request if the cache has the file. Progress is reported on the caller's thread.
    fn download(
        &self,
        id: &str,
        commit: &str,
        file: &str,
        on_progress: OnProgress,
    ) -> Result<PathBuf> {
        let (owner, name) = hf_hub::split_id(id);
        let model = self.client.model(owner, name);
        let (sender, reports) = mpsc::channel();
        let outcome = thread::scope(|scope| {
            let worker = scope.spawn(move || {
                let request = model.download_file().filename(file).revision(commit);
                request.progress(Progress::new(Reporter(sender))).send()
            });
            // The reports end when the request drops its reporter.
            for (done, total) in reports {
                on_progress(file, done, total);
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        outcome.map_err(|error| self.explain(id, error))
    }

    fn explain(&self, id: &str, error: HFError) -> Error {
        match error {
            // The hub answers alike for a private model and for none.
            HFError::RepoNotFound { .. }
            | HFError::AuthRequired { .. }
            | HFError::Forbidden { .. } => {
                let problem = "there is no such folder, and the hub gives no model of that id; \
                    check the spelling, or set HF_TOKEN if it is private or gated";
                Error::in_file(Path::new(id), problem)
            }
            HFError::Io(error) => Error::writing(&self.cache)(error),
            error => unreachable_hub(id, &with_causes(&error)),
        }
    }
}

/// Passes on the bytes done and in all.
struct Reporter(mpsc::Sender<(u64, u64)>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let report = match event {
            DownloadEvent::Progress { files } => {
                files.first().map(|file| (file.bytes_completed, file.total_bytes))
            }
            DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. } => {
                Some((*bytes_completed, *total_bytes))
            }
            DownloadEvent::Start { total_bytes, .. } => Some((0, *total_bytes)),
            DownloadEvent::Complete => None,
        };
        if let Some(report) = report {
            self.0.send(report).ok();
        }
    }
}

/// Everything but the weights.
fn is_needed(file: &str) -> bool {
    // sentence-transformers keeps each module's settings in a folder such as `1_Pooling`.
    let is_module_config = file.strip_suffix("/config.json").is_some_and(|module| {
        module.starts_with(|first: char| first.is_ascii_digit())
            && module.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    });
    OTHER_FILES.contains(&file) || TOKENIZER_FILES.contains(&file) || is_module_config
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|digit| digit.is_ascii_hexdigit())
}

/// None, unless these weights are an index.
fn shards_of(weights: &Path) -> Result<Vec<String>> {
    let is_index = weights.extension().is_some_and(|extension| extension == "json");
    Ok(if is_index { shard_names(weights)?.into_iter().collect() } else { Vec::new() })
}

/// The snapshot last fetched by us or by Python, which may have taken only the tokenizer.
fn cached_snapshot(home: &Path) -> Option<PathBuf> {
    let commit = fs::read_to_string(home.join("refs/main")).ok()?;
    let snapshot = home.join("snapshots").join(Some(commit.trim()).filter(|text| is_commit(text))?);
    let has = |file: &str| snapshot.join(file).exists();
    let shards =
        shards_of(&snapshot.join(WEIGHT_FILES.into_iter().find(|file| has(file))?)).ok()?;
    (has(CONFIG) && shards.iter().all(|shard| has(shard))).then_some(snapshot)
}

fn unreachable_hub(id: &str, cause: &str) -> Error {
    Error::Hub(format!(
        "{id} is not a folder, and the hub did not deliver it ({cause}); check the network and HF_ENDPOINT"
    ))
}
