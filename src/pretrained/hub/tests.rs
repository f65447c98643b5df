//! Downloads from a mock of the hub on a loopback port.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::mock::{COMMIT, ID, MockHub, Response, etag};
use super::{HubSettings, fetch};
use crate::error::{ErrorKind, Result};
use crate::files::ModelFiles;
use crate::pretrained::file_names::{CONFIG, GENERATION_CONFIG, TOKENIZER, WEIGHTS};
use crate::pretrained::{LoadOptions, Purpose};

const LONG: Duration = Duration::from_secs(600);

/// A mock hub, and a client of it with an empty cache.
struct Setup {
    hub: MockHub,
    cache: TempDir,
    settings: HubSettings,
    options: LoadOptions,
}

impl Setup {
    fn new() -> Self {
        let hub = MockHub::start();
        let cache = tempfile::tempdir().unwrap();
        let settings = HubSettings {
            endpoint: hub.endpoint.clone(),
            token: None,
            cache: cache.path().into(),
            is_offline: false,
            metadata_timeout: LONG,
            download_timeout: LONG,
            retry_delay: Duration::from_millis(1),
            proxy: None,
        };
        Self { hub, cache, settings, options: LoadOptions::default() }
    }

    fn fetch(&self) -> Result<ModelFiles> {
        fetch(ID, Purpose::Generating, &self.options, &self.settings)
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.cache.path().join("models--owner--model").join(inside)
    }

    fn etag(&self, name: &str) -> String {
        etag(name, &self.hub.state().files[name])
    }

    fn blob(&self, name: &str) -> PathBuf {
        self.path(&format!("blobs/{}", self.etag(name)))
    }

    #[track_caller]
    fn assert_fetches_the_right_files(&self) {
        let files = self.fetch().unwrap();
        for name in [CONFIG, GENERATION_CONFIG, TOKENIZER, WEIGHTS] {
            assert!(files.read(name, 1).unwrap() == self.hub.state().files[name], "{name}");
        }
    }

    #[track_caller]
    fn assert_fails(&self, kind: ErrorKind, words: &[&str]) {
        let error = self.fetch().unwrap_err();
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
        assert_eq!(error.kind(), kind, "{error}");
    }

    /// Makes the first `count` downloads of a file go wrong.
    fn spoil(&self, name: &'static str, mut count: usize, spoil: fn(&mut Response)) {
        self.hub.set_fault(move |request, response| {
            if request.gets(name) && count > 0 {
                count -= 1;
                spoil(response);
            }
        });
    }
}

/// Each fault, and what the error says if it persists.
type Fault = (fn(&mut Response), &'static str);
const PASSING_FAULTS: [Fault; 8] = [
    (|response| *response = Response::new(429, "slow down"), "429"),
    (|response| *response = Response::new(500, "no"), "500"),
    (|response| *response = Response::new(503, "no"), "503"),
    (|response| *response = Response::new(200, "<html>blocked</html>"), "sends 20 bytes"),
    (|response| response.body.truncate(10), "sends 10 bytes"),
    (|response| response.body.push(0), "in place of"),
    (|response| response.body[20] ^= 1, "hash"),
    (|response| response.cut_after = Some(0), "check the network"),
];

#[test]
fn only_the_needed_files_are_downloaded_once_into_pythons_layout() {
    let mut setup = Setup::new();
    for name in ["README.md", "onnx/config.json", "pytorch_model.bin", "1_Pooling/config.json"] {
        setup.hub.state().files.insert(name.into(), b"{}".into());
    }
    let finished = Arc::new(Mutex::new(Vec::new()));
    let shared = finished.clone();
    setup.options = LoadOptions::default().on_download(move |download| {
        shared
            .lock()
            .unwrap()
            .extend((download.done == download.total).then(|| download.file.clone()));
    });
    setup.assert_fetches_the_right_files();
    let pooling = "1_Pooling/config.json";
    let needed = [CONFIG, pooling, GENERATION_CONFIG, TOKENIZER, "tokenizer_config.json", WEIGHTS];
    assert_eq!(*finished.lock().unwrap(), needed);
    assert_eq!(fs::read_to_string(setup.path("refs/main")).unwrap(), COMMIT);
    assert!(setup.path(&format!(".no_exist/{COMMIT}/modules.json")).exists());
    #[cfg(unix)]
    assert_eq!(
        fs::read_link(setup.path(&format!("snapshots/{COMMIT}/{pooling}"))).unwrap(),
        // What `git hash-object` prints for `{}`.
        Path::new("../../../blobs/9e26dfeeb6e641a33dae4961196235bdb965b21b")
    );

    setup.hub.state().requests.clear();
    setup.assert_fetches_the_right_files();
    setup.hub.set_fault(|_, response| *response = Response::new(503, "down"));
    setup.assert_fetches_the_right_files();
    setup.settings.is_offline = true;
    setup.assert_fetches_the_right_files();
    assert_eq!(setup.hub.state().requests.len(), 2, "one listing each time that it is online");
}

#[test]
fn a_transient_fault_is_retried() {
    for (fault, _) in PASSING_FAULTS {
        let setup = Setup::new();
        setup.spoil(WEIGHTS, 1, fault);
        setup.assert_fetches_the_right_files();
    }
}

#[test]
fn a_fault_that_lasts_is_an_error_and_leaves_nothing_bad_in_the_cache() {
    let lasting: [Fault; 3] = [
        (|response| *response = Response::new(403, "denied"), "403"),
        (|response| *response = Response::new(404, "gone"), "404"),
        (|response| *response = Response::new(429, "").with_header("Retry-After", 300), "300 s"),
    ];
    for (fault, words) in PASSING_FAULTS.into_iter().chain(lasting) {
        for name in [GENERATION_CONFIG, WEIGHTS] {
            let mut setup = Setup::new();
            setup.spoil(name, usize::MAX, fault);
            setup.assert_fails(ErrorKind::Network, &[ID, name, words]);
            assert!(setup.hub.downloads_of(name).len() <= 5);
            assert!(
                !setup.blob(name).exists()
                    && !setup.blob(name).with_extension("incomplete").exists()
            );
            setup.settings.is_offline = true;
            setup.assert_fails(ErrorKind::NotFound, &["HF_HUB_OFFLINE"]);
            setup.settings.is_offline = false;
            setup.hub.recover();
            setup.assert_fetches_the_right_files();
        }
    }
}

#[test]
fn a_cut_download_resumes_for_as_long_as_it_advances() {
    let setup = Setup::new();
    setup.spoil(WEIGHTS, 8, |response| response.cut_after = Some(1_000));
    setup.assert_fetches_the_right_files();
    assert_eq!(setup.hub.downloads_of(WEIGHTS)[8].headers["range"], "bytes=8000-");
}

#[test]
fn a_server_that_ignores_ranges_or_a_wrong_partial_file_does_no_harm() {
    for ignores_ranges in [false, true] {
        let setup = Setup::new();
        fs::create_dir_all(setup.path("blobs")).unwrap();
        fs::write(setup.blob(WEIGHTS).with_extension("incomplete"), "not the start").unwrap();
        let whole = setup.hub.state().files[WEIGHTS].clone();
        setup.hub.set_fault(move |request, response| {
            if ignores_ranges && request.gets(WEIGHTS) {
                *response = Response::new(200, whole.clone());
            }
        });
        setup.assert_fetches_the_right_files();
    }
}

#[test]
fn a_stall_times_out_and_the_next_run_resumes() {
    let mut setup = Setup::new();
    setup.assert_fetches_the_right_files();
    fs::remove_file(setup.blob(WEIGHTS)).unwrap();
    setup.hub.set_fault(|request, response| {
        response.stalls = request.gets(WEIGHTS);
        response.cut_after = (response.stalls && response.status == 200).then_some(1_000);
    });
    setup.settings.download_timeout = Duration::from_millis(300);
    setup.assert_fails(ErrorKind::Network, &[WEIGHTS, "HF_HUB_DOWNLOAD_TIMEOUT"]);
    setup.settings.download_timeout = LONG;
    setup.hub.recover();
    setup.assert_fetches_the_right_files();
    assert_eq!(setup.hub.downloads_of(WEIGHTS).last().unwrap().headers["range"], "bytes=1000-");
}

#[test]
fn each_failure_to_list_a_model_names_its_cause() {
    let mut setup = Setup::new();
    let cases = [
        (401, "", ErrorKind::NotFound, "HF_TOKEN"),
        (403, "GatedRepo", ErrorKind::PermissionDenied, "accept its terms"),
        (404, "RevisionNotFound", ErrorKind::NotFound, "no revision"),
        (500, "", ErrorKind::Network, "500"),
        (200, "", ErrorKind::Network, "login page"),
    ];
    for (status, reason, kind, words) in cases {
        setup.hub.set_fault(move |_, response| {
            *response = Response::new(status, "<html>").with_header("X-Error-Code", reason)
        });
        setup.assert_fails(kind, &[ID, words]);
    }
    setup.hub.set_fault(|_, response| response.stalls = true);
    setup.settings.metadata_timeout = Duration::from_millis(20);
    setup.assert_fails(ErrorKind::Network, &["stopped answering"]);
    setup.settings.endpoint = "hub.example".into();
    setup.assert_fails(ErrorKind::InvalidSetting, &["HF_ENDPOINT"]);
}

#[cfg(unix)]
#[test]
fn a_spoiled_blob_is_downloaded_again_and_never_used() {
    for name in [CONFIG, GENERATION_CONFIG, WEIGHTS] {
        let mut setup = Setup::new();
        setup.assert_fetches_the_right_files();
        fs::write(setup.blob(name), r#"{"error":"Too many requests"}"#).unwrap();
        setup.settings.is_offline = true;
        setup.assert_fails(ErrorKind::Corrupt, &[name, "damaged"]);
        setup.settings.is_offline = false;
        setup.hub.set_fault(|_, response| *response = Response::new(503, "down"));
        setup.assert_fails(ErrorKind::Network, &["503"]);
        setup.spoil(name, usize::MAX, PASSING_FAULTS[0].0);
        setup.assert_fails(ErrorKind::Network, &["429"]);
        setup.hub.recover();
        setup.assert_fetches_the_right_files();
    }
}

#[test]
fn a_snapshot_without_links_as_on_windows_is_verified_and_not_downloaded_again() {
    let setup = Setup::new();
    let snapshot = setup.path(&format!("snapshots/{COMMIT}"));
    fs::create_dir_all(&snapshot).unwrap();
    for (name, bytes) in &setup.hub.state().files {
        let bytes = if name == TOKENIZER { &vec![b' '; bytes.len()] } else { bytes };
        fs::write(snapshot.join(name), bytes).unwrap();
    }
    setup.assert_fetches_the_right_files();
    assert_eq!([TOKENIZER, WEIGHTS].map(|name| setup.hub.downloads_of(name).len()), [1, 0]);
}

#[test]
fn a_model_that_cannot_run_is_refused_under_its_id_before_its_weights_are_downloaded() {
    let cases = [
        (CONFIG, json!({"model_type": "llama"}), "llama"),
        (CONFIG, json!({"model_type": "bert"}), "no decoder"),
        (
            CONFIG,
            json!({"model_type": "bart", "architectures": ["BartForSequenceClassification"]}),
            "classifier",
        ),
    ];
    for (name, contents, words) in cases {
        let setup = Setup::new();
        setup.hub.state().files.insert(name.into(), contents.to_string().into());
        let path = Path::new(ID).join(CONFIG).display().to_string();
        setup.assert_fails(ErrorKind::Unsupported, &[&path, words]);
        assert!(setup.hub.downloads_of(WEIGHTS).is_empty());
    }
    let setup = Setup::new();
    setup.hub.state().files =
        [("adapter_config.json".into(), br#"{"peft_type": "IA3"}"#.into())].into();
    setup.assert_fails(ErrorKind::Unsupported, &[ID, "PEFT"]);
}

#[test]
fn every_module_of_a_sentence_transformers_model_is_downloaded() {
    let mut setup = Setup::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/heads/subfolder");
    let mut names = vec!["modules.json".to_owned()];
    for module in ["0_Transformer", "1_Pooling", "2_Dense"] {
        let files = ModelFiles::folder(folder.join(module)).names();
        names.extend(files.iter().map(|name| format!("{module}/{name}")));
    }
    setup.hub.state().files =
        names.iter().map(|name| (name.clone(), fs::read(folder.join(name)).unwrap())).collect();
    for is_offline in [false, true] {
        setup.settings.is_offline = is_offline;
        let files = fetch(ID, Purpose::Embedding, &setup.options, &setup.settings).unwrap();
        assert!(names.iter().all(|name| files.contains(name)), "{files:?}");
    }
}

#[test]
fn shards_are_downloaded_but_only_from_beside_their_index() {
    let with_shard = |shard: &str| {
        let setup = Setup::new();
        let index = json!({"weight_map": {"weight": shard}}).to_string();
        let mut state = setup.hub.state();
        let weights = state.files.remove(WEIGHTS).unwrap();
        state.files.insert("part.safetensors".into(), weights);
        state.files.insert("model.safetensors.index.json".into(), index.into());
        drop(state);
        setup
    };
    let setup = with_shard("part.safetensors");
    assert!(setup.fetch().unwrap().contains("part.safetensors"));
    with_shard("../part.safetensors").assert_fails(ErrorKind::Corrupt, &["outside"]);
    with_shard("lost.safetensors").assert_fails(ErrorKind::Network, &["lost.safetensors"]);
}

#[test]
fn a_revision_is_asked_for_and_remembered() {
    let mut setup = Setup::new();
    for revision in ["refs/pr/1", COMMIT] {
        setup.options = LoadOptions::default().revision(revision);
        for is_offline in [false, true] {
            setup.settings.is_offline = is_offline;
            setup.assert_fetches_the_right_files();
        }
    }
    assert_eq!(
        setup.hub.state().requests[0].path,
        format!("/api/models/{ID}/revision/refs%2Fpr%2F1")
    );
    setup.options.revision = None;
    setup.assert_fails(ErrorKind::NotFound, &["\"main\""]);
    setup.settings.is_offline = false;
    setup.options.revision = Some("f".repeat(40));
    setup.assert_fails(ErrorKind::Network, &["another commit"]);
    setup.options.revision = Some("../main".into());
    setup.assert_fails(ErrorKind::InvalidSetting, &["`revision`"]);
}

#[test]
fn a_new_commit_that_fails_halfway_leaves_the_old_one_in_use() {
    let setup = Setup::new();
    let old = setup.fetch().unwrap().read(WEIGHTS, 1).unwrap();
    setup.hub.state().commit = "f".repeat(40);
    setup.hub.state().files.get_mut(WEIGHTS).unwrap().push(0);
    setup.spoil(WEIGHTS, usize::MAX, PASSING_FAULTS[2].0);
    assert!(setup.fetch().unwrap().read(WEIGHTS, 1).unwrap() == old);
    setup.hub.recover();
    setup.assert_fetches_the_right_files();
    assert_eq!(setup.hub.downloads_of(CONFIG).len(), 1, "the commits share a blob");
}

#[test]
fn the_token_follows_a_redirect_only_within_the_hub() {
    let mut setup = Setup::new();
    setup.settings.token = Some("secret".into());
    let storage = MockHub::start();
    let elsewhere = storage.endpoint.clone();
    setup.hub.set_fault(move |request, response| {
        let location = match request.path.strip_prefix("/api/models/owner/old") {
            Some(_) => format!("/api/models/{ID}"),
            None if request.path.contains("/resolve/") => {
                elsewhere.clone() + &request.path.replace("owner/old", ID)
            }
            None => return,
        };
        *response = Response::new(302, "").with_header("Location", location);
    });
    assert!(fetch("owner/old", Purpose::Generating, &setup.options, &setup.settings).is_ok());
    let tokens = |hub: &MockHub| -> Vec<_> {
        hub.state().requests.iter().map(|each| each.headers.get("authorization").cloned()).collect()
    };
    assert!(tokens(&setup.hub).iter().all(|token| token.as_deref() == Some("Bearer secret")));
    assert_eq!(storage.downloads_of(WEIGHTS).len(), 1);
    assert!(tokens(&storage).iter().all(Option::is_none));
}

#[test]
fn a_download_waits_for_the_lock_that_python_takes_and_uses_that_download() {
    let setup = Setup::new();
    let locks = setup.cache.path().join(".locks/models--owner--model");
    fs::create_dir_all(&locks).unwrap();
    let lock = fs::File::create(locks.join(setup.etag(WEIGHTS) + ".lock")).unwrap();
    lock.lock().unwrap();
    thread::scope(|scope| {
        let waiting = [(); 2].map(|()| scope.spawn(|| setup.assert_fetches_the_right_files()));
        let asked = || {
            setup.hub.state().requests.iter().filter(|each| each.path.ends_with(WEIGHTS)).count()
        };
        while asked() < 2 && !waiting.iter().any(|thread| thread.is_finished()) {
            thread::sleep(Duration::from_millis(5));
        }
        let blob = setup.blob(WEIGHTS);
        fs::write(blob, &setup.hub.state().files[WEIGHTS]).unwrap();
        drop(lock);
    });
    assert_eq!([TOKENIZER, WEIGHTS].map(|name| setup.hub.downloads_of(name).len()), [1, 0]);
}

#[test]
fn a_stalled_download_can_be_cancelled() {
    let mut setup = Setup::new();
    let cancel = Arc::new(AtomicBool::new(false));
    setup.options = LoadOptions::default().cancel(cancel.clone());
    setup.hub.set_fault(move |request, response| {
        response.stalls = request.gets(WEIGHTS);
        cancel.fetch_or(response.stalls, Ordering::Relaxed);
    });
    setup.assert_fails(ErrorKind::Cancelled, &[]);
    setup.options.cancel = None;
    setup.hub.recover();
    setup.assert_fetches_the_right_files();
}

#[test]
fn the_cache_and_the_token_are_where_huggingface_hub_looks() {
    let home = tempfile::tempdir().unwrap();
    let read = |variables: &[(&str, &str)]| {
        let lookup =
            |name: &str| variables.iter().find(|each| each.0 == name).map(|each| each.1.into());
        HubSettings::read(&lookup, Some(home.path().into())).unwrap()
    };
    let caches: [(&[_], _); 4] = [
        (&[], ".cache/huggingface/hub"),
        (&[("XDG_CACHE_HOME", "~/x")], "x/huggingface/hub"),
        (&[("XDG_CACHE_HOME", "~/x"), ("HF_HOME", "~/h")], "h/hub"),
        (&[("HF_HOME", "~/h"), ("HUGGINGFACE_HUB_CACHE", "~/o"), ("HF_HUB_CACHE", "~/c")], "c"),
    ];
    for (variables, cache) in caches {
        assert_eq!(read(variables).cache, home.path().join(cache));
    }
    fs::create_dir_all(home.path().join(".cache/huggingface")).unwrap();
    fs::write(home.path().join(".cache/huggingface/token"), "saved\r\n").unwrap();
    assert_eq!(read(&[]).token.unwrap(), "saved");
    assert_eq!(read(&[("HF_TOKEN", "given")]).token.unwrap(), "given");
    assert_eq!(read(&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]).token, None);
    assert_eq!(read(&[]).download_timeout, Duration::from_secs(10));
    assert_eq!(read(&[("HF_HUB_DOWNLOAD_TIMEOUT", "3")]).download_timeout, Duration::from_secs(3));
    assert!(HubSettings::read(&|_| None, None).is_err());
}
