//! Against a stand-in for the hub on a loopback port.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;
use std::{fs, thread};

use hf_hub::HFClient;
use serde_json::json;

use super::client::Hub;
use super::*;

const ID: &str = "owner/model";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const INDEX: &str = "model.safetensors.index.json";
const NEEDED: [&str; 5] =
    ["1_Pooling/config.json", "config.json", INDEX, "part.safetensors", "spiece.model"];
const NOT_NEEDED: [&str; 4] = ["README.md", "onnx/config.json", "pytorch_model.bin", "x/model.py"];

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    (listener, endpoint)
}

fn closed_endpoint() -> String {
    listen().1
}

/// Serves one model, whose index names `shard` and whose other files hold their own names.
fn serve(shard: &'static str) -> String {
    let body_of = move |path: &str| {
        if path == format!("/api/models/{ID}") {
            let files = NEEDED.iter().chain(&NOT_NEEDED).map(|file| json!({"rfilename": file}));
            let files: Vec<_> = files.collect();
            return Some(json!({"id": ID, "sha": COMMIT, "siblings": files}).to_string());
        }
        let file = path.strip_prefix(&format!("/{ID}/resolve/{COMMIT}/"))?;
        let index = json!({"weight_map": {"weight": shard}}).to_string();
        NEEDED.contains(&file).then(|| if file == INDEX { index } else { file.into() })
    };
    let (listener, endpoint) = listen();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(|line| line.ok());
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let words: Vec<_> = request[0].split(' ').collect();
            let (status, body) = body_of(words[1]).map_or((404, String::new()), |body| (200, body));
            let (length, tag) = (body.len(), words[1].replace('/', "_"));
            let body = if words[0] == "HEAD" { "" } else { &body };
            let headers =
                format!("Content-Length: {length}\r\nETag: \"{tag}\"\r\nX-Repo-Commit: {COMMIT}");
            write!(stream, "HTTP/1.1 {status} -\r\n{headers}\r\nConnection: close\r\n\r\n{body}")
                .unwrap();
        }
    });
    endpoint
}

fn hub_that_waits(endpoint: &str, cache: &Path, is_offline: bool, patience: Duration) -> Hub {
    let client = HFClient::builder().endpoint(endpoint).token("none").retry_max_attempts(0);
    Hub::new(client, cache.into(), is_offline, patience).unwrap()
}

fn hub(endpoint: &str, cache: &Path, is_offline: bool) -> Hub {
    hub_that_waits(endpoint, cache, is_offline, Duration::from_secs(600))
}

#[track_caller]
fn assert_refused(result: Result<PathBuf>, is_bad_input: bool, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert_eq!(error.is_bad_input(), is_bad_input, "{error}");
}

#[test]
fn the_needed_files_are_fetched_once_and_then_serve_without_a_hub() {
    let (cache, endpoint) = (tempfile::tempdir().unwrap(), serve("part.safetensors"));
    let finished = RefCell::new(std::collections::BTreeSet::new());
    let note = |file: &str, done, total| {
        finished.borrow_mut().extend((done == total).then(|| file.to_owned()));
    };
    let snapshot = hub(&endpoint, cache.path(), false).snapshot(ID, &note).unwrap();
    assert_eq!(snapshot, cache.path().join("models--owner--model/snapshots").join(COMMIT));
    assert_eq!(Vec::from_iter(finished.take()), NEEDED);
    assert_eq!(fs::read_to_string(snapshot.join("spiece.model")).unwrap(), "spiece.model");

    for (endpoint, is_offline) in
        [(&endpoint, false), (&endpoint, true), (&closed_endpoint(), false)]
    {
        assert_eq!(hub(endpoint, cache.path(), is_offline).snapshot(ID, &note).unwrap(), snapshot);
        assert!(finished.borrow().is_empty());
    }
    fs::remove_file(snapshot.join("part.safetensors")).unwrap();
    let partial = hub(&endpoint, cache.path(), true).snapshot(ID, &note);
    assert_refused(partial, true, &[ID, "HF_HUB_OFFLINE"]);
}

#[test]
fn each_failure_names_its_cause() {
    let fetch = |endpoint: &str, id| {
        let cache = tempfile::tempdir().unwrap();
        hub(endpoint, cache.path(), false).snapshot(id, &|_, _, _| {})
    };
    assert_refused(
        fetch(&serve("a"), "owner/other"),
        true,
        &["owner/other", "no model", "HF_TOKEN"],
    );
    assert_refused(fetch(&closed_endpoint(), ID), false, &[ID, "refused", "network"]);
    assert_refused(fetch(&serve("../part.safetensors"), ID), true, &[INDEX, "outside"]);
    assert_refused(fetch(&serve("lost.safetensors"), ID), false, &["lost.safetensors"]);

    let (cache, (_silent, endpoint)) = (tempfile::tempdir().unwrap(), listen());
    let hub = hub_that_waits(&endpoint, cache.path(), false, Duration::from_millis(50));
    assert_refused(hub.snapshot(ID, &|_, _, _| {}), false, &["no answer"]);
}

#[test]
fn a_path_is_never_taken_for_an_id() {
    let folder = tempfile::tempdir().unwrap();
    let locate = |path: &Path| locate(path, &|_, _, _| {});
    assert_eq!(locate(folder.path()).unwrap(), folder.path());
    assert_refused(locate(&folder.path().join("typo")), true, &["typo: there is no such folder"]);
    fs::write(folder.path().join("file"), "").unwrap();
    assert_refused(locate(&folder.path().join("file")), true, &["it is a file"]);
    for path in ["model", "./model", "../model", "a/b/c", "runs/", "my runs/model", "a--b/c"] {
        assert!(!is_id(path), "{path}");
    }
    assert!(is_id("sentence-transformers/all-MiniLM-L6-v2"));
}
